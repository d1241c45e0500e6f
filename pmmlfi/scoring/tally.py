"""What there is to tell about a table's rows, summed over its batches."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from pmmlfi.errors import DataError, listing, note
from pmmlfi.tables.table import ENCODING_HINT

_MOST_CAUSES = 5
# A model may treat the odd bad cell as missing. So many, and no good one, are a wrong column.
_WHOLE_COLUMN = 10


@dataclass
class Count:
    """How many cells or rows have something in common, and where the first of them is."""

    number: int = 0
    first: str = ""

    def add(self, number: int, first: str) -> None:
        self.number += number
        self.first = self.first or first


@dataclass
class ColumnTally:
    data_type: str
    has_value: bool = False
    unreadable: Count = field(default_factory=Count)
    # Cells that the model does not know, and goes on with.
    tolerated: Count = field(default_factory=Count)


@dataclass
class TableTally:
    name: str
    rows: int = 0
    columns: dict[str, ColumnTally] = field(default_factory=dict)
    # A text that the model does not know, in a file whose encoding was guessed.
    garbled: str = ""
    # By what became of the rows that failed: how many were tried, and the failures by their reason.
    tried: Counter[str] = field(default_factory=Counter)
    failures: dict[str, dict[str, Count]] = field(default_factory=dict)

    def tell_about_cells(self) -> None:
        """Once all batches are read."""
        for name, column in self.columns.items():
            if not column.has_value and column.unreadable.number >= _WHOLE_COLUMN:
                raise DataError(
                    f"{self.name}: no value of {name!r} is of type {column.data_type} "
                    f"({column.unreadable.first})."
                )
        empty = [
            name for name, each in self.columns.items() if not (each.has_value or each.unreadable.number)
        ]
        if empty and self.rows > 1:
            note(f"{self.name}: no row has a value for {listing(empty)}, which the model reads.")
        tolerated = [
            f"{each.tolerated.number} in {name!r} ({each.tolerated.first})"
            for name, each in self.columns.items()
            if each.tolerated.number
        ]
        if tolerated:
            note(
                f"{self.name}: the model does not know some values, and treats them as its file says: "
                f"{_first_few(tolerated)}."
            )
        if self.garbled:
            note(f"{self.name}: the model does not know the text {self.garbled}. {ENCODING_HINT}")

    def tell_about_failures(self, *, needs_some: bool = False) -> None:
        """With `needs_some`, it is an error that all rows failed."""
        failures, self.failures = self.failures, {}
        tried, self.tried = self.tried, Counter()
        for outcome, by_reason in failures.items():
            commonest = sorted(by_reason.items(), key=lambda item: (-item[1].number, item[0]))
            details = _first_few(
                [f"{each.number} where {reason} ({each.first})" for reason, each in commonest]
            )
            failed = sum(each.number for each in by_reason.values())
            if failed == tried[outcome] and needs_some:
                raise DataError(f"{self.name}: no row can be used: {details}.")
            note(f"{self.name}: {failed} of {tried[outcome]} rows {outcome}: {details}.")


def _first_few(causes: Sequence[str]) -> str:
    more = [f"and {len(causes) - _MOST_CAUSES} more"] if len(causes) > _MOST_CAUSES else []
    return "; ".join([*causes[:_MOST_CAUSES], *more])
