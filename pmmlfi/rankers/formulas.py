"""The slides' formulas on plain arrays, shared by Keras and PMML networks."""

from typing import Any, TypeAlias

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.errors import DataError

# [rows, columns]: a NumPy array or a SciPy sparse array, which has no type stubs.
Matrix: TypeAlias = Any


def normalised(values: Floats) -> Floats:
    """Shares that sum to 1; equal shares if every value is zero."""
    values = np.asarray(values, dtype=np.float64)
    if not np.isfinite(values).all():
        raise DataError("The importances are not finite: look for NaN or infinity in the weights or data.")
    total = values.sum()
    return np.asarray(values / total) if total else np.ones_like(values) / len(values)


def squared_error(truth: Floats, predicted: Floats) -> Floats:
    """Each row's mean over the outputs, which are the last axis."""
    errors = predicted - truth
    return np.asarray(np.einsum("...k,...k->...", errors, errors) / truth.shape[-1])


def weight_norms(kernel: Floats) -> Floats:
    """The length of each input's weights, given a kernel of [inputs, units]."""
    return np.asarray(np.linalg.norm(np.asarray(kernel, dtype=np.float64), axis=1))


def hybrid_scores(w: Floats, p: Floats, s: Floats) -> Floats:
    """The shares of m = w + p·d + s·(1 − d), from raw weight, perturbation and correlation scores."""
    w, p, s = normalised(w), normalised(p), normalised(s)
    d = p.std()
    return normalised(w + p * d + s * (1 - d))


def absolute_correlations(x: Matrix, truth: Floats) -> Floats:
    """Pearson's |r| of each column with a truth of [rows, outputs], averaged over the outputs that vary.

    A constant column gets 0. Rows with a NaN truth are left out, and a NaN in x is its column's median.
    """
    if not (known := ~np.isnan(truth).any(axis=1)).all():
        x, truth = x[known], truth[known]
    varies = standard_deviations(truth) > 0
    if not varies.any():
        return np.zeros(x.shape[1])
    x = median_filled(x)
    spreads = standard_deviations(x)
    if isinstance(x, np.ndarray):
        # A centred truth makes this needless on paper, but it saves the digits of columns far from zero.
        x = x - x.mean(axis=0, dtype=np.float64)
    covariances = np.abs(x.T @ z_scores(truth[:, varies])).mean(axis=1) / len(truth)
    return np.asarray(np.divide(covariances, spreads, out=np.zeros_like(spreads), where=spreads > 0))


def z_scores(x: Floats) -> Floats:
    """Each column with mean 0 and standard deviation 1; a constant column is all zeros."""
    spreads = standard_deviations(x)
    return np.asarray((x - x.mean(axis=0, dtype=np.float64)) / np.where(spreads > 0, spreads, np.inf))


def standard_deviations(x: Matrix) -> Floats:
    """The population standard deviation of each column: exactly 0 for a constant, whatever the rounding."""
    rows, columns = x.shape
    if rows == 0:
        return np.zeros(columns)
    if isinstance(x, np.ndarray):
        return np.where(x.max(axis=0) > x.min(axis=0), x.std(axis=0, dtype=np.float64), 0.0)
    cells = x.tocoo()
    means = np.bincount(cells.col, cells.data, columns) / rows
    zeros = rows - np.bincount(cells.col, minlength=columns)
    squares = np.bincount(cells.col, (cells.data - means[cells.col]) ** 2, columns) + zeros * means**2
    varies = (x.max(axis=0) - x.min(axis=0)).toarray().ravel() > 0
    return np.where(varies, np.sqrt(squares / rows), 0.0)


def median_filled(x: Matrix) -> Matrix:
    """x with each NaN replaced by its column's median, or by 0 if the column has no values."""
    if isinstance(x, np.ndarray):
        gappy = np.flatnonzero(np.isnan(x).any(axis=0))
        filled = x.copy() if len(gappy) else x
        for column in gappy:
            _fill(filled[:, column], unstored_zeros=0)
        return filled
    if not np.isnan(x.data).any():
        return x
    by_column = x.tocsc(copy=True)
    for stored in np.split(by_column.data, by_column.indptr[1:-1]):
        _fill(stored, unstored_zeros=x.shape[0] - len(stored))
    return by_column.asformat(x.format)


def _fill(column: Floats, unstored_zeros: int) -> None:
    if (missing := np.isnan(column)).any():
        present = np.concatenate([column[~missing], np.zeros(unstored_zeros)])
        column[missing] = np.median(present) if len(present) else 0
