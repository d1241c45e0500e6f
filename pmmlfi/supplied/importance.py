"""Importances as the user gave them."""

from collections.abc import Sequence
from typing import NamedTuple


class Supplied(NamedTuple):
    """A value, its name, and what its table or its pipeline tells about that name."""

    name: str | None
    value: float
    # How a message about it begins.
    place: str
    # The name is known to mean the field itself, and nothing that a transformer made of it.
    is_field: bool = False
    # Known of a fitted pipeline: the step that made the column, and the input columns that it was given.
    transformer: str = ""
    made_from: frozenset[str] = frozenset()


class SuppliedTable(NamedTuple):
    """All that the user gave. The rows are under None where they name no segment."""

    source: str
    by_segment: dict[str | None, list[Supplied]]
    # The list that named the values. Numbered values may leave out some of its names.
    listed_names: Sequence[str] = ()
    # Where the values have names of their own, the list says which of those the file calls x1, x2, ….
    real_headers: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        return [*self.listed_names, *(each.name or "" for rows in self.by_segment.values() for each in rows)]
