"""Which values of a field are valid, and what a MiningField does with the others."""

from dataclasses import dataclass

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element
from pmmlfi.scoring.domain import Domain
from pmmlfi.scoring.faults import fill_missing
from pmmlfi.scoring.markup import ModelMarkup

_CLOSURES = ("openClosed", "openOpen", "closedOpen", "closedClosed")


def interval(markup: ModelMarkup, element: Element) -> tuple[float, float]:
    """An Interval as the first and last value in it."""
    closure = markup.choice(element, "closure", _CLOSURES)
    low, high = markup.number(element, "leftMargin", -np.inf), markup.number(element, "rightMargin", np.inf)
    return (
        np.nextafter(low, np.inf) if closure.startswith("open") and low > -np.inf else low,
        np.nextafter(high, -np.inf) if closure.endswith("Open") and high < np.inf else high,
    )


def read_domain(markup: ModelMarkup, field: Element, data_type: str) -> Domain:
    """What a DataField or DerivedField declares."""
    listed: dict[str, list[float]] = {"valid": [], "invalid": [], "missing": []}
    for each in field.iterchildren("Value"):
        if (value := markup.build.symbols.parse(markup.text(each, "value"), data_type)) is not None:
            listed[markup.choice(each, "property", listed, "valid")].append(value)
    intervals = [interval(markup, each) for each in field.iterchildren("Interval")]
    if data_type == "float":  # a margin is spelled as the float32 that it stands for
        intervals = [(min(a, float(np.float32(a))), max(b, float(np.float32(b)))) for a, b in intervals]
    is_ordinal = field.get("optype") == "ordinal"
    return Domain(listed["valid"], listed["invalid"], listed["missing"], intervals, is_ordinal=is_ordinal)


@dataclass(frozen=True, eq=False)
class Treatment:
    """A MiningField. Each replacement is a value, NaN for missing, a fault, or None to keep the value."""

    domain: Domain
    for_invalid: float | None
    for_missing: float | None
    outliers: str
    bounds: tuple[float, float]

    @staticmethod
    def of(markup: ModelMarkup, field: Element, domain: Domain, data_type: str) -> "Treatment":
        name = field.get("name")
        treatments = ("returnInvalid", "asIs", "asMissing", "asValue")
        treatment = markup.choice(field, "invalidValueTreatment", treatments, "returnInvalid")
        for_invalid = markup.optional(field, "invalidValueReplacement", data_type)
        if treatment == "asValue" and for_invalid is None:
            raise markup.invalid(field, "has no invalidValueReplacement attribute")
        if treatment == "asMissing":
            for_invalid = np.nan
        elif treatment == "returnInvalid":
            for_invalid = markup.build.fault(f"{name!r} has a value that the model does not accept")
        for_missing = markup.optional(field, "missingValueReplacement", data_type)
        if field.get("missingValueTreatment", "").removeprefix("x-") == "returnInvalid":
            for_missing = markup.build.fault(f"{name!r} is missing, which the model does not accept")
        outliers = markup.choice(field, "outliers", ("asIs", "asMissingValues", "asExtremeValues"), "asIs")
        low = markup.value_or(field, "lowValue", data_type, -np.inf)
        high = markup.value_or(field, "highValue", data_type, np.inf)
        return Treatment(domain, for_invalid, for_missing, outliers, (low, high))

    @property
    def keeps_values(self) -> bool:
        domain = self.domain
        has_limits = domain.valid or domain.invalid or domain.intervals
        replaces = domain.missing or (has_limits and self.for_invalid is not None)
        return not replaces and self.outliers == "asIs" and self.for_missing is None

    def __call__(self, values: Floats) -> Floats:
        domain, (low, high) = self.domain, self.bounds
        if domain.missing:
            values = np.where(np.isin(values, domain.missing), np.nan, values)
        treated = values
        if self.outliers == "asExtremeValues":
            treated = np.clip(values, low, high)
        elif self.outliers == "asMissingValues":
            treated = np.where((values < low) | (values > high), np.nan, values)
        if domain.valid or domain.invalid or domain.intervals:
            replacement = values if self.for_invalid is None else self.for_invalid
            treated = np.where(domain.rejects(values), replacement, treated)
        return treated if self.for_missing is None else fill_missing(treated, self.for_missing)


def changes_values(field: Element) -> bool:
    """Whether a member's MiningField does more than let a value through."""
    return len(field.attrib) > 1 and (
        field.get("missingValueReplacement") is not None
        or field.get("missingValueTreatment", "").endswith("returnInvalid")
        or field.get("invalidValueTreatment", "returnInvalid") not in ("returnInvalid", "asIs")
        or field.get("outliers", "asIs") != "asIs"
    )
