"""The values at which a field's effect is shown, and which of them each row is nearest to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.importance.effects.breakpoints import Jumps, plainest_between
from pmmlfi.importance.effects.response import Response
from pmmlfi.scoring.values import CLOCKS, positions_in

MOST_LEVELS = 500


@dataclass(frozen=True, eq=False)
class Grid:
    values: Floats  # NaN, which is the last, for a missing input
    nearest: Ints  # for each row its value's position, or one past the last if it has none
    is_ordered: bool  # whether the values are numbers, in ascending order
    bins: Sequence[str] = ()  # where the model bins the field: the interval that each number stands for
    left_out: int = 0  # rare levels

    def with_missing(self, is_missing: np.ndarray) -> "Grid":
        count = len(self.values)
        nearest = np.where(is_missing, count, self.nearest + (self.nearest == count))
        return replace(self, values=np.append(self.values, np.nan), nearest=nearest)


def is_a_number(response: Response, field: str) -> bool:
    own = response.inputs[field]
    return own.type not in ("string", "boolean") and not own.treatment.domain.valid


def grid_of(response: Response, field: str, size: int, jumps: Jumps | None = None) -> Grid:
    """Every bin between `jumps`, every level of a category, or `size` quantiles of a number."""
    values = response.values_of(field)
    is_missing = np.isnan(values)
    if jumps is not None:
        grid = _bins(response, field, values, jumps)
    elif is_a_number(response, field):
        grid = _quantiles(values, size)
    else:
        grid = _levels(response, field, values, size if response.inputs[field].is_text else MOST_LEVELS)
    is_a_card = jumps is not None or response.model.declarations.kind == "Scorecard"
    return grid.with_missing(is_missing) if is_a_card or is_missing.any() else grid


def _quantiles(values: Floats, size: int) -> Grid:
    """Values of the data, each in the middle of an equal share of the rows. All of them, if they are few."""
    known = np.sort(values[~np.isnan(values)])
    is_new = known[1:] != known[:-1]
    if np.count_nonzero(is_new) >= size:
        known = known[((np.arange(size) + 0.5) * len(known) / size).astype(int)]
    points = np.unique(known)
    return Grid(points, np.searchsorted(points[:-1] / 2 + points[1:] / 2, values), is_ordered=True)


def _levels(response: Response, field: str, values: Floats, most: int) -> Grid:
    """Those that the file declares, in its order; then any others in the data."""
    own, symbols = response.inputs[field], response.sample.rows.symbols
    seen, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    declared = dict.fromkeys(own.treatment.domain.valid, 0)
    others = sorted(set(seen.tolist()) - set(declared), key=lambda each: symbols.decode(each, own.type))
    count_of = declared | dict.fromkeys(others, 0) | dict(zip(seen.tolist(), counts.tolist(), strict=True))
    kept = set(sorted(count_of, key=lambda each: -count_of[each])[:most])
    levels = np.array([each for each in count_of if each in kept])
    order = np.argsort(levels)
    nearest = np.append(order, len(levels))[positions_in(values, levels[order])]
    return Grid(levels, nearest, is_ordered=False, left_out=len(count_of) - len(kept))


def _bins(response: Response, field: str, values: Floats, jumps: Jumps) -> Grid:
    """A bin is shown at the median of its rows, or else at a plain number inside it."""
    own = response.inputs[field]
    lows, highs = np.append(-np.inf, jumps.above), np.append(jumps.below, np.inf)
    known = np.sort(values[~np.isnan(values)])
    starts, ends = np.searchsorted(known, lows), np.searchsorted(known, highs, side="right")
    points = [
        known[(start + end - 1) // 2] if end > start else plainest_between(low, high)
        for low, high, start, end in zip(lows, highs, starts, ends, strict=True)
    ]
    cuts = jumps.cuts()
    data_type = own.type if own.type in CLOCKS else "double"
    texts = [response.sample.rows.symbols.spell(cut, data_type).removesuffix(".0") for cut in cuts]
    opens_next = [cut >= above for cut, above in zip(cuts, jumps.above, strict=True)]
    lefts = [f"{'[' if opens else '('}{text}" for text, opens in zip(texts, opens_next, strict=True)]
    rights = [f"{text}{')' if opens else ']'}" for text, opens in zip(texts, opens_next, strict=True)]
    bins = [f"{left}, {right}" for left, right in zip(["(-inf", *lefts], [*rights, "inf)"], strict=True)]
    return Grid(np.array(points), np.searchsorted(jumps.above, values, side="right"), True, bins)
