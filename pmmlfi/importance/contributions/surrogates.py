"""Splits whose field is missing in a row, so that a surrogate decides them.

In the compiled trees, a surrogate is a test on the split's branch for missing values. Taken as it stands,
that would credit the missing field for leading there. So such a split gets a column of its own, with the
side that each row ends up on, and the row's player at that split is the field that decided.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.scoring.jit import kernel
from pmmlfi.scoring.trees.chains import MISSING, NO, YES
from pmmlfi.scoring.trees.forest import Trees
from pmmlfi.scoring.trees.parting import answer


class Decided(NamedTuple):
    x: Floats  # [columns, rows] for `Surrogates.trees`
    deciders: Ints  # [splits, rows]: the column that chose the side


class Surrogates:
    """`trees` are the given ones, with a further column for each split that has a surrogate."""

    def __init__(self, trees: Trees) -> None:
        self._given, self._splits = trees, _splits_with_surrogates(trees)
        self.trees = trees
        if len(self._splits):
            tests, columns = trees.tests.copy(), trees.tests["column"][self._splits]
            tests["column"][self._splits] = len(trees.slots) + np.arange(len(columns))
            tests["threshold"][self._splits], tests["members"][self._splits] = 0.5, -1
            slots = [*trees.slots, *(trees.slots[each] for each in columns)]
            features = [*trees.features, *(trees.features[each] for each in columns)]
            self.trees = replace(trees, tests=tests, slots=slots, features=features)

    def decide(self, x: Floats) -> Decided:
        """From the given trees' [columns, rows]."""
        trees, shape = self._given, (len(self._splits), x.shape[1])
        decided = Decided(np.vstack([x, np.empty(shape)]) if shape[0] else x, np.empty(shape, np.intp))
        if shape[0]:
            _decide(trees.tests, trees.sets, trees.is_split, self._splits, decided)
        return decided


def _splits_with_surrogates(trees: Trees) -> Ints:
    branches = trees.tests["branches"]
    if_missing = branches[:, MISSING]
    leads_on = (if_missing >= 0) & (if_missing != branches[:, NO]) & (if_missing != branches[:, YES])
    tests = np.flatnonzero(leads_on)
    features, columns = np.array(trees.features, object), trees.tests["column"]
    is_other_feature = features[columns[tests]] != features[columns[if_missing[tests]]]
    tests = tests[is_other_feature & ~trees.is_split[if_missing[tests]]]
    return np.setdiff1d(tests, if_missing[tests])  # a surrogate's own surrogates belong to its split


@kernel
def _decide(tests: Any, sets: Any, is_split: Any, splits: Any, decided: Decided) -> None:
    x, deciders = decided
    answers, leaf_below = np.empty(len(tests), np.intp), np.empty(len(tests), np.int32)
    for row in range(x.shape[1]):
        for at in range(len(tests)):  # a test's branches come before it
            test = tests[at]
            answers[at] = answer(test.threshold, test.members, sets, x[test.column, row])
            leaf_below[at] = _leaf(test.branches[answers[at]], leaf_below)
        for number, at in enumerate(splits):
            test = tests[at]
            side, decider = x[test.column, row], test.column
            if answers[at] == NO or answers[at] == YES:
                side = answers[at]
            elif answers[at] == MISSING:
                for each in (NO, YES):
                    if _leaf(test.branches[each], leaf_below) == leaf_below[at]:
                        side = each
                surrogate = test.branches[MISSING]
                while surrogate >= 0 and not is_split[surrogate] and answers[surrogate] == MISSING:
                    surrogate = tests[surrogate].branches[MISSING]
                if surrogate >= 0 and not is_split[surrogate]:
                    decider = tests[surrogate].column
            x[len(x) - len(splits) + number, row], deciders[number, row] = side, decider


@kernel
def _leaf(branch: int, leaf_below: Any) -> Any:
    return leaf_below[branch] if branch >= 0 else branch
