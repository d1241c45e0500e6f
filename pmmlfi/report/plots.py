"""Figures. They are built without pyplot, so they touch no global state and need no display."""

import io
from collections.abc import Sequence
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from pmmlfi.document.stated import Ranked
from pmmlfi.errors import DataError
from pmmlfi.files import FilePath, write_atomically

MOST_BARS = 30
_LONGEST_NAME = 48
_WIDTH, _MARGIN, _ROW = 7.0, 0.9, 0.26  # inches
_BAR_COLOUR, _INK = "#3b7dbf", "#333333"


def ranking_figure(ranking: Sequence[Ranked], label: str) -> Figure:
    """Ranked bars. `label` names the axis: "share" draws the shares, and any other the importances."""
    shown = sorted(ranking, key=lambda row: -row.importance)[:MOST_BARS]
    values = [row.share if label == "share" else row.importance for row in shown]
    figure = Figure(figsize=(_WIDTH, _MARGIN + _ROW * len(shown)), layout="constrained")
    axes = figure.add_subplot()
    axes.barh(range(len(shown)), values, height=0.7, color=_BAR_COLOUR)

    scale = _drawn_per_measured(shown, values)
    spreads = [(values[at], at, row.std * scale) for at, row in enumerate(shown) if row.std and scale]
    if spreads:
        centres, positions, widths = zip(*spreads, strict=True)
        axes.errorbar(centres, positions, xerr=widths, fmt="none", ecolor=_INK, elinewidth=1, capsize=2)

    axes.set_yticks(range(len(shown)), [shortened(row.name) for row in shown], parse_math=False)
    axes.set_ylim(len(shown) - 0.4, -0.6)
    axes.set_xlabel(label + " (± 1 standard deviation)" * bool(spreads), parse_math=False)
    if label == "share":
        axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    if left_out := len(ranking) - len(shown):
        axes.set_title(f"The top {MOST_BARS}; {left_out:,} more are left out", loc="right", fontsize="small")
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x", color="#e5e5e5")
    axes.set_axisbelow(True)
    return figure


def save(figure: Figure, path: FilePath) -> None:
    """Write a figure as .png or .svg. The same figure gives the same bytes."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".png", ".svg"):
        raise DataError(f"{path}: a plot's name must end in .png or .svg.")
    write_atomically(path, [render(figure, suffix[1:])])


def render(figure: Figure, image_format: str) -> bytes:
    image = io.BytesIO()
    # Text stays text in an SVG, so that it can be searched, and shown in the reader's fonts.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "pmmlfi"}):
        figure.savefig(image, format=image_format, dpi=150, metadata={"Date": None})
    return image.getvalue()


def _drawn_per_measured(rows: Sequence[Ranked], values: Sequence[float]) -> float:
    """A spread is in the units that were measured. One factor takes all rows to the units drawn."""
    pairs = [(value, row.measured) for row, value in zip(rows, values, strict=True)]
    if all(measured is None for _, measured in pairs):
        pairs = [(value, row.importance) for row, value in zip(rows, values, strict=True)]
    return next((abs(value / measured) for value, measured in pairs if value and measured), 0.0)


def shortened(name: str) -> str:
    name = "".join(character if character.isprintable() else " " for character in name)
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"
