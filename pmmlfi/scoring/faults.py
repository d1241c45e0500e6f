"""Rows that cannot be scored.

Every value is a float64, and a missing one is NaN. A failed one is a NaN that carries the number of its
cause. It travels like any value, so a failure in a branch that a row does not take never reaches its
result, as in an evaluator that computes on demand.
"""

import math
from collections.abc import Iterable

import numpy as np

from pmmlfi.arrays import Floats, Ints

# The top of the mantissa, which survives a cast to float32.
CAUSE_SHIFT, CAUSE_MASK = 29, 2**22 - 1
_QUIET_NAN = 0x7FF8 << 48

# The causes that every program has. Its steps add their own.
IN_TREE, NO_PREDICTION, NO_TARGET, NO_WEIGHT, UNREADABLE = range(1, 6)
COMMON_CAUSES = (
    "",
    "a tree meets a missing value and has no default child for it",
    "the model gives no prediction, as for a missing value that it has no rule for",
    "the target is missing",
    "the weight is missing",
    "a cell cannot be read",
)


def fault(cause: int) -> float:
    return float(np.int64(_QUIET_NAN | cause << CAUSE_SHIFT).view(np.float64))


def has_nan(values: Floats) -> bool:
    """In one pass, with no array of flags. Most columns have none, and then need no more work."""
    return math.isnan(np.minimum.reduce(values, axis=None, initial=0.0))


def causes(values: Floats) -> Ints:
    """For each row, the number of its cause, or 0."""
    found, gaps = np.zeros(values.shape, np.int64), np.nonzero(np.isnan(values))
    found[gaps] = (values[gaps].view(np.int64) >> CAUSE_SHIFT) & CAUSE_MASK
    return np.asarray(found.max(axis=0)) if found.ndim > 1 else found


def is_missing(values: Floats) -> np.ndarray:
    return np.asarray(np.isnan(values) & ((values.view(np.int64) >> CAUSE_SHIFT) & CAUSE_MASK == 0))


def carry(result: Floats, inputs: Iterable[Floats]) -> Floats:
    """The result, failed in the rows where an input failed. The first input's cause is kept."""
    for values in reversed(list(inputs)):
        if has_nan(values) and (found := causes(values).astype(np.int64)).any():
            result = np.where(found, (_QUIET_NAN | found << CAUSE_SHIFT).view(np.float64), result)
    return result


def fill_missing(values: Floats, replacement: float | Floats) -> Floats:
    return np.where(is_missing(values), replacement, values) if has_nan(values) else values


def masked(result: np.ndarray, *inputs: Floats) -> Floats:
    """The result as floats, missing in the rows where an input is."""
    result = np.asarray(result, dtype=np.float64)
    for values in inputs:
        if has_nan(values):
            gaps = np.isnan(values)
            result = np.where(gaps.any(axis=0) if gaps.ndim > 1 else gaps, np.nan, result)
    return result
