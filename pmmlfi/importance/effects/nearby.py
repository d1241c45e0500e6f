"""The rows nearest each value of a grid: how many they are, and their mean prediction and outcome."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.errors import DataError, collected_notes, note
from pmmlfi.importance.effects.grids import Grid
from pmmlfi.importance.effects.response import Response
from pmmlfi.importance.quantity import Quantity
from pmmlfi.importance.study import Study
from pmmlfi.importance.target import WITHOUT_A_TARGET
from pmmlfi.scoring.jit import in_place


class Nearby(NamedTuple):
    rows: Ints
    predicted: Floats  # [outputs, values]
    observed: Floats


@dataclass(frozen=True, eq=False)
class Outcomes:
    quantity: Quantity  # the prediction on the target's own scale
    amounts: Floats  # [2 * outputs, rows]: the predictions, then the outcomes
    weights: Floats

    @staticmethod
    def of(study: Study, response: Response) -> "Outcomes":
        quantity = _on_the_targets_scale(response)
        amounts = np.vstack([response.read(quantity), _observed(study, response, quantity)])
        return Outcomes(quantity, amounts, response.sample.weights_at(slice(None)))

    @np.errstate(invalid="ignore")
    def near(self, grid: Grid) -> Nearby:
        rows = np.zeros(len(grid.values), np.int64)
        sums, sizes = np.zeros((2, len(self.amounts), len(rows)))
        _add_by_value(grid.nearest, self.amounts, self.weights, rows, sums, sizes)
        means = sums / sizes
        return Nearby(rows, means[: len(means) // 2], means[len(means) // 2 :])


@in_place
def _add_by_value(nearest: Any, amounts: Any, weights: Any, rows: Any, sums: Any, sizes: Any) -> None:
    """NaN is left out. It is compiled since `bincount` holds the GIL."""
    for row, value in enumerate(nearest):
        if value < len(rows):
            rows[value] += 1
            for at in range(len(amounts)):
                if not np.isnan(amounts[at, row]):
                    sums[at, value] += weights[row] * amounts[at, row]
                    sizes[at, value] += weights[row]


def _on_the_targets_scale(response: Response) -> Quantity:
    outputs, classes = response.sample.prediction.value, response.quantity.outputs.classes
    if len(classes) == 1 and classes[0] in outputs.classes:
        outputs = replace(outputs, parts=[outputs.parts[outputs.classes.index(classes[0])]], classes=classes)
    elif len(classes) == 1:
        outputs = outputs.mirrored(classes[0])
    return replace(response.quantity, outputs=outputs)


def _observed(study: Study, response: Response, quantity: Quantity) -> Floats:
    """[outputs, rows]. Effects need no target, so one that is not named or cannot be read is only noted."""
    target = None
    try:
        with collected_notes():  # they would say that rows with no target are left out, and here they are not
            target = study.sample.target
    except DataError as error:
        if study.target:
            raise
        note(f"No outcomes are shown. {str(error).removesuffix(WITHOUT_A_TARGET)}")
    if target is None:
        return np.full((response.outputs, len(response.sample)), np.nan)
    truth, classes = target.values[response.sample.rows.selected], quantity.outputs.classes
    return np.where(np.isnan(truth), np.nan, np.equal.outer(classes, truth)) if classes else truth[None]
