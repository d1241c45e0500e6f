"""What a split gains, by each criterion that learners grow trees with."""

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.scoring.trees.shape import MISSING, NO, YES

IMPURITIES = ("gini", "entropy")
CRITERIA = (*IMPURITIES, "squared_error", "newton", "cover")


def by_branch(totals: Floats, branches: Ints) -> Floats:
    """[tests, answers, amounts] with the missing rows added to the side that they go to, if they do."""
    merged = totals[:, : MISSING + 1].copy()
    for side in (NO, YES):
        joins = branches[:, MISSING] == branches[:, side]
        merged[joins, side] += merged[joins, MISSING]
        merged[joins, MISSING] = 0
    return merged


def split_gains(
    totals: Floats,
    branches: Ints,
    criterion: str,
    reg_lambda: float = 0.0,
    extra_lambdas: Floats | None = None,
) -> Floats:
    """The amounts are each class's weight; or the rows' weight, their sum and, for `newton`, their hessian.

    `extra_lambdas` are further penalties on the sides of each test.
    """
    sides = by_branch(totals, branches)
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
    return np.nan_to_num(purity, posinf=0.0)
