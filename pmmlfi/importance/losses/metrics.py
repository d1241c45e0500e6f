"""Which loss to measure a model by, and on which of its results."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.outline import finite_number
from pmmlfi.errors import DataError
from pmmlfi.importance.losses import formulas
from pmmlfi.importance.losses.calibration import Calibration
from pmmlfi.importance.losses.families import Tweedie
from pmmlfi.importance.losses.names import DEFAULT, MetricChoice, standard_name
from pmmlfi.importance.losses.scored import Scored, View

# An updated sum can differ from a recomputed one in the last digit, which must not break a tie.
_AUC_DIGITS = 12


@dataclass(frozen=True, eq=False)
class RowMetric:
    """A mean over rows."""

    name: str
    view: View
    truth: Floats  # [outputs, rows]
    loss: Callable[[Floats, Floats], Floats]


@dataclass(frozen=True, eq=False)
class CalibratedMetric:
    """A mean over rows, of the loss once the predictions are mapped to the target."""

    name: str
    view: View
    truth: Floats
    calibration: Calibration


@dataclass(frozen=True, eq=False)
class PooledMetric:
    """A loss of all rows together, as `formulas` describes."""

    name: str
    view: View
    truth: Floats
    loss: Callable[[Floats, Floats, Floats], Floats]


Metric: TypeAlias = RowMetric | CalibratedMetric | PooledMetric


def choose_metric(scored: Scored, wanted: MetricChoice | None = None) -> Metric:
    """With no target, the model's own unshuffled predictions stand in for it."""
    if callable(wanted):
        return _of_function(scored, wanted)
    name, parameter = standard_name(wanted or DEFAULT)
    if name.endswith("deviance"):
        powers = {"poisson_deviance": "1", "gamma_deviance": "2", "tweedie_deviance": parameter or "1.5"}
        return _deviance(scored, finite_number(powers[name]))
    return _BY_NAME[name](scored, name)


def _default(scored: Scored, _: str) -> Metric:
    if calibrated := scored.calibrated:
        calibration = calibrated.calibration
        name = f"calibrated_{calibration.family.name}"
        return CalibratedMetric(name, calibrated.view, calibration.truth, calibration)
    if scored.truth is not None or (scored.score is None and scored.values is None):
        return _accuracy(scored, "accuracy")
    if scored.score is not None:
        return RowMetric("squared_change", "score", scored.score, formulas.squared_error)
    if scored.link and len(scored.classes) > 2:
        return RowMetric("squared_change", "values", scored.view("values"), _change_in_log_odds)
    return RowMetric("squared_change", "values", scored.view("values"), formulas.squared_error)


def _change_in_log_odds(own: Floats, predicted: Floats) -> Floats:
    return np.asarray(np.log(np.maximum(predicted, 1e-300) / np.maximum(own, 1e-300)).var(axis=0))


def _error(loss: Callable[[Floats, Floats], Floats], scored: Scored, name: str) -> Metric:
    """Of numbers, of probabilities, or of classes as 1 and 0."""
    if scored.labels is None:
        return RowMetric(name, "values", _true_numbers(scored, name), loss)
    if scored.values is not None:
        truth = scored.values if scored.truth is None else _true_classes(scored, name)
        return RowMetric(name, "values", truth, loss)
    return RowMetric(
        name, "labels", _true_classes(scored, name), lambda y, labels: loss(y, scored.one_hot(labels))
    )


def _of_probabilities(scored: Scored, name: str) -> Metric:
    if not scored.gives_probabilities:
        raise _misfit(scored, name, "it gives no probabilities")
    smallest = float(np.finfo(np.float32 if scored.is_float32 else np.float64).eps)  # as scikit-learn clips
    loss = formulas.brier if name == "brier" else partial(formulas.log_loss, smallest=smallest)
    return RowMetric(name, "values", _true_classes(scored, name), loss)


def _r2(scored: Scored, name: str) -> Metric:
    return PooledMetric(name, "values", _true_numbers(scored, name), formulas.unexplained_variance)


def _deviance(scored: Scored, power: float | None) -> Metric:
    if power is None or power < 1:
        raise DataError(
            "Tweedie's power must be a number of 1 or more, as in `metric='tweedie_deviance:1.3'`."
        )
    name = Tweedie(power).name
    truth = _true_numbers(scored, name)
    if truth.min() < 0 or (power >= 2 and not truth.all()):
        raise _misfit(scored, name, f"the target has values {'of 0 or less' if power >= 2 else 'below 0'}")
    if scored.view("values").min() <= 0:
        raise _misfit(scored, name, "it predicts values of 0 or less")
    return RowMetric(name, "values", truth, partial(formulas.deviance, power=power))


def _accuracy(scored: Scored, name: str) -> Metric:
    if scored.labels is not None:
        truth = scored.labels if scored.truth is None else scored.truth[None]
        return RowMetric(name, "labels", truth, formulas.misclassification)
    if not scored.gives_probabilities:
        raise _misfit(scored, name, "it predicts no class")
    truth = _true_classes(scored, name)
    return RowMetric(name, "values", truth, lambda y, shares: formulas.misclassification(y, shares.round()))


def _of_decisions(loss: Callable[[Floats, Floats, Floats], Floats], scored: Scored, name: str) -> Metric:
    view = _accuracy(scored, name).view
    truth = _true_classes(scored, name)
    # F1 is that of the positive class, where there are two.
    counted = [scored.positive] if name == "f1" and len(scored.classes) <= 2 else slice(None)

    def measure(truth: Floats, predicted: Floats, weights: Floats) -> Floats:
        if view == "labels":
            predicted = scored.one_hot(predicted)
        else:
            truth, predicted = (np.vstack([1 - each, each]) for each in (truth, predicted.round()))
        return loss(truth[counted], predicted[counted], weights)

    return PooledMetric(name, view, truth, measure)


def _auc(scored: Scored, name: str) -> Metric:
    truth = _true_classes(scored, name)
    view = _finest_view(scored)
    counted = [scored.positive] if len(truth) == 2 else slice(None)
    # No file says which way points run, so they are taken the way that they do.
    is_undirected = not (scored.classes or scored.gives_probabilities)
    sign = -1 if is_undirected and scored.calibrated and scored.calibrated.calibration.slope < 0 else 1

    def measure(truth: Floats, predicted: Floats, weights: Floats) -> Floats:
        predicted = scored.one_hot(predicted) if view == "labels" else predicted
        scores = predicted if len(predicted) == 1 else predicted[counted]
        return formulas.auc_loss(truth, sign * (scores / size).round(_AUC_DIGITS), weights)

    size = 1.0 if scored.gives_probabilities else float(np.abs(scored.view(view)).max()) or 1.0
    return PooledMetric(name, view, truth[counted], measure)


def _of_function(scored: Scored, function: Callable[..., Any]) -> Metric:
    """Two classes come as 0 and 1 beside the positive one's probability, more as positions beside all."""
    name = f"function:{getattr(function, '__name__', type(function).__name__)}"
    view = _finest_view(scored)
    if scored.labels is None:
        truth = _true_numbers(scored, name)
    else:
        truth = _true_classes(scored, name)[[scored.positive] if len(scored.classes) == 2 else slice(None)]
    is_weighted = bool((scored.weights != 1).any())

    def call(truth: Floats, predicted: Floats, weights: Floats) -> float:
        actual = truth[0] if len(truth) == 1 else truth.argmax(axis=0)
        given = predicted[scored.positive if len(predicted) == 2 else 0] if len(truth) == 1 else predicted.T
        try:
            return float(function(actual, given, **({"sample_weight": weights} if is_weighted else {})))
        except (TypeError, ValueError) as error:
            takes = "y_true, y_pred, sample_weight" if is_weighted else "y_true, y_pred"
            raise DataError(
                f"`metric=` must be a function of ({takes}) that gives a number. For a classifier, y_pred "
                f"holds probabilities or scores. {error}"
            ) from error

    # A score, such as R², is higher for a perfect prediction than for a jumbled one. A loss is lower.
    jumbled = truth[:, np.random.default_rng(0).permutation(len(scored))]
    sign = -1 if call(truth, truth, scored.weights) > call(truth, jumbled, scored.weights) else 1

    def measure(truth: Floats, predicted: Floats, weights: Floats) -> Floats:
        predicted = scored.one_hot(predicted) if view == "labels" else predicted
        found = [call(truth[:, each > 0], predicted[:, each > 0], each[each > 0]) for each in weights]
        return np.array([sign * each for each in found])

    return PooledMetric(name, view, truth, measure)


def _finest_view(scored: Scored) -> View:
    if scored.values is not None:
        return "values"
    return "labels" if scored.score is None else "score"


def _true_numbers(scored: Scored, name: str) -> Floats:
    if scored.labels is not None:
        raise _misfit(scored, name, "it predicts a class")
    return scored.view("values") if scored.truth is None else scored.truth[None]


def _true_classes(scored: Scored, name: str) -> Floats:
    """One-hot; or for a model that gives a number, 1 for the positive class and 0 for the other."""
    if scored.classes:
        return scored.one_hot(scored.view("labels") if scored.truth is None else scored.truth[None])
    if scored.events is None:
        cause = "it predicts an id" if scored.labels is not None else "there is no target of two classes"
        raise _misfit(scored, name, cause)
    return scored.events


def _misfit(scored: Scored, name: str, cause: str) -> DataError:
    return DataError(f"{scored.label}: cannot be measured by {name}, as {cause}. Leave out `metric=`.")


_BY_NAME: dict[str, Callable[[Scored, str], Metric]] = {
    DEFAULT: _default,
    "log_loss": _of_probabilities,
    "brier": _of_probabilities,
    "roc_auc": _auc,
    "accuracy": _accuracy,
    "balanced_accuracy": partial(_of_decisions, formulas.balanced_error),
    "f1": partial(_of_decisions, formulas.f1_loss),
    "squared_error": partial(_error, formulas.squared_error),
    "absolute_error": partial(_error, formulas.absolute_error),
    "r2": _r2,
}
