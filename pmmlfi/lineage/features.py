"""Feature names as JPMML spells them, and the equal split of their importance among fields."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from pmmlfi.document.outline import finite_number
from pmmlfi.lineage.scope import Scope, trace

_CONSTANT = re.compile(r"constant\([^()]*\)")
_POWER = re.compile(r"(.+)\^-?\d+", re.DOTALL)
_OF_ONE_FIELD = re.compile(r"(?:isMissing|isNotMissing|float|double)\((.+)\)", re.DOTALL)
_CAST = re.compile(r"(?:float|double)\((.+)\)", re.DOTALL)
_MISSING_CATEGORIES = ("nan", "None", "<NA>")
# Nothing in a name is escaped, so every ":" may be a cut. Trying all cuts is quadratic.
_MOST_FACTORS = 32


class FeatureFactor(NamedTuple):
    """One factor of a feature: a field, or one category of it."""

    field: str
    category: str | None = None


class Features:
    """Reads the feature names of one model."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self._inputs = set(scope.model.inputs)
        self._sources: dict[str, list[str] | None] = {}
        self._inputs_of: dict[str, list[str] | None] = {}
        self._categories: dict[str, list[str]] = {}
        self._category_keys: dict[str, set[str | float]] = {}

    def terms(self, name: str, *, declared_only: bool = False) -> list[FeatureFactor] | None:
        """The factors of `a`, `m=x`, `a^2`, `a:m=x` and the like; None if the file knows no such name."""
        found = self._product(name, self.has_category)
        return found if found is not None or declared_only else self._product(name, lambda *_: True)

    def sources(self, name: str) -> list[str] | None:
        """The distinct source fields of a feature."""
        if name not in self._sources:
            terms = self.terms(name)
            found = (source for term in terms or () for source in self.scope.source_names(term.field))
            self._sources[name] = None if terms is None else list(dict.fromkeys(found))
        return self._sources[name]

    def inputs(self, name: str) -> list[str] | None:
        """The model's active fields that carry a feature's importance; None if the model cannot see it."""
        if name in self._inputs:
            return [name]
        if name not in self._inputs_of:
            terms = self.terms(name)
            carriers = [self._carriers(term.field) for term in terms or ()]
            found = (field for fields in carriers for field in fields or ())
            self._inputs_of[name] = None if terms is None or None in carriers else list(dict.fromkeys(found))
        return self._inputs_of[name]

    def name(self, field: str, category: str | None = None) -> str:
        """A feature's name: the field without its casts, or one category of it."""
        field = self.without_casts(field)
        return field if category is None else f"{field}={category}"

    def without_casts(self, name: str) -> str:
        """XGBoost exports wrap a feature in `float(…)`, but name it without."""
        while (cast := _CAST.fullmatch(name)) and self.scope.definitions(cast[1]):
            name = cast[1]
        return name

    def categories(self, field: str) -> list[str]:
        """The values that the file declares for a field, if any."""
        if field not in self._categories:
            definitions = self.scope.definitions(field)
            while definitions and definitions[0].kind == "input":
                definitions = definitions[0].scope.parts(definitions[0])
            elements = [each.element for each in definitions if each.element is not None]
            self._categories[field] = [
                value.get("value", "")
                for element in elements
                for value in element.iterchildren("Value")
                if value.get("property", "valid") == "valid"
            ]
        return self._categories[field]

    def has_category(self, field: str, value: str) -> bool:
        if field not in self._category_keys:
            self._category_keys[field] = set(map(_category_key, self.categories(field)))
        declared = self._category_keys[field]
        return not declared or _category_key(value) in declared or value in _MISSING_CATEGORIES

    def _product(self, name: str, is_category: Callable[[str, str], bool]) -> list[FeatureFactor] | None:
        if self.scope.definitions(name):
            return [FeatureFactor(name)]
        pieces = name.split(":") if name.count(":") < _MOST_FACTORS else [name]
        # read[n] reads the first n pieces as the most factors: `m=x:a` is a product if it can be.
        read: dict[int, list[FeatureFactor]] = {0: []}
        for end in range(1, len(pieces) + 1):
            for start in sorted(read, reverse=True):
                factor = self._factor(":".join(pieces[start:end]), is_category)
                if factor is not None:
                    read[end] = read[start] + factor
                    break
        return read.get(len(pieces))

    def _factor(self, name: str, is_category: Callable[[str, str], bool]) -> list[FeatureFactor] | None:
        if self.scope.definitions(name):
            return [FeatureFactor(name)]
        if _CONSTANT.fullmatch(name):
            return []
        for pattern in (_POWER, _OF_ONE_FIELD):
            if (match := pattern.fullmatch(name)) and self.scope.definitions(match[1]):
                return [FeatureFactor(match[1])]
        for cut in reversed([sign.start() for sign in re.finditer("=", name)][:_MOST_FACTORS]):
            field, value = name[:cut], name[cut + 1 :]
            if self.scope.definitions(field) and is_category(field, value):
                return [FeatureFactor(field, value)]
        return None

    def _carriers(self, name: str) -> list[str] | None:
        if name in self._inputs:
            return [name]
        if name in self._wrappers:
            return self._wrappers[name]
        reached = trace(self.scope.definitions(name), self.scope.model.mining_fields)
        active = [field for field in reached if field in self._inputs]
        visible = all(field in self.scope.model.mining_fields for field in reached)
        return active if visible and (active or not reached) else None

    @cached_property
    def _wrappers(self) -> dict[str, list[str]]:
        """For `Age`, a member's input `float(standardScaler(Age))`: the inputs made from one name alone."""
        wrappers: dict[str, list[str]] = {}
        for field in self.scope.input_fields():
            inner, names = field, set[str]()
            while len(parts := inner.scope.parts(inner)) == 1:
                inner = parts[0]
                names.add(inner.name)
            for name in names:
                wrappers.setdefault(name, []).append(field.name)
        return wrappers


def _category_key(value: str) -> str | float:
    """`3` and `3.0` are one category."""
    number = finite_number(value)
    return value if number is None else number


def split_equally(
    features: Iterable[tuple[str, float]], fields_of: Callable[[str], Sequence[str] | None]
) -> dict[str, float]:
    """Share each feature's value equally among its fields, and sum per field."""
    parts: dict[str, list[float]] = {}
    for name, value in features:
        fields = (fields_of(name) or []) if value else []
        for field in fields:
            parts.setdefault(field, []).append(value / len(fields))
    return {field: math.fsum(values) for field, values in parts.items()}
