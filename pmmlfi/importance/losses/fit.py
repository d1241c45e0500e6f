"""How well a model predicts its target, and whether it does at all."""

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.provenance import Fit
from pmmlfi.importance.losses import formulas
from pmmlfi.importance.losses.metrics import RowMetric, choose_metric
from pmmlfi.importance.losses.scored import Calibrated, Scored

# In standard errors. One or two models in a hundred that have no skill get this far.
_BEYOND_CHANCE = 2.576
# With fewer, even a good model can fail to get that far.
_FEWEST_ROWS, _FEWEST_OF_A_CLASS = 30, 5


@np.errstate(all="ignore")
def fit_of(scored: Scored) -> Fit | None:
    """None where there is no target to compare with."""
    calibrated = scored.calibrated
    if calibrated is None:
        return None
    calibration = calibrated.calibration
    scores = calibration.as_scores(scored.view(calibrated.view))
    evidence = abs(_evidence(scores, calibration.truth, scored.weights))
    if evidence <= _BEYOND_CHANCE and scored.events is None and not scored.classes:
        evidence = evidence_of_sizes(scores[0], calibration.truth[0], scored.weights)
    has_skill = evidence > _BEYOND_CHANCE
    fit = Fit(
        f"calibrated_{calibration.family.name}",
        calibration.loss,
        calibration.constant_loss,
        calibration.loss,
        has_skill=has_skill,
    )
    fit = _with_own_figures(fit, scored, calibrated)
    if not np.ptp(calibration.truth, axis=1).any():
        remark = "All rows have the same target, so they cannot show whether the model has skill."
        return fit._replace(has_skill=False, remark=remark)
    return _with_direction(fit, scored, calibrated) if has_skill else fit._replace(remark=_no_skill(scored))


def _no_skill(scored: Scored) -> str:
    events = scored.events
    is_rare = events is not None and min(events.sum(), (1 - events).sum()) < _FEWEST_OF_A_CLASS
    if len(scored) < _FEWEST_ROWS or is_rare:
        return "The model shows no skill on these rows, but they are too few to tell."
    return "The model has no skill on these rows: it follows the target no better than chance."


def _with_own_figures(fit: Fit, scored: Scored, calibrated: Calibrated) -> Fit:
    """Those of the predictions as they stand, where they are on the target's scale."""
    calibration, weights = calibrated.calibration, scored.weights / scored.weights.sum()
    has_classes = scored.events is not None or bool(scored.classes)
    if has_classes:
        scores = calibration.as_scores(scored.view(calibrated.view))
        if len(scored.classes) > 2:
            scores = scored.one_hot(scored.view("labels")) if scored.values is None else scored.values
        fit = fit._replace(auc=_finite(1 - formulas.auc_loss(calibration.truth, scores, weights[None])[0]))
    else:
        unexplained = formulas.unexplained_variance(calibration.truth, scored.view("values"), weights[None])
        fit = fit._replace(r2=_finite(1 - unexplained[0]))
    if has_classes and not scored.gives_probabilities:
        return fit
    metric = choose_metric(scored, calibration.family.name)
    assert isinstance(metric, RowMetric)
    values = scored.view("values")
    if (loss := _finite(metric.loss(metric.truth, values) @ weights)) is not None:
        fit = fit._replace(metric=metric.name, loss=loss)
    if len(scored.classes) > 2:
        return fit
    predicted = values[scored.positive if scored.classes else 0]
    return fit._replace(predicted=float(predicted @ weights), observed=float(calibration.truth[0] @ weights))


def _with_direction(fit: Fit, scored: Scored, calibrated: Calibrated) -> Fit:
    names = scored.class_names
    if calibrated.predicted_by:
        pairs = [
            f"{names[own]!r} as {names[other]!r}"
            for own, other in enumerate(calibrated.predicted_by)
            if own != other
        ]
        remark = f"The model's classes are swapped: it predicts {', and '.join(pairs)}."
        return fit._replace(is_reversed=True, remark=remark)
    if calibrated.calibration.slope > 0:
        return fit
    if scored.has_direction and (scored.classes or scored.gives_probabilities):
        return fit._replace(
            is_reversed=True, remark="The model runs against its target: its classes are swapped."
        )
    if scored.events is None:
        remark = "The model runs against its target: higher predictions go with lower values."
        return fit._replace(is_reversed=scored.has_direction, remark=remark)
    # No file says which way its points run, so this is no fault.
    assert scored.truth is not None
    lower = repr(names[1 - scored.positive]) if names else f"{scored.truth.min():g}"
    remark = f"The score runs against the target, as a scorecard's points do: it is higher for {lower}."
    return fit._replace(auc=None if fit.auc is None else 1 - fit.auc, remark=remark)


def _evidence(scores: Floats, truth: Floats, weights: Floats) -> float:
    """The rank correlation of scores and target, in standard errors. A few outliers cannot sway ranks."""
    shares = weights / weights.sum()
    if len(scores) > 1:
        scores = scores - scores.mean(axis=0)
    first, second = (np.array([centred_ranks(row, shares) for row in each]) for each in (scores, truth))
    spread = np.sqrt((first**2 @ shares).sum() * (second**2 @ shares).sum())
    if not spread > 1e-12:
        return 0.0
    correlation = np.clip(((first * second) @ shares).sum() / spread, -1 + 1e-15, 1 - 1e-15)
    effective_rows = 1 / (shares @ shares)
    return float(np.arctanh(correlation) * np.sqrt(max(effective_rows - 3, 0)))


def evidence_of_sizes(scores: Floats, amounts: Floats, weights: Floats) -> float:
    """How far the mean amount moves with the scores' ranks, in standard errors.

    Where most amounts are 0, as claims are, their ranks hide a model that predicts the size of the rest.
    """
    shares = weights / weights.sum()
    ranks, excess = centred_ranks(scores, shares), shares * (amounts - amounts @ shares)
    # Each is too small on its own: the first where few scores differ, the second where few amounts are large.
    variance = max(ranks**2 @ excess**2, (ranks**2 @ shares) * (excess @ excess))
    return float(abs(ranks @ excess) / np.sqrt(variance)) if variance > 0 and np.ptp(scores) else 0.0


def centred_ranks(values: Floats, shares: Floats) -> Floats:
    """From -0.5 to 0.5, for rows whose weights sum to 1. Equal values have the same rank."""
    position = np.unique(values, return_inverse=True)[1]
    at_value = np.bincount(position, shares)
    return np.asarray((at_value.cumsum() - at_value / 2 - 0.5)[position])


def _finite(value: float | np.floating | Floats) -> float | None:
    return float(value) if np.isfinite(value) else None
