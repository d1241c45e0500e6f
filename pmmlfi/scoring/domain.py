"""The values that a field declares."""

import math
from collections.abc import Sequence

import numpy as np

from pmmlfi.arrays import Bools, Floats
from pmmlfi.scoring.values import positions_in


class Domain:
    """The Values and Intervals of a DataField or DerivedField. An interval includes both its ends."""

    def __init__(
        self,
        valid: Sequence[float] = (),
        invalid: Sequence[float] = (),
        missing: Sequence[float] = (),
        intervals: Sequence[tuple[float, float]] = (),
        *,
        is_ordinal: bool = False,
    ) -> None:
        self.valid = tuple(valid)
        self.invalid = tuple(invalid)
        self.missing = tuple(each for each in missing if not math.isnan(each))  # NaN is missing anyway
        self.intervals = tuple(intervals)
        self.is_ordinal = is_ordinal
        self._sorted_valid = np.unique(np.array(valid, dtype=float))

    def rejects(self, values: Floats) -> Bools:
        if not (self.valid or self.intervals):
            return np.isin(values, self.invalid)
        accepted = np.isnan(values)
        if self.valid:
            accepted |= positions_in(values, self._sorted_valid) < len(self._sorted_valid)
        for low, high in self.intervals:
            accepted |= (low <= values) & (values <= high)
        if self.invalid:
            accepted &= ~np.isin(values, self.invalid)
        return np.asarray(~accepted)

    def with_order(self, is_ordinal: bool) -> "Domain":
        return Domain(self.valid, self.invalid, self.missing, self.intervals, is_ordinal=is_ordinal)
