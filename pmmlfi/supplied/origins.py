"""What the estimator saw under a name, and which kind of transformer made it.

A library keeps calling a column `Age` after scaling and normalising it, calls every first component `pca0`,
and calls a word by the word. The file names each of these by how it was made.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from pmmlfi.lineage.dependence import Dependence
from pmmlfi.lineage.features import Features
from pmmlfi.lineage.scope import Scope
from pmmlfi.lineage.text import text_terms
from pmmlfi.tables.table import loose

_WRAPPED = re.compile(r"(\w+)\((.+)\)", re.DOTALL)
# `pca(a, b)[0]`, or `pca@1[0]` from older exporters and Spark.
_COMPONENT = re.compile(r"((\w+)(?:\(.+\)|@\d+))\[(\d+)\]", re.DOTALL)
_COMPONENT_NAME = re.compile(r"(?:truncated)?([a-z]+)_?(\d{1,9})")
# What a member of a stack hands to the final estimator: `predict(0)`, `predict_proba(1, yes)`.
_MEMBER_OUTPUT = re.compile(r"(?:predict|predict_proba|decision_function)\((\d+)(?:, .+)?\)", re.DOTALL)
_STACKED_NAME = re.compile(r"stacking(?:classifier|regressor)_(.+)")
_TEXT_WORDS = ("text", "word", "term", "token", "tfidf", "countvec", "bow", "ngram")


class Origin(NamedTuple):
    """One transformer's group of features. `aliases` are words by which a user may have named it."""

    name: str
    aliases: tuple[str, ...] = ()
    is_text: bool = False


# Fields, and whatever is computed from them with no help from other columns.
COLUMN = Origin("column", ("remainder", "passthrough", "raw", "standardscaler"))


class Reading(NamedTuple):
    """A feature that a name can mean. `member` is the user's name for the member of a stack."""

    feature: str
    origin: Origin
    member: str = ""


class Origins:
    """The features of one model that libraries name otherwise than by their fields."""

    def __init__(self, features: Features) -> None:
        self.features = features
        self.scope = features.scope

    def spelled(self, name: str, exact: bool = True) -> list[Reading]:
        """The terms, components and members' predictions that a name can be."""
        if not exact:
            return self._loose_words.get(loose(name), [])
        found = list(self.words.get(name, ()))
        if component := _COMPONENT_NAME.fullmatch(name.casefold()):
            found += self._components.get((component[1], int(component[2])), ())
        if stacked := _STACKED_NAME.fullmatch(name):
            found += self._predictions(stacked[1])
        return found

    def wrappers(self, name: str) -> list[str]:
        """`standardScaler(Age)`, `normalizer(standardScaler(Age))` and so on for `Age`, innermost first."""
        found = list(self.scope.names_with(_unwrapped, name))
        for each in found:  # grows as it is read
            found += self.scope.names_with(_unwrapped, each)
        return found

    def followed(self, reading: Reading, *, is_transformed: bool) -> list[Reading]:
        """What the estimator saw of a feature. `is_transformed`: its name had a transformer's prefix."""
        if reading.origin == COLUMN and is_transformed and not self.scope.definitions(reading.feature):
            reading = reading._replace(feature=self._with_factors_followed(reading.feature))
        name = reading.feature
        own = self._outermost(name) if is_transformed else name
        wrappers, sources = self.wrappers(name), self.features.sources(name)
        mixed = [each for each in wrappers if self.features.sources(each) != sources]
        found: dict[Origin, Reading] = {}
        for each in mixed:
            if _unwrapped(each) not in mixed:
                origin = Origin(each.partition("(")[0], (each.partition("(")[0].casefold(),))
                found.setdefault(origin, Reading(self._outermost(each), origin))
        unmixed = [name, *(each for each in wrappers if each not in mixed)]
        if not found or any(map(self._is_read, unmixed)):
            return [reading._replace(feature=own), *found.values()]
        return list(found.values())

    def in_pipeline_order(self, origins: list[Origin]) -> list[Origin] | None:
        """Exporters define features in the order of their transformers, but move some into members."""
        members = [origin for origin in self._members if origin in origins]
        if len(members) == len(origins):
            return members
        origin_of = {
            each.feature: each.origin
            for readings in (*self.words.values(), *self._components.values())
            for each in readings
        }
        top = self.scope.top
        for defined in (top.dictionary, *(each.derived for each in top.walk())):
            found = [each for each in dict.fromkeys(map(origin_of.get, defined)) if each and each in origins]
            if len(found) == len(origins):
                return found
        return None

    @cached_property
    def words(self) -> dict[str, list[Reading]]:
        """The features that count each term."""
        found: dict[str, list[Reading]] = {}
        origins: dict[str, Origin] = {}
        for field, (text_field, term) in text_terms(self.scope).items():
            if self.scope.definitions(field.name):
                vectoriser = (
                    f"{field.name.partition('(')[0]} {text_field}" if "(" in field.name else text_field
                )
                if vectoriser not in origins:
                    aliases = (*_TEXT_WORDS, *map(str.casefold, field.scope.sources_of(field)))
                    origins[vectoriser] = Origin(vectoriser, aliases, is_text=True)
                found.setdefault(term, []).append(Reading(field.name, origins[vectoriser]))
        return found

    @cached_property
    def _loose_words(self) -> dict[str, list[Reading]]:
        found: dict[str, list[Reading]] = {}
        for word, readings in self.words.items():
            found.setdefault(loose(word), []).extend(readings)
        return found

    @cached_property
    def _components(self) -> dict[tuple[str, int], list[Reading]]:
        """By kind and number. Those that only feed a later decomposition are not the estimator's."""
        matches = list(filter(None, map(_COMPONENT.fullmatch, self.scope.known_names())))
        decompositions = dict.fromkeys(match[1] for match in matches)
        found: dict[tuple[str, int], list[Reading]] = {}
        for match in matches:
            feeds_another = any(f"{match[1]}[" in other for other in decompositions)
            if not feeds_another or self._is_read(match[0]):
                first = next(each[0] for each in matches if each[1] == match[1])
                origin = Origin(match[1], tuple(map(str.casefold, self.scope.source_names(first))))
                found.setdefault((match[2].casefold(), int(match[3])), []).append(Reading(match[0], origin))
        return found

    @cached_property
    def _members(self) -> dict[Origin, list[str]]:
        """The outputs that each member of a stack hands on, where this is the stack or its last model."""
        chain = self.scope if self.scope.is_chain or not self.scope.parent else self.scope.parent
        handed = {member: list(filter(_MEMBER_OUTPUT.fullmatch, member.outputs)) for member in chain.members}
        return {
            Origin(f"member {member.model.path}", _aliases_of(member)): outputs
            for member, outputs in handed.items()
            if outputs
        }

    def _predictions(self, name: str) -> Iterator[Reading]:
        """scikit-learn numbers a member's columns, as `rf0` and `rf1`, only if it has several."""
        for origin, outputs in self._members.items():
            if len(outputs) == 1:
                yield Reading(outputs[0], origin, name)
            elif numbered := [at for at in range(len(outputs)) if name.endswith(str(at))]:
                yield Reading(outputs[numbered[-1]], origin, name.removesuffix(str(numbered[-1])))

    def _with_factors_followed(self, name: str) -> str:
        """`standardScaler(a):standardScaler(b)` for `a:b`, and `standardScaler(a)^2` for `a^2`."""
        factors = []
        for factor in name.split(":"):
            base, power = re.fullmatch(r"(.*?)(\^\d+)?", factor, re.DOTALL).groups("")  # type: ignore[union-attr]
            if not self.scope.definitions(base):
                factors.append(factor)
                continue
            seen = self.followed(Reading(base, COLUMN), is_transformed=True)
            factors.append((seen[0].feature if len(seen) == 1 else base) + power)
        return ":".join(factors)

    def _outermost(self, name: str) -> str:
        """`standardScaler(Age)` for `Age`, where that is the one thing that the file makes of it alone."""
        sources = self.features.sources(name)
        while len(outer := self.scope.names_with(_unwrapped, name)) == 1:
            if self.features.sources(outer[0]) != sources:
                break
            name = outer[0]
        return self.features.without_casts(name)

    def _is_read(self, name: str) -> bool:
        """Whether some model reads a feature as it is. It reads a category by testing the field."""
        return name in self._read or any(term.field in self._read for term in self.features.terms(name) or ())

    @cached_property
    def _read(self) -> set[str]:
        dependence = Dependence(self.scope.top)
        names = {name for each in self.scope.walk() for name in dependence.at(each).own_names}
        return names | set(map(self.features.without_casts, names))


def _unwrapped(name: str) -> str:
    wrapped = _WRAPPED.fullmatch(name)
    return wrapped[2] if wrapped else ""


def _aliases_of(member: Scope) -> tuple[str, ...]:
    """`random`, `forest` and `rf` for a RandomForestClassifier."""
    estimator = member.model.element.get("algorithmName", "").partition(" (")[0].rpartition(".")[2]
    words = [each.casefold() for each in re.findall(r"[A-Z][a-z]+", estimator)]
    words = [each for each in words if each not in ("classifier", "regressor")]
    return (estimator.casefold(), *words, "".join(each[0] for each in words))
