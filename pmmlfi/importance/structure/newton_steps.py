"""Holding a booster's leaves against the rows that reach them.

A leaf is its tree's learning rate times residual / (hessian + λ), summed over its training rows. So only the
training rows, under the loss and weights of training, give all leaves their values. They reveal λ too.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.importance.structure.boosting import Boosting, Stage

# How far the leaves may be from their Newton steps. Learners add up in float32.
TOLERANCE = 1e-5
# Which steps are clipped depends on λ, and λ on them.
_ROUNDS_WITH_CLIPPING = 3


@dataclass(frozen=True)
class NewtonSteps:
    misfits: Floats  # for each tree of the sequence, relative to its leaves
    misfit: float  # for all of them
    rates: Floats  # each tree's learning rate
    reg_lambda: float
    fit: bool

    @staticmethod
    @np.errstate(all="ignore")
    def of(boosting: Boosting, sums_at: Callable[[Stage], Floats]) -> "NewtonSteps":
        """`sums_at` gives a tree's [leaves, amounts], with NaN for a leaf that training never made."""
        placed = [(at, stage) for stages in boosting.stages for at, stage in enumerate(stages)]
        leaves = [np.column_stack([sums_at(stage), stage.steps[stage.leaves]]) for _, stage in placed]
        tree = np.repeat(np.arange(len(placed)), list(map(len, leaves)))
        table = np.vstack(leaves)
        is_real = ~np.isnan(table).any(axis=1)
        are_all_reached = bool(table[is_real, 0].all())
        tree, (_, sums, hessians, steps) = tree[is_real], table[is_real].T
        weighted, position = steps * hessians, np.array([at for at, _ in placed])

        def rates_of(values: Floats, residuals: Floats) -> Floats:
            products = _by(tree, values * residuals, len(placed))
            return np.asarray(np.nan_to_num(products / _by(tree, residuals**2, len(placed))))

        default = reg_lambda = boosting.learner.default_lambda
        largest_step = boosting.objective.largest_step
        for _ in range(_ROUNDS_WITH_CLIPPING if np.isfinite(largest_step) else 1):
            # A clipped step is the rate times the largest one, whatever λ is.
            is_clipped = np.abs(sums) > largest_step * (hessians + reg_lambda)
            residuals = np.where(is_clipped, np.sign(sums) * largest_step * hessians, sums)
            # Take out what each tree's own rate can explain. The rest is linear in λ.
            penalised = np.where(is_clipped, 0, steps)
            rest = weighted - rates_of(weighted, residuals)[tree] * residuals
            per_lambda = penalised - rates_of(penalised, residuals)[tree] * residuals
            reg_lambda = _plainest_lambda(rest, per_lambda, weighted, default)
        errors = rest + reg_lambda * per_lambda
        squares, sizes = (_by(position[tree], each**2, boosting.length) for each in (errors, weighted))
        rates = _by(position, rates_of(weighted + reg_lambda * penalised, residuals), boosting.length)
        misfit = float(np.nan_to_num(np.sqrt(squares.sum() / sizes.sum()), nan=1.0))
        # Each tree's rate, and λ, can make one leaf fit.
        can_tell = are_all_reached and len(steps) > len(set(tree.tolist())) + (reg_lambda != default)
        return NewtonSteps(
            np.sqrt(squares / sizes), misfit, rates, reg_lambda, can_tell and misfit <= TOLERANCE
        )

    def keeps_rate(self, share: float) -> bool:
        """Whether the last third of the trees have more than this share of the first third's rate."""
        early, _, late = self.rates.repeat(3).reshape(3, -1).mean(axis=1)
        return bool(late > share * early > 0)


def _by(groups: Ints, values: Floats, count: int) -> Floats:
    return np.asarray(np.bincount(groups, values, count), dtype=np.float64)


def _plainest_lambda(rest: Floats, per_lambda: Floats, weighted: Floats, default: float) -> float:
    """The λ that fits best, or a rounder one that fits about as well."""
    best = max(0.0, float(np.nan_to_num(-(rest @ per_lambda) / (per_lambda @ per_lambda))))
    allowed = max(1.2 * np.linalg.norm(rest + best * per_lambda), 1e-6 * np.linalg.norm(weighted))
    plain = (default, 0.0, float(f"{best:.3g}"))
    return next((each for each in plain if np.linalg.norm(rest + each * per_lambda) <= allowed), best)
