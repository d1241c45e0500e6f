"""The four rankers of Heaton et al. (2017)."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

from pmmlfi.document.provenance import Measure
from pmmlfi.importance.measurement import Measurement
from pmmlfi.importance.study import Study
from pmmlfi.methods.base import Method
from pmmlfi.methods.settings import COUNT, SEED, setting

if TYPE_CHECKING:
    from pmmlfi.arrays import Floats
    from pmmlfi.importance.sample import Sample
    from pmmlfi.rankers.formulas import PaperScores, Rankable


@dataclass(frozen=True, kw_only=True)
class PaperRanker(Method):
    """Ranks features, of a PMML model or a Keras network alike. Their shares are summed by field.

    Perturbation credits every input with the unshuffled error, so a text would win by its number of terms.
    Unless features are asked for, a text is therefore one input, and so is a column that Keras looks up.
    """

    ignores_unused = False
    ranks_networks = True
    needs_target: ClassVar[bool] = True

    seed: int = setting(0, SEED)

    @abstractmethod
    def shares(self, scores: PaperScores) -> tuple[Floats, dict[str, object]]:
        """With what the provenance says of them."""

    def measure(self, study: Study) -> Measurement:
        if study.network:
            from pmmlfi.rankers.on_keras import feed_network

            fed = feed_network(study, features=True, needs_target=self.needs_target)
            by_feature = self.features or not fed.sample.encodes_columns
            return fed.described(self._measure(study, replace(fed.sample, features=by_feature), by_feature))
        if study.source is None:
            from pmmlfi.rankers.on_tables import train_on_table

            trained = train_on_table(study, self.seed)
            return trained.described(self.measure(trained.study))
        if self.needs_target:
            details = {**study.details(study.sample), "assumed": study.without_target()}
            return self._on_file(study, study.sample).with_details(details)
        sample = None if study.data is None else study.unlabelled
        return self._on_file(study, sample).with_details(study.details(sample) if sample else {})

    def _on_file(self, study: Study, sample: Sample | None) -> Measurement:
        from pmmlfi.rankers.on_pmml import RankableProgram

        by_feature = self.features or not any(each.is_text for each in study.model.inputs)
        return self._measure(study, RankableProgram(study, sample, self.seed, by_feature), by_feature)

    def _measure(self, study: Study, model: Rankable, by_feature: bool) -> Measurement:
        from pmmlfi.importance.rollup import rollup
        from pmmlfi.rankers.formulas import PaperScores

        fields_of = model.fields_of
        scores = PaperScores(model, getattr(self, "repeats", 1), self.seed, pace=study.pace)
        shares, details = self.shares(scores)
        if by_feature:
            return Measurement(list(map(Measure, fields_of, shares.tolist())), "feature", fields_of, details)
        fields = list(dict.fromkeys(field for own in fields_of.values() for field in own))
        summed = rollup(list(fields_of), fields_of, fields) @ shares
        return Measurement(list(map(Measure, fields, summed.tolist())), details=details)


@dataclass(frozen=True, kw_only=True)
class Correlation(PaperRanker):
    """A feature's absolute correlation with the target."""

    name = "correlation"

    def shares(self, scores: PaperScores) -> tuple[Floats, dict[str, object]]:
        return scores.correlation, {"exact": True}

    def measure(self, study: Study) -> Measurement:
        from pmmlfi.rankers.on_tables import table_correlations

        if study.source is None and not study.network:
            return table_correlations(study)
        return super().measure(study)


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
