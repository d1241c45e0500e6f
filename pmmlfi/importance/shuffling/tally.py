"""Adding up how much the rows' losses grew: by shuffle for the importance, and by fold for its interval."""

from functools import cached_property

import numpy as np

from pmmlfi.arrays import Bools, Floats, Ints
from pmmlfi.importance.losses.metrics import CalibratedMetric, RowMetric
from pmmlfi.importance.shuffling.protocol import TrialBlock, Trials


class LossTally:
    """Weighted sums of the increases. With no folds, it keeps none of those that only intervals need."""

    def __init__(self, groups: int, repeats: int, folds: int) -> None:
        self.own_loss = 0.0
        self.by_repeat, self.lost_weight, self.lost_rows = np.zeros((3, groups, repeats))
        self.by_fold = np.zeros((groups, folds))  # each increase counts for its row's fold and its donor's
        self.by_slope = np.zeros(groups)  # their derivatives by the calibration's slope

    def add(self, other: "LossTally", repeats: slice) -> None:
        self.own_loss += 0 if repeats.start else other.own_loss
        self.by_repeat[:, repeats] += other.by_repeat
        self.lost_weight[:, repeats] += other.lost_weight
        self.lost_rows[:, repeats] += other.lost_rows
        self.by_fold += other.by_fold
        self.by_slope += other.by_slope


class TrialCounter:
    """Compares a chunk's trials with its rows' own losses, and adds the increases to a tally.

    `donor_folds` is [groups, repeats, rows], or [1, repeats, rows] where all groups have the same donors.
    """

    def __init__(
        self,
        tally: LossTally,
        metric: RowMetric | CalibratedMetric,
        rows: slice,
        own: Floats,
        weights: Floats,
        folds: Ints,
        donor_folds: Ints,
    ) -> None:
        self._tally, self._metric, self._truth = tally, metric, metric.truth[:, rows]
        self._weights, self._folds, self._donor_folds = weights, folds, donor_folds
        self._fold_count = tally.by_fold.shape[1]
        self._own_losses, self._own_by_slope = self._losses(self._truth, own)
        tally.own_loss = float(self._own_losses @ weights)

    def add_list(self, trials: Trials) -> None:
        tally, (groups, repeats, rows, predicted) = self._tally, trials
        weights, shuffles = self._weights[rows], (groups, repeats)
        increases, by_slope, is_lost = self._increases(self._truth[:, rows], predicted, rows)
        increases *= weights
        if is_lost is not None:
            _add_at(tally.lost_rows, *shuffles, is_lost * 1.0)
            _add_at(tally.lost_weight, *shuffles, is_lost * weights)
        _add_at(tally.by_repeat, *shuffles, increases)
        if self._fold_count:
            whose = groups if len(self._donor_folds) > 1 else 0
            _add_at(tally.by_fold, groups, self._folds[rows], increases)
            _add_at(tally.by_fold, groups, self._donor_folds[whose, repeats, rows], increases)
            if by_slope is not None:
                np.add.at(tally.by_slope, groups, by_slope * weights)

    def add_block(self, trials: TrialBlock) -> None:
        tally, (groups, predicted) = self._tally, trials
        increases, by_slope, is_lost = self._increases(self._truth[:, None, None], predicted, slice(None))
        if is_lost is not None:
            tally.lost_rows[groups] += is_lost.sum(axis=2)
            tally.lost_weight[groups] += self._weighted_sums(is_lost)
        tally.by_repeat[groups] += self._weighted_sums(increases)
        if self._fold_count:
            by_own_fold = self._own_fold_sums.of(increases.sum(axis=1))
            tally.by_fold[groups] += by_own_fold + self._by_donor_fold(groups, increases)
            if by_slope is not None:
                tally.by_slope[groups] += self._weighted_sums(by_slope).sum(axis=1)

    @np.errstate(all="ignore")
    def _increases(
        self, truth: Floats, predicted: Floats, rows: Ints | slice
    ) -> tuple[Floats, Floats | None, Bools | None]:
        """Those of the losses, and of their derivatives by the slope; and which trials have none, if any."""
        increases, by_slope = self._losses(truth, predicted)
        increases -= self._own_losses[rows]
        if by_slope is not None and self._own_by_slope is not None:
            by_slope -= self._own_by_slope[rows]
        if np.isfinite(increases.sum()):
            return increases, by_slope, None
        is_lost = ~np.isfinite(increases)
        for each in (increases,) if by_slope is None else (increases, by_slope):
            each[is_lost] = 0
        return increases, by_slope, is_lost

    @np.errstate(all="ignore")
    def _losses(self, truth: Floats, predicted: Floats) -> tuple[Floats, Floats | None]:
        if isinstance(self._metric, CalibratedMetric):
            return self._metric.calibration.losses(truth, predicted)
        return self._metric.loss(truth, predicted), None

    def _weighted_sums(self, values: np.ndarray) -> Floats:
        """Over the rows. With `@`, a group's last digit would depend on its place among the others."""
        return np.asarray(np.einsum("grn,n->gr", values, self._weights))

    def _by_donor_fold(self, groups: Ints, increases: Floats) -> Floats:
        if len(self._donor_folds) == 1:
            return self._donor_fold_sums.of(increases.reshape(len(groups), -1))
        pairs = zip(self._donor_folds[groups], increases * self._weights, strict=True)
        return np.array([np.bincount(folds.ravel(), each.ravel(), self._fold_count) for folds, each in pairs])

    @cached_property
    def _own_fold_sums(self) -> "_FoldSums":
        return _FoldSums(self._folds[None], self._weights, self._fold_count)

    @cached_property
    def _donor_fold_sums(self) -> "_FoldSums":
        return _FoldSums(self._donor_folds[0], self._weights, self._fold_count)


class _FoldSums:
    """Weighted sums by fold. Unlike `bincount` and `add.at`, these let other threads run."""

    def __init__(self, folds: Ints, weights: Floats, count: int) -> None:
        """`folds` is [repeats, rows], and `weights` [rows]."""
        sizes = np.bincount(folds.ravel(), minlength=count)
        is_used = np.arange(sizes.max()) < sizes[:, None]
        self._positions = np.zeros(is_used.shape, np.intp)
        self._positions[is_used] = folds.argsort(axis=None, kind="stable")
        self._weights = weights.take(self._positions, mode="wrap") * is_used

    def of(self, values: Floats) -> Floats:
        """[groups, folds] from [groups, repeats * rows]."""
        by_fold = values.take(self._positions, axis=1, mode="clip")
        return np.asarray(np.einsum("gfp,fp->gf", by_fold, self._weights))


def _add_at(totals: Floats, rows: Ints, columns: Ints, values: Floats) -> None:
    """totals[rows, columns] += values, where indices may repeat. One flat index is much the faster."""
    np.add.at(totals.reshape(-1), rows * totals.shape[1] + columns, values)
