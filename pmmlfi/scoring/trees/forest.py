"""The step that adds up trees' leaves, and the walk that tallies rows along their paths."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.scoring.faults import carry, causes, has_nan
from pmmlfi.scoring.trees.flat import Trees as Trees
from pmmlfi.scoring.trees.varying import TreeVariants
from pmmlfi.scoring.variants import Groups, Varied
from pmmlfi.threads import check_interrupted

# Enough for long lists at each test, and few enough to stay in the cache.
ROWS_PER_WALK = 2**13
_ROWS_PER_SWEEP = 2**15
# Fewer tests than this, over all variants, are run again in a millisecond. A small job then need not wait
# seconds for the kernel of variants to compile.
_TESTS_WORTH_VARYING = 2**21


class Walk:
    """Some rows, in [columns, rows], to send through trees."""

    def __init__(self, trees: Trees, x: Floats) -> None:
        from pmmlfi.scoring.trees.walking import batch_of, find_worst

        self.trees, self.x = trees, x
        self._batch = batch_of(x, len(trees.tests), x.shape[1])
        find_worst(self._batch)
        self.leaves: Ints = self._batch.leaves

    def tally(self, trees: slice, amounts: Floats, totals: Floats) -> None:
        """Add [amounts, rows] to [tests, answers, amounts]. `leaves` then holds those of the last tree.

        A missing value that follows the branch of a yes or a no is counted with that answer.
        """
        from pmmlfi.scoring.trees.kernels import tally

        check_interrupted()
        tally(self.trees.tests, self.trees.sets, self.trees.roots[trees], self._batch, amounts, totals)


@dataclass(frozen=True, eq=False)
class Forest:
    """[outputs, rows]: the sum over the trees of the values at each row's leaf."""

    trees: Trees
    values: Floats  # [leaves, outputs]
    in_float32: bool = False
    # Where some inputs are matrices: how many of the trees' columns each input holds.
    widths: Sequence[int] = ()

    def __call__(self, *columns: Floats) -> Floats:
        rows, trees = columns[0].shape[-1], self.trees
        sums = np.empty((self.values.shape[1], rows))
        walks = -(-rows // (_ROWS_PER_SWEEP if trees.are_small else ROWS_PER_WALK))
        for walk in range(walks):
            check_interrupted()
            span = slice(rows * walk // walks, rows * (walk + 1) // walks)
            spanned = columns if walks == 1 else [column[..., span] for column in columns]
            sums[:, span] = self._sums(trees.as_matrix(spanned))
        if has_nan(sums):  # name the input that failed, in the rows where a tree met one
            return np.where(causes(sums) > 0, carry(sums, columns), sums)
        return sums

    @property
    def rounds_inputs(self) -> bool:
        return self.trees.dtype is np.float32

    def prepare_to_vary(self, changed: Mapping[int, Groups], groups: Groups) -> Callable[..., Floats | None]:
        widths = np.array(self.widths) if self.widths else np.ones(len(self.trees.slots), int)
        return partial(self._vary, TreeVariants(self.trees, self.values, widths, changed, groups))

    def _sums(self, x: Floats) -> Floats:
        from pmmlfi.scoring.trees.kernels import ROWS_PER_BATCH, add_by_sweeping, add_by_walking
        from pmmlfi.scoring.trees.lanes import aligned_zeros
        from pmmlfi.scoring.trees.walking import batch_of

        trees, sums = self.trees, np.zeros((self.values.shape[1], x.shape[1]))
        arrays = trees.tests, trees.sets, trees.roots
        if trees.are_small:
            room = aligned_zeros(x[:, :ROWS_PER_BATCH].size, x.dtype)
            batch = batch_of(room.reshape(len(x), -1), 0, 0)
            add_by_sweeping(*arrays, trees.first_test, x, batch, self.values, self.in_float32, sums)
        else:
            batch = batch_of(x, len(trees.tests), x.shape[1])
            add_by_walking(*arrays, batch, self.values, self.in_float32, sums)
        return sums

    def _vary(
        self,
        variants: TreeVariants,
        result: Floats,
        columns: Sequence[Floats],
        changed: Mapping[int, Varied],
        groups: Groups,
    ) -> Floats | None:
        repeats, rows = next(iter(changed.values())).values.shape[-2:]
        if len(groups) * repeats * rows * len(self.trees.tests) < _TESTS_WORTH_VARYING:
            return None
        sums = variants.sums(result, columns, [varied.values for varied in changed.values()])
        if (unknown := ~np.isfinite(result).all(axis=0)).any():  # nothing can be added to these
            for rank, group in enumerate(groups):
                inputs = [np.tile(each[..., unknown], repeats) for each in columns]
                for at, varied in changed.items():
                    if group in varied.groups:
                        own = varied.values[..., varied.groups.index(group), :, :]
                        inputs[at] = own[..., unknown].reshape(inputs[at].shape)
                sums[:, rank][..., unknown] = self(*inputs).reshape(len(result), repeats, -1)
        return sums
