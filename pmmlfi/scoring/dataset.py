"""A user's table, read for one model: its columns, and the rows that the model rejects."""

from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pmmlfi.arrays import Bools, Floats, Ints
from pmmlfi.errors import DataError, note
from pmmlfi.files import FilePath
from pmmlfi.scoring.faults import causes
from pmmlfi.scoring.inputs import CellReader, Input
from pmmlfi.scoring.program import Rows
from pmmlfi.scoring.values import NUMBERS, Symbols
from pmmlfi.tables.reading import from_frame, read_table
from pmmlfi.tables.table import Table

_MOST_CAUSES = 5


class Dataset:
    def __init__(
        self,
        table: Table,
        inputs: Sequence[Input],
        symbols: Symbols,
        model_strings: int,
        reasons: Sequence[str],
    ) -> None:
        self.table = table
        self.inputs = inputs
        self.reader = CellReader(table, symbols, model_strings)
        self._reasons = reasons
        names = {each.name for each in inputs}
        found = {
            each: (table.find if each.is_optional else table.require)(each.name, names) for each in inputs
        }
        if not len(table):
            raise DataError(f"{table.name}: has no rows.")
        self.columns: dict[int, Floats] = {}
        # Why the model rejects each row, or 0.
        self.rejections: Ints = np.zeros(len(table), dtype=np.int32)
        self._culprits: dict[int, int] = {}
        for field, index in found.items():
            self.columns[field.slot] = (
                np.full(len(table), np.nan) if index is None else self._read(index, field)
            )
        self.is_blank = self._blank_rows()
        # Rows that a spreadsheet pads a table with. Elsewhere a blank row is a record with no known value.
        is_padding = (
            self.is_blank if self._has_key_column(set(found.values())) else np.zeros(len(table), bool)
        )
        self.records: Ints = np.flatnonzero(~is_padding)
        is_frame = bool(table.columns) and isinstance(table.columns[0], pd.Series)
        self.index: pd.Index[Any] = table.columns[0].index if is_frame else pd.RangeIndex(len(self.records))

    def rows(self, selected: Ints) -> Rows:
        return Rows(self.columns, selected)

    def report(self, failures: Ints, among: Ints, outcome: str, *, needs_some: bool = True) -> None:
        """Tell why rows failed, given the cause for each of some rows. If all did, that can be an error."""
        numbers, firsts, counts = np.unique(failures, return_index=True, return_counts=True)
        found = sorted(zip(-counts, numbers.tolist(), among[firsts].tolist(), strict=True))
        by_reason: dict[str, list[Any]] = {}
        for count, number, row in found:
            if number:
                by_reason.setdefault(self._reasons[number], [0, number, row])[0] -= count
        if not by_reason:
            return
        lines = [
            f"{count} where {reason} ({self._example(number, row)})"
            for reason, (count, number, row) in by_reason.items()
        ]
        rest = f"; and {len(lines) - _MOST_CAUSES} more causes" if len(lines) > _MOST_CAUSES else ""
        failed, details = np.count_nonzero(failures), "; ".join(lines[:_MOST_CAUSES]) + rest
        if failed == len(among) and needs_some:
            raise DataError(f"{self.table.name}: no row can be used: {details}.")
        note(f"{self.table.name}: {failed} of {len(among)} rows {outcome}: {details}.")

    def _read(self, index: int, field: Input) -> Floats:
        declared = field.treatment.domain.valid
        if field.is_optional:
            return self.reader.read(index, field.type, declared)
        values = self.reader.read(index, field.type, declared, field.for_unreadable, field.missing_texts)
        treated = field(values)
        if np.isnan(treated).any() and (own := causes(treated)).any():
            self.rejections = np.where(self.rejections > 0, self.rejections, own)
            self._culprits |= dict.fromkeys(np.unique(own).tolist(), index)
        return values

    def _example(self, cause: int, row: int) -> str:
        place = self.table.place(row).removeprefix(f"{self.table.name}, ")
        if cause not in self._culprits:
            return f"first at {place}"
        return f"first at {place}: {str(self.table.series(self._culprits[cause]).iloc[row])[:40]!r}"

    def _blank_rows(self) -> Bools:
        candidates = np.arange(len(self.table))
        for index in range(len(self.table.header)):
            candidates = candidates[self._is_empty(index, candidates)]
            if not len(candidates):
                break
        return np.isin(np.arange(len(self.table)), candidates)

    def _has_key_column(self, inputs: Collection[int | None]) -> bool:
        """Whether a column that is no input, such as the target or an id, is filled in every other row."""
        if not self.is_blank.any() or isinstance(self.table.columns[0], pd.Series):
            return False
        filled = np.flatnonzero(~self.is_blank)
        others = (index for index in range(len(self.table.header)) if index not in inputs)
        return any(not self._is_empty(index, filled).any() for index in others)

    def _is_empty(self, index: int, rows: Ints) -> Bools:
        cells = self.table.series(index)
        cells = cells if len(rows) == len(cells) else cells.iloc[rows]
        is_empty = cells.isna() if cells.dtype.kind != "O" else cells.isna() | (cells == "")
        return np.asarray(is_empty.to_numpy(bool, na_value=True))


Data: TypeAlias = pd.DataFrame | FilePath | Table | Dataset


def as_table(data: Data, inputs: Sequence[Input], others: Collection[str] = ()) -> Table:
    if isinstance(data, Table | Dataset):
        return data.table if isinstance(data, Dataset) else data
    if isinstance(data, pd.DataFrame):
        return from_frame(data)
    if not isinstance(data, str) and not hasattr(data, "__fspath__"):
        raise DataError(f"The data must be a DataFrame or a file's path, not {type(data).__name__}.")
    numeric = [each.name for each in inputs if each.type in NUMBERS[1:]]
    return read_table(data, [*(each.name for each in inputs), *others], numeric)
