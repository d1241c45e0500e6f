"""Mapping a model's score to its target, by one slope and an intercept for each output.

A loss punishes a model that is merely off scale. Shuffling a strong field can then lower the loss, and the
ranking turns over. The map is fitted once, on the unshuffled rows, and takes out units, direction and bias.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.importance.losses.families import Binomial, Family, Multinomial
from pmmlfi.threads import one_blas_thread

_MOST_STEPS, _MOST_HALVINGS, _SMALLEST_GAIN = 50, 30, 1e-11
_ROWS_OF_A_HEAD_START = 10_000


@dataclass(frozen=True, eq=False)
class Calibration:
    family: Family
    as_scores: Callable[[Floats], Floats]  # from the predictions, as the model gives them
    truth: Floats  # [outputs, rows]
    slope: float
    intercepts: Floats
    centres: Floats  # the mean score of each output, which the slope turns about
    # No row costs more, so that a few pure leaves that are wrong cannot outweigh all other rows.
    largest_loss: float
    loss: float
    constant_loss: float
    slope_influences: Floats  # how far each row moved the slope

    @staticmethod
    @np.errstate(all="ignore")
    @one_blas_thread()
    def fit(
        family: Family,
        as_scores: Callable[[Floats], Floats],
        predicted: Floats,
        truth: Floats,
        weights: Floats,
    ) -> Calibration:
        scores, weights = as_scores(predicted), weights / weights.sum()
        centres = scores @ weights
        scores = scores - centres[:, None]
        is_constant = (np.ptp(scores, axis=1) <= 1e-12 * np.abs(centres)).all()
        spread = np.inf if is_constant else float(np.abs(scores).max())
        scores /= spread
        outputs, rows = truth.shape
        has_classes = isinstance(family, Binomial | Multinomial)
        # Classes that the score separates would have an infinite slope. Platt's targets keep it finite.
        aim = (truth * rows + 1 / max(outputs, 2)) / (rows + 1) if has_classes else truth
        problem = _Problem(family, scores, aim, weights)
        start = np.concatenate([[0.0], family.link(aim @ weights)])
        best = problem.solve(problem.head_start(start))
        largest = float(np.log(max(rows, 10 * outputs))) if has_classes else np.inf
        losses, constant_losses = (family.losses(truth, problem.mapped(each))[0] for each in (best, start))
        return Calibration(
            family,
            as_scores,
            truth,
            slope=float(best[0] / spread),
            intercepts=best[1:],
            centres=centres,
            largest_loss=largest,
            loss=float(np.minimum(losses, largest) @ weights),
            constant_loss=float(constant_losses @ weights),
            slope_influences=problem.slope_influences(best) / spread,
        )

    def losses(self, truth: Floats, predicted: Floats) -> tuple[Floats, Floats]:
        """The losses of predictions in [outputs, ...], and their derivatives by the slope."""
        per_output = (-1, *(1,) * (predicted.ndim - 1))
        scores = self.as_scores(predicted) - self.centres.reshape(per_output)
        mapped = scores * self.slope
        mapped += self.intercepts.reshape(per_output)
        losses, by_score = self.family.losses(truth, mapped)
        by_score *= scores
        by_slope = by_score[0] if len(by_score) == 1 else by_score.sum(axis=0)
        if self.largest_loss < np.inf and (is_capped := losses > self.largest_loss).any():
            losses[is_capped], by_slope[is_capped] = self.largest_loss, 0
        return losses, by_slope


@dataclass(frozen=True)
class _Problem:
    """Parameters are the slope, and then the intercepts."""

    family: Family
    scores: Floats
    truth: Floats
    weights: Floats

    def mapped(self, parameters: Floats) -> Floats:
        mapped: Floats = parameters[0] * self.scores
        mapped += parameters[1:, None]
        return mapped

    def head_start(self, parameters: Floats) -> Floats:
        """The solution on a part of many rows, if that is nearer. Few steps on all of them are then left."""
        if (step := len(self.weights) // _ROWS_OF_A_HEAD_START) < 4:
            return parameters
        some = (np.ascontiguousarray(each[..., ::step]) for each in (self.scores, self.truth, self.weights))
        nearer = _Problem(self.family, *some).solve(parameters)
        return nearer if self._evaluate(nearer)[0] < self._evaluate(parameters)[0] else parameters

    def solve(self, parameters: Floats) -> Floats:
        """Newton's method. The loss is convex, so halving a step that overshoots is enough."""
        loss, gradient = self._evaluate(parameters)
        for _ in range(_MOST_STEPS):
            step = self._inverse_hessian(parameters) @ gradient
            if not step @ gradient > _SMALLEST_GAIN * abs(loss):
                break
            for _ in range(_MOST_HALVINGS):
                new_loss, gradient = self._evaluate(parameters - step)
                if new_loss <= loss:
                    break
                step /= 2
            else:
                break
            parameters, loss = parameters - step, new_loss
        return parameters

    def slope_influences(self, parameters: Floats) -> Floats:
        by_score = self.family.losses(self.truth, self.mapped(parameters))[1]
        by_score *= self.mapped(self._inverse_hessian(parameters)[0])
        return np.asarray(-by_score.sum(axis=0) * self.weights)

    def _evaluate(self, parameters: Floats) -> tuple[float, Floats]:
        """The mean loss, and its gradient."""
        losses, by_score = self.family.losses(self.truth, self.mapped(parameters))
        by_score *= self.weights
        return float(losses @ self.weights), np.append(np.vdot(by_score, self.scores), by_score.sum(axis=1))

    def _inverse_hessian(self, parameters: Floats) -> Floats:
        curvatures = self.family.curvatures(self.mapped(parameters))
        tilted = curvatures * self.scores
        slope_with_itself = (tilted * self.scores).sum(axis=0) @ self.weights
        hessian = np.diag([slope_with_itself, *curvatures @ self.weights])
        hessian[0, 1:] = hessian[1:, 0] = tilted @ self.weights
        if len(curvatures) > 1:  # what one class gains, the others lose
            shared = np.vstack([tilted.sum(axis=0), curvatures])
            hessian -= (shared * self.weights) @ shared.T
        return np.linalg.pinv(np.nan_to_num(hessian), rcond=1e-12, hermitian=True)
