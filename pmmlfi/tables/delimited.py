"""CSV and its relatives. Arrow parses every row, and leaves each cell as the text that it is."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.csv

from pmmlfi.errors import DataError
from pmmlfi.tables.layout import FIRST_ROWS, NO_SEPARATOR, TextLayout, find_layout
from pmmlfi.tables.records import Records, TextBlock, count_lines
from pmmlfi.tables.table import LazyColumns, Reader, Table
from pmmlfi.tables.text import Text

# One name on each line, and no header.
LIST = TextLayout(NO_SEPARATOR, ["name"], skipped_lines=0)
_FIRST_BYTES = 2**20


class DelimitedReader(Reader):
    def __init__(self, text: Text, expected: Collection[str], layout: TextLayout | None = None) -> None:
        self.name = text.name
        self.text = text
        self._layout = layout or find_layout(self._first_lines(), expected, self.name)
        self.header = self._layout.header
        self.assumes_decimal_point = self._layout.separator != ";"
        self.is_encoding_guessed = text.is_guessed

    def batches(self, indices: Sequence[int], size: int) -> Iterator[Table]:
        records = Records(self._layout, self.name)
        for block in records.blocks(self.text.pieces(), size):
            self.is_encoding_guessed = self.text.is_guessed
            if len(batch := self._batch(block, records, list(indices) or [0])):
                yield batch

    def check_size(self, limit: int) -> None:
        self.text.content.check_size(limit)

    def _batch(self, block: TextBlock, records: Records, indices: list[int]) -> Table:
        text, columns = block.text, None
        lines: Sequence[int] = block.lines
        if len(self.header) > 1 or b" " not in text:  # else a line of spaces would pass for a row
            columns = self._try_parse(text, indices)
        if columns is None or len(columns[0]) != len(lines):
            text, lines = records.evened(block)
            columns = self._try_parse(text, indices) if lines else [[] for _ in indices]
        if columns is None or len(columns[0]) != len(lines):
            raise DataError(
                f"{self.name}: lines {block.lines[0]} to {block.lines[-1]} cannot be read as rows."
            )
        read = partial(self._parse, text)
        lazy = LazyColumns(len(self.header), read, dict(zip(indices, columns, strict=True)))
        return Table(self.name, self.header, lazy, lines, self, "line")

    def _try_parse(self, text: bytes, indices: list[int]) -> list[pa.ChunkedArray] | None:
        try:
            return self._parse(text, indices)
        except pa.ArrowInvalid:
            return None

    def _parse(self, text: bytes, indices: list[int]) -> list[pa.ChunkedArray]:
        keys = [str(index) for index in range(len(self.header))]
        wanted = [keys[index] for index in indices]
        table = pa.csv.read_csv(
            pa.py_buffer(text),
            pa.csv.ReadOptions(column_names=keys, block_size=len(text) + 1, use_threads=False),
            pa.csv.ParseOptions(delimiter=self._layout.separator, newlines_in_values=b'"' in text),
            pa.csv.ConvertOptions(
                column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted, check_utf8=False
            ),
        )
        return list(table.columns)

    def _first_lines(self) -> list[str]:
        text = b""
        for piece in self.text.pieces():
            text += piece
            if count_lines(text) > 2 * FIRST_ROWS or len(text) > _FIRST_BYTES:
                text = text[: max(text.rfind(b"\n"), text.rfind(b"\r")) + 1] or text
                break
        return [line.decode() for line in text.splitlines(keepends=True)[: 20 * FIRST_ROWS]]
