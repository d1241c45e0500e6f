"""What a split gains, by each criterion that learners grow trees with."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.errors import DataError, listing

IMPURITIES = ("gini", "entropy")
CRITERIA = (*IMPURITIES, "squared_error", "poisson", "newton", "cover")
# What rows add up to at a node, unless it is the weight of each class.
WEIGHT, TOTAL, HESSIAN = range(3)


class GainSettings(NamedTuple):
    """None leaves the choice to what the learner does."""

    criterion: str | None = None
    reg_lambda: float | None = None
    average: bool = False

    def criteria_among(self, fitting: Sequence[str], label: str) -> Sequence[str]:
        """The criterion that was asked for, or else all that fit the trees."""
        if self.criterion is None:
            return fitting
        if self.criterion not in CRITERIA:
            raise DataError(f"There is no criterion {self.criterion!r}. Choose from {listing(CRITERIA)}.")
        if self.criterion not in fitting:
            choices = " or ".join(fitting)
            raise DataError(f"{label}: these trees take the criterion {choices}, not {self.criterion}.")
        return [self.criterion]


def split_gains(sides: Floats, criterion: str) -> Floats:
    """From [tests, sides, amounts], by any criterion but `newton`."""
    if criterion == "cover":  # XGBoost's name for the hessian that a split divides
        return np.asarray(sides[..., HESSIAN].sum(axis=1))
    gains = _purity(sides, criterion).sum(axis=1) - _purity(sides.sum(axis=1), criterion)
    return np.asarray(np.maximum(gains, 0))


def newton_gains(sides: Floats, reg_lambda: float, extra_lambdas: Floats, largest_step: float) -> Floats:
    """Twice the fall in the loss's second-order model. `extra_lambdas` penalise only each test's sides."""
    after = _newton_purity(sides, reg_lambda + extra_lambdas[:, None], largest_step).sum(axis=1)
    return np.asarray(after - _newton_purity(sides.sum(axis=1), reg_lambda, largest_step))


@np.errstate(all="ignore")
def _purity(amounts: Floats, criterion: str) -> Floats:
    """The part of a node's negative loss that a split can change."""
    if criterion == "gini":
        purity = (amounts**2).sum(axis=-1) / amounts.sum(axis=-1)
    elif criterion == "entropy":
        purity = np.nansum(amounts * np.log2(amounts / amounts.sum(axis=-1, keepdims=True)), axis=-1)
    elif criterion == "poisson":  # half the deviance, as in scikit-learn
        purity = amounts[..., TOTAL] * np.log(amounts[..., TOTAL] / amounts[..., WEIGHT])
    else:
        purity = amounts[..., TOTAL] ** 2 / amounts[..., WEIGHT]
    return np.asarray(np.nan_to_num(purity, posinf=0.0))


@np.errstate(all="ignore")
def _newton_purity(amounts: Floats, reg_lambda: float | Floats, largest_step: float) -> Floats:
    residuals, curvature = amounts[..., TOTAL], amounts[..., HESSIAN] + reg_lambda
    step = np.clip(residuals / curvature, -largest_step, largest_step)
    return np.asarray(np.nan_to_num(step * (2 * residuals - curvature * step), posinf=0.0))
