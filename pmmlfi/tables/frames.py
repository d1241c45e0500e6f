"""A table that no model describes, with each column's type found from its cells."""

from typing import Any

import pandas as pd

from pmmlfi.tables.cells import (
    AmbiguousCellError,
    decimal_marks,
    is_missing,
    parse_number,
    plain_category,
    unguard,
)
from pmmlfi.tables.dates import parse_moments
from pmmlfi.tables.table import Table, marks_in

_INDEX_HEADERS = ("", "Unnamed: 0", "__index_level_0__")


def as_frame(table: Table) -> pd.DataFrame:
    """Without a saved index and empty rows."""
    series = {
        name: table.series(table.require(name)) for name in table.header if name.strip() not in _INDEX_HEADERS
    }
    marks = marks_in(series.values())
    frame = pd.DataFrame({name: _typed(table, name, each, marks) for name, each in series.items()})
    return frame.dropna(how="all")


def _typed(table: Table, name: str, column: pd.Series, table_marks: set[str]) -> Any:
    codes, distinct = pd.factorize(column)
    if column.dtype.kind != "O" or not all(isinstance(cell, str) for cell in distinct):
        return column.array
    texts = [cell for cell in distinct if not is_missing(cell)]
    try:
        values = _numbers(texts, decimal_marks(texts) or table_marks) or _moments(texts) or _categories(texts)
    except AmbiguousCellError as error:
        raise table.refusal(table.require(name), error) from None
    by_text = dict(zip(texts, values, strict=True))
    return pd.Series([*map(by_text.get, distinct), None]).array.take(codes)


def _numbers(texts: list[str], marks: set[str]) -> list[Any]:
    numbers = [parse_number(text, marks) for text in texts]
    if 0 < numbers.count(None) < len(numbers) / 10:
        raise AmbiguousCellError(
            texts[numbers.index(None)], "is not a number, as the column's other cells are."
        )
    return [] if None in numbers else numbers


def _moments(texts: list[str]) -> list[Any]:
    # Reading is slow, so the first text says whether it is worth it.
    if not (texts and any(map(str.isdigit, texts[0])) and len(texts[0]) >= len("1/1/26")):
        return []
    moments = (
        parse_moments(texts, needs_date=True)
        if texts[0][0].isdigit() or parse_moments(texts[:1], needs_date=True)[0]
        else [None]
    )
    return [] if None in moments else moments


def _categories(texts: list[str]) -> list[Any]:
    """Spellings of one category all become the first."""
    first: dict[str, str] = {}
    return [first.setdefault(plain_category(text), unguard(text).strip()) for text in texts]
