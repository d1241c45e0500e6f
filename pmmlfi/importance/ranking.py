"""What every method of measuring importance takes and gives."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from pmmlfi.document.stated import Annotation, Measure, Provenance, Ranked, named_shares, shares
from pmmlfi.files import FilePath
from pmmlfi.lineage.features import split_equally

if TYPE_CHECKING:
    import pandas as pd

Level = Literal["field", "feature"]


@dataclass(frozen=True)
class Options:
    """Each method reads those that apply to it. None leaves the choice to the method."""

    features: bool = False
    target: str | None = None
    weights: str | None = None
    metric: str | None = None
    repeats: int | None = None
    seed: int = 0
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    criterion: str | None = None
    reg_lambda: float | None = None
    average: bool = False
    background: Any = None
    samples: int | None = None
    network: FilePath | None = None
    names: FilePath | None = None
    jobs: int | None = None
    progress: Callable[[float], None] | None = None

    def given(self) -> list[str]:
        """The names of those that are set."""
        is_set = {name: value is not None and value is not False for name, value in vars(self).items()}
        return [name for name, each in (is_set | {"groups": bool(self.groups)}).items() if each]


@dataclass(frozen=True)
class Ranking:
    """Measured importances, and how they were measured."""

    method: str
    level: Level
    measures: Sequence[Measure]
    # All of the model's fields, and those that each measure is split among.
    fields: Sequence[str]
    fields_of: Mapping[str, Sequence[str]]
    settings: Mapping[str, object]
    # The hash of the rows, which takes a pass over them, and so waits until it is recorded.
    data_hash: Callable[[], str] | None = None

    def ranked(self, *, features: bool = False) -> list[Ranked]:
        """The largest first. `importance` is the measured value."""
        measures = self.measures if features or self.level == "field" else self.by_field()
        parts = shares(each.value for each in measures)
        rows = [
            Ranked(name, value, part, value, std)
            for (name, value, std), part in zip(measures, parts, strict=True)
        ]
        return sorted(rows, key=lambda row: -row.importance)

    def by_field(self) -> list[Measure]:
        """The equal split. Spreads add as those of independent measures."""
        values = self._split([(each.name, each.value) for each in self.measures])
        if all(each.std is None for each in self.measures):
            return [Measure(name, values.get(name, 0.0)) for name in self.fields]
        variances = self._split(
            [
                (name, (std or 0) ** 2 / max(len(self.fields_of.get(name, ())), 1))
                for name, _, std in self.measures
            ]
        )
        return [
            Measure(name, values.get(name, 0.0), math.sqrt(variances.get(name, 0.0))) for name in self.fields
        ]

    def frame(self, *, features: bool = False) -> pd.DataFrame:
        import pandas as pd

        rows = self.ranked(features=features)
        frame = pd.DataFrame(
            [(row.importance, row.share, row.std) for row in rows],
            index=pd.Index([row.name for row in rows], name="name" if features else "field"),
            columns=["importance", "share", "std"],
            dtype=float,
        )
        frame.attrs = {
            "method": self.method,
            **{key: each for key, each in self.settings.items() if each is not None},
        }
        return frame

    def provenance(self, *, with_hash: bool = False) -> Provenance:
        settings = {"level": self.level, **self.settings}
        if with_hash and self.data_hash:
            settings["dataHash"] = self.data_hash()
        spelled = {
            key: str(each).lower() if isinstance(each, bool) else str(each)
            for key, each in settings.items()
            if each is not None
        }
        return Provenance(self.method, spelled, self.measures)

    def annotation(self) -> Annotation:
        """Shares that sum to 1, with negatives as 0."""
        measures = self.by_field() if self.level == "field" else self.measures
        carried = [each for each in measures if self.level == "field" or self.fields_of.get(each.name)]
        rows = named_shares(carried)
        fields = dict(rows) if self.level == "field" else self._split(rows)
        return Annotation(fields, rows, self.provenance(with_hash=True))

    def _split(self, values: Sequence[tuple[str, float]]) -> dict[str, float]:
        return split_equally(values, lambda name: list(self.fields_of.get(name, ())))


def themselves(names: Sequence[str]) -> dict[str, Sequence[str]]:
    """`fields_of` for measures of fields."""
    return {name: [name] for name in names}
