"""All that the commands print: tables on stdout or to a file, notes and progress on stderr."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain
from typing import TYPE_CHECKING, Any

import click

from pmmlfi.errors import DataError, printable
from pmmlfi.files import STANDARD_STREAM
from pmmlfi.flags import with_flags

from .aligned import Columns, aligned_lines

if TYPE_CHECKING:
    import pandas as pd
    from rich.progress import Progress

FOUND_ERRORS = 1
BAD_INPUT = 2

Rows = Iterable[Sequence[Any]]


def tell(message: str) -> None:
    click.echo(printable(with_flags(message)), file=sys.stderr)


def write_table(columns: Sequence[str], rows: Rows, style: str, bar: str | None = None) -> None:
    """Print rows as an aligned table, CSV or JSON. `bar` names the column to draw."""
    if "message" in columns:
        at = columns.index("message")
        rows = ([*row[:at], with_flags(row[at]), *row[at + 1 :]] for row in rows)
    with _stdout(utf8=style != "table"):
        if style == "csv":
            sys.stdout.writelines(_csv_lines(columns, rows))
        elif style == "json":
            sys.stdout.writelines(_json_lines(columns, rows))
        else:
            by_column = list(zip(*rows, strict=True)) or [() for _ in columns]
            sys.stdout.writelines(aligned_lines(columns, [by_column], bar))


def write_frame(frame: pd.DataFrame, style: str | None, output: str | None = None) -> None:
    write_frames([frame], style, output)


def write_frames(frames: Iterable[pd.DataFrame], style: str | None, output: str | None = None) -> None:
    """Print batches of rows as they come, or write them to `output`, whose name can tell the format."""
    from pmmlfi.tables import writing

    form = _format(style, output)
    if output not in (None, STANDARD_STREAM):
        writing.write_frames(frames, str(output), form)
        return
    with _stdout(utf8=form != "table"):
        if form != "table":
            writing.write_to(sys.stdout.buffer, frames, form)
            return
        first = next(rest := iter(frames))
        batches = map(_columns_of, writing.pieces(chain([first], rest), fewest_rows=1))
        sys.stdout.writelines(aligned_lines(list(map(str, first.columns)), batches))


def write_lines(lines: Iterable[str]) -> None:
    with _stdout(utf8=False):
        sys.stdout.writelines(f"{printable(line)}\n" for line in lines)


def finish(failures: Mapping[str, str], *, found_errors: bool = False) -> None:
    """End a command over many files, once the results of the readable ones are out."""
    for message in dict.fromkeys(failures.values()):
        tell(f"Error: {message}")
    if failures or found_errors:
        raise click.exceptions.Exit(BAD_INPUT if failures else FOUND_ERRORS)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None] | None]:
    """A callback for the fraction done, which draws a bar on a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    with _progress() as bar:
        task = bar.add_task(label, total=1)
        yield lambda done: bar.update(task, completed=done)


def counted(frames: Iterable[pd.DataFrame], label: str, output: str | None) -> Generator[pd.DataFrame]:
    """The frames, with their rows counted on a terminal that they are not printed to."""
    if not sys.stderr.isatty() or (output in (None, STANDARD_STREAM) and sys.stdout.isatty()):
        yield from frames
        return
    with _progress() as bar:
        task, rows = bar.add_task(label, total=None), 0
        for frame in frames:
            rows += len(frame)
            bar.update(task, description=f"{label}: {rows:,} rows")
            yield frame


def _progress() -> Progress:
    from rich.console import Console
    from rich.progress import Progress

    return Progress(console=Console(stderr=True, soft_wrap=True), transient=True, redirect_stdout=False)


def _format(style: str | None, output: str | None) -> str:
    """An aligned table is for the eye, so a file gets CSV instead."""
    from pmmlfi.tables.writing import format_of

    if output is None:
        return style or "table"
    asked = None if style == "table" else style
    named = format_of(output)
    if asked and named and asked != named:
        raise click.UsageError(f"--format {asked} does not go with the name {output}.")
    return asked or named or "csv"


def _columns_of(frame: pd.DataFrame) -> Columns:
    from pmmlfi.tables.writing import plain_cells

    return [each.tolist() if each.dtype == float else plain_cells(each) for _, each in frame.items()]


def _csv_lines(columns: Sequence[str], rows: Rows) -> Iterator[str]:
    from pmmlfi.tables.spelling import csv_cell

    text_cell = lru_cache(maxsize=2**15)(csv_cell)  # names repeat
    for row in chain([columns], rows):
        cells = (text_cell(value) if type(value) is str else csv_cell(value) for value in row)
        yield (",".join(cells) or '""') + "\n"


def _json_lines(columns: Sequence[str], rows: Rows) -> Iterator[str]:
    from pmmlfi.tables.spelling import json_cell

    keys = [f"{json_cell(name)}: " for name in columns]
    opening = "["
    for row in rows:
        cells = ", ".join(key + json_cell(value) for key, value in zip(keys, row, strict=True))
        yield f"{opening}\n  {{{cells}}}"
        opening = ","
    yield "[]\n" if opening == "[" else "\n]\n"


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
