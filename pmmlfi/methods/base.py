"""What all methods of measuring importance share.

A method imports its arithmetic when it runs, so that listing the methods, or auditing a file without data,
waits for neither pandas nor numba.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import ClassVar, Self

from pmmlfi.document.provenance import Provenance
from pmmlfi.errors import DataError, UnsupportedError, listing, note, recorded_notes
from pmmlfi.importance.measurement import Level, Measurement
from pmmlfi.importance.ranking import Ranking
from pmmlfi.importance.study import Study
from pmmlfi.methods.settings import FLAG, Kind, kind_of, recorded_name, setting


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """A way to measure importance, with its settings. A subclass gives a `name`, and `measure`."""

    name: ClassVar[str]
    # Whether a field that the model cannot depend on is sure to get no importance.
    ignores_unused: ClassVar[bool] = True
    # Whether it can rank a Keras network, or a table with no model.
    ranks_networks: ClassVar[bool] = False
    takes_weights: ClassVar[bool] = True

    # A provenance has this as its `level`.
    features: bool = setting(False, Kind(FLAG.description, FLAG.accepts))

    def __post_init__(self) -> None:
        for declared in fields(self):
            value, kind = getattr(self, declared.name), kind_of(declared)
            if value is not declared.default and not kind.accepts(value):
                raise DataError(f"`{declared.name}=` must be {kind.description}, not {value!r}.")

    @abstractmethod
    def measure(self, study: Study) -> Measurement:
        """The importances of the study's model."""

    def measure_members(self, study: Study) -> Iterator[tuple[Study, Measurement]]:
        """The model, and then each model inside it. A note names those that cannot be measured."""
        first, *members = (each for each in study.scope.walk() if each.model.inputs or each is study.scope)
        count, skipped = len(members) + 1, []
        top = study.but(source=first, pace=study.pace.part(0, count))
        yield top, self.measure(top)
        for position, scope in enumerate(members, 1):
            member = study.but(source=scope, pace=study.pace.part(position, count))
            try:
                yield member, self.for_member(member).measure(member)
            except UnsupportedError:
                skipped.append(scope.model.path)
        if skipped:
            note(f"{study.label}: {self.name} cannot measure the members {listing(skipped)}.")

    def for_member(self, member: Study) -> Self:
        """The settings for a member, where those that suit the whole model may not."""
        return self

    def rank(self, study: Study) -> Ranking:
        self._check(study)
        notes: list[str] = []
        with recorded_notes(notes):
            measurement, fit = self.measure(study), study.fit
        ranking = self._as_ranking(study, measurement)
        return replace(
            ranking, fit=measurement.fit or fit, notes=list(dict.fromkeys(study.all_notes + notes))
        )

    def rank_members(self, study: Study) -> list[Ranking]:
        """The whole model's ranking is the first, and only it has a fit."""
        self._check(study)
        whole, *members = (self._as_ranking(*each) for each in self.measure_members(study))
        return [replace(whole, fit=study.fit), *members]

    @classmethod
    def from_record(cls, record: Provenance) -> Self:
        """The method with the settings that a provenance records."""
        settings = {
            declared.name: parse(record.settings[recorded_name(declared)])
            for declared in fields(cls)
            if (parse := kind_of(declared).parse) and recorded_name(declared) in record.settings
        }
        return cls(features=record.settings.get("level") == "feature", **settings)

    @property
    def level(self) -> Level:
        return "feature" if self.features else "field"

    def _check(self, study: Study) -> None:
        if (study.network or study.source is None) and not self.ranks_networks:
            raise DataError(
                f"The method {self.name} needs a PMML model, and cannot rank a network or a table."
            )
        if study.weights and not self.takes_weights:
            raise DataError(f"`weights=` does not apply to the method {self.name}.")

    def _as_ranking(self, study: Study, measurement: Measurement) -> Ranking:
        settings = {
            recorded_name(declared): kind_of(declared).spell(value)
            for declared in fields(self)
            if kind_of(declared).parse and (value := getattr(self, declared.name)) is not None
        }
        behind = (field for each in measurement.measures for field in measurement.fields_behind(each.name))
        return Ranking(
            self.name,
            measurement.with_details(settings),
            study.label,
            study.fields or list(dict.fromkeys(behind)),
            study.segment,
            self.features,
        )
