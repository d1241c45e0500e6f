"""The contributions of some rows, as arrays. Those of a text's terms or of many levels stay sparse."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy

from pmmlfi.arrays import Floats, Ints


class Folds(NamedTuple):
    """Weighted rows, dealt into folds."""

    positions: Ints  # each row's fold
    weights: Floats
    width: int  # the number of folds

    def of_rows(self, rows: slice) -> Folds:
        return Folds(self.positions[rows], self.weights[rows], self.width)

    @property
    def totals(self) -> Floats:
        return np.asarray(np.bincount(self.positions, self.weights, self.width), np.float64)


@dataclass(frozen=True)
class SparseTerms:
    """Columns whose contribution is `weight * (value - mean)`, where most values are 0."""

    columns: Ints  # their positions among all columns
    weights: Floats  # [outputs, terms]
    means: Floats
    values: scipy.sparse.csr_array  # [rows, terms]

    def if_absent(self, output: int) -> Floats:
        """What each term contributes to a row that lacks it."""
        return np.asarray(self.weights[output] * (0 - self.means))

    def if_present(self, output: int) -> Floats:
        """What each of the stored values contributes."""
        terms = self.values.indices
        return np.asarray(self.weights[output, terms] * (self.values.data - self.means[terms]))


@dataclass(frozen=True)
class Contributions:
    dense: Floats  # [outputs, columns other than the terms, rows]
    bases: Floats  # [outputs, rows]
    errors: Floats | None = None  # like `dense`, where that is sampled
    terms: SparseTerms | None = None
    # [outputs, columns, rows, pairs]: the sampled estimates that `dense` is the mean of.
    draws: Floats | None = None

    @staticmethod
    def of_draws(draws: Floats, bases: Floats) -> Contributions:
        errors = draws.std(axis=-1, ddof=1) / np.sqrt(draws.shape[-1])
        return Contributions(draws.mean(axis=-1), bases, errors, draws=draws)

    @staticmethod
    def joined(parts: Sequence[Contributions]) -> Contributions:
        """One part's rows after another's, without the draws."""
        errors = [each.errors for each in parts if each.errors is not None]
        terms = [each.terms for each in parts if each.terms is not None]
        return Contributions(
            np.concatenate([each.dense for each in parts], axis=2),
            np.concatenate([each.bases for each in parts], axis=1),
            np.concatenate(errors, axis=2) if errors else None,
            replace(terms[0], values=scipy.sparse.vstack([each.values for each in terms])) if terms else None,
        )

    @property
    def width(self) -> int:
        """The number of all columns."""
        return int(self.dense.shape[1]) + (len(self.terms.columns) if self.terms else 0)

    @property
    def dense_columns(self) -> Ints:
        return np.delete(np.arange(self.width), self.terms.columns if self.terms else [])

    def in_full(self) -> Floats:
        """[outputs, columns, rows]."""
        if not (terms := self.terms):
            return self.dense
        full = np.empty((len(self.dense), self.width, self.dense.shape[2]))
        full[:, self.dense_columns] = self.dense
        rows = terms.values.tocoo().row
        for output, own in enumerate(full):
            own[terms.columns] = terms.if_absent(output)[:, None]
            own[terms.columns[terms.values.indices], rows] = terms.if_present(output)
        return full

    def sums(self, function: Callable[[Floats], Floats], output: int, folds: Folds) -> Floats:
        """[columns, folds]: the weighted sums of a function of each contribution."""

        def summed(columns: Ints, rows: Ints | slice, values: Floats) -> Floats:
            cells, weighted = columns * folds.width + folds.positions[rows], values * folds.weights[rows]
            totals = np.bincount(cells.ravel(), weighted.ravel(), self.width * folds.width)
            return np.asarray(totals, np.float64).reshape(self.width, folds.width)

        found = summed(self.dense_columns[:, None], slice(None), function(self.dense[output]))
        if terms := self.terms:
            absent, stored = function(terms.if_absent(output)), terms.values.tocoo()
            beyond_absent = function(terms.if_present(output)) - absent[stored.col]
            found += summed(terms.columns[stored.col], stored.row, beyond_absent)
            found[terms.columns] += np.outer(absent, folds.totals)
        return found

    def of_rows(self, rows: Ints) -> Contributions:
        return Contributions(
            self.dense[..., rows],
            self.bases[:, rows],
            None if self.errors is None else self.errors[..., rows],
            self.terms and replace(self.terms, values=self.terms.values[rows]),
        )
