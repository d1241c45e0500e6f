"""One model while it is being compiled, and what it shares with the other models of its file."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element, local_name
from pmmlfi.errors import InvalidMarkupError, suggest
from pmmlfi.lineage.scope import Field, Scope
from pmmlfi.scoring.builder import Builder, Column
from pmmlfi.scoring.features import FeatureSlots, ModelFeatures
from pmmlfi.scoring.inputs import Input
from pmmlfi.scoring.markup import ModelMarkup
from pmmlfi.scoring.result import Result
from pmmlfi.scoring.target import Target
from pmmlfi.scoring.trees.forest import Trees
from pmmlfi.scoring.trees.shape import Shape, read_shapes


class Fitted(NamedTuple):
    """Trees and what their leaves predict, before any weight: a number, or each class's probability."""

    trees: Trees
    values: Floats
    classes: Sequence[float]


class FirstLayer(NamedTuple):
    """A network's inputs and the weights that leave them, which the weight ranker reads."""

    names: list[str]
    slots: list[int]
    weights: Floats  # [inputs, neurons]


class ModelContext(ModelMarkup):
    """What each kind of model is compiled from: its markup, the fields that it sees, and its target."""

    def __init__(self, compiler: Compilation, scope: Scope, target_name: str | None) -> None:
        super().__init__(scope, compiler.build)
        self.compiler = compiler
        self.features = ModelFeatures(self, self.column, compiler.features)
        around = compiler.context(scope.parent).target if scope.parent else None
        self.target: Target = Target(self, target_name, around)

    def column(self, name: str, element: Element) -> Column:
        """The field that an element of this model refers to."""
        return self.resolved(self.scope.lookup(name), name, element)

    def outside(self, name: str, element: Element) -> Column:
        """A field as it reaches this model, before its MiningSchema treats it."""
        field = self.scope.lookup_outside(name)
        if self.scope.parent and field and field.kind == "derived":
            return self.compiler.seen_from(self.scope.parent, field)
        return self.resolved(field, name, element)

    def resolved(self, field: Field | None, name: str, element: Element) -> Column:
        """As `column`, for a name that was looked up by other rules."""
        if field is None:
            hint = suggest(name, set(self.scope.known_names()) - {name})
            raise InvalidMarkupError(
                f"{self.place(element)}: no field {name!r} is defined for this {local_name(element)}.{hint}"
            )
        return self.compiler.seen_from(self.scope, field)


class Compilation(ABC):
    """What the models under `top` share. The `Compiler` completes it, since it imports all of them."""

    def __init__(self, top: Scope, outer: Compilation | None) -> None:
        self.top = top
        self.build: Builder = outer.build if outer else Builder()
        self.features = FeatureSlots(self.build)
        self.inputs: dict[str, Input] = outer.inputs if outer else {}
        self.fitted: list[Fitted] = []
        self.first_layers: dict[str, FirstLayer] = {}
        # The DefineFunctions whose bodies are being compiled.
        self.calling: list[Element] = []
        self._shapes: dict[Scope, Shape] = outer._shapes if outer else {}
        self._in_ensembles: set[str] = set()
        self._contexts: dict[tuple[Scope, str | None], ModelContext] = {}

    @abstractmethod
    def result(self, scope: Scope, target: str | None = None) -> Result:
        """A model's prediction."""

    @abstractmethod
    def applies(self, member: Scope) -> Column:
        """1 in the rows that a member's segment applies to."""

    @abstractmethod
    def seen_from(self, user: Scope, field: Field) -> Column:
        """A field as one model sees it."""

    @cached_property
    def functions(self) -> dict[str | None, Element]:
        defined = self.top.model.outline.root.iterfind("TransformationDictionary/DefineFunction")
        return {each.get("name"): each for each in defined}

    def context(self, scope: Scope, target: str | None = None) -> ModelContext:
        """`target` picks one of a model's several targets."""
        targets = scope.model.targets
        key = (scope, target if target in targets else next(iter(targets), None))
        if key not in self._contexts:
            self._contexts[key] = ModelContext(self, *key)
        return self._contexts[key]

    def shapes(self, scopes: Sequence[Scope]) -> list[Shape]:
        unread = [scope for scope in scopes if scope not in self._shapes]
        self._shapes |= zip(unread, read_shapes([scope.model for scope in unread]), strict=True)
        return [self._shapes[scope] for scope in scopes]

    def add_trees(self, trees: Trees, values: Floats, classes: Sequence[float] = ()) -> None:
        # An output can ask for one tree of an ensemble that was already added whole.
        if trees.paths[0] not in self._in_ensembles:
            self.fitted.append(Fitted(trees, values, classes))
        self._in_ensembles.update(trees.paths if len(trees.paths) > 1 else ())
