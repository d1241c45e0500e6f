"""A quick look at all columns together: each regressed on all the others, from one inverse matrix.

Every ranking looks for related fields, and choosing predictors for each would take longer than the ranking.
"""

from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.importance.related.basis import FEW_VALUES, Basis, Variables

# What a column of numbers is taken as: its rank, the square of that, and its value.
_WIDTH = 3
_RIDGE = 1e-4


class Glance(NamedTuple):
    """How far all the other columns determine one."""

    # For a complete column of numbers, the share of its rank's variance. Else that of its closest direction.
    closeness: float
    # For the former, the columns that give nine tenths of that, the most important first.
    main_predictors: list[str] | None = None


def screen(variables: Variables, least_closeness: float) -> dict[str, Glance] | None:
    """The columns that are at least so close to the others. None where the rows are too few to tell."""
    numbers, numeric_columns = _numbers(variables)
    bases = {name: Basis(each).fitted for name, each in variables.items() if name not in numbers}
    columns = np.vstack([numeric_columns, *bases.values()])
    count, rows = columns.shape
    if rows < 2 * count:
        return None
    covariance = columns @ columns.T / rows
    precision = np.linalg.inv(covariance + _RIDGE * np.eye(count))
    # So many predictors would fit noise a little, which is taken back.
    inflation = (rows - 1) / max(rows - count, 1)
    names = [*numbers, *bases]
    widths = [*[_WIDTH] * len(numbers), *map(len, bases.values())]
    owner = np.repeat(np.arange(len(names)), widths)

    own = np.arange(_WIDTH * len(numbers)).reshape(-1, _WIDTH)
    unexplained = np.linalg.inv(precision[own[:, :, None], own[:, None]])[:, 0]
    found = {}
    for at in np.flatnonzero(1 - inflation * unexplained[:, 0] >= least_closeness).tolist():
        slopes = -unexplained[at] @ precision[own[at]]
        shares = np.bincount(owner, slopes * covariance[own[at, 0]] * (owner != at))
        found[names[at]] = Glance(1 - inflation * unexplained[at, 0], [names[each] for each in _main(shares)])
    for at, (name, basis) in enumerate(bases.items(), len(numbers)):
        if len(basis):
            closeness = 1 - inflation / np.linalg.eigvalsh(precision[np.ix_(owner == at, owner == at)])[-1]
            if closeness >= least_closeness:
                found[name] = Glance(closeness)
    return found


def _numbers(variables: Variables) -> tuple[list[str], Floats]:
    """The complete columns of many distinct numbers, and [their columns, rows] with mean 0 and variance 1."""
    names = [name for name, each in variables.items() if not each.is_category]
    rows = max(len(each.values) for each in variables.values())
    values = np.array([variables[name].values for name in names]).reshape(len(names), rows)
    order = values.argsort(axis=1)
    ordered = np.take_along_axis(values, order, axis=1)
    is_new = np.ones((len(names), rows + 1), bool)
    is_new[:, 1:-1] = ordered[:, 1:] != ordered[:, :-1]
    low, high = ordered[:, [rows // 100]], ordered[:, [-1 - rows // 100]]
    is_kept = np.isfinite(ordered[:, [0, -1]]).all(axis=1) & (is_new[:, 1:].sum(axis=1) > FEW_VALUES)
    is_kept &= (low < high)[:, 0]

    # Equal values share the middle of their ranks.
    place, is_new = np.arange(rows), is_new[is_kept]
    first = np.maximum.accumulate(place * is_new[:, :-1], axis=1)
    last = rows - 1 - np.maximum.accumulate(place * is_new[:, :0:-1], axis=1)[:, ::-1]
    columns = np.empty((len(is_new), _WIDTH, rows))
    np.put_along_axis(columns[:, 0], order[is_kept], (first + last + 1) / rows - 1, axis=1)
    columns[:, 1] = columns[:, 0] ** 2
    columns[:, 2] = np.clip(values, low, high)[is_kept] / (high - low)[is_kept]  # extremes must not rule
    columns -= columns.mean(axis=2, keepdims=True)
    columns /= np.sqrt(np.einsum("fcr,fcr->fc", columns, columns) / rows)[..., None]
    kept = [name for name, is_number in zip(names, is_kept, strict=True) if is_number]
    return kept, columns.reshape(-1, rows)


def _main(shares: np.ndarray) -> Ints:
    order = np.argsort(-shares)
    reached = np.maximum(shares[order], 0).cumsum()
    return order[: 1 + np.searchsorted(reached, 0.9 * reached[-1])]
