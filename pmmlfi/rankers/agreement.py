"""Whether a network is given the columns that it was trained on. Only its predictions can tell."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.errors import DataError, listing, note
from pmmlfi.importance.losses.fit import fit_of
from pmmlfi.networks.matrices import dense, means, z_scores
from pmmlfi.networks.sample import NetworkSample

# In R². Scaled columns must suit a network this much better, for it to have been trained on them.
_CLEARLY_BETTER = 0.05
# Class weights shift a network's scores. Below this slope, no shift would make them beat a constant.
_LEAST_SLOPE = 0.5


@np.errstate(all="ignore")
def agreement(outputs: Floats, others: Floats) -> float:
    """The mean, over a network's outputs, of each one's closest correlation with one of the others."""
    known = np.isfinite(others).all(axis=1)
    if known.sum() < 2:
        return 0.0
    correlations = z_scores(outputs[known]).T @ z_scores(others[known]) / known.sum()
    return float(correlations.max(axis=1).mean())


def in_the_networks_class_order(sample: NetworkSample) -> NetworkSample:
    """A network does not name its classes. Sorted order is a guess, which the rows can correct."""
    scored, names = sample.scored, sample.classes
    are_words = bool(names) and isinstance(names[0], str)
    if not (are_words and scored.classes and scored.calibrated) or sample.truth is None:
        return sample
    if len(names) == 2 and scored.calibrated.calibration.slope < 0:
        order, truth = [1, 0], 1 - sample.truth
    elif scored.calibrated.predicted_by:
        order = np.argsort(scored.calibrated.predicted_by).tolist()
        truth = sample.truth[:, order]
    else:
        return sample
    reordered = replace(sample, truth=truth, classes=[names[at] for at in order])
    if _explained(reordered) <= 0:
        return sample
    note(f"{sample.label}: its predictions show its classes to be in the order {listing(reordered.classes)}.")
    return reordered


def check_fits(sample: NetworkSample, *, is_order_assumed: bool) -> None:
    """Refuse a network that fits its target badly on these columns, or far better on scaled ones."""
    explained, given = _explained(sample), listing(sample.columns.names, 4)
    if (if_scaled := _explained_if_scaled(sample)) > max(explained, 0) + _CLEARLY_BETTER:
        raise DataError(
            f"{sample.label}: seems to have been trained on scaled columns. Its R² is {explained:.2f} on "
            f"{given} as they are, and {if_scaled:.2f} once they are scaled. Give it the scaled rows, or "
            "put a Normalization layer in front of it."
        )
    fit, calibrated = fit_of(sample.scored), sample.scored.calibrated
    slope = calibrated.calibration.slope if calibrated else 0
    is_only_shifted = fit and fit.has_skill and slope >= _LEAST_SLOPE
    if explained <= 0 and (is_order_assumed or not is_only_shifted):
        hint = "Check the target, and the order of"
        if is_order_assumed:
            hint = "Name its columns, in its order, with"
        raise DataError(
            f"{sample.label}: predicts the target worse than a constant does (R² = {explained:.2f}), so "
            f"{given} may not be the columns that it was trained on. {hint} `names=`."
        )


def _explained(sample: NetworkSample) -> float:
    error = sample.squared_error
    constant = means(error.truth.T, sample.weights)[:, None]
    own, of_constant = (
        error.loss(error.truth, each) @ sample.weights for each in (sample.scored.view("values"), constant)
    )
    return float(1 - own / of_constant) if of_constant else 0.0


def _explained_if_scaled(sample: NetworkSample) -> float:
    """The better of z-scores and a range from 0 to 1."""
    columns, best = sample.columns, -np.inf
    positions = [at for feed in sample.forward.feeds if "float" in feed.dtype for at in feed.columns]
    x = dense(columns.matrix[:, positions]).astype(np.float64)
    for scaled in z_scores(x), (x - x.min(axis=0)) / np.maximum(np.ptp(x, axis=0), np.finfo(float).tiny):
        matrix = dense(columns.matrix).copy()
        matrix[:, positions] = scaled
        with suppress(DataError):  # codes for an embedding cannot be scaled
            best = max(best, _explained(replace(sample, columns=replace(columns, matrix=matrix))))
    return best
