"""What a model predicts: the target's field, type and classes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element
from pmmlfi.lineage.scope import Field
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.faults import masked
from pmmlfi.scoring.markup import ModelMarkup
from pmmlfi.scoring.result import Margin, Result


class Target:
    """`name` is None for a model that names no target. `inherited` is that of the model around it."""

    def __init__(self, markup: ModelMarkup, name: str | None, inherited: Target | None) -> None:
        self.name = name
        self._markup = markup
        self._build = markup.build
        segmentation = markup.element.find("Segmentation")
        # An ensemble of clusterings votes too, and so has classes.
        is_vote = segmentation is not None and segmentation.get("multipleModelMethod", "").endswith("Vote")
        self.is_classifier = is_vote or markup.element.get("functionName") == "classification"
        self.field: Field | None = None
        if name is not None:
            self.field = markup.scope.top.sources.get(name)
        elif inherited and inherited.is_classifier and self.is_classifier:
            self.field = inherited.field

    @property
    def element(self) -> Element | None:
        """The DataField."""
        return self.field.element if self.field else None

    @cached_property
    def type(self) -> str:
        default = "string" if self.is_classifier else "double"
        return default if self.element is None else self._markup.data_type(self.element, default)

    @cached_property
    def adjustments(self) -> Element | None:
        """The Target element."""
        found = self._markup.element.findall("Targets/Target")
        for each in found:
            if each.get("field") == self.name:
                return each
        return found[0] if len(found) == 1 and len(self._markup.scope.model.targets) < 2 else None

    @cached_property
    def optype(self) -> str | None:
        """A Target's optype overrides a MiningField's, and that the DataField's."""
        mining_field = self._markup.scope.model.mining_fields.get(self.name or "")
        holders = (self.adjustments, mining_field, self.element)
        return next(filter(None, (each.get("optype") for each in holders if each is not None)), None)

    def label(self, text: str, element: Element) -> float:
        return self._markup.literal(text, self.type, element)

    def label_in(self, element: Element, name: str = "value") -> float:
        """The class that an attribute names."""
        return self.label(self._markup.text(element, name), element)

    def classes(self, seen: Iterable[float | None] = ()) -> list[float]:
        """The declared classes, then any others that the model names."""
        return list(dict.fromkeys(each for each in [*self._declared_classes, *seen] if each is not None))

    def classified(
        self, classes: Sequence[float], probabilities: Column, margin: Margin | None = None
    ) -> Result:
        probabilities = self._markup.rounded(probabilities)
        return Result(self.winner(classes, probabilities), classes, probabilities, margin=margin)

    def winner(self, classes: Sequence[float], scores: Column) -> Column:
        return self._build.apply(_winner, scores, type=self.type, classes=np.array(classes))

    def one_hot(self, classes: Sequence[float], value: Column) -> Column:
        return self._build.apply(_one_hot, value, width=len(classes), classes=np.array(classes))

    @cached_property
    def _declared_classes(self) -> list[float]:
        declared = [] if self.element is None else self.element.iterchildren("Value")
        return [self.label_in(each) for each in declared if each.get("property", "valid") == "valid"]


def _one_hot(values: Floats, *, classes: Floats) -> Floats:
    return masked(values == classes[:, None], values)


def _winner(scores: Floats, *, classes: Floats) -> Floats:
    return masked(classes[scores.argmax(axis=0)], scores)
