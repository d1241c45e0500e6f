"""Contributions as reasons, in words."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pmmlfi.arrays import Ints
from pmmlfi.importance.contributions.largest import Cells
from pmmlfi.importance.contributions.layout import ColumnLayout
from pmmlfi.importance.contributions.rows import ExplainedRows
from pmmlfi.importance.contributions.values import SparseTerms
from pmmlfi.importance.quantity import Quantity
from pmmlfi.tables.writing import plain_cells

_LONGEST_TEXT = 60


def input_values(rows: ExplainedRows, layout: ColumnLayout, names: Sequence[str]) -> pd.DataFrame:
    """Of some columns, as the model read them. That of a group states each of its members."""
    model = rows.table.model
    # A network's input keeps the name of the field that it scales, and is shown in that field's units.
    known = {**model.feature_values, **model.fields} if layout.by_feature else model.fields
    frame = rows.frame_of({member: known[member] for name in names for member in layout.members[name]})
    groups = {}
    for name in filter(layout.is_group, names):
        stated = [[statement(each, value) for value in frame[each].tolist()] for each in layout.members[name]]
        groups[name] = list(map(", ".join, zip(*stated, strict=True)))
    return frame.assign(**groups)[list(names)] if groups else frame


def values_at(
    cells: Cells, rows: ExplainedRows, layout: ColumnLayout, terms: SparseTerms | None
) -> np.ndarray:
    """The input's value in each cell, or None. `cells` and `terms` have only the scored rows."""
    values, names = np.full(len(cells.rows), None, object), layout.names
    is_term = np.isin(cells.columns, terms.columns if terms else [])
    if terms and is_term.any():
        own = cells.at(is_term)
        values[is_term] = terms.values[own.rows, np.searchsorted(terms.columns, own.columns)].tolist()
    by_column = _by_column(np.where(is_term, -1, cells.columns))
    frame = input_values(rows, layout, [names[each] for each in by_column])
    scored = np.flatnonzero(rows.is_scored)
    for column, at in by_column.items():
        values[at] = plain_cells(frame[names[column]].iloc[scored[cells.rows[at]]])
    return values


def sentences(
    cells: Cells, values: np.ndarray, outputs: Ints, layout: ColumnLayout, quantity: Quantity
) -> np.ndarray:
    """Such as "age = 62 lowers the log-odds of 'yes' by 0.29". `outputs` has an entry for each cell."""
    names, subjects = layout.names, np.empty(len(values), object)
    for column, at in _by_column(cells.columns).items():
        name = names[column]
        is_group = layout.is_group(name)
        subjects[at] = [f"{name} ({each})" if is_group else statement(name, each) for each in values[at]]
    words = [quantity.words(output) for output in range(len(quantity.outputs.parts))]
    effects = np.array([[f" lowers {each} by ", f" raises {each} by "] for each in words], object)
    sizes = np.array([_rounded(each, 3) for each in np.abs(cells.contributions).tolist()], object)
    return np.asarray(subjects + effects[outputs, (cells.contributions > 0).astype(int)] + sizes)


def reason_codes(cells: Cells, rows: ExplainedRows, layout: ColumnLayout) -> np.ndarray:
    """The codes of each cell's own Characteristics, where it or the scorecard counts against the row."""
    result, dataset = rows.table.prediction.result, rows.table.dataset
    codes, positions = np.full(len(cells.rows), None, object), np.flatnonzero(rows.is_scored)[cells.rows]
    is_adverse = cells.contributions > 0 if result.higher_is_adverse else cells.contributions < 0
    for reason in result.reasons:
        own, gaps = rows.values_of(reason.code)[positions], rows.values_of(reason.gap)[positions]
        is_own = np.isin(cells.columns, layout.columns_of(reason.feature))
        at = np.flatnonzero(is_own & ~np.isnan(own) & (is_adverse | (gaps >= 0)))
        codes[at] = [
            _listed(earlier, dataset.symbols.texts[int(code)])
            for earlier, code in zip(codes[at], own[at], strict=True)
        ]
    return codes


def statement(name: str, value: object) -> str:
    if isinstance(value, float) and value == value:
        return f"{name} = {_rounded(value, 6)}"
    if value is None or value is pd.NA or value != value:
        return f"missing {name}"
    text = str(value)
    return f"{name} = {text}" if len(text) <= _LONGEST_TEXT else f"{name} = {text[: _LONGEST_TEXT - 1]}…"


def _rounded(number: float, digits: int) -> str:
    """A customer reads 12500 more easily than 1.25e+04."""
    return f"{number:.0f}" if 10 ** (digits - 1) <= abs(number) < 1e15 else f"{number:.{digits}g}"


def _listed(earlier: str | None, code: str) -> str:
    return code if earlier is None else ", ".join(dict.fromkeys([*earlier.split(", "), code]))


def _by_column(columns: Ints) -> dict[Any, Any]:
    """Where each column from 0 on occurs."""
    return {column: at for column, at in pd.Series(columns).groupby(columns).indices.items() if column != -1}
