"""Finding the table in delimited text or a sheet: its separator, its header and its rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice

from pmmlfi.errors import DataError
from pmmlfi.tables.cells import is_number
from pmmlfi.tables.table import Table, loose

# A row's line in the file, and its cells.
Row = tuple[int, list[str]]

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"  # for one column, whose cells may then hold a decimal comma
_HEADER_ROWS = 50
_WORTH_ARROW = 2**19  # bytes, where there are numbers to parse; it gains far less on text


def as_utf8(content: bytes, name: str) -> bytes:
    if not content.isascii():
        from bs4 import UnicodeDammit

        text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
        if text.contains_replacement_characters:
            raise DataError(f"{name}: is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
        content = (text.unicode_markup or "").encode()
    if b"\0" in content:
        raise DataError(f"{name}: is not a table: it holds binary data. Save it as CSV, .xlsx or Parquet.")
    return content


def read_delimited(content: bytes, name: str, expected: Collection[str], numeric: Collection[str]) -> Table:
    content = as_utf8(content, name)
    heads = {
        each: list(islice(_rows(content, each, name, strict=False), _HEADER_ROWS)) for each in _SEPARATORS
    }
    separator = max(heads, key=lambda each: find_header(heads[each], expected)[0])
    quality, position = find_header(heads[separator], expected)
    if heads[separator]:
        line, header = heads[separator][position]
        is_list = not quality[0] and any(len(cells) == 1 for _, cells in heads[separator][position:])
        if len(header) == 1 or is_list:
            separator = _NO_SEPARATOR
        elif len(content) > _WORTH_ARROW * (1 if numeric else 16) and (
            table := _read_bulk(content, name, separator, line, header, numeric)
        ):
            return table
    return from_rows(name, islice(_rows(content, separator, name, strict=True), position, None))


def find_header(rows: Sequence[Row], expected: Collection[str]) -> tuple[tuple[int, int, int], int]:
    """How well the rows read as a table, and which of them is its header.

    That is the row that names the most expected columns, or else the first that is as full as most are.
    """
    if not rows:
        return (0, 0, 0), 0
    wanted = set(map(loose, expected))
    named = [_count_named(cells, wanted) for _, cells in rows]
    width, count = max(Counter(len(cells) for _, cells in rows).items(), key=lambda item: item[::-1])
    filled = [sum(bool(cell.strip()) for cell in cells) if len(cells) == width else 0 for _, cells in rows]
    best = max(
        range(len(rows)), key=lambda i: (named[i], filled[i] > max(filled) / 2 or filled[i] + 1 >= width)
    )
    best = best if named[best] or filled[best] else filled.index(max(filled))
    return (named[best], count if width > 1 else 0, width), best


def read_lines(content: bytes, name: str) -> Table:
    """A list with one name on each line and no header."""
    rows = _rows(as_utf8(content, name), _NO_SEPARATOR, name, strict=True)
    return from_rows(name, [(0, ["name"]), *rows])


def _count_named(cells: Sequence[str], wanted: set[str]) -> int:
    count = len(wanted.intersection(map(loose, cells)))
    # One such word beside a number is a row of data: a field may itself be called `name`.
    is_data = count == 1 and any(loose(cell) not in wanted and is_number(cell) for cell in cells)
    return 0 if is_data else count


def from_rows(name: str, rows: Iterable[Row], line_word: str = "line") -> Table:
    """The table whose header is the first row."""
    rows = iter(rows)
    _, header = next(rows, (0, None))
    if header is None:
        raise DataError(f"{name}: is empty.")
    width = len(header)
    lines, body = [], []
    for line, cells in rows:
        if len(cells) != width:
            if any(cells[width:]) or (any(header[len(cells) :]) and any(cells)):
                raise DataError(
                    f"{name}, {line_word} {line}: has {len(cells)} cells where the header has {width}. "
                    "Is a separator or a quote out of place?"
                )
            cells = (cells + [""] * width)[:width]
        lines.append(line)
        body.append(cells)
    columns = [list(column) for column in zip(*body, strict=True)] or [[] for _ in header]
    return Table(name, header, columns, lines, line_word)


def _rows(content: bytes, separator: str, name: str, *, strict: bool) -> Iterator[Row]:
    """The rows, without blank lines. Trying a separator is not `strict`: a wrong one may not parse."""
    text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")
    last_line = ""

    def lines() -> Iterator[str]:
        nonlocal last_line
        for line in text:
            last_line = line
            yield line

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if len(cells) > 1 or last_line.strip():  # `""` alone is a row with one missing cell
                yield reader.line_num, cells
    except csv.Error as error:
        if strict:
            raise DataError(f"{name}, line {reader.line_num}: {error}. Is a quote left open?") from error


def _read_bulk(
    content: bytes, name: str, separator: str, header_line: int, header: list[str], numeric: Collection[str]
) -> Table | None:
    """Read a large, regular file with Arrow. None leaves it to `from_rows`, which says what is wrong."""
    import pyarrow as pa
    import pyarrow.csv

    if re.search(rb"(?m)^[^\n\"]*%s " % re.escape(separator.encode()), content[: _WORTH_ARROW // 8]):
        return None  # Arrow cannot skip the space after a separator
    keys = [str(index) for index in range(len(header))]
    # Beside any other separator, 1.234 may have a thousands point, which only the other cells can tell.
    numbers = set(map(loose, numeric)) if separator == "," else set()
    for number_type in (pa.float64(), pa.string()):
        types = [number_type if loose(each) in numbers else pa.string() for each in header]
        try:
            table = pa.csv.read_csv(
                pa.py_buffer(content),
                pa.csv.ReadOptions(
                    skip_rows=header_line, column_names=keys, block_size=max(2**22, 2**11 * len(keys))
                ),
                pa.csv.ParseOptions(delimiter=separator, newlines_in_values=b'"' in content),
                pa.csv.ConvertOptions(
                    column_types=dict(zip(keys, types, strict=True)), null_values=["", "NA"]
                ),
            )
        except pa.ArrowInvalid:
            continue
        lines = range(header_line + 1, header_line + 1 + len(table))
        one_line_each = content.count(b"\n") + (not content.endswith(b"\n")) == lines.stop - 1
        return Table(name, header, table.columns, lines if one_line_each else None)
    return None
