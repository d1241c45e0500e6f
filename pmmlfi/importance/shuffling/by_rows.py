"""Shuffling under a loss that is a mean over rows, so that each chunk of rows can be added up alone."""

from collections.abc import Sequence

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.importance.losses.metrics import CalibratedMetric, RowMetric
from pmmlfi.importance.pace import Pace
from pmmlfi.importance.shuffling.intervals import deal_folds, without_double_count
from pmmlfi.importance.shuffling.protocol import Shuffleable, Trials
from pmmlfi.importance.shuffling.tasks import REPEATS_AT_ONCE, Shuffled, Task, each_task

# Each task keeps a sum for every group and fold, so very many groups get fewer folds.
_FOLDS, _MANY_GROUPS, _FOLDS_OF_MANY = 256, 2000, 64


class _Tally:
    """Weighted sums of how much the rows' losses grew."""

    def __init__(self, groups: int, repeats: int, folds: int) -> None:
        self.own_loss = 0.0
        self.by_repeat, self.lost_weight, self.lost_rows = np.zeros((3, groups, repeats))
        self.by_fold = np.zeros((groups, folds))  # each increase counts for its row's fold and its donor's
        self.by_slope = np.zeros((groups, 1))  # their derivatives by the calibration's slope

    def add(self, other: "_Tally", repeats: slice) -> None:
        self.own_loss += 0 if repeats.start else other.own_loss
        self.by_repeat[:, repeats] += other.by_repeat
        self.lost_weight[:, repeats] += other.lost_weight
        self.lost_rows[:, repeats] += other.lost_rows
        self.by_fold += other.by_fold
        self.by_slope += other.by_slope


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
    fold_of = deal_folds(rows, folds, seed)
    tallied_folds = folds if intervals else 0
    engine = model.engine(metric.view, groups, min(repeats, REPEATS_AT_ONCE))

    def work(task: Task) -> tuple[_Tally, slice]:
        own_donors = donors[:, task.repeats, task.rows]
        tally = _Tally(len(groups), own_donors.shape[1], tallied_folds)
        own, trials = engine.vary(task.rows, own_donors)
        chunk = _Chunk(metric, task.rows, own, weights[task.rows], fold_of[task.rows], fold_of[own_donors])
        tally.own_loss = float(chunk.own_losses @ chunk.weights)
        for each in trials:
            chunk.count(each, tally)
        return tally, task.repeats

    total = _Tally(len(groups), repeats, tallied_folds)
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
        influences += total.by_slope * np.bincount(fold_of, metric.calibration.slope_influences)
    influences = without_double_count(influences / (repeats * weight), increases)
    return Shuffled(total.own_loss / weight, increases, influences), total.lost_rows


class _Chunk:
    """Some rows with their own losses, to compare their trials with."""

    def __init__(
        self,
        metric: RowMetric | CalibratedMetric,
        rows: slice,
        own: Floats,
        weights: Floats,
        folds: Ints,
        donor_folds: Ints,
    ) -> None:
        self.metric, self.truth = metric, metric.truth[:, rows]
        self.weights, self.folds, self.donor_folds = weights, folds, donor_folds
        self.own_losses, self.own_by_slope = self._losses(self.truth, own)

    @np.errstate(all="ignore")
    def count(self, trials: Trials, tally: _Tally) -> None:
        groups, repeats, rows, predicted = trials
        weights = self.weights[rows]
        increases, by_slope = self._losses(self.truth[:, rows], predicted)
        increases -= self.own_losses[rows]
        increases *= weights
        if by_slope is not None and self.own_by_slope is not None:
            by_slope -= self.own_by_slope[rows]
            by_slope *= weights
        if not np.isfinite(increases.sum()):
            is_lost = ~np.isfinite(increases)
            for each in (increases,) if by_slope is None else (increases, by_slope):
                each[is_lost] = 0
            _add_at(tally.lost_rows, groups, repeats, is_lost)
            _add_at(tally.lost_weight, groups, repeats, is_lost * weights)
        _add_at(tally.by_repeat, groups, repeats, increases)
        if not tally.by_fold.size:
            return
        _add_at(tally.by_fold, groups, self.folds[rows], increases)
        whose = groups if len(self.donor_folds) > 1 else 0
        _add_at(tally.by_fold, groups, self.donor_folds[whose, repeats, rows], increases)
        if by_slope is not None:
            _add_at(tally.by_slope, groups, 0, by_slope)

    @np.errstate(all="ignore")
    def _losses(self, truth: Floats, predicted: Floats) -> tuple[Floats, Floats | None]:
        if isinstance(self.metric, CalibratedMetric):
            return self.metric.calibration.losses(truth, predicted)
        return self.metric.loss(truth, predicted), None


def _add_at(totals: Floats, rows: Ints, columns: Ints | int, values: np.ndarray) -> None:
    """totals[rows, columns] += values, where the indices broadcast to the values, and may repeat."""
    shape = np.broadcast_shapes(rows.shape, np.shape(columns))
    same_cell = tuple(axis for axis, size in enumerate(shape) if size < values.shape[axis])
    summed = values.sum(axis=same_cell, dtype=float) if same_cell else values.astype(float, copy=False)
    if rows.size * np.size(columns) == summed.size > rows.size * totals.shape[1] and rows.size == len(summed):
        rows = rows.reshape(-1, 1)
        summed = _summed_by_column(np.ravel(columns), summed.reshape(len(rows), -1), totals.shape[1])
        columns = np.arange(totals.shape[1])
    np.add.at(totals.reshape(-1), (rows * totals.shape[1] + columns).ravel(), summed.ravel())


def _summed_by_column(columns: Ints, values: Floats, count: int) -> Floats:
    """[rows, count] from values that each go to a column. Unlike `add.at`, this lets other threads run."""
    sizes = np.bincount(columns, minlength=count)
    is_used = np.arange(sizes.max()) < sizes[:, None]
    positions = np.zeros(is_used.shape, np.intp)
    positions[is_used] = np.argsort(columns.astype(np.uint16), kind="stable")
    return np.asarray(np.einsum("rcp,cp->rc", values.take(positions, axis=1, mode="clip"), is_used * 1.0))
