"""Parquet and Feather, of which only the columns that are asked for are read."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow as pa

from pmmlfi.errors import DataError
from pmmlfi.tables.content import Content
from pmmlfi.tables.table import LazyColumns, Reader, Table

_BYTES_PER_CELL = 8


class _ColumnarReader(Reader):
    format: str

    def __init__(self, content: Content) -> None:
        self.name = content.name
        self._content = content
        with self._opened() as file:
            self.header = self._read_schema(file).names

    def batches(self, indices: Sequence[int], size: int) -> Iterator[Table]:
        indices = sorted(indices) or [0]
        start = 0
        with self._opened() as file:
            rows = max(size // (_BYTES_PER_CELL * len(indices)), 1)
            for batch in self._read(file, indices, rows):
                batch.validate(full=True)
                if len(batch):
                    loaded = dict(zip(indices, pa.Table.from_batches([batch]).columns, strict=True))
                    lines = range(start + 1, start + 1 + len(batch))
                    columns = LazyColumns(len(self.header), partial(self._read_again, lines), loaded)
                    yield Table(self.name, self.header, columns, lines, self)
                    start += len(batch)

    def _read_again(self, lines: range, indices: list[int]) -> list[pa.ChunkedArray]:
        """More columns of one batch."""
        found, start = [], 1
        with self._opened() as file:
            for batch in self._read(file, indices, len(lines)):
                if start + len(batch) > lines.start:
                    found.append(batch[max(lines.start - start, 0) : lines.stop - start])
                if (start := start + len(batch)) >= lines.stop:
                    break
        return list(pa.Table.from_batches(found).columns)

    @contextmanager
    def _opened(self) -> Iterator[pa.NativeFile]:
        stored = self._content.seekable()
        try:
            with pa.BufferReader(stored) if isinstance(stored, bytes) else pa.OSFile(str(stored)) as file:
                yield file
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise DataError(f"{self.name}: is not a whole {self.format} file: {error}") from error

    @abstractmethod
    def _read_schema(self, file: pa.NativeFile) -> pa.Schema: ...

    @abstractmethod
    def _read(self, file: pa.NativeFile, indices: list[int], rows: int) -> Iterator[pa.RecordBatch]:
        """The columns at `indices`, at most so many rows at a time."""


class ParquetReader(_ColumnarReader):
    format = "Parquet"

    def _read_schema(self, file: pa.NativeFile) -> pa.Schema:
        return self._parquet(file).schema_arrow

    def _read(self, file: pa.NativeFile, indices: list[int], rows: int) -> Iterator[pa.RecordBatch]:
        parquet, names = self._parquet(file), [self.header[index] for index in indices]
        has_distinct_names = len(set(self.header)) == len(self.header)
        # A few row groups at a time, or Arrow keeps all that it has read.
        count = parquet.num_row_groups
        at_once = max(rows * count // max(parquet.metadata.num_rows, 1), 1)
        for first in range(0, count, at_once):
            groups = range(first, min(first + at_once, count))
            for batch in parquet.iter_batches(
                rows, groups, names if has_distinct_names else None, use_threads=False
            ):
                yield batch.select(names if has_distinct_names else indices)

    @staticmethod
    def _parquet(file: pa.NativeFile) -> Any:
        from pyarrow.parquet import ParquetFile

        # Spark's timestamps would otherwise be nanoseconds, which wrap around after the year 2262.
        return ParquetFile(file, coerce_int96_timestamp_unit="us", buffer_size=2**16, pre_buffer=False)


class FeatherReader(_ColumnarReader):
    format = "Feather"

    def _read_schema(self, file: pa.NativeFile) -> pa.Schema:
        return pa.ipc.open_file(file).schema

    def _read(self, file: pa.NativeFile, indices: list[int], rows: int) -> Iterator[pa.RecordBatch]:
        feather = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=indices))
        for number in range(feather.num_record_batches):
            batch = feather.get_batch(number)
            yield from (batch[start : start + rows] for start in range(0, len(batch), rows))
