"""Checking a model against the rows that its own ModelVerification holds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.faults import causes
from pmmlfi.scoring.inputs import Input
from pmmlfi.scoring.markup import ModelMarkup, attribute, column_name
from pmmlfi.scoring.program import Rows
from pmmlfi.scoring.values import Symbols

# The specification's defaults.
_PRECISION, _ZERO_THRESHOLD = 1e-6, 1e-16
# Rounding alone explains a difference of this share of a field's largest value. Exporters ask for 1e-13,
# which only an evaluator that adds in their own order can meet.
_ROUNDING = {"double": 1e-10, "float": 1e-6}


class Mismatch(NamedTuple):
    row: int  # from 1
    field: str
    expected: str
    found: str  # empty for no value


@dataclass(frozen=True)
class Verification:
    """What came of scoring a file's own verification rows."""

    place: str
    rows: int
    fields: Sequence[str]  # the results that were compared
    mismatches: Sequence[Mismatch]

    @property
    def failed_rows(self) -> int:
        return len({each.row for each in self.mismatches})

    @property
    def summary(self) -> str:
        """The failure in a sentence, without its place. Empty if every row agrees."""
        if not self.mismatches:
            return ""
        row, field, expected, found = min(self.mismatches)
        return (
            f"the model fails {self.failed_rows} of its own {self.rows} ModelVerification rows: in row {row} "
            f"it gives {found or 'no value'} for {field!r}, where the file expects {expected}."
        )


def verified_names(element: Element) -> dict[str, Element]:
    """Each VerificationField, by the name of its field."""
    return {each.get("field", ""): each for each in element.iterfind("VerificationFields/VerificationField")}


def verify(
    markup: ModelMarkup, element: Element, inputs: Sequence[Input], results: Mapping[str, Column]
) -> Verification:
    """Score the rows of a ModelVerification, and compare these results with them."""
    table, fields, symbols = markup.table(element), verified_names(element), markup.build.symbols.for_data()

    def cells(name: str) -> list[str]:
        header = column_name(fields[name].get("column", name)) if name in fields else ""
        return [row.get(header, "") for row in table]

    if not (table and results):
        return Verification(markup.place(element), len(table), [], [])
    columns = {each.slot: _read(each, cells(each.name), symbols) for each in inputs}
    rows = Rows(columns, np.arange(len(table)), symbols)
    computed = markup.build.program.run([column.slot for column in results.values()], rows)
    rejections = [causes(each(columns[each.slot])) for each in inputs if not each.is_optional]
    is_rejected = np.any(rejections, axis=0)
    is_single = any(attribute(each.element, "mathContext") == "float" for each in markup.scope.model.walk())
    mismatches = []
    for (name, column), values in zip(results.items(), computed, strict=True):
        values = np.where(is_rejected, np.nan, values)
        precision = markup.number(fields[name], "precision", _PRECISION)
        zero = markup.number(fields[name], "zeroThreshold", _ZERO_THRESHOLD)
        largest = np.abs(values[np.isfinite(values)]).max(initial=0)
        rounding = largest * _ROUNDING["float" if is_single or column.type == "float" else "double"]
        for row, (text, value) in enumerate(zip(cells(name), values.tolist(), strict=True), 1):
            found = "" if math.isnan(value) else symbols.spell(value, column.type)
            if column.type in ("double", "float"):
                agrees = _is_near(value, symbols.parse(text, "double"), precision, zero, rounding)
            else:
                agrees = _is_same(found, text)
            if text.strip() and not agrees:
                mismatches.append(Mismatch(row, name, text.strip(), found))
    return Verification(markup.place(element), len(table), list(results), mismatches)


def _read(field: Input, cells: Sequence[str], symbols: Symbols) -> Floats:
    def value_of(cell: str) -> float:
        if not cell or cell in field.missing_texts or (field.type != "string" and not cell.strip()):
            return np.nan
        value = symbols.parse(cell, field.type)
        return field.for_unreadable if value is None else value

    return np.array([value_of(cell) for cell in cells])


def _is_near(value: float, expected: float | None, precision: float, zero: float, rounding: float) -> bool:
    if expected is None or math.isnan(expected):  # exporters write NA and NaN for no value
        return math.isnan(value)
    if abs(expected) <= zero:
        return abs(value) <= max(zero, rounding)
    return value == expected or abs(value - expected) <= max(precision * abs(expected), rounding)


def _is_same(found: str, expected: str) -> bool:
    """Labels are equal however they are spelled: `1.0` and `1`, or `True` and `true`."""
    as_number = Symbols().parse
    number, is_same_text = as_number(found, "double"), found.strip() == expected.strip()
    return is_same_text or (number is not None and number == as_number(expected, "double"))
