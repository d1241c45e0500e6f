"""Trees in flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pmmlfi.arrays import Bools, Floats, Ints

# `members` is where a set's flags start in the table of all sets, or -1 for a threshold.
TEST = np.dtype([("threshold", "f8"), ("column", "u4"), ("members", "i4"), ("branches", "i4", 4)], align=True)


@dataclass(frozen=True, eq=False)
class Trees:
    """One or more trees over shared columns. Tests and leaves are numbered through all of them.

    A test's branches come before it. Several branches can lead to one test, as a surrogate's do.
    """

    paths: list[str]  # the segment path of each tree
    roots: Ints
    first_test: Ints  # for each tree, and one more for the end
    first_leaf: Ints
    tests: Any  # of `TEST`
    is_split: Bools
    sets: Ints
    slots: list[int]  # of each column
    features: list[str]  # that each column stands for
    categories: Ints  # how many each column has, if it is tested against sets; else 0
    reads_predictions: bool  # whether a column comes from another model's output
    dtype: type[np.floating[Any]] = np.float64  # the narrowest that holds all columns and thresholds
    are_small: bool = False  # whether putting every test to every row costs less than following their paths

    def as_matrix(self, columns: Sequence[Floats]) -> Any:
        """[columns, rows], from arrays that each hold one column or several."""
        return np.concatenate(columns, axis=None, dtype=self.dtype).reshape(-1, columns[0].shape[-1])


def steps_per_row(first_test: Ints) -> int:
    """Roughly the tests on a row's paths through all the trees."""
    return int(np.log2(np.diff(first_test) + 2).sum())
