"""Finding the table in the first rows of delimited text or of a sheet: its separator and its header."""

import csv
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from pmmlfi.errors import DataError
from pmmlfi.tables.cells import is_number
from pmmlfi.tables.table import loose

FIRST_ROWS = 50
NO_SEPARATOR = "\x1f"  # for one column, whose cells may then hold a decimal comma
_SEPARATORS = ",;\t|"


class TableFit(NamedTuple):
    """How well some rows read as a table. The larger of two is the better."""

    named: int  # expected columns in the header
    even_rows: int  # of the most common width, if that is more than one cell
    width: int


class TextLayout(NamedTuple):
    separator: str
    header: list[str]
    # The lines before the first row: the header, and any title.
    skipped_lines: int
    # Whether spaces follow each separator, and so are no part of a cell.
    is_padded: bool = False


class _Split(NamedTuple):
    """The first rows, as they would be with one separator."""

    separator: str
    rows: list[list[str]]
    last_lines: list[int]
    fit: TableFit
    header_row: int


def find_layout(lines: Sequence[str], expected: Collection[str], name: str) -> TextLayout:
    present = [each for each in _SEPARATORS if any(each in line for line in lines)]
    splits = [_split(lines, separator, expected) for separator in present or ","]
    spaced = _split(lines, " ", expected)
    if _is_spaced(spaced, lines) and spaced.fit > max(split.fit for split in splits):
        splits = [spaced]
    best = max(splits, key=lambda split: split.fit)
    if not best.rows:
        raise DataError(f"{name}: is empty.")
    header, *body = best.rows[best.header_row :]
    skipped = best.last_lines[best.header_row]
    unsplit = _split(lines[:skipped], NO_SEPARATOR, expected)
    if unsplit.fit.named and _is_one_column(best, line := unsplit.last_lines[unsplit.header_row], name):
        return TextLayout(NO_SEPARATOR, unsplit.rows[unsplit.header_row], line)
    if _has_row_names(header, body, best.separator, lines[skipped:]):
        return TextLayout(best.separator, ["", *header], skipped)
    if len(header) == 1 or (not best.fit.named and any(len(cells) == 1 for cells in body)):
        whole_line = _split(lines[skipped - 1 : skipped], NO_SEPARATOR, ()).rows
        return TextLayout(NO_SEPARATOR, header if len(header) == 1 else whole_line[0], skipped)
    is_padded = lines[skipped - 1].count(f"{best.separator} ") >= len(header) - 1
    return TextLayout(best.separator, header, skipped, is_padded)


def find_header(rows: Sequence[Sequence[str]], expected: Collection[str]) -> tuple[TableFit, int]:
    """How well the rows read as a table, and which of them is its header.

    That is the row that names the most expected columns, or else the first that is as full as most are.
    """
    if not rows:
        return TableFit(0, 0, 0), 0
    wanted = set(map(loose, expected))
    named = [_count_named(cells, wanted) for cells in rows]
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda each: (widths[each], each))
    filled = [sum(bool(cell.strip()) for cell in cells) if len(cells) == width else 0 for cells in rows]
    is_full = [count > max(filled) / 2 or count + 1 >= width for count in filled]
    best = max(range(len(rows)), key=lambda row: (named[row], is_full[row]))
    if not (named[best] or filled[best]):
        best = filled.index(max(filled))
    return TableFit(named[best], widths[width] if width > 1 else 0, width), best


def _count_named(cells: Sequence[str], wanted: set[str]) -> int:
    count = len(wanted.intersection(map(loose, cells)))
    # One such word beside a number is a row of data: a field may itself be called `name`.
    is_data = count == 1 and any(loose(cell) not in wanted and is_number(cell) for cell in cells)
    return 0 if is_data else count


def _split(lines: Sequence[str], separator: str, expected: Collection[str]) -> _Split:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, last_lines = [], []
    with suppress(csv.Error):  # the wrong separator may not parse
        for cells in islice((row for row in reader if lines[reader.line_num - 1].strip()), FIRST_ROWS):
            rows.append(cells)
            last_lines.append(reader.line_num)
    fit, header_row = find_header(rows, expected)
    if header_row == 1 and not fit.named and _has_row_names(rows[0], rows[1:], separator, lines[1:]):
        header_row = 0
    return _Split(separator, rows, last_lines, fit, header_row)


def _is_one_column(split: _Split, line: int, name: str) -> bool:
    """Whether a line that is just an expected name heads a column of text, or is a title above the header.

    What `split` takes for the header may be a text that holds the name between two separators.
    """
    header, *body = split.rows[split.header_row :]
    header_line = split.last_lines[split.header_row]
    if header_line == line:
        return False
    even = [cells for cells in body if len(cells) == len(header)]
    rows_below = sum(each > line for each in split.last_lines)
    if 1 + len(even) <= rows_below / 2:
        return True
    has_numbers = any(all(map(is_number, column)) for column in zip(*even, strict=True))
    has_names = split.fit.named > 1 and split.separator != " " and 1 + len(even) == rows_below
    if len(even) > 1 and (has_numbers or has_names):
        return False
    raise DataError(
        f"{name}, line {line}: could be the header of one column of text, or a title above the header in "
        f"line {header_line}. Put each text in quotes, or remove the title."
    )


def _is_spaced(split: _Split, lines: Sequence[str]) -> bool:
    """Names and titles hold spaces too, so only quotes or the expected names show that spaces separate."""
    is_quoted = all(line.startswith('"') for line in lines[:2]) and any('" ' in line for line in lines[:2])
    return is_quoted or 1 < split.fit.named <= split.fit.width


def _has_row_names(header: list[str], body: list[list[str]], separator: str, lines: Sequence[str]) -> bool:
    """R's write.table begins each row with its name, and writes no header above those."""
    if not body or any(len(cells) != len(header) + 1 for cells in body) or any(map(is_number, header)):
        return False
    names = [cells[0] for cells in body]
    if len(set(names)) < len(names) or not any(cells[-1] for cells in body):
        return False
    if lines[0].startswith('"'):
        return True
    is_numbered = names == [str(number + 1) for number in range(len(names))]
    if separator == ",":  # one comma too many may as well be a decimal comma
        return is_numbered and len(header) > 1 and len(names) > 2
    # In one column of free text, the separator may be a part of each cell.
    return len(header) > 1 or is_numbered or any(is_number(cells[-1]) for cells in body)
