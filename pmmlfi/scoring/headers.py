"""Which of a table's columns holds each input of a model."""

import re
from collections.abc import Mapping, Sequence
from os import PathLike

from pmmlfi.errors import DataError, listing
from pmmlfi.scoring.inputs import Input
from pmmlfi.tables.names import read_names
from pmmlfi.tables.reading import open_table
from pmmlfi.tables.source import DataSource
from pmmlfi.tables.table import Table

# What exporters call the columns of an array.
_NUMBERED = re.compile(r"x[1-9]\d*")


def has_numbered_inputs(inputs: Sequence[Input]) -> bool:
    required = [each.name for each in inputs if not each.is_optional]
    return bool(required) and all(map(_NUMBERED.fullmatch, required))


def input_columns(inputs: Sequence[Input], data: DataSource) -> dict[str, str]:
    """The name of each input's column: its own, or for x1, x2, … the one that the data's `names` give."""
    columns = {each.name: each.name for each in inputs}
    if data.names is None or not has_numbered_inputs(inputs):
        return columns
    names = _given_names(data)
    numbers = {each.name: int(each.name[1:]) for each in inputs if not each.is_optional}
    if (last := max(numbers.values())) > len(names):
        raise DataError(f"`names=` has {len(names)} names, too few for the model's field 'x{last}'.")
    return columns | {field: names[number - 1] for field, number in numbers.items()}


def input_positions(table: Table, inputs: Sequence[Input], columns: Mapping[str, str]) -> dict[str, int]:
    """Where the table has each input. It may lack an optional one."""
    names = set(columns.values())
    found = {each.name: table.find(columns[each.name], names) for each in inputs}
    for each in inputs:
        if found[each.name] is None and not each.is_optional:
            if _NUMBERED.fullmatch(columns[each.name]) and not any(map(_NUMBERED.fullmatch, table.header)):
                raise DataError(
                    f"{table.name}: there is no column {each.name!r}, only {listing(table.header)}. "
                    "The model knows its inputs by number: list its training columns, in order, in `names=`."
                )
            table.require(columns[each.name], names)
    return {name: index for name, index in found.items() if index is not None}


def _given_names(data: DataSource) -> list[str]:
    """Only the table can tell whether a first line such as `name` is a header or one of its columns."""
    if "names" not in data.kept:
        given = data.names if data.names is not None else ()
        source = DataSource(given, data.encoding) if isinstance(given, str | PathLike) else list(given)
        header = open_table(data, [each.name for each in read_names(source)]).header
        data.kept["names"] = [each.name for each in read_names(source, known=header)]
    names: list[str] = data.kept["names"]
    return names
