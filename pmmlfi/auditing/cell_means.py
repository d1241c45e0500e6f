"""Predicting a column by its mean among the rows that share a value, a band of values, or a pair of them."""

from collections.abc import Sequence

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.importance.related.basis import Basis, Variable, Variables

_ROWS_PER_BAND, _MOST_BANDS, _BANDS_IN_A_PAIR = 25, 64, 4
# Numbers whose values repeat this often on average may be codes, as postcodes are.
_ROWS_PER_CODE = 3
_FOLDS = 3
_MOST_PAIRS, _ROWS_SEARCHED_FOR_PAIRS, _LEVELS_SEARCHED = 8, 2000, 5


class CellMeans:
    """The means of [columns, rows] in each cell, over the `fitted` rows, which come in random order."""

    def __init__(self, cells: Ints, columns: Floats, fitted: Ints) -> None:
        self._cells, self._fitted = cells, fitted
        self._centred = columns - columns[:, fitted].mean(axis=1, keepdims=True)

    def predicted(self) -> Floats:
        """A fitted row gets the means of the other folds. Leaving out only the row would give it away."""
        predicted = self._means(self._fitted)[:, self._cells]
        for fold in range(_FOLDS):
            own = self._fitted[fold::_FOLDS]
            others = np.delete(self._fitted, slice(fold, None, _FOLDS))
            predicted[:, own] = self._means(others)[:, self._cells[own]]
        return predicted

    def explained(self, rows: Ints) -> float:
        """The share of the variance in these rows, from 0 to 1."""
        actual = self._centred[:, rows]
        variance = ((actual - actual.mean(axis=1, keepdims=True)) ** 2).sum()
        errors = ((actual - self.predicted()[:, rows]) ** 2).sum()
        return float(max(1 - errors / variance, 0)) if variance else 0.0

    def _means(self, rows: Ints) -> Floats:
        cells, size = self._cells[rows], self._cells.max() + 1
        sums = np.array([np.bincount(cells, each[rows], size) for each in self._centred])
        # A cell of few rows leans towards the overall mean.
        return np.asarray(sums / (np.bincount(cells, minlength=size) + 0.5))


def cells_of(variable: Variable, fitted_rows: int) -> Ints:
    """Each row's category or band. Gaps have a cell of their own."""
    distinct, codes = np.unique(variable.values, return_inverse=True)
    if variable.is_category or len(distinct) * _ROWS_PER_CODE <= fitted_rows:
        return codes
    return _bands(variable.values, int(np.clip(fitted_rows // _ROWS_PER_BAND, 2, _MOST_BANDS)))


def joint_cells(variables: Variables, names: Sequence[str]) -> Ints:
    joint = np.zeros(1, dtype=np.intp)
    for variable in map(variables.__getitem__, names):
        distinct, codes = np.unique(variable.values, return_inverse=True)
        is_banded = not variable.is_category and len(distinct) > 2 * _BANDS_IN_A_PAIR
        own = _bands(variable.values, _BANDS_IN_A_PAIR) if is_banded else codes
        joint = joint * (own.max() + 1) + own
    return np.unique(joint, return_inverse=True)[1]


def likely_pairs(variables: Variables, columns: Floats, rows: Ints) -> list[tuple[str, str]]:
    """The pairs whose product goes most closely with one of the [columns, rows], in the given rows."""
    rows = rows[:_ROWS_SEARCHED_FOR_PAIRS]
    owners, terms = [], []
    for name, variable in variables.items():
        own = variable.at(rows)
        for term in Basis(own).plain(own.values)[:_LEVELS_SEARCHED]:
            if term.std():
                owners.append(name)
                terms.append((term - term.mean()) / term.std())
    if not terms:
        return []
    standardised, closeness = np.array(terms), np.zeros((len(terms), len(terms)))
    for column in columns[:, rows]:
        closeness += ((standardised * (column - column.mean())) @ standardised.T) ** 2
    closeness[np.equal.outer(owners, owners)] = 0
    closest = np.argsort(-np.triu(closeness), axis=None)[: _MOST_PAIRS * _LEVELS_SEARCHED]
    positions = zip(*np.unravel_index(closest, closeness.shape), strict=True)
    pairs = [(owners[one], owners[other]) for one, other in positions if owners[one] != owners[other]]
    return list(dict.fromkeys(pairs))[:_MOST_PAIRS]


def _bands(values: Floats, count: int) -> Ints:
    edges = np.nanquantile(values, np.arange(1, count) / count)
    return np.where(np.isnan(values), count, np.searchsorted(edges, values))
