"""The methods that shuffle inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from pmmlfi.importance.losses.names import MetricChoice
from pmmlfi.importance.measurement import Measurement
from pmmlfi.importance.study import Study
from pmmlfi.lineage.roles import predicts_target
from pmmlfi.methods.base import Method
from pmmlfi.methods.settings import COUNT, GROUPS, METRIC, SEED, setting


@dataclass(frozen=True, kw_only=True)
class Permutation(Method):
    """How much the loss grows when a field is shuffled among the rows."""

    name = "permutation"
    ranks_networks = True

    metric: MetricChoice | None = setting(None, METRIC)
    repeats: int = setting(5, COUNT)
    seed: int = setting(0, SEED)
    groups: Mapping[str, Sequence[str]] | Literal["auto"] | None = setting(None, GROUPS)

    def measure(self, study: Study) -> Measurement:
        from pmmlfi.importance.losses.metrics import choose_metric
        from pmmlfi.importance.shuffling.loop import shuffle_and_score
        from pmmlfi.importance.shuffling.permutation import as_measurement, grouped_inputs
        from pmmlfi.importance.shuffling.program_engine import ShuffledProgram
        from pmmlfi.importance.shuffling.shuffles import draw_shuffles

        if study.network or study.source is None:
            from pmmlfi.rankers.on_tables import rank_network

            return rank_network(self.name, study, self.repeats, self.seed)
        model = ShuffledProgram(study.sample, self.features)
        groups = grouped_inputs(model, self.groups or {})
        metric = choose_metric(model.scored, self.metric)
        donors = draw_shuffles(len(model.scored), self.repeats, self.seed)[None]
        shuffled = shuffle_and_score(model, groups, metric, donors, self.seed, study.pace)
        measurement = replace(as_measurement(model, groups, metric, shuffled), level=self.level)
        return measurement.with_details({**study.details(study.sample), "assumed": study.without_target()})

    def for_member(self, member: Study) -> Self:
        return self if predicts_target(member.scope) else replace(self, metric=None)
