"""How libraries spell the name of one feature: `Marital_Married`, `purposehome`, `a & b`, `pca0`."""

import re
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from pmmlfi.errors import suggest
from pmmlfi.lineage.features import Features
from pmmlfi.lineage.scope import Scope, grouped_by
from pmmlfi.supplied.origins import COLUMN, Origins, Reading
from pmmlfi.supplied.wrappers import wrappers_of
from pmmlfi.tables.table import loose

# XGBoost and LightGBM each have a name for an unnamed column, and an export may use the other's.
_STAND_IN = re.compile(r"(?:f|Column_|feature_)(\d{1,9})")
# Each Spark stage writes a new column, which users name after the old one and the stage.
_STAGE_SUFFIX = re.compile(
    r"(.+?)(?:_?(?:index|indexed|idx|class_?vec|vec|vector|ohe|one_?hot|enc|encoded|imputed|scaled))+", re.I
)
# R's formulas: `as.factor(zip)`, `I(age^2)`, `poly(age, 2)1`, and backticks around a name with spaces.
_R_CALL = re.compile(r"(?:as\.factor|factor|I|scale)\((.+)\)|(?:poly|ns|bs)\((.+?),.*\)\d*|`(.+)`")
_CONSTANTS = ("1", "(Intercept)", "Intercept", "const")
# Columns that an encoder adds for values that it does not know, by scikit-learn's, Spark's and H2O's names.
_OTHER_CATEGORIES = ("infrequent_sklearn", "__unknown", "missing(NA)")
# PolynomialFeatures joins factors with spaces, R with colons and EBM with ampersands.
_JOINS = (" & ", ":", " ")
# Nothing in a name is escaped, so each separator may be a cut. Only this many are tried.
_MOST_PIECES = 16


class Spelled(NamedTuple):
    """The features that a name can be, and its transformer's prefix, such as `num` in `num__Age`."""

    readings: list[Reading]
    prefix: str = ""


class Spellings:
    """Finds the features of one model that a name can spell."""

    def __init__(self, features: Features) -> None:
        self.features = features
        self.scope = features.scope
        self.origins = self.scope.shared(Origins)
        self._loose_categories: dict[str, dict[str, list[str]]] = {}

    def read(self, name: str) -> Spelled:
        """The likeliest way to read a name. A change of case or spacing comes last."""
        for exact in (True, False):
            for text in dict.fromkeys([name, name.strip(), name.strip().strip("`")]):
                if readings := self._factor(text, exact):
                    return Spelled(readings)
            prefixed, products = self._prefixed(name.strip(), exact), self._products(name.strip(), exact)
            if prefixed.readings or products:
                prefix = prefixed.prefix or name.rpartition("__")[0]
                return Spelled(list(dict.fromkeys([*prefixed.readings, *products])), prefix)
        return Spelled([], name.rpartition("__")[0])

    def suggest(self, name: str) -> str:
        names = self.scope.known_names()
        categories = [f"{f}={value}" for f in names for value in self.features.categories(f)]
        return suggest(name.rpartition("__")[2] or name, [*names, *categories, *self.origins.words])

    def _prefixed(self, name: str, exact: bool) -> Spelled:
        rest = name
        for _ in range(_MOST_PIECES):
            _, has_prefix, rest = rest.partition("__")
            if has_prefix and (readings := self._factor(rest, exact)):
                return Spelled(readings, name[: -len(rest) - 2])
            # In `num__a num__b`, what comes before `b` is a factor and not a longer prefix.
            if not has_prefix or " " in rest.partition("__")[0]:
                break
        return Spelled([])

    def _products(self, name: str, exact: bool) -> list[Reading]:
        for join in _JOINS:
            pieces = name.split(join, _MOST_PIECES)
            read: dict[int, list[str]] = {0: []}  # the factors of the first n pieces
            for start, end in combinations(range(len(pieces) + 1), 2):
                if start in read and end not in read and end - start < len(pieces):
                    text = join.join(pieces[start:end])
                    if (factor := self._one_factor(text, exact)) is not None:
                        read[end] = [*read[start], factor]
            if len(pieces) in read:
                return [Reading(":".join(read[len(pieces)]), COLUMN)]
        return []

    def _one_factor(self, name: str, exact: bool) -> str | None:
        """Words side by side are an n-gram, and never a product."""
        readings = self._factor(name, exact) or self._prefixed(name, exact).readings
        found = [each.feature for each in readings if not each.origin.is_text]
        return found[0] if len(found) == 1 else None

    def _factor(self, name: str, exact: bool) -> list[Reading]:
        columns = [Reading(each, COLUMN) for each in self._columns(name, exact)]
        return columns + self.origins.spelled(name, self.scope, exact)

    def _columns(self, name: str, exact: bool) -> list[str]:
        if self.features.terms(name, declared_only=True) is not None:
            return [name]
        if found := self._fields(name, exact) or list(dict.fromkeys(self._categories(name, exact))):
            return found
        if name in _CONSTANTS:
            return ["constant(1.0)"]
        if power := re.fullmatch(r"(?:I\()?(.+?)(\^\d+)\)?", name):
            bases = self._fields(power[1], exact) or [
                each.feature for each in self.origins.spelled(power[1], self.scope)
            ]
            # A category's column holds 0 and 1, so it is its own power.
            return [base + power[2] for base in bases] or list(self._categories(power[1], exact))
        if name.startswith("missingindicator_"):
            return list(map(self._indicator, self._fields(name.removeprefix("missingindicator_"), exact)))
        return []

    def _indicator(self, field: str) -> str:
        derived = f"missingIndicator({field})"
        return derived if self.scope.definitions(derived) else f"isMissing({field})"

    def _fields(self, name: str, exact: bool) -> list[str]:
        if self.scope.definitions(name):
            return [name]
        if number := _STAND_IN.fullmatch(name):
            spellings = (f"f{number[1]}", f"Column_{number[1]}")
            if found := [each for each in spellings if self.scope.definitions(each)]:
                return found
        if exact or not name:
            return []
        if found := self.scope.names_with(loose, loose(name)):
            return found
        inner = _STAGE_SUFFIX.fullmatch(name[:200]) or _R_CALL.fullmatch(name)
        if inner and inner.end() == len(name) and name.count("(") < _MOST_PIECES:
            return self._fields(inner[inner.lastindex or 1], exact)
        return []

    def _categories(self, name: str, exact: bool) -> Iterator[str]:
        for field, value in self._field_and_value(name, exact):
            declared = self.features.categories(field)
            if not declared and "__" in f"_{value}" and value not in _OTHER_CATEGORIES:
                continue  # `title_tfidf__price` is a prefix and a name, though any text can be a `title`
            if not (declared or self._is_categorical(field)):
                yield from self._bins(field, value)
            elif value in _OTHER_CATEGORIES or self.features.has_category(field, value):
                yield f"{field}={value}"
            elif not exact:
                if field not in self._loose_categories:
                    self._loose_categories[field] = grouped_by(loose, declared)
                yield from (f"{field}={each}" for each in self._loose_categories[field].get(loose(value), ()))

    def _field_and_value(self, name: str, exact: bool) -> Iterator[tuple[str, str]]:
        """Each way to cut a name into a field and a category."""
        separators = "[_=]" if exact else r"[_=.]|(?<=[)`])"
        for cut in list(re.finditer(separators, name))[: 2 * _MOST_PIECES]:
            if value := name[cut.end() :]:
                yield from ((field, value) for field in self._fields(name[: cut.start()], exact))
        if not exact:  # R puts nothing between the two
            for length, fields in self.scope.shared(_fields_with_levels).items():
                if name[:length] in fields and name[length : length + 1] not in "_=.":
                    yield name[:length], name[length:]

    def _bins(self, field: str, value: str) -> list[str]:
        """`discretize(Age)=2` for KBinsDiscretizer's `Age_2.0`."""
        number = value.removesuffix(".0")
        binned = [each for each in wrappers_of(field, self.scope) if self._is_categorical(each)]
        return [f"{binned[0]}={number}"] if number.isdecimal() and binned else []

    def _is_categorical(self, field: str) -> bool:
        known = [self.scope.top.sources.get(field), *self.scope.top.definitions(field)]
        types = [each.element.get("optype") for each in known if each and each.element is not None]
        return "categorical" in types or "ordinal" in types


def _fields_with_levels(top: Scope) -> dict[int, set[str]]:
    """The fields whose every category is known, by the length of their names."""
    found: dict[int, set[str]] = {}
    features = Features(top)
    for name, field in top.sources.items():
        element = field.element
        if element is not None and (element.get("dataType") == "boolean" or features.categories(name)):
            found.setdefault(len(name), set()).add(name)
    return found
