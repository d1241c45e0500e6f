"""A forecast of what a trained network will depend on, from a model that is fitted in one solve.

A wide network trained on squared error behaves much like kernel ridge regression, interactions included.
"""

import numpy as np
from scipy import linalg, sparse
from scipy.spatial.distance import cdist

from pmmlfi.arrays import Floats
from pmmlfi.importance.shuffling.shuffles import draw_shuffles
from pmmlfi.rankers.columns import Columns
from pmmlfi.rankers.formulas import squared_error, z_scores

# The cost is rows² × columns, and a few hundred rows say little about more columns than this.
MOST_ROWS = 500
MOST_COLUMNS = 200
RIDGE = 0.3
SHUFFLES = 5


def pilot_increases(columns: Columns, truth: Floats, seed: int) -> Floats:
    """How much shuffling each column raises the pilot's squared error; zeros where it cannot be fitted."""
    width = len(columns.names)
    if width > MOST_COLUMNS or columns.is_text.any() or sparse.issparse(columns.matrix):
        return np.zeros(width)
    sample = draw_shuffles(columns.rows, 1, seed)[0, :MOST_ROWS]
    # On this scale the Gaussian kernel is exp(-distance²), and about 1/e for two rows taken at random.
    x = z_scores(columns.matrix[sample]) / np.sqrt(2 * width)
    truth = truth[sample] - truth[sample].mean(axis=0)
    distances = cdist(x, x, "sqeuclidean")
    kernel = np.exp(-distances)
    coefficients = linalg.solve(kernel + RIDGE * np.eye(len(x)), truth, assume_a="pos")
    baseline = squared_error(truth, kernel @ coefficients).mean()

    shuffles = draw_shuffles(len(x), SHUFFLES, seed)
    errors = np.empty(width)
    for index, column in enumerate(x.T):
        # The kernel is a product over columns, so a shuffle only reorders the rows of one factor.
        gaps = np.subtract.outer(column, column) ** 2
        factor, others = np.exp(-gaps), np.exp(gaps - distances)
        predicted = np.stack([(others * factor[shuffle]) @ coefficients for shuffle in shuffles])
        errors[index] = squared_error(truth, predicted).mean()
    return np.asarray(np.maximum(errors - baseline, 0))
