"""Shuffling the inputs of a Keras network. Only the rows that a shuffle changes are predicted again."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from pmmlfi.arrays import Floats, Ints
from pmmlfi.importance.shuffling.protocol import Trials
from pmmlfi.networks.matrices import Matrix
from pmmlfi.networks.predictors import BlockPredictions, Changes, RowPredictor
from pmmlfi.threads import blas_threads, chunked, in_threads

CELLS_PER_CHUNK = 2**14
MANY_THREADS = 2**10
NO_GROUP = -1


class PredictedRows:
    """A network's outputs for the rows of a matrix, a chunk at a time."""

    def __init__(self, predictor: RowPredictor, matrix: Matrix) -> None:
        self.predictor, self.matrix = predictor, matrix
        self.most_threads = 1 if predictor.uses_all_cores else MANY_THREADS
        rows = matrix.shape[0]
        # The size of a sparse matrix counts only the stored cells, as does the work.
        size = min(CELLS_PER_CHUNK * rows // max(matrix.size, 1), predictor.block_size)
        self.chunks = chunked(rows, 1, fewest=1, most=max(size, 1), parts=1)
        # A chunk's first-layer sums are kept for the shuffles, unless the rows are many.
        self._keeps_chunks = rows <= predictor.block_size
        self._kept: dict[int, BlockPredictions] = {}
        threads = min(self.most_threads, blas_threads())
        outputs = in_threads(lambda chunk: self.of(chunk).unchanged(), self.chunks, threads)
        self.outputs = np.vstack(list(outputs))

    def of(self, chunk: slice) -> BlockPredictions:
        predictions = self._kept.get(chunk.start) or self.predictor(self.matrix[chunk])
        if self._keeps_chunks:
            self._kept[chunk.start] = predictions
        return predictions


class NetworkEngine:
    """`group_of` has each column's group. `as_view` turns the network's outputs into what a metric reads."""

    def __init__(self, rows: PredictedRows, group_of: Ints, as_view: Callable[[Floats], Floats]) -> None:
        self._rows, self._predictor, self._matrix = rows, rows.predictor, rows.matrix
        self._group_of, self._as_view = group_of, as_view
        self.chunks, self.most_threads = rows.chunks, rows.most_threads
        sizes = np.bincount(group_of[group_of != NO_GROUP], minlength=1)
        # The groups of one column are all tried at once, cell by cell.
        self._is_alone = (group_of != NO_GROUP) & (sizes[group_of] == 1)
        self._larger_groups = np.flatnonzero(sizes > 1).tolist()

    def vary(self, chunk: slice, donors: Ints) -> tuple[Floats, Iterator[Trials]]:
        return self._as_view(self._rows.outputs[chunk].copy()), self._trials(chunk, donors)

    def _trials(self, chunk: slice, donors: Ints) -> Iterator[Trials]:
        (shuffles,) = donors  # only conditional importance, which needs PMML, has some for each group
        block, predict_changed = self._matrix[chunk], self._rows.of(chunk).changed
        size = self._predictor.block_size
        for repeat, shuffle in enumerate(shuffles):
            donated = self._matrix[shuffle]
            changes = Changes.between(block, donated)
            if not (is_alone := self._is_alone[changes.columns]).all():
                changes = changes[is_alone]
            for start in range(0, len(changes.rows), size):
                some = changes[start : start + size]
                predicted = self._as_view(predict_changed(some))
                yield Trials(self._group_of[some.columns], np.array([repeat]), some.rows, predicted)
            for group in self._larger_groups:
                yield from self._whole_rows(block, donated, group, repeat)

    def _whole_rows(self, block: Matrix, donated: Matrix, group: int, repeat: int) -> Iterator[Trials]:
        is_member = self._group_of == group
        rows = np.unique((block[:, is_member] != donated[:, is_member]).nonzero()[0])
        if not len(rows):
            return
        if sparse.issparse(block):
            changed = sparse.csr_array(block[rows] * ~is_member + donated[rows] * is_member)
        else:
            changed = np.where(is_member, donated[rows], block[rows])
        predicted = self._as_view(self._predictor(changed).unchanged())
        yield Trials(np.full(len(rows), group), np.array([repeat]), rows, predicted)
