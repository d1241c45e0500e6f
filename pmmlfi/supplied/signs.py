"""Telling signed values, such as coefficients, from importances that noise pushed below zero."""

import math
from collections.abc import Sequence
from functools import cached_property

from pmmlfi.document.outline import finite_number
from pmmlfi.errors import DataError
from pmmlfi.lineage.features import Features

# The largest negative that passes for noise, as a part of the largest value: where it would cancel positive
# values of its field, and where it stands alone.
_NOISE_WITHIN_A_FIELD, _NOISE_ALONE = 0.1, 0.5
# Tables round what they print.
_TOLERANCE = 1e-4


class Coefficients:
    """The coefficients that the regressions in and below a model give their features."""

    def __init__(self, features: Features) -> None:
        self.features = features

    def give(self, rows: Sequence[tuple[str, float]], *, signed: bool = False) -> bool:
        """Whether each value that is not zero is a coefficient of its feature, or the size of one."""
        non_zero = [(name, value) for name, value in rows if value]
        return bool(non_zero) and all(
            any(
                math.isclose(*((each, value) if signed else (abs(each), abs(value))), rel_tol=_TOLERANCE)
                for each in self._by_feature.get(self.features.without_casts(name), ())
            )
            for name, value in non_zero
        )

    @cached_property
    def _by_feature(self) -> dict[str, list[float]]:
        found: dict[str, list[float]] = {}
        model = self.features.scope.model.element
        for term in model.iter("NumericPredictor", "CategoricalPredictor"):
            name = self.features.without_casts(term.get("name", ""))
            feature = name if term.get("value") is None else f"{name}={term.get('value')}"
            found.setdefault(feature, []).append(finite_number(term.get("coefficient")) or 0.0)
        betas = {cell.get("parameterName"): cell.get("beta") for cell in model.iter("PCell")}
        for cell in model.iter("PPCell"):
            name, beta = cell.get("predictorName", ""), finite_number(betas.get(cell.get("parameterName")))
            for feature in (name, f"{name}={cell.get('value')}"):
                found.setdefault(feature, []).append(beta or 0.0)
        return found


def check_signs(rows: Sequence[tuple[str, float]], coefficients: Coefficients) -> None:
    """Refuse values whose sign is a direction. Permutation's small negatives pass."""
    features = coefficients.features
    negatives = [(name, value) for name, value in rows if value < 0 and features.inputs(name)]
    if not negatives:
        return
    largest = max(0.0, *(value for name, value in rows if features.inputs(name)))
    raised = {field for name, value in rows if value > 0 for field in features.inputs(name) or ()}
    are_coefficients = coefficients.give(negatives, signed=True)
    for name, value in sorted(negatives, key=lambda row: row[1]):
        cancelled = [field for field in features.inputs(name) or () if field in raised]
        if are_coefficients or -value > largest * (_NOISE_WITHIN_A_FIELD if cancelled else _NOISE_ALONE):
            harm = f"cancel other values of {cancelled[0]!r}" if cancelled else "rank it below unused fields"
            raise DataError(
                f"{features.scope.model.label}: the values have signs, as coefficients do: {name!r} has "
                f"{value:.6g}, which would {harm}. Take their sizes with `abs=True`. If negatives mean "
                "no importance, as in permutation, set them to 0."
            )
