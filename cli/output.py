"""All that the commands print: tables on stdout, notes and progress on stderr."""

import io
import math
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain
from typing import TYPE_CHECKING, Any

import click

from pmmlfi.errors import DataError

from .flags import with_flags

if TYPE_CHECKING:
    import pandas as pd

FOUND_ERRORS = 1
BAD_INPUT = 2

_BAR_WIDTH = 24
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")
_NEEDS_QUOTES = re.compile(r'^ |[",\r\n]')

Rows = Iterable[Sequence[Any]]


def tell(message: str) -> None:
    click.echo(_printable(with_flags(message)), err=True)


def write_table(columns: Sequence[str], rows: Rows, style: str, bar: str | None = None) -> None:
    """Print rows as an aligned table, CSV or JSON. `bar` names the column to draw."""
    with _stdout(utf8=style != "table"):
        if style == "csv":
            _write_csv(columns, rows)
        elif style == "json":
            _write_json(columns, rows)
        else:
            sys.stdout.writelines(f"{line}\n" for line in _aligned(columns, list(rows), bar))


def write_frame(frame: "pd.DataFrame", style: str) -> None:
    def rows() -> Any:
        for start in range(0, len(frame), 2**14):  # as Python objects, all rows at once would be large
            chunk = frame.iloc[start : start + 2**14]
            columns = [
                each if each.dtype == float else each.astype(object).where(each.notna(), None)
                for _, each in chunk.items()
            ]
            yield from zip(*(each.tolist() for each in columns), strict=True)

    write_table(list(frame.columns), rows(), style)


def write_lines(lines: Iterable[str]) -> None:
    with _stdout(utf8=False):
        sys.stdout.writelines(f"{_printable(line)}\n" for line in lines)


def finish(failures: Mapping[str, str], *, found_errors: bool = False) -> None:
    """End a command over many files, once the results of the readable ones are out."""
    for message in dict.fromkeys(failures.values()):
        tell(f"Error: {message}")
    click.get_current_context().exit(BAD_INPUT if failures else FOUND_ERRORS if found_errors else 0)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None] | None]:
    """A callback for the fraction done, which draws a bar on a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=1)
        yield lambda done: bar.update(task, completed=done)


@contextmanager
def _stdout(*, utf8: bool) -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Containers often set PYTHONUNBUFFERED, which would cost a system call for each row.
        sys.stdout.reconfigure(encoding="utf-8" if utf8 else None, errors="replace", write_through=False)
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        # What is still buffered must go somewhere, or Python complains at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise DataError(f"The output cannot be written: {error.strerror}.") from error


def _write_csv(columns: Sequence[str], rows: Rows) -> None:
    from pmmlfi.tables.cells import guard

    # Not the csv module, which leaves a carriage return and a leading space unquoted.
    @lru_cache(maxsize=2**15)
    def quoted(text: str) -> str:
        text = guard(text)
        return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text

    def cell(value: Any) -> str:
        if type(value) is float:
            return repr(value) if value == value else ""
        return quoted(_spelled(value))

    sys.stdout.writelines((",".join(map(cell, row)) or '""') + "\n" for row in chain([columns], rows))


def _write_json(columns: Sequence[str], rows: Rows) -> None:
    import json

    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    opening = "["
    for row in rows:
        cells = (None if isinstance(value, float) and not math.isfinite(value) else value for value in row)
        sys.stdout.write(f"{opening}\n  {encode(dict(zip(columns, cells, strict=True)))}")
        opening = ","
    sys.stdout.write("[]\n" if opening == "[" else "\n]\n")


def _aligned(columns: Sequence[str], rows: Sequence[Sequence[Any]], bar: str | None) -> Iterator[str]:
    padded = []
    for index, name in enumerate(columns):
        values = [row[index] for row in rows]
        texts = [_printable(name), *(_rounded(value, name) for value in values)]
        is_numeric = any(type(value) in (int, float) and value == value for value in values)
        width = max(map(len, texts))
        padded.append([text.rjust(width) if is_numeric else text.ljust(width) for text in texts])
    if bar:
        padded.append(["", *_bars([row[columns.index(bar)] for row in rows])])
    return ("  ".join(cells).rstrip() for cells in zip(*padded, strict=True))


def _bars(values: Sequence[float]) -> list[str]:
    block = "█" if "utf" in (sys.stdout.encoding or "").lower() else "#"
    longest = max((value for value in values if value > 0), default=1)
    return [block * round(_BAR_WIDTH * value / longest) if value > 0 else "" for value in values]


def _rounded(value: Any, column: str) -> str:
    if not isinstance(value, float):
        return _printable(_spelled(value))
    return "" if value != value else f"{value:.1%}" if column == "share" else f"{value:.6g}"


def _spelled(value: Any) -> str:
    if isinstance(value, bool | list):
        import json

        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


def _printable(text: str) -> str:
    """A name in a file must not be able to steer the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)
