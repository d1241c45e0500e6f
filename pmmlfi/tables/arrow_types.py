"""Arrow's many types, brought down to those that cells are read from."""

import pyarrow as pa

from pmmlfi.errors import DataError

_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
_TEXT = (pa.string(), pa.large_string())
_OTHER_TEXT = (*_VIEWS, pa.binary(), pa.large_binary())


def is_text(data_type: pa.DataType) -> bool:
    return data_type in _TEXT


def is_numeric(data_type: pa.DataType) -> bool:
    return any(test(data_type) for test in (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean))


def without_views(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Few of Arrow's functions take the views that Polars keeps text in."""
    return column.cast(_VIEWS[column.type]) if column.type in _VIEWS else column


def plain_column(column: pa.ChunkedArray, place: str) -> pa.ChunkedArray:
    """Categories as their values, and bytes as text, which is how Hive and Impala write it."""
    if pa.types.is_dictionary(column.type):
        values = pa.large_string() if column.type.value_type in _OTHER_TEXT else column.type.value_type
        column = column.cast(pa.dictionary(column.type.index_type, values)).cast(values)
    if pa.types.is_nested(column.type):
        raise DataError(f"{place}: each cell holds a {column.type}, where one value is needed.")
    try:
        return column.cast(pa.large_string()) if column.type in _OTHER_TEXT else column
    except pa.ArrowInvalid:
        raise DataError(f"{place}: holds bytes that are not text in UTF-8.") from None
