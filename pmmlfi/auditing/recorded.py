"""The verdict on importances that pmmlfi measured: their record says how to measure them again."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress

from pmmlfi.auditing.audited import AuditedModel
from pmmlfi.auditing.evidence import STEPS, VERIFYING, Evidence
from pmmlfi.auditing.findings import Finding
from pmmlfi.auditing.verdicts import (
    CONFIRMED,
    CONTRADICTED,
    EXACT,
    NEAR,
    NOT_REPRODUCED,
    UNVERIFIABLE,
    distance,
    in_percent,
)
from pmmlfi.document.provenance import VERSION, Provenance
from pmmlfi.errors import PmmlfiError, collected_notes
from pmmlfi.importance.measurement import Measurement
from pmmlfi.importance.ranking import Ranking
from pmmlfi.methods.base import Method
from pmmlfi.methods.registry import METHODS

# Settings that name something outside the file and the data.
_OUTSIDE = ("network", "background")


class Repeater:
    """Measures again as each model's record says. Members that were annotated together are measured so."""

    def __init__(self, evidence: Evidence, records: Mapping[str, Provenance]) -> None:
        self.evidence = evidence
        self.records = records  # by segment path, a model before its members
        self._measurements: dict[str, Measurement] = {}

    def measurement(self, path: str) -> Measurement:
        record = self.records[path]
        if record.method not in METHODS:
            raise PmmlfiError("this version of pmmlfi has no such method.")
        for name in _OUTSIDE:
            if name in record.settings:
                raise PmmlfiError(f"it was measured with a {name} that is not at hand.")
        if ranking := self._own_ranking(path):
            return ranking.measurement
        if path not in self._measurements:
            with collected_notes():  # they were given when the file was annotated
                self._measurements |= self._measure(path)
        return self._measurements[path]

    def _own_ranking(self, path: str) -> Ranking | None:
        """The audit's own ranking serves where it has the record's settings, as after a plain `annotate`."""
        record, evidence = self.records[path], self.evidence
        if path != "/" or (record.version, record.method) != (VERSION, evidence.method.name):
            return None
        ranking = evidence.measured
        return ranking if ranking and ranking.provenance.settings == record.settings else None

    def _measure(self, path: str) -> dict[str, Measurement]:
        record = self.records[path]
        method = METHODS[record.method].from_record(record)
        study = self.evidence.study.as_recorded(record).member(path)
        pace = study.pace.part(VERIFYING, STEPS)
        members = [each.model.path for each in study.scope.walk()][1:]
        alike = {each for each in members if self._is_recorded_alike(each, record, method)}
        if len(alike) > len(members) / 2:
            alike.add(path)
            together = method.measure_members(study.but(pace=pace))
            return {each.segment: found for each, found in together if each.segment in alike}
        pace = pace.part(list(self.records).index(path), len(self.records))
        return {path: method.measure(study.but(pace=pace))}

    def _is_recorded_alike(self, path: str, record: Provenance, method: Method) -> bool:
        own = self.records.get(path)
        if own is None or (own.method, own.version) != (record.method, record.version):
            return False
        with suppress(ValueError):
            columns = ("target", "weights", "output", "dataHash")
            is_on_same_rows = all(own.settings.get(name) == record.settings.get(name) for name in columns)
            return is_on_same_rows and method.from_record(own) == method
        return False


def verdict_by_record(audited: AuditedModel, record: Provenance, repeater: Repeater) -> Iterator[Finding]:
    """A member gets a finding only where it is wrong."""
    method = record.method
    try:
        measurement = repeater.measurement(audited.model.path)
    except ValueError as error:
        message = f"unverifiable: the recorded {method} cannot be repeated: {error}"
        yield UNVERIFIABLE.finding(audited, message)
        return
    moved = distance(audited, measurement)
    is_same_data = measurement.details.get("dataHash") == record.settings.get("dataHash")
    # Training a network gives slightly different weights on another machine.
    if is_same_data and "fidelity" not in record.settings:
        yield from _on_the_same_data(audited, record, measurement, moved)
    elif audited.is_leading:
        rows = "these rows" if is_same_data else "these rows, which are not the recorded ones"
        gap = f"{method} on {rows}, differs by {in_percent(moved)}."
        if moved <= NEAR:
            yield CONFIRMED.finding(audited, f"approximately confirmed: {gap}")
        else:
            yield UNVERIFIABLE.finding(audited, f"unverifiable: {gap}")


def _on_the_same_data(
    audited: AuditedModel, record: Provenance, measurement: Measurement, moved: float
) -> Iterator[Finding]:
    method = record.method
    found = {each.name: each.value for each in measurement.measures}
    recorded = {each.name: each.value for each in record.measures}
    gaps = {name: abs(found.get(name, 0.0) - recorded.get(name, 0.0)) for name in sorted({*found, *recorded})}
    worst = max(gaps, key=gaps.__getitem__, default="")
    if gaps.get(worst, 0.0) > EXACT * math.fsum(map(abs, recorded.values())) + 1e-12:
        now, was = found.get(worst, 0.0), recorded.get(worst, 0.0)
        message = f"{method} on the same data gives {now:.6g}, where {was:.6g} is recorded."
        yield NOT_REPRODUCED.finding(audited, message, worst)
        yield CONTRADICTED.finding(audited, f"contradicted: the recorded {method} does not reproduce.")
    elif moved > EXACT:
        gap = f"the stated values differ from it by {in_percent(moved)}"
        yield CONTRADICTED.finding(audited, f"contradicted: the recorded {method} reproduces, but {gap}.")
    elif audited.is_leading:
        yield CONFIRMED.finding(audited, f"confirmed: the recorded {method} reproduces on this data.")
