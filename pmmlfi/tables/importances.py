"""Importances as users supply them: a file, a mapping, a Series, or an array with names."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pmmlfi.errors import DataError, listing
from pmmlfi.files import FilePath
from pmmlfi.lineage.annotating import Supplied
from pmmlfi.lineage.matching import counts_from_zero
from pmmlfi.tables.cells import AmbiguousCellError, decimal_marks, parse_number, unguard
from pmmlfi.tables.reading import read_list, read_table
from pmmlfi.tables.roles import NAME_HEADERS, VALUE_HEADERS, first_of, name_and_value, texts, with_header

# What says only which column a value belongs to: pandas' index, and XGBoost's and LightGBM's stand-ins.
_COLUMN_NUMBER = re.compile(r"(?:f|Column_)?([0-9]{1,9})")

# A name, and how a message about it begins.
_PlacedName = tuple[str, str]


def from_python(importances: Any, names: Iterable[str] | None) -> list[Supplied]:
    supplied = []
    for number, (name, value) in enumerate(_pairs(importances), 1):
        place = f"importance {number}"
        try:
            supplied.append(Supplied(None if name is None else str(name), float(value), place))
        except (TypeError, ValueError, OverflowError):
            raise DataError(f"{place}: {value!r} is not a number.") from None
    if names is None:
        return supplied
    return _named(supplied, [(str(name), f"name {at}") for at, name in enumerate(names, 1)], "names")


def from_file(path: FilePath, names_path: FilePath | None = None) -> dict[str | None, list[Supplied]]:
    """The importances by segment path; under None if the table has no `segment` column."""
    table = with_header(read_table(path, (*NAME_HEADERS, *VALUE_HEADERS, "segment")), names_path is None)
    if not len(table):
        raise DataError(f"{table.name}: holds no importances.")
    name_column, value_column = name_and_value(table)
    columns = (name_column, value_column, table.find("segment"), table.find("file"))
    names, values, segments, files = (texts(table, index) for index in columns)
    if len(set(files) - {""}) > 1:
        raise DataError(
            f"{table.name}: holds importances for several files: {listing(dict.fromkeys(files))}."
        )
    marks, has_segments, from_zero = decimal_marks(values), any(segments), counts_from_zero(names)
    groups: dict[str | None, list[Supplied]] = {}
    for row, (name, text, segment) in enumerate(zip(names, values, segments, strict=True)):
        if not (name.strip() or text.strip()):
            continue
        place = table.place(row)
        value = _number(text, marks, name, place)
        if name_column is not None and not name.strip():
            raise DataError(f"{place}: the importance {text.strip()} has no name.")
        if has_segments and not segment.strip():
            raise DataError(f"{place}: has no segment, as other rows have. The top model's is /.")
        supplied = Supplied(None if name_column is None else unguard(name), value, place, from_zero)
        groups.setdefault(segment.strip() or None, []).append(supplied)
    if not groups:
        raise DataError(f"{table.name}: holds no importances.")
    if names_path is None:
        return groups
    given = read_names(names_path, len(next(iter(groups.values()))))
    return {segment: _named(group, given, str(names_path)) for segment, group in groups.items()}


def _pairs(importances: Any) -> list[tuple[Any, Any]]:
    if isinstance(importances, str | bytes | os.PathLike) or not isinstance(importances, Iterable):
        raise DataError(
            "Give importances as a mapping, a Series or an array. For a file, call annotate_from."
        )
    values: Any = importances
    if hasattr(values, "columns"):  # a DataFrame, as `permutation_importance` returns
        if "importance" not in values.columns:
            raise DataError("The importances have no column 'importance'.")
        key = next((header for header in NAME_HEADERS if header in values.columns), None)
        values = (values.set_index(key) if key else values)["importance"]
    if hasattr(values, "items"):
        pairs = list(values.items())
        if isinstance(values, Mapping) or [key for key, _ in pairs] != list(range(len(pairs))):
            return pairs  # but a Series' default index names nothing
    elif hasattr(values, "shape"):
        if math.prod(values.shape) != max(values.shape, default=1):
            raise DataError(
                f"The importances have shape {values.shape}, where one value per feature is needed."
            )
        values = values.reshape(-1)
    return [(None, value) for value in values]


def _number(text: str, marks: set[str], name: str, place: str) -> float:
    try:
        value = parse_number(text, marks)
    except AmbiguousCellError as error:
        raise DataError(f"{place}, column 'importance': {error}") from None
    if value is None or not math.isfinite(value) or text.strip().isalpha():
        whose = f" of {name!r}" if name else ""
        raise DataError(f"{place}: the importance{whose} is {text!r}, not a finite number.")
    return value


def read_names(path: FilePath, count: int) -> list[_PlacedName]:
    """A table's column of names, or a list with no header: one name a line, or all on one line."""
    headers = (*NAME_HEADERS, "0")
    table = read_list(path, headers, count)
    column, in_header = first_of(table, headers), []
    if not len(table) and (column is None or len(table.header) > 1):
        column, in_header = None, list(table.header)
    elif column is None:
        column, in_header = (0, [table.header[0]]) if len(table.header) == 1 else (table.require("name"), [])
    placed = [(name, table.name) for name in in_header]
    placed += [(name, table.place(row)) for row, name in enumerate(texts(table, column))]
    return [(unguard(name), place) for name, place in placed if name.strip()]


def _named(supplied: Sequence[Supplied], names: Sequence[_PlacedName], source: str) -> list[Supplied]:
    if all(each.name is None for each in supplied):
        if len(names) != len(supplied):
            raise DataError(f"{source}: has {len(names)} names for {len(supplied)} importances.")
    else:
        names = [_name_of_column(each, names, source) for each in supplied]
    return [Supplied(name, each.value, place) for each, (name, place) in zip(supplied, names, strict=True)]


def _name_of_column(supplied: Supplied, names: Sequence[_PlacedName], source: str) -> _PlacedName:
    """Numbered values may be sorted, or lack their zeros, so they are named by number and not in order."""
    number = _COLUMN_NUMBER.fullmatch((supplied.name or "").strip())
    if not number:
        raise DataError(f"{supplied.place}: already has the name {supplied.name!r}. Leave out {source}.")
    if int(number[1]) >= len(names):
        raise DataError(
            f"{source}: has {len(names)} names, too few for {supplied.name!r}, which counts from 0."
        )
    return names[int(number[1])]
