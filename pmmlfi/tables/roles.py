"""Which row of an importance table is its header, and which columns hold the names and the values."""

from collections.abc import Sequence
from dataclasses import replace

from pmmlfi.errors import DataError
from pmmlfi.tables.cells import is_number, parse_number
from pmmlfi.tables.table import Table, loose

NAME_HEADERS = ("name", "field", "feature", "feature_name", "names", "features", "variable")
VALUE_HEADERS = ("importance", "importances", "feature_importance", "importances_mean")
_INDEX_HEADERS = ("", "index", "unnamed: 0")


def texts(table: Table, index: int | None) -> list[str]:
    if index is None:
        return [""] * len(table)
    return ["" if cell is None else str(cell) for cell in table.cells(index)]


def first_of(table: Table, headers: Sequence[str]) -> int | None:
    return next((index for index in map(table.find, headers) if index is not None), None)


def with_header(table: Table, is_unnamed: bool) -> Table:
    """Where the first row is already data, move it into the table."""
    if table.header == ["0"] and is_unnamed:
        raise DataError(
            f"{table.name}: its first line, 0, could be pandas' header or a value. Head it 'importance'."
        )
    if not _starts_with_data(table):
        return table
    if all(map(is_number, table.header)) and not len(table):  # one row of values
        return replace(table, header=["importance"], columns=[list(table.header)], lines=None)
    columns = [[header, *table.cells(index)] for index, header in enumerate(table.header)]
    lines = [table.lines[0] - 1 if table.lines else 1, *(table.lines or ())]
    return replace(table, header=[""] * len(columns), columns=columns, lines=lines)


def name_and_value(table: Table) -> tuple[int | None, int]:
    """The columns of the names and of the values. Where the cells leave no doubt, any headers will do."""
    name, value = first_of(table, NAME_HEADERS), first_of(table, VALUE_HEADERS)
    spare = [index for index in _filled(table) if index not in (name, value, table.find("segment"))]
    numeric = [index for index in spare if _is_numeric(texts(table, index))]
    textual = [index for index in spare if index not in numeric]
    has_index = len(numeric) > (value is None) and _is_index(table, numeric[0])
    index = numeric.pop(0) if has_index else None
    if value is None:
        value = numeric[0] if len(numeric) == 1 else table.require("importance")
    if name is not None:
        return name, value
    if textual:
        return textual[0] if len(textual) == 1 else table.require("name"), value
    if index is None:
        return None, value
    if not any(table.header) and all(map(str.isdecimal, texts(table, value))):
        raise DataError(
            f"{table.place(0)}: its comma could be a decimal comma or follow an index. "
            "Head the values 'importance'."
        )
    in_order = ([str(start + row) for row in range(len(table))] for start in (0, 1))
    return None if texts(table, index) in in_order else index, value


def _starts_with_data(table: Table) -> bool:
    cells = [table.header[index] for index in _filled(table)]
    if len(cells) > 1 and cells[-1] == "0" and loose(cells[-2]) in (*_INDEX_HEADERS, *NAME_HEADERS):
        return False  # pandas heads an unnamed column 0
    if len(cells) > 2 and first_of(table, VALUE_HEADERS) is not None:
        return False
    # A header is blank over an index, which comes first. A blank at the end is a missing value.
    return any(parse_number(cell, {"."}) is not None for cell in [*filter(None, cells), *cells[1:][-1:]])


def _filled(table: Table) -> list[int]:
    return [index for index, header in enumerate(table.header) if header or any(texts(table, index))]


def _is_numeric(cells: Sequence[str]) -> bool:
    distinct = set(cells) - {""}
    return 2 * sum(parse_number(cell, {"."}) is not None for cell in distinct) >= max(len(distinct), 1)


def _is_index(table: Table, index: int) -> bool:
    return loose(table.header[index]) in _INDEX_HEADERS and all(
        map(str.isdecimal, filter(None, texts(table, index)))
    )
