"""From supplied values to what one MiningSchema will state."""

import math
from collections.abc import Sequence

from pmmlfi.document.model import Model
from pmmlfi.document.stated import LARGEST, Annotation
from pmmlfi.errors import DataError, listing, note
from pmmlfi.lineage.features import Features, split_equally
from pmmlfi.lineage.scope import Scope
from pmmlfi.supplied.importance import Supplied, SuppliedTable
from pmmlfi.supplied.matching import Matcher
from pmmlfi.supplied.numbered import counted_from_one, counts_from_zero, with_files_names
from pmmlfi.supplied.signs import check_signs


def annotations_for(
    top: Scope, given: SuppliedTable, segment: str | None, *, absolute: bool, normalize: bool
) -> dict[Model, Annotation]:
    """What each model will state. Where the rows name their segments, `segment` picks one's rows."""
    chosen = None if segment is None else top.model.segment(segment)
    by_model: dict[Model, list[Supplied]] = {}
    for path, supplied in given.by_segment.items():
        try:
            model = (chosen or top.model) if path is None else top.model.segment(path)
        except DataError as error:
            raise DataError(f"{supplied[0].place}: {error}") from None
        if chosen in (None, model):
            by_model.setdefault(model, []).extend(supplied)
    if not by_model:
        raise DataError(f"{given.source}: has no rows for segment {segment}.")
    from_zero = counts_from_zero(given.names, top)
    annotations = {}
    for model, supplied in by_model.items():
        if not supplied:
            raise DataError(f"{model.label}: there are no importances to write.")
        scope = top.at(model)
        named = with_files_names(supplied, given, scope, from_zero=from_zero)
        annotations[model] = annotation_for(scope, named, absolute=absolute, normalize=normalize)
    return annotations


def annotation_for(
    scope: Scope, named: Sequence[Supplied], *, absolute: bool = False, normalize: bool = False
) -> Annotation:
    """What one model will state. `absolute` takes each value's size."""
    label = scope.model.label
    for each in named:
        if not abs(each.value) < LARGEST:
            raise DataError(
                f"{each.place}: the importance of {each.name!r} is {each.value}, not a finite number."
            )
    features = Features(scope)
    matcher = Matcher(features)
    rows = _from_source_fields(features, named) or _matched(matcher, named)
    if absolute:
        rows = [(name, abs(value)) for name, value in rows]
    check_signs(rows, matcher.coefficients)
    if normalize:
        rows = _normalized(rows, label)
    if constants := [name for name, value in rows if value and not features.inputs(name)]:
        note(f"{label}: no field carries the importance of {listing(constants)}, a constant.")
    return Annotation(split_equally(rows, features.inputs), rows)


def features_named(names: Sequence[str], scope: Scope, owner: str) -> list[str]:
    """The model's feature for each of some columns, in any library's spelling. `owner` begins a refusal."""
    renumbered = map(counted_from_one, names) if counts_from_zero(names, scope) else names
    supplied = [Supplied(name, 1.0, owner) for name in renumbered]
    return [feature for feature, _ in _matched(Matcher(Features(scope)), supplied)]


def _matched(matcher: Matcher, supplied: Sequence[Supplied]) -> list[tuple[str, float]]:
    model, rows = matcher.scope.model, []
    for each, feature in zip(supplied, matcher.match(supplied), strict=True):
        given = each.name or ""
        if each.value and feature is None:
            hint = matcher.spellings.suggest(given)
            raise DataError(f"{each.place}: {model.label} has no feature {given!r}.{hint}")
        if each.value and matcher.features.inputs(feature or "") is None:
            raise DataError(
                f"{each.place}: {given!r} is not an input of {model.label}, "
                f"whose inputs are {listing(model.inputs)}."
            )
        # Exporters prune unused features from the file, but list them with their zeros.
        rows.append((feature or given.strip(), each.value))
    return rows


def _from_source_fields(features: Features, supplied: Sequence[Supplied]) -> list[tuple[str, float]] | None:
    """Undo `query`: the values of a member's derived inputs that split into the given source fields."""
    scope = features.scope
    given = {each.name or "": each.value for each in supplied}
    if scope.parent is None or len(given) < len(supplied) or not given.keys() <= scope.top.sources.keys():
        return None
    if any(each.transformer for each in supplied):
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
