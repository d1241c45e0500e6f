"""A table of raw cells, whatever it came from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, TypeVar, cast

from pmmlfi.errors import DataError, listing, suggest
from pmmlfi.tables.cells import AmbiguousCellError, unguard

if TYPE_CHECKING:
    import pandas as pd

# A list, an Arrow array or a Series.
Cells = Any
Answer = TypeVar("Answer")

ENCODING_HINT = (
    "The likely cause is its encoding: it is not UTF-8, and was read as Windows-1252. "
    "Name the right one, as in `encoding='gbk'`."
)


@lru_cache(2**16)
def loose(header: str) -> str:
    """A column name without what retyping it changes: case, spacing and word separators."""
    return " ".join(unguard(header).replace("_", " ").replace(".", " ").split()).casefold()


class LazyColumns(Sequence[Cells]):
    """Columns that are read when they are first asked for."""

    def __init__(
        self, count: int, read: Callable[[list[int]], Sequence[Cells]], loaded: dict[int, Cells]
    ) -> None:
        self._count = count
        self._read = read
        self.loaded = loaded

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Cells]:
        self.load(range(self._count))
        return (self.loaded[index] for index in range(self._count))

    def __getitem__(self, index: Any) -> Cells:
        if index not in self.loaded:
            self.load([index])
        return self.loaded[index]

    def load(self, indices: Iterable[int]) -> None:
        if absent := sorted({index for index in indices if index not in self.loaded}):
            self.loaded.update(zip(absent, self._read(absent), strict=True))


class Reader(ABC):
    """A file or a frame that is open as a table. It can give its rows any number of times."""

    name: str
    header: Sequence[str]
    # Beside semicolons, 1.234 is as likely to have a thousands point.
    assumes_decimal_point = True
    # Only a file can have been padded with empty rows.
    is_file = True
    # Nearly any bytes are valid Windows-1252, so that reading of a text is a guess.
    is_encoding_guessed = False
    # JSON's records leave out what is null, so a part of a folder can lack a column.
    omits_nulls = False
    # Ends the message about a column that was not found.
    hint = ""

    @abstractmethod
    def batches(self, indices: Sequence[int], size: int) -> Iterator[Table]:
        """The rows, about `size` bytes at a time. The columns at `indices` are read at once."""

    def once(self, question: Hashable, answer: Callable[[], Answer]) -> Answer:
        """Find out something about the whole table the first time that a batch asks, and keep it."""
        if question not in self._answers:
            self._answers[question] = answer()
        return cast(Answer, self._answers[question])

    @cached_property
    def _answers(self) -> dict[Hashable, object]:
        return {}

    def locate(self, line: int) -> str | None:
        """Where a row is, if its line alone does not say."""
        return None

    def check_size(self, limit: int) -> None:  # noqa: B027, as most readers know their size
        """Refuse compressed content that is larger than `limit`, without holding it."""


@dataclass(frozen=True)
class Table:
    """All the rows of a `Reader`, or a batch or a sample of them. `lines` is each row's place there."""

    name: str
    header: Sequence[str]
    columns: Sequence[Cells] = field(repr=False)
    lines: Sequence[int] = field(repr=False)
    reader: Reader = field(repr=False)
    line_word: str = "data row"
    # Why some columns cannot be used, by position. It is an error only for those that are asked for.
    refusals: dict[int, str] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def is_file(self) -> bool:
        return self.reader.is_file

    @property
    def is_encoding_guessed(self) -> bool:
        return self.reader.is_encoding_guessed

    def where(self, row: int) -> str:
        line = self.lines[row]
        return self.reader.locate(line) or f"{self.line_word} {line}"

    def place(self, row: int) -> str:
        return f"{self.name}, {self.where(row)}"

    @contextmanager
    def refusing(self, index: int) -> Iterator[None]:
        """Refuse an ambiguous cell of a column, at the first row that holds it."""
        try:
            yield
        except AmbiguousCellError as error:
            row = int(self.series(index).isin([error.cell]).argmax())
            raise DataError(f"{self.place(row)}, column {self.header[index]!r}: {error}") from None

    def find(self, name: str, others: Collection[str] = ()) -> int | None:
        """The column of this name. One that is exactly another of the wanted names is not a loose match."""
        candidates = self._by_loose_name.get(loose(name), [])
        exact = [index for index in candidates if self.header[index] == name]
        found = exact or [index for index in candidates if self.header[index] not in others]
        if len(found) > 1:
            raise DataError(
                f"{self.name}: columns {found[0] + 1} and {found[1] + 1} are both named {name!r}."
            )
        return found[0] if found else None

    def require(self, name: str, others: Collection[str] = ()) -> int:
        index = self.find(name, others)
        if index is None:
            spare = [header for header in self.header if header not in others]
            near = suggest(name, spare) or f" Its columns are {listing(self.header)}."
            hint = self.reader.hint
            if self.is_encoding_guessed and not "".join(self.header).isascii():
                hint += f" {ENCODING_HINT}"
            raise DataError(f"{self.name}: there is no column {name!r}.{near}{hint}")
        return index

    def load(self, indices: Iterable[int]) -> None:
        """Read several columns in one pass over the file, which is faster than one by one."""
        if isinstance(self.columns, LazyColumns):
            self.columns.load(indices)

    def loaded(self) -> list[int]:
        """The columns that cost nothing to look at."""
        if isinstance(self.columns, LazyColumns):
            return sorted(self.columns.loaded)
        return list(range(len(self.header)))

    def column(self, index: int) -> Cells:
        """A column whose cells are each one value, with Arrow's kinds of text made one."""
        if index in self.refusals:
            raise DataError(self.refusals[index])
        column = self.columns[index]
        if not hasattr(type(column), "to_pylist"):
            return column
        from pmmlfi.tables.arrow_types import plain_column

        return plain_column(column, f"{self.name}, column {self.header[index]!r}")

    def cells(self, index: int) -> list[object]:
        column = self.column(index)
        return list(column.to_pylist() if hasattr(column, "to_pylist") else column)

    def cell(self, index: int, row: int) -> object:
        column = self.column(index)
        if isinstance(column, list):
            return column[row]
        return column.iloc[row] if hasattr(column, "iloc") else column[row].as_py()

    def series(self, index: int) -> pd.Series[Any]:
        import pandas as pd

        column = self.column(index)
        if isinstance(column, pd.Series):
            return column
        return pd.Series(column, dtype=object) if isinstance(column, list) else column.to_pandas()

    @cached_property
    def _by_loose_name(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for index, header in enumerate(self.header):
            found.setdefault(loose(header), []).append(index)
        return found
