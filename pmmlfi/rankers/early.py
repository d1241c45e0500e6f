"""The early ranker: a moving average of what shuffling costs, which a pilot model starts off."""

from dataclasses import replace

import numpy as np
from scipy import linalg, sparse
from scipy.spatial.distance import cdist

from pmmlfi.arrays import Floats
from pmmlfi.importance.losses.formulas import squared_error
from pmmlfi.importance.shuffling.shuffles import draw_shuffles
from pmmlfi.networks.matrices import Matrix, means, z_scores
from pmmlfi.networks.sample import NetworkSample
from pmmlfi.rankers.formulas import PaperScores

# Each checkpoint draws new shuffles, so the average cancels their noise and a few are enough.
SHUFFLES = 3
# The part of the moving average that the newest checkpoint makes up.
NEWEST = 0.5
# The part of the pilot's weight that is left after each checkpoint.
FADE = 0.75
# The pilot's cost is rows² × columns, and a few hundred rows say little about more columns than this.
MOST_ROWS, MOST_COLUMNS = 500, 200
RIDGE = 0.3
PILOT_SHUFFLES = 5


class EarlyRanker:
    """Call `update` at each checkpoint. The pilot fades, so the answer ends up the network's own."""

    def __init__(self, sample: NetworkSample, seed: int) -> None:
        assert sample.truth is not None
        self._pilot: Floats = np.zeros(len(sample.labels))
        # The pilot knows the columns, and not the levels or terms that a network makes of them.
        if sample.labels == sample.columns.names.tolist():
            self._pilot = _pilot_increases(sample.columns.matrix, sample.truth, sample.weights, seed)
        self._seeds = np.random.default_rng(seed)
        self._average: Floats | None = None
        self.follows_network = False  # whether the network has come to outweigh the pilot

    def update(self, current: PaperScores) -> Floats:
        """The raw scores at the network's current weights."""
        scores = replace(current, repeats=SHUFFLES, seed=int(self._seeds.integers(2**32)))
        increases = scores.shuffled.increases.mean(axis=1)
        previous = increases if self._average is None else self._average
        self._average = NEWEST * increases + (1 - NEWEST) * previous
        learnt, forecast = np.maximum(self._average, 0), self._pilot
        self.follows_network = bool(learnt.sum() > forecast.sum())
        self._pilot = forecast * FADE
        return np.asarray(learnt + forecast)


def _pilot_increases(matrix: Matrix, truth: Floats, weights: Floats, seed: int) -> Floats:
    """How much shuffling each column raises the pilot's squared error; zeros where it cannot be fitted.

    A wide network trained on squared error behaves much like kernel ridge regression, interactions included.
    That is fitted in one solve, so it can forecast what the trained network will depend on.
    """
    width = matrix.shape[1]
    if width > MOST_COLUMNS or matrix.dtype == object or sparse.issparse(matrix):
        return np.zeros(width)
    order = draw_shuffles(len(truth), 1, seed)[0]
    sample = order[weights[order] > 0][:MOST_ROWS]
    weights = weights[sample] / weights[sample].mean()
    # On this scale the Gaussian kernel is exp(-distance²), and about 1/e for two rows taken at random.
    x = z_scores(matrix[sample]) / np.sqrt(2 * width)
    truth = truth[sample] - means(truth[sample], weights)
    distances = cdist(x, x, "sqeuclidean")
    kernel = np.exp(-distances)
    coefficients = linalg.solve(kernel + np.diag(RIDGE / weights), truth, assume_a="pos")
    baseline = np.mean(weights * squared_error(truth.T, (kernel @ coefficients).T))

    shuffles = draw_shuffles(len(x), PILOT_SHUFFLES, seed)
    errors = np.empty(width)
    for index, column in enumerate(x.T):
        # The kernel is a product over columns, so a shuffle only reorders the rows of one factor.
        gaps = np.subtract.outer(column, column) ** 2
        factor, others = np.exp(-gaps), np.exp(gaps - distances)
        predictions = ((others * factor[shuffle]) @ coefficients for shuffle in shuffles)
        errors[index] = np.mean([weights * squared_error(truth.T, each.T) for each in predictions])
    return np.asarray(np.maximum(errors - baseline, 0))
