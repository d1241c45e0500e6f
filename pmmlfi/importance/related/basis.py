"""A column of any kind as a few uncorrelated numbers, so that least squares can find curved relations."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Floats, Ints

# A column of numbers with no more distinct values than this is taken value by value.
FEW_VALUES = 8
_MOST_LEVELS, _ROWS_PER_LEVEL = 50, 5


class Variable(NamedTuple):
    values: Floats  # a number or a category's code for each row; NaN where it is missing
    is_category: bool = False

    def at(self, rows: Ints | slice) -> "Variable":
        return self._replace(values=self.values[rows])


Variables = Mapping[str, Variable]


class Basis:
    """Fitted on some rows, where its columns have mean 0 and variance 1. It then expands any rows."""

    def __init__(self, variable: Variable) -> None:
        values = np.where(np.isfinite(variable.values), variable.values, np.nan)
        distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        self.is_category = variable.is_category
        self._has_gaps = counts.sum() < len(values)
        self._levels = None
        if variable.is_category or len(distinct) <= FEW_VALUES:
            commonest = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
            self._levels = distinct[commonest[counts[commonest] >= _ROWS_PER_LEVEL]]
        self._distinct = distinct
        self._ranks = (counts.cumsum() - counts / 2) * 2 / max(counts.sum(), 1) - 1  # from -1 to 1
        raw = self._raw(values)
        self._means = raw.mean(axis=1, keepdims=True)
        self._whitening = whitening(raw - self._means)
        self.fitted: Floats = self._whitening @ (raw - self._means)

    def expand(self, values: Floats) -> Floats:
        """[columns, rows]."""
        return np.asarray(self._whitening @ (self._raw(values) - self._means))

    def plain(self, values: Floats) -> Floats:
        """What a reader would call the column's variance: that of a number's rank, or of each category."""
        if self.is_category or not len(self._distinct):
            return self._raw(values)
        return np.nan_to_num(self._rank(values))[None]

    def _rank(self, values: Floats) -> Floats:
        order, ranks = values.argsort(), np.empty(len(values))  # sorted values are looked up far faster
        ranks[order] = np.interp(values[order], self._distinct, self._ranks)
        return ranks

    def _raw(self, values: Floats) -> Floats:
        is_gap = ~np.isfinite(values)
        if self._levels is not None:
            columns = list(np.equal.outer(self._levels, values))
        else:
            rank = np.where(is_gap, 0, self._rank(values))
            # The value itself shows a sum of skewed parts. Its extremes are cut, so that they do not rule.
            low, middle, high = np.interp([-0.98, 0, 0.98], self._ranks, self._distinct)
            size = np.where(is_gap, 0, (np.clip(values, low, high) - middle) / ((high - low) or 1))
            columns = [rank, rank * rank, rank * rank * rank, size]
        if self._has_gaps:
            columns.append(is_gap)
        return np.array(columns, dtype=float).reshape(len(columns), len(values))


def whitening(centred: Floats) -> Floats:
    """The matrix that makes [columns, rows] uncorrelated, with variance 1. Redundant columns drop out."""
    return inverse_root(centred @ centred.T / centred.shape[1])


def inverse_root(covariance: Floats, smallest: float = 1e-6) -> Floats:
    variances, directions = np.linalg.eigh(covariance)
    is_kept = variances > smallest
    return np.asarray((directions[:, is_kept] / np.sqrt(variances[is_kept])).T)
