"""A table that no model describes, with each column's type found from its cells."""

from typing import Any

import numpy as np
import pandas as pd

from pmmlfi.tables.cells import AmbiguousCellError, is_missing, plain_category, unguard
from pmmlfi.tables.columns import distinct, moments, numbers
from pmmlfi.tables.table import Table

_INDEX_HEADERS = ("", "Unnamed: 0", "__index_level_0__")
# A column in which fewer of the distinct cells are text is one of numbers, with a mistake in it.
_FEW = 0.1


def is_saved_index(name: str) -> bool:
    """Whether a header is one that pandas or R gives the rows' own labels."""
    return name.strip() in _INDEX_HEADERS


def as_frame(table: Table) -> pd.DataFrame:
    """Without a saved index and empty rows."""
    indices = {name: table.require(name) for name in table.header if not is_saved_index(name)}
    table.load(indices.values())
    return pd.DataFrame({name: typed_column(table, at) for name, at in indices.items()}).dropna(how="all")


def typed_column(table: Table, index: int) -> Any:
    """As an array of numbers if all cells are numbers, else of dates if all are, else of categories."""
    if (series := table.series(index)).dtype.kind != "O":
        return series.array
    cells, codes = distinct(table, index)
    known = [cell for cell in cells[:-1] if not (isinstance(cell, str) and is_missing(cell))]
    values, is_other = numbers(table, index)
    if is_other is None:
        return values
    if len(np.unique(codes[is_other])) < _FEW * len(known):
        with table.refusing(index):
            cell = cells[codes[is_other.argmax()]]
            raise AmbiguousCellError(str(cell), "is not a number, as the column's other cells are.", cell)
    typed = dict(zip(known, _moments(table, index, known) or _categories(known), strict=True))
    return pd.Series(list(map(typed.get, cells))).array.take(codes)


def _moments(table: Table, index: int, cells: list[Any]) -> list[Any]:
    """Empty unless all are dates. Reading them is slow, so the first cell says whether it is worth it."""
    first = str(cells[0])
    if len(first) < len("1/1/26") or not any(map(str.isdigit, first)):
        return []
    if moments(table, index, cells[:1]) == [None]:
        return []
    found = moments(table, index, cells)
    return [] if None in found else found


def _categories(cells: list[Any]) -> list[str]:
    """Spellings of one category all become the first."""
    first: dict[str, str] = {}
    return [first.setdefault(plain_category(text), unguard(text).strip()) for text in map(str, cells)]
