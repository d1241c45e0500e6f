"""Features: the columns that estimators read, each under its name and in a slot of its own."""

from collections.abc import Callable
from functools import cached_property

from pmmlfi.document.xml import Element
from pmmlfi.lineage.features import Features
from pmmlfi.scoring.builder import Builder, Column
from pmmlfi.scoring.markup import ModelMarkup

# Finds the column of a name that an element refers to.
Resolver = Callable[[str, Element], Column]


class FeatureSlots:
    """The features of a model and of all its members."""

    def __init__(self, build: Builder) -> None:
        self._build = build
        # One column for each name, unless the file derives it in several places or precisions.
        self.by_name: dict[str, list[Column]] = {}
        self._copies: dict[tuple[str, int], Column] = {}

    def add(self, name: str, column: Column) -> Column:
        """The column in a slot where it can be shuffled apart from its sources."""
        if column.is_predicted:
            return column
        key = (name, column.slot)
        if key not in self._copies:
            self._copies[key] = self._build.copy(column, in_block=True)
            self.by_name.setdefault(name, []).append(self._copies[key])
        return self._copies[key]


class ModelFeatures:
    """Turns the fields that one model's estimator reads into features."""

    def __init__(self, markup: ModelMarkup, resolve: Resolver, slots: FeatureSlots) -> None:
        self._markup = markup
        self._resolve = resolve
        self.add = slots.add

    def name(self, field: str, category: str | None = None) -> str:
        return self._names.name(field, category)

    def field(self, name: str, element: Element) -> Column:
        return self.add(self.name(name), self._resolve(name, element))

    def level(self, name: str, text: str, element: Element, *, missing_is_other: bool = False) -> Column:
        """1 where a field has one category, and 0 where it has another."""
        column = self._resolve(name, element)
        indicator = self._markup.is_level(column, text, element, missing_is_other=missing_is_other)
        return self.add(self.name(name, text), indicator)

    @cached_property
    def _names(self) -> Features:
        return Features(self._markup.scope)
