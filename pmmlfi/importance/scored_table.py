"""A model's predictions for all rows of a table, in each form that a metric can read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.importance.losses.scored import View
from pmmlfi.importance.prediction import Prediction
from pmmlfi.scoring import faults
from pmmlfi.scoring.compiled import CompiledModel
from pmmlfi.scoring.dataset import Dataset


class Readout(NamedTuple):
    """Where in the program a view is computed."""

    slot: int
    is_matrix: bool = False
    factor: float = 1.0
    constant: float = 0.0

    def arranged(self, values: Floats) -> Floats:
        """The slot's values with the outputs as the first axis."""
        values = values if self.is_matrix else values[None]
        values = values if self.factor == 1 else values * self.factor
        return values + self.constant if self.constant else values


@dataclass(frozen=True, eq=False)
class ScoredTable:
    """Each array has an entry for each of the dataset's `records`."""

    model: CompiledModel
    dataset: Dataset
    prediction: Prediction
    readouts: Mapping[View, Readout]
    views: Mapping[View, Floats]
    failures: Ints  # why a row has no prediction, or 0
    costly: Mapping[int, Floats]  # by slot: results that are small, and slow to compute again

    @staticmethod
    def of(model: CompiledModel, dataset: Dataset, prediction: Prediction, jobs: int | None) -> "ScoredTable":
        readouts, records = _readouts(prediction), dataset.records
        slots = [prediction.result.value.slot, *(each.slot for each in readouts.values())]
        costly = model.program.costly(model.program.plan(slots))
        slots += costly
        computed = dict(zip(slots, model.program.run(slots, dataset.rows(records), jobs), strict=True))
        value = computed[prediction.result.value.slot]
        views = {view: each.arranged(computed[each.slot]) for view, each in readouts.items()}
        is_known = np.isfinite(value)
        for each in views.values():
            is_known &= np.isfinite(each).all(axis=0)
        causes = faults.causes(value)
        causes = np.where((causes == 0) & ~is_known, faults.NO_PREDICTION, causes)
        failures = np.where(dataset.rejections[records] > 0, dataset.rejections[records], causes)
        kept = {slot: computed[slot] for slot in costly}
        return ScoredTable(model, dataset, prediction, readouts, views, failures, kept)


def _readouts(prediction: Prediction) -> dict[View, Readout]:
    found: dict[View, Readout] = {
        "labels" if prediction.is_label else "values": Readout(prediction.result.value.slot)
    }
    if prediction.probabilities is not None:
        found["values"] = Readout(prediction.probabilities.slot, is_matrix=True)
    score = prediction.score
    if score and len(score.parts) == 1 and score.scale != "probability":
        (part,) = score.parts
        found["score"] = Readout(part.slot, False, part.factor, part.constant)
    return found
