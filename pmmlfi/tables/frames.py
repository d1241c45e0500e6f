"""A table that no model describes, with each column's type found from its cells."""

from typing import Any

import numpy as np
import pandas as pd

from pmmlfi.errors import DataError
from pmmlfi.tables.cells import AmbiguousCellError, decimal_marks, is_missing, parse_number, unguard
from pmmlfi.tables.dates import parse_moments
from pmmlfi.tables.table import Table

_INDEX_HEADERS = ("", "Unnamed: 0", "__index_level_0__")


def as_frame(table: Table) -> pd.DataFrame:
    """Without a saved index and empty rows."""
    series = {
        name: table.series(table.require(name)) for name in table.header if name.strip() not in _INDEX_HEADERS
    }
    heads = (cell for each in series.values() if each.dtype.kind == "O" for cell in each.head(1000))
    marks = decimal_marks(cell for cell in heads if isinstance(cell, str))
    frame = pd.DataFrame({name: _typed(table, name, each, marks) for name, each in series.items()})
    return frame.dropna(how="all")


def _typed(table: Table, name: str, column: pd.Series, table_marks: set[str]) -> Any:
    codes, distinct = pd.factorize(column)
    if column.dtype.kind != "O" or not all(isinstance(cell, str) for cell in distinct):
        return column.array
    texts = [cell for cell in distinct if not is_missing(cell)]
    marks = decimal_marks(texts) or table_marks
    try:
        values: list[Any] = [parse_number(text, marks) for text in texts]
        if None in values:
            is_dated = None not in parse_moments(texts[:1] * (not texts[0][:1].isdigit()), needs_date=True)
            values = parse_moments(texts, needs_date=True) if is_dated else [None]
    except AmbiguousCellError as error:
        raise DataError(
            f"{table.place(int(np.argmax(column == error.text)))}, column {name!r}: {error}"
        ) from None
    if None in values:
        values = [unguard(text).strip() for text in texts]
    by_text = dict(zip(texts, values, strict=True))
    return pd.Series([*map(by_text.get, distinct), None]).array.take(codes)
