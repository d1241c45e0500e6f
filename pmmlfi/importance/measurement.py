"""What a method measures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

from pmmlfi.document.provenance import Fit, Measure
from pmmlfi.errors import listing

if TYPE_CHECKING:
    from pmmlfi.arrays import Floats

Level = Literal["field", "feature"]


class Retention(NamedTuple):
    """The fields to keep, and what losing all the others costs.

    Attributes:
        kept: The fewest fields that carry the share that was asked for, the most important first.
        dropped: All others.
        share: The share that the kept fields carry.
        cost: How much the loss grows when the dropped fields are shuffled together.
        cost_of_all: How much it grows when all fields are.
        added: Those of the kept fields that look weak alone, but not together with the dropped ones.
    """

    kept: Sequence[str]
    dropped: Sequence[str]
    share: float
    cost: Measure
    cost_of_all: float
    added: Sequence[str] = ()

    def describe(self) -> str:
        count = len(self.kept) + len(self.dropped)
        sentences = [f"{len(self.kept)} of {count} carry {self.share:.1%} of the importance."]
        if self.added:
            sentences.append(f"{listing(self.added)} look weak alone, but not beside the rest, and are kept.")
        if self.dropped:
            cost = self.cost
            interval = "" if cost.low is None else f" ({cost.low:.3g} to {cost.high:.3g})"
            sentences.append(
                f"Shuffling {listing(self.dropped)} together raises the loss by {cost.value:.3g}{interval}, "
                f"against {self.cost_of_all:.3g} for all. Only retraining without them confirms that they "
                "can go."
            )
        return " ".join(sentences)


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
    is_writable: bool = True  # False for values that the file already states

    def with_details(self, details: Mapping[str, object]) -> Measurement:
        """Its own details stand, but what each says was assumed is kept."""
        assumed = " ".join(str(each["assumed"]) for each in (self.details, details) if each.get("assumed"))
        return replace(self, details={**details, **self.details, "assumed": assumed or None})

    def fields_behind(self, name: str) -> list[str]:
        return list(self.fields_of.get(name, [name]))
