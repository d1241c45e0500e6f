"""Charts of shares. They are tables with bars in them, so names wrap, and a long one runs over pages."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from matplotlib.ticker import MaxNLocator

from pmmlfi.importance.ranking import Ranking
from pmmlfi.importance.shuffling.intervals import half_widths
from pmmlfi.report.rendering import alike


class Bar(NamedTuple):
    """A share, with its 95% interval. A value below 0 has no share, but is drawn on the same scale."""

    length: float
    low: float | None = None
    high: float | None = None
    is_clear: bool = True  # whether the importance can be told from zero

    @property
    def share(self) -> float:
        return max(self.length, 0.0)


class BarRow(NamedTuple):
    name: str
    bars: Sequence[Bar | None]  # one for each series
    cells: Sequence[str] = ()


@dataclass(frozen=True)
class BarChart:
    """One series of bars or two. Of two, the first is what the second is compared with."""

    subject: str  # what a row is, such as "Field"
    series: Sequence[str]
    rows: Sequence[BarRow]
    columns: Mapping[str, str] = field(default_factory=dict)  # the kind of the `cells` under each header

    @cached_property
    def ticks(self) -> list[float]:
        ends = [end for bar in self._bars for end in (bar.length, bar.low, bar.high) if end is not None]
        least, most = min(ends, default=0.0), max(ends, default=0.0) or 1.0
        if least >= -0.05 * most:  # an interval that barely reaches below 0 is not worth a step of the axis
            least = 0.0
        locator = MaxNLocator(5 if self.columns else 3, steps=[1, 2, 5, 10])
        return [float(each) for each in locator.tick_values(least, most)]

    @property
    def has_intervals(self) -> bool:
        return any(bar.low is not None for bar in self._bars)

    @property
    def has_unclear(self) -> bool:
        return not all(bar.is_clear for bar in self._bars)

    @property
    def has_negatives(self) -> bool:
        return self.ticks[0] < 0 and any(bar.length < 0 for bar in self._bars)

    def position(self, value: float) -> float:
        """In percent of the axis."""
        first, last = self.ticks[0], self.ticks[-1]
        return round(100 * (min(max(value, first), last) - first) / (last - first), 2)

    def stretch(self, start: float, end: float) -> str:
        """The CSS that places a mark from one value to another."""
        left, right = sorted(map(self.position, (start, end)))
        return f"left:{left:g}%;width:{right - left:.2f}%"

    @property
    def _bars(self) -> list[Bar]:
        return [bar for row in self.rows for bar in row.bars if bar]


class Figures(NamedTuple):
    """The measured values as text."""

    columns: Sequence[str]
    cells: Mapping[str, Sequence[str]]  # by field or feature


def figures_of(ranking: Ranking) -> Figures:
    rows = ranking.ranked()
    spell = alike(row.importance for row in rows)
    cells = {row.name: [spell(row.importance)] for row in rows}
    if any(row.low is None for row in rows):
        return Figures(["Importance"], cells)
    for row in rows:
        cells[row.name].append(f"{spell(row.low)} to {spell(row.high)}")
    return Figures(["Importance", "Its 95% interval"], cells)


def bars_of(ranking: Ranking) -> dict[str, Bar]:
    """The largest first."""
    rows = ranking.ranked()
    total = math.fsum(max(row.importance, 0.0) for row in rows) or 1.0
    influences = ranking.share_influences() or {}
    bars = {}
    for row in rows:
        length = row.importance / total
        if row.low is None or row.high is None:
            bars[row.name] = Bar(length)
            continue
        low, high = row.low / total, row.high / total
        # The total is uncertain too, and moves with a large part of it.
        if row.name in influences and math.isfinite(half := float(half_widths(influences[row.name]))):
            # Near 0, the importance's own interval decides whether the bar is clear, so that end is drawn.
            low, high = length - half if (length > half) == (low > 0) else low, length + half
        bars[row.name] = Bar(length, low, min(high, 1.0), is_clear=row.low > 0)
    return bars
