"""Trees in flat arrays, and the step that adds up their leaves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pmmlfi.arrays import Bools, Floats, Ints
from pmmlfi.scoring.faults import carry, causes
from pmmlfi.scoring.variants import Varied

# `members` is where a set's flags start in the table of all sets, or -1 for a threshold.
TEST = np.dtype([("threshold", "f8"), ("column", "u4"), ("members", "i4"), ("branches", "i4", 4)], align=True)


@dataclass(frozen=True, eq=False)
class Trees:
    """One or more trees over shared columns. Tests and leaves are numbered through all of them."""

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


@dataclass(frozen=True, eq=False)
class Forest:
    """[outputs, rows]: the sum over the trees of the values at each row's leaf."""

    trees: Trees
    values: Floats  # [leaves, outputs]
    in_float32: bool = False

    def __call__(self, *columns: Floats) -> Floats:
        x = np.ascontiguousarray(np.array(columns).T)
        sums = self._sums(x, np.arange(len(columns), dtype=np.uint32)).T
        if np.isnan(sums).any():  # name the input that failed, in the rows where a tree met one
            return np.where(causes(sums) > 0, carry(sums, columns), sums)
        return np.ascontiguousarray(sums)

    def vary(
        self,
        result: Floats,
        columns: Sequence[Floats],
        changed: Mapping[int, Varied],
        groups: tuple[int, ...],
    ) -> Floats:
        from pmmlfi.scoring.trees.kernels import add_changes

        repeats, rows = next(iter(changed.values())).values.shape[-2:]
        blocks = [np.array(columns), *(varied.values.reshape(-1, rows) for varied in changed.values())]
        x = np.ascontiguousarray(np.concatenate(blocks).T)

        # After the row's own columns, x has one for each changed column and variant.
        rank_of = {group: rank for rank, group in enumerate(groups)}
        pairs = np.array([(at, rank_of[group]) for at, varied in changed.items() for group in varied.groups])
        column = np.repeat(pairs[:, 0], repeats)
        variant = (pairs[:, 1:] * repeats + np.arange(repeats)).ravel()
        changes = np.column_stack([variant, np.arange(len(columns), x.shape[1])]).astype(np.uint32)
        first_change = np.searchsorted(column, np.arange(len(columns) + 1)).astype(np.uint32)
        position_of = np.tile(np.arange(len(columns), dtype=np.uint32), (len(groups) * repeats, 1))
        position_of[variant, column] = changes[:, 1]

        trees, own = self.trees, result.T[:, None, :]
        sums = np.zeros((rows, len(position_of), len(result)))
        add_changes(
            trees.tests, trees.sets, trees.roots, self.values, x, position_of, first_change, changes, sums
        )
        sums += own
        if len(result) > 1:  # a share of the votes that falls to 0 must not stop just short of it
            sums[np.abs(sums) < 1e-13 * np.abs(own)] = 0
        if (unknown := ~np.isfinite(result).all(axis=0)).any():  # nothing can be added to these
            sums[unknown] = np.stack([self._sums(x[unknown], each) for each in position_of], axis=1)
        return np.ascontiguousarray(sums.T).reshape(len(result), len(groups), repeats, rows)

    def _sums(self, x: Floats, positions: Ints) -> Floats:
        from pmmlfi.scoring.trees.kernels import add_leaves

        trees, sums = self.trees, np.zeros((len(x), self.values.shape[1]))
        add_leaves(
            trees.tests, trees.sets, trees.roots, self.values, x, positions[None], self.in_float32, sums
        )
        return sums
