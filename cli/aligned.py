"""Tables for the eye: rounded, and aligned by the width that a terminal gives each character."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from pmmlfi.errors import printable

_BAR_WIDTH = 24

Columns = Sequence[Sequence[Any]]


def aligned_lines(names: Sequence[str], batches: Iterable[Columns], bar: str | None = None) -> Iterator[str]:
    """The header and the rows. A later batch can only widen a column. `bar` names the column to draw."""
    widths = [0] * len(names)
    is_numeric = [False] * len(names)
    for number, columns in enumerate(batches):
        padded = []
        for at, (name, values) in enumerate(zip(names, columns, strict=True)):
            texts = [printable(name), *_rounded(values, name)]
            is_numeric[at] |= any(type(value) in (int, float) and value == value for value in values)
            widths[at], cells = _padded(texts, widths[at], str.rjust if is_numeric[at] else str.ljust)
            padded.append(cells)
        if bar:
            padded.append(["", *_bars(columns[names.index(bar)])])
        lines = [f"{'  '.join(cells).rstrip()}\n" for cells in zip(*padded, strict=True)]
        yield from lines[1:] if number else lines


def _rounded(values: Sequence[Any], name: str) -> list[str]:
    form = ".1%" if name == "share" else ".6g"
    types = set(map(type, values))
    if types == {float}:
        return ["" if value != value else format(value, form) for value in values]
    if types == {str}:
        return list(map(printable, values))
    from pmmlfi.tables.spelling import spelled

    return [
        format(value, form) if isinstance(value, float) and value == value else printable(spelled(value))
        for value in values
    ]


def _padded(texts: list[str], least: int, pad: Callable[[str, int], str]) -> tuple[int, list[str]]:
    """The column's width, and its cells."""
    if all(map(str.isascii, texts)):
        width = max(least, *map(len, texts))
        return width, [pad(text, width) for text in texts]
    from rich.cells import cell_len

    width = max(least, *map(cell_len, texts))
    return width, [pad(text, width + len(text) - cell_len(text)) for text in texts]


def _bars(values: Sequence[float]) -> list[str]:
    block = "█" if "utf" in (sys.stdout.encoding or "").lower() else "#"
    longest = max((value for value in values if value > 0), default=1)
    return [block * round(_BAR_WIDTH * value / longest) if value > 0 else "" for value in values]
