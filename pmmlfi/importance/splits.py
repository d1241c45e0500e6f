"""Importances of trees that need nothing but the file: split counts, and gain from real record counts."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.outline import finite_number
from pmmlfi.document.stated import Measure
from pmmlfi.errors import DataError, UnsupportedError
from pmmlfi.importance.criteria import IMPURITIES, split_gains
from pmmlfi.importance.ranking import Options, Ranking
from pmmlfi.lineage.features import Features
from pmmlfi.lineage.roles import predicts_target
from pmmlfi.lineage.scope import Field, Scope
from pmmlfi.scoring.interpreter import room_to_compile
from pmmlfi.scoring.trees.shape import MISSING, Leaf, Shape, read_shapes


@dataclass(frozen=True)
class PerTree:
    """A measure of each tree's features, from which that of any model around the trees is summed."""

    method: str
    totals: Mapping[str, Mapping[str, float]]  # by segment path, then by feature
    settings: Mapping[str, object]
    # What to divide each total by, for an average.
    counts: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    data_hash: Callable[[], str] | None = None

    def ranking(self, scope: Scope) -> Ranking:
        totals: Counter[str] = Counter()
        counts: Counter[str] = Counter()
        for member in scope.walk():
            totals.update(self.totals.get(member.model.path, {}))
            counts.update(self.counts.get(member.model.path, {}))
        features = Features(scope)
        measures = [Measure(name, total / (counts[name] or 1)) for name, total in totals.items()]
        fields_of = {name: features.inputs(name) or [] for name in totals}
        return Ranking(
            self.method, "feature", measures, scope.model.inputs, fields_of, self.settings, self.data_hash
        )


def trees_under(scope: Scope, method: str) -> list[Scope]:
    """Refuses a model that also reads its fields elsewhere, since the trees alone would misrank them."""
    trees = [each for each in scope.walk() if each.model.kind == "TreeModel"]
    if not trees:
        raise UnsupportedError(f"{scope.model.label}: has no trees, which {method} needs. Try permutation.")
    for other in scope.walk():
        is_constant = (
            other.model.kind == "RegressionModel" and other.model.element.find("RegressionTable/*") is None
        )
        if not (
            other.members
            or other.model.kind == "TreeModel"
            or is_constant
            or all(map(_is_output, other.input_fields()))
        ):
            raise UnsupportedError(
                f"{scope.model.label}: the {other.model.kind} at {other.model.path} reads "
                f"fields too, and {method} "
                "measures only trees. Try permutation, or one member with --segment."
            )
    return trees


def shapes_of(trees: Sequence[Scope]) -> list[Shape]:
    with room_to_compile(trees[0].model.outline.name):
        return list(read_shapes([each.model for each in trees]))


def count_splits(trees: Sequence[Scope], shapes: Sequence[Shape]) -> PerTree:
    totals = {
        tree.model.path: _by_feature(tree, shape, shape.is_split)
        for tree, shape in zip(trees, shapes, strict=True)
    }
    return PerTree(
        "splits", totals, {"exact": True, "assumed": "A Node with n branches counts as n - 1 splits."}
    )


def recorded_gain(trees: Sequence[Scope], options: Options) -> PerTree:
    shapes, label = shapes_of(trees), trees[0].top.model.label
    is_classifier = trees[0].model.element.get("functionName") == "classification"
    criterion = options.criterion or ("gini" if is_classifier else "squared_error")
    if not all(map(predicts_target, trees)):
        raise DataError(
            f"{label}: the gain of boosted trees comes from their residuals. Give the "
            "training rows with --data."
        )
    if criterion not in (IMPURITIES if is_classifier else ("squared_error",)):
        raise DataError(f"{label}: the criterion {criterion!r} does not fit these trees.")
    totals = {}
    for tree, shape in zip(trees, shapes, strict=True):
        amounts = _recorded_amounts(shape.leaves, is_classifier)
        if amounts is None and len(shape.bounds):
            raise DataError(
                f"{tree.model.place}: the tree's recordCounts are absent or are not "
                "counts of rows, so its gain "
                "cannot be read from the file. Give the training rows with --data."
            )
        gains = np.zeros(0) if amounts is None else split_gains(_passed_up(shape, amounts), criterion)
        totals[tree.model.path] = _by_feature(tree, shape, gains)
    assumed = f"The file's recordCounts are the training rows, and the trees were grown by {criterion}."
    settings = {
        "criterion": criterion,
        "average": options.average or None,
        "exact": is_classifier,
        "assumed": assumed,
    }
    return PerTree("gain", totals, settings, count_splits(trees, shapes).totals if options.average else {})


def _by_feature(tree: Scope, shape: Shape, values: np.ndarray) -> dict[str, float]:
    features, found = Features(tree), dict[str, float]()
    for subject, total in zip(
        shape.subjects, np.bincount(shape.subject_at, values, len(shape.subjects)), strict=True
    ):
        name = features.without_casts(subject.field) + (
            f"={subject.detail}" if subject.kind == "level" else ""
        )
        found[name] = found.get(name, 0.0) + float(total)
    return found


def _is_output(field: Field) -> bool:
    parts = [] if field.kind == "output" else field.scope.parts(field)
    return field.kind == "output" or (bool(parts) and all(map(_is_output, parts)))


def _recorded_amounts(leaves: Sequence[Leaf], is_classifier: bool) -> Floats | None:
    """Each leaf's class counts, or its count and sum. None unless they are whole and not all alike."""
    if is_classifier:
        stated = [
            {each.get("value"): each.get("recordCount") for each in map(dict, leaf.distribution)}
            for leaf in leaves
        ]
        classes = list(dict.fromkeys(label for each in stated for label in each))
        counts = np.array(
            [[finite_number(each.get(label, "0")) for label in classes] for each in stated], dtype=float
        )
    else:
        counts = np.array(
            [[finite_number(leaf.record_count) if leaf.score else 0] for leaf in leaves], dtype=float
        )
    sizes = counts.sum(axis=1)[[leaf.score is not None or bool(leaf.distribution) for leaf in leaves]]
    if not (counts.size and (counts % 1 == 0).all() and (counts >= 0).all() and len(set(sizes)) > 1):
        return None
    if is_classifier:
        return counts
    return np.column_stack([counts, counts[:, 0] * [finite_number(leaf.score) or 0 for leaf in leaves]])


def _passed_up(shape: Shape, at_leaves: Floats) -> Floats:
    """[tests, answers, amounts]: the amounts below each branch."""
    totals = np.zeros((len(shape.branches), MISSING + 1, at_leaves.shape[1]))
    for test, (branches, is_split) in enumerate(zip(shape.branches.tolist(), shape.is_split, strict=True)):
        for answer, branch in enumerate(branches[:MISSING]):
            if branch >= 0:
                totals[test, answer] = totals[branch].sum(axis=0)
            elif is_split or not shape.leaves[~branch].has_children:  # else it counts its children's rows
                totals[test, answer] = at_leaves[~branch]
    return totals
