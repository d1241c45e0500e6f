"""The four rankers of Heaton et al. (2017)."""

from dataclasses import dataclass

from pmmlfi.importance.measurement import Measurement
from pmmlfi.importance.study import Study
from pmmlfi.methods.base import Method
from pmmlfi.methods.settings import COUNT, SEED, setting


@dataclass(frozen=True, kw_only=True)
class PaperRanker(Method):
    ignores_unused = False
    ranks_networks = True
    takes_weights = False

    seed: int = setting(0, SEED)

    def measure(self, study: Study) -> Measurement:
        from pmmlfi.rankers.on_pmml import rank_model
        from pmmlfi.rankers.on_tables import rank_network

        rank = rank_network if study.network or study.source is None else rank_model
        return rank(self.name, study, getattr(self, "repeats", 1), self.seed)


@dataclass(frozen=True, kw_only=True)
class Correlation(PaperRanker):
    """A feature's absolute correlation with the target."""

    name = "correlation"


@dataclass(frozen=True, kw_only=True)
class Weight(PaperRanker):
    """The length of an input's weights in a network's first layer."""

    name = "weight"


@dataclass(frozen=True, kw_only=True)
class Perturbation(PaperRanker):
    """The squared error with a feature shuffled."""

    name = "perturbation"

    repeats: int = setting(1, COUNT)


@dataclass(frozen=True, kw_only=True)
class Hybrid(Perturbation):
    """A blend of weight, perturbation and correlation."""

    name = "hybrid"
