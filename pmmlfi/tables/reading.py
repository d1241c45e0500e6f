"""The one way in to users' tables, whole or in batches. The content tells the format."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from pmmlfi.errors import note
from pmmlfi.tables.batches import all_rows, batches_of
from pmmlfi.tables.content import Content
from pmmlfi.tables.delimited import LIST, DelimitedReader
from pmmlfi.tables.memory import MemoryReader, frame_reader
from pmmlfi.tables.objects import LINES_SUFFIXES, array_reader, json_reader
from pmmlfi.tables.source import Data, DataSource
from pmmlfi.tables.table import Cells, LazyColumns, Reader, Table, loose
from pmmlfi.tables.text import Text

_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*["}]|\[\s*(?:[{\["\]]|[-\d.eE+]+\s*[,\]]))')


def read_table(data: Data, expected: Collection[str] = ()) -> Table:
    """The `expected` names show where the header is. Their columns are read now, and others on demand."""
    source = DataSource.of(data)
    reader = open_table(source, expected)
    indices = _indices(reader, expected)
    if "table" not in source.kept:
        source.kept["table"] = _lazy_table(reader, indices, source.max_rows, source.seed)
    table: Table = source.kept["table"]
    table.load(indices)
    return table


def read_batches(data: Data, expected: Collection[str] = ()) -> Iterator[Table]:
    """As `read_table`, a batch at a time, and none is kept. There is one batch at least."""
    source = DataSource.of(data)
    if source.max_rows is not None or "table" in source.kept:
        return iter([read_table(source, expected)])
    reader = open_table(source, expected)
    return batches_of(reader, _indices(reader, expected))


def read_list(data: Data, expected: Collection[str], count: int | None, known: Collection[str] = ()) -> Table:
    """As `read_table`, but text of just `count` lines, or of `known` ones, is a column of names."""
    source = DataSource.of(data)
    reader = open_table(source, expected)
    if isinstance(reader, DelimitedReader):
        lines = _lazy_table(DelimitedReader(reader.text, (), LIST), [0])
        names = {loose(str(cell)) for cell in lines.cells(0)}
        if len(lines) == count or names <= set(map(loose, known)):
            return lines
    return read_table(source, expected)


def open_table(source: DataSource, expected: Collection[str] = ()) -> Reader:
    """Find the format and the header, once for each source."""
    if "reader" not in source.kept:
        source.kept["reader"] = _open(source, expected)
    reader: Reader = source.kept["reader"]
    return reader


def _open(source: DataSource, expected: Collection[str]) -> Reader:
    data = source.data
    if isinstance(data, Table):
        source.kept["table"] = data
        return data.reader
    if not isinstance(data, str | os.PathLike):
        return frame_reader(data)
    open_file = partial(_open_file, encoding=source.encoding, sheet=source.sheet, expected=list(expected))
    if (content := source.content()) is not None:
        return open_file(content)
    from pmmlfi.tables.folder import FolderReader

    return FolderReader(Path(data).absolute(), str(data), partial(open_file, is_part=True))


def _open_file(
    content: Content,
    encoding: str | None,
    sheet: str | None,
    expected: Collection[str],
    *,
    is_part: bool = False,
) -> Reader:
    start = content.start()
    if start.startswith(b"PK\x03\x04"):
        from pmmlfi.tables.workbook import workbook_reader

        return workbook_reader(content, expected, sheet)
    if sheet is not None:
        note(f"{content.name}: is not a workbook, so `sheet=` does not apply to it.")
    if start.startswith((b"PAR1", b"ARROW1")):
        from pmmlfi.tables.columnar import FeatherReader, ParquetReader

        return ParquetReader(content) if start.startswith(b"PAR1") else FeatherReader(content)
    if start.startswith(b"\x93NUMPY"):
        return array_reader(content)
    if _JSON.match(start) or content.suffix in (".json", *LINES_SUFFIXES):
        return json_reader(Text(content, encoding), expected, is_part=is_part)
    return DelimitedReader(Text(content, encoding), expected)


def _indices(reader: Reader, expected: Collection[str]) -> list[int]:
    """The columns that may be the expected ones; all, if none is."""
    wanted = set(map(loose, expected))
    indices = [index for index, name in enumerate(reader.header) if loose(name) in wanted]
    return indices or list(range(len(reader.header)))


def _lazy_table(reader: Reader, indices: Sequence[int], max_rows: int | None = None, seed: int = 0) -> Table:
    if max_rows is None and isinstance(reader, MemoryReader):
        return reader.table
    table = _rows(reader, max_rows, seed, indices)
    loaded = {index: table.columns[index] for index in indices}
    read = partial(_more_columns, reader, max_rows, seed)
    return replace(table, columns=LazyColumns(len(reader.header), read, loaded))


def _rows(reader: Reader, max_rows: int | None, seed: int, indices: Sequence[int]) -> Table:
    if max_rows is None:
        return all_rows(reader, indices)
    from pmmlfi.tables.sampling import sample

    return sample(reader, indices, max_rows, seed)


def _more_columns(reader: Reader, max_rows: int | None, seed: int, indices: list[int]) -> list[Cells]:
    table = _rows(reader, max_rows, seed, indices)
    return [table.columns[index] for index in indices]
