"""A model, its members, and the importances that each states."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from pmmlfi.document import stated
from pmmlfi.document.outline import Outline, finite_number
from pmmlfi.document.provenance import READABLE_VERSIONS, Measure, Provenance
from pmmlfi.document.stated import Ranked, Statement
from pmmlfi.document.xml import Element, children
from pmmlfi.errors import DataError, InvalidMarkupError, UnsupportedError, note

if TYPE_CHECKING:
    import pandas as pd

MAX_NESTING = 100
# PMML 3's embedded models, which have no MiningSchema of their own.
_EMBEDDED = ("Regression", "DecisionTree")


def models_in(parent: Element) -> list[Element]:
    return [
        child
        for child in children(parent)
        if child.tag in _EMBEDDED or child.find("MiningSchema") is not None
    ]


class Model:
    """A view of one model element, of any type."""

    def __init__(self, element: Element, outline: Outline, parent: Model | None = None, position: int = 0):
        self.element = element
        self.outline = outline
        self.parent = parent
        self.position = position
        self.path: str = f"{parent.path.rstrip('/')}/{position}" if parent else "/"
        if self.path.count("/") > MAX_NESTING:
            raise UnsupportedError(f"{self.place}: models nest deeper than the limit of {MAX_NESTING}.")
        schema = element.find("MiningSchema")
        self.schema: Element = element.makeelement("MiningSchema") if schema is None else schema
        # Annotating replaces `stated_in` and leaves the outline as it was read.
        self.stated_in: Element = self.schema
        self.segments: list[Model] = [
            Model(member, outline, self, number) for number, member in enumerate(self._members(), 1)
        ]

    def __repr__(self) -> str:
        return f"<{self.kind} at {self.path}>"

    @property
    def kind(self) -> str:
        """The element's name, such as `TreeModel`."""
        return str(self.element.tag)

    @property
    def name(self) -> str | None:
        return self.element.get("modelName")

    @property
    def place(self) -> str:
        return self.outline.place(self.element)

    @property
    def label(self) -> str:
        """How messages refer to the model."""
        return self.outline.name + (f", segment {self.path}" if self.parent else "")

    @cached_property
    def mining_fields(self) -> dict[str, Element]:
        return {self.outline.required(f, "name"): f for f in self.schema.iterchildren("MiningField")}

    @cached_property
    def inputs(self) -> list[str]:
        """The active fields, in the file's order."""
        return self._fields_used_as("active")

    @cached_property
    def targets(self) -> list[str]:
        return self._fields_used_as("target", "predicted")

    def walk(self) -> Iterator[Model]:
        """This model and all below it, in document order."""
        yield self
        for segment in self.segments:
            yield from segment.walk()

    def segment(self, path: str) -> Model:
        """The model at a segment path such as `/1/3`."""
        model = self
        for step in filter(None, str(path).strip().split("/")):
            count = len(model.segments)
            if not (step.isdecimal() and len(step) < 10 and 1 <= int(step) <= count):
                has = f"segments 1 to {count}" if count else "no segments"
                raise DataError(f"{self.outline.name}: there is no segment {path!r}: {model.path} has {has}.")
            model = model.segments[int(step) - 1]
        return model

    @property
    def states_importances(self) -> bool:
        in_attributes = self.stated_in.find("MiningField[@importance]") is not None
        return in_attributes or stated.importance_table(self.stated_in) is not None

    def stated_fields(self) -> dict[str, float]:
        """Importance by field. In a model that states any importance, an absent one means 0."""
        if not self.states_importances:
            return {}
        found = {each.name: self._value(each) for each in stated.field_statements(self.stated_in)}
        return dict.fromkeys(self.inputs, 0.0) | found

    def stated_features(self) -> list[tuple[str, float]]:
        """The rows of the importance table. Names can repeat."""
        return [(each.name, self._value(each)) for each in stated.feature_statements(self.stated_in)]

    def ranking(self, *, features: bool = False) -> list[Ranked]:
        """The stated importances of fields or features, the largest first."""
        pairs = self.stated_features() if features else list(self.stated_fields().items())
        record = self.provenance
        is_recorded = record and (features or record.settings.get("level") == "field")
        measures = {each.name: each[1:] for each in record.measures} if record and is_recorded else {}
        rows = [
            Ranked(name, value, share, *measures.get(name, ()))
            for (name, value), share in zip(pairs, stated.shares(value for _, value in pairs), strict=True)
        ]
        return sorted(rows, key=lambda row: -row.importance)

    @property
    def field_importances(self) -> pd.Series[float]:
        return _series(list(self.stated_fields().items()), "field")

    @property
    def feature_importances(self) -> pd.Series[float]:
        return _series(self.stated_features(), "name")

    @property
    def provenance(self) -> Provenance | None:
        """How pmmlfi computed the stated importances, if it did."""
        record = stated.provenance_element(self.stated_in)
        if record is None:
            return None
        settings = dict(record.items())
        if (version := settings.pop("version", "")) not in READABLE_VERSIONS:
            note(f"{self.label}: its provenance has format version {version}; upgrade pmmlfi to read it.")
            return None
        method, measures = settings.pop("method", ""), []
        for each in stated.measure_statements(self.stated_in):
            std, low, high = (finite_number(each.element.get(name)) for name in ("std", "low", "high"))
            measures.append(Measure(each.name, self._value(each), std, low, high))
        return Provenance(method, settings, measures, stated.recorded_fit(record), int(version))

    def _value(self, statement: Statement) -> float:
        if (value := statement.value) is None or abs(value) >= stated.LARGEST:
            cause = "not a finite number" if value is None else "too large to sum"
            raise InvalidMarkupError(
                f"{self.outline.place(statement.element)}: the importance of {statement.name!r} is "
                f"{statement.text!r}, which is {cause}."
            )
        return value

    def _fields_used_as(self, *usages: str) -> list[str]:
        return [name for name, f in self.mining_fields.items() if f.get("usageType", "active") in usages]

    def _members(self) -> Iterator[Element]:
        for segment in self.element.iterfind("Segmentation/Segment"):
            found = models_in(segment)
            if not found:
                raise InvalidMarkupError(
                    f"{self.outline.place(segment)}: the Segment has no model with a MiningSchema."
                )
            yield found[0]
        yield from models_in(self.element)  # an AnomalyDetectionModel holds its model directly


def _series(pairs: list[tuple[str, float]], index_name: str) -> pd.Series[float]:
    import pandas as pd

    index = pd.Index([name for name, _ in pairs], name=index_name)
    return pd.Series([value for _, value in pairs], index=index, name="importance", dtype=float)
