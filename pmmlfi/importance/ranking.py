"""Measured importances, with all that a reader needs to judge them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

from pmmlfi.document.provenance import Fit, Measure, Provenance, spelled
from pmmlfi.document.stated import Annotation, Ranked, named_shares, shares
from pmmlfi.errors import DataError
from pmmlfi.files import FilePath
from pmmlfi.importance.measurement import Measurement, Retention
from pmmlfi.lineage.features import split_equally

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from pmmlfi.arrays import Floats

_PRINTED_ROWS = 30


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """Importances by one method, as `pmmlfi.measure` gives them.

    Attributes:
        method: The method's name.
        fit: How well the model predicts the target on the rows. None without a target.
        notes: What a reader should know, such as which rows were left out.
        retention: With `retain=`, the fields to keep and the cost of dropping the others.
        segment: The path of the model that was measured: `/` unless it is a member.
    """

    method: str
    measurement: Measurement
    label: str
    fields: Sequence[str]  # all of the model's
    segment: str = "/"
    by_feature: bool = False  # whether measures of features are shown as they are, or split among fields
    fit: Fit | None = None
    notes: Sequence[str] = ()
    retention: Retention | None = None

    @property
    def settings(self) -> Mapping[str, object]:
        return self.measurement.details

    @property
    def provenance(self) -> Provenance:
        """The record that `Document.annotate` writes beside the shares."""
        settings = spelled({"level": self.measurement.level, **self.settings})
        return Provenance(self.method, settings, self.measurement.measures, self.fit)

    def frame(self) -> pd.DataFrame:
        """A row for each field or feature, the largest first: `importance`, `share`, `std`, `low`, `high`."""
        import numpy as np
        import pandas as pd

        rows, (title, *columns) = self.rows(), self.columns
        cells = np.array([row[1:] for row in rows], float).reshape(len(rows), len(columns))
        frame = pd.DataFrame(cells, pd.Index([row[0] for row in rows], name=title), columns)
        settings = {"method": self.method, **self.settings}
        frame.attrs = {name: value for name, value in settings.items() if value is not None}
        return frame

    def plot(self, path: FilePath | None = None) -> Figure:
        """Ranked bars with their intervals. With a `path` that ends in .png or .svg, it is saved too."""
        from pmmlfi.plots.figures import save
        from pmmlfi.plots.rankings import ranking_figure

        figure = ranking_figure(self.ranked(), f"importance, by {self.method}")
        if path is not None:
            save(figure, path)
        return figure

    @property
    def columns(self) -> list[str]:
        further = self.measurement.columns if self._shows_measures else ()
        return ["name" if self.by_feature else "field", "importance", "share", "std", "low", "high", *further]

    def rows(self) -> list[tuple[str | float | None, ...]]:
        """The cells under `columns`."""
        further = list(self.measurement.columns.values()) if self._shows_measures else []
        return [
            (
                row.name,
                row.importance,
                row.share,
                row.std,
                row.low,
                row.high,
                *(each.get(row.name) for each in further),
            )
            for row in self.ranked()
        ]

    def ranked(self) -> list[Ranked]:
        """The largest first. `importance` is the measured value."""
        measures = self.measurement.measures if self._shows_measures else self.by_field()
        parts = shares(each.value for each in measures)
        rows = [
            Ranked(each.name, each.value, part, each.value, each.std, each.low, each.high)
            for each, part in zip(measures, parts, strict=True)
        ]
        return sorted(rows, key=lambda row: -row.importance)

    def by_field(self) -> list[Measure]:
        """Each measure split equally among its fields. Spreads add as those of independent measures."""
        measures, behind = self.measurement.measures, self.measurement.fields_behind
        values = split_equally([(each.name, each.value) for each in measures], behind)
        if all(each.std is None for each in measures):
            return [Measure(name, values.get(name, 0.0)) for name in self.fields]
        parts = [(each.name, (each.std or 0) ** 2 / max(len(behind(each.name)), 1)) for each in measures]
        variances = split_equally(parts, behind)
        return [
            Measure(name, values.get(name, 0.0), math.sqrt(variances.get(name, 0.0))) for name in self.fields
        ]

    def share_influences(self) -> dict[str, Floats] | None:
        """How far each fold of the rows moved each share, for `intervals.half_widths`. None if unknown."""
        import numpy as np

        from pmmlfi.importance.shuffling.intervals import influences_on_shares

        measures, influences = self.measurement.measures, self.measurement.influences
        if influences is None or not self._shows_measures:
            return None
        on_shares = influences_on_shares(np.array([each.value for each in measures]), influences)
        return {each.name: own for each, own in zip(measures, on_shares, strict=True)}

    def annotation(self) -> Annotation:
        """Shares that sum to 1, with negatives as 0."""
        measurement = self.measurement
        if measurement.level == "field":
            rows = named_shares(self.by_field())
            return Annotation(dict(rows), rows, self.provenance)
        rows = named_shares(each for each in measurement.measures if measurement.fields_behind(each.name))
        return Annotation(split_equally(rows, measurement.fields_behind), rows, self.provenance)

    def check_is_more_than_noise(self) -> None:
        """Shares always sum to 1, so those of noise would look like a result."""
        measures = self.measurement.measures
        if not self.measurement.is_writable:
            raise DataError(
                f"{self.label}: already states these importances. Choose a method that measures them."
            )
        if self.fit and not self.fit.has_skill:
            raise DataError(
                f"{self.label}: its shares would be noise. {self.fit.remark} Check that the rows and the "
                f"target are the model's, or give more rows. {self.fit._replace(remark='').describe()}"
            )
        if not any(value > 0 for value in self.annotation().fields.values()):
            raise DataError(
                f"{self.label}: no field has a positive importance by {self.method}, so there are no shares "
                "to write."
            )
        if self.settings.get("target") and all(each.low is not None and each.low <= 0 for each in measures):
            raise DataError(
                f"{self.label}: no field's importance can be told from zero on these "
                f"{self.settings.get('rows')} rows, so the shares would be noise. Give more rows."
            )

    def summary(self) -> list[str]:
        """What was measured and how well the model fits, a line each."""
        return [*self.provenance.lines(), *([self.retention.describe()] if self.retention else [])]

    def __repr__(self) -> str:
        table = self._shown().to_string(max_rows=_PRINTED_ROWS, float_format="{:.4g}".format, na_rep="")
        return "\n".join([*self.summary(), table, *self.notes])

    def _repr_html_(self) -> str:
        table = self._shown().to_html(max_rows=_PRINTED_ROWS, float_format="{:.4g}".format, na_rep="")
        above, below = (
            "".join(f"<p>{escape(line)}</p>" for line in each) for each in (self.summary(), self.notes)
        )
        return above + table + below

    def _shown(self) -> pd.DataFrame:
        return self.frame().dropna(axis="columns", how="all")

    @property
    def _shows_measures(self) -> bool:
        return self.by_feature or self.measurement.level == "field"
