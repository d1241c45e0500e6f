"""Gain with no data, where the file's record counts are demonstrably counts of rows."""

from collections.abc import Sequence

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.errors import DataError
from pmmlfi.importance.structure.criteria import IMPURITIES, GainSettings, split_gains
from pmmlfi.importance.structure.per_tree import PerTree, is_fitted_to_target
from pmmlfi.importance.structure.splits import count_splits, of_features
from pmmlfi.lineage.scope import Scope
from pmmlfi.scoring.trees.chains import MISSING
from pmmlfi.scoring.trees.shape import Shape


def recorded_gain(trees: Sequence[Scope], shapes: Sequence[Shape], options: GainSettings) -> PerTree:
    label = trees[0].top.model.label
    if not all(map(is_fitted_to_target, trees)):
        raise DataError(
            f"{label}: the gain of boosted trees comes from their residuals. Give the training rows with "
            "`data=`."
        )
    is_classifier = trees[0].model.element.get("functionName") == "classification"
    criteria = IMPURITIES if is_classifier else ("squared_error", "poisson")
    criterion = options.criteria_among(criteria, label)[0]
    totals = {}
    for tree, shape in zip(trees, shapes, strict=True):
        amounts = _recorded_amounts(shape, is_classifier)
        if amounts is None and len(shape.branches):
            raise DataError(
                f"{tree.model.place}: the tree's recordCounts are absent or are not counts of rows, so its "
                "gain cannot be read from the file. Give the training rows with `data=`."
            )
        gains = np.zeros(0) if amounts is None else split_gains(_passed_up(shape, amounts), criterion)
        totals[tree.model.path] = of_features(tree, shape, gains * shape.is_split)
    assumed = f"The file's recordCounts are the training rows, and the trees were grown by {criterion}."
    settings = {
        "criterion": criterion,
        "average": options.average or None,
        "exact": is_classifier and options.criterion is not None,  # the counts are the same under any
        "assumed": assumed,
    }
    return PerTree(totals, settings, count_splits(trees, shapes) if options.average else {})


def _recorded_amounts(shape: Shape, is_classifier: bool) -> Floats | None:
    """Each leaf's class counts, or its count and sum. None unless they are whole and not all alike."""
    leaves = shape.leaves
    predicts = leaves["position"] > 0
    counts = _class_counts(shape) if is_classifier else np.where(predicts, leaves["record_count"], 0)[:, None]
    sizes = counts.sum(axis=1)[predicts]
    if not (counts.size and (counts % 1 == 0).all() and (counts >= 0).all() and len(set(sizes)) > 1):
        return None
    if is_classifier:
        return counts
    return np.column_stack([counts, counts[:, 0] * np.where(predicts, leaves["score_number"], 0)])


def _class_counts(shape: Shape) -> Floats:
    """[leaves, classes]. NaN where the counts are at odds with the leaf's own total or probabilities."""
    shares, classes = shape.shares, dict[str, int]()
    cells = shares["node"], [classes.setdefault(label, len(classes)) for label in shares["label"]]
    counts = np.zeros((len(shape.leaves), len(classes)))
    probabilities = np.full(counts.shape, np.nan)
    counts[cells], probabilities[cells] = shares["record_count"], shares["probability"]
    sizes, totals = counts.sum(axis=1, keepdims=True), shape.leaves["record_count"][:, None]
    is_at_odds = (np.abs(counts - probabilities * sizes) > 0.01 * sizes) | (np.abs(sizes - totals) > 0.5)
    return np.where(is_at_odds, np.nan, counts)


def _passed_up(shape: Shape, at_leaves: Floats) -> Floats:
    """[tests, answers, amounts]: the amounts below each branch."""
    totals = np.zeros((len(shape.branches), MISSING + 1, at_leaves.shape[1]))
    for test, (branches, is_split) in enumerate(zip(shape.branches.tolist(), shape.is_split, strict=True)):
        for answer, branch in enumerate(branches[:MISSING]):
            if branch >= 0:
                totals[test, answer] = totals[branch].sum(axis=0)
            elif is_split or not shape.leaves["has_children"][~branch]:  # else it counts its children's rows
                totals[test, answer] = at_leaves[~branch]
    return totals
