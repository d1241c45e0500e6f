"""Rows that a spreadsheet has around its records: units below the header, and totals at the end."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.errors import DataError
from pmmlfi.scoring.inputs import Input
from pmmlfi.tables.cells import is_missing, parse_number
from pmmlfi.tables.table import Table

_TOTAL = re.compile(
    r"\s*((grand )?totals?|sum|summe|gesamt|totale|totaal|somme|合计|合計)\s*:?\s*", re.IGNORECASE
)
_NO_UNIT = "-"


def numeric_inputs(inputs: Sequence[Input]) -> list[Input]:
    return [each for each in inputs if each.type in ("integer", "float", "double") and not each.is_optional]


def check_first_row(table: Table, inputs: Sequence[Input], positions: Mapping[str, int]) -> None:
    """A model may treat the odd bad cell as missing. A first row with text for all numbers is no record."""
    texts = []
    for field in numeric_inputs(inputs) if len(table) > 1 else ():
        cell = str(table.cell(positions[field.name], 0))
        if cell in field.missing_texts or (is_missing(cell) and not (cell == _NO_UNIT and table.is_file)):
            continue
        if cell != _NO_UNIT and parse_number(cell, {"."}) is not None:
            return
        texts.append(cell)
    if len(texts) > 1:
        raise DataError(
            f"{table.place(0)}: has text, such as {texts[0][:40]!r}, where the numbers belong. "
            "If it holds units or a second header, remove it."
        )


class Totals:
    """Finds a last row that is labelled as the total, and holds the sum of a column."""

    def __init__(self) -> None:
        self._sums: dict[int, float] = {}
        self._suspect = ""

    def add(self, table: Table, columns: Mapping[int, Floats]) -> None:
        """The numeric inputs of the next batch."""
        last, is_sum = -1, False
        for slot, values in columns.items():
            known = np.flatnonzero(np.isfinite(values))
            if len(known):
                total = self._sums[slot] = self._sums.get(slot, 0.0) + float(values[known].sum())
                if known[-1] > last:
                    last, is_sum = int(known[-1]), False
                # A spreadsheet may have rounded what it saved.
                is_sum |= (
                    known[-1] == last and total != 0 and math.isclose(2 * values[last], total, rel_tol=1e-3)
                )
        if last >= 0:
            self._suspect = table.place(last) if is_sum and _is_labelled_total(table, last) else ""

    def check(self) -> None:
        """Once all batches are added."""
        if self._suspect:
            raise DataError(f"{self._suspect}: holds the totals of the rows above it. Remove it.")


def _is_labelled_total(table: Table, row: int) -> bool:
    table.load(range(len(table.header)))
    return any(_TOTAL.fullmatch(str(column[row])) for column in table.columns)
