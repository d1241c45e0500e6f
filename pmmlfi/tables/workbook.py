"""Excel's .xlsx."""

import io
import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any, NamedTuple
from zipfile import ZipFile

import openpyxl

from pmmlfi.errors import DataError, PmmlfiError, listing, suggest
from pmmlfi.files import check_size
from pmmlfi.tables.content import MAX_BYTES, Content
from pmmlfi.tables.layout import FIRST_ROWS, TableFit, find_header
from pmmlfi.tables.memory import MemoryReader, rows_reader
from pmmlfi.tables.table import Table

_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")
# Libraries that write formulas but cannot compute them store nothing or 0, and ask Excel to do it.
_ASKS_TO_COMPUTE = re.compile(rb'fullCalcOnLoad="(?:1|true)"')


class _Row(NamedTuple):
    number: int
    cells: tuple[Any, ...]


def workbook_reader(content: Content, expected: Collection[str], sheet_name: str | None) -> MemoryReader:
    stored = content.seekable()
    packed = stored if isinstance(stored, bytes) else stored.read_bytes()
    try:
        parts = ZipFile(io.BytesIO(packed)).infolist()
        check_size(sum(part.file_size for part in parts), content.name, MAX_BYTES)
        book = openpyxl.load_workbook(io.BytesIO(packed), read_only=True, data_only=True)
        sheet = _chosen_sheet(book.worksheets, expected, sheet_name, content.name)
        reader = _sheet_reader(sheet, expected, content.name)
        reader.table.refusals.update(_uncomputed(packed, sheet, reader.table))
    except PmmlfiError:
        raise
    except Exception as error:  # a damaged workbook can fail in any of openpyxl's layers
        raise DataError(f"{content.name}: is not a whole .xlsx workbook: {error}") from error
    others = [each.title for each in book.worksheets if each is not sheet]
    if others and sheet_name is None:
        reader.hint = f" The sheet {sheet.title!r} was read; `sheet=` picks another: {listing(others)}."
    return reader


def _chosen_sheet(sheets: list[Any], expected: Collection[str], wanted: str | None, name: str) -> Any:
    if wanted is not None:
        by_title = {sheet.title.casefold(): sheet for sheet in sheets}
        if (sheet := by_title.get(str(wanted).casefold())) is None:
            titles = [each.title for each in sheets]
            near = suggest(str(wanted), titles) or f" Its sheets are {listing(titles)}."
            raise DataError(f"{name}: there is no sheet {wanted!r}.{near}")
        return sheet
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    fits = {sheet: _header(list(islice(_rows(sheet), FIRST_ROWS)), expected)[0] for sheet in visible}
    best = max(fits.values())
    if best.named:
        fitting = [sheet for sheet, fit in fits.items() if fit.named > best.named / 2]
    else:
        fitting = [sheet for sheet, fit in fits.items() if fit.even_rows > 1]
    if len(fitting) > 1:
        titles = [sheet.title for sheet in fitting]
        raise DataError(
            f"{name}: the sheets {listing(titles)} could each be the table. Pick one with `sheet=`."
        )
    return max(fitting or fits, key=fits.__getitem__)


def _rows(sheet: Any) -> Iterator[_Row]:
    """Those that are not empty."""
    sheet.reset_dimensions()  # the size that a sheet declares is often wrong
    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        if any(cell not in (None, "") for cell in cells):
            yield _Row(number, cells)


def _padded(rows: list[_Row]) -> list[list[Any]]:
    width = max((len(row.cells) for row in rows), default=0)
    return [[*row.cells, *[None] * (width - len(row.cells))] for row in rows]


def _header(rows: list[_Row], expected: Collection[str]) -> tuple[TableFit, int]:
    return find_header(
        [["" if cell is None else str(cell) for cell in row] for row in _padded(rows)], expected
    )


def _sheet_reader(sheet: Any, expected: Collection[str], name: str) -> MemoryReader:
    rows = list(_rows(sheet))
    if not rows:
        raise DataError(f"{name}: is empty.")
    rows = rows[_header(rows[:FIRST_ROWS], expected)[1] :]
    header, *body = _padded(rows)
    return rows_reader(name, header, body, [row.number for row in rows[1:]], "row")


def _uncomputed(packed: bytes, sheet: Any, table: Table) -> Iterator[tuple[int, str]]:
    """Each column that has a formula whose value was never computed, and the message for it."""
    parts = ZipFile(io.BytesIO(packed))
    if not any(_FORMULA.search(parts.read(part)) for part in parts.namelist() if "worksheets/" in part):
        return
    books = (part for part in parts.namelist() if part.endswith("workbook.xml"))
    may_be_placeholder = any(_ASKS_TO_COMPUTE.search(parts.read(part)) for part in books)
    formulas = openpyxl.load_workbook(io.BytesIO(packed), read_only=True)[sheet.title]
    formulas.reset_dimensions()
    first_row = table.lines[0] if table else 1
    seen = set()
    for written, computed in zip(
        formulas.iter_rows(min_row=first_row), sheet.iter_rows(min_row=first_row), strict=True
    ):
        for index, (formula, cell) in enumerate(zip(written, computed, strict=True)):
            has_no_value = cell.value is None and cell.data_type == "n"  # an empty text has another type
            is_placeholder = may_be_placeholder and cell.value == 0
            if formula.data_type == "f" and (has_no_value or is_placeholder) and index not in seen:
                seen.add(index)
                message = (
                    f"{table.name}, cell {formula.coordinate}: has a formula, but not its value. "
                    "Open the workbook in a spreadsheet program and save it, which stores the values."
                )
                yield index, message
