"""One model as its compiler sees it: its markup, the fields in its scope, and its target."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element, local_name
from pmmlfi.errors import InvalidMarkupError, suggest
from pmmlfi.lineage.features import Features
from pmmlfi.lineage.scope import Field, Scope, referenced_names
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.faults import masked
from pmmlfi.scoring.markup import Markup, attribute
from pmmlfi.scoring.result import Margin, Result
from pmmlfi.scoring.values import NUMBERS, TYPES

if TYPE_CHECKING:
    from pmmlfi.scoring.compiler import Compiler


class Site(Markup):
    def __init__(self, compiler: Compiler, scope: Scope, target_name: str | None) -> None:
        super().__init__(scope.model.outline, scope.model.element.find("Node"))
        self.compiler = compiler
        self.build = compiler.build
        self.scope = scope
        self.element = scope.model.element
        self.target_name = target_name

    @property
    def segment(self) -> Element:
        """The Segment that a member stands in."""
        segment = self.element.getparent()
        assert segment is not None
        return segment

    @property
    def segment_id(self) -> str:
        return self.segment.get("id") or str(self.scope.model.position)

    @cached_property
    def is_classifier(self) -> bool:
        return self.element.get("functionName") == "classification"

    @cached_property
    def is_float32(self) -> bool:
        return self.choice(self.element, "mathContext", ("float", "double"), "double") == "float"

    def rounded(self, column: Column) -> Column:
        """A result in the precision of the model's arithmetic."""
        return self.build.cast(column, "float") if self.is_float32 else column

    def data_type(self, element: Element, default: str | None = None) -> str:
        return self.choice(
            element, "datatype" if "datatype" in element.attrib else "dataType", TYPES, default
        )

    def literal(self, text: str, data_type: str, element: Element) -> float:
        value = self.build.symbols.parse(text, data_type)
        if value is None:
            raise self.invalid(element, f"has {text!r} where a {data_type} belongs")
        return value

    def optional(self, element: Element, name: str, data_type: str) -> float | None:
        text = attribute(element, name)
        return None if text is None else self.literal(text, data_type, element)

    def column(self, name: str, element: Element) -> Column:
        return self.resolved(self.scope.lookup(name), name, element)

    def resolved(self, field: Field | None, name: str, element: Element) -> Column:
        if field is None:
            hint = suggest(name, set(self.scope.known_names()) - {name})
            raise InvalidMarkupError(
                f"{self.place(element)}: no field {name!r} is defined for this {local_name(element)}.{hint}"
            )
        return self.compiler.seen_from(self.scope, field)

    def numeric(self, column: Column) -> Column:
        return column if column.type in NUMBERS else self.build.cast(column, "double")

    def feature(self, name: str, element: Element) -> Column:
        """A field as an estimator's input."""
        return self.compiler.feature(self.feature_name(name), self.column(name, element))

    def feature_name(self, name: str, category: str | None = None) -> str:
        name = self._features.without_casts(name)
        return name if category is None else f"{name}={category}"

    def input(self, element: Element) -> tuple[str, Column]:
        """An expression, or a nameless DerivedField, as numbers; and a name for it as a feature."""
        from pmmlfi.scoring.transforms.expressions import derived, expression

        is_field = element.tag == "DerivedField"
        column = (derived if is_field else expression)(self, element, self.column)
        inner = self.first_child(element, "expression") if is_field else element
        category = inner.get("value") if inner.tag == "NormDiscrete" else None
        names = [self.feature_name(name, category) for name in referenced_names(element)]
        return ":".join(names) or "constant(1.0)", self.numeric(column)

    def is_level(self, column: Column, text: str, *, missing_is_other: bool = False) -> Column:
        """1 where a column has a value and 0 where it has another."""
        value, test = self.build.symbols.parse(text, column.type), _is if missing_is_other else _equals
        return self.build.once(
            (test, column.slot, value), lambda: self.build.apply(test, column, value=value)
        )

    def level_feature(
        self, name: str, text: str, element: Element, *, missing_is_other: bool = False
    ) -> Column:
        """One category of a field as an estimator's input."""
        indicator = self.is_level(self.column(name, element), text, missing_is_other=missing_is_other)
        return self.compiler.feature(self.feature_name(name, text), indicator)

    @cached_property
    def target(self) -> Field | None:
        """A member that names no target predicts its parent's, if it is a model of the same kind."""
        if self.target_name is not None:
            return self.scope.top.sources.get(self.target_name)
        parent = self.scope.parent and self.compiler.site(self.scope.parent)
        return parent.target if parent and parent.is_classifier and self.is_classifier else None

    @cached_property
    def target_type(self) -> str:
        default = "string" if self.is_classifier else "double"
        element = self.target and self.target.element
        return default if element is None else self.data_type(element, default)

    def label(self, text: str, element: Element) -> float:
        return self.literal(text, self.target_type, element)

    def classes(self, seen: Iterable[float] = ()) -> list[float]:
        """The target's declared classes, then any others that the model names."""
        return list(dict.fromkeys([*self._declared_classes, *seen]))

    def classified(
        self, classes: Sequence[float], probabilities: Column, margin: Margin | None = None
    ) -> Result:
        probabilities = self.rounded(probabilities)
        return Result(self.winner(classes, probabilities), classes, probabilities, margin=margin)

    def winner(self, classes: Sequence[float], scores: Column) -> Column:
        return self.build.apply(_winner, scores, type=self.target_type, classes=np.array(classes))

    def one_hot(self, classes: Sequence[float], value: Column) -> Column:
        return self.build.apply(_equals, value, width=len(classes), value=np.array(classes)[:, None])

    @cached_property
    def _features(self) -> Features:
        return Features(self.scope)

    @cached_property
    def _declared_classes(self) -> list[float]:
        element = self.target and self.target.element
        declared = [] if element is None else element.iterchildren("Value")
        valid = (each for each in declared if each.get("property", "valid") == "valid")
        return [self.label(self.text(each, "value"), each) for each in valid]


def _equals(values: Floats, *, value: float | Floats | None) -> Floats:
    return masked(values == value, values)


def _is(values: Floats, *, value: float | None) -> Floats:
    return np.asarray(values == value, dtype=np.float64)


def _winner(scores: Floats, *, classes: Floats) -> Floats:
    return masked(classes[scores.argmax(axis=0)], scores)
