"""A table of raw cells, whatever file it came from."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from pmmlfi.errors import DataError, listing, suggest
from pmmlfi.tables.cells import AmbiguousCellError, decimal_marks, unguard

if TYPE_CHECKING:
    import pandas as pd


@lru_cache(2**16)
def loose(header: str) -> str:
    """A column name without what retyping it changes: case, spacing and word separators."""
    return re.sub(r"[\s_.]+", " ", unguard(header)).strip().casefold()


def marks_in(columns: Iterable[pd.Series[Any]]) -> set[str]:
    """What the first rows of some columns prove about the decimal mark."""
    cells = (cell for column in columns if column.dtype.kind == "O" for cell in column.head(1000))
    return decimal_marks(cell for cell in cells if isinstance(cell, str))


@dataclass(frozen=True)
class Table:
    """`columns` are lists, Arrow arrays or Series. `lines` is each row's line in the file, if known."""

    name: str
    header: Sequence[str]
    columns: Sequence[Any]
    lines: Sequence[int] | None = None
    line_word: str = "line"

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def place(self, row: int) -> str:
        where = f"data row {row + 1}" if self.lines is None else f"{self.line_word} {self.lines[row]}"
        return f"{self.name}, {where}"

    def refusal(self, index: int, error: AmbiguousCellError) -> DataError:
        """The error, at the first row of a column that holds its cell."""
        row = int(self.series(index).isin([error.cell]).argmax())
        return DataError(f"{self.place(row)}, column {self.header[index]!r}: {error}")

    def find(self, name: str, others: Collection[str] = ()) -> int | None:
        """The column of this name. One that is exactly another of the wanted names is not a loose match."""
        candidates = self._by_loose_name.get(loose(name), [])
        exact = [index for index in candidates if self.header[index] == name]
        found = exact or [index for index in candidates if self.header[index] not in others]
        if len(found) > 1:
            raise DataError(
                f"{self.name}: columns {found[0] + 1} and {found[1] + 1} are both named {name!r}."
            )
        return found[0] if found else None

    def require(self, name: str, others: Collection[str] = ()) -> int:
        index = self.find(name, others)
        if index is None:
            spare = [header for header in self.header if header not in others]
            hint = suggest(name, spare) or f" Its columns are {listing(self.header)}."
            raise DataError(f"{self.name}: there is no column {name!r}.{hint}")
        return index

    def cells(self, index: int) -> list[object]:
        column = self.columns[index]
        return list(column.to_pylist() if hasattr(column, "to_pylist") else column)

    def series(self, index: int) -> pd.Series[Any]:
        import pandas as pd

        column = self.columns[index]
        if isinstance(column, pd.Series):
            return column
        return pd.Series(column, dtype=object) if isinstance(column, list) else column.to_pandas()

    @cached_property
    def _by_loose_name(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for index, header in enumerate(self.header):
            found.setdefault(loose(header), []).append(index)
        return found
