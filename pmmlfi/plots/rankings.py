"""Bar charts of rankings."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from pmmlfi.document.stated import Ranked
from pmmlfi.plots.figures import shortened

MOST_BARS = 30
_WIDTH, _MARGIN, _ROW = 7.0, 0.9, 0.26  # inches
_BAR_COLOUR, _NEGATIVE, _INK = "#3b7dbf", "#c8553d", "#333333"


def ranking_figure(ranking: Sequence[Ranked], label: str) -> Figure:
    """Ranked bars with intervals. `label` names the axis: "share" draws shares, any other importances."""
    scale = _drawn_per_measured(ranking, label)

    def length(row: Ranked) -> float:
        """A share is never negative, but the value that it came from can be, and is drawn so."""
        if row.measured is not None and scale:
            return row.measured * scale
        return row.share if label == "share" else row.importance

    largest = sorted(ranking, key=lambda row: -abs(length(row)))[:MOST_BARS]
    shown = sorted(largest, key=lambda row: -length(row))
    values = list(map(length, shown))
    figure = Figure(figsize=(_WIDTH, _MARGIN + _ROW * len(shown)), layout="constrained")
    axes = figure.add_subplot()
    axes.barh(
        range(len(shown)), values, 0.7, color=[_BAR_COLOUR if each >= 0 else _NEGATIVE for each in values]
    )
    axes.axvline(0, color=_INK, linewidth=0.8)

    has_intervals = any(row.low is not None for row in shown)
    ranges = {at: found for at, row in enumerate(shown) if scale and (found := _range(row, has_intervals))}
    if ranges:
        lows, highs = (np.array(ends) * scale for ends in zip(*ranges.values(), strict=True))
        axes.hlines(list(ranges), lows, highs, color=_INK, linewidth=1.2)
        label_end = " (95% interval)" if has_intervals else " (± 1 standard deviation)"

    axes.set_yticks(range(len(shown)), [shortened(row.name) for row in shown], parse_math=False)
    axes.set_ylim(len(shown) - 0.4, -0.6)
    axes.set_xlabel(label + label_end if ranges else label, parse_math=False)
    if label == "share":
        axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    if left_out := len(ranking) - len(shown):
        axes.set_title(f"The top {MOST_BARS}; {left_out:,} more are left out", loc="right", fontsize="small")
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x", color="#e5e5e5")
    axes.set_axisbelow(True)
    return figure


def _drawn_per_measured(rows: Sequence[Ranked], label: str) -> float:
    """The factor from the units that were measured to those that are drawn. 0 if nothing was measured."""
    drawn = ((row.share if label == "share" else row.importance, row.measured) for row in rows)
    return next((abs(value / measured) for value, measured in drawn if value and measured), 0.0)


def _range(row: Ranked, has_intervals: bool) -> tuple[float, float] | None:
    if row.low is not None and row.high is not None:
        return row.low, row.high
    if has_intervals or row.measured is None or not row.std:
        return None
    return row.measured - row.std, row.measured + row.std
