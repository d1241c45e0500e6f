"""Tables that are held whole: users' frames, and the formats that cannot be read in batches."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from pmmlfi.errors import DataError
from pmmlfi.tables.cells import guard
from pmmlfi.tables.table import Cells, Reader, Table

if TYPE_CHECKING:
    import pandas as pd

    from pmmlfi.arrays import Floats


class MemoryReader(Reader):
    """Its one batch is the whole table."""

    def __init__(
        self, name: str, header: list[str], columns: Sequence[Cells], lines: Sequence[int], line_word: str
    ) -> None:
        self.name, self.header = name, header
        self.table = Table(name, header, columns, lines, self, line_word)

    def batches(self, indices: Sequence[int], size: int) -> Iterator[Table]:
        yield self.table


class FrameColumns(Sequence[Cells]):
    """A pandas frame's columns. A Series is slow to build, and a column of numbers needs none."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame.copy(deep=False)  # so that pandas copies before it changes the caller's frame
        # pandas has no public way to the arrays that neither copies them nor builds each Series.
        self._arrays: list[Any] = list(self._frame._iter_column_arrays())  # type: ignore[operator]

    def __len__(self) -> int:
        return len(self._arrays)

    def __getitem__(self, index: Any) -> Cells:
        return self._frame.iloc[:, index]

    def floats(self, index: int) -> Floats | None:
        """A column that holds NumPy's numbers, with no copy if they are float64."""
        import numpy as np

        array = self._arrays[index]
        if not (isinstance(array, np.ndarray) and array.dtype.kind in "biuf"):
            return None
        array.setflags(write=False)  # it is a view of the caller's frame
        return array.astype(np.float64, copy=False)


def frame_reader(frame: Any) -> MemoryReader:
    """For a pandas, Polars or Arrow table. Its columns are not copied."""
    if "pandas" in sys.modules and isinstance(frame, sys.modules["pandas"].DataFrame):
        header, columns = list(map(str, frame.columns.tolist())), FrameColumns(frame)
    elif hasattr(frame, "__arrow_c_stream__") and not hasattr(frame, "dtype"):
        import pyarrow as pa

        try:
            rows = pa.RecordBatchReader.from_stream(frame).read_all()
        except pa.ArrowException as error:
            raise DataError(f"The data cannot be read as an Arrow table: {error}.") from error
        header, columns = rows.column_names, rows.columns
    else:
        lazy = " Collect its rows first." if hasattr(frame, "collect") or hasattr(frame, "compute") else ""
        raise DataError(
            "The data must be a file's path, or a pandas, Polars or Arrow table, "
            f"not {type(frame).__name__}.{lazy}"
        )
    lines = range(1, len(columns[0]) + 1 if columns else 0)
    reader = MemoryReader("the data", header, columns, lines, "data row")
    reader.is_file = False
    return reader


def rows_reader(
    name: str, header: Sequence[object], rows: Sequence[Sequence[Any]], lines: Sequence[int], line_word: str
) -> MemoryReader:
    """From typed cells. Numbers and dates keep their type, so that no decimal mark is in doubt."""
    for line, row in zip(lines, rows, strict=True):
        if len(row) != len(header):
            raise DataError(f"{name}, {line_word} {line}: has {len(row)} cells, not {len(header)}.")
    columns = [list(map(_as_cell, column)) for column in zip(*rows, strict=True)] or [[] for _ in header]
    return MemoryReader(name, [str(_as_cell(each)) for each in header], columns, lines, line_word)


def _as_cell(value: object) -> object:
    if isinstance(value, str):
        return guard(value) if value.startswith("'") else value  # reading drops one such quote
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return str(value)
    return "" if value is None else value
