"""Measures that are taken tree by tree, and summed for any model around the trees."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pmmlfi.arrays import Ints
from pmmlfi.document.model import Model
from pmmlfi.document.producer import Learner, Producer
from pmmlfi.document.provenance import Measure
from pmmlfi.errors import UnsupportedError
from pmmlfi.importance.measurement import Measurement
from pmmlfi.lineage.features import Features
from pmmlfi.lineage.roles import predicts_target
from pmmlfi.lineage.scope import Field, Scope


@dataclass(frozen=True)
class PerTree:
    """A measure of each tree's features, from which that of any model around the trees is summed."""

    totals: Mapping[str, Mapping[str, float]]  # by segment path, then by feature
    settings: Mapping[str, object]
    # What to divide each total by, for an average.
    counts: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    scales_trees: bool = False

    def measurement(self, scope: Scope) -> Measurement:
        """For a forest, as the learner does it: a sum, or the mean of each tree's shares."""
        paths = [member.model.path for member in scope.walk() if member.model.path in self.totals]
        trees, details = [self.totals[path] for path in paths], self.settings
        if self.scales_trees and len(trees) > 1:
            trees = _scaled(trees)
            scaling = "Each tree's gains are scaled to sum to 1 and then averaged, as the learner does."
            details = {**details, "assumed": f"{details['assumed']} {scaling}"}
        totals, counts = _summed(trees), _summed([self.counts.get(path, {}) for path in paths])
        features = Features(scope)
        measures = [Measure(name, total / (counts[name] or 1)) for name, total in totals.items()]
        fields_of = {name: features.inputs(name) or [] for name in totals}
        return Measurement(measures, "feature", fields_of, details)

    def as_the_learner_combines(self, trees: Sequence[Scope]) -> "PerTree":
        """scikit-learn's and Spark's forests give each tree the same say, however much it gains."""
        scales = all(each.normalises_forest_trees for each in learners_of(trees).values())
        return replace(self, scales_trees=scales and not self.counts and all(map(is_fitted_to_target, trees)))


def by_feature(names: Sequence[str], columns: Ints, values: np.ndarray) -> dict[str, float]:
    """The sum of the tests' values under the name of each column that they read."""
    used, position = np.unique(columns, return_inverse=True)
    found: dict[str, float] = {}
    for column, total in zip(used.tolist(), np.bincount(position, values).tolist(), strict=True):
        found[names[column]] = found.get(names[column], 0.0) + total
    return found


def is_fitted_to_target(tree: Scope) -> bool:
    """False of a boosted tree, which is fitted to residuals."""
    return tree.model.element.get("functionName") == "classification" or predicts_target(tree)


def learners_of(trees: Sequence[Scope]) -> dict[str, Learner]:
    """By segment path. An ensemble's trees share theirs, unless they name an algorithm of their own."""
    known: dict[tuple[Model | None, str | None], Learner] = {}
    learners = {}
    for tree in (each.model for each in trees):
        origin = tree.parent, tree.element.get("algorithmName")
        known[origin] = learners[tree.path] = known.get(origin) or Producer.of(tree).learner
    return learners


def _scaled(trees: Sequence[Mapping[str, float]]) -> list[Mapping[str, float]]:
    sizes = [sum(tree.values()) for tree in trees]
    count = sum(size > 0 for size in sizes)
    return [
        {name: value / (size * count or 1) for name, value in tree.items()}
        for tree, size in zip(trees, sizes, strict=True)
    ]


def _summed(trees: Sequence[Mapping[str, float]]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for tree in trees:
        totals.update(tree)
    return totals


def trees_under(scope: Scope, method: str) -> list[Scope]:
    """Refuses a model that also reads its fields elsewhere, since the trees alone would misrank them."""
    trees = [each for each in scope.walk() if each.model.kind == "TreeModel"]
    if not trees:
        raise UnsupportedError(f"{scope.model.label}: has no trees, which {method} needs. Try permutation.")
    for other in scope.walk():
        is_constant = (
            other.model.kind == "RegressionModel" and other.model.element.find("RegressionTable/*") is None
        )
        if not (other.members or other.model.kind == "TreeModel" or is_constant or reads_only_outputs(other)):
            raise UnsupportedError(
                f"{scope.model.label}: the {other.model.kind} at {other.model.path} reads fields too, and "
                f"{method} measures only trees. Try permutation, or one member with `segment=`."
            )
    return trees


def reads_only_outputs(member: Scope) -> bool:
    return all(map(_is_output, member.input_fields()))


def _is_output(field: Field) -> bool:
    parts = [] if field.kind == "output" else field.scope.parts(field)
    return field.kind == "output" or (bool(parts) and all(map(_is_output, parts)))
