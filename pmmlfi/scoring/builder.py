"""Adding steps to a program. A `Column` stands for a slot while the model is being compiled."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.scoring import faults, linear, values
from pmmlfi.scoring.blocks import Block, BlockSum, Entry, Levels
from pmmlfi.scoring.domain import Domain
from pmmlfi.scoring.program import ROW_COUNT, Program, Step
from pmmlfi.scoring.values import CLOCKS, NUMBERS, Symbols

Made = TypeVar("Made")
# Fewer columns of a block than this, or than the outputs, are summed faster one by one.
_FEWEST_IN_BLOCK = 12


class Column(NamedTuple):
    slot: int
    type: str = "double"
    constant: float | None = None
    domain: Domain | None = None
    # Whether a model's output went into it. Such a column is no feature of the data.
    is_predicted: bool = False
    entry: Entry | None = None  # where it is a term or a level, perhaps scaled


class Builder:
    def __init__(self) -> None:
        self.program = Program()
        self.symbols = Symbols()
        self.texts: set[int] = set()  # the slots of documents that are searched for terms
        # What the user should be told about the file, each once.
        self.notes: list[str] = []
        self._made: dict[Hashable, Any] = {}

    def source(self) -> int:
        self.program.steps.append(Step(None))
        return len(self.program.steps) - 1

    def apply(
        self,
        function: Callable[..., Floats],
        *inputs: Column,
        type: str = "double",
        width: int = 1,
        fails: bool = False,
        lazy: bool = False,
        reads_strings: bool = False,
        operations: int = 0,
        slopes: Sequence[float] | None = None,
        entry: Entry | None = None,
        **constants: Any,
    ) -> Column:
        """A new step. One that `fails` can make faults; a `lazy` one passes on only those that it uses.

        `constants` are passed to the function by name. `Step` describes the other options.
        """
        steps = self.program.steps
        failing = tuple(at for at, each in enumerate(inputs) if steps[each.slot].can_fail)
        steps.append(
            Step(
                partial(function, **constants) if constants else function,
                tuple(each.slot for each in inputs),
                width,
                can_fail=fails or bool(failing),
                carries=() if lazy else failing,
                slopes=None if slopes is None else tuple(slopes),
                reads_strings=reads_strings,
                operations=operations,
                entry=entry,
            )
        )
        return Column(
            len(steps) - 1, type, is_predicted=any(each.is_predicted for each in inputs), entry=entry
        )

    def once(self, key: Hashable, make: Callable[[], Made]) -> Made:
        if key not in self._made:
            self._made[key] = make()
        made: Made = self._made[key]
        return made

    def fault(self, cause: str) -> float:
        self.program.causes.append(cause)
        return faults.fault(len(self.program.causes) - 1)

    def constant(self, value: float, type: str = "double") -> Column:
        fails = bool(value != value and faults.causes(np.array([value]))[0])
        column = self.apply(
            _constant, Column(ROW_COUNT), type=type, fails=fails, slopes=[value, 0], value=value
        )
        return column._replace(constant=value)

    def copy(self, column: Column, *, in_block: bool = False) -> Column:
        """The same values in a slot of their own, which can be shuffled alone.

        A copy that stays `in_block` is skipped by sums of its block, except in `Program.expanded`.
        """
        entry = column.entry if in_block else None
        slot = self.apply(np.asarray, column, lazy=True, entry=entry).slot
        return column._replace(slot=slot, constant=None, entry=entry)

    def width(self, matrix: Column) -> int:
        return self.program.steps[matrix.slot].width

    def pick(self, matrix: Column, row: int, type: str = "double") -> Column:
        return self.apply(linear.Pick(row), matrix, type=type, lazy=True)

    def stack(self, columns: Sequence[Column]) -> Column:
        return self.apply(linear.stack, *columns, width=len(columns))

    def linear(self, columns: Sequence[Column], weights: Floats, intercepts: Floats) -> Column:
        """[outputs, rows], from [outputs, columns] weights. Many columns of one block cost one look-up."""
        plain, own, block_sums = self.split_blocks(columns, weights)
        width = len(intercepts)
        rest = self.apply(linear.Linear(own, intercepts), *plain, width=width, operations=own.size // 8)
        if not block_sums:
            return rest
        slopes = [0, 1, *(1 for _ in block_sums)]
        return self.apply(linear.Total(), rest, *block_sums, width=width, slopes=slopes)

    def split_blocks(
        self, columns: Sequence[Column], weights: Floats
    ) -> tuple[list[Column], Floats, list[Column]]:
        """The columns to weigh one by one, at least one; their weights; and the sums of the blocks."""
        by_block: dict[tuple[Block, int], list[int]] = {}
        for at, column in enumerate(columns):
            if column.entry:
                by_block.setdefault((column.entry.block, column.entry.key_slot), []).append(at)
        blocks = [each for each in by_block.values() if len(each) >= max(_FEWEST_IN_BLOCK, len(weights))]
        sums = [self._expandable_sum([columns[at] for at in each], weights[:, each]) for each in blocks]
        others = sorted(set(range(len(columns))).difference(*blocks))
        if not others:
            return [self.constant(0.0)], np.zeros((len(weights), 1)), sums
        return [columns[at] for at in others], weights[:, others], sums

    def block_sum(self, columns: Sequence[Column], weights: Floats) -> Column:
        """As `linear`, for columns that all belong to one block."""
        entries = [column.entry for column in columns if column.entry]
        indices, index_at = np.unique([each.position for each in entries], return_inverse=True)
        merged = np.zeros((len(indices), len(weights)))
        np.add.at(merged, index_at, (weights * [each.scale for each in entries]).T)
        key = Column(entries[0].key_slot, is_predicted=columns[0].is_predicted)
        function = BlockSum(entries[0].block, indices, merged)
        return self.apply(function, key, width=len(weights), reads_strings=True)

    def _expandable_sum(self, columns: Sequence[Column], weights: Floats) -> Column:
        steps = self.program.steps
        self.apply(linear.Linear(weights, np.zeros(len(weights))), *columns, width=len(weights))
        expanded = steps.pop()  # it takes no slot of its own
        total = self.block_sum(columns, weights)
        steps[total.slot] = steps[total.slot]._replace(expanded=expanded)
        return total

    def rescale(self, column: Column, factor: float, constant: float = 0.0) -> Column:
        if (factor, constant) == (1, 0):
            return column
        return self.apply(
            partial(linear.rescale, factor=factor, constant=constant),
            column,
            width=self.width(column),
            lazy=True,  # arithmetic with a constant keeps a failure as it is
            slopes=[constant, factor],
            entry=column.entry.times(factor) if column.entry and not constant else None,
        )

    def normalised(self, matrix: Column) -> Column:
        return self.apply(linear.shares, matrix, width=self.width(matrix))

    def fill(self, column: Column, replacement: float | None) -> Column:
        if replacement is None:
            return column
        return self.apply(faults.fill_missing, column, type=column.type, lazy=True, replacement=replacement)

    def where(self, condition: Column, then: Column, otherwise: Column | None = None) -> Column:
        """`then` in the rows where the condition is true. In all others `otherwise`, or missing."""
        if condition.constant == 1:
            return then
        otherwise = otherwise or self.constant(np.nan)
        return self.apply(
            _where, condition, then, otherwise, type=then.type, width=self.width(then), lazy=True
        )

    def lookup(self, column: Column, table: dict[float, float], type: str, default: float = np.nan) -> Column:
        """Each value's entry in a table. A missing value stays missing."""
        keys = sorted(table)
        entries = np.array([*map(table.__getitem__, keys), default])
        fails = bool(faults.causes(entries).any())
        return self.apply(_lookup, column, type=type, fails=fails, keys=np.array(keys), entries=entries)

    def is_level(self, column: Column, value: float | None, *, missing_is_other: bool = False) -> Column:
        """1 where a column has a value, and 0 where it has another."""
        levels, level = Levels(missing_is_other), np.nan if value is None else value
        entry = None if np.isnan(level) else Entry(levels, column.slot, level)
        return self.once(
            (levels, column.slot, value), lambda: self.apply(levels.column, column, entry=entry, value=level)
        )

    def numeric(self, column: Column) -> Column:
        return column if column.type in NUMBERS else self.cast(column, "double")

    def cast(self, column: Column, type: str) -> Column:
        if column.type == type:
            return column
        return self.once(("cast", column.slot, column.type, type), lambda: self._cast(column, type))

    def _cast(self, column: Column, type: str) -> Column:
        if type == "float" and column.type != "string":
            return self.apply(
                values.to_float32,
                column,
                type=type,
                width=self.width(column),
                lazy=True,  # a failure survives the rounding
                slopes=[0, 1],
                entry=column.entry if column.type == "integer" else None,
            )
        if column.type in CLOCKS and type in CLOCKS:
            return self.apply(_change_clock, column, type=type, old=column.type, new=type)
        if type == "double" and column.type != "string":
            return column._replace(type=type, domain=None)
        failed = self.fault(f"a {column.type} value cannot be converted to {type}")
        if "string" in (type, column.type):
            respell = partial(_respelled, old=column.type, new=type, failed=failed)
            return self.apply(respell, column, type=type, fails=type != "string", reads_strings=True)
        return self.apply(_whole, column, type=type, fails=True, only_0_or_1=type == "boolean", failed=failed)


def _constant(rows: Floats, *, value: float) -> Floats:
    return np.full(len(rows), value)


def _where(condition: Floats, then: Floats, otherwise: Floats) -> Floats:
    return faults.carry(np.where(condition == 1, then, otherwise), [condition])


def _lookup(column: Floats, *, keys: Floats, entries: Floats) -> Floats:
    return faults.masked(entries[values.positions_in(column, keys)], column)


def _change_clock(column: Floats, *, old: str, new: str) -> Floats:
    return np.asarray(values.from_seconds(values.to_seconds(column, old), new))


def _respelled(symbols: Symbols, column: Floats, *, old: str, new: str, failed: float) -> Floats:
    def respell(value: float) -> float:
        parsed = symbols.parse(symbols.spell(value, old), new)
        return failed if parsed is None else parsed

    return values.per_distinct(respell, column)


def _whole(column: Floats, *, only_0_or_1: bool, failed: float) -> Floats:
    fits = (column == 0) | (column == 1) if only_0_or_1 else column == np.floor(column)
    return np.where(fits | np.isnan(column), column, failed)
