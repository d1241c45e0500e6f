"""What counts as data, and how to read it where the content does not say."""

from __future__ import annotations

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, Union

from pmmlfi.errors import DataError, check_whole
from pmmlfi.files import FilePath, is_folder

if TYPE_CHECKING:
    import pandas as pd

    from pmmlfi.tables.content import Content
    from pmmlfi.tables.table import Table

_OPENING = threading.Lock()


class ArrowRows(Protocol):
    """A Polars or Arrow table, or any other that hands out its rows through Arrow's stream interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


@dataclass(frozen=True, eq=False)
class DataSource:
    """Rows, with the options for reading them. Every function that takes `data` takes one.

    What is read is kept, so one `DataSource` reads its file once, however many models use it.

    Args:
        data: A file, a folder of parts, `"-"` for stdin, or a pandas, Polars or Arrow table.
        encoding: Of a text file that is not in UTF-8, UTF-16 or Windows-1252, such as `"gbk"`.
        sheet: The name of a workbook's sheet, where several would fit.
        names: The columns that the model's fields `x1`, `x2`, … stand for, in order: a list, or a file.
        max_rows: Use a random sample of at most so many rows, in their order.
        seed: Decides which rows the sample holds.
    """

    data: FilePath | pd.DataFrame | ArrowRows | Table
    encoding: str | None = None
    sheet: str | None = None
    names: FilePath | Sequence[str] | None = None
    max_rows: int | None = None
    seed: int = 0
    # What the readers have opened and read.
    kept: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.data, DataSource):
            raise DataError("The data is a DataSource already. Change its options with dataclasses.replace.")
        if self.max_rows is not None:
            check_whole("`max_rows=`", self.max_rows, 1)
        check_whole("`seed=`", self.seed, 0)
        if self.encoding is not None:
            try:
                "".encode(self.encoding)
            except (LookupError, TypeError, UnicodeError):
                raise DataError(
                    f"`encoding=` must name a text encoding, such as 'gbk', not {self.encoding!r}."
                ) from None

    def __getstate__(self) -> dict[str, Any]:
        """Workers get what was read here, since they cannot read stdin or a pipe again."""
        with suppress(DataError):  # a worker will meet it too, and report it
            self.content()
        return self.__dict__

    def content(self) -> Content | None:
        """The file's bytes. None for a folder or a frame."""
        from pmmlfi.tables.content import Content

        if not isinstance(self.data, str | os.PathLike) or is_folder(self.data):
            return None
        with _OPENING:
            if "content" not in self.kept:
                self.kept["content"] = Content(self.data)
        content: Content = self.kept["content"]
        return content

    @staticmethod
    def of(data: Data) -> DataSource:
        """`data` as a `DataSource`, for a caller that will read it more than once."""
        return data if isinstance(data, DataSource) else DataSource(data)


Data: TypeAlias = Union[FilePath, "pd.DataFrame", ArrowRows, DataSource, "Table"]
