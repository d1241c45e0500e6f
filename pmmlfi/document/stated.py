"""The importances that a MiningSchema states: attributes, JPMML's table and pmmlfi's provenance."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from pmmlfi.document.outline import finite_number
from pmmlfi.document.provenance import Fit, Measure, Provenance
from pmmlfi.document.xml import Element

TABLE_EXTENSION = "X-FeatureImportances"
TABLE_NAMESPACE = "http://jpmml.org/jpmml-model/InlineTable"
PROVENANCE_EXTENSION = "X-pmmlfi"
PROVENANCE_NAMESPACE = "urn:pmmlfi:provenance"
# Sums of importances must stay finite.
LARGEST = 1e300
_LOSSES = ("loss", "constant_loss", "calibrated_loss")
_SCORES = ("auc", "r2", "predicted", "observed")


class Ranked(NamedTuple):
    """A stated importance, with the measured value, spread and interval where those are recorded."""

    name: str
    importance: float
    share: float
    measured: float | None = None
    std: float | None = None
    low: float | None = None
    high: float | None = None


class Annotation(NamedTuple):
    """All that is written into one MiningSchema."""

    fields: Mapping[str, float]
    features: Sequence[tuple[str, float]]
    provenance: Provenance | None = None


class Statement(NamedTuple):
    """One stated number, as written, and the element that holds it."""

    name: str
    text: str
    element: Element

    @property
    def value(self) -> float | None:
        return finite_number(self.text)


def field_statements(schema: Element) -> list[Statement]:
    return [
        Statement(field.get("name", ""), text, field)
        for field in schema.iterchildren("MiningField")
        if (text := field.get("importance")) is not None
    ]


def importance_table(schema: Element) -> Element | None:
    return schema.find(f"Extension[@name='{TABLE_EXTENSION}']/InlineTable")


def feature_statements(schema: Element) -> list[Statement]:
    table = importance_table(schema)
    rows = () if table is None else table.iterchildren("row")
    return [Statement(_cell(row, "{*}name"), _cell(row, "{*}importance"), row) for row in rows]


def _cell(row: Element, tag: str) -> str:
    """As `findtext`, in half the time."""
    for cell in row.iterchildren(tag):
        return cell.text or ""
    return ""


def statistic_statements(schema: Element) -> list[Statement]:
    return _named_values(importance_table(schema), "Extension")


def provenance_element(schema: Element) -> Element | None:
    return schema.find(f"Extension[@name='{PROVENANCE_EXTENSION}']/{{{PROVENANCE_NAMESPACE}}}Provenance")


def measure_statements(schema: Element) -> list[Statement]:
    return _named_values(provenance_element(schema), "{*}Measure")


def recorded_fit(record: Element) -> Fit | None:
    element = record.find("{*}Fit")
    if element is None:
        return None
    numbers: dict[str, Any] = {name: finite_number(element.get(name)) for name in (*_LOSSES, *_SCORES)}
    if any(numbers[name] is None for name in _LOSSES):
        return None
    return Fit(
        metric=element.get("metric", ""),
        **numbers,
        has_skill=element.get("has_skill") != "false",
        is_reversed=element.get("is_reversed") == "true",
        remark=element.get("remark", ""),
    )


def _named_values(holder: Element | None, tag: str) -> list[Statement]:
    found = () if holder is None else holder.iterchildren(tag)
    return [Statement(each.get("name", ""), each.get("value", ""), each) for each in found]


def summary_statistics(values: Sequence[float]) -> dict[str, float]:
    """JPMML's table header. Its extremes ignore zeros, and are left out when all values are zero."""
    non_zero = [value for value in values if value]
    extremes = {"minImportance": min(non_zero), "maxImportance": max(non_zero)} if non_zero else {}
    return {
        "numberOfImportances": len(values),
        "numberOfNonZeroImportances": len(non_zero),
        "sumOfImportances": math.fsum(values),
        **extremes,
    }


def shares(values: Iterable[float]) -> list[float]:
    """Each value's part of the total, with negatives as 0. All are 0 if none is positive."""
    positive = [value if value > 0 else 0.0 for value in values]
    total = math.fsum(positive)
    return [value / total if total else 0.0 for value in positive]


def named_shares(rows: Iterable[tuple[str, float] | Measure]) -> list[tuple[str, float]]:
    """`shares` of rows that start with a name and a value."""
    listed = list(rows)
    return list(zip((row[0] for row in listed), shares(row[1] for row in listed), strict=True))
