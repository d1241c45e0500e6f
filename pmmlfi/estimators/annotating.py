"""From a fitted estimator to what each model of its export will state."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.model import Model
from pmmlfi.document.provenance import Provenance
from pmmlfi.document.stated import Annotation
from pmmlfi.errors import DataError, UnsupportedError, listing, note
from pmmlfi.estimators.columns import FittedColumn, columns_after
from pmmlfi.estimators.kinds import class_name, is_a, library_of, library_version, unwrapped
from pmmlfi.estimators.measures import OwnImportances, own_importances
from pmmlfi.estimators.rows import EstimatorInput
from pmmlfi.lineage.dependence import Dependence
from pmmlfi.lineage.scope import Scope
from pmmlfi.supplied.annotating import annotation_for
from pmmlfi.supplied.importance import Supplied

# Past this many columns, as in a vocabulary, a member lists only those that it uses.
_MOST_LISTED = 1000

_Annotations = Iterator[tuple[Model, Annotation]]


class _Seen(NamedTuple):
    """What an estimator is given: its columns, and a function for their values if there are rows."""

    columns: list[FittedColumn]
    values: Callable[[], Any] | None

    def after(self, step: Any, scope: Scope) -> "_Seen":
        columns, before = columns_after(step, self.columns, scope), self.values
        if before is None or not hasattr(step, "transform"):
            return _Seen(columns, before)
        return _Seen(columns, cache(lambda: step.transform(before())))


@dataclass(frozen=True)
class EstimatorAnnotator:
    """Walks an estimator and its export side by side. The fields are `annotate_estimator`'s options."""

    members: bool
    attribute: str | None
    normalize: bool

    def annotations(self, estimator: Any, given: EstimatorInput, scope: Scope) -> dict[Model, Annotation]:
        columns = [FittedColumn(name, frozenset([name])) for name in given.fields]
        seen = _Seen(columns, None if given.rows is None else lambda: given.rows)
        return dict(self._of(estimator, seen, scope))

    def _of(self, estimator: Any, seen: _Seen, scope: Scope) -> _Annotations:
        estimator = unwrapped(estimator)
        if is_a(estimator, "sklearn.Pipeline"):
            for _, step in estimator.steps[:-1]:
                seen = seen.after(step, scope)
            return self._of(estimator.steps[-1][1], seen, scope)
        if is_a(estimator, "sklearn.RFE"):
            return self._of(estimator.estimator_, seen.after(estimator, scope), scope)
        if is_a(estimator, "sklearn._BaseStacking"):
            return self._of_stack(estimator, seen, scope)
        if is_a(estimator, "sklearn._BaseVoting"):
            return self._of_vote(estimator, seen, scope)
        return self._of_single(estimator, seen, scope)

    def _of_stack(self, stack: Any, seen: _Seen, scope: Scope) -> _Annotations:
        """The stack states its final estimator's values, each split among the fields of a member."""
        *firsts, last = _paired_members(stack, len(stack.estimators_) + 1, scope)
        stacked = seen.after(stack, scope)
        if stack.passthrough:
            stacked.columns[-len(seen.columns) :] = seen.columns
        yield from replace(self, members=False)._of(stack.final_estimator_, stacked, scope)
        if self.members:
            yield from self._of_each(stack.estimators_, seen, firsts)
            yield from self._of(stack.final_estimator_, stacked, last)

    def _of_vote(self, vote: Any, seen: _Seen, scope: Scope) -> _Annotations:
        refusal = f"{class_name(vote)} has no importances of its own."
        if not self.members:
            raise UnsupportedError(f"{refusal} `members=True` writes its members'.")
        scopes = _paired_members(vote, len(vote.estimators_), scope)
        found = list(self._of_each(vote.estimators_, seen, scopes))
        if not found:
            raise UnsupportedError(f"{refusal} Nor has any of its members.")
        yield from found

    def _of_each(self, estimators: Sequence[Any], seen: _Seen, scopes: Sequence[Scope]) -> _Annotations:
        for estimator, scope in zip(estimators, scopes, strict=True):
            try:
                yield from list(self._of(estimator, seen, scope))
            except UnsupportedError as error:
                note(f"{scope.model.label}: is left as it was. {error}")

    def _of_single(self, estimator: Any, seen: _Seen, scope: Scope) -> _Annotations:
        spreads = cache(lambda: _spreads(estimator, seen))
        own = own_importances(estimator, spreads, self.attribute, len(_splitting_trees(scope)))
        yield scope.model, self._annotation(own, estimator, seen, scope)
        if self.members and own.members:
            for member, values in _placed(own.members(), estimator, scope):
                yield member.model, self._annotation(values, estimator, seen, member, is_member=True)

    def _annotation(
        self, own: OwnImportances, estimator: Any, seen: _Seen, scope: Scope, *, is_member: bool = False
    ) -> Annotation:
        columns = seen.columns
        if len(own.values) != len(columns):
            raise DataError(
                f"{class_name(estimator)} has {len(own.values)} importances, but its input has the "
                f"{len(columns)} columns {listing(each.name for each in columns)}."
            )
        is_abridged = is_member and len(columns) > _MOST_LISTED
        listed = np.flatnonzero(own.values).tolist() if is_abridged else range(len(columns))
        supplied = [_supplied(columns[at], float(own.values[at]), class_name(estimator)) for at in listed]
        name = f"{library_of(estimator)}.{class_name(estimator)}"
        settings = {
            "level": "feature",
            "estimator": name,
            "libraryVersion": library_version(estimator),
            "measure": own.measure,
            "assumed": f"The values are those of the fitted {name}.",
        }
        annotation = annotation_for(scope, supplied, normalize=self.normalize and bool(own.values.any()))
        return annotation._replace(provenance=Provenance("estimator", settings, ()))


def _supplied(column: FittedColumn, value: float, place: str) -> Supplied:
    return Supplied(
        column.name,
        value,
        place,
        is_field=not column.transformer,
        transformer=column.transformer or "passthrough",
        made_from=column.made_from,
    )


def _spreads(estimator: Any, seen: _Seen) -> Floats:
    if seen.values is not None:
        values = seen.values()
        if not hasattr(values, "multiply") or hasattr(values, "iloc"):
            return np.asarray(np.nanstd(np.asarray(values, np.float64), axis=0))
        values = values.astype(np.float64)  # a sparse matrix
        mean, mean_square = (np.ravel(each.mean(axis=0)) for each in (values, values.multiply(values)))
        return np.asarray(np.sqrt(np.maximum(mean_square - mean**2, 0)))
    if unscaled := [column.name for column in seen.columns if column.spread is None]:
        raise DataError(
            f"{class_name(estimator)}: {listing(unscaled, 4)} are not standardised, so their coefficients "
            "are in different units. Give rows to measure their spread on, with `data=`."
        )
    return np.array([column.spread for column in seen.columns])


def _paired_members(estimator: Any, count: int, scope: Scope) -> list[Scope]:
    if len(scope.members) != count:
        raise _other_members(estimator, count, len(scope.members), scope)
    return scope.members


def _placed(
    members: list[OwnImportances], estimator: Any, scope: Scope
) -> list[tuple[Scope, OwnImportances]]:
    """Each member at its segment."""
    if not members:
        return []
    segments = _trees(scope)
    if len(segments) != len(members):  # exporters leave out trees that never split, or add one for the bias
        splitting = [member for member in members if member.values.any()]
        if len(trees := _splitting_trees(scope)) == len(splitting):
            segments, members = trees, splitting
        else:  # the members are not trees; a chain ends in a model that joins them
            segments = scope.members[:-1] if scope.is_chain else scope.members
    if len(segments) != len(members):
        raise _other_members(estimator, len(members), len(_splitting_trees(scope) or segments), scope)
    return [pair for pair in zip(segments, members, strict=True) if pair[0].model.inputs]


def _trees(scope: Scope) -> list[Scope]:
    """Not one at the end of a chain, which only turns the sum of the others into a class."""
    ends = [each.members[-1] for each in scope.walk() if each.is_chain and each.members]
    return [each for each in scope.walk() if each.model.kind == "TreeModel" and each not in ends]


def _splitting_trees(scope: Scope) -> list[Scope]:
    dependence = scope.shared(Dependence)
    return [each for each in _trees(scope) if dependence.at(each).own_names]


def _other_members(estimator: Any, own: int, in_file: int, scope: Scope) -> DataError:
    return DataError(
        f"{scope.model.label}: has {in_file} members where {class_name(estimator)} has {own}. "
        "Is it an export of this estimator?"
    )
