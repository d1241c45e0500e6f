"""The arithmetic of combining segments. Values are [outputs, rows]: a number, or a share for each class."""

from collections.abc import Callable, Sequence

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.scoring.faults import carry, masked

RANKS = ("median", "weightedMedian", "max")


def add(*values: Floats, weights: Sequence[float]) -> Floats:
    total = np.zeros(values[0].shape)
    for each, weight in zip(values, weights, strict=True):
        total += each * weight
    return total


def divided(values: Floats, *, by: float) -> Floats:
    return values / by


def untied(scores: Floats, *columns: Floats, precedence: Callable[..., Floats]) -> Floats:
    is_best = scores == scores.max(axis=0)
    is_tied, scores = is_best.sum(axis=0) > 1, scores.copy()
    if is_tied.any():
        earliness = np.nan_to_num(precedence(*(column[..., is_tied] for column in columns)))
        scores[:, is_tied] = np.where(is_best[:, is_tied], earliness, -1)
    return scores


def by_first_vote(*votes: Floats) -> Floats:
    return np.asarray(-np.argmax(np.equal(votes, 1), axis=0) + len(votes), dtype=np.float64)


def tallied(values: Floats, weight: Floats) -> Floats:
    """Weighted values, then the weight if they are known, then the weight if they are missing."""
    is_known = ~np.isnan(values).any(axis=0)
    parts = np.vstack([np.where(is_known, values, 0), is_known, ~is_known]) * weight
    return np.where(weight == 0, 0, carry(parts, [values]))


def gather(*columns: Floats, method: str) -> Floats:
    """As `tallied`, over all segments. The columns are each segment's weight, then each one's values."""
    weights, values = np.array(columns[: len(columns) // 2]), columns[len(columns) // 2 :]
    totals = sum(map(tallied, values, weights), np.zeros(1))
    if method in RANKS:
        ranked = np.where(weights[:, None] == 0, np.nan, values)
        is_weighted = method == "weightedMedian"
        totals[:-2] = _weighted_median(ranked, weights) if is_weighted else _deciding(ranked, method)
    return np.asarray(totals)


def _deciding(values: Floats, method: str) -> Floats:
    """The median or maximum over segments. For classes, the probabilities of the segments that decide it."""
    has_none = np.isnan(values).all(axis=0)
    of_known = np.nanmedian if method == "median" else np.nanmax
    statistic = np.where(has_none, np.nan, of_known(np.where(has_none, 0, values), axis=0))
    if values.shape[1] == 1:
        return np.asarray(statistic)
    winner = np.nan_to_num(statistic).argmax(axis=0)[None]
    of_winner = np.take_along_axis(values, winner[None], axis=1)[:, 0]
    if method == "max":
        decides = of_winner == np.take_along_axis(statistic, winner, axis=0)
    else:
        place = of_winner.argsort(axis=0, kind="stable").argsort(axis=0)
        decides = np.abs(place - ((~np.isnan(of_winner)).sum(axis=0) - 1) / 2) <= 0.5
    return np.asarray(np.where(decides[:, None], values, 0).sum(axis=0) / decides.sum(axis=0))


def _weighted_median(values: Floats, weights: Floats) -> Floats:
    """The first value at which the weights reach half of their total, as scikit-learn's AdaBoost takes."""
    order = values[:, 0].argsort(axis=0, kind="stable")
    ordered = np.take_along_axis(values[:, 0], order, axis=0)
    reached = (np.take_along_axis(weights, order, axis=0) * ~np.isnan(ordered)).cumsum(axis=0)
    return np.take_along_axis(ordered, (reached >= reached[-1] / 2).argmax(axis=0)[None], axis=0)


def conclude(totals: Floats, *, threshold: float, divides: bool, missing_votes: bool) -> Floats:
    values, known, missing = totals[:-2], totals[-2], totals[-1]
    # Sums that were updated rather than recomputed can miss zero by a rounding error.
    has_none = (known <= 1e-12 * missing) | (missing > (threshold + 1e-12) * (known + missing))
    if missing_votes:
        has_none |= missing > values.max(axis=0)
    return masked(values / known if divides else values, np.where(has_none, np.nan, 0))
