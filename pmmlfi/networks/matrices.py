"""Column statistics of dense and sparse matrices."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from pmmlfi.arrays import Bools, Floats

# [rows, columns]: a NumPy array or a SciPy sparse array, which has no type stubs.
Matrix: TypeAlias = Any


def dense(x: Matrix) -> Floats:
    return np.asarray(x if isinstance(x, np.ndarray) else x.toarray())


def side_by_side(blocks: Sequence[Matrix]) -> Matrix:
    """Sparse if any block is, unless another holds text."""
    if any(map(sparse.issparse, blocks)) and all(block.dtype != object for block in blocks):
        return sparse.hstack(list(map(sparse.csr_array, blocks)), format="csr", dtype=np.float64)
    return np.hstack(list(map(dense, blocks)))


def z_scores(x: Floats, weights: Floats | None = None) -> Floats:
    """Each column with mean 0 and standard deviation 1; a constant column is all zeros."""
    spreads = standard_deviations(x, weights)
    return np.asarray((x - means(x, weights)) / np.where(spreads > 0, spreads, np.inf))


def means(x: Matrix, weights: Floats | None = None) -> Floats:
    weights = np.ones(x.shape[0]) if weights is None else weights
    return np.asarray(weights @ x / weights.sum())


def standard_deviations(x: Matrix, weights: Floats | None = None) -> Floats:
    """The population standard deviation of each column: exactly 0 for a constant, whatever the rounding."""
    weights = np.ones(x.shape[0]) if weights is None else weights
    if not weights.all():
        x, weights = x[weights > 0], weights[weights > 0]
    if not len(weights):
        return np.zeros(x.shape[1])
    centres, shares = means(x, weights), weights / weights.sum()
    if isinstance(x, np.ndarray):
        variances = shares @ (x - centres) ** 2
    else:
        cells, width = x.tocoo(), x.shape[1]
        of_zeros = (1 - np.bincount(cells.col, shares[cells.row], width)).clip(min=0)
        squares = shares[cells.row] * (cells.data - centres[cells.col]) ** 2
        variances = np.bincount(cells.col, squares, width) + of_zeros * centres**2
    varies = dense(x.max(axis=0) - x.min(axis=0)).ravel() > 0
    return np.where(varies, np.sqrt(variances), 0.0)


def are_indicators(x: Matrix) -> Bools:
    """Which columns hold only 0 and 1."""
    return np.asarray(np.ravel((x != 0).sum(axis=0) == (x == 1).sum(axis=0)))


def rescaled(x: Matrix, scale: Floats, shift: Floats) -> Matrix:
    """x * scale + shift. In a sparse matrix only the shifted columns fill up."""
    if isinstance(x, np.ndarray):
        return x * scale + shift
    shifts = sparse.csr_array(np.ones((x.shape[0], 1))) @ sparse.csr_array(shift[None])
    return sparse.csr_array(x @ sparse.diags_array(scale) + shifts)


def median_filled(x: Matrix) -> Matrix:
    """x with each NaN replaced by its column's median, or by 0 if the column has no values."""
    if not np.isnan(x if isinstance(x, np.ndarray) else x.data).any():
        return x
    if isinstance(x, np.ndarray):
        return np.where(np.isnan(x), pd.DataFrame(x).median().fillna(0).to_numpy(x.dtype), x)
    by_column = x.tocsc(copy=True)
    for stored in np.split(by_column.data, by_column.indptr[1:-1]):
        if (missing := np.isnan(stored)).any():
            present = np.concatenate([stored[~missing], np.zeros(x.shape[0] - len(stored))])
            stored[missing] = np.median(present) if len(present) else 0
    return by_column.asformat(x.format)
