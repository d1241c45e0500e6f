"""Bar charts of rankings."""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from pmmlfi.document.stated import Ranked
from pmmlfi.errors import DataError
from pmmlfi.plots.figures import shortened

MOST_BARS = 30
_MOST_RANKINGS = 10  # as many as there are colours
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
    colours = [_BAR_COLOUR if each >= 0 else _NEGATIVE for each in values]
    axes.barh(range(len(shown)), values, 0.7, color=colours)
    axes.set_xlabel(label, parse_math=False)

    has_intervals = any(row.low is not None for row in shown)
    ranges = {at: found for at, row in enumerate(shown) if scale and (found := _range(row, has_intervals))}
    if ranges:
        lows, highs = (np.array(ends) * scale for ends in zip(*ranges.values(), strict=True))
        axes.hlines(list(ranges), lows, highs, color=_INK, linewidth=1.2)
        meaning = "95% interval" if has_intervals else "± 1 standard deviation"
        axes.set_xlabel(f"{label} ({meaning})")
    _frame_bars(axes, [row.name for row in shown], len(ranking), are_shares=label == "share")
    return figure


def side_by_side_figure(rankings: Mapping[str, Sequence[Ranked]]) -> Figure:
    """For each field, a bar of its share in each ranking, with its interval."""
    if len(rankings) > _MOST_RANKINGS:
        raise DataError(f"A plot shows at most {_MOST_RANKINGS} rankings, and there are {len(rankings)}.")
    by_share = sorted(chain(*rankings.values()), key=lambda row: -row.share)
    names = list(dict.fromkeys(row.name for row in by_share))
    most = min(MOST_BARS, 2 * MOST_BARS // len(rankings))
    position = {name: at for at, name in enumerate(names[:most])}
    height = 2 * _MARGIN + _ROW * len(position) * (1 + len(rankings)) / 2
    figure = Figure(figsize=(_WIDTH, height), layout="constrained")
    axes, thickness, swatches = figure.add_subplot(), 0.8 / len(rankings), []
    for order, ranking in enumerate(rankings.values()):
        scale, shift = _drawn_per_measured(ranking, "share"), thickness * (order + 0.5) - 0.4
        rows = {position[row.name] + shift: row for row in ranking if row.name in position}
        lengths, colour = [(row.measured or 0) * scale for row in rows.values()], f"C{order}"
        axes.barh(list(rows), lengths, thickness, color=colour)
        swatches.append(Patch(color=colour))
        for at, row in rows.items():
            if row.low is not None and row.high is not None:
                axes.hlines(at, row.low * scale, row.high * scale, color=_INK, linewidth=1.2)
    legend = figure.legend(swatches, list(map(shortened, rankings)), loc="outside upper left", ncols=3)
    for text in legend.get_texts():
        text.set_parse_math(False)
    axes.set_xlabel("share (95% interval)" if axes.collections else "share")
    _frame_bars(axes, list(position), len(names), are_shares=True)
    return figure


def _frame_bars(axes: Axes, shown: Sequence[str], count: int, *, are_shares: bool) -> None:
    axes.axvline(0, color=_INK, linewidth=0.8)
    axes.set_yticks(range(len(shown)), list(map(shortened, shown)), parse_math=False)
    axes.set_ylim(len(shown) - 0.4, -0.6)
    if are_shares:
        axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    if left_out := count - len(shown):
        axes.set_title(f"The top {len(shown)}; {left_out:,} more are left out", loc="right", fontsize="small")
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x", color="#e5e5e5")
    axes.set_axisbelow(True)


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
