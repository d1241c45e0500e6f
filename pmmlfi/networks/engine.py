"""Shuffling the inputs of a Keras network. Only the rows that a shuffle changes are predicted again."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy import sparse

from pmmlfi.arrays import Floats, Ints
from pmmlfi.importance.shuffling.protocol import Trials
from pmmlfi.networks.matrices import Matrix
from pmmlfi.networks.predictors import Changes, Predictions, RowPredictor

CELLS_PER_CHUNK = 2**14
MANY_THREADS = 2**10
NO_GROUP = -1


def row_chunks(matrix: Matrix, predictor: RowPredictor) -> list[slice]:
    """The size of a sparse matrix counts only the stored cells, as does the work."""
    rows = matrix.shape[0]
    return _spans(rows, int(np.clip(CELLS_PER_CHUNK * rows // max(matrix.size, 1), 1, predictor.block_size)))


class NetworkEngine:
    """`as_view` turns the network's [rows, outputs] into what the metric reads."""

    def __init__(
        self,
        predictor: RowPredictor,
        matrix: Matrix,
        groups: Sequence[Sequence[int]],
        as_view: Callable[[Floats], Floats],
    ) -> None:
        self._predictor, self._matrix, self._groups, self._as_view = predictor, matrix, groups, as_view
        self.chunks = row_chunks(matrix, predictor)
        self.most_threads = 1 if predictor.uses_all_cores else MANY_THREADS
        # The groups of one column are all tried at once, cell by cell.
        self._group_of = np.full(matrix.shape[1], NO_GROUP)
        self._others = []
        for group, columns in enumerate(groups):
            if len(columns) == 1 and self._group_of[columns[0]] == NO_GROUP:
                self._group_of[columns[0]] = group
            else:
                self._others.append(group)

    def vary(self, chunk: slice, donors: Ints) -> tuple[Floats, Iterator[Trials]]:
        block = self._matrix[chunk]
        predictions = self._predictor(block)
        return self._as_view(predictions.unchanged), self._trials(block, predictions, donors)

    def _trials(self, block: Matrix, predictions: Predictions, donors: Ints) -> Iterator[Trials]:
        for repeat in range(donors.shape[1]):
            if len(donors) > 1:
                for group, own in enumerate(donors[:, repeat]):
                    yield from self._whole_rows(block, self._matrix[own], group, repeat)
                continue
            donated = self._matrix[donors[0, repeat]]
            yield from self._single_cells(block, donated, predictions, repeat)
            for group in self._others:
                yield from self._whole_rows(block, donated, group, repeat)

    def _single_cells(
        self, block: Matrix, donated: Matrix, predictions: Predictions, repeat: int
    ) -> Iterator[Trials]:
        rows, columns = (block != donated).nonzero()
        if not (is_tried := self._group_of[columns] != NO_GROUP).all():
            rows, columns = rows[is_tried], columns[is_tried]
        for span in _spans(len(rows), self._predictor.block_size):
            cells = rows[span], columns[span]
            predicted = predictions.changed(Changes(*cells, block[cells], donated[cells]))
            yield Trials(
                self._group_of[columns[span]], np.array([repeat]), rows[span], self._as_view(predicted)
            )

    def _whole_rows(self, block: Matrix, donated: Matrix, group: int, repeat: int) -> Iterator[Trials]:
        columns = list(self._groups[group])
        rows = np.unique((block[:, columns] != donated[:, columns]).nonzero()[0])
        if not len(rows):
            return
        is_member = np.isin(np.arange(block.shape[1]), columns)
        if sparse.issparse(block):
            changed = sparse.csr_array(block[rows] * ~is_member + donated[rows] * is_member)
        else:
            changed = np.where(is_member, donated[rows], block[rows])
        predicted = self._predictor(changed).unchanged
        yield Trials(np.full(len(rows), group), np.array([repeat]), rows, self._as_view(predicted))


def _spans(length: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, length, size)]
