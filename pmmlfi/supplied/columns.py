"""Which row of an importance table is its header, and which columns hold the names and the values."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from pmmlfi.document.outline import finite_number
from pmmlfi.errors import DataError, listing, note
from pmmlfi.tables.cells import is_number, parse_number
from pmmlfi.tables.names import NAME_HEADERS
from pmmlfi.tables.table import Table, loose

NAMES = (*NAME_HEADERS, "feature id", "var", "term", "predictor")
VALUES = ("importance", "importances", "feature_importance", "importances_mean")
# Producers' tables with several measures, each known by its headers. The first is the one to take.
_KNOWN_TABLES = (
    ("Gain", "Cover", "Frequency"),  # R's xgb.importance and lgb.importance
    ("relative_importance", "scaled_importance", "percentage"),  # H2O's varimp
    ("iv", "js", "gini"),  # optbinning's summary
)
_INDEX = re.compile(r"|index|idx|unnamed: 0|level 0")
_NUMBERING = re.compile(r"(?:.* )?(?:order|position|index|idx|id|no|nr|#)")
_SPREAD = re.compile(r"(?:.* )?(?:std|sd|stddev|stdev)")
# Under such a header, 1, 2 and 3 are the measure's own values.
_MEASURE = re.compile("importance|gain|split|count|freq|weight|cover|score|value")
# Fewer values than this can be 1, 2, … by chance.
_FEWEST_RANKS = 3


class Roles(NamedTuple):
    """The positions of an importance table's columns. A bare list of values has no names."""

    name: int | None
    value: int


def texts(table: Table, index: int | None) -> list[str]:
    if index is None:
        return [""] * len(table)
    return ["" if cell is None else str(cell) for cell in table.cells(index)]


def says_ranks(header: str) -> bool:
    words = loose(re.sub("(?<=[a-z])(?=[A-Z])", " ", header)).split()
    return not {"rank", "ranks", "ranking"}.isdisjoint(words)


def with_header(table: Table, *, has_names: bool) -> Table:
    """Where the first row is already data, move it into the table. `has_names`: they come separately."""
    if table.header == ["0"] and not has_names:
        raise DataError(
            f"{table.name}: its first line, 0, could be pandas' header or a value. Head it 'importance'."
        )
    if not _starts_with_data(table):
        return table
    if all(map(is_number, table.header)) and not len(table):  # one row of values
        values = list(table.header)
        return Table(table.name, ["importance"], [values], range(1, len(values) + 1), table.reader)
    columns = [[header, *table.cells(index)] for index, header in enumerate(table.header)]
    lines = [table.lines[0] - 1 if table.lines else 1, *table.lines]
    return replace(table, header=[""] * len(columns), columns=columns, lines=lines)


def find_roles(table: Table, column: str | None = None) -> Roles:
    """Where the cells leave no doubt, any headers will do. `column` is the user's choice of the values."""
    value = _known_values(table) if column is None else table.require(column)
    name = next((at for at in map(table.find, NAMES) if at not in (None, value)), None)
    spare = [at for at in _filled(table) if at not in (name, value, table.find("segment"))]
    numeric = [at for at in spare if _is_numeric(texts(table, at))]
    textual = [at for at in spare if at not in numeric]
    needed = 1 if value is None else 0  # the last column of numbers may have to be the values
    has_index = len(numeric) > needed and _is_index(table, numeric[0])
    index = numeric.pop(0) if has_index else None
    if value is None:
        value = _only_values(table, numeric)
    if name is None and textual:
        name = _only_names(table, textual)
    if name is None and index is not None:
        name = _index_as_names(table, index, value)
    return Roles(name, value)


def _known_values(table: Table) -> int | None:
    for header in VALUES:
        if (found := table.find(header)) is not None:
            return found
    for headers in _KNOWN_TABLES:
        if None not in map(table.find, headers):
            note(f"{table.name}: its column {headers[0]!r} is taken. Choose another with `column=`.")
            return table.find(headers[0])
    return None


def _only_values(table: Table, numeric: Sequence[int]) -> int:
    """The one column of numbers that holds neither ranks nor a spread."""
    ranks = [at for at in numeric if _holds_ranks(table, at)]
    found = [at for at in numeric if at not in ranks and not _SPREAD.fullmatch(loose(table.header[at]))]
    if len(found) > 1 and not any(table.header):
        raise DataError(f"{table.name}: has several columns of numbers and no header. Head one 'importance'.")
    if len(found) > 1:
        raise DataError(
            f"{table.name}: any of the columns {listing((table.header[at] for at in found), 20)} could hold "
            "the importances. Choose one with `column=`."
        )
    if ranks and not found:
        raise DataError(
            f"{table.name}: column {table.header[ranks[0]] or ranks[0] + 1!r} holds ranks or row numbers, "
            "which are no importances. Supply the values that they rank. If these are the values, head "
            "them 'importance'."
        )
    return found[0] if found else table.require("importance")


def _holds_ranks(table: Table, index: int) -> bool:
    if says_ranks(table.header[index]) or (any(table.header) and _is_index(table, index)):
        return True
    cells = [cell.strip().removesuffix(".0") for cell in texts(table, index) if cell.strip()]
    header = loose(table.header[index])
    if _NUMBERING.fullmatch(header):
        return all(map(str.isdecimal, cells))  # a `gini index` holds fractions
    return not _MEASURE.search(header) and _are_their_own_ranks(cells)


def _are_their_own_ranks(cells: Sequence[str]) -> bool:
    """Counted from 0 or from 1. Ties share the mean of their places, as in pandas and R."""
    values = sorted(value for value in map(finite_number, cells) if value is not None)
    if len(values) < len(cells) or len(set(values)) < _FEWEST_RANKS:
        return False
    ranks = [(bisect_left(values, each) + bisect_right(values, each) - 1) / 2 for each in values]
    return values in (ranks, [rank + 1 for rank in ranks])


def _only_names(table: Table, textual: Sequence[int]) -> int:
    """The one column of text, or else the rows' own names, which R and pandas write first with no header."""
    if len(textual) == 1 or (textual[0] == 0 and not table.header[0] and any(table.header)):
        return textual[0]
    return table.require("name")


def _index_as_names(table: Table, index: int, value: int) -> int | None:
    """An index says which column of the estimator a value belongs to, unless it only counts the rows."""
    if not any(table.header) and all(map(str.isdecimal, texts(table, value))):
        raise DataError(
            f"{table.place(0)}: its comma could be a decimal comma or follow an index. "
            "Head the values 'importance'."
        )
    in_order = ([str(start + row) for row in range(len(table))] for start in (0, 1))
    return None if texts(table, index) in in_order else index


def _starts_with_data(table: Table) -> bool:
    cells = [table.header[index] for index in _filled(table)]
    if len(cells) > 1 and cells[-1] == "0":  # pandas heads unnamed columns 0, 1, …
        before = loose(cells[-2])
        if _INDEX.fullmatch(before) or before in map(loose, NAMES):
            return False
    if cells in (["", "0", "1"], ["0", "1"]):
        return all(_is_numeric(texts(table, index)) for index in _filled(table))
    if len(cells) > 2 and not cells[0] and is_number(cells[1]) and not is_number(cells[-1]):
        return False  # R heads the importance for each class with its label, which may be a number
    if len(cells) > 2 and any(table.find(header) is not None for header in VALUES):
        return False
    if len(cells) == 2 and not cells[1]:
        return True  # a name whose value is missing; a header is blank only over an index
    return any(_is_value(cell) for cell in cells if cell)


def _filled(table: Table) -> list[int]:
    return [index for index, header in enumerate(table.header) if header or any(texts(table, index))]


def _is_numeric(cells: Sequence[str]) -> bool:
    distinct = set(cells) - {""}
    return 2 * sum(map(is_number, distinct)) >= max(len(distinct), 1) or all(map(_is_value, distinct))


def _is_value(cell: str) -> bool:
    """`NaN`, `inf` and `true` count too: they are no names, and get a message of their own."""
    return parse_number(cell, {"."}) is not None


def _is_index(table: Table, index: int) -> bool:
    is_whole = all(map(str.isdecimal, filter(None, texts(table, index))))
    return is_whole and bool(_INDEX.fullmatch(loose(table.header[index])))
