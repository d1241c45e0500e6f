"""From the feature names that users have to the names that the file has."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

from pmmlfi.errors import DataError, listing, suggest
from pmmlfi.lineage.features import Features
from pmmlfi.lineage.scope import grouped_by

# XGBoost's and LightGBM's names for unnamed columns. Both count from 0, where PMML's x1 counts from 1.
_COLUMN_NUMBER = re.compile(r"(?:f|Column_|feature_)(\d{1,9})")
# scikit-learn's, which also count from 0.
_X_NUMBER = re.compile(r"(?<![A-Za-z\d])x(\d{1,9})(?![A-Za-z\d])")
_WRAPPED = re.compile(r"\w+\((.+)\)", re.DOTALL)
_COMPONENT = re.compile(r"(\w+)\(.+\)\[(\d+)\]", re.DOTALL)
# Nothing in a name is escaped, so each separator may be a cut. Only this many are tried.
_MOST_PIECES = 16


def counts_from_zero(names: Iterable[str]) -> bool:
    """Whether names are scikit-learn's x0, x1, …, which only an x0 tells from PMML's x1, x2, …."""
    return any("0" in _X_NUMBER.findall(name) for name in names)


class Matcher:
    """Matches `num__Age`, `Marital_Married`, `a b`, `f0` and other spellings to one model's features."""

    def __init__(self, features: Features) -> None:
        self.features = features
        self.scope = features.scope
        self._last_column = self.scope.top.last_column
        self._loose_categories: dict[str, dict[str, list[str]]] = {}

    def positional_names(self, count: int) -> list[str]:
        """Names for a bare array. Only fields named x1…xN say which column they are."""
        if not self._last_column:
            raise DataError(
                f"{self.scope.model.label}: the importances have no names, and a PMML file does not record "
                "the order of its features. Name them with --names FILE (names= in Python), for example "
                "from the pipeline's get_feature_names_out()."
            )
        if count < self._last_column:
            raise DataError(
                f"{self.scope.model.label}: has a field x{self._last_column}, "
                f"but there are only {count} importances."
            )
        return [f"x{number}" for number in range(1, count + 1)]

    def counted_from_one(self, names: Sequence[str]) -> list[str]:
        """Renumber scikit-learn's x0, x1, … to the file's x1, x2, …, if that is how it names its fields."""
        if not self._last_column:
            return list(names)
        return [_X_NUMBER.sub(lambda match: f"x{int(match[1]) + 1}", name) for name in names]

    def match(self, name: str) -> str | None:
        """The file's name for a feature, or None if it has none."""
        if self.features.terms(name, declared_only=True) is not None:
            return name
        found = next(filter(None, self._readings(name)), [])
        if len(found) > 1:
            raise DataError(f"{name!r} could be {listing(found)}. Write the one that you mean.")
        return found[0] if found else None

    def suggest(self, name: str) -> str:
        names = self.scope.known_names()
        categories = [f"{f}={value}" for f in names for value in self.features.categories(f)]
        return suggest(name.rpartition("__")[2] or name, [*names, *categories])

    def _readings(self, name: str) -> Iterator[list[str]]:
        """The candidates under each way to read a name, the likeliest way first."""
        name = name.strip()
        for exact in (True, False):
            yield self._factor(name, exact)
            yield self._product(name, exact)
            # A transformer's prefix says that the column was transformed.
            yield [self._transformed(each) for each in self._prefixed_factor(name, exact)]

    def _product(self, name: str, exact: bool) -> list[str]:
        """PolynomialFeatures joins factors with spaces, which a factor's own name may hold too."""
        words = name.split(" ", _MOST_PIECES)
        read: dict[int, list[str]] = {0: []}  # the factors of the first n words
        for start, end in combinations(range(len(words) + 1), 2):
            if start in read and end not in read and end - start < len(words):
                text = " ".join(words[start:end])
                found = self._factor(text, exact) or self._prefixed_factor(text, exact)
                if len(found) == 1:
                    read[end] = read[start] + found
        return [":".join(read[len(words)])] if len(words) in read else []

    def _prefixed_factor(self, name: str, exact: bool) -> list[str]:
        for _ in range(_MOST_PIECES):
            _, has_prefix, name = name.partition("__")
            found = self._factor(name, exact) if has_prefix else []
            # In `num__a num__b`, what comes before `b` is a factor and not a longer prefix.
            if found or " " in name.partition("__")[0]:
                return found
        return []

    def _factor(self, name: str, exact: bool) -> list[str]:
        if self.features.terms(name, declared_only=True) is not None:
            return [name]
        if found := self._fields(name, exact) or list(dict.fromkeys(self._categories(name, exact))):
            return found
        if name == "1":
            return ["constant(1.0)"]
        if power := re.fullmatch(r"(.+)(\^\d+)", name):
            return [field + power[2] for field in self._fields(power[1], exact)]
        if name.startswith("missingindicator_"):
            return [f"isMissing({f})" for f in self._fields(name.removeprefix("missingindicator_"), exact)]
        return []

    def _fields(self, name: str, exact: bool) -> list[str]:
        if self.scope.definitions(name):
            return [name]
        if number := _COLUMN_NUMBER.fullmatch(name):
            spellings = (
                [f"x{int(number[1]) + 1}"] if self._last_column else [f"f{number[1]}", f"Column_{number[1]}"]
            )
            if found := [each for each in spellings if self.scope.definitions(each)]:
                return found
        key = _component if exact else _loose
        return self.scope.names_with(key, _loose(name)) if name else []

    def _categories(self, name: str, exact: bool) -> Iterator[str]:
        for cut in list(re.finditer("[_=]", name))[: 2 * _MOST_PIECES]:
            value = name[cut.end() :]
            for field in self._fields(name[: cut.start()], exact):
                declared = self.features.categories(field)
                if not (declared or self._is_categorical(field)):
                    yield from self._bins(field, value)
                    continue
                if value == "infrequent_sklearn" or self.features.has_category(field, value):
                    yield f"{field}={value}"
                elif not exact:
                    if field not in self._loose_categories:
                        self._loose_categories[field] = grouped_by(_loose, declared)
                    yield from (
                        f"{field}={each}" for each in self._loose_categories[field].get(_loose(value), ())
                    )

    def _bins(self, field: str, value: str) -> list[str]:
        """`discretize(Age)=2` for KBinsDiscretizer's `Age_2.0`."""
        binned, number = self._transformed(field), value.removesuffix(".0")
        return [f"{binned}={number}"] if number.isdecimal() and self._is_categorical(binned) else []

    def _is_categorical(self, field: str) -> bool:
        known = [self.scope.top.sources.get(field), *self.scope.definitions(field)]
        types = [each.element.get("optype") for each in known if each and each.element is not None]
        return "categorical" in types or "ordinal" in types

    def _transformed(self, name: str) -> str:
        """`standardScaler(Age)` for `Age`, where that is the one thing that the file makes of it alone."""
        while len(outer := self.scope.names_with(_unwrapped, name)) == 1:
            if self.features.sources(outer[0]) != self.features.sources(name):
                break
            name = outer[0]
        return self.features.without_casts(name)


def _component(name: str) -> str:
    """scikit-learn's `pca0` for `pca(a, b)[0]`."""
    component = _COMPONENT.fullmatch(name)
    return component[1].casefold() + component[2] if component else ""


def _unwrapped(name: str) -> str:
    wrapped = _WRAPPED.fullmatch(name)
    return wrapped[1] if wrapped else ""


def _loose(name: str) -> str:
    # LightGBM turns the spaces in a name into underscores.
    return name.strip().casefold().replace(" ", "_")
