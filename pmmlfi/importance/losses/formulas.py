"""Losses, lower being better. The first axis of `truth` and `predicted` is the outputs, or the classes.

A loss of rows takes predictions of any further shape, so that many shuffles are measured in one call, and
gives NaN where there is no prediction. A pooled loss is no mean over rows. It takes [outputs, rows], and
[samples, rows] of weights, and gives one loss for each sample.
"""

import numpy as np

from pmmlfi.arrays import Floats


def squared_error(truth: Floats, predicted: Floats) -> Floats:
    errors = predicted - truth
    return _mean_of_outputs(np.square(errors, out=errors))


def absolute_error(truth: Floats, predicted: Floats) -> Floats:
    return _mean_of_outputs(np.abs(predicted - truth))


def brier(truth: Floats, predicted: Floats) -> Floats:
    """As in scikit-learn: of two classes the squared error of one, and of more the sum over all."""
    return squared_error(truth, predicted) * (len(truth) if len(truth) > 2 else 1)


def log_loss(truth: Floats, predicted: Floats, smallest: float) -> Floats:
    """One output is the probability of a 1."""
    if len(truth) == 1:
        of_true_class = np.where(truth[0], predicted[0], 1 - predicted[0])
    else:
        of_true_class = (predicted * truth).sum(axis=0)
    return np.asarray(-np.log(np.clip(of_true_class, smallest, 1 - smallest)))


def misclassification(truth: Floats, predicted: Floats) -> Floats:
    """1 - accuracy. Both hold one output: the class."""
    return np.where(np.isnan(predicted[0]), np.nan, predicted[0] != truth[0])


def deviance(truth: Floats, predicted: Floats, power: float) -> Floats:
    """Tweedie's, which is Poisson's at power 1 and the gamma distribution's at 2."""
    actual, mean = truth[0], np.where(predicted[0] > 0, predicted[0], np.nan)
    if power == 1:
        half = actual * np.log(np.where(actual > 0, actual, 1) / mean) - actual + mean
    elif power == 2:
        half = np.log(mean / actual) + actual / mean - 1
    else:
        own = actual ** (2 - power) / ((1 - power) * (2 - power))
        half = own + mean ** (1 - power) * (mean / (2 - power) - actual / (1 - power))
    return np.asarray(2 * half)


def unexplained_variance(truth: Floats, predicted: Floats, weights: Floats) -> Floats:
    """1 - R²."""
    centred = truth[0] - truth[0].mean()
    variation = weights @ centred**2 - (weights @ centred) ** 2 / weights.sum(axis=1)
    return np.asarray(weights @ squared_error(truth, predicted) / variation)


def auc_loss(truth: Floats, predicted: Floats, weights: Floats) -> Floats:
    """1 - ROC AUC: the mean over the classes that are present, each against the rest."""
    areas = []
    for is_class, scores in zip(truth, predicted, strict=True):
        order = np.argsort(scores)
        first_of_tie = np.flatnonzero(np.diff(scores[order], prepend=-np.inf))
        ordered = weights[:, order]
        positives = np.add.reduceat(ordered * is_class[order], first_of_tie, axis=1)
        negatives = np.add.reduceat(ordered * (1 - is_class[order]), first_of_tie, axis=1)
        beaten = negatives.cumsum(axis=1) - negatives / 2
        areas.append((positives * beaten).sum(axis=1) / (positives.sum(axis=1) * negatives.sum(axis=1)))
    return 1 - _mean_of_defined(np.array(areas))


def balanced_error(truth: Floats, predicted: Floats, weights: Floats) -> Floats:
    """1 - balanced accuracy. Both are one-hot."""
    return 1 - _mean_of_defined((truth * predicted) @ weights.T / (truth @ weights.T))


def f1_loss(truth: Floats, predicted: Floats, weights: Floats) -> Floats:
    """1 - F1, averaged over the classes. Both are one-hot."""
    return 1 - _mean_of_defined(2 * (truth * predicted) @ weights.T / ((truth + predicted) @ weights.T))


def _mean_of_outputs(losses: Floats) -> Floats:
    return np.asarray(losses[0] if len(losses) == 1 else losses.mean(axis=0))


def _mean_of_defined(by_class: Floats) -> Floats:
    is_defined = np.isfinite(by_class)
    return np.asarray(np.where(is_defined, by_class, 0).sum(axis=0) / is_defined.sum(axis=0))
