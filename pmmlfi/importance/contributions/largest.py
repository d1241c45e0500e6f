"""Picking each row's largest contributions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.importance.contributions.values import Contributions, SparseTerms

# A contribution below this share of its row's largest, or of the base, is a rounding error.
_ROUNDING = 1e-12
# The standard errors by which a sampled contribution must count against a case.
_SURE = 2


class Cells(NamedTuple):
    """Some cells of a table of contributions."""

    rows: Ints
    columns: Ints
    contributions: Floats

    def at(self, chosen: np.ndarray) -> Cells:
        return Cells(*(each[chosen] for each in self))

    @staticmethod
    def joined(parts: Sequence[Cells]) -> Cells:
        return Cells(*map(np.concatenate, zip(*parts, strict=True)))

    def ranks(self) -> Ints:
        """From 0 within each row, where the rows are in order."""
        return np.arange(len(self.rows)) - np.searchsorted(self.rows, self.rows)


def largest(found: Contributions, outputs: Ints, count: int, sign: int = 0) -> Cells:
    """For each row, those to its one of the `outputs`, the largest first. A `sign` keeps only that side."""
    parts = [_of_dense(found, outputs, count, sign)]
    for output in np.unique(outputs) if found.terms else ():
        rows = np.flatnonzero(outputs == output)
        terms = found.of_rows(rows).terms
        assert terms is not None
        own = _of_terms(terms, output, count, sign)
        parts.append(own._replace(rows=rows[own.rows]))
    cells = Cells.joined(parts)
    strengths = _strength(cells.contributions, sign)
    if found.terms:
        order = np.lexsort((cells.columns, -strengths, cells.rows))
        cells, strengths = cells.at(order), strengths[order]
    sizes = np.maximum(np.abs(found.dense).max(axis=(0, 1), initial=0), np.abs(found.bases).max(axis=0))
    return cells.at((cells.ranks() < count) & (strengths > _ROUNDING * sizes[cells.rows]))


def _strength(contributions: Floats, sign: int) -> Floats:
    return sign * contributions if sign else np.abs(contributions)


def _of_dense(found: Contributions, outputs: Ints, count: int, sign: int) -> Cells:
    rows = np.arange(len(outputs))
    own = found.dense[outputs, :, rows]
    if sign and found.errors is not None:
        own = np.where(sign * own > _SURE * found.errors[outputs, :, rows], own, 0)
    columns = np.argsort(-_strength(own, sign), axis=1, kind="stable")[:, :count]
    contributions = np.take_along_axis(own, columns, axis=1).ravel()
    return Cells(np.repeat(rows, columns.shape[1]), found.dense_columns[columns.ravel()], contributions)


def _of_terms(terms: SparseTerms, output: int, count: int, sign: int) -> Cells:
    """The terms that each row has, and enough of the strongest absent ones to hold `count` that it lacks."""
    stored, absent = terms.values.tocoo(), terms.if_absent(output)
    present = Cells(stored.row.astype(np.intp), stored.col.astype(np.intp), terms.if_present(output))
    counts = np.minimum(np.diff(terms.values.indptr) + count, len(absent))
    rows = np.repeat(np.arange(len(counts)), counts)
    strongest = np.argsort(-_strength(absent, sign), kind="stable")
    tried = strongest[np.arange(len(rows)) - np.repeat(counts.cumsum() - counts, counts)]
    is_lacking = ~np.isin(rows * len(absent) + tried, present.rows * len(absent) + present.columns)
    lacking = Cells(rows, tried, absent[tried]).at(is_lacking)
    cells = Cells.joined([present, lacking.at(lacking.ranks() < count)])
    return cells._replace(columns=terms.columns[cells.columns])
