"""Frames as CSV, JSON or Parquet, one batch after another."""

from __future__ import annotations

import bz2
import gzip
import lzma
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pmmlfi.arrays import Floats
from pmmlfi.errors import DataError
from pmmlfi.files import FilePath, writing
from pmmlfi.tables.arrow_types import is_text
from pmmlfi.tables.spelling import csv_cell, json_cell

_FORMATS = {".csv": "csv", ".txt": "csv", ".json": "json", ".parquet": "parquet", ".pq": "parquet"}
_PACKING: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0),
    ".bz2": partial(bz2.BZ2File, mode="wb"),
    ".xz": partial(lzma.LZMAFile, mode="wb"),
}
# Names that promise a format which is not written.
_OTHER_FORMATS = (".xlsx", ".xls", ".feather", ".arrow", ".tsv", ".jsonl", ".ndjson", ".zip", ".pmml")
_CELLS_AT_ONCE = 2**18
# Such a text is the same in a cell, or in JSON between quotes.
_SIMPLE_TEXT = r"^[\pL\pN][\pL\pN _.:/()=<>+-]*$"


def format_of(path: FilePath) -> str | None:
    """The format that a file's name asks for, if any."""
    name = Path(str(path).lower())
    suffix = name.with_suffix("").suffix if name.suffix in _PACKING else name.suffix
    if suffix in _OTHER_FORMATS:
        raise DataError(f"{path}: rows are written as .csv, .json or .parquet, not as {suffix}.")
    return _FORMATS.get(suffix)


def write_frames(frames: Iterable[pd.DataFrame], path: FilePath, form: str) -> None:
    """Write frames with the same columns as "csv", "json" or "parquet". A failure leaves no partial file."""
    with writing(path) as file, ExitStack() as stack:
        stream: IO[bytes] = file
        if pack := _PACKING.get(Path(path).suffix.lower()):
            stream = stack.enter_context(pack(file))
        write_to(stream, frames, form)


def write_to(stream: IO[bytes], frames: Iterable[pd.DataFrame], form: str) -> None:
    if form == "parquet":
        _write_parquet(frames, stream)
    else:
        stream.writelines(_json(frames) if form == "json" else _csv(frames))


def _csv(frames: Iterable[pd.DataFrame]) -> Iterator[Any]:
    for number, frame in enumerate(pieces(frames)):
        if number == 0:
            yield ((",".join(map(csv_cell, frame.columns)) or '""') + "\n").encode()
        cells = [_texts(column, csv_cell) for _, column in frame.items()]
        if len(cells) == 1:  # an empty line would be no row
            cells = [pc.if_else(pc.equal(cells[0], ""), '""', cells[0])]
        if cells and len(frame):
            yield _content(pc.binary_join_element_wise(pc.binary_join_element_wise(*cells, ","), "", "\n"))


def _json(frames: Iterable[pd.DataFrame]) -> Iterator[Any]:
    is_first = True
    for frame in pieces(frames):
        if frame.empty:
            continue
        parts: list[Any] = []
        for name, column in frame.items():
            opening = ", " if parts else ",\n  {"
            parts += [f"{opening}{json_cell(str(name))}: ", _texts(column, json_cell)]
        rows = _content(pc.binary_join_element_wise(*parts, "}", ""))
        if is_first:
            yield b"["
        yield rows[1:] if is_first else rows  # each row begins with the comma before it
        is_first = False
    yield b"[]\n" if is_first else b"\n]\n"


def _write_parquet(frames: Iterable[pd.DataFrame], stream: IO[bytes]) -> None:
    from pyarrow.parquet import ParquetWriter

    with ExitStack() as stack:
        writer = None
        for frame in frames:
            try:
                columns = [pa.array(column, from_pandas=True) for _, column in frame.items()]
                table = pa.table(columns, list(map(str, frame.columns)))
                if writer is None:
                    texts = pa.string()  # where the first batch has no value to tell the type by
                    fields = [
                        each.with_type(texts) if each.type == pa.null() else each for each in table.schema
                    ]
                    writer = stack.enter_context(ParquetWriter(stream, pa.schema(fields)))
                table = table.cast(writer.schema)
            except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
                raise DataError(
                    f"Parquet cannot hold a column of several types ({error}). Write CSV."
                ) from error
            writer.write_table(table)


def pieces(frames: Iterable[pd.DataFrame], fewest_rows: int = 256) -> Iterator[pd.DataFrame]:
    """Some rows at a time. As text, all the cells of a large frame would be much larger than it is."""
    for frame in frames:
        rows = max(_CELLS_AT_ONCE // max(frame.shape[1], 1), fewest_rows)
        yield from (frame.iloc[start : start + rows] for start in range(0, max(len(frame), 1), rows))


def _texts(column: pd.Series[Any], spell: Callable[[Any], str]) -> pa.Array:
    """What `spell` makes of each cell. Arrow does it for numbers and simple texts, which most are."""
    if column.dtype in (np.float64, np.float32):
        return _float_texts(column.to_numpy(np.float64), spell)
    if column.dtype.kind in "iu":
        return _as_arrow(column).cast(pa.string()).fill_null(spell(None))
    if column.dtype != object and is_text((texts := _as_arrow(column)).type):
        encoded = texts.cast(pa.string()).dictionary_encode()
        distinct, quote = encoded.dictionary, '"' if spell is json_cell else ""
        is_other = pc.invert(pc.match_substring_regex(distinct, _SIMPLE_TEXT))
        others = pa.array(map(spell, distinct.filter(is_other).to_pylist()), pa.string())
        simple = pc.binary_join_element_wise(quote, distinct, quote, "")
        return pc.replace_with_mask(simple, is_other, others).take(encoded.indices).fill_null(spell(None))
    return pa.array(map(spell, plain_cells(column)), pa.string())


def plain_cells(column: pd.Series[Any]) -> list[Any]:
    """As Python's own values, with None for a missing one."""
    return column.astype(object).where(column.notna(), None).tolist()


def _float_texts(values: Floats, spell: Callable[[Any], str]) -> pa.Array:
    texts = pa.array(values, from_pandas=True).cast(pa.string())
    if (values == np.floor(values)).any():  # 1.0 says that the column is not one of integers
        is_digits = pc.utf8_is_decimal(pc.utf8_ltrim(texts, "-"))
        texts = pc.if_else(is_digits, pc.binary_join_element_wise(texts, ".0", ""), texts)
    for infinity in (np.inf, -np.inf):
        if (is_infinite := values == infinity).any():
            texts = pc.if_else(is_infinite, spell(infinity), texts)
    return texts.fill_null(spell(None))


def _as_arrow(column: pd.Series[Any]) -> pa.Array:
    cells = pa.array(column, from_pandas=True)
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def _content(texts: pa.Array) -> pa.Buffer:
    """The bytes of all the texts of a new array."""
    return texts.buffers()[2][: pc.sum(pc.binary_length(texts)).as_py()]
