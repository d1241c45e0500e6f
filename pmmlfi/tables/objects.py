"""Tables that were saved from objects: JSON, JSON Lines and NumPy's .npy."""

import json
import re
from collections.abc import Collection, Sequence
from typing import Any

from pmmlfi.errors import DataError
from pmmlfi.tables.content import MAX_BYTES, Content
from pmmlfi.tables.memory import MemoryReader, rows_reader
from pmmlfi.tables.table import loose
from pmmlfi.tables.text import Text

LINES_SUFFIXES = (".jsonl", ".ndjson")
# An object is parsed to a tuple of its pairs, so that a repeated key is not lost.
_DECODER = json.JSONDecoder(object_pairs_hook=tuple)
_PAIR_HEADER = ("name", "importance")


def array_reader(content: Content) -> MemoryReader:
    import numpy as np

    content.check_size(MAX_BYTES)
    with content.open() as stream:
        try:
            array = np.load(stream, allow_pickle=False)
            values = [each.decode() if isinstance(each, bytes) else each for each in array.ravel().tolist()]
        except Exception as error:  # the header is Python source, and can fail as any source can
            hint = " Save names with .astype(str)." if "pickle" in str(error) else ""
            raise DataError(f"{content.name}: cannot be read as a plain array: {error}.{hint}") from error
    if array.size != max(array.shape, default=1):
        raise DataError(f"{content.name}: has shape {array.shape}, where one value per feature is needed.")
    return _one_column(content.name, values)


def json_reader(text: Text, expected: Collection[str], *, is_part: bool) -> MemoryReader:
    """A record on each line; a list of records, pairs or values; or an object of values or columns."""
    text.content.check_size(MAX_BYTES)
    source = b"".join(text.pieces()).decode()
    lines = {number: line for number, line in enumerate(re.split("\r\n?|\n", source), 1) if line.strip()}
    is_named_lines = text.content.suffix in LINES_SUFFIXES and source.lstrip().startswith("{")
    has_records = is_named_lines or _is_record_per_line(list(lines.values())[:2], expected, is_part)
    if has_records:
        records = [_parse(line, text.name, number) for number, line in lines.items()]
        reader = _from_records(text.name, records, list(lines), "line")
    else:
        reader = _from_value(text.name, _parse(source, text.name, 1))
    reader.is_encoding_guessed, reader.omits_nulls = text.is_guessed, has_records
    return reader


def _is_record_per_line(first_lines: list[str], expected: Collection[str], is_part: bool) -> bool:
    try:
        records = [_DECODER.decode(line) for line in first_lines]
    except (RecursionError, ValueError):
        return False
    if not records or not all(isinstance(record, tuple) for record in records):
        return False
    # One object alone is a row of data, unless importances are expected or it holds whole columns.
    wanted = set(map(loose, expected))
    cells = {loose(key) for key, value in records[0] if not isinstance(value, list | tuple)}
    is_row = bool(cells or not records[0]) if is_part else not cells.isdisjoint(wanted)
    return len(records) > 1 or (is_row and "importance" not in wanted)


def _parse(source: str, name: str, first_line: int) -> Any:
    try:
        return _DECODER.decode(source)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise DataError(f"{name}, line {line}: not valid JSON: {error.msg}.") from error
    except (RecursionError, ValueError) as error:
        raise DataError(f"{name}: not a table: {error}.") from error


def _from_value(name: str, parsed: Any) -> MemoryReader:
    if isinstance(parsed, tuple):
        return _from_object(name, parsed)
    if not isinstance(parsed, list):
        raise DataError(f"{name}: holds one value, not a table.")
    if _all_of(tuple, parsed):
        return _from_records(name, parsed, range(1, len(parsed) + 1), "entry")
    return _entries(name, _PAIR_HEADER, parsed) if _all_of(list, parsed) else _one_column(name, parsed)


def _from_object(name: str, pairs: tuple[tuple[str, Any], ...]) -> MemoryReader:
    keys, values = [key for key, _ in pairs], [value for _, value in pairs]
    if _all_of(tuple, values):  # each column by its index, as DataFrame.to_json writes
        columns = list(map(dict, values))
        index = dict.fromkeys(key for column in columns for key in column)
        return _entries(name, ["", *keys], [[key, *(each.get(key) for each in columns)] for key in index])
    if not _all_of(list, values):
        return _entries(name, _PAIR_HEADER, pairs)
    if len(set(map(len, values))) > 1:
        raise DataError(f"{name}: its columns differ in length.")
    return _entries(name, keys, list(zip(*values, strict=True)))


def _from_records(name: str, records: list[Any], lines: Sequence[int], line_word: str) -> MemoryReader:
    for line, record in zip(lines, records, strict=True):
        if not isinstance(record, tuple):
            raise DataError(f"{name}, {line_word} {line}: is not an object of names and values.")
    keys = list(dict.fromkeys(key for record in records for key, _ in record))
    rows = [[record.get(key) for key in keys] for record in map(dict, records)]
    return rows_reader(name, keys, rows, lines, line_word)


def _one_column(name: str, values: list[object]) -> MemoryReader:
    header = "name" if values and isinstance(values[0], str) else "importance"
    return _entries(name, [header], [[value] for value in values])


def _entries(name: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> MemoryReader:
    return rows_reader(name, header, rows, range(1, len(rows) + 1), "entry")


def _all_of(kind: type, values: list[Any]) -> bool:
    return bool(values) and all(isinstance(value, kind) for value in values)
