"""The decimal mark, for cells that have two readings.

It comes from the whole table, which is read again if need be, so a cell reads the same in any batch.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa

from pmmlfi.errors import DataError
from pmmlfi.tables.arrow_types import is_numeric, is_text
from pmmlfi.tables.batches import batches_of, head
from pmmlfi.tables.cells import decimal_marks, has_two_readings, is_missing, parse_number
from pmmlfi.tables.table import Table

POINT, COMMA = {"."}, {","}


def early_marks(table: Table, index: int) -> set[str]:
    """The decimal marks that the first rows prove: in this column, or else in the other numeric ones."""

    def in_column(column: int) -> set[str]:
        return table.reader.once(
            ("early marks", column), lambda: decimal_marks(_texts_in(head(table), column))
        )

    def in_table() -> set[str]:
        proving = [column for column in range(len(table.header)) if in_column(column)]
        numeric = (each for each in proving if _are_numbers(_texts_in(head(table), each)))
        return set().union(*map(in_column, numeric))

    return in_column(index) or table.reader.once("early marks", in_table)


def marks_for(table: Table, index: int, texts: list[str]) -> set[str]:
    """The decimal marks by which to read some cells of a column."""
    early = early_marks(table, index)
    if early:
        if not decimal_marks(texts) <= early:
            table.reader.once(("mixed marks", index), lambda: _refuse_two_readings(table, index))
        return early
    if not any(map(has_two_readings, texts)):
        return set()
    marks = table.reader.once(("marks", index), lambda: decimal_marks(all_texts(table, index)))
    return marks if marks or table.reader.assumes_decimal_point else POINT | COMMA


def _refuse_two_readings(table: Table, index: int) -> None:
    """A column has both marks, so a cell such as 1.234 cannot be read by those of the first rows."""
    for batch in batches_of(table.reader, [index]):
        with batch.refusing(index):
            for text in filter(has_two_readings, _texts_in(batch, index)):
                parse_number(text, POINT | COMMA)


def _are_numbers(texts: list[str]) -> bool:
    return all(
        is_missing(text) or has_two_readings(text) or parse_number(text, POINT) is not None for text in texts
    )


def all_texts(table: Table, index: int) -> Iterator[str]:
    """A column's texts in the whole table, of which this one may be a batch."""
    for batch in batches_of(table.reader, [index]):
        yield from _texts_in(batch, index)


def _texts_in(table: Table, index: int) -> list[str]:
    column = table.columns[index]
    if isinstance(column, list):
        return texts_among(column)
    if isinstance(column, pd.Series):
        return texts_among(column.tolist()) if column.dtype.kind == "O" else []
    if is_text(column.type):
        return list(filter(None, column.to_numpy()))
    if pa.types.is_nested(column.type) or is_numeric(column.type):
        return []
    with suppress(DataError, OverflowError):  # a column that is asked for says why it cannot be read
        return texts_among(table.column(index).unique().to_pylist())
    return []


def texts_among(cells: list[Any]) -> list[str]:
    return [cell for cell in cells if isinstance(cell, str)]
