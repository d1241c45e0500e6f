"""Telling by which criterion trees were grown. Their leaves are the same under all, but not their thresholds.

A greedy learner takes the threshold that gains the most. So if a criterion prefers another threshold on the
same column, among the same rows, it did not grow the tree.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Bools, Floats, Ints
from pmmlfi.importance.replay import leaves_in
from pmmlfi.importance.sample import Sample
from pmmlfi.importance.structure.criteria import TOTAL, WEIGHT, split_gains
from pmmlfi.scoring.trees.chains import MISSING, NO, YES
from pmmlfi.scoring.trees.forest import Trees

_MOST_TREES, _MOST_TESTS = 8, 200
_SMALLEST_GAP = 1e-7  # scikit-learn never splits between values that are nearer


@dataclass(frozen=True, eq=False)
class SplitRule:
    """One way in which splits may have been chosen."""

    criterion: str
    class_weights: Floats | None
    centre: float  # that was taken from the target, since squares of large values would lose the digits

    def gains(self, sides: Floats) -> Floats:
        if self.class_weights is not None:
            sides = sides * self.class_weights
        if self.criterion == "poisson":
            sides = sides.copy()
            sides[..., TOTAL] += self.centre * sides[..., WEIGHT]
        return split_gains(sides, self.criterion)


class _Split(NamedTuple):
    rows: Ints
    values: Floats
    is_above: Bools


def rules_borne_out(
    sample: Sample, trees: Trees, amounts: Floats, rules: Sequence[SplitRule]
) -> list[SplitRule]:
    """Those under which the first tests have the best thresholds. `amounts` are [amounts, rows]."""
    first_trees = range(min(len(trees.roots), _MOST_TREES))
    leaves = leaves_in(sample, [(trees, tree) for tree in first_trees]).values()
    # The learner may have had a limit on the size of a leaf, but it allowed this one.
    smallest_leaf = min(np.unique(each, return_counts=True)[1].min() for each in leaves)
    remaining = list(rules)
    for split in islice(_threshold_splits(sample, trees, first_trees), _MOST_TESTS):
        sides = _sides_of_every_threshold(split, amounts[:, split.rows].T, smallest_leaf)
        remaining = [rule for rule in remaining if _prefers_the_first(rule, sides)]
        if not remaining:
            break
    return remaining


def _threshold_splits(sample: Sample, trees: Trees, first_trees: range) -> Iterator[_Split]:
    """From the roots down, the splits that compare a column with no gaps to a threshold."""
    waiting = deque((int(trees.roots[tree]), np.arange(len(sample))) for tree in first_trees)
    while waiting:
        branch, rows = waiting.popleft()
        if branch < 0 or not len(rows):
            continue
        test = trees.tests[branch]
        (values,) = sample.model.program.run([trees.slots[test["column"]]], sample.rows.keeping(rows), jobs=1)
        is_missing = np.isnan(values)
        if test["members"] >= 0:
            is_yes = trees.sets[test["members"] + np.nan_to_num(values).astype(int)] == YES
        else:
            is_yes = values > test["threshold"]
            if trees.is_split[branch] and not is_missing.any():
                yield _Split(rows, values, is_yes)
        answers = np.where(is_missing, MISSING, is_yes)
        targets = test["branches"][answers]
        waiting.extend(
            (each, rows[targets == each]) for each in set(test["branches"][NO : MISSING + 1].tolist())
        )


def _sides_of_every_threshold(split: _Split, amounts: Floats, smallest_leaf: int) -> Floats:
    """[thresholds, 2, amounts]. The first threshold is the tree's own."""
    order = np.argsort(split.values)
    below = np.vstack([np.zeros(amounts.shape[1]), np.cumsum(amounts[order], axis=0)])
    sizes = np.flatnonzero(np.diff(split.values[order]) > _SMALLEST_GAP) + 1
    allowed = sizes[(sizes >= smallest_leaf) & (sizes <= len(order) - smallest_leaf)]
    left = below[np.append(np.count_nonzero(~split.is_above), allowed)]
    return np.stack([left, below[-1] - left], axis=1)


def _prefers_the_first(rule: SplitRule, sides: Floats) -> bool:
    gains = rule.gains(sides)
    if rule.criterion == "poisson":  # a side with no events is ruled out
        counts = sides[..., TOTAL] + rule.centre * sides[..., WEIGHT]
        gains[(counts <= 1e-9 * counts.sum(axis=1, keepdims=True)).any(axis=1)] = 0
    return bool(gains[0] >= gains.max() * (1 - 1e-7))
