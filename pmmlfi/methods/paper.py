"""The four rankers of Heaton et al. (2017)."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from pmmlfi.document.provenance import Measure
from pmmlfi.importance.measurement import Measurement
from pmmlfi.importance.study import Study
from pmmlfi.methods.base import Method
from pmmlfi.methods.settings import COUNT, SEED, setting

if TYPE_CHECKING:
    from pmmlfi.arrays import Floats
    from pmmlfi.rankers.formulas import PaperScores, Rankable


@dataclass(frozen=True, kw_only=True)
class PaperRanker(Method):
    """Ranks features, of a PMML model or a Keras network alike. Their shares are summed by field."""

    ignores_unused = False
    ranks_networks = True
    needs_target: ClassVar[bool] = True

    seed: int = setting(0, SEED)

    @abstractmethod
    def shares(self, scores: PaperScores) -> tuple[Floats, dict[str, object]]:
        """With what the provenance says of them."""

    def measure(self, study: Study) -> Measurement:
        from pmmlfi.rankers.on_pmml import RankableProgram

        if study.network:
            from pmmlfi.rankers.on_keras import feed_network

            fed = feed_network(study, features=True, needs_target=self.needs_target)
            return fed.described(self._measure(study, fed.sample))
        if study.source is None:
            from pmmlfi.rankers.on_tables import train_on_table

            trained = train_on_table(study, self.seed)
            return trained.described(self.measure(trained.study))
        if self.needs_target:
            measurement = self._measure(study, RankableProgram(study, study.sample, self.seed))
            return measurement.with_details(
                {**study.details(study.sample), "assumed": study.without_target()}
            )
        sample = None if study.data is None else study.unlabelled
        measurement = self._measure(study, RankableProgram(study, sample, self.seed))
        return measurement.with_details(study.details(sample) if sample else {})

    def _measure(self, study: Study, model: Rankable) -> Measurement:
        from pmmlfi.rankers.formulas import PaperScores

        fields_of = model.fields_of
        shares, details = self.shares(
            PaperScores(model, getattr(self, "repeats", 1), self.seed, pace=study.pace)
        )
        return Measurement(list(map(Measure, fields_of, shares.tolist())), "feature", fields_of, details)


@dataclass(frozen=True, kw_only=True)
class Correlation(PaperRanker):
    """A feature's absolute correlation with the target."""

    name = "correlation"

    def shares(self, scores: PaperScores) -> tuple[Floats, dict[str, object]]:
        return scores.correlation, {"exact": True}

    def measure(self, study: Study) -> Measurement:
        from pmmlfi.rankers.on_tables import table_correlations

        return (
            table_correlations(study)
            if study.source is None and not study.network
            else super().measure(study)
        )


@dataclass(frozen=True, kw_only=True)
class Weight(PaperRanker):
    """The length of an input's weights in a network's first layer."""

    name = "weight"
    needs_target = False

    def shares(self, scores: PaperScores) -> tuple[Floats, dict[str, object]]:
        return scores.weight, scores.weight_details


@dataclass(frozen=True, kw_only=True)
class Perturbation(PaperRanker):
    """The squared error with a feature shuffled."""

    name = "perturbation"

    repeats: int = setting(1, COUNT)

    def shares(self, scores: PaperScores) -> tuple[Floats, dict[str, object]]:
        return scores.perturbation, {"metric": "squared_error", "exact": False}


@dataclass(frozen=True, kw_only=True)
class Hybrid(Perturbation):
    """A blend of weight, perturbation and correlation."""

    name = "hybrid"

    def shares(self, scores: PaperScores) -> tuple[Floats, dict[str, object]]:
        return scores.hybrid, {**scores.weight_details, "metric": "squared_error", "exact": False}
