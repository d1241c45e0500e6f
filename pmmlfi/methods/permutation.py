"""The methods that shuffle inputs."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from pmmlfi.document.provenance import Measure
from pmmlfi.errors import UnsupportedError, note
from pmmlfi.importance.groups import GroupChoice, Groups, chosen_groups, grouped_inputs
from pmmlfi.importance.losses.names import MetricChoice
from pmmlfi.importance.measurement import Measurement
from pmmlfi.importance.study import Study
from pmmlfi.lineage.roles import predicts_target
from pmmlfi.methods.base import Method
from pmmlfi.methods.settings import COUNT, GROUPS, METRIC, SEED, setting

if TYPE_CHECKING:
    from pmmlfi.importance.losses.metrics import Metric
    from pmmlfi.importance.shuffling.protocol import Shuffleable
    from pmmlfi.importance.shuffling.tasks import Shuffled


@dataclass(frozen=True, kw_only=True)
class Permutation(Method):
    """How much the loss grows when a field is shuffled among the rows."""

    name = "permutation"
    ranks_networks = True

    metric: MetricChoice | None = setting(None, METRIC)
    repeats: int = setting(5, COUNT)
    seed: int = setting(0, SEED)
    groups: GroupChoice = setting(None, GROUPS)

    def measure(self, study: Study) -> Measurement:
        from pmmlfi.rankers.held_out import HELD_OUT, held_out_study
        from pmmlfi.threads import meanwhile

        if study.network:
            return self._measure_network(study)
        if study.source is None:
            from pmmlfi.rankers.on_tables import train_on_table

            trained = train_on_table(study, self.seed)
            return trained.described(self.measure(trained.study))
        if held_out := held_out_study(study):
            return replace(self.measure(held_out), fit=held_out.fit).with_details(HELD_OUT)
        model = self._shuffleable(study)
        chosen = chosen_groups(self.groups, study.sample, features=self.features)
        groups = grouped_inputs(study.label, model.fields_of, chosen)
        with meanwhile(lambda: study.sample.data_hash, study.pace.jobs):
            measurement = self._measure_groups(study, model, groups)
        self.note_related_fields(study, measurement)
        details = {**study.details(study.sample), "assumed": study.without_target()}
        if self.groups == "auto":  # the record has the groups that were found
            details["groups"] = json.dumps(chosen) if chosen else None
        return replace(measurement, level=self.level).with_details(details)

    def measure_group(self, study: Study, members: Sequence[str]) -> Measure:
        """Only these inputs, shuffled together."""
        from pmmlfi.rankers.held_out import held_out_study

        study = held_out_study(study) or study
        return self._measure_groups(study, self._shuffleable(study), {"": members}).measures[0]

    def shuffle(self, study: Study, model: Shuffleable, groups: Groups, metric: Metric) -> Shuffled:
        from pmmlfi.importance.shuffling.loop import shuffle_and_score
        from pmmlfi.importance.shuffling.shuffles import draw_shuffles

        donors = draw_shuffles(len(model.scored), self.repeats, self.seed)[None]
        return shuffle_and_score(model, groups, metric, donors, self.seed, study.pace)

    def note_related_fields(self, study: Study, measurement: Measurement) -> None:
        from pmmlfi.importance.related import fields

        if study.segment == "/" and (related := fields.nearly_determined(study.sample, measurement)):
            note(f"{study.label}: {fields.describe(related)}")

    def for_member(self, member: Study) -> Self:
        return self if predicts_target(member.scope) else replace(self, metric=None)

    def _measure_network(self, study: Study) -> Measurement:
        from pmmlfi.importance.related.fields import describe
        from pmmlfi.rankers.on_keras import feed_network
        from pmmlfi.rankers.related import related_inputs

        if isinstance(self.groups, str):
            raise UnsupportedError(
                "`groups='auto'` needs a PMML model. Name the groups, or export the network."
            )
        fed = feed_network(study, features=self.features)
        groups = grouped_inputs(study.label, fed.sample.fields_of, self.groups or {})
        measurement = self._measure_groups(study, fed.sample, groups)
        if related := related_inputs(fed.sample, measurement):
            note(f"{study.label}: {describe(related)} Both measure a PMML model, and no network.")
        return fed.described(replace(measurement, level=self.level))

    def _shuffleable(self, study: Study) -> Shuffleable:
        from pmmlfi.importance.shuffling.program_engine import ShuffledProgram

        if study.network:
            from pmmlfi.rankers.on_keras import feed_network

            return feed_network(study, features=self.features).sample
        return ShuffledProgram(study.sample, self.features, study.pace.jobs)

    def _measure_groups(self, study: Study, model: Shuffleable, groups: Groups) -> Measurement:
        from pmmlfi.importance.losses.metrics import choose_metric
        from pmmlfi.importance.shuffling.permutation import as_measurement

        metric = choose_metric(model.scored, self.metric)
        return as_measurement(model, groups, metric, self.shuffle(study, model, groups, metric))


@dataclass(frozen=True, kw_only=True)
class Conditional(Permutation):
    """How much the loss grows when a field is shuffled among rows that the other fields make look alike."""

    name = "conditional"
    ranks_networks = False

    def shuffle(self, study: Study, model: Shuffleable, groups: Groups, metric: Metric) -> Shuffled:
        from pmmlfi.importance.related.fields import all_variables
        from pmmlfi.importance.shuffling.conditional import shuffle_conditionally

        if self.features:
            raise UnsupportedError(
                f"{study.label}: the features of one field determine each other, so conditional importance "
                "measures fields. Leave out `features=True`."
            )
        variables = all_variables(study.sample)
        return shuffle_conditionally(model, variables, groups, metric, self.repeats, self.seed, study.pace)

    def note_related_fields(self, study: Study, measurement: Measurement) -> None:
        """It allows for them."""
