"""What a name means inside a model, and what it is computed from: the only name resolver."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterable, Iterator
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Literal, NamedTuple, TypeVar, cast

from pmmlfi.document.model import Model
from pmmlfi.document.pmml import NoModel
from pmmlfi.document.xml import Element, children
from pmmlfi.errors import InvalidMarkupError

_REFERENCE_ATTRIBUTES = ("field", "textField", "groupField")
_REFERRING_TAGS = (
    *("FieldRef", "NormContinuous", "NormDiscrete", "Discretize", "FieldColumnPair"),
    *("TextIndex", "Aggregate", "Lag", "BlockIndicator"),
)
_NUMBERED_FIELD = re.compile(r"x([1-9]\d{0,8})")
_CHAINS = ("modelChain", "multiModelChain", "x-multiModelChain")

_T = TypeVar("_T")


class Field(NamedTuple):
    """A name's definition.

    - `source`: a column of the data. Its element is the DataField, if the file declares one.
    - `input`: a MiningField, which takes its value from outside the model.
    - `derived` and `output`: a DerivedField and an OutputField.
    """

    name: str
    kind: Literal["source", "input", "derived", "output"]
    element: Element | None
    scope: Scope


def referenced_names(expression: Element) -> list[str]:
    """The names that an element's expressions read. A function call reads all its arguments."""
    references = (
        each.get(key) for each in expression.iter(*_REFERRING_TAGS) for key in _REFERENCE_ATTRIBUTES
    )
    return list(dict.fromkeys(name for name in references if name is not None))


class Scope:
    """The names visible in one model. Build it for a top-level model; `at` gives those of its members."""

    def __init__(self, model: Model, parent: Scope | None = None) -> None:
        self.model = model
        self.parent = parent
        self.top: Scope = parent.top if parent else self
        self.derived = self._define(model.element, "LocalTransformations/DerivedField", "derived")
        self.outputs = self._define(model.element, "Output/OutputField", "output")
        self._found: dict[str, Field | None] = {}
        self._parts: dict[Field, list[Field]] = {}
        self._traced: dict[Field, list[str]] = {}
        self._indexes: dict[Callable[[str], str], dict[str, list[str]]] = {}
        self._shared: dict[object, object] = {}
        self.members = [Scope(segment, self) for segment in model.segments]

    @property
    def has_model(self) -> bool:
        """False in a file that holds transformations only, whose features are the `dictionary`'s fields."""
        return not isinstance(self.model, NoModel)

    def at(self, model: Model) -> Scope:
        """The scope of any model in the same top-level one."""
        return self.at(model.parent).members[model.position - 1] if model.parent else self.top

    def shared(self, build: Callable[[Scope], _T]) -> _T:
        """What `build` makes of the top-level scope. It is made once, for all the members."""
        if build not in self.top._shared:
            self.top._shared[build] = build(self.top)
        return cast(_T, self.top._shared[build])

    def walk(self) -> Iterator[Scope]:
        """This scope and all below it, in document order."""
        yield self
        for member in self.members:
            yield from member.walk()

    @cached_property
    def sources(self) -> dict[str, Field]:
        """The DataFields."""
        return self.top._define(self.model.outline.root, "DataDictionary/DataField", "source")

    @cached_property
    def dictionary(self) -> dict[str, Field]:
        """The DerivedFields of the TransformationDictionary."""
        return self.top._define(self.model.outline.root, "TransformationDictionary/DerivedField", "derived")

    @cached_property
    def is_chain(self) -> bool:
        """Whether the members hand their outputs on to later ones."""
        segmentation = self.model.element.find("Segmentation")
        return segmentation is not None and segmentation.get("multipleModelMethod") in _CHAINS

    @cached_property
    def member_outputs(self) -> dict[str, list[tuple[int, Field]]]:
        """The OutputFields of all models below this one, each with the position of the member it is in."""
        found: dict[str, list[tuple[int, Field]]] = {}
        for member in self.members:
            for scope in reversed(list(member.walk())):
                for name, field in scope.outputs.items():
                    found.setdefault(name, []).append((member.model.position, field))
        return found

    def lookup(self, name: str) -> Field | None:
        """The definition that the model's own expressions and predicates see."""
        if name not in self._found:
            outside, listed = self.lookup_outside(name), self.model.mining_fields.get(name)
            # Some exporters list a model's own derived fields among its MiningFields.
            if listed is not None and (outside or name not in self.derived):
                self._found[name] = Field(name, "input", listed, self)
            else:
                self._found[name] = self.derived.get(name) or outside
        return self._found[name]

    def lookup_outside(self, name: str) -> Field | None:
        """The definition that reaches the model from around it, as its Segment's predicate sees it."""
        if self.parent is None:
            return self.sources.get(name) or self.dictionary.get(name)
        return self.parent.output_before(name, self.model.position) or self.parent.lookup(name)

    def output_before(self, name: str, position: int) -> Field | None:
        """The last OutputField of this name in the members before a position."""
        earlier = [field for at, field in self.member_outputs.get(name, ()) if at < position]
        return earlier[-1] if earlier else None

    def lookup_for(self, user: Field, name: str) -> Field | None:
        """The definition of a name that `user` is computed from. An output also sees other outputs."""
        if user.kind == "input":
            return self.lookup_outside(name)
        if user.kind == "output":
            own = self.outputs.get(name) if name != user.name else None
            return own or self.output_before(name, len(self.members) + 1) or self.lookup(name)
        return self.lookup(name)

    def parts(self, field: Field) -> list[Field]:
        """What one of this scope's fields is directly computed from. An undefined name is a source."""
        if field not in self._parts:
            if field.kind == "source" or field.element is None:
                names = []
            elif field.kind == "input":
                names = [field.name]
            elif field.kind == "output" and not is_computed(field.element):
                return self.input_fields()
            else:
                names = referenced_names(field.element)
            self._parts[field] = [self.lookup_for(field, n) or self._undeclared(n) for n in names]
        return self._parts[field]

    def input_fields(self) -> list[Field]:
        """The definitions of the model's active fields."""
        return [self.lookup(name) or self._undeclared(name) for name in self.model.inputs]

    def definitions(self, name: str) -> list[Field]:
        """What a feature of this name can be: exporters define features inside the members that use them."""
        field = self.lookup(name)
        return [field] if field else self._inner_definitions.get(name, [])

    def known_names(self) -> list[str]:
        """Every name that is defined in, below or around the model."""
        return list(dict.fromkeys(self._own_names() + (self.parent.known_names() if self.parent else [])))

    def names_with(self, key: Callable[[str], str], wanted: str) -> list[str]:
        """The known names whose `key` is `wanted`. All members share their ancestors' indexes."""
        if key not in self._indexes:
            self._indexes[key] = grouped_by(key, self._own_names())
        outer = self.parent.names_with(key, wanted) if self.parent else []
        return list(dict.fromkeys(self._indexes[key].get(wanted, []) + outer))

    @cached_property
    def last_column(self) -> int:
        """The largest K if every input is named xK, as exporters name an array's columns; else 0."""
        matches = [_NUMBERED_FIELD.fullmatch(name) for name in self.model.inputs]
        return max((int(match[1]) for match in matches if match), default=0) if all(matches) else 0

    def source_names(self, name: str) -> list[str]:
        """The distinct source fields that a name is computed from."""
        fields = self.definitions(name) or [self._undeclared(name)]
        return list(dict.fromkeys(source for field in fields for source in self.sources_of(field)))

    def sources_of(self, field: Field) -> list[str]:
        """As `trace`, but answers are kept, so that each link of a long chain builds on the last one's."""
        known = self.top._traced
        if field not in known:
            reached = _reach([field], known.__contains__)
            found = (known.get(each, [each.name] if each.kind == "source" else []) for each in reached)
            known[field] = list(dict.fromkeys(name for names in found for name in names))
        return known[field]

    def check_acyclic(self) -> None:
        """Refuse a file in which a field is computed from itself."""
        fields = [*self.dictionary.values()]
        for scope in self.walk():
            fields += [*scope.derived.values(), *scope.outputs.values()]
        graph = {field: field.scope.parts(field) for field in _reach(fields, lambda _: False)}
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
            raise InvalidMarkupError(
                f"{self.model.outline.place(cycle[0].element)}: derived fields form a cycle: "
                f"{' -> '.join(field.name for field in cycle)}."
            ) from None

    @cached_property
    def _inner_definitions(self) -> dict[str, list[Field]]:
        found: dict[str, list[Field]] = {}
        for scope in list(self.walk())[1:]:
            for name, field in (scope.derived | scope.outputs).items():
                found.setdefault(name, []).append(field)
        return found

    def _define(
        self, parent: Element, path: str, kind: Literal["source", "derived", "output"]
    ) -> dict[str, Field]:
        named = ((element.get("name"), element) for element in parent.iterfind(path))
        return {name: Field(name, kind, element, self) for name, element in named if name is not None}

    def _own_names(self) -> list[str]:
        shared = [] if self.parent else [*self.sources, *self.dictionary]
        return [*self.model.mining_fields, *self.derived, *self._inner_definitions, *shared]

    def _undeclared(self, name: str) -> Field:
        return Field(name, "source", None, self.top)


def trace(fields: Iterable[Field], stop_at: Container[str] = ()) -> list[str]:
    """Follow fields back to their distinct sources, or to the names in `stop_at` if those come first."""

    def stops(field: Field) -> bool:
        return field.kind == "source" or field.name in stop_at

    return list(dict.fromkeys(field.name for field in _reach(fields, stops) if stops(field)))


def grouped_by(key: Callable[[str], str], names: Iterable[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(key(name), []).append(name)
    return groups


def _reach(fields: Iterable[Field], stops: Callable[[Field], bool]) -> list[Field]:
    seen: dict[Field, None] = {}
    pending = list(fields)[::-1]
    while pending:
        field = pending.pop()
        if field not in seen:
            seen[field] = None
            if not stops(field):
                pending += reversed(field.scope.parts(field))
    return list(seen)


def is_computed(output: Element) -> bool:
    """Whether an OutputField is an expression over other fields, rather than the model's own result."""
    return any(child.tag != "Decisions" for child in children(output))
