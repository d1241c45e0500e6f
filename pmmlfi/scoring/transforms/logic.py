"""Three-valued logic: 1, 0, and NaN for unknown. A failure counts only where it is reached."""

from functools import reduce

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.scoring.faults import fill_missing, is_missing, masked


def all_of(*conditions: Floats) -> Floats:
    return _until(0, conditions)


def any_of(*conditions: Floats) -> Floats:
    return _until(1, conditions)


def odd_number_of(*conditions: Floats) -> Floats:
    return np.asarray(reduce(np.add, conditions) % 2)


def first_known(*conditions: Floats) -> Floats:
    return reduce(fill_missing, conditions)


def first_true(*conditions: Floats) -> Floats:
    """The position of the first true condition; missing if there is none."""
    position = np.full(len(conditions[0]), np.nan)
    for at, condition in reversed(list(enumerate(conditions))):
        position = np.where(condition == 1, at, np.where(_has_failed(condition), condition, position))
    return position


def choose(position: Floats, *options: Floats) -> Floats:
    """For each row, the option at its position."""
    chosen = np.broadcast_to(position, options[0].shape)
    for at, option in enumerate(options):
        chosen = np.where(position == at, option, chosen)
    return chosen


def compare(values: Floats, other: Floats | float, *, test: np.ufunc) -> Floats:
    return masked(test(values, other), values, np.asarray(other))


def is_among(values: Floats, *, members: Floats, invert: bool) -> Floats:
    return masked(np.isin(values, members, invert=invert), values)


def is_absent(values: Floats, *, invert: bool) -> Floats:
    return np.asarray(np.isnan(values) != invert, dtype=np.float64)


def _until(decisive: int, conditions: tuple[Floats, ...]) -> Floats:
    result = conditions[0]
    for condition in conditions[1:]:
        is_settled = (result == decisive) | _has_failed(result) | (condition == 1 - decisive)
        result = np.where(is_settled, result, condition)
    return result


def _has_failed(values: Floats) -> np.ndarray:
    return np.asarray(np.isnan(values) & ~is_missing(values))
