"""The contributions of some rows, as arrays. Those of a text's terms or of many levels stay sparse."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from pmmlfi.arrays import Floats, Ints


@dataclass(frozen=True)
class SparseTerms:
    """Columns whose contribution is `weight * (value - mean)`, where most values are 0."""

    columns: Ints  # their positions among all columns
    weights: Floats  # [outputs, terms]
    means: Floats
    values: sparse.csr_array  # [rows, terms]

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
    def joined(parts: Sequence[Contributions]) -> Contributions:
        """One part's rows after another's, without the draws."""
        errors = [each.errors for each in parts if each.errors is not None]
        terms = [each.terms for each in parts if each.terms is not None]
        return Contributions(
            np.concatenate([each.dense for each in parts], axis=2),
            np.concatenate([each.bases for each in parts], axis=1),
            np.concatenate(errors, axis=2) if errors else None,
            replace(terms[0], values=sparse.vstack([each.values for each in terms])) if terms else None,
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

    def sums(self, function: Callable[[Floats], Floats], output: int, weights: sparse.csr_array) -> Floats:
        """[sums, columns] of a function of each contribution, weighted by [sums, rows]."""
        found = np.empty((weights.shape[0], self.width))
        found[:, self.dense_columns] = weights @ function(self.dense[output].T)
        if terms := self.terms:
            absent, stored = function(terms.if_absent(output)), terms.values.copy()
            stored.data = function(terms.if_present(output)) - absent[stored.indices]
            found[:, terms.columns] = (weights @ stored).toarray() + np.outer(weights.sum(axis=1), absent)
        return found

    def of_rows(self, rows: Ints) -> Contributions:
        return Contributions(
            self.dense[..., rows],
            self.bases[:, rows],
            None if self.errors is None else self.errors[..., rows],
            self.terms and replace(self.terms, values=self.terms.values[rows]),
        )

    def of_columns(self, columns: Ints) -> Contributions:
        """Only those at these rising positions."""
        dense, terms = self.dense[:, np.isin(self.dense_columns, columns)], self.terms
        if terms:
            kept = np.flatnonzero(np.isin(terms.columns, columns))
            positions = np.searchsorted(columns, terms.columns[kept])
            terms = SparseTerms(positions, terms.weights[:, kept], terms.means[kept], terms.values[:, kept])
        return Contributions(dense, self.bases, terms=terms)
