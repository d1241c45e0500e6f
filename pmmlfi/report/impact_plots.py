"""Figures of contributions: a waterfall for one row, and a beeswarm for many."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pmmlfi.arrays import Floats
from pmmlfi.errors import DataError
from pmmlfi.importance.contributions.explanation import Explanation, statement
from pmmlfi.report.plots import shortened

MOST_NAMES, MOST_DOTS = 15, 1000
_RAISES, _LOWERS, _NO_ORDER = "#c8553d", "#3b7dbf", "#9a9a9a"


def impact_figure(explanation: Explanation) -> Figure:
    scored = np.flatnonzero(~np.isnan(explanation.bases[:, 0]))
    return waterfall(explanation, int(scored[0])) if len(scored) == 1 else beeswarm(explanation)


def waterfall(explanation: Explanation, row: int) -> Figure:
    """From the base to one row's prediction; for several classes, to its predicted one."""
    if not 0 <= row < len(explanation.bases) or np.isnan(explanation.bases[row, 0]):
        raise DataError(f"Row {row + 1} has no prediction to draw.")
    output = int(explanation.leading_outputs()[row])
    values, base = explanation.values[row, :, output], explanation.bases[row, output]
    order = np.argsort(-np.abs(values), kind="stable")
    shown, rest = order[:MOST_NAMES], order[MOST_NAMES:]
    labels = [statement(explanation.inputs.columns[at], explanation.inputs.iloc[row, at]) for at in shown]
    steps = np.array([*values[shown], *[values[rest].sum()] * bool(len(rest))])
    figure, axes = _axes(
        [*labels, *[f"{len(rest):,} others"] * bool(len(rest))], explanation.quantity(output)
    )
    starts = base + steps[::-1].cumsum()[::-1] - steps
    bars = axes.barh(range(len(steps)), steps, 0.6, starts, color=np.where(steps > 0, _RAISES, _LOWERS))
    axes.bar_label(bars, [f"{step:+.3g}" for step in steps], padding=3, fontsize="small")
    for value, style in ((base, ":"), (base + steps.sum(), "-")):
        axes.axvline(value, color="#555555", linewidth=0.8, linestyle=style, zorder=0)
    axes.set_title(
        f"From the base of {base:.4g} (dotted) to {base + steps.sum():.4g}", loc="left", fontsize="medium"
    )
    axes.use_sticky_edges = False
    axes.margins(x=0.15)
    return figure


def beeswarm(explanation: Explanation) -> Figure:
    """A dot for each row and field; for several classes, of the contribution to the row's predicted one."""
    scored = np.flatnonzero(~np.isnan(explanation.bases[:, 0]))
    rows = scored[np.unique(np.linspace(0, len(scored) - 1, MOST_DOTS).astype(int))]
    values = explanation.values[scored, :, explanation.leading_outputs()[scored]]
    shown = np.argsort(-np.abs(values).mean(axis=0), kind="stable")[:MOST_NAMES]
    quantity = (
        explanation.quantity(0)
        if values.size == explanation.values[scored].size
        else f"the {explanation.scale} of the predicted class"
    )
    figure, axes = _axes(list(explanation.inputs.columns[shown]), f"contribution to {quantity}")
    x = values[np.searchsorted(scored, rows)][:, shown]
    y = np.column_stack([at + _swarm(each) for at, each in enumerate(x.T)])
    heights = np.column_stack([_percentiles(explanation.inputs.iloc[rows, at]) for at in shown])
    is_ordered = ~np.isnan(heights)
    axes.scatter(x[~is_ordered], y[~is_ordered], 6, _NO_ORDER, linewidths=0, rasterized=True)
    dots = axes.scatter(
        x[is_ordered],
        y[is_ordered],
        6,
        heights[is_ordered],
        cmap="coolwarm",
        vmin=0,
        vmax=1,
        linewidths=0,
        rasterized=True,
    )
    legend = figure.colorbar(dots, aspect=40, label="value (grey: a category, or missing)")
    legend.set_ticks([0, 1], labels=["low", "high"])
    axes.axvline(0, color="#555555", linewidth=0.8, zorder=0)
    return figure


def _axes(labels: list[str], quantity: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7, max(1.1 + 0.33 * len(labels), 3)), layout="constrained")
    axes = figure.add_subplot()
    axes.set_yticks(range(len(labels)), list(map(shortened, labels)), parse_math=False)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.set_xlabel(quantity, parse_math=False)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(axis="y", length=0)
    return figure, axes


def _swarm(values: Floats) -> Floats:
    """Offsets that fan out dots of nearly the same value."""
    bins = pd.Series(((values - values.min()) / (np.ptp(values) or 1) * 60).round())
    place = bins.groupby(bins).cumcount().to_numpy()
    offsets = (place + 1) // 2 * (-1.0) ** place
    return np.asarray(0.38 * offsets / max(np.abs(offsets).max(), 4))


def _percentiles(column: pd.Series) -> Floats:
    if column.dtype.kind not in "biuf":
        return np.full(len(column), np.nan)
    ranks = column.astype(float).rank().to_numpy(np.float64, na_value=np.nan)
    low, high = np.nanmin(ranks, initial=len(ranks)), np.nanmax(ranks, initial=0)
    return np.asarray((ranks - low) / np.maximum(high - low, 1))
