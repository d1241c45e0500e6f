"""Telling signed values, such as coefficients, from importances that noise pushed below zero."""

import math
from collections.abc import Sequence
from functools import cached_property

from pmmlfi.document.outline import finite_number
from pmmlfi.errors import DataError, note
from pmmlfi.lineage.features import Features

# The largest negative that passes for noise, as a part of the largest value.
_NOISE = 0.1
# A rise in log loss, or a fall in accuracy, AUC or R², that a weak model's noise can reach. Coefficients
# can be as small, so it passes only up to half of the largest value.
_WEAK_MODELS_NOISE = 0.01
# Tables round what they print.
_TOLERANCE = 1e-4


class FileCoefficients:
    """The coefficients that the regressions in and below a model give their features."""

    def __init__(self, features: Features) -> None:
        self.features = features

    def give(self, rows: Sequence[tuple[str, float]], *, signed: bool = False) -> bool:
        """Whether each value that is not zero is a coefficient of its feature, or the size of one."""
        non_zero = [(name, value) for name, value in rows if value]
        return bool(non_zero) and all(self._has(name, value, signed) for name, value in non_zero)

    def _has(self, name: str, value: float, signed: bool) -> bool:
        own = self._by_feature.get(self.features.without_casts(name), [])
        candidates = own if signed else [*own, *(-each for each in own)]
        return any(math.isclose(each, value, rel_tol=_TOLERANCE) for each in candidates)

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


def check_signs(rows: Sequence[tuple[str, float]], coefficients: FileCoefficients) -> None:
    """Refuse the file's own coefficients, and values that cancel. Permutation's small negatives pass."""
    features = coefficients.features
    negatives = [(name, value) for name, value in rows if value < 0 and features.inputs(name)]
    if not negatives:
        return
    largest = max(value for name, value in rows if features.inputs(name))
    noise = max(_NOISE * largest, min(_WEAK_MODELS_NOISE, largest / 2))
    raised = {field for name, value in rows if value > 0 for field in features.inputs(name) or ()}
    label, advice = features.scope.model.label, "Take their sizes with `abs=True`."
    negatives.sort(key=lambda row: row[1])
    for name, value in negatives:
        cancelled = [field for field in features.inputs(name) or () if field in raised]
        if cancelled and -value > noise:
            raise DataError(
                f"{label}: the values have signs, as coefficients do: the {value:.6g} of {name!r} would "
                f"cancel other values of {cancelled[0]!r}. {advice} If negatives mean no importance, as in "
                "permutation, set them to 0."
            )
    name, value = negatives[0]
    if coefficients.give(negatives, signed=True):
        raise DataError(
            f"{label}: the values have signs, being the model's coefficients: the {value:.6g} of {name!r} "
            f"would rank it below unused fields. {advice}"
        )
    if -value > noise:
        note(
            f"{label}: {name!r} has {value:.6g}, which ranks it below unused fields. If the signs are "
            "directions, add `abs=True`."
        )
