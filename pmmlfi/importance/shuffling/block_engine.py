"""Shuffling terms and levels, where each shuffle changes only a few rows."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np

from pmmlfi.arrays import Bools, Floats, Ints
from pmmlfi.importance.losses.scored import View
from pmmlfi.importance.sample import Sample
from pmmlfi.importance.shuffling.protocol import Engine, TrialBlock, Trials
from pmmlfi.scoring.block_variants import BlockChange, BlockReaders
from pmmlfi.scoring.program import Program, Values
from pmmlfi.threads import chunked

Slots = Sequence[Sequence[int]]
# The shuffle loop keeps a few hundred sums for each group and thread, so this bounds their memory.
_GROUPS_ON_ALL_THREADS = 2**15
_ROWS_TO_JUDGE_BY = 256


def feature_engine(
    sample: Sample, view: View, groups: Slots, make_plain: Callable[[Program, Slots], Engine]
) -> Engine:
    """An engine for groups of features' slots. `make_plain` makes one for those that are not sparse."""
    program = sample.model.program
    readers = BlockReaders(program, sample.table.readouts[view].slot, sample.rows)
    is_sparse = [bool(group) and readers.only_summed.issuperset(group) for group in groups]
    others = [group for group, sparse in zip(groups, is_sparse, strict=True) if not sparse]
    needs_expanding = not readers.skipped.isdisjoint(chain.from_iterable(others))
    plain = make_plain(program.expanded if needs_expanding else program, others)
    return _BlockEngine(sample, view, groups, np.array(is_sparse), plain) if any(is_sparse) else plain


class _BlockEngine:
    """Shuffles the sparse groups itself, and leaves the others to a plain engine."""

    def __init__(self, sample: Sample, view: View, groups: Slots, is_sparse: Bools, plain: Engine) -> None:
        self._rows, self._output, self._plain = sample.rows, sample.table.readouts[view], plain
        self._sparse, self._others = np.flatnonzero(is_sparse), np.flatnonzero(~is_sparse)
        self._change = BlockChange(
            sample.model.program, self._output.slot, [groups[at] for at in self._sparse.tolist()]
        )
        first = self._change.matrix.on(self._rows, slice(_ROWS_TO_JUDGE_BY))
        steps = sample.model.program.steps
        cells_per_row = 16 * first.nnz / first.shape[1] + sum(steps[slot].width for slot in self._change.plan)
        self.chunks: Sequence[slice] = chunked(len(sample), cells_per_row, fewest=64, parts=2)
        if len(self._others):
            self.chunks = max(self.chunks, plain.chunks, key=len)
        self.most_threads = min(plain.most_threads, max(2, _GROUPS_ON_ALL_THREADS // len(groups)))

    def vary(self, chunk: slice, donors: Ints) -> tuple[Floats, Iterator[Trials | TrialBlock]]:
        (shuffles,) = donors  # only fields have donors of their own
        own = self._change.program.evaluate_on(self._change.plan, self._rows, chunk)
        trials: Iterator[Trials | TrialBlock] = self._sparse_trials(own, shuffles)
        if len(self._others):
            _, others = self._plain.vary(chunk, donors)
            trials = chain(trials, (each._replace(groups=self._others[each.groups]) for each in others))
        return self._output.arranged(own[self._output.slot]), trials

    def _sparse_trials(self, own: Values, shuffles: Ints) -> Iterator[Trials]:
        matrix = self._change.matrix
        before = matrix.of(own)
        for repeat, shuffle in enumerate(shuffles):
            differences = matrix.on(self._rows.keeping(shuffle)) - before
            for groups, rows, values in self._change.apply(own, differences):
                repeats = np.full(len(rows), repeat)
                yield Trials(self._sparse[groups], repeats, rows, self._output.arranged(values))
