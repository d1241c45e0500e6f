"""From a table's cells to values, by the model's own data types and categories."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from datetime import date, datetime, time
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pmmlfi.arrays import Floats
from pmmlfi.document.outline import finite_number
from pmmlfi.scoring.faults import causes
from pmmlfi.scoring.values import CALENDAR_TYPES, CLOCKS, Symbols, from_moment
from pmmlfi.tables.cells import (
    AmbiguousCellError,
    decimal_marks,
    is_missing,
    parse_number,
    plain_category,
    unguard,
)
from pmmlfi.tables.table import Table, marks_in

_TRUTHS = {"yes": 1.0, "no": 0.0, "y": 1.0, "n": 0.0, "t": 1.0, "f": 0.0}


class CellReader:
    """Reads the columns of one table. Each distinct cell of a column is read once."""

    def __init__(self, table: Table, symbols: Symbols, model_strings: int) -> None:
        self.table = table
        self.symbols = symbols
        self._model_strings = model_strings  # how many of the symbols came from the model

    def read(
        self,
        index: int,
        data_type: str,
        declared: Sequence[float] = (),
        unreadable: float = np.nan,
        missing_texts: Collection[str] = (),
    ) -> Floats:
        series = self.table.series(index)
        if data_type in ("double", "float", "integer", "boolean") and series.dtype.kind in "biuf":
            values = series.to_numpy(np.float64, na_value=np.nan)
            if np.isnan(values).any() and causes(values).any():  # a NaN from elsewhere can look like a fault
                values = np.where(np.isnan(values), np.nan, values)
        else:
            codes, distinct = pd.factorize(series)
            try:
                found = self._read_cells(list(distinct), data_type, declared, missing_texts)
            except AmbiguousCellError as error:
                raise self.table.refusal(index, error) from None
            values = np.array([*(unreadable if each is None else each for each in found), np.nan])[codes]
        if data_type in ("integer", "boolean"):
            fits = np.isin(values, (0, 1)) if data_type == "boolean" else values == np.floor(values)
            values = values if fits.all() else np.where(fits | np.isnan(values), values, unreadable)
        return values

    def _read_cells(
        self, cells: list[Any], data_type: str, declared: Sequence[float], missing_texts: Collection[str]
    ) -> list[float | None]:
        if data_type == "string":
            spellings = _Spellings([self.symbols.texts[int(each)] for each in declared])
            return [self._string(cell, spellings, missing_texts) for cell in cells]
        texts = [
            cell
            for cell in cells
            if isinstance(cell, str) and cell not in missing_texts and not is_missing(cell)
        ]
        by_text = self._moments(texts, data_type) if data_type in CLOCKS else self._numbers(texts, data_type)
        return [
            by_text.get(cell, np.nan) if isinstance(cell, str) else _typed(cell, data_type) for cell in cells
        ]

    def _numbers(self, texts: list[str], data_type: str) -> dict[str, float | None]:
        marks = decimal_marks(texts)
        if not marks and any("," in text or "." in text for text in texts):
            marks = self._marks_of_table
        numbers = {text: parse_number(text, marks) for text in texts}
        if data_type == "boolean":
            return {text: _TRUTHS.get(text.strip().lower(), number) for text, number in numbers.items()}
        return numbers

    def _moments(self, texts: list[str], data_type: str) -> dict[str, float | None]:
        from pmmlfi.tables.dates import parse_moments

        found = {text: self.symbols.parse(text, data_type) for text in texts}
        rest = [text for text, value in found.items() if value is None]
        moments = parse_moments(rest, needs_date=not data_type.startswith("time"))
        return found | {
            text: None if moment is None else from_moment(moment, data_type)
            for text, moment in zip(rest, moments, strict=True)
        }

    def _string(self, cell: Any, spellings: _Spellings, missing_texts: Collection[str]) -> float:
        text = unguard(cell) if isinstance(cell, str) else _spelled(cell)
        if text in missing_texts or not text:
            return np.nan
        if spellings.declared:
            known = text if text in spellings.declared else spellings.match(text, cell)
        else:  # only the model's predicates and tables say which strings it knows
            whole = re.sub(r"^(-?\d+)\.0+$", r"\1", text.strip())
            known = next(filter(self._is_in_model, (text, text.strip(), whole)), None)
        return np.nan if known is None and is_missing(text) else self.symbols.number(known or text)

    def _is_in_model(self, text: str) -> bool:
        return text in self.symbols and self.symbols.number(text) < self._model_strings

    @cached_property
    def _marks_of_table(self) -> set[str]:
        return marks_in(map(self.table.series, range(len(self.table.header))))


class _Spellings:
    """Finds a declared category from another letter case, outer spaces, or `3.0` for `3`."""

    def __init__(self, declared: Sequence[str]) -> None:
        self.declared = set(declared)

    def match(self, text: str, cell: object) -> str | None:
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


def _spelled(cell: Any) -> str:
    """A typed cell where the model wants a string. pandas turns whole numbers to floats beside a NaN."""
    if isinstance(cell, bool | np.bool_):
        return str(cell).lower()
    return str(int(cell)) if isinstance(cell, float | np.floating) and cell % 1 == 0 else str(cell)


def _typed(cell: Any, data_type: str) -> float | None:
    if isinstance(cell, date | time) and data_type in CLOCKS:
        if not isinstance(cell, datetime):
            cell = datetime.combine(*((cell, time()) if isinstance(cell, date) else (date(1970, 1, 1), cell)))
        return from_moment(cell, data_type)
    try:
        return None if data_type in CALENDAR_TYPES else float(cell)
    except (TypeError, ValueError):
        return None
