"""The compiled loops that compare rows with clusters' centres or training instances."""

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.scoring.jit import inlined, kernel

# The numbers of the `compareFunction`s. `equal` is the fourth.
_ABS_DIFF, _GAUSS_SIM, _DELTA = range(3)


@kernel
def summed_gaps(
    x: Floats, points: Floats, functions: Ints, scales: Floats, weights: Floats, power: float, is_max: bool
) -> Floats:
    """[rows, points] from [fields, rows] and [fields, points]. A missing value adds nothing."""
    totals, gaps = np.zeros((x.shape[1], points.shape[1])), np.empty(points.shape[1])
    for row in range(x.shape[1]):
        total = totals[row]
        for field in range(len(x)):
            value, own, weight = x[field, row], points[field], weights[field]
            if np.isnan(value):
                continue
            if functions[field] == _ABS_DIFF and power == 2 and not is_max:  # the usual case, in one pass
                for at in range(len(own)):
                    gap = (value - own[at]) ** 2 * weight
                    total[at] += gap if gap == gap else 0.0
                continue
            _fill_gaps(gaps, value, own, functions[field], scales[field], power)
            for at in range(len(own)):
                gap = gaps[at] * weight if own[at] == own[at] else 0.0
                total[at] = max(total[at], gap) if is_max else total[at] + gap
    return totals


@inlined
def _fill_gaps(gaps: Floats, value: float, own: Floats, function: int, scale: float, power: float) -> None:
    for at in range(len(own)):
        gaps[at] = abs(value - own[at])
    if function == _GAUSS_SIM:
        for at in range(len(own)):
            gaps[at] = np.exp(-np.log(2) * gaps[at] ** 2 / scale**2)
    elif function != _ABS_DIFF:
        for at in range(len(own)):
            gaps[at] = (gaps[at] != 0) == (function == _DELTA)
    if power != 1:
        for at in range(len(own)):
            gaps[at] **= power


@kernel
def smallest(values: Floats, count: int) -> Ints:
    """The columns of each row's smallest values, in order. Of equal ones, the earlier come first."""
    found, kept = np.zeros((len(values), count), np.intp), np.empty(count)
    for row in range(len(values)):
        for column in range(values.shape[1]):
            value = values[row, column]
            if column >= count and not value < kept[-1]:
                continue
            value = np.inf if np.isnan(value) else value
            place = min(column, count - 1)
            while place and value < kept[place - 1]:
                kept[place], found[row, place] = kept[place - 1], found[row, place - 1]
                place -= 1
            kept[place], found[row, place] = value, column
    return found
