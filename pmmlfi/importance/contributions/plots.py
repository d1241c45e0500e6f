"""Figures of contributions: a waterfall for one row, and a beeswarm for many."""

from itertools import cycle
from textwrap import fill
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pmmlfi.arrays import Floats, Ints
from pmmlfi.errors import DataError
from pmmlfi.importance.contributions.layout import ColumnLayout
from pmmlfi.importance.contributions.reasons import input_values, statement
from pmmlfi.importance.contributions.rows import ExplainedRows
from pmmlfi.importance.contributions.values import Contributions, Folds
from pmmlfi.importance.quantity import Quantity
from pmmlfi.plots.figures import shortened

MOST_NAMES, MOST_DOTS = 15, 1000
_RAISES, _LOWERS, _NO_ORDER, _LINE = "#c8553d", "#3b7dbf", "#9a9a9a", "#555555"
_CATEGORY_COLOURS = ("#1b7f5c", "#b8860b", "#7b4fa3", "#8c564b", "#c2479b", "#0f8b99")
_LONGEST_CATEGORY = 16
# Of a category's label, as a part of the axis.
_CHARACTER_WIDTH = 0.014


class Impacts(NamedTuple):
    """What the figures need of an explanation."""

    rows: ExplainedRows
    layout: ColumnLayout
    contributions: Contributions  # of the scored rows
    leading_outputs: Ints  # for each row, that of its predicted class
    quantity: Quantity
    baseline: str


def impact_figure(impacts: Impacts) -> Figure:
    scored = np.count_nonzero(impacts.rows.is_scored)
    if not scored:
        raise DataError("No row has a prediction to draw.")
    return waterfall(impacts) if scored == 1 else beeswarm(impacts)


def waterfall(impacts: Impacts) -> Figure:
    """From the base to the first scored row's prediction; of several classes, to its predicted one."""
    row = int(impacts.rows.is_scored.argmax())
    output = int(impacts.leading_outputs[row])
    found = impacts.contributions.of_rows(np.array([0]))
    values, base = found.in_full()[output, :, 0], found.bases[output, 0]
    order = np.argsort(-np.abs(values), kind="stable")
    shown, rest = order[:MOST_NAMES], order[MOST_NAMES:]
    inputs = _inputs(impacts, shown)
    labels = [
        str(name) if impacts.layout.is_group(str(name)) else statement(str(name), column.iloc[row])
        for name, column in inputs.items()
    ]
    steps = values[shown]
    if len(rest):
        labels, steps = [*labels, f"{len(rest):,} others"], np.append(steps, values[rest].sum())
    figure, axes = _axes(labels, impacts.quantity.words(output), f"The base is {impacts.baseline}.", 0.33)
    starts, total = base + steps[::-1].cumsum()[::-1] - steps, base + steps.sum()
    bars = axes.barh(range(len(steps)), steps, 0.6, starts, color=np.where(steps > 0, _RAISES, _LOWERS))
    axes.bar_label(bars, [f"{step:+.3g}" for step in steps], padding=3, fontsize="small")
    axes.axvline(base, color=_LINE, linewidth=0.8, linestyle=":", zorder=0)
    axes.axvline(total, color=_LINE, linewidth=0.8, zorder=0)
    axes.set_title(f"From the base of {base:.4g} (dotted) to {total:.4g}", loc="left", fontsize="medium")
    axes.use_sticky_edges = False
    axes.margins(x=0.15)
    return figure


def beeswarm(impacts: Impacts) -> Figure:
    """A dot for each row and field; for several classes, of the contribution to the row's predicted one."""
    scored = np.flatnonzero(impacts.rows.is_scored)
    outputs = impacts.leading_outputs[scored]
    shown = np.argsort(-_sizes(impacts, outputs), kind="stable")[:MOST_NAMES]
    rows = np.unique(np.linspace(0, len(scored) - 1, MOST_DOTS).astype(int))
    parts = np.array_split(rows, 20)  # all terms of a text for all rows would be large
    values = np.dstack([impacts.contributions.of_rows(each).in_full()[:, shown] for each in parts])
    x = values[outputs[rows], :, np.arange(len(rows))].T
    y = np.array([at + _swarm(each) for at, each in enumerate(x)])
    inputs = _inputs(impacts, shown).iloc[scored[rows]]

    quantity = impacts.quantity.words().replace("each class", "the predicted class")
    footer = f"The base is {impacts.baseline}. Grey is a missing number, or a minor category."
    figure, axes = _axes(list(inputs.columns), f"contribution to {quantity}", footer, 0.45)
    heights = np.array([_percentiles(column) for _, column in inputs.items()])
    colours = np.full(x.shape, _NO_ORDER)
    for at, (name, column) in enumerate(inputs.items()):
        if column.dtype.kind not in "iuf" and not impacts.layout.is_group(str(name)):
            for is_own, colour in _label_categories(axes, at, column, x[at], (x.min(), x.max())):
                colours[at, is_own] = colour
    is_number = ~np.isnan(heights)
    style: dict[str, Any] = {"linewidths": 0, "rasterized": True}
    axes.scatter(x[~is_number], y[~is_number], 6, list(colours[~is_number]), **style)
    if is_number.any():
        dots = axes.scatter(x[is_number], y[is_number], 6, heights[is_number], cmap="coolwarm", **style)
        dots.set_clim(0, 1)
        legend = figure.colorbar(dots, aspect=40, label="a number's value")
        legend.set_ticks([0, 1], labels=["low", "high"])
    axes.axvline(0, color=_LINE, linewidth=0.8, zorder=0)
    return figure


def _inputs(impacts: Impacts, columns: Ints) -> pd.DataFrame:
    names = impacts.layout.names
    return input_values(impacts.rows, impacts.layout, [names[each] for each in columns])


def _sizes(impacts: Impacts, outputs: Ints) -> Floats:
    """Each column's total absolute contribution, to each row's one of the `outputs`."""
    by_output = Folds(outputs, np.ones(len(outputs)), outputs.max() + 1)
    sums = [impacts.contributions.sums(np.abs, each, by_output)[:, each] for each in np.unique(outputs)]
    return np.asarray(np.sum(sums, axis=0))


def _label_categories(
    axes: Axes, line: int, categories: "pd.Series[Any]", x: Floats, limits: tuple[float, float]
) -> list[tuple[np.ndarray, str]]:
    """Name those that contribute most, above or below their dots. Gives the rows and colour of each."""
    codes, names = pd.factorize(categories, use_na_sentinel=False)
    if len(names) > max(len(codes) / 2, len(_CATEGORY_COLOURS)):  # free text, or ids
        return []
    start, span = limits[0], (limits[1] - limits[0]) or 1
    chosen = np.argsort(-np.bincount(codes, np.abs(x)), kind="stable")[: len(_CATEGORY_COLOURS)]
    middles = {code: (float(np.median(x[codes == code])) - start) / span for code in chosen}
    # Labels go above and below in turn, and each starts where the last on its side ended, or later.
    ends, found = {-1: -0.05, 1: -0.05}, []
    in_order = sorted(middles, key=middles.__getitem__)
    for code, colour, side in zip(in_order, _CATEGORY_COLOURS, cycle(ends), strict=False):
        name = "missing" if pd.isna(names[code]) else shortened(str(names[code]), _LONGEST_CATEGORY)
        width = _CHARACTER_WIDTH * (len(name) + 1)
        ends[side] = max(ends[side] + width, min(middles[code] + width / 2, 1.05))
        centre = start + (ends[side] - width / 2) * span
        style: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 7, "parse_math": False}
        axes.text(centre, line + 0.38 * side, name, color=colour, **style)
        found.append((codes == code, colour))
    return found


def _axes(labels: list[str], quantity: str, footer: str, inches_each: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7, max(1.3 + inches_each * len(labels), 3)), layout="constrained")
    axes = figure.add_subplot()
    axes.set_yticks(range(len(labels)), list(map(shortened, labels)), parse_math=False)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.set_xlabel(quantity, parse_math=False)
    figure.supxlabel(fill(footer, 120), fontsize=8, color=_LINE, parse_math=False)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(axis="y", length=0)
    return figure, axes


def _swarm(values: Floats) -> Floats:
    """Offsets that fan out dots of nearly the same value."""
    bins = pd.Series(((values - values.min()) / (np.ptp(values) or 1) * 60).round())
    place = bins.groupby(bins).cumcount().to_numpy()
    offsets = (place + 1) // 2 * (-1.0) ** place
    return np.asarray(0.24 * offsets / max(np.abs(offsets).max(), 4))


def _percentiles(column: "pd.Series[Any]") -> Floats:
    if column.dtype.kind not in "iuf":
        return np.full(len(column), np.nan)
    ranks = column.astype(float).rank().to_numpy(np.float64, na_value=np.nan)
    low, high = np.nanmin(ranks, initial=len(ranks)), np.nanmax(ranks, initial=0)
    return np.asarray((ranks - low) / np.maximum(high - low, 1))
