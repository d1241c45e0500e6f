"""Rows as a model scored them, beside their targets. PMML models and Keras networks both come to this."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, NamedTuple

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.importance.losses.calibration import Calibration
from pmmlfi.importance.losses.families import Binomial, Family, Multinomial, Normal, Tweedie

# Which of a model's results a metric reads.
View = Literal["values", "score", "labels"]

# A float32 probability has nothing to tell beyond this.
_SMALLEST_PROBABILITY = 1e-7
# Twice the log-likelihood that renaming the classes must gain, to be believed.
_EVIDENCE_OF_A_SWAP = 15
# Drawing in far scores must multiply the gain over a constant by this, so that true extremes keep their size.
_GAIN_OF_DRAWING_IN = 1.25
_ROWS_FOR_QUANTILES = 20_000


class Calibrated(NamedTuple):
    view: View
    calibration: Calibration
    # For each of many classes, the position of the model's class that predicts it, if they are swapped.
    predicted_by: Sequence[int] = ()


@dataclass(frozen=True, eq=False)
class Scored:
    """Each result is [outputs, rows], or None if the model does not give it."""

    label: str  # how messages name the model
    weights: Floats
    truth: Floats | None = None  # each row's number, or one of `classes`
    values: Floats | None = None  # the predicted number, or each class's probability
    score: Floats | None = None  # one number before the link; of two classes, the positive one's
    labels: Floats | None = None  # the predicted class
    link: str = ""  # the scale of the model's scores, such as `log-odds` or `log`
    classes: Sequence[float] = ()
    class_names: Sequence[str] = ()
    positive: int = 1  # of two classes
    variance_power: float | None = None
    # False for an output that the user chose, which may well fall as the target rises.
    has_direction: bool = True
    is_float32: bool = False

    def __len__(self) -> int:
        return len(self.weights)

    def view(self, view: View) -> Floats:
        found: Floats | None = getattr(self, view)
        assert found is not None
        return found

    def one_hot(self, labels: Floats) -> Floats:
        """[classes, ...] from [1, ...]."""
        classes = np.reshape(self.classes, (-1, *(1,) * (labels.ndim - 1)))
        return np.where(np.isnan(labels), np.nan, labels == classes)

    @cached_property
    def events(self) -> Floats | None:
        """For a target of two classes, [1, rows] that is 1 for the positive class and 0 for the other."""
        if self.truth is None:
            return None
        if len(self.classes) == 2:
            return np.asarray(self.truth[None] == self.classes[self.positive], dtype=float)
        if self.labels is not None or self.link == "log":  # counts can happen to be only 0 and 1
            return None
        low, high = self.truth.min(), self.truth.max()
        is_two_valued = low < high and ((self.truth == low) | (self.truth == high)).all()
        return np.asarray(self.truth[None] == high, dtype=float) if is_two_valued else None

    @cached_property
    def gives_probabilities(self) -> bool:
        if self.values is None or self.classes:
            return self.values is not None
        is_in_range = self.values.min() >= 0 and self.values.max() <= 1
        return bool(self.events is not None and is_in_range)

    @cached_property
    def smallest_probability(self) -> float:
        """What a probability of 0 counts as. A pure leaf shows only that the class is rare in it."""
        values = self.view("values")
        both = np.concatenate([values, 1 - values]) if len(values) == 1 else values
        return max(float(both.min(where=both > 0, initial=1 / max(len(self), 10))), _SMALLEST_PROBABILITY)

    @cached_property
    def calibrated(self) -> Calibrated | None:
        """The map from the predictions to the target. None with no target, or where the model gives ids."""
        if self.truth is None:
            return None
        if self.events is not None:
            return self._for_two_classes(self.events)
        if len(self.classes) > 2:
            return self._for_many_classes(self.one_hot(self.truth[None]))
        if self.labels is not None:
            return None
        if self.link == "log" and (power := self._deviance_power(self.truth)):
            return self._fit(Tweedie(power), "score", self.truth[None])
        return self._fit(Normal(), "values", self.truth[None])

    def _fit(
        self, family: Family, view: View, truth: Floats, as_scores: Callable[[Floats], Floats] = np.asarray
    ) -> Calibrated:
        """A few far scores, as from a placeholder such as 99999, would decide the slope on their own."""
        predicted = self.view(view)
        plain = Calibration.fit(family, as_scores, predicted, truth, self.weights)
        draw_in = _drawing_in(as_scores(predicted)) if len(truth) == 1 else None
        if draw_in is None:
            return Calibrated(view, plain)
        drawn = Calibration.fit(family, lambda each: draw_in(as_scores(each)), predicted, truth, self.weights)
        plain_gain, drawn_gain = (each.constant_loss - each.loss for each in (plain, drawn))
        return Calibrated(view, drawn if drawn_gain > _GAIN_OF_DRAWING_IN * plain_gain else plain)

    def _for_two_classes(self, events: Floats) -> Calibrated:
        if self.score is not None:
            return self._fit(Binomial(), "score", events)
        if self.values is None:
            return self._fit(
                Binomial(), "labels", events, lambda labels: self.one_hot(labels)[[self.positive]]
            )
        fits = [] if self.classes else [self._fit(Binomial(), "values", events)]
        if self.classes or (self.values.min() >= 0 and self.values.max() <= 1):
            as_log_odds = partial(_log_odds, positive=self.positive, smallest=self.smallest_probability)
            fits.append(self._fit(Binomial(), "values", events, as_log_odds))
        # A number between 0 and 1 may be a probability, or a score that happens to be small.
        return min(fits, key=lambda each: each.calibration.loss)

    def _for_many_classes(self, truth: Floats) -> Calibrated:
        view: View = "labels" if self.values is None else "values"

        def as_scores(predicted: Floats) -> Floats:
            if view == "labels":
                return self.one_hot(predicted)
            return np.asarray(np.log(np.maximum(predicted, self.smallest_probability)))

        as_named = self._fit(Multinomial(), view, truth, as_scores)
        order = _best_order(as_scores(self.view(view)), truth * self.weights)
        if (order == np.arange(len(order))).all():
            return as_named
        swapped = self._fit(Multinomial(), view, truth, lambda predicted: as_scores(predicted)[order])
        gain = 2 * len(self) * (as_named.calibration.loss - swapped.calibration.loss)
        return swapped._replace(predicted_by=order.tolist()) if gain > _EVIDENCE_OF_A_SWAP else as_named

    def _deviance_power(self, truth: Floats) -> float | None:
        """The declared power if the target allows it, else the one that the target's values suggest."""
        if truth.min() < 0 or not truth.any() or self.variance_power == 0:
            return None
        has_zeros = not truth.all()
        if self.variance_power is not None and not (has_zeros and self.variance_power >= 2):
            return float(np.clip(self.variance_power, 1, 2))
        if not has_zeros:
            return 2.0
        # A frequency is a count divided by its weight.
        are_counts = any(
            np.allclose(each, each.round(), rtol=0, atol=0.01) for each in (truth, truth * self.weights)
        )
        return 1.0 if are_counts else 1.5


def _drawing_in(scores: Floats) -> Callable[[Floats], Floats] | None:
    """A map that keeps the middle 90% of scores, and bounds the rest in order. None if no score is far."""
    low, high = np.quantile(scores[0, :: scores.size // _ROWS_FOR_QUANTILES + 1], [0.05, 0.95])
    width = high - low
    if not 0 < 2 * width < max(low - scores.min(), scores.max() - high):
        return None

    def draw_in(scores: Floats) -> Floats:
        middle = np.clip(scores, low, high)
        return np.asarray(middle + (scores - middle) / (1 + np.abs(scores - middle) / width))

    return draw_in


def _log_odds(probabilities: Floats, *, positive: int, smallest: float) -> Floats:
    if len(probabilities) == 1:
        yes, no = probabilities[0], 1 - probabilities[0]
    else:
        yes, no = probabilities[positive], probabilities[1 - positive]
    return np.asarray(np.log(np.maximum(yes, smallest) / np.maximum(no, smallest))[None])


def _best_order(scores: Floats, weighted_truth: Floats) -> Ints:
    """For each class of the data, the model's class whose score rises most with it."""
    order, present = np.arange(len(scores)), np.flatnonzero(weighted_truth.any(axis=1))
    relative = scores[present] - scores[present].mean(axis=0)
    rises = weighted_truth[present] @ (relative - relative.mean(axis=1, keepdims=True)).T
    if (rises.argmax(axis=1) != np.arange(len(present))).any():
        from scipy.optimize import linear_sum_assignment

        order[present] = present[linear_sum_assignment(rises, maximize=True)[1]]
    return order
