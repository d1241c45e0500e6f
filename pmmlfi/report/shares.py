"""The importances on a model's page: those that are measured, beside those that the file states."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from pmmlfi.auditing.evidence import Evidence
from pmmlfi.document.stated import Ranked, named_shares
from pmmlfi.errors import DataError, InvalidMarkupError, PmmlfiError, UnsupportedError
from pmmlfi.importance.ranking import Ranking
from pmmlfi.lineage.features import split_equally
from pmmlfi.lineage.queries import by_source
from pmmlfi.plots.figures import shortened
from pmmlfi.report.bars import Bar, BarChart, BarRow, Figures, bars_of, figures_of

_LEADING_BARS = 7


def is_noise(ranking: Ranking) -> bool:
    """Shares sum to 1 whatever was measured, so such a ranking is shown without them."""
    try:
        ranking.check_is_more_than_noise()
    except DataError:
        return True
    return False


class Importances:
    """Each is measured, or read from the file, when it is first asked for.

    Args:
        evidence: The model, its rows and the method.
        is_method_chosen: Whether the user named the method or a setting of it. A mistake there is an error.
    """

    def __init__(self, evidence: Evidence, *, is_method_chosen: bool) -> None:
        self.evidence = evidence
        self.ranking, self.obstacle = evidence.measured, evidence.obstacle
        if self.ranking is None and is_method_chosen:  # it may need no rows
            try:
                self.ranking = evidence.method.rank(evidence.measurable)
            except UnsupportedError as error:
                self.obstacle = str(error)
        if self.ranking and not self.ranking.measurement.is_writable:
            raise DataError("The page has the stated values in any case. Choose a `method=` that measures.")
        self.is_noise = self.ranking is not None and is_noise(self.ranking)

    @cached_property
    def by_feature(self) -> Ranking | None:
        """None where the features are only the fields again, or the method cannot measure them."""
        ranking = self.ranking
        if ranking is None or self.is_noise:
            return None
        measurement = ranking.measurement
        if measurement.level == "feature":  # the fields' shares were split from these
            fields_of = {each.name: measurement.fields_behind(each.name) for each in measurement.measures}
            return None if _are_the_fields(fields_of) else replace(ranking, by_feature=True)
        found = None
        with suppress(PmmlfiError):
            if not _are_the_fields(self.evidence.study.model.summary.fields_of):
                found = self.evidence.by_feature
        return None if found is None or is_noise(found) else found

    @cached_property
    def stated_fields(self) -> list[Ranked]:
        return self._stated(features=False)

    @cached_property
    def stated_features(self) -> list[Ranked]:
        rows = self._stated(features=True)
        return [] if {row.name for row in rows} <= {row.name for row in self.stated_fields} else rows

    @property
    def stated_tables(self) -> dict[str, list[Ranked]]:
        """The stated values that no chart shows just as they are, by what they are of."""
        tables = {
            "Field": (self.stated_fields, self.field_chart),
            "Feature": (self.stated_features, self.feature_chart),
        }
        return {subject: rows for subject, (rows, chart) in tables.items() if not _shows(chart, rows)}

    @property
    def figures(self) -> Figures | None:
        return figures_of(self.ranking) if self.ranking else None

    @cached_property
    def field_chart(self) -> BarChart | None:
        return None if self.is_noise else _chart("Field", self._stated_sizes(features=False), self.ranking)

    @cached_property
    def feature_chart(self) -> BarChart | None:
        stated = self._stated_sizes(features=True)
        if self.by_feature and stated.keys().isdisjoint(row.name for row in self.by_feature.ranked()):
            stated = {}  # the file names its features in another way
        return _chart("Feature", stated, self.by_feature) if self.by_feature or not self.ranking else None

    @property
    def is_led_by_features(self) -> bool:
        """Of a model that reads one text, it is the terms that say something."""
        return len(self.evidence.study.fields) == 1 and self.feature_chart is not None

    @property
    def main_chart(self) -> BarChart | None:
        return self.feature_chart if self.is_led_by_features else self.field_chart

    @cached_property
    def leading_chart(self) -> BarChart | None:
        """The few largest shares that are clear: the measured ones, or else the stated ones."""
        if (chart := self.main_chart) is None:
            return None
        rows = [
            BarRow(shortened(row.name), [bar])
            for row in chart.rows
            if (bar := row.bars[-1]) and bar.is_clear and bar.length > 0
        ]
        return BarChart(chart.subject, chart.series[-1:], rows[:_LEADING_BARS]) if rows else None

    def _stated(self, *, features: bool) -> list[Ranked]:
        with suppress(InvalidMarkupError):  # that is a finding
            return self.evidence.leading.model.ranking(features=features) if self.evidence.leading else []
        return []

    def _stated_sizes(self, *, features: bool) -> dict[str, float]:
        """Shares that speak for the whole model. A signed value counts by its size, as in an audit."""
        leading, top = self.evidence.leading, self.evidence.study.scope
        rows = self.stated_features if features else self.stated_fields
        if leading is None or not rows or not self.evidence.leading_is_whole:
            return {}
        values = split_equally([(row.name, row.importance) for row in rows], lambda name: [name])
        if not features:
            values = values if leading is top else by_source(leading)
            values = {name: values.get(name, 0.0) for name in top.model.inputs}
        sizes = dict(named_shares((name, abs(value)) for name, value in values.items()))
        return sizes if any(sizes.values()) else {}


def _are_the_fields(fields_of: Mapping[str, Sequence[str]]) -> bool:
    behind = [tuple(each) for each in fields_of.values()]
    return all(len(each) == 1 for each in behind) and len(set(behind)) == len(behind)


def _shows(chart: BarChart | None, stated: Sequence[Ranked]) -> bool:
    rows = chart.rows if chart and chart.series[0] == "Stated" else ()
    drawn = {row.name: bar.length for row in rows if (bar := row.bars[0])}
    return all(math.isclose(row.importance, drawn.get(row.name, 0.0), abs_tol=1e-4) for row in stated)


def _chart(subject: str, stated: Mapping[str, float], ranking: Ranking | None) -> BarChart | None:
    if ranking is None:
        rows = [BarRow(name, [Bar(stated[name])]) for name in sorted(stated, key=lambda name: -stated[name])]
        return BarChart(subject, ["Stated"], rows) if rows else None
    bars, figures = bars_of(ranking), figures_of(ranking)
    # A group's stated share is that of its fields. What is stated but not measured is shown too.
    has_groups = ranking.measurement.level == "field"
    parts = {name: ranking.measurement.fields_behind(name) if has_groups else [name] for name in bars}
    covered = {each for own in parts.values() for each in own}
    parts |= {name: [name] for name in stated if name not in covered}
    headers = list(figures.columns)
    rows = []
    for name, own in parts.items():
        beside = [Bar(sum(stated.get(each, 0.0) for each in own))] if stated else []
        rows.append(BarRow(name, [*beside, bars.get(name)], figures.cells.get(name, [""] * len(headers))))
    series = ["Stated", "Measured"] if stated else ["Measured"]
    return BarChart(subject, series, rows, dict.fromkeys(headers, "number"))
