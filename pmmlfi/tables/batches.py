"""Putting batches together: all their rows, or the first few."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import TYPE_CHECKING

from pmmlfi.errors import DataError, UnsupportedError
from pmmlfi.files import GIB
from pmmlfi.tables.content import MAX_BYTES
from pmmlfi.tables.table import Cells, Reader, Table

if TYPE_CHECKING:
    from pmmlfi.arrays import Ints

# A batch holds about this many bytes, or in a wide table more, so that the work per column is worth it.
BATCH_BYTES = 2**22
_COLUMNS_PER_BATCH = 256
_MOST_GROWTH = 32
# Compressed content is measured once this much of it is held, so that a bomb costs no more.
_TRUSTED_BYTES = 2**27
# How many rows settle what one batch cannot tell, such as the decimal mark.
HEAD_ROWS = 100
_BYTES_PER_CELL = 16  # about


def batches_of(reader: Reader, indices: Sequence[int], size: int | None = None) -> Iterator[Table]:
    """One batch at least, though it may have no rows."""
    growth = min(1 + len(reader.header) // _COLUMNS_PER_BATCH, _MOST_GROWTH)
    batches = reader.batches(indices, size or BATCH_BYTES * growth)
    yield next(batches, Table(reader.name, reader.header, [[] for _ in reader.header], [], reader))
    yield from batches


def all_rows(reader: Reader, indices: Sequence[int]) -> Table:
    held, size = [], 0
    for batch in batches_of(reader, indices):
        held.append(_with_columns(batch, {index: batch.columns[index] for index in indices}))
        before, size = size, size + sum(getattr(batch.columns[index], "nbytes", 0) for index in indices)
        if before <= _TRUSTED_BYTES < size:
            reader.check_size(MAX_BYTES)
        if size > MAX_BYTES:
            raise UnsupportedError(
                f"{reader.name}: the columns that are needed hold more than the limit of "
                f"{MAX_BYTES / GIB:g} GiB. Take a sample, with `max_rows=`."
            )
    return joined(held, indices)


def head(table: Table) -> Table:
    """The first rows of the whole that a table is a part of, in all columns."""
    return table.reader.once("head", lambda: _first_rows(table.reader))


def _first_rows(reader: Reader) -> Table:
    indices, held, lacking = range(len(reader.header)), [], HEAD_ROWS
    for batch in batches_of(reader, indices, size=HEAD_ROWS * _BYTES_PER_CELL * len(indices)):
        held.append(taken(batch, indices, range(min(lacking, len(batch)))))
        if not (lacking := lacking - len(held[-1])):
            break
    return joined(held, indices)


def taken(table: Table, indices: Iterable[int], rows: Ints | range) -> Table:
    """Some rows of some columns. The other columns are None."""
    picked = _with_columns(table, {index: cells_at(table.columns[index], rows) for index in indices})
    return replace(picked, lines=array("q", (table.lines[row] for row in rows)))


def cells_at(column: Cells, rows: Ints | range) -> Cells:
    if isinstance(column, list):
        return [column[row] for row in rows]
    if hasattr(column, "iloc"):
        return column.iloc[rows]
    if isinstance(rows, range):
        return column[rows.start : rows.stop]
    from pmmlfi.tables.arrow_types import without_views

    return without_views(column).take(rows)


def _with_columns(table: Table, loaded: dict[int, Cells]) -> Table:
    """Without the text that a batch keeps for reading its other columns."""
    return replace(table, columns=[loaded.get(index) for index in range(len(table.header))])


def joined(batches: list[Table], indices: Iterable[int]) -> Table:
    """One table, in which the columns that are not at `indices` are None."""
    first = batches[0]
    if len(batches) == 1:
        return first
    columns = {
        index: _joined_column([batch.columns[index] for batch in batches], first, index) for index in indices
    }
    return replace(_with_columns(first, columns), lines=_joined_lines([each.lines for each in batches]))


def _joined_column(pieces: list[Cells], table: Table, index: int) -> Cells:
    import pyarrow as pa

    from pmmlfi.tables.arrow_types import plain_column

    if any(isinstance(piece, list) for piece in pieces):
        return list(chain(*(piece if isinstance(piece, list) else piece.to_pylist() for piece in pieces)))
    if len({piece.type for piece in pieces}) == 1:
        return pa.chunked_array([chunk for piece in pieces for chunk in piece.chunks], pieces[0].type)
    place = f"{table.name}, column {table.header[index]!r}"
    try:  # the parts of a folder may differ, as when one has only whole numbers
        tables = [pa.table([plain_column(piece, place)], [""]) for piece in pieces]
        return pa.concat_tables(tables, promote_options="permissive").column(0)
    except pa.ArrowException as error:
        raise DataError(f"{place}: its type differs between the parts: {error}.") from error


def _joined_lines(pieces: list[Sequence[int]]) -> Sequence[int]:
    ranges = [piece for piece in pieces if isinstance(piece, range)]
    if len(ranges) == len(pieces) and all(a.stop == b.start for a, b in pairwise(ranges)):
        return range(ranges[0].start, ranges[-1].stop)
    return array("q", chain(*pieces))
