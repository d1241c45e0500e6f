"""From a column's cells to numbers and dates. A cell reads the same whichever batch it is in.

Where a cell has two readings, the first rows of the whole table decide, or else the rest of its column.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import date, datetime, time
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pmmlfi.arrays import Bools, Floats, Ints
from pmmlfi.errors import DataError
from pmmlfi.tables.arrow_types import is_numeric, is_text
from pmmlfi.tables.batches import batches_of, cells_at, head
from pmmlfi.tables.cells import (
    AmbiguousCellError,
    decimal_marks,
    has_two_readings,
    is_missing,
    parse_number,
    unguard,
)
from pmmlfi.tables.table import Cells, Table

Finding = TypeVar("Finding")

_POINT, _COMMA = {"."}, {","}
_USUALLY_MISSING = pa.array(["", "NA"])
# What Arrow can convert, by the decimal mark. Where that is in doubt, whole numbers only.
_PLAIN = {mark: rf"^[+-]?\d+({mark}\d+)?([eE][+-]?\d+)?$" for mark in (r"\.", ",")}
_WHOLE = r"^[+-]?\d+$"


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
    column = table.column(index)
    if (values := _typed_numbers(column)) is not None:
        return Numbers(values)

    def read(rest: Distinct, marks: set[str]) -> Numbers:
        with refusing(table, index):
            found = [_number(cell, marks, missing_texts, words or {}) for cell in rest.cells]
        is_other = np.array([each is None for each in found])
        return Numbers(
            np.array(found, dtype=float)[rest.codes], is_other[rest.codes] if is_other.any() else None
        )

    texts = _as_text(column)
    if texts is None:
        cells = distinct(table, index)
        return read(cells, _marks_for(table, index, _strings(cells.cells)))
    if missing_texts:
        texts = pc.if_else(pc.is_in(texts, pa.array(list(missing_texts))), None, texts)
    values, is_rest = _plain_numbers(texts, _early_marks(table, index))
    if is_rest is None:
        return Numbers(values)
    cells = _distinct(texts.filter(is_rest))
    rest = read(cells, _marks_for(table, index, _strings(cells.cells)))
    values = values.copy()
    values[is_rest] = rest.values
    if rest.is_other is None:
        return Numbers(values)
    is_other = np.zeros(len(values), dtype=bool)
    is_other[is_rest] = rest.is_other
    return Numbers(values, is_other)


def moments(table: Table, index: int, cells: list[Any], *, needs_date: bool = True) -> list[datetime | None]:
    """The date and time of some of a column's cells; None for one that has none."""
    from pmmlfi.tables import dates

    day_first = None
    if any(map(dates.has_two_orders, _strings(cells))):
        day_first = _once(table, "order", index, lambda: dates.is_day_first(_all_texts(table, index)))

    def read(cell: Any) -> datetime | None:
        if isinstance(cell, str):
            return dates.parse_moment(cell, day_first, needs_date=needs_date)
        if isinstance(cell, datetime):
            return cell
        if isinstance(cell, date):
            return datetime.combine(cell, time())
        return datetime.combine(dates.EPOCH, cell) if isinstance(cell, time) else None

    with refusing(table, index):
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


@contextmanager
def refusing(table: Table, index: int) -> Iterator[None]:
    """Give an ambiguous cell its file, line and column."""
    try:
        yield
    except AmbiguousCellError as error:
        raise table.refusal(index, error) from None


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
        if column.dtype.kind not in "biuf":
            return None
        if isinstance(column.dtype, np.dtype):
            return column.to_numpy().astype(np.float64, copy=False)
        return column.to_numpy(np.float64, na_value=np.nan)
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
    if marks == _POINT:
        with suppress(pa.ArrowInvalid):
            return texts.cast(pa.float64()).to_numpy(), None
    texts = pc.if_else(pc.is_in(texts, _USUALLY_MISSING), None, texts)
    if marks == _POINT:
        with suppress(pa.ArrowInvalid):
            return texts.cast(pa.float64()).to_numpy(), None
    pattern = _PLAIN[r"\."] if marks == _POINT else _PLAIN[","] if marks == _COMMA else _WHOLE
    is_plain = pc.match_substring_regex(texts, pattern).fill_null(True)
    plain = pc.if_else(is_plain, texts, None)
    if marks == _COMMA:
        plain = pc.replace_substring(plain, ",", ".")
    is_rest = ~is_plain.to_numpy()
    return plain.cast(pa.float64()).to_numpy(), is_rest if is_rest.any() else None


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


def _early_marks(table: Table, index: int) -> set[str]:
    """The decimal marks that the first rows prove: in this column, or else in the other numeric ones."""

    def in_column(column: int) -> set[str]:
        return _once(table, "early marks", column, lambda: decimal_marks(_texts_in(head(table), column)))

    def in_table() -> set[str]:
        proving = [column for column in range(len(table.header)) if in_column(column)]
        numeric = (each for each in proving if _are_numbers(_texts_in(head(table), each)))
        return set().union(*map(in_column, numeric))

    return in_column(index) or _once(table, "early marks", None, in_table)


def _marks_for(table: Table, index: int, texts: list[str]) -> set[str]:
    """The decimal marks by which to read some cells of a column."""
    early = _early_marks(table, index)
    if early and decimal_marks(texts) <= early:
        return early
    if not early and not any(map(has_two_readings, texts)):
        return early
    if early:
        _once(table, "mixed marks", index, lambda: _refuse_two_readings(table, index))
        return early
    marks = _once(table, "marks", index, lambda: decimal_marks(_all_texts(table, index)))
    assumes_point = table.reader is None or table.reader.assumes_decimal_point
    return marks if marks or assumes_point else _POINT | _COMMA


def _refuse_two_readings(table: Table, index: int) -> None:
    """A column has both marks, so a cell such as 1.234 cannot be read by those of the first rows."""
    for batch in _all_batches(table, index):
        with refusing(batch, index):
            for text in filter(has_two_readings, _texts_in(batch, index)):
                parse_number(text, _POINT | _COMMA)


def _are_numbers(texts: list[str]) -> bool:
    return all(
        is_missing(text) or has_two_readings(text) or parse_number(text, _POINT) is not None for text in texts
    )


def _once(table: Table, question: str, index: int | None, answer: Callable[[], Finding]) -> Finding:
    findings = {} if table.reader is None else table.reader.findings
    if (question, index) not in findings:
        findings[question, index] = answer()
    found: Finding = findings[question, index]
    return found


def _all_batches(table: Table, index: int) -> Iterator[Table]:
    return iter([table]) if table.reader is None else batches_of(table.reader, [index])


def _all_texts(table: Table, index: int) -> Iterator[str]:
    for batch in _all_batches(table, index):
        yield from _texts_in(batch, index)


def _texts_in(table: Table, index: int) -> list[str]:
    column = table.columns[index]
    if isinstance(column, list):
        return _strings(column)
    if isinstance(column, pd.Series):
        return _strings(column.tolist()) if column.dtype.kind == "O" else []
    if pa.types.is_nested(column.type) or is_numeric(column.type):
        return []
    with suppress(DataError, OverflowError):  # a column that is asked for says why it cannot be read
        return _strings(table.column(index).unique().to_pylist())
    return []


def _strings(cells: list[Any]) -> list[str]:
    return [cell for cell in cells if isinstance(cell, str)]
