"""The squared error of a network when each column in turn is shuffled."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import ThreadpoolController

from pmmlfi.arrays import Floats, Ints
from pmmlfi.errors import DataError
from pmmlfi.importance.losses import squared_error
from pmmlfi.importance.shuffles import draw_shuffles
from pmmlfi.rankers.columns import read_columns
from pmmlfi.rankers.formulas import Matrix
from pmmlfi.rankers.forward import Forward, in_output_order, probability_link
from pmmlfi.rankers.inputs import Network, check_network
from pmmlfi.rankers.predictors import Changes, Predictor, fastest_predictor
from pmmlfi.rankers.targets import read_truth

CELLS_PER_SCAN = 2**20


@dataclass(frozen=True)
class ShuffledErrors:
    baseline: float  # the mean squared error with nothing shuffled
    increases: Floats  # by column, averaged over the shuffles

    @property
    def totals(self) -> Floats:
        return np.maximum(self.baseline + self.increases, 0)


class Shuffler:
    """A network and its data, checked once and then measured as often as its weights change."""

    def __init__(self, network: Network, x: Any, y: Any) -> None:
        check_network(network)
        columns = read_columns(x)
        self.forward = Forward(network, columns)
        self.truth, known = read_truth(in_output_order(network, y), columns.rows, self.forward.widths)
        self.columns = columns.keeping(known)
        self._link = probability_link(network, self.forward.widths)

    def measure(self, repeats: int, seed: int) -> ShuffledErrors:
        matrix, rows = self.columns.matrix, self.columns.rows
        shuffles = draw_shuffles(rows, repeats, seed)
        predictor = fastest_predictor(self.forward, matrix)

        def unchanged_errors(span: slice) -> Floats:
            return self._errors(span, predictor.unchanged(span))

        def increases_of(changes: Changes) -> Floats:
            return self._errors(changes.rows, predictor.changed(changes)) - baselines[changes.rows]

        increases = np.zeros(matrix.shape[1])
        with _mapper(predictor) as map_blocks:
            baselines = np.concatenate(list(map_blocks(unchanged_errors, _spans(rows, predictor.block_size))))
            for shuffle in shuffles:
                for changes in _changed_cells(matrix, shuffle):
                    blocks = [changes[span] for span in _spans(len(changes.rows), predictor.block_size)]
                    by_cell = np.concatenate([np.empty(0), *map_blocks(increases_of, blocks)])
                    increases += np.bincount(changes.columns, by_cell, len(increases))
        return ShuffledErrors(float(baselines.mean()), increases / shuffles.size)

    def _errors(self, rows: slice | Ints, outputs: Floats) -> Floats:
        if not np.isfinite(outputs).all():
            raise DataError(f"The network {self.forward.network.name!r} predicts NaN or infinity on x.")
        return squared_error(self.truth[rows], self._link(outputs))


def _changed_cells(matrix: Matrix, shuffle: Ints) -> Iterator[Changes]:
    """The cells that a shuffle changes. Every other row keeps its error, and in sparse data that is most."""
    if sparse.issparse(matrix):
        shuffled = matrix[shuffle]
        rows, columns = (shuffled != matrix).nonzero()
        if len(rows):
            yield Changes(rows, columns, matrix[rows, columns], shuffled[rows, columns])
        return
    for span in _spans(matrix.shape[1], max(1, CELLS_PER_SCAN // len(matrix))):
        old, new = matrix[:, span], matrix[shuffle, span]
        differs = old != new
        rows, columns = np.nonzero(differs)
        yield Changes(rows, columns + span.start, old[differs], new[differs])


def _spans(length: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, length, size)]


@contextmanager
def _mapper(predictor: Predictor) -> Iterator[Callable[..., Iterator[Floats]]]:
    """A `map` over blocks. A block to a thread beats threads inside each small matrix product."""
    if predictor.uses_all_cores:
        yield map
        return
    threads = max((library["num_threads"] for library in _blas().info()), default=1)
    with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        yield pool.map


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")
