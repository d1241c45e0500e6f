"""Importances from a file, a DataFrame, a mapping, a Series, or an array with names."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from pmmlfi.errors import DataError, listing
from pmmlfi.files import FilePath
from pmmlfi.supplied.columns import NAMES, VALUES, find_roles, says_ranks, texts, with_header
from pmmlfi.supplied.importance import Supplied, SuppliedTable
from pmmlfi.supplied.numbered import column_number
from pmmlfi.tables.cells import AmbiguousCellError, decimal_marks, parse_number, unguard
from pmmlfi.tables.names import PlacedName, read_names
from pmmlfi.tables.reading import read_table
from pmmlfi.tables.source import ArrowRows, DataSource
from pmmlfi.tables.table import Table, loose

# A mapping, a Series, a table or an array.
Importances: TypeAlias = Iterable[Any] | ArrowRows
Names: TypeAlias = FilePath | DataSource | Iterable[str]

_IN_MEMORY = "the importances"
# Columns by which `query` and `rank` set several rankings apart in one table.
_SEVERAL = ("file", "method", "metric", "slice")


def from_file(
    source: FilePath | DataSource, names: Names | None = None, column: str | None = None
) -> SuppliedTable:
    column = None if column is None else str(column)
    table = read_table(source, (*NAMES, *VALUES, "segment", *filter(None, [column])))
    table.load(range(len(table.header)))
    has_chosen_header = column is not None and table.find(column) is not None
    if not has_chosen_header:
        table = with_header(table, has_names=names is not None)
    return _with_names(_from_table(table, column), names)


def from_python(importances: Any, names: Names | None = None, column: str | None = None) -> SuppliedTable:
    if hasattr(importances, "columns"):
        column = None if column is None else str(column)
        return _with_names(_from_table(_as_table(importances), column), names)
    if isinstance(importances, str | bytes | os.PathLike) or not isinstance(importances, Iterable):
        raise DataError(
            "Give importances as a Ranking, a mapping, a Series, a DataFrame or an array, not "
            f"{type(importances).__name__}. For a file, call annotate_from; for a fitted model, "
            "annotate_estimator."
        )
    if column is not None:
        raise DataError(f"`column=` goes with a table, and these are a {type(importances).__name__}.")
    title = str(getattr(importances, "name", ""))
    if says_ranks(title):
        raise DataError(f"The Series {title!r} holds ranks, which are no importances.")
    is_field = getattr(getattr(importances, "index", None), "name", None) == "field"
    supplied = []
    for number, (name, value) in enumerate(_pairs(importances), 1):
        place, label = f"importance {number}", None if name is None else str(name)
        try:
            supplied.append(Supplied(label, float(value), place, is_field=is_field))
        except (TypeError, ValueError, OverflowError):
            raise DataError(f"{place}: {value!r} is not a number.") from None
    return _with_names(SuppliedTable(_IN_MEMORY, {None: supplied}), names)


def _pairs(values: Any) -> list[tuple[Any, Any]]:
    """Each value with its name, or with None."""
    if isinstance(values, Mapping) and hasattr(values.get("importances_mean"), "shape"):
        values = values["importances_mean"]  # the result of scikit-learn's permutation_importance
    if hasattr(values, "items"):
        pairs = list(values.items())
        if isinstance(values, Mapping) or [key for key, _ in pairs] != list(range(len(pairs))):
            return pairs  # but a Series' default index names nothing
    elif hasattr(values, "shape") and len(values.shape) != 1:
        if math.prod(values.shape) != max(values.shape, default=1):
            raise DataError(
                f"The importances have shape {values.shape}, where one value per feature is needed."
            )
        values = values.reshape(-1)
    return [each if isinstance(each, tuple) and len(each) == 2 else (None, each) for each in values]


def _as_table(frame: Any) -> Table:
    """A pandas index may hold the names, so it is a column too."""
    table = replace(read_table(frame), name=_IN_MEMORY)
    if not hasattr(frame, "iloc"):
        return table
    header = [str(frame.index.name or ""), *table.header]
    return replace(table, header=header, columns=[frame.index.tolist(), *table.columns])


def _from_table(table: Table, column: str | None) -> SuppliedTable:
    if not len(table):
        raise DataError(f"{table.name}: holds no importances.")
    roles = find_roles(table, column)
    for header in _SEVERAL:
        at = table.find(header)
        found = dict.fromkeys(filter(None, texts(table, at)))
        if len(found) > 1 and at not in roles:
            raise DataError(f"{table.name}: holds importances for several {header}s: {listing(found)}.")
    names, values, segments = (texts(table, at) for at in (*roles, table.find("segment")))
    has_segments = any(segments)
    marks = decimal_marks(values)
    if not marks and not table.reader.assumes_decimal_point:
        marks = {".", ","}
    is_field = roles.name is not None and loose(table.header[roles.name]) == "field"
    groups: dict[str | None, list[Supplied]] = {}
    for row, (name, text, segment) in enumerate(zip(names, values, segments, strict=True)):
        if not (name.strip() or text.strip()):
            continue
        place = table.place(row)
        value = _number(text, marks, name, place, table.header[roles.value] or "importance")
        if roles.name is not None and not name.strip():
            raise DataError(f"{place}: the importance {text.strip()} has no name.")
        if has_segments and not segment.strip():
            raise DataError(f"{place}: has no segment, as other rows have. The top model's is /.")
        supplied = Supplied(None if roles.name is None else unguard(name), value, place, is_field)
        groups.setdefault(segment.strip() or None, []).append(supplied)
    if not groups:
        raise DataError(f"{table.name}: holds no importances.")
    return SuppliedTable(table.name, groups)


def _number(text: str, marks: set[str], name: str, place: str, header: str) -> float:
    try:
        value = parse_number(text, marks)
    except AmbiguousCellError as error:
        raise DataError(f"{place}, column {header!r}: {error}") from None
    if value is None or not math.isfinite(value) or text.strip().isalpha():
        whose = f" of {name!r}" if name else ""
        raise DataError(f"{place}: the importance{whose} is {text!r}, not a finite number.")
    return value


def _with_names(table: SuppliedTable, names: Names | None) -> SuppliedTable:
    if names is None:
        return table
    groups = table.by_segment
    path = names.data if isinstance(names, DataSource) else names
    source = str(path) if isinstance(path, str | os.PathLike) else "`names=`"
    given = read_names(names, len(next(iter(groups.values()))))
    if not given:
        raise DataError(f"{source}: holds no names.")
    listed = [each.name for each in given]
    own = (each.name for rows in groups.values() for each in rows)
    if any(name is not None and column_number(name) is None for name in own):
        return table._replace(real_headers=listed)
    named = {path: _named(rows, given, source) for path, rows in groups.items()}
    return SuppliedTable(table.source, named, listed)


def _named(supplied: Sequence[Supplied], names: Sequence[PlacedName], source: str) -> list[Supplied]:
    if any(each.name is not None for each in supplied):
        names = [_name_of_column(each, names, source) for each in supplied]
    elif len(names) != len(supplied):
        raise DataError(f"{source}: has {len(names)} names for {len(supplied)} importances.")
    return [Supplied(name, each.value, place) for each, (name, place) in zip(supplied, names, strict=True)]


def _name_of_column(supplied: Supplied, names: Sequence[PlacedName], source: str) -> PlacedName:
    """Numbered values may be sorted, or lack their zeros, so they are named by number and not in order."""
    number = column_number(supplied.name or "") or 0
    if number >= len(names):
        raise DataError(
            f"{source}: has {len(names)} names, too few for {supplied.name!r}, which counts from 0."
        )
    return names[number]
