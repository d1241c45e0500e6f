"""The squared error of a network when each column in turn is shuffled."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.errors import DataError
from pmmlfi.importance.shuffling.shuffles import draw_shuffles
from pmmlfi.rankers.columns import read_columns
from pmmlfi.rankers.formulas import Matrix, squared_error
from pmmlfi.rankers.forward import Forward, in_output_order, probability_link
from pmmlfi.rankers.inputs import Network, check_network
from pmmlfi.rankers.predictors import Changes, Predictor, fastest_predictor
from pmmlfi.rankers.targets import read_truth
from pmmlfi.threads import blas_threads, in_threads

CELLS_PER_JOB = 2**14


@dataclass(frozen=True)
class ShuffledErrors:
    baseline: float  # the mean squared error with nothing shuffled
    increases: Floats  # by column, averaged over the shuffles

    @property
    def totals(self) -> Floats:
        return (self.baseline + self.increases).clip(min=0)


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
        predictor = fastest_predictor(self.forward)
        # The size of a sparse matrix counts only the stored cells, as does the work.
        rows_per_job = int(np.clip(CELLS_PER_JOB * rows // max(matrix.size, 1), 1, predictor.block_size))
        baseline, increases = 0.0, np.zeros(matrix.shape[1])
        work, jobs = partial(self._sum_over, predictor, shuffles), _spans(rows, rows_per_job)
        # A job to a thread beats threads inside each small matrix product.
        for part in map(work, jobs) if predictor.uses_all_cores else in_threads(work, jobs, blas_threads()):
            baseline += part.baseline
            increases += part.increases
        return ShuffledErrors(baseline / rows, increases / shuffles.size)

    def _sum_over(self, predictor: Predictor, shuffles: Ints, rows: slice) -> ShuffledErrors:
        """The errors of some rows, as sums over the rows and the shuffles."""
        block, truth = self.columns.matrix[rows], self.truth[rows]
        predictions = predictor(block)
        baselines = self._errors(truth, predictions.unchanged)
        increases = np.zeros(block.shape[1])
        for donors in shuffles[:, rows]:
            changes = _changed_cells(block, self.columns.matrix[donors])
            for span in _spans(len(changes.rows), predictor.block_size):
                trials = changes[span]
                errors = self._errors(truth[trials.rows], predictions.changed(trials))
                increases += np.bincount(trials.columns, errors - baselines[trials.rows], len(increases))
        return ShuffledErrors(float(baselines.sum()), increases)

    def _errors(self, truth: Floats, outputs: Floats) -> Floats:
        if not np.isfinite(outputs).all():
            raise DataError(f"The network {self.forward.network.name!r} predicts NaN or infinity on x.")
        return squared_error(truth, self._link(outputs))


def _changed_cells(old: Matrix, new: Matrix) -> Changes:
    """The cells that a shuffle changes. Every other row keeps its error, and in sparse data that is most."""
    rows, columns = (old != new).nonzero()
    return Changes(rows, columns, old[rows, columns], new[rows, columns])


def _spans(length: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, length, size)]
