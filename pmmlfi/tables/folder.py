"""A folder of parts, as Spark, Hive and Dask write a table."""

import os
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from pmmlfi.errors import DataError, listing
from pmmlfi.tables.content import Content
from pmmlfi.tables.table import Cells, LazyColumns, Reader, Table

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
# Such a log lists which of the parts still count.
_LOGS = ("_delta_log", ".hoodie")


class FolderReader(Reader):
    """The parts follow each other in the order of their names. A folder `key=value` adds a column."""

    def __init__(self, folder: Path, name: str, open_part: Callable[[Content], Reader]) -> None:
        self.name = name
        self._folder, self._open_part = folder, open_part
        self._parts = _parts_in(folder, name)
        self._first = open_part(Content(self._parts[0]))
        self.header = self._header_of(self._first, self._parts[0])
        if self._first.omits_nulls:
            headers = (self._header_of(open_part(Content(path)), path) for path in self._parts[1:])
            self.header = list(dict.fromkeys(chain(self.header, chain.from_iterable(headers))))
        self.assumes_decimal_point = self._first.assumes_decimal_point
        self.is_encoding_guessed = self._first.is_encoding_guessed
        self._first_rows: dict[Path, int] = {}

    def batches(self, indices: Sequence[int], size: int) -> Iterator[Table]:
        row = 1
        for path in self._parts:
            part = self._first if path == self._parts[0] else self._open_part(Content(path))
            added = self._keys(path)
            if part.omits_nulls:
                added = {name: "" for name in self.header if name not in part.header} | added
            own = self._own_indices(part, added)
            self._first_rows[path] = row
            stored = [own[index] for index in indices if own[index] < len(part.header)]
            for batch in part.batches(stored, size):
                if len(batch):
                    lines = range(row, row + len(batch))
                    read = partial(_columns_of, batch, own, list(added.values()))
                    columns = LazyColumns(len(own), read, dict(zip(indices, read(indices), strict=True)))
                    yield Table(self.name, self.header, columns, lines, self)
                    row = lines.stop

    def locate(self, line: int) -> str:
        starts = list(self._first_rows.values())
        number = bisect_right(starts, line) - 1
        return f"{self._parts[number].relative_to(self._folder)}, data row {line - starts[number] + 1}"

    def _keys(self, path: Path) -> dict[str, str]:
        pairs = (each.split("=", 1) for each in path.relative_to(self._folder).parent.parts if "=" in each)
        return {unquote(key): "" if value == _NO_VALUE else unquote(value) for key, value in pairs}

    def _header_of(self, part: Reader, path: Path) -> list[str]:
        return [*part.header, *(key for key in self._keys(path) if key not in part.header)]

    def _own_indices(self, part: Reader, added: Iterable[str]) -> list[int]:
        """Where a part has each of the table's columns. The `added` ones come after its own."""
        names = [*part.header, *added]
        if names[: len(self.header)] == self.header and set(names) == set(self.header):
            return list(range(len(self.header)))
        if differing := set(names) ^ set(self.header):
            raise DataError(
                f"{part.name}: its columns differ from those of {self._first.name}, "
                f"in {listing(sorted(differing))}. Each part needs the same header."
            )
        return [names.index(name) for name in self.header]


def _columns_of(batch: Table, own: list[int], added: list[str], indices: Sequence[int]) -> list[Cells]:
    """`added` has the one value of each column that the part does not store."""
    width = len(batch.header)
    wanted = [own[index] for index in indices]
    batch.load(index for index in wanted if index < width)
    if refused := [batch.refusals[index] for index in wanted if index in batch.refusals]:
        raise DataError(refused[0])
    return [
        batch.columns[index]
        if index < width
        else pa.chunked_array([pa.repeat(added[index - width], len(batch))])
        for index in wanted
    ]


def _parts_in(folder: Path, name: str) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise DataError(f"{error.filename}: cannot be read: {error.strerror}.") from error

    found = []
    for parent, folders, files in os.walk(folder, onerror=refuse):
        if set(folders).intersection(_LOGS):
            raise DataError(
                f"{name}: is a Delta or Hudi table, whose folder also holds old rows. Export it as Parquet."
            )
        folders[:] = [each for each in folders if "=" in each or not each.startswith((".", "_"))]
        found += [Path(parent, each) for each in files if not each.startswith((".", "_"))]
    parts = [path for path in found if not path.exists() or path.stat().st_size]  # Spark leaves empty parts
    if not parts:
        raise DataError(f"{name}: is a folder with no table in it.")
    return sorted(parts, key=_natural_order)


def _natural_order(path: Path) -> str:
    """Dask's part.10 comes after its part.9."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))
