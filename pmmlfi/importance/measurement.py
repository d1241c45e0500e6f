"""What a method measures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

from pmmlfi.document.provenance import Fit, Measure

if TYPE_CHECKING:
    from pmmlfi.arrays import Floats

Level = Literal["field", "feature"]


@dataclass(frozen=True, eq=False)
class Measurement:
    measures: Sequence[Measure]
    level: Level = "field"
    # The fields that each measure is split among. One that is not listed is a field itself.
    fields_of: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # For the provenance: `exact`, `assumed`, the rows, and what became of settings that were left open.
    details: Mapping[str, object] = field(default_factory=dict)
    # [measures, folds], from which the intervals of shares and of differences follow.
    influences: Floats | None = None
    # Further columns of the table, each with a value for some of the measures' names.
    columns: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    # Where what was measured is not the study's model, such as a network: how well that fits.
    fit: Fit | None = None

    def with_details(self, details: Mapping[str, object]) -> Measurement:
        """Its own details stand, but what each says was assumed is kept."""
        assumed = " ".join(str(each["assumed"]) for each in (self.details, details) if each.get("assumed"))
        return replace(self, details={**details, **self.details, "assumed": assumed or None})

    def fields_behind(self, name: str) -> list[str]:
        return list(self.fields_of.get(name, [name]))
