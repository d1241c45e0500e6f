"""Losses, lower being better.

`truth` is [rows, outputs], one-hot for classes. `predicted` is [..., rows, outputs], so that many
shuffles are measured in one call. A row with no prediction (NaN) has no loss (NaN).
"""

import numpy as np

from pmmlfi.arrays import Floats

# Where scikit-learn clips probabilities, so that one confident miss is costly but finite.
SMALLEST_PROBABILITY = float(np.finfo(np.float64).eps)


def squared_error(truth: Floats, predicted: Floats) -> Floats:
    errors = predicted - truth
    return np.asarray(np.einsum("...k,...k->...", errors, errors) / truth.shape[-1])


def absolute_error(truth: Floats, predicted: Floats) -> Floats:
    return np.asarray(np.abs(predicted - truth).mean(axis=-1))


def log_loss(truth: Floats, predicted: Floats, smallest: float = SMALLEST_PROBABILITY) -> Floats:
    of_true_class = np.einsum("...nk,nk->...n", predicted, truth)
    return np.asarray(-np.log(np.clip(of_true_class, smallest, 1 - smallest)))


def misclassification(truth: Floats, predicted: Floats) -> Floats:
    """1 - accuracy. Here both hold one output: the class."""
    return np.where(np.isnan(predicted), np.nan, predicted != truth)[..., 0]


def auc_loss(truth: Floats, predicted: Floats, weights: Floats) -> float:
    """1 - ROC AUC of one set of predictions: the mean over the classes present, each against the rest."""
    areas = []
    for is_class, scores in zip(truth.T, predicted.T, strict=True):
        _, rank = np.unique(scores, return_inverse=True)
        positives = np.bincount(rank, weights * is_class)
        negatives = np.bincount(rank, weights * (1 - is_class))
        if pairs := positives.sum() * negatives.sum():
            areas.append(positives @ (np.cumsum(negatives) - negatives / 2) / pairs)
    return 1 - float(np.mean(areas)) if areas else np.nan
