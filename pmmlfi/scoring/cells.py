"""From a table's cells to values, by the model's own data types and categories."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.outline import finite_number
from pmmlfi.scoring.faults import causes, has_nan
from pmmlfi.scoring.values import CALENDAR_TYPES, CLOCKS, Symbols, from_moment
from pmmlfi.tables import columns
from pmmlfi.tables.cells import AmbiguousCellError, is_missing, plain_category, unguard
from pmmlfi.tables.table import Table

_TRUTHS = {"yes": 1.0, "no": 0.0, "y": 1.0, "n": 0.0, "t": 1.0, "f": 0.0}
_WHOLE_FLOAT = re.compile(r"^(-?\d+)\.0+$")


class CellReader:
    """Reads the columns of one table. Each distinct text in a column is read once."""

    def __init__(self, table: Table, symbols: Symbols) -> None:
        self.table = table
        self.symbols = symbols

    def read(
        self,
        index: int,
        data_type: str,
        declared: Sequence[float] = (),
        unreadable: float = np.nan,
        missing_texts: Collection[str] = (),
    ) -> Floats:
        """A column's values: NaN for a missing cell, and `unreadable` for one of another type."""
        if data_type != "string" and data_type not in CLOCKS:
            return self._numbers(index, data_type, unreadable, missing_texts)
        cells, codes = columns.distinct(self.table, index)
        found: Sequence[float | None]
        if data_type == "string":
            spellings = _Spellings(self.symbols.texts[int(each)] for each in declared)
            with self.table.refusing(index):
                found = [self._string(cell, spellings, missing_texts) for cell in cells]
        else:
            found = self._moments(index, cells, data_type, missing_texts)
        return np.array([unreadable if each is None else each for each in found])[codes]

    def read_free_text(self, index: int) -> Floats:
        """Each cell as it is. `NA` is a word here, and only an empty cell is missing."""
        cells, codes = columns.distinct(self.table, index)
        texts = map(_as_text, cells)
        return np.array([self.symbols.number(text) if text else np.nan for text in texts])[codes]

    def _numbers(
        self, index: int, data_type: str, unreadable: float, missing_texts: Collection[str]
    ) -> Floats:
        words = _TRUTHS if data_type == "boolean" else None
        values, is_other = columns.numbers(self.table, index, missing_texts, words)
        if has_nan(values) and causes(values).any():  # a NaN from elsewhere can look like a failure
            values = np.where(np.isnan(values), np.nan, values)
        if data_type in ("integer", "boolean"):
            fits = np.isin(values, (0, 1)) if data_type == "boolean" else values == np.floor(values)
            if not (fits := fits | np.isnan(values)).all():
                values = np.where(fits, values, unreadable)
        return values if is_other is None else np.where(is_other, unreadable, values)

    def _moments(
        self, index: int, cells: list[Any], data_type: str, missing_texts: Collection[str]
    ) -> list[float | None]:
        found = [self._plain_moment(cell, data_type, missing_texts) for cell in cells]
        rest = [at for at, value in enumerate(found) if value is None]
        needs_date = not data_type.startswith("time")
        moments = columns.moments(self.table, index, [cells[at] for at in rest], needs_date=needs_date)
        for at, moment in zip(rest, moments, strict=True):
            found[at] = None if moment is None else from_moment(moment, data_type)
        return found

    def _plain_moment(self, cell: Any, data_type: str, missing_texts: Collection[str]) -> float | None:
        """The value of a cell that is missing, a count of days or seconds, or spelled as in PMML."""
        if cell is None or (isinstance(cell, str) and (cell in missing_texts or is_missing(cell))):
            return np.nan
        if isinstance(cell, str):
            return self.symbols.parse(cell, data_type)
        is_count = isinstance(cell, int | float | np.number) and data_type not in CALENDAR_TYPES
        return float(cell) if is_count else None

    def _string(self, cell: Any, spellings: _Spellings, missing_texts: Collection[str]) -> float:
        text = _as_text(cell)
        if cell is None or text in missing_texts or not (text or text in spellings.declared):
            return np.nan
        known = spellings.match(text, cell) if spellings.declared else self._in_model(text)
        if known is None:
            return np.nan if is_missing(text) else self.symbols.number(text)
        return self.symbols.number(known)

    def _in_model(self, text: str) -> str | None:
        """Where a field lists no categories, only the model's predicates and tables say which it knows."""
        stripped = text.strip()
        for spelling in filter(None, (text, stripped, _WHOLE_FLOAT.sub(r"\1", stripped))):
            if spelling in self.symbols and self.symbols.number(spelling) < self.symbols.from_model:
                return spelling
        return self._padded_in_model.get(stripped)

    @cached_property
    def _padded_in_model(self) -> dict[str, str]:
        """The model's strings that have outer spaces, which saving a table can lose, without them."""
        texts = self.symbols.texts[: self.symbols.from_model]
        return {text.strip(): text for text in texts if text.strip() not in ("", text)}


class _Spellings:
    """Finds a declared category from another letter case, outer spaces, or `3.0` for `3`."""

    def __init__(self, declared: Iterable[str]) -> None:
        self.declared = set(declared)

    def match(self, text: str, cell: object) -> str | None:
        if text in self.declared:
            return text
        for key in (text.strip(), plain_category(text), finite_number(text)):
            if len(found := self._by_key.get(key, [])) > 1:
                raise AmbiguousCellError(text, f"could be the category {found[0]!r} or {found[1]!r}.", cell)
            if found:
                return found[0]
        return None

    @cached_property
    def _by_key(self) -> dict[str | float | None, list[str]]:
        found: dict[str | float | None, list[str]] = {}
        for each in sorted(self.declared):
            for key in {each.strip(), plain_category(each), finite_number(each)} - {None}:
                found.setdefault(key, []).append(each)
        return found


def _as_text(cell: Any) -> str:
    """A cell where the model wants a string. pandas turns whole numbers to floats beside a NaN."""
    if isinstance(cell, str):
        return unguard(cell)
    if isinstance(cell, bool | np.bool_):
        return str(cell).lower()
    if isinstance(cell, float | np.floating) and cell % 1 == 0:
        return str(int(cell))
    return "" if cell is None else str(cell)
