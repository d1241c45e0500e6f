"""Where a prediction jumps as one field moves: the edges of bins, and trees' thresholds.

They are found by bisection on the compiled steps, so they are in the field's own units, whatever transforms
lie between it and the test.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Bools, Floats, Ints
from pmmlfi.importance.effects.response import Response
from pmmlfi.scoring.trees.forest import Forest
from pmmlfi.scoring.values import to_float32

_FIRST_VALUES, _MOST_LEVELS, _MOST_JUMPS = 1024, 250, 100_000
_FAR = np.logspace(-3, 12, 31)
_SIGN = np.int64(-(2**63))


class Jumps(NamedTuple):
    """The model changes between each of `below` and the next float, which is in `above`."""

    below: Floats
    above: Floats
    are_all: bool  # whether it stays the same everywhere else
    is_in_float32: bool = False  # whether the value is rounded so before it is compared

    def cuts(self) -> list[float]:
        """The number that the file states at each jump, which a cast to float32 moves a little."""
        sides = zip(self.below.tolist(), self.above.tolist(), strict=True)
        if self.is_in_float32:
            return [float(min((str(np.float32(each)) for each in pair), key=len)) for pair in sides]
        return [min(pair, key=_digits) for pair in sides]


def find_jumps(response: Response, field: str, *, needs_all: bool = False) -> Jumps | None:
    """With `needs_all`, None unless the model sees the field only through bins and thresholds."""
    steps, alone = response.model.program.steps, _slots_of_one_field(response, field)
    thresholds: dict[int, Floats] = {}
    read_as_numbers = alone.intersection(response.quantity.slots)
    for step in (steps[slot] for slot in response.plan if slot not in alone):
        if isinstance(step.function, Forest):
            tests = step.function.trees.tests
            for column, slot in enumerate(step.inputs):
                if slot in alone:
                    own = tests["threshold"][tests["column"] == column]
                    thresholds[slot] = np.union1d(thresholds.get(slot, own), own)
        else:
            read_as_numbers |= alone.intersection(step.inputs)

    values = _first_values(response.values_of(field))
    computed = response.along(field, values, sorted(alone))
    stepped = [slot for slot in sorted(alone) if _has_few_levels(computed[slot])]
    are_all = read_as_numbers.issubset(stepped)
    if needs_all and not are_all:
        return None

    def states(values: Floats) -> Floats:
        computed = response.along(field, values, [*stepped, *thresholds])
        passed = (
            np.searchsorted(own, computed[slot]) + 0 * computed[slot] for slot, own in thresholds.items()
        )
        return np.vstack([np.zeros(len(values)), *(computed[slot] for slot in stepped), *passed])

    edges = _bisected(states, values)
    if edges is None:
        return None if needs_all else Jumps(np.zeros(0), np.zeros(0), are_all=False)
    rounded = to_float32(values)
    below, above = edges
    return Jumps(below, above, are_all, any(np.array_equal(each, rounded) for each in computed.values()))


def plainest_between(low: float, high: float) -> float:
    """The number with the fewest digits in a closed interval."""
    if low <= 0 <= high:
        return 0.0
    if np.isinf(high) or np.isinf(low):
        finite = low if np.isinf(high) else high
        low, high = sorted([finite, finite + np.sign(finite) * max(abs(finite) / 2, 1)])
    spelled = (float(f"{low / 2 + high / 2:.{digits}g}") for digits in range(1, 18))
    return next((each for each in spelled if low <= each <= high), low)


def _digits(value: float) -> int:
    """In decimal or in hexadecimal, whichever is shorter: a threshold is typed, or comes from a float32."""
    return min(len(repr(value)), len(value.hex().split("p")[0].rstrip("0")))


def _slots_of_one_field(response: Response, field: str) -> set[int]:
    """Those up to the trees, whose own thresholds tell more than their sum does."""
    steps, only = response.model.program.steps, {field}
    found = {response.model.fields[field].slot}
    for slot in response.plan:
        if response.fields_behind[slot] == only and not isinstance(steps[slot].function, Forest):
            sources = (each for each in steps[slot].inputs if response.fields_behind.get(each))
            if found.issuperset(sources):
                found.add(slot)
    return found


def _first_values(own: Floats) -> Floats:
    """Dense within the data, and thinning out far beyond it."""
    known = np.sort(own[np.isfinite(own)]) if np.isfinite(own).any() else np.zeros(1)
    low, high = known[0], known[-1]
    quantiles = known[np.linspace(0, len(known) - 1, _FIRST_VALUES).astype(int)]
    even = np.linspace(low - 1, high + 1, _FIRST_VALUES)
    return np.unique(np.concatenate([low - _FAR * max(-low, 1), quantiles, even, high + _FAR * max(high, 1)]))


def _has_few_levels(values: Floats) -> bool:
    return len(np.unique(np.atleast_2d(values)[0])) <= _MOST_LEVELS


def _bisected(states: Callable[[Floats], Floats], values: Floats) -> Sequence[Floats] | None:
    """Halve every interval whose ends differ, until they are neighbouring floats. None if they never end."""
    ranks, found = _flipped(values.view(np.int64)), states(values)
    low, high, at_low, at_high = ranks[:-1], ranks[1:], found[:, :-1], found[:, 1:]
    while True:
        differ = _differ(at_low, at_high)
        low, high, at_low, at_high = low[differ], high[differ], at_low[:, differ], at_high[:, differ]
        if len(low) > _MOST_JUMPS:
            return None
        if (low + 1 == high).all():
            return [_flipped(np.sort(each)).view(np.float64) for each in (low, high)]
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        at_middle = states(_flipped(middle).view(np.float64))
        low, high = np.concatenate([low, middle]), np.concatenate([middle, high])
        at_low, at_high = np.hstack([at_low, at_middle]), np.hstack([at_middle, at_high])


def _flipped(bits: Ints) -> Ints:
    """Between a float's bits and its rank among all floats, either way."""
    return np.where(bits < 0, _SIGN - bits, bits)


def _differ(some: Floats, others: Floats) -> Bools:
    return np.asarray(((some != others) & ~(np.isnan(some) & np.isnan(others))).any(axis=0))
