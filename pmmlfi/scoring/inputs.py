"""A column that a model reads from the data, and what it does with the values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pmmlfi.arrays import Bools, Floats
from pmmlfi.document.xml import Element
from pmmlfi.scoring.domain import Domain
from pmmlfi.scoring.faults import causes
from pmmlfi.scoring.markup import ModelMarkup
from pmmlfi.scoring.transforms.treatments import Treatment, read_domain
from pmmlfi.scoring.values import EXACT_INTEGERS, read_number, to_float32


@dataclass(frozen=True, eq=False)
class Input:
    """A column of the data, as the model declares it."""

    name: str
    slot: int
    type: str
    treatment: Treatment
    # What a cell of another type becomes: a fault, NaN or a replacement.
    for_unreadable: float
    missing_texts: frozenset[str]
    # A target is read only for a residual, so the data may lack it.
    is_optional: bool
    # Whether it is free text, which is searched for terms, and not a category.
    is_text: bool = False

    @staticmethod
    def of(markup: ModelMarkup, name: str, mining_field: Element, data_field: Element) -> Input:
        data_type = markup.data_type(
            data_field, "string" if data_field.get("optype") != "continuous" else "double"
        )
        if data_type == "integer" and _lists_large_codes(data_field):
            data_type = "string"
        treatment = Treatment.of(markup, mining_field, read_domain(markup, data_field, data_type), data_type)
        is_target = name in markup.scope.model.targets
        if is_target:
            treatment = replace(treatment, for_invalid=None, for_missing=None)
        unreadable = treatment.for_invalid
        if unreadable is None or causes(np.array([unreadable]))[0]:
            unreadable = markup.build.fault(f"{name!r} has a value that is not of type {data_type}")
        missing = frozenset(
            each.get("value", "") for each in data_field.iterfind("Value[@property='missing']")
        )
        return Input(name, markup.build.source(), data_type, treatment, unreadable, missing, is_target)

    def with_categories(self, categories: Sequence[float]) -> Input:
        """The same target, whose cells are matched to these classes."""
        return replace(self, treatment=replace(self.treatment, domain=Domain(categories)))

    def __call__(self, values: Floats) -> Floats:
        """Values as the model sees them. One that the model rejects is a fault."""
        return self.treatment(to_float32(values) if self.type == "float" else values)

    @property
    def amounts_to(self) -> Callable[[Floats], Floats]:
        """The plainest function that does the same. Most fields are not treated at all."""
        if not self.treatment.keeps_values:
            return self
        return to_float32 if self.type == "float" else np.asarray

    def is_unknown_category(self, values: Floats) -> Bools:
        """Where the model goes on with a string that it does not list."""
        treatment = self.treatment
        if self.type != "string" or causes(np.array([treatment.for_invalid or 0.0]))[0]:
            return np.zeros(len(values), bool)
        return treatment.domain.rejects(values)


def _lists_large_codes(data_field: Element) -> bool:
    """Whether some categories are integers that a float64 would confuse. As strings they stay apart."""
    codes = (read_number(each.get("value", "")) for each in data_field.iterfind("Value"))
    return data_field.get("optype") == "categorical" and any(
        abs(code or 0) >= EXACT_INTEGERS for code in codes
    )
