"""A user's table, read for one model: its columns, and the rows that the model rejects."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pmmlfi.arrays import Bools, Floats, Ints
from pmmlfi.errors import DataError
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.cells import CellReader
from pmmlfi.scoring.compiled import CompiledModel
from pmmlfi.scoring.decoding import decode
from pmmlfi.scoring.faults import NO_PREDICTION, UNREADABLE, causes, fault, has_nan, is_missing
from pmmlfi.scoring.headers import input_columns, input_positions
from pmmlfi.scoring.inputs import Input
from pmmlfi.scoring.odd_rows import Totals, check_first_row, numeric_inputs
from pmmlfi.scoring.program import Rows
from pmmlfi.scoring.tally import ColumnTally, Count, TableTally
from pmmlfi.tables import source
from pmmlfi.tables.blanks import blank_rows, padding_rows
from pmmlfi.tables.columns import copied_column
from pmmlfi.tables.reading import open_table, read_batches, read_table
from pmmlfi.tables.source import DataSource
from pmmlfi.tables.table import Table

_UNREADABLE = fault(UNREADABLE)


@dataclass
class _Reading:
    """What all the batches of one table share."""

    source: DataSource
    column_names: Mapping[str, str]  # by input
    tally: TableTally
    totals: Totals
    is_in_batches: bool
    records: int = 0  # in the batches so far

    def finish(self) -> None:
        self.totals.check()
        self.tally.tell_about_cells()


class Dataset:
    """All the rows of a table, or one batch of them. `read_dataset` and `read_in_batches` make it."""

    def __init__(self, table: Table, model: CompiledModel, reading: _Reading) -> None:
        self.table = table
        self.source = reading.source
        self.program = model.program
        self.inputs = model.inputs
        self.symbols = model.symbols.for_data()
        self.reader = CellReader(table, self.symbols)
        self._reading = reading
        # Where the table has each input. It may lack an optional one.
        self.positions = input_positions(table, model.inputs, reading.column_names)
        if not len(table) and table.is_file:
            raise DataError(f"{table.name}: has no rows.")
        # Why the model rejects each row, or 0.
        self.rejections: Ints = np.zeros(len(table), dtype=np.int32)
        self._column_of_cause: dict[int, int] = {}
        self.columns = self._read_inputs()
        if not reading.tally.rows:
            check_first_row(table, model.inputs, self.positions)
        if table.is_file:
            reading.totals.add(
                table, {each.slot: self.columns[each.slot] for each in numeric_inputs(model.inputs)}
            )
        reading.tally.rows += len(table)
        # The rows to give a result for: all but those that a spreadsheet padded the table with.
        self.records: Ints = np.flatnonzero(~padding_rows(table, set(self.positions.values())))
        self.index = self._index(reading.records)
        reading.records += len(self.records)

    @cached_property
    def is_blank(self) -> Bools:
        return blank_rows(self.table)

    def rows(self, selected: Ints) -> Rows:
        return Rows(self.columns, selected, self.symbols)

    def decode(self, values: Floats, data_type: str) -> Any:
        """Values in the pandas type that suits them."""
        return decode(values, data_type, self.symbols)

    def frame_of(self, columns: Mapping[Any, Column], rows: Rows) -> pd.DataFrame:
        values = self.program.run([column.slot for column in columns.values()], rows) if columns else []
        decoded = {
            name: self.decode(each, column.type)
            for (name, column), each in zip(columns.items(), values, strict=True)
        }
        return pd.DataFrame(decoded, index=range(len(rows.selected)))

    def copied(self, name: str, rows: Ints) -> pd.Series[Any]:
        """Some rows of a column as the table has them, such as ids. It is named as in the table."""
        return copied_column(self.table, self.table.require(name), rows)

    def report(self, failures: Ints, among: Ints, outcome: str, *, needs_some: bool = True) -> None:
        """Tell why rows failed, given the cause for each of some rows. If all did, that can be an error.

        Of batches, the sum is told after the last.
        """
        tally = self._reading.tally
        tally.tried[outcome] += len(among)
        failed = np.flatnonzero(failures)
        numbers, firsts, counts = np.unique(failures[failed], return_index=True, return_counts=True)
        for at in np.argsort(firsts):
            cause, row = int(numbers[at]), int(among[failed[firsts[at]]])
            by_reason = tally.failures.setdefault(outcome, {})
            count = by_reason.setdefault(self.program.causes[cause], Count())
            count.add(int(counts[at]), self._example(cause, row))
        if not self._reading.is_in_batches:
            tally.tell_about_failures(needs_some=needs_some)

    def _read_inputs(self) -> dict[int, Floats]:
        """By slot. New arrays move into one block, which takes far fewer page faults than many do."""
        columns = {}
        block = np.empty((len(self.inputs), len(self.table)))
        for field, room in zip(self.inputs, block, strict=True):
            columns[field.slot] = values = self._read(field)
            if values.flags.owndata:
                room[:] = values
                columns[field.slot] = room
        return columns

    def _read(self, field: Input) -> Floats:
        index, valid = self.positions.get(field.name), field.treatment.domain.valid
        if index is None:
            return np.full(len(self.table), np.nan)
        if field.is_optional:
            return self.reader.read(index, field.type, valid)
        if field.is_text:
            values = self.reader.read_free_text(index)
        else:
            values = self.reader.read(index, field.type, valid, _UNREADABLE, field.missing_texts)
        return self._checked(field, index, values) if len(values) else values

    def _checked(self, field: Input, index: int, values: Floats) -> Floats:
        """The values for the program, once what the model will make of them is counted."""
        tally = self._reading.tally.columns.setdefault(field.name, ColumnTally(field.type))
        has_gaps = has_nan(values)
        tally.has_value |= not (has_gaps and np.isnan(values).all())
        if not (has_gaps or _can_reject(field) or field.type == "string"):
            return values
        is_unknown = field.is_unknown_category(values)
        if has_gaps and (is_unreadable := causes(values) > 0).any():
            tally.unreadable.add(int(is_unreadable.sum()), self._cell(index, int(is_unreadable.argmax())))
            values = np.where(is_unreadable, field.for_unreadable, values)
            is_unknown = is_unknown | is_unreadable
        if (is_unknown.any() or _can_reject(field)) and (rejections := causes(field(values))).any():
            self.rejections = np.where(self.rejections > 0, self.rejections, rejections)
            self._column_of_cause |= dict.fromkeys(np.unique(rejections).tolist(), index)
            is_unknown = is_unknown & (rejections == 0)
        if is_unknown.any():
            tally.tolerated.add(int(is_unknown.sum()), self._cell(index, int(is_unknown.argmax())))
        if field.type == "string" and self.table.is_encoding_guessed:
            self._look_for_garbled(values[values >= self.symbols.from_model])
        return values

    def _look_for_garbled(self, unknown_strings: Floats) -> None:
        tally = self._reading.tally
        texts = (self.symbols.texts[int(each)] for each in pd.unique(unknown_strings))
        tally.garbled = tally.garbled or next((repr(text[:40]) for text in texts if not text.isascii()), "")

    def _index(self, first: int) -> pd.Index[Any]:
        """A pandas frame's own, or else the records' numbers from 0."""
        column = self.table.columns[self.table.loaded()[0]] if self.table.header else None
        if isinstance(column, pd.Series):
            return column.index
        return pd.RangeIndex(first, first + len(self.records))

    def _example(self, cause: int, row: int) -> str:
        if cause in self._column_of_cause:
            return self._cell(self._column_of_cause[cause], row)
        gaps = (each.name for each in self.inputs if is_missing(self.columns[each.slot][row : row + 1])[0])
        gap = next((name for name in gaps if name in self._reading.tally.columns), None)
        lacking = f", which has no {gap!r}" if gap and cause == NO_PREDICTION else ""
        return f"first at {self.table.where(row)}{lacking}"

    def _cell(self, index: int, row: int) -> str:
        return f"first at {self.table.where(row)}: {str(self.table.cell(index, row))[:40]!r}"


Data: TypeAlias = source.Data | Dataset


def read_dataset(model: CompiledModel, data: Data, others: Collection[str] = ()) -> Dataset:
    """All the rows. `others` are further columns that will be asked for."""
    if isinstance(data, Dataset):
        if data.program is model.program and data.symbols.from_model == len(model.symbols.texts):
            return data
        data = data.source
    reading, expected = _start(model, DataSource.of(data), others, is_in_batches=False)
    dataset = Dataset(read_table(reading.source, expected), model, reading)
    reading.finish()
    return dataset


def read_in_batches(
    model: CompiledModel, data: source.Data, others: Collection[str] = ()
) -> Iterator[Dataset]:
    """The rows in bounded memory. The notes, with those that `Dataset.report` gets, come once, at the end."""
    reading, expected = _start(model, DataSource.of(data), others, is_in_batches=True)
    tables = read_batches(reading.source, expected)
    table = next(tables, None)
    while table is not None:
        dataset = Dataset(table, model, reading)
        if (table := next(tables, None)) is None:
            reading.finish()  # so that a small table is refused before any result is out
        yield dataset
    reading.tally.tell_about_failures()


def _start(
    model: CompiledModel, data: DataSource, others: Collection[str], *, is_in_batches: bool
) -> tuple[_Reading, list[str]]:
    """The reading, and the names of the columns that it will need."""
    column_names = input_columns(model.inputs, data)
    expected = [*column_names.values(), *model.results, *others]
    tally = TableTally(open_table(data, expected).name)
    return _Reading(data, column_names, tally, Totals(), is_in_batches), expected


def _can_reject(field: Input) -> bool:
    """Most fields take any value, and need not be tried."""
    domain = field.treatment.domain
    has_limits = len(domain.valid) or len(domain.invalid) or len(domain.intervals)
    return bool(has_limits) or field.treatment.for_missing is not None
