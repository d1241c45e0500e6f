"""What a split gains, by each criterion that learners grow trees with."""

from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Floats

IMPURITIES = ("gini", "entropy")
CRITERIA = (*IMPURITIES, "squared_error", "newton", "cover")


class GainSettings(NamedTuple):
    """None leaves the choice to what the learner does."""

    criterion: str | None = None
    reg_lambda: float | None = None
    average: bool = False


def split_gains(
    sides: Floats,
    criterion: str,
    reg_lambda: float = 0.0,
    extra_lambdas: Floats | None = None,
) -> Floats:
    """From [tests, answers, amounts].

    The amounts are each class's weight; or the rows' weight, their sum and, for `newton`, their hessian.

    `extra_lambdas` are further penalties on the sides of each test.
    """
    if criterion == "cover":  # XGBoost's name for the hessian that a split divides
        return np.asarray(sides[..., 2].sum(axis=1))
    on_sides = reg_lambda if extra_lambdas is None else reg_lambda + extra_lambdas[:, None]
    gains = _purity(sides, criterion, on_sides).sum(axis=1) - _purity(
        sides.sum(axis=1), criterion, reg_lambda
    )
    return np.asarray(gains if criterion == "newton" else np.maximum(gains, 0))


def _purity(amounts: Floats, criterion: str, reg_lambda: float | Floats) -> Floats:
    """The part of a node's negative loss that a split can change."""
    with np.errstate(all="ignore"):
        if criterion == "gini":
            purity = (amounts**2).sum(axis=-1) / amounts.sum(axis=-1)
        elif criterion == "entropy":
            purity = np.nansum(amounts * np.log2(amounts / amounts.sum(axis=-1, keepdims=True)), axis=-1)
        else:
            purity = amounts[..., 1] ** 2 / (
                amounts[..., 2] + reg_lambda if criterion == "newton" else amounts[..., 0]
            )
    return np.asarray(np.nan_to_num(purity, posinf=0.0))
