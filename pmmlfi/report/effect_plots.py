"""Effects as small multiples over the data's distribution, and interactions as a heat map."""

from datetime import time
from numbers import Real

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, MaxNLocator

from pmmlfi.document.outline import finite_number
from pmmlfi.importance.effects.curves import Curve, Effects
from pmmlfi.importance.effects.pairs import Interactions
from pmmlfi.plots.figures import shortened

_MOST_PANELS, _COLUMNS, _MOST_LEVELS, _MOST_CLASSES, _MOST_FIELDS = 24, 3, 12, 10, 16
_WIDTH, _PANEL_HEIGHT, _HEADER = 7.0, 1.85, 0.7  # inches
_COLOURS = ["#3b7dbf", *colormaps["tab10"](range(1, 10))]
_GREY, _INK = "#dcdcdc", "#333333"
_ROWS_HEIGHT = 0.3  # of a panel
_LONGEST_LEVEL, _CHARACTERS_ACROSS = 12, 32


def effects_figure(effects: Effects) -> Figure:
    """The fields that move the prediction most come first. All share one scale, so they can be compared."""
    names = sorted(effects.curves, key=lambda name: -_spread(effects.curves[name]))[:_MOST_PANELS]
    columns = min(len(names), _COLUMNS)
    lines = -(-len(names) // columns)
    height = _HEADER + lines * _PANEL_HEIGHT * (1 if columns == _COLUMNS else 1.6)
    figure = Figure(figsize=(_WIDTH, height))
    margins = {"left": 0.08, "right": 0.98, "top": 1 - (_HEADER + 0.1) / height, "bottom": 0.6 / height}
    grid = figure.add_gridspec(lines, columns, wspace=0.1, hspace=0.75, **margins)
    shown = np.hstack([effects.curves[name].effects[:_MOST_CLASSES] for name in names])
    low, high = (float(np.nanmin(shown)), float(np.nanmax(shown))) if np.isfinite(shown).any() else (0, 0)
    span = high - low or 1
    for at, name in enumerate(names):
        axes = figure.add_subplot(grid[divmod(at, columns)])
        axes.set_ylim(low - 0.12 * span, high + 0.06 * span)
        _draw(axes, effects.curves[name])
        axes.set_title(shortened(name, 84 // columns), fontsize=9, loc="left", pad=3, parse_math=False, y=1)
        axes.yaxis.set_major_locator(MaxNLocator(4))
        axes.tick_params(labelsize=7, length=2, labelleft=at % columns == 0)
        axes.spines[["top", "right"]].set_visible(False)

    kind = "Accumulated local effects on" if effects.is_accumulated else "Partial dependence of"
    title = f"{kind} {effects.quantity.words()}"
    if left_out := len(effects.curves) - len(names):
        title += f" ({left_out:,} weaker fields left out)"
    figure.text(0.01, 1 - 0.1 / height, title, va="top", fontsize=10, parse_math=False)
    classes = effects.quantity.classes[:_MOST_CLASSES]
    labels = [shortened(str(each), _LONGEST_LEVEL) for each in classes] if len(classes) > 1 else ["effect"]
    handles = [*(Line2D([], [], color=each) for each in _COLOURS[: len(labels)]), Patch(color=_GREY)]
    style = {"ncols": len(handles), "fontsize": 7, "frameon": False, "columnspacing": 1}
    legend = figure.legend(handles, [*labels, "rows"], loc="upper left", **style)
    legend.set_bbox_to_anchor((0, 1 - 0.26 / height))
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def interactions_figure(interactions: Interactions) -> Figure:
    """The fields of the strongest pairs. Of several classes, each cell shows the strongest."""
    strengths = {
        pair: float(np.nan_to_num(each.strength).max()) for pair, each in interactions.strengths.items()
    }
    ranked = sorted(strengths, key=lambda pair: -strengths[pair])
    every = list(dict.fromkeys(name for pair in ranked for name in pair))
    names = every[:_MOST_FIELDS]
    cells = np.full((len(names), len(names)), np.nan)
    for (one, other), strength in strengths.items():
        if one in names and other in names:
            row, column = names.index(one), names.index(other)
            cells[row, column] = cells[column, row] = strength
    figure = Figure(figsize=(_WIDTH, 2.4 + 0.25 * max(len(names), 6)), layout="constrained")
    axes = figure.add_subplot()
    largest = max(strengths.values(), default=0)
    title = f"Interactions in {interactions.quantity.words()}"
    figure.suptitle(title if largest else f"{title}: none", x=0.01, ha="left", fontsize=10, parse_math=False)
    if not names:
        axes.set_axis_off()
        return figure
    colours = colormaps["Blues"].with_extremes(bad=_GREY)
    mesh = axes.pcolormesh(cells, cmap=colours, vmin=0, vmax=largest or 1, edgecolors="white", linewidth=1)
    centres, labels = np.arange(len(names)) + 0.5, [shortened(name, 34) for name in names]
    axes.set_xticks(centres, labels, rotation=45, ha="right", rotation_mode="anchor", parse_math=False)
    axes.set_yticks(centres, labels, parse_math=False)
    axes.set(aspect=1, ylim=(len(names), 0))
    axes.tick_params(labelsize=8, length=0)
    axes.spines[:].set_visible(False)
    remarks = [f"{len(every) - len(names):,} more fields are left out."] if len(every) > len(names) else []
    if np.isnan(cells).sum() > len(names):
        remarks.append("Grey pairs were not measured.")
    axes.set_title(" ".join(remarks), loc="left", fontsize=8)
    has_classes = len(interactions.quantity.classes) > 1
    label = "strength, in the class where it is largest" if has_classes else "strength"
    figure.colorbar(mesh, ax=axes, shrink=0.8, label=label).ax.tick_params(labelsize=8)
    return figure


def _spread(curve: Curve) -> float:
    """The variance of the effect over the rows."""
    effects, weights = np.nan_to_num(curve.effects), curve.rows * np.isfinite(curve.effects[0]) + 1e-9
    centred = effects - np.average(effects, axis=1, weights=weights)[:, None]
    return float(np.average(centred**2, axis=1, weights=weights).sum())


def _draw(axes: Axes, curve: Curve) -> None:
    known = [at for at, value in enumerate(curve.values) if value is not None]
    if curve.is_ordered and len(known) > 1 and not any(curve.bins) and not isinstance(curve.values[0], time):
        _draw_numbers(axes, curve, len(known))
    else:
        _draw_levels(axes, curve)


def _draw_numbers(axes: Axes, curve: Curve, count: int) -> None:
    """A missing input stands apart, on the right."""
    values = curve.values[:count]
    are_dates = not isinstance(values[0], Real)
    x = np.array(date2num(values) if are_dates else values, float)  # type: ignore[no-untyped-call]
    edges = np.concatenate([[1.5 * x[0] - 0.5 * x[1]], (x[1:] + x[:-1]) / 2, [1.5 * x[-1] - 0.5 * x[-2]]])
    density = curve.rows[:count] / np.diff(edges)
    heights = _ROWS_HEIGHT * density / density.max()
    axes.stairs(heights, edges, fill=True, color=_GREY, transform=axes.get_xaxis_transform())
    width = edges[-1] - edges[0]
    right = edges[-1] + (0.24 * width if count < len(curve.values) else 0)
    for own, colour in zip(curve.effects, _COLOURS, strict=False):
        axes.plot(x, own[:count], color=colour, linewidth=1.4, marker=".", markersize=3)
        axes.plot([right - 0.1 * width] * (len(own) - count), own[count:], "o", color=colour, markersize=4)
    axes.set_xlim(edges[0], right)
    if are_dates:
        locator = AutoDateLocator(minticks=2, maxticks=4)  # type: ignore[no-untyped-call]
        axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    else:
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=isinstance(values[0], int)))
        if np.abs(x).max() >= 1e4 and width > np.abs(x).max() / 100:
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if count < len(curve.values):
        axes.axvline(edges[-1] + 0.02 * width, color=_INK, linewidth=0.5, linestyle=":")
        axes.set_xticks([each for each in axes.get_xticks() if edges[0] <= each <= edges[-1] - 0.08 * width])
        axes.set_xticks([right - 0.1 * width], ["missing"], minor=True, fontsize=7)


def _draw_levels(axes: Axes, curve: Curve) -> None:
    """Categories, of many the most frequent; or bins, all equally wide, with their edges as the ticks."""
    most = len(curve.rows) if curve.is_ordered else _MOST_LEVELS
    shown = np.sort(np.argsort(-curve.rows, kind="stable")[:most])
    x, rows = np.arange(len(shown)), curve.rows[shown]
    axes.bar(x, _ROWS_HEIGHT * rows / max(rows.max(), 1), color=_GREY, transform=axes.get_xaxis_transform())
    is_bin = np.array([bool(curve.bins[at]) for at in shown])
    for own, colour in zip(curve.effects[:, shown], _COLOURS, strict=False):
        axes.plot(x[~is_bin], own[~is_bin], "o", color=colour, markersize=4)
        axes.hlines(own[is_bin], x[is_bin] - 0.5, x[is_bin] + 0.5, color=colour, linewidth=2)
    step = -(-len(shown) // _MOST_LEVELS)
    ticks, labels = (x - is_bin / 2)[::-step], [_label(curve, at) for at in shown[::-step]]
    is_crowded = max(map(len, labels)) * len(labels) > _CHARACTERS_ACROSS
    axes.set_xticks(ticks, labels, parse_math=False)
    for label in axes.get_xticklabels() if is_crowded else ():
        label.set(rotation=30, horizontalalignment="right", rotation_mode="anchor")
    axes.set_xlim(-0.6, len(shown) - 0.4)
    if left_out := len(curve.rows) - len(shown):
        axes.text(1, 1, f"+{left_out} more", transform=axes.transAxes, ha="right", va="bottom", fontsize=7)


def _label(curve: Curve, at: int) -> str:
    if interval := curve.bins[at]:
        start = interval[1:].split(", ")[0]
        number = finite_number(start)
        return start.replace("-inf", "") if number is None else f"{float(f'{number:.4g}'):g}"
    return "missing" if curve.values[at] is None else shortened(str(curve.values[at]), _LONGEST_LEVEL)
