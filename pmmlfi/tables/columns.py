"""From a column's cells to numbers and dates, by the conventions of its whole table."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pmmlfi.arrays import Bools, Floats, Ints
from pmmlfi.errors import DataError
from pmmlfi.tables.arrow_types import is_numeric, is_text
from pmmlfi.tables.batches import cells_at
from pmmlfi.tables.cells import parse_number, unguard
from pmmlfi.tables.conventions import COMMA, POINT, all_texts, early_marks, marks_for, texts_among
from pmmlfi.tables.memory import FrameColumns
from pmmlfi.tables.table import Cells, Table

_USUALLY_MISSING = pa.array(["", "NA"])
# What Arrow can convert, by the decimal mark. Where that is in doubt, whole numbers only.
_PLAIN = {mark: rf"^[+-]?\d+([{mark}]\d+)?([eE][+-]?\d+)?$" for mark in ".,"}
_WHOLE = r"^[+-]?\d+$"
_TO_FLOAT = pc.CastOptions(pa.float64())


class Distinct(NamedTuple):
    """A column's distinct cells, and each row's position among them. The last is None, for nulls."""

    cells: list[Any]
    codes: Ints


class Numbers(NamedTuple):
    """NaN where a cell is missing or is no number. `is_other` marks the latter, if there are any."""

    values: Floats
    is_other: Bools | None = None


def distinct(table: Table, index: int) -> Distinct:
    try:
        return _distinct(table.column(index))
    except (TypeError, OverflowError, pa.ArrowException) as error:
        raise DataError(
            f"{table.name}, column {table.header[index]!r}: its cells are not plain values: {error}."
        ) from error


def numbers(
    table: Table, index: int, missing_texts: Collection[str] = (), words: Mapping[str, float] | None = None
) -> Numbers:
    """`words` are further spellings of numbers, in lower case."""
    if isinstance(table.columns, FrameColumns) and (values := table.columns.floats(index)) is not None:
        return Numbers(values)
    column = table.column(index)
    texts = _as_text(column)
    if texts is None:
        if (values := _typed_numbers(column)) is not None:
            return Numbers(values)
        return _spelled_numbers(table, index, distinct(table, index), missing_texts, words or {})
    if missing_texts:
        texts = pc.if_else(pc.is_in(texts, pa.array(list(missing_texts))), None, texts)
    values, is_rest = _plain_numbers(texts, early_marks(table, index))
    if is_rest is None:
        return Numbers(values)
    rest = _spelled_numbers(table, index, _distinct(texts.filter(is_rest)), missing_texts, words or {})
    values, is_other = values.copy(), np.zeros(len(values), dtype=bool)
    values[is_rest] = rest.values
    if rest.is_other is None:
        return Numbers(values)
    is_other[is_rest] = rest.is_other
    return Numbers(values, is_other)


def moments(table: Table, index: int, cells: list[Any], *, needs_date: bool = True) -> list[datetime | None]:
    """The date and time of some of a column's cells; None for one that has none."""
    from pmmlfi.tables import dates

    day_first = None
    if any(map(dates.has_two_orders, texts_among(cells))):
        day_first = table.reader.once(("order", index), lambda: dates.is_day_first(all_texts(table, index)))

    def read(cell: Any) -> datetime | None:
        if isinstance(cell, str):
            return dates.parse_moment(cell, day_first, needs_date=needs_date)
        if isinstance(cell, datetime):
            return cell
        if isinstance(cell, date):
            return datetime.combine(cell, time())
        return datetime.combine(dates.EPOCH, cell) if isinstance(cell, time) else None

    with table.refusing(index):
        return list(map(read, cells))


def copied_column(table: Table, index: int, rows: Ints) -> pd.Series[Any]:
    """Some rows of a column, to be written out again. An id such as `007` stays that text."""
    column, name = cells_at(table.column(index), rows), table.header[index]
    if isinstance(column, pd.Series):
        return column.reset_index(drop=True).rename(name)
    if isinstance(column, list):
        cells = [unguard(cell) or None if isinstance(cell, str) else cell for cell in column]
        return pd.Series(cells, name=name, dtype=object)
    if is_text(column.type) and pc.any(pc.starts_with(column, "'")).as_py():
        column = pa.chunked_array([[cell and unguard(cell) for cell in column.to_pylist()]], column.type)
    return pd.Series(pd.arrays.ArrowExtensionArray(column), name=name)


def _distinct(column: Cells) -> Distinct:
    if isinstance(column, list | pd.Series):
        codes, cells = pd.factorize(pd.Series(column, dtype=object) if isinstance(column, list) else column)
        return Distinct([*cells, None], codes)
    if column.null_count == len(column):
        return Distinct([None], np.full(len(column), -1))
    if pa.types.is_floating(column.type):
        return _distinct(column.to_pandas())  # for which NaN is null
    encoded = column.dictionary_encode().combine_chunks()
    return Distinct([*encoded.dictionary.to_pylist(), None], encoded.indices.fill_null(-1).to_numpy())


def _typed_numbers(column: Cells) -> Floats | None:
    """The values of a column that already holds numbers."""
    if isinstance(column, pd.Series):
        return column.to_numpy(np.float64, na_value=np.nan) if column.dtype.kind in "biuf" else None
    if isinstance(column, list) or not (is_numeric(column.type) or pa.types.is_decimal(column.type)):
        return None
    if pa.types.is_decimal(column.type):  # by way of its digits, each becomes the nearest double
        column = column.cast(pa.string())
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy())


def _as_text(column: Cells) -> pa.ChunkedArray | None:
    """None unless every cell is a text or null."""
    if not isinstance(column, list | pd.Series):
        return column if is_text(column.type) else None
    if pd.api.types.infer_dtype(column, skipna=True) != "string":
        return None
    with suppress(pa.ArrowException, UnicodeError):
        return pa.chunked_array(pa.array(column, from_pandas=True))
    return None


def _plain_numbers(texts: pa.ChunkedArray, marks: set[str]) -> tuple[Floats, Bools | None]:
    """The numbers that Arrow can convert, and where the rest are, if there are any."""
    if (values := _all_plain(texts, marks)) is not None:
        return values, None
    texts = pc.if_else(pc.is_in(texts, _USUALLY_MISSING), None, texts)
    if (values := _all_plain(texts, marks)) is not None:
        return values, None
    pattern = _PLAIN.get("".join(marks), _WHOLE)
    is_plain = pc.match_substring_regex(texts, pattern).fill_null(True)
    plain = pc.if_else(is_plain, texts, None)
    if marks == COMMA:
        plain = pc.replace_substring(plain, ",", ".")
    is_rest = ~is_plain.to_numpy()
    return plain.cast(pa.float64()).to_numpy(), is_rest if is_rest.any() else None


def _all_plain(texts: pa.ChunkedArray, marks: set[str]) -> Floats | None:
    """The usual case, which needs no pattern: every cell converts, and none is in doubt."""
    if marks == POINT or pc.all(pc.ascii_is_decimal(texts)).as_py():
        with suppress(pa.ArrowInvalid):
            return np.asarray(pc.cast(texts, options=_TO_FLOAT).to_numpy())
    return None


def _spelled_numbers(
    table: Table, index: int, column: Distinct, missing_texts: Collection[str], words: Mapping[str, float]
) -> Numbers:
    """Cell by cell, in any spelling."""
    marks = marks_for(table, index, texts_among(column.cells))
    with table.refusing(index):
        found = [_number(cell, marks, missing_texts, words) for cell in column.cells]
    is_other = np.array([each is None for each in found])[column.codes]
    return Numbers(np.array(found, dtype=float)[column.codes], is_other if is_other.any() else None)


def _number(
    cell: Any, marks: set[str], missing_texts: Collection[str], words: Mapping[str, float]
) -> float | None:
    if cell is None or cell in missing_texts:
        return np.nan
    if isinstance(cell, str):
        word = cell.strip().lower()
        return words[word] if word in words else parse_number(cell, marks)
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return None
