"""Cutting delimited text into blocks of whole rows, in the one form that Arrow's parser reads rightly.

That parser takes a quote that is left open to run on over the rows below, and says nothing. So quotes are
checked here, where the line is known.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pmmlfi.errors import DataError
from pmmlfi.tables.cells import is_number
from pmmlfi.tables.layout import TextLayout

MAX_ROW_BYTES = 2**26
_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'
_QUOTED_IN_ONE_LINE = rb'"[^"\r\n]*+(?:""[^"\r\n]*+)*+"'
_LINE_END = re.compile(rb"\r\n?|\n")
_REST_OF_LINE = re.compile(rb"[^\r\n]*")
# Prose is unlikely to have this many separators just where rows would, or fewer with numbers in columns.
_MANY_SEPARATORS = 10


class TextBlock(NamedTuple):
    text: bytes
    # The lines of the file that it covers.
    lines: range


def count_lines(text: bytes) -> int:
    """The line ends, of any kind."""
    return text.count(b"\n") + (text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0)


class Records:
    """The rows of one file, as text."""

    def __init__(self, layout: TextLayout, name: str) -> None:
        self._layout = layout
        self._name = name
        self._separator = layout.separator.encode()
        separator = re.escape(self._separator)
        start, end = rb"(?<![^%s\r\n])" % separator, rb"(?![^%s\r\n])" % separator
        cell = rb"(?:%s)?+[^%s\r\n]*+" % (_QUOTED, separator)
        self._plain_text = re.compile(rb'(?:[^"]*+%s)*+[^"]*+' % (start + _QUOTED_IN_ONE_LINE + end))
        self._backslashed = re.compile(rb'"((?:[^"\\\r\n]|\\.)*+)"%s' % end)
        self._closed = re.compile(rb"%s(?= *+%s)|%s" % (_QUOTED, end, _QUOTED_IN_ONE_LINE))
        self._quoted_cell = re.compile(rb"(%s)" % (start + _QUOTED))
        self._padding = re.compile(separator + b" +")
        self._row = re.compile(rb"(%s(?:%s%s)*+)(?:\r\n?|\n)" % (cell, separator, cell))

    def blocks(self, pieces: Iterable[bytes], size: int) -> Iterator[TextBlock]:
        """The text below the header, about `size` bytes at a time."""
        line, rest, skipped = self._layout.skipped_lines + 1, b"", self._layout.skipped_lines
        for gathered, is_last in _gathered(pieces, size):
            text = b"".join([rest, *gathered])
            if is_last and not text.endswith(b"\n"):
                text += b"\n"
            # A carriage return at the very end may be half of a line end.
            end = (text.rfind(b"\n") + 1) or (text.rfind(b"\r", 0, -1) + 1)
            start = 0
            while skipped and (line_end := _LINE_END.search(text, start, end)):
                start, skipped = line_end.end(), skipped - 1
            whole, unfinished = self._whole_rows(text[start:end], line, is_last)
            rest = unfinished + text[end:]
            lines = range(line, line + count_lines(whole))
            line = lines.stop
            if len(rest) > MAX_ROW_BYTES:
                raise DataError(
                    f"{self._name}, line {line}: the row is longer than the limit of "
                    f"{MAX_ROW_BYTES >> 20} MiB. Is a quote left open?"
                )
            if whole:
                yield TextBlock(self._unpadded(whole) if self._layout.is_padded else whole, lines)

    def evened(self, block: TextBlock) -> tuple[bytes, list[int]]:
        """A block without blank lines, each row as wide as the header, and the line where each begins."""
        rows, lines, line = [], [], block.lines.start
        for match in self._row.finditer(block.text):
            row = match[1]
            if row.strip(b" \t".replace(self._separator, b"")):
                rows.append(self._as_wide_as_header(row, line))
                lines.append(line)
            line += 1 + (count_lines(row) if b'"' in row else 0)
        return b"\n".join([*rows, b""]), lines

    def _unpadded(self, text: bytes) -> bytes:
        parts = self._quoted_cell.split(text) if b'"' in text else [text]
        parts[::2] = [self._padding.sub(self._separator, unquoted) for unquoted in parts[::2]]
        return b"".join(parts)

    def _as_wide_as_header(self, row: bytes, line: int) -> bytes:
        """Only empty cells may be added or dropped, and added only where no column is named."""
        separator, header = self._separator, self._layout.header
        cells = (self._quoted_cell.sub(b"x", row) if b'"' in row else row).split(separator)
        if len(cells) == len(header):
            return row
        is_cut_short = any(header[len(cells) :]) and any(map(bytes.strip, cells))
        if is_cut_short or any(map(bytes.strip, cells[len(header) :])):
            raise DataError(
                f"{self._name}, line {line}: has {len(cells)} cells where the header has {len(header)}. "
                "Is a separator or a quote out of place?"
            )
        if len(cells) < len(header):
            return row + separator * (len(header) - len(cells))
        return row.rsplit(separator, len(cells) - len(header))[0] or b'""'

    def _whole_rows(self, text: bytes, line: int, is_last: bool) -> tuple[bytes, bytes]:
        """The rows whose quotes all close, and the text of a row that may go on in the next block."""
        if b'"' not in text:
            return text, b""
        checked = bytearray()
        position = row_start = 0  # in `text` and in `checked`
        while (quote := next(self._plain_text.finditer(text, position)).end()) < len(text):
            before = text[position:quote]
            if line_start := max(before.rfind(b"\n"), before.rfind(b"\r")) + 1:
                row_start = len(checked) + line_start
            unpadded = before.rstrip(b" ") if self._separator != b" " else before
            if (unpadded or checked)[-1:] not in (b"", b"\n", b"\r", self._separator):
                checked += before + b'"'  # inside a cell, as in 13", a quote is only a character
                position = quote + 1
                continue
            checked += unpadded
            if cell := self._backslashed.match(text, quote):  # as R and Spark write a quote within quotes
                checked += b'"%s"' % cell[1].replace(b'\\"', b'""')
            elif cell := self._closed_cell(text, quote, checked[row_start:]):
                checked += cell[0]
            elif is_last or re.compile(_QUOTED).match(text, quote):
                raise DataError(
                    f"{self._name}, line {line + count_lines(text[:quote])}: a quote opens a cell and is not "
                    'closed in its row. To have a " in a cell, put the cell in quotes and write "" for it.'
                )
            else:
                return bytes(checked[:row_start]), bytes(checked[row_start:]) + text[quote:]
            position = cell.end()
        return bytes(checked) + text[position:], b""

    def _closed_cell(self, text: bytes, quote: int, row_before: bytearray) -> re.Match[bytes] | None:
        cell = self._closed.match(text, quote)
        return None if cell is None or self._holds_rows(bytes(row_before), cell) else cell

    def _holds_rows(self, row_before: bytes, cell: re.Match[bytes]) -> bool:
        """Whether a quoted cell is really the rows between two stray quotes in one column."""
        separator, width = self._separator, len(self._layout.header)
        count = cell[0].count(separator)
        if not count or count % max(width - 1, 1) or not count_lines(cell[0]):
            return False
        row_after = next(_REST_OF_LINE.finditer(cell.string, cell.end()))[0]
        before, after = (self._quoted_cell.sub(b"x", each) for each in (row_before, row_after))
        rows = [line.split(separator) for line in (before + cell[0] + after).splitlines() if line]
        if any(len(cells) != width for cells in rows):
            return False
        separators = (width - 1) * (len(rows) - 1)
        columns = [
            [is_number(each.decode()) for each in column if each] for column in zip(*rows, strict=True)
        ]
        has_numbers = any(sum(column) == len(rows) for column in columns)
        agree = has_numbers and all(len(set(column)) < 2 for column in columns)
        return separators >= _MANY_SEPARATORS or (separators > 1 and agree)


def _gathered(pieces: Iterable[bytes], size: int) -> Iterator[tuple[list[bytes], bool]]:
    """Runs of pieces of `size` bytes or more, and whether each is the last."""
    held: list[bytes] = []
    length = 0
    for piece in pieces:
        if length >= size:
            yield held, False
            held, length = [], 0
        held.append(piece)
        length += len(piece)
    yield held, True
