"""A forecast of what a trained network will depend on, from a model that is fitted in one solve.

A wide network trained on squared error behaves much like kernel ridge regression, interactions included.
"""

import numpy as np
from scipy import linalg, sparse
from scipy.spatial.distance import cdist

from pmmlfi.arrays import Floats
from pmmlfi.importance.losses.formulas import squared_error
from pmmlfi.importance.shuffling.shuffles import draw_shuffles
from pmmlfi.networks.matrices import Matrix, means, z_scores

# The cost is rows² × columns, and a few hundred rows say little about more columns than this.
MOST_ROWS = 500
MOST_COLUMNS = 200
RIDGE = 0.3
SHUFFLES = 5


def pilot_increases(matrix: Matrix, truth: Floats, weights: Floats, seed: int) -> Floats:
    """How much shuffling each column raises the pilot's squared error; zeros where it cannot be fitted."""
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

    shuffles = draw_shuffles(len(x), SHUFFLES, seed)
    errors = np.empty(width)
    for index, column in enumerate(x.T):
        # The kernel is a product over columns, so a shuffle only reorders the rows of one factor.
        gaps = np.subtract.outer(column, column) ** 2
        factor, others = np.exp(-gaps), np.exp(gaps - distances)
        predictions = ((others * factor[shuffle]) @ coefficients for shuffle in shuffles)
        errors[index] = np.mean([weights * squared_error(truth.T, each.T) for each in predictions])
    return np.asarray(np.maximum(errors - baseline, 0))
