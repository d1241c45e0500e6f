"""A user's table, read for one model: its columns, and the rows that the model rejects."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pmmlfi.arrays import Bools, Floats, Ints
from pmmlfi.errors import DataError, note
from pmmlfi.files import FilePath
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.cells import CellReader
from pmmlfi.scoring.compiled import CompiledModel
from pmmlfi.scoring.faults import UNREADABLE, causes, fault
from pmmlfi.scoring.inputs import Input
from pmmlfi.scoring.program import Rows
from pmmlfi.scoring.values import NUMBERS
from pmmlfi.tables.reading import from_frame, read_table
from pmmlfi.tables.table import Table

_MOST_CAUSES = 5
_WHOLE_COLUMN = 10  # cells
_UNREADABLE = fault(UNREADABLE)


class Dataset:
    def __init__(self, table: Table, model: CompiledModel) -> None:
        self.table = table
        self.program = model.program
        self.inputs = inputs = model.inputs
        self.symbols = model.symbols.for_data()
        self.reader = CellReader(table, self.symbols, model.known_strings)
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
        self._tolerated: list[str] = []
        self._texts_in_first_row: list[int] = []
        self._first_row_has_number = False
        for field, index in found.items():
            self.columns[field.slot] = (
                np.full(len(table), np.nan) if index is None else self._read(index, field)
            )
        self._check_first_row()
        if self._tolerated:
            counts = "; ".join(self._tolerated[:_MOST_CAUSES]) + "; and more" * (
                len(self._tolerated) > _MOST_CAUSES
            )
            note(
                f"{table.name}: the model does not know some values, and treats them as "
                f"its file says: {counts}."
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
        return Rows(self.columns, selected, self.symbols)

    def decode(self, values: Floats, data_type: str) -> Any:
        """Values in the pandas type that suits them."""
        if data_type in ("double", "float"):
            return np.where(np.isnan(values), np.nan, values)
        known = values[~np.isnan(values)]
        if data_type in ("integer", "boolean") and (known % 1 == 0).all() and (np.abs(known) < 2**63).all():
            plain, nullable = ("bool", "boolean") if data_type == "boolean" else ("int64", "Int64")
            return (
                values.astype(plain)
                if len(known) == len(values)
                else pd.array(self.decode(values, "double"), nullable)
            )
        codes, distinct = pd.factorize(values)
        return np.array(
            [*(self.symbols.decode(each, data_type) for each in distinct.tolist()), None], dtype=object
        )[codes]

    def frame_of(self, columns: Mapping[Any, Column], rows: Rows) -> pd.DataFrame:
        values = self.program.run([column.slot for column in columns.values()], rows) if columns else []
        decoded = {
            name: self.decode(each, column.type)
            for (name, column), each in zip(columns.items(), values, strict=True)
        }
        return pd.DataFrame(decoded, index=range(len(rows.selected)))

    def report(self, failures: Ints, among: Ints, outcome: str, *, needs_some: bool = True) -> None:
        """Tell why rows failed, given the cause for each of some rows. If all did, that can be an error."""
        numbers, firsts, counts = np.unique(failures, return_index=True, return_counts=True)
        found = sorted(zip(-counts, numbers.tolist(), among[firsts].tolist(), strict=True))
        by_reason: dict[str, list[Any]] = {}
        for count, number, row in found:
            if number:
                by_reason.setdefault(self.program.causes[number], [0, number, row])[0] -= count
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
        domain = field.treatment.domain
        if field.is_optional:
            return self.reader.read(index, field.type, domain.valid)
        values = self.reader.read(index, field.type, domain.valid, _UNREADABLE, field.missing_texts)
        self._first_row_has_number |= field.type in NUMBERS and not np.isnan(values[0])
        is_invalid = np.zeros(len(values), bool)
        if np.isnan(values).any() and (is_invalid := causes(values) > 0).any():
            self._check_is_of_type(index, field, values, is_invalid)
            values = np.where(is_invalid, field.for_unreadable, values)
        treated = field(values)
        if np.isnan(treated).any() and (own := causes(treated)).any():
            self.rejections = np.where(self.rejections > 0, self.rejections, own)
            self._culprits |= dict.fromkeys(np.unique(own).tolist(), index)
            is_invalid &= own == 0
        if (is_invalid := is_invalid | field.is_unknown_category(values)).any():
            first = self._cell(index, int(is_invalid.argmax()))
            self._tolerated.append(f"{is_invalid.sum()} in {field.name!r} ({first})")
        return values

    def _check_is_of_type(self, index: int, field: Input, values: Floats, is_unreadable: Bools) -> None:
        """A model may treat the odd bad cell as missing. A whole column or row of them is a wrong table."""
        first = int(is_unreadable.argmax())
        if np.isnan(values).all() and is_unreadable.sum() >= _WHOLE_COLUMN:
            raise DataError(
                f"{self.table.name}: no value of {field.name!r} is of type {field.type} "
                f"({self._cell(index, first)})."
            )
        if first == 0 and field.type in NUMBERS:
            self._texts_in_first_row.append(index)

    def _check_first_row(self) -> None:
        if len(self._texts_in_first_row) > 1 and not self._first_row_has_number and len(self.table) > 1:
            raise DataError(
                f"{self.table.place(0)}: has text, such as {self._text(self._texts_in_first_row[0], 0)}, "
                "where the numbers belong. If it holds units or a second header, remove it."
            )

    def _example(self, cause: int, row: int) -> str:
        return self._cell(self._culprits[cause], row) if cause in self._culprits else self._first_at(row)

    def _cell(self, index: int, row: int) -> str:
        return f"{self._first_at(row)}: {self._text(index, row)}"

    def _first_at(self, row: int) -> str:
        return "first at " + self.table.place(row).removeprefix(f"{self.table.name}, ")

    def _text(self, index: int, row: int) -> str:
        return repr(str(self.table.series(index).iloc[row])[:40])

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


def read_dataset(model: CompiledModel, data: Data, others: Collection[str] = ()) -> Dataset:
    """`others` are further columns that will be asked for."""
    if isinstance(data, Dataset) and data.program is model.program:
        return data
    return Dataset(as_table(data, model.inputs, [*model.results, *others]), model)


def as_table(data: Data, inputs: Sequence[Input], others: Collection[str] = ()) -> Table:
    if isinstance(data, Table | Dataset):
        return data.table if isinstance(data, Dataset) else data
    if isinstance(data, pd.DataFrame):
        return from_frame(data)
    if not isinstance(data, str) and not hasattr(data, "__fspath__"):
        raise DataError(f"The data must be a DataFrame or a file's path, not {type(data).__name__}.")
    numeric = [each.name for each in inputs if each.type in NUMBERS[1:]]
    return read_table(data, [*(each.name for each in inputs), *others], numeric)
