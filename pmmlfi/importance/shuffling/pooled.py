"""Shuffling under a loss that needs all rows at once, such as ROC AUC."""

from collections.abc import Sequence

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.errors import note
from pmmlfi.importance.losses.metrics import PooledMetric
from pmmlfi.importance.pace import Pace
from pmmlfi.importance.shuffling.intervals import deal_folds, without_double_count
from pmmlfi.importance.shuffling.protocol import Shuffleable, TrialBlock
from pmmlfi.importance.shuffling.tasks import Shuffled, Task, each_task
from pmmlfi.threads import in_threads

_PREDICTIONS_AT_ONCE = 2**24
# The loss is computed anew without each fold, so there are few.
_FOLDS = 20
# So many predictions take about half a minute to compare.
_PREDICTIONS_WORTH_A_NOTE = 10**8


def pooled(
    model: Shuffleable,
    groups: Sequence[Sequence[str]],
    metric: PooledMetric,
    donors: Ints,
    seed: int,
    pace: Pace,
) -> tuple[Shuffled, Floats]:
    """A fold's influence is found by leaving out every trial that it has a part in."""
    own, (_, repeats, rows) = model.scored.view(metric.view), donors.shape
    if len(groups) * repeats * own.size > _PREDICTIONS_WORTH_A_NOTE:
        note(
            f"{model.scored.label}: {metric.name} is computed anew for {len(groups) * repeats:,} shuffles of "
            f"{rows:,} rows, which can take minutes. Leave out `metric=` for a much faster loss."
        )
    fold_of, folds = deal_folds(rows, _FOLDS, seed), min(rows, _FOLDS)
    left_out = np.arange(-1, folds)[:, None]  # the first sample has all rows
    of_scored = model.scored.weights * (fold_of != left_out)
    increases, lost = np.zeros((len(groups), repeats, folds + 1)), np.zeros((len(groups), repeats))
    size = max(1, _PREDICTIONS_AT_ONCE // own.size) if len(donors) == 1 else 1
    batches = [(first, repeat) for first in range(0, len(groups), size) for repeat in range(repeats)]

    for part, (first, repeat) in enumerate(batches):
        batch, shuffle = slice(first, first + size), donors[first if len(donors) > 1 else 0, repeat]
        own_pace = pace.part(part, len(batches))
        unshuffled, varied = _all_predictions(model, groups[batch], metric, shuffle, own_pace)
        comparison = _Comparison(metric, unshuffled, of_scored * (fold_of[shuffle] != left_out))
        increases[batch, repeat] = list(in_threads(comparison.increases, list(varied), pace.jobs))
        lost[batch, repeat] = (~np.isfinite(varied).all(axis=1)).sum(axis=1)

    without_fold = increases[..., 1:].mean(axis=1)
    influences = (without_fold.mean(axis=1, keepdims=True) - without_fold) * (1 - 1 / folds) ** 2
    baseline = float(_Comparison(metric, own, of_scored[:1]).own_losses[0])
    return Shuffled(baseline, increases[..., 0], without_double_count(influences, increases[..., 0])), lost


class _Comparison:
    """A pooled loss against its unshuffled value, on each of some samples of the rows."""

    @np.errstate(all="ignore")
    def __init__(self, metric: PooledMetric, own: Floats, weights: Floats) -> None:
        self.metric, self.own, self.weights = metric, own, weights
        self.own_losses = metric.loss(metric.truth, own, weights)

    @np.errstate(all="ignore")
    def increases(self, predicted: Floats) -> Floats:
        if not (is_kept := np.isfinite(predicted).all(axis=0)).all():
            narrowed = _Comparison(self.metric, self.own, self.weights * is_kept)
            return narrowed.increases(np.where(is_kept, predicted, self.own))
        if np.array_equal(predicted, self.own):
            return self.own_losses * 0
        return self.metric.loss(self.metric.truth, predicted, self.weights) - self.own_losses


def _all_predictions(
    model: Shuffleable, groups: Sequence[Sequence[str]], metric: PooledMetric, shuffle: Ints, pace: Pace
) -> tuple[Floats, Floats]:
    """The engine's own [outputs, rows], and [groups, outputs, rows] under one shuffle."""
    engine, own = model.engine(metric.view, groups, 1), np.empty_like(model.scored.view(metric.view))
    varied = np.empty((len(own), len(groups), own.shape[1]))

    def fill(task: Task) -> None:
        own[:, task.rows], trials = engine.vary(task.rows, shuffle[None, None, task.rows])
        chunk = varied[:, :, task.rows]
        chunk[...] = own[:, None, task.rows]
        for each in trials:
            if isinstance(each, TrialBlock):
                chunk[:, each.groups] = each.predicted[:, :, 0]
            else:
                chunk[:, each.groups, each.rows] = each.predicted

    list(each_task(engine, 1, fill, pace))
    return own, varied.swapaxes(0, 1)
