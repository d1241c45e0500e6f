"""Trees in flat arrays, and the step that adds up their leaves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pmmlfi.arrays import Bools, Floats, Ints
from pmmlfi.scoring.faults import carry, causes
from pmmlfi.scoring.trees.shape import FAILED, MISSING
from pmmlfi.scoring.variants import Varied

# `members` is where a set's flags start in the table of all sets, or -1 for a threshold.
TEST = np.dtype([("threshold", "f8"), ("column", "u4"), ("members", "i4"), ("branches", "i4", 4)], align=True)
# Enough for long lists at each test, and few enough to stay in the cache.
ROWS_PER_WALK = 2**13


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

    @cached_property
    def _uses(self) -> tuple[Ints, Ints]:
        """Each pair of a tree and a column that it tests."""
        trees = np.repeat(np.arange(len(self.roots)), np.diff(self.first_test))
        tree, column = np.divmod(np.unique(trees * len(self.slots) + self.tests["column"]), len(self.slots))
        return tree, column

    def reading(self, columns: Sequence[int]) -> tuple[Ints, Ints]:
        """The roots of the trees that test some of these columns, and all the columns that those test."""
        tree, column = self._uses
        reads = np.isin(np.arange(len(self.roots)), tree[np.isin(column, columns)])
        return self.roots[reads], np.union1d(column[reads[tree]], columns)


class Walk:
    """Some rows, laid out for the kernel.

    `x` is [columns, rows], followed by a row for each of the `changes`: the values that one variant gives
    one column. Those are [changes, 2] of column and variant, in the order of the columns. Where only some
    trees are walked, x needs only the columns that they have `used`.
    """

    def __init__(
        self, trees: Trees, x: Floats, changes: Ints | None = None, used: Ints | None = None
    ) -> None:
        self.trees, self.x = trees, x
        used = np.arange(len(trees.slots)) if used is None else used
        columns, rows = len(used), x.shape[1]
        place_of = np.zeros(len(trees.slots), np.uint32)
        place_of[used] = np.arange(columns)
        column, variant = (np.zeros((0, 2), np.intp) if changes is None else changes).T
        column = place_of[column]
        self.variants = int(variant.max(initial=-1)) + 1
        # Where in x each column is, for each variant.
        position_of = np.repeat(np.arange(columns, dtype=np.uint32)[:, None], self.variants, axis=1)
        position_of[column, variant] = np.arange(columns, len(x))
        first_change = np.searchsorted(column, np.arange(columns + 1)).astype(np.uint32)
        self._variants = place_of, position_of, first_change, variant.astype(np.uint32)

        self._gaps = np.zeros(columns, np.int32)
        if len(gappy := np.flatnonzero(np.isnan(x).any(axis=1))):
            worst = np.where(causes(x[gappy].T) > 0, FAILED, MISSING)
            np.maximum.at(self._gaps, np.concatenate([np.arange(columns), column])[gappy], worst)
        own, self.leaves = np.empty((2, rows), np.uint32)
        strays = np.empty((4, rows * max(self.variants, 1) + 1), np.uint32)
        # Each list that waits holds a row or a stray, and was left by a pass over some test.
        stack = np.empty((min(rows * (self.variants + 1), FAILED * len(trees.tests)) + 2, 6), np.int32)
        self._lists = (own, self.leaves, *strays, np.full((self.variants, rows), -1, np.int32), stack)

    def add_up(self, roots: Ints, values: Floats, in_float32: bool = False) -> tuple[Floats, Floats]:
        """Sums of [leaves, outputs] values in [outputs, rows], and shifts in [outputs, variants, rows]."""
        return self._run(roots, values, in_float32, np.zeros((0, 0)), np.zeros((0, 0, 0)))

    def tally(self, trees: slice, amounts: Floats, totals: Floats) -> None:
        """Add [amounts, rows] to [tests, answers, amounts]. `leaves` then holds those of the last tree."""
        self._run(self.trees.roots[trees], np.zeros((0, 0)), False, amounts, totals)

    def _run(
        self, roots: Ints, values: Floats, in_float32: bool, amounts: Floats, totals: Floats
    ) -> tuple[Floats, Floats]:
        from pmmlfi.scoring.trees.kernels import walk

        outputs, rows = values.shape[1], self.x.shape[1]
        sums, shifts = np.zeros((outputs, rows)), np.zeros((outputs, self.variants, rows))
        layout = self.trees.tests, self.trees.sets, roots, self.x, self._gaps, self._variants, self._lists
        walk(*layout, values, in_float32, sums, shifts, amounts, totals)
        return sums, shifts


@dataclass(frozen=True, eq=False)
class Forest:
    """[outputs, rows]: the sum over the trees of the values at each row's leaf."""

    trees: Trees
    values: Floats  # [leaves, outputs]
    in_float32: bool = False

    def __call__(self, *columns: Floats) -> Floats:
        spans = [
            slice(start, start + ROWS_PER_WALK) for start in range(0, max(len(columns[0]), 1), ROWS_PER_WALK)
        ]
        walks = (Walk(self.trees, np.array([column[span] for column in columns])) for span in spans)
        sums = np.hstack([walk.add_up(self.trees.roots, self.values, self.in_float32)[0] for walk in walks])
        if np.isnan(sums).any():  # name the input that failed, in the rows where a tree met one
            return np.where(causes(sums) > 0, carry(sums, columns), sums)
        return sums

    def vary(
        self,
        result: Floats,
        columns: Sequence[Floats],
        changed: Mapping[int, Varied],
        groups: tuple[int, ...],
    ) -> Floats:
        repeats, rows = next(iter(changed.values())).values.shape[-2:]
        roots, used = self.trees.reading(list(changed))
        own = np.array([columns[at] for at in used])
        x = np.concatenate([own, *(varied.values.reshape(-1, rows) for varied in changed.values())])
        rank_of = {group: rank for rank, group in enumerate(groups)}
        pairs = np.array([(at, rank_of[group]) for at, varied in changed.items() for group in varied.groups])
        variants = (pairs[:, 1:] * repeats + np.arange(repeats)).ravel()
        walk = Walk(self.trees, x, np.column_stack([np.repeat(pairs[:, 0], repeats), variants]), used)

        sums = walk.add_up(roots, self.values)[1].reshape(len(result), len(groups), repeats, rows)
        sums += result[:, None, None]
        if len(result) > 1:  # a share of the votes that falls to 0 must not stop just short of it
            sums *= ~(np.abs(sums) < 1e-13 * np.abs(result[:, None, None]))
        if (unknown := ~np.isfinite(result).all(axis=0)).any():  # nothing can be added to these
            for rank, group in enumerate(groups):
                inputs = [np.tile(each[unknown], repeats) for each in columns]
                for at, varied in changed.items():
                    if group in varied.groups:
                        inputs[at] = varied.values[varied.groups.index(group)][:, unknown].ravel()
                sums[:, rank][..., unknown] = self(*inputs).reshape(len(result), repeats, -1)
        return sums
