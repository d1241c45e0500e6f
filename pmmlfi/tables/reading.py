"""The one reader of users' tables: CSV and its relatives, .xlsx, Parquet and JSON, gzipped or not."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from pmmlfi.errors import DataError, UnsupportedError
from pmmlfi.files import GIB, read_bytes
from pmmlfi.tables.cells import guard
from pmmlfi.tables.delimited import Row, as_utf8, find_header, from_rows, read_delimited, read_lines
from pmmlfi.tables.source import Data, DataSource
from pmmlfi.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd

MAX_BYTES = 4 * GIB
_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*["}]|\[\s*(?:[{\["\]]|[-\d.eE+]+\s*[,\]]))')


def read_table(data: Data, expected: Collection[str] = (), numeric: Collection[str] = ()) -> Table:
    """`expected` column names show where the header is; the `numeric` ones may come back already parsed."""
    path: Any = DataSource.of(data).data
    if not isinstance(path, str | os.PathLike):
        return path if isinstance(path, Table) else from_frame(path)
    name = str(path)
    content, _ = read_bytes(path, name, MAX_BYTES)
    typed = _read_typed(content, name, expected)
    return read_delimited(content, name, expected, numeric) if typed is None else typed


def read_list(data: Data, expected: Collection[str], count: int | None, known: Collection[str] = ()) -> Table:
    """As `read_table`, except that text of just `count` lines is a column of names, whatever they spell."""
    path: Any = DataSource.of(data).data
    name = str(path)
    content, _ = read_bytes(path, name, MAX_BYTES)
    if (typed := _read_typed(content, name, expected)) is not None:
        return typed
    lines = read_lines(content, name)
    return lines if len(lines) == count else read_delimited(content, name, expected, ())


def _read_typed(content: bytes, name: str, expected: Collection[str]) -> Table | None:
    """The table, unless it is delimited text."""
    if content.startswith(b"PAR1"):
        return _read_parquet(content, name)
    if content.startswith(b"PK\x03\x04"):
        return _read_workbook(content, name, expected)
    if content.startswith(b"\x93NUMPY"):
        return _read_array(content, name)
    if _JSON.match(content) or name.lower().removesuffix(".gz").endswith(".json"):
        return _read_json(content, name)
    return None


def from_frame(frame: pd.DataFrame) -> Table:
    return Table("the data", [str(name) for name in frame.columns], [column for _, column in frame.items()])


def _read_parquet(content: bytes, name: str) -> Table:
    import pyarrow as pa
    import pyarrow.parquet

    try:
        table = pa.parquet.ParquetFile(pa.BufferReader(content)).read()
        table.validate(full=True)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise DataError(f"{name}: is not a whole Parquet file: {error}") from error
    return Table(name, table.column_names, table.columns)


def _read_array(content: bytes, name: str) -> Table:
    import numpy as np

    try:
        array = np.load(io.BytesIO(content), allow_pickle=False)
    except Exception as error:  # the header is Python source, and can fail as any source can
        hint = " Save names with .astype(str)." if "pickle" in str(error) else ""
        raise DataError(f"{name}: cannot be read as a plain array: {error}.{hint}") from error
    if array.size != max(array.shape, default=1):
        raise DataError(f"{name}: has shape {array.shape}, where one value per feature is needed.")
    values = array.ravel().tolist()
    return _one_column(
        name, [as_utf8(each, name).decode() for each in values] if array.dtype.kind == "S" else values
    )


def _read_workbook(content: bytes, name: str, expected: Collection[str]) -> Table:
    import zipfile

    import openpyxl

    try:
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist()) > MAX_BYTES:
            raise UnsupportedError(
                f"{name}: holds more than the limit of {MAX_BYTES / GIB:g} GiB, uncompressed."
            )
        sheets = []
        for sheet in openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True):
            sheet.reset_dimensions()  # the size that a sheet declares is often wrong
            rows = [(n, list(map(_text, row))) for n, row in enumerate(sheet.iter_rows(values_only=True), 1)]
            width = max((len(cells) for _, cells in rows), default=0)
            sheets.append([(n, cells + [""] * (width - len(cells))) for n, cells in rows if any(cells)])
    except UnsupportedError:
        raise
    except Exception as error:  # a damaged workbook can fail in any of openpyxl's layers
        raise DataError(f"{name}: is not a whole .xlsx workbook: {error}") from error
    rows = max(sheets, key=lambda each: find_header(each[:50], expected)[0], default=[])
    return from_rows(name, rows[find_header(rows[:50], expected)[1] :], "row")


def _read_json(content: bytes, name: str) -> Table:
    """A list of records or of values, `{name: value}`, or `{column: values}`."""
    import json

    try:  # pairs, as a tuple, so that a repeated key is not lost
        parsed = json.loads(as_utf8(content, name), object_pairs_hook=tuple)
    except json.JSONDecodeError as error:
        raise DataError(f"{name}, line {error.lineno}: not valid JSON: {error.msg}.") from error
    except (RecursionError, ValueError) as error:
        raise DataError(f"{name}: not a table: {error}.") from error
    rows: list[list[object]]
    if isinstance(parsed, tuple) and parsed and all(isinstance(value, tuple) for _, value in parsed):
        by_index = [dict(value) for _, value in parsed]  # as DataFrame.to_json writes
        index = dict.fromkeys(key for column in by_index for key in column)
        rows = [
            ["", *(key for key, _ in parsed)],
            *([at, *(each.get(at) for each in by_index)] for at in index),
        ]
    elif isinstance(parsed, tuple) and parsed and all(isinstance(value, list) for _, value in parsed):
        columns = [value for _, value in parsed]
        if len(set(map(len, columns))) > 1:
            raise DataError(f"{name}: its columns differ in length.")
        rows = [[key for key, _ in parsed], *map(list, zip(*columns, strict=True))]
    elif isinstance(parsed, tuple):
        rows = [["name", "importance"], *map(list, parsed)]
    elif not isinstance(parsed, list):
        raise DataError(f"{name}: holds one value, not a table.")
    elif parsed and all(isinstance(record, tuple) for record in parsed):
        keys = list(dict.fromkeys(key for record in parsed for key, _ in record))
        rows = [keys, *([record.get(key) for key in keys] for record in map(dict, parsed))]
    elif parsed and all(isinstance(pair, list) for pair in parsed):
        rows = [["name", "importance"], *parsed]
    else:
        return _one_column(name, parsed)
    numbered: list[Row] = [(number, list(map(_text, row))) for number, row in enumerate(rows)]
    return from_rows(name, numbered, "entry")


def _one_column(name: str, values: list[object]) -> Table:
    header = "name" if values and isinstance(values[0], str) else "importance"
    return Table(name, [header], [list(map(_text, values))], range(1, len(values) + 1), "entry")


def _text(cell: object) -> str:
    """A typed cell, spelled as pmmlfi would write it in a CSV."""
    if isinstance(cell, str):
        return guard(cell) if cell.startswith("'") else cell
    return "" if cell is None else str(cell).lower() if isinstance(cell, bool) else str(cell)
