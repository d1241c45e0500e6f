"""Shuffling under a loss that is a mean over rows, so that each chunk of rows can be added up alone."""

from collections.abc import Sequence

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.importance.losses.metrics import CalibratedMetric, RowMetric
from pmmlfi.importance.pace import Pace
from pmmlfi.importance.shuffling.intervals import deal_folds, without_double_count
from pmmlfi.importance.shuffling.protocol import Shuffleable, TrialBlock
from pmmlfi.importance.shuffling.tally import LossTally, TrialCounter
from pmmlfi.importance.shuffling.tasks import REPEATS_AT_ONCE, Shuffled, Task, each_task

# Each task keeps a sum for every group and fold, so very many groups get fewer folds.
_FOLDS, _MANY_GROUPS, _FOLDS_OF_MANY = 256, 2000, 64


def by_rows(
    model: Shuffleable,
    groups: Sequence[Sequence[str]],
    metric: RowMetric | CalibratedMetric,
    donors: Ints,
    seed: int,
    pace: Pace,
    *,
    intervals: bool = True,
) -> tuple[Shuffled, Floats]:
    """Also gives the rows that each of the [groups, repeats] left unscorable."""
    weights, (_, repeats, rows) = model.scored.weights, donors.shape
    folds = min(rows, _FOLDS_OF_MANY if len(groups) > _MANY_GROUPS else _FOLDS)
    fold_of = deal_folds(rows, folds, seed).astype(np.uint8)  # NumPy sorts bytes by radix
    tallied_folds = folds if intervals else 0
    engine = model.engine(metric.view, groups, min(repeats, REPEATS_AT_ONCE))

    def work(task: Task) -> tuple[LossTally, slice]:
        own_donors = donors[:, task.repeats, task.rows]
        tally = LossTally(len(groups), own_donors.shape[1], tallied_folds)
        own, trials = engine.vary(task.rows, own_donors)
        own_folds, donor_folds = fold_of[task.rows], fold_of[own_donors]
        counter = TrialCounter(tally, metric, task.rows, own, weights[task.rows], own_folds, donor_folds)
        for each in trials:
            if isinstance(each, TrialBlock):
                counter.add_block(each)
            else:
                counter.add_list(each)
        return tally, task.repeats

    total = LossTally(len(groups), repeats, tallied_folds)
    for tally, span in each_task(engine, repeats, work, pace):
        total.add(tally, span)

    weight = weights.sum()
    with np.errstate(all="ignore"):
        increases = np.where(total.lost_rows < rows, total.by_repeat / (weight - total.lost_weight), np.nan)
    if not intervals:
        return Shuffled(total.own_loss / weight, increases, total.by_fold), total.lost_rows
    fold_weights = repeats * np.bincount(fold_of, weights) + np.array(
        [sum(np.bincount(fold_of[shuffle], weights, folds) for shuffle in each) for each in donors]
    )
    expected = total.by_fold.sum(axis=1, keepdims=True) * fold_weights / (2 * repeats * weight)
    influences = total.by_fold - expected
    if isinstance(metric, CalibratedMetric):  # the rows also moved the slope
        influences += total.by_slope[:, None] * np.bincount(fold_of, metric.calibration.slope_influences)
    influences = without_double_count(influences / (repeats * weight), increases)
    return Shuffled(total.own_loss / weight, increases, influences), total.lost_rows
