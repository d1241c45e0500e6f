"""Rows of empty cells: records with no known value, or what a spreadsheet padded a table with."""

from collections.abc import Collection

import numpy as np
import pyarrow.compute as pc

from pmmlfi.arrays import Bools, Ints
from pmmlfi.tables.arrow_types import is_text
from pmmlfi.tables.batches import cells_at, head
from pmmlfi.tables.table import Cells, Table


def padding_rows(table: Table, inputs: Collection[int]) -> Bools:
    """The blank rows of a file that has a key: a column, such as an id, that is no input and has no gaps.

    The file's first rows decide that, so that it holds for every batch.
    """
    if table.is_file and (is_blank := blank_rows(table)).any():
        first = head(table)
        filled = np.flatnonzero(~blank_rows(first))
        others = (index for index in range(len(table.header)) if index not in inputs)
        if any(not _is_empty(first.columns[index], filled).any() for index in others):
            return is_blank
    return np.zeros(len(table), dtype=bool)


def blank_rows(table: Table) -> Bools:
    """Where every cell is empty. Columns that are not yet read are read only if they can matter."""
    loaded = table.loaded()
    rest = sorted(set(range(len(table.header))).difference(loaded))
    candidates = np.arange(len(table))
    is_blank = np.zeros(len(table), dtype=bool)
    for group in (loaded, rest[:1], rest[1:]):  # one more column, such as an id, mostly settles it
        table.load(group)
        for index in group:
            candidates = candidates[_is_empty(table.columns[index], candidates)]
            if not len(candidates):
                return is_blank
    is_blank[candidates] = True
    return is_blank


def _is_empty(column: Cells, rows: Ints) -> Bools:
    """For some rows, in order, whether the cell is null or an empty text."""
    cells = column if len(rows) == len(column) else cells_at(column, rows)
    if isinstance(cells, list):
        return np.array([cell is None or cell == "" for cell in cells], dtype=bool)
    if hasattr(cells, "iloc"):
        is_null = cells.isna() if cells.dtype.kind != "O" else cells.isna() | (cells == "")
        return np.asarray(is_null.to_numpy(bool, na_value=True))
    is_null = pc.equal(cells, "").fill_null(True) if is_text(cells.type) else cells.is_null(nan_is_null=True)
    return np.asarray(is_null.to_numpy(zero_copy_only=False))
