"""The paper's four rankers, for any model that has what they read: a PMML model or a Keras network."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.errors import DataError
from pmmlfi.importance.losses.metrics import RowMetric
from pmmlfi.importance.pace import Pace
from pmmlfi.importance.shuffling.loop import shuffle_and_score
from pmmlfi.importance.shuffling.protocol import Shuffleable
from pmmlfi.importance.shuffling.shuffles import draw_shuffles
from pmmlfi.importance.shuffling.tasks import Shuffled
from pmmlfi.networks.features import InputWeights
from pmmlfi.networks.matrices import Matrix, means, median_filled, standard_deviations, z_scores

# Inputs count as sharing a scale while their spreads are within this ratio.
_SAME_SCALE = 1.25
_SCALED = (
    "The inputs are on different scales, so each one's weights are multiplied by its standard deviation."
)


class Rankable(Shuffleable, Protocol):
    """An input can be several numbers, as a category is. Each comes with its input's position."""

    @property
    def squared_error(self) -> RowMetric:
        """Against the target; or with none, against the model's own predictions."""

    def numbers(self) -> tuple[Matrix, Ints]: ...

    def input_weights(self) -> tuple[InputWeights, Ints]: ...


@dataclass(frozen=True, eq=False)
class PaperScores:
    """Each ranker's shares, in the order of the model's inputs. What one computes, the hybrid reuses."""

    model: Rankable
    repeats: int = 1
    seed: int = 0
    scaled: bool | None = None  # multiply weights by their input's spread; by default if the spreads differ
    pace: Pace = field(default_factory=Pace)

    @cached_property
    def correlation(self) -> Floats:
        x, owners = self.model.numbers()
        truth = self.model.squared_error.truth.T
        return self._shares(absolute_correlations(x, truth, self.model.scored.weights), owners)

    @cached_property
    def weight(self) -> Floats:
        found, owners = self._input_weights
        spreads = found.spreads if self._is_scaled and found.spreads is not None else 1
        return self._shares(found.lengths * spreads, owners)

    @cached_property
    def perturbation(self) -> Floats:
        """No baseline is subtracted."""
        return normalised(np.maximum(self.shuffled.baseline + self.shuffled.increases.mean(axis=1), 0))

    @cached_property
    def hybrid(self) -> Floats:
        w, p, s = self.weight, self.perturbation, self.correlation
        d = p.std()
        return normalised(w + p * d + s * (1 - d))

    @cached_property
    def shuffled(self) -> Shuffled:
        model = self.model
        # Tuples, as thousands of lists would start a garbage collection, which is slow beside TensorFlow.
        groups = {name: (name,) for name in model.fields_of}
        donors = draw_shuffles(len(model.scored), self.repeats, self.seed)[None]
        return shuffle_and_score(
            model, groups, model.squared_error, donors, self.seed, self.pace, intervals=False
        )

    @property
    def weight_details(self) -> dict[str, object]:
        """What a provenance says of the weights."""
        if (fidelity := self._input_weights[0].fidelity) is None:
            return {"exact": True, "assumed": _SCALED if self._is_scaled else None}
        assumed = (
            "The weights are those of a network that mimics the model, "
            f"with R² = {fidelity:.3f} on held-out rows."
        )
        return {"exact": False, "fidelity": fidelity, "assumed": assumed}

    @cached_property
    def _is_scaled(self) -> bool:
        return _scales_differ(self._input_weights[0]) if self.scaled is None else self.scaled

    @cached_property
    def _input_weights(self) -> tuple[InputWeights, Ints]:
        return self.model.input_weights()

    def _shares(self, scores: Floats, owners: Ints) -> Floats:
        return normalised(np.bincount(owners, scores, len(self.model.fields_of)).astype(np.float64))


def normalised(values: Floats) -> Floats:
    """Shares that sum to 1; equal shares if every value is zero."""
    values = np.asarray(values, dtype=np.float64)
    if not np.isfinite(values).all():
        raise DataError("The importances are not finite: look for NaN or infinity in the weights or data.")
    total = values.sum()
    return np.asarray(values / total) if total else np.ones_like(values) / len(values)


def absolute_correlations(x: Matrix, truth: Floats, weights: Floats) -> Floats:
    """Pearson's |r| of each column with a truth of [rows, outputs], averaged over the outputs that vary.

    A constant column gets 0, and a NaN in x is its column's median.
    """
    varies = standard_deviations(truth, weights) > 0
    if not varies.any():
        return np.zeros(x.shape[1])
    x = median_filled(x)
    spreads = standard_deviations(x, weights)
    if isinstance(x, np.ndarray):
        # A centred truth makes this needless on paper, but it saves the digits of columns far from zero.
        x = x - means(x, weights)
    weighted = z_scores(truth[:, varies], weights) * (weights / weights.sum())[:, None]
    covariances = np.abs(x.T @ weighted).mean(axis=1)
    return np.asarray(np.divide(covariances, spreads, out=np.zeros_like(spreads), where=spreads > 0))


def _scales_differ(inputs: InputWeights) -> bool:
    """Inputs of 0 and 1 go with others that are standardised, or scaled to a range of about 1."""
    if inputs.spreads is None or inputs.is_indicator is None:
        return False
    others = inputs.spreads[~inputs.is_indicator & (inputs.spreads > 0)]
    if not len(others):
        return False
    are_alike = others.max() <= _SAME_SCALE * others.min()
    return bool(not are_alike or (inputs.is_indicator.any() and not 0.2 < others.max() < _SAME_SCALE))
