"""From named values to what one MiningSchema will state."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from pmmlfi.document.stated import LARGEST, Annotation
from pmmlfi.errors import DataError, listing, note
from pmmlfi.lineage.features import Features, split_equally
from pmmlfi.lineage.matching import Matcher, counts_from_zero
from pmmlfi.lineage.scope import Scope


class Supplied(NamedTuple):
    """One importance as the user gave it. `place` begins a message about it."""

    name: str | None
    value: float
    place: str
    beside_x0: bool = False  # its table has an x0, if only for another segment


def annotation_for(scope: Scope, supplied: Sequence[Supplied], *, normalize: bool = False) -> Annotation:
    if not supplied:
        raise DataError(f"{scope.model.label}: there are no importances to write.")
    features = Features(scope)
    matcher = Matcher(features)
    names = [each.name or "" for each in supplied]
    if all(each.name is None for each in supplied):
        names = matcher.positional_names(len(supplied))
    elif supplied[0].beside_x0 or counts_from_zero(names):
        names = matcher.counted_from_one(names)
    named = [each._replace(name=name) for each, name in zip(supplied, names, strict=True)]
    for each in named:
        if not abs(each.value) < LARGEST:
            raise DataError(
                f"{each.place}: the importance of {each.name!r} is {each.value}, not a finite number."
            )
    rows = _from_source_fields(features, named) or [(_matched(matcher, each), each.value) for each in named]
    if normalize:
        rows = _normalized(rows, scope.model.label)
    if constants := [name for name, value in rows if value and not features.inputs(name)]:
        note(f"{scope.model.label}: no field carries the importance of {listing(constants)}, a constant.")
    return Annotation(split_equally(rows, features.inputs), rows)


def _matched(matcher: Matcher, supplied: Supplied) -> str:
    given, model = supplied.name or "", matcher.scope.model
    try:
        name = matcher.match(given)
    except DataError as ambiguity:
        if supplied.value:
            raise DataError(f"{supplied.place}: {ambiguity}") from None
        name = None
    if not supplied.value:  # exporters prune unused features from the file, but list them
        return name or given.strip()
    if name is None:
        raise DataError(f"{supplied.place}: {model.label} has no feature {given!r}.{matcher.suggest(given)}")
    if matcher.features.inputs(name) is None:
        raise DataError(
            f"{supplied.place}: {given!r} has importance {supplied.value}, but is not an input of "
            f"{model.label}, whose inputs are {listing(model.inputs)}."
        )
    return name


def _from_source_fields(features: Features, supplied: Sequence[Supplied]) -> list[tuple[str, float]] | None:
    """Undo `query`: the values of a member's derived inputs that split into the given source fields."""
    scope = features.scope
    given = {each.name or "": each.value for each in supplied}
    if scope.parent is None or len(given) < len(supplied) or not given.keys() <= scope.top.sources.keys():
        return None
    if not scope.model.inputs or all(features.inputs(name) for name, value in given.items() if value):
        return None
    import numpy as np
    from scipy.optimize import nnls

    made_of = [scope.source_names(name) for name in scope.model.inputs]
    fields = list(dict.fromkeys([*given, *(field for sources in made_of for field in sources)]))
    split = np.array([[(field in each) / max(len(each), 1) for each in made_of] for field in fields])
    wanted = np.array([given.get(field, 0.0) for field in fields])
    # Several answers may fit. Do not invent a negative importance where none was given.
    values = nnls(split, wanted)[0] if wanted.min() >= 0 else np.linalg.lstsq(split, wanted)[0]
    noise = 1e-12 * np.abs(wanted).sum()
    if np.abs(split @ values - wanted).max() > noise:
        return None
    return list(zip(scope.model.inputs, np.where(np.abs(values) > noise, values, 0.0).tolist(), strict=True))


def _normalized(rows: list[tuple[str, float]], label: str) -> list[tuple[str, float]]:
    total = math.fsum(value for _, value in rows)
    if total <= 0:
        raise DataError(f"{label}: the importances sum to {total}, so they cannot be scaled to sum to 1.")
    return [(name, value / total) for name, value in rows]
