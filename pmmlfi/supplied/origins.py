"""Features that libraries name otherwise than by their fields: words, components and members' predictions.

A library calls a word by the word, and every first component `pca0`. The file names each by how it was made.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from pmmlfi.lineage.dependence import Dependence
from pmmlfi.lineage.scope import Scope
from pmmlfi.lineage.text import text_terms
from pmmlfi.tables.table import loose

# `pca(a, b)[0]`, or `pca@1[0]` from older exporters and Spark.
_COMPONENT = re.compile(r"(?P<decomposition>(?P<kind>\w+)(?:\(.+\)|@\d+))\[(?P<number>\d+)\]", re.DOTALL)
_COMPONENT_NAME = re.compile(r"(?:truncated)?(?P<kind>[a-z]+)_?(?P<number>\d{1,9})")
# What a member of a stack hands to the final estimator: `predict(0)`, `predict_proba(1, yes)`.
_MEMBER_OUTPUT = re.compile(r"(?:predict|predict_proba|decision_function)\(\d+(?:, .+)?\)", re.DOTALL)
_STACKED_NAME = re.compile(r"stacking(?:classifier|regressor)_(.+)")
_TEXT_WORDS = ("text", "word", "term", "token", "tfidf", "countvec", "bow", "ngram")


class Origin(NamedTuple):
    """The transformer that made a group of features. `aliases` are words that a user may call it by."""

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
    """The words, components and members' predictions of a top-level model. All its members share one."""

    def __init__(self, top: Scope) -> None:
        self.top = top

    def spelled(self, name: str, scope: Scope, exact: bool = True) -> list[Reading]:
        """Those that a name can be in one model."""
        found = list(self.words.get(name, ()) if exact else self._loose_words.get(loose(name), ()))
        if component := _COMPONENT_NAME.fullmatch(name.casefold()):
            found += self._components.get((component["kind"], int(component["number"])), ())
        if stacked := _STACKED_NAME.fullmatch(name):
            found += _predictions(stacked[1], scope)
        return [each for each in found if scope.definitions(each.feature)]

    def in_pipeline_order(self, origins: list[Origin], scope: Scope) -> list[Origin] | None:
        """Exporters define features in the order of their transformers, but move some into members."""
        members = [origin for origin in _members(scope) if origin in origins]
        if len(members) == len(origins):
            return members
        for defined in (self.top.dictionary, *(each.derived for each in self.top.walk())):
            in_order = dict.fromkeys(self._origin_of[name] for name in defined if name in self._origin_of)
            found = [origin for origin in in_order if origin in origins]
            if len(found) == len(origins):
                return found
        return None

    @cached_property
    def words(self) -> dict[str, list[Reading]]:
        """The features that count each term."""
        found: dict[str, list[Reading]] = {}
        origins: dict[str, Origin] = {}
        for field, (text_field, term) in text_terms(self.top).items():
            function, is_call, _ = field.name.partition("(")
            vectoriser = f"{function} {text_field}" if is_call else text_field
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
        matches = list(filter(None, map(_COMPONENT.fullmatch, self.top.known_names())))
        examples = {match["decomposition"]: match[0] for match in matches}
        origins = {
            name: Origin(name, tuple(map(str.casefold, self.top.source_names(example))))
            for name, example in examples.items()
        }
        feeding = {name for name in origins if any(f"{name}[" in other for other in origins)}
        found: dict[tuple[str, int], list[Reading]] = {}
        for match in matches:
            name, key = match["decomposition"], (match["kind"].casefold(), int(match["number"]))
            if name not in feeding or match[0] in self.top.shared(Dependence).read_names:
                found.setdefault(key, []).append(Reading(match[0], origins[name]))
        return found

    @cached_property
    def _origin_of(self) -> dict[str, Origin]:
        groups = (*self.words.values(), *self._components.values())
        return {each.feature: each.origin for readings in groups for each in readings}


def _members(scope: Scope) -> dict[Origin, list[str]]:
    """The outputs that each member of a stack hands on, where `scope` is the stack or its last model."""
    chain = scope if scope.is_chain or not scope.parent else scope.parent
    handed = {member: list(filter(_MEMBER_OUTPUT.fullmatch, member.outputs)) for member in chain.members}
    return {
        Origin(f"member {member.model.path}", _aliases_of(member)): outputs
        for member, outputs in handed.items()
        if outputs
    }


def _predictions(name: str, scope: Scope) -> Iterator[Reading]:
    """scikit-learn numbers a member's columns, as `rf0` and `rf1`, only if it has several."""
    for origin, outputs in _members(scope).items():
        if len(outputs) == 1:
            yield Reading(outputs[0], origin, name)
        elif numbers := [at for at in range(len(outputs)) if name.endswith(str(at))]:
            yield Reading(outputs[numbers[-1]], origin, name.removesuffix(str(numbers[-1])))


def _aliases_of(member: Scope) -> tuple[str, ...]:
    """`random`, `forest` and `rf` for a RandomForestClassifier."""
    estimator = member.model.element.get("algorithmName", "").partition(" (")[0].rpartition(".")[2]
    words = [each.casefold() for each in re.findall(r"[A-Z][a-z]+", estimator)]
    words = [each for each in words if each not in ("classifier", "regressor")]
    return (estimator.casefold(), *words, "".join(each[0] for each in words))
