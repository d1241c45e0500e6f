"""A list of column names, as users save one."""

import os
from collections.abc import Collection, Iterable
from typing import NamedTuple

from pmmlfi.errors import DataError
from pmmlfi.files import FilePath
from pmmlfi.tables.cells import unguard
from pmmlfi.tables.reading import read_list
from pmmlfi.tables.source import DataSource

NAME_HEADERS = ("name", "field", "feature", "feature_name", "names", "features", "variable")
_HEADERS = (*NAME_HEADERS, "0")  # pandas heads an unnamed column 0


class PlacedName(NamedTuple):
    name: str
    place: str  # how a message about it begins


def read_names(
    names: FilePath | DataSource | Iterable[str], count: int | None = None, known: Collection[str] = ()
) -> list[PlacedName]:
    """The names in a Python list, a table's column of names, or a file with one a line or all on one line.

    A first line such as `name` is a header, unless the file has just `count` lines or all are `known`.
    """
    if not isinstance(names, str | os.PathLike | DataSource):
        if not isinstance(names, Iterable):
            raise DataError(f"`names=` must be a list of names or a file, not {type(names).__name__}.")
        return [PlacedName(str(name), f"name {number}") for number, name in enumerate(names, 1)]
    table = read_list(names, _HEADERS, count, known)
    column = next((index for index in map(table.find, _HEADERS) if index is not None), None)
    if not len(table) and (column is None or len(table.header) > 1):
        found = [PlacedName(name, table.name) for name in table.header]
    else:
        found = []
        if column is None:
            column = 0 if len(table.header) == 1 else table.require("name")
            found.append(PlacedName(table.header[0], table.name))
        cells = enumerate(table.cells(column))
        found += [PlacedName(str(cell), table.place(row)) for row, cell in cells if cell is not None]
    return [PlacedName(unguard(name), place) for name, place in found if name.strip()]
