"""Importances as users supply them: a file, a mapping, a Series, or an array with names."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pmmlfi.errors import DataError, listing
from pmmlfi.files import FilePath
from pmmlfi.lineage.annotating import Supplied
from pmmlfi.tables.cells import AmbiguousCellError, decimal_marks, parse_number, unguard
from pmmlfi.tables.reading import read_table
from pmmlfi.tables.table import Table, loose

_NAME_HEADERS = ("name", "field", "feature", "feature_name", "names", "features", "variable")
_VALUE_HEADERS = ("importance", "importances", "feature_importance", "importances_mean")


def from_python(importances: Any, names: Iterable[str] | None) -> list[Supplied]:
    pairs: list[tuple[Any, Any]]
    if hasattr(importances, "columns"):  # a DataFrame, as `permutation_importance` returns
        if "importance" not in importances.columns:
            raise DataError("The importances have no column 'importance'.")
        key = next((header for header in _NAME_HEADERS if header in importances.columns), None)
        importances = (importances.set_index(key) if key else importances)["importance"]
    if hasattr(importances, "items"):
        pairs = list(importances.items())
        if not isinstance(importances, Mapping) and [key for key, _ in pairs] == list(range(len(pairs))):
            pairs = [(None, value) for _, value in pairs]  # a Series' default index names nothing
    else:
        pairs = [(None, value) for value in importances]
    supplied = []
    for number, (name, value) in enumerate(pairs, 1):
        try:
            supplied.append(
                Supplied(None if name is None else str(name), float(value), f"importance {number}")
            )
        except (TypeError, ValueError):
            raise DataError(f"importance {number}: {value!r} is not a number.") from None
    return supplied if names is None else _named(supplied, [str(name) for name in names], "names")


def from_file(path: FilePath, names_path: FilePath | None = None) -> dict[str | None, list[Supplied]]:
    """The importances by segment path; under None if the table has no `segment` column."""
    table = _with_header(read_table(path, (*_NAME_HEADERS, *_VALUE_HEADERS, "segment")), names_path is None)
    value_column, name_column = _columns(table)
    names, values, segments, files = (
        _texts(table, index)
        for index in (name_column, value_column, table.find("segment"), table.find("file"))
    )
    if len(set(files) - {""}) > 1:
        raise DataError(
            f"{table.name}: holds importances for several files: {listing(dict.fromkeys(files))}."
        )
    marks = decimal_marks(values)
    groups: dict[str | None, list[Supplied]] = {}
    for row, (name, text, segment) in enumerate(zip(names, values, segments, strict=True)):
        if name.strip() or text.strip():
            value = _number(text, marks, name, table.place(row))
            supplied = Supplied(None if name_column is None else unguard(name), value, table.place(row))
            groups.setdefault(segment.strip() or None, []).append(supplied)
    if not groups:
        raise DataError(f"{table.name}: holds no importances.")
    if names_path is not None:
        given = _read_names(names_path)
        return {segment: _named(group, given, str(names_path)) for segment, group in groups.items()}
    return groups


def _texts(table: Table, index: int | None) -> list[str]:
    if index is None:
        return [""] * len(table)
    return ["" if cell is None else str(cell) for cell in table.cells(index)]


def _with_header(table: Table, is_unnamed: bool) -> Table:
    """Where the first row is already data, move it into the table."""
    last = table.header[-1]
    if last == "0" and is_unnamed and len(table.header) == 1:
        raise DataError(
            f"{table.name}: its first line, 0, could be pandas' header or a value. Head it 'importance'."
        )
    if not _is_number(last) or table.header == ["", "0"]:
        return table
    first_line = table.lines[0] - 1 if table.lines else 1
    if all(map(_is_number, table.header)) and not len(table):  # one row of values
        return replace(table, header=["importance"], columns=[list(table.header)], lines=None)
    columns = [[header, *table.cells(index)] for index, header in enumerate(table.header)]
    return replace(
        table, header=[""] * len(columns), columns=columns, lines=[first_line, *(table.lines or ())]
    )


def _is_number(text: str) -> bool:
    return any(map(str.isdigit, text)) and parse_number(text, {"."}) is not None


def _columns(table: Table) -> tuple[int, int | None]:
    """The columns of the values and of the names. In a table of one or two, any headers will do."""
    value, name = (_first_of(table, headers) for headers in (_VALUE_HEADERS, _NAME_HEADERS))
    spare = [
        index
        for index, header in enumerate(table.header)
        if index not in (value, name) and loose(header) != "segment" and (header or any(table.cells(index)))
    ]
    if value is None:
        is_plain = 0 < len(spare) <= (2 if name is None else 1)
        value = spare.pop() if is_plain else table.require("importance")
    if name is None and spare:
        is_text = [i for i in spare if not all(_is_number(text) or not text for text in _texts(table, i))]
        name = is_text[0] if len(is_text) == 1 else table.require("name") if is_text else None
    return value, name


def _first_of(table: Table, headers: Sequence[str]) -> int | None:
    return next((index for index in map(table.find, headers) if index is not None), None)


def _number(text: str, marks: set[str], name: str, place: str) -> float:
    try:
        value = parse_number(text, marks)
    except AmbiguousCellError as error:
        raise DataError(f"{place}, column 'importance': {error}") from None
    if value is None or not math.isfinite(value):
        whose = f" of {name!r}" if name else ""
        raise DataError(f"{place}: the importance{whose} is {text!r}, not a finite number.")
    return value


def _read_names(path: FilePath) -> list[str]:
    """A table's column of names, or a list with no header: one name a line, or all on one line."""
    table = read_table(path, (*_NAME_HEADERS, "0"))
    column = _first_of(table, (*_NAME_HEADERS, "0"))
    if column is not None:
        names = _texts(table, column)
    elif len(table.header) == 1 or not len(table):
        names = [*table.header, *_texts(table, 0)]
    else:
        names = _texts(table, table.require("name"))
    return [unguard(name) for name in names if name.strip()]


def _named(supplied: Sequence[Supplied], names: Sequence[str], source: str) -> list[Supplied]:
    if len(names) != len(supplied):
        raise DataError(f"{source}: has {len(names)} names for {len(supplied)} importances.")
    return [each._replace(name=name) for each, name in zip(supplied, names, strict=True)]
