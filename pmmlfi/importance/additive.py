"""Tracing a model's margin back to the features and trees that it is a weighted sum of."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.scoring.compiled import CompiledModel
from pmmlfi.scoring.linear import Linear, Pick, stack
from pmmlfi.scoring.program import Program
from pmmlfi.scoring.trees.forest import Forest

# The scale of the other class's score, where it is not the same.
_MIRRORED_SCALES = {"complementary log-log": "log-log", "log-log": "complementary log-log"}


class Part(NamedTuple):
    """One row of a slot, times a factor, plus a constant."""

    slot: int
    row: int = 0
    factor: float = 1.0
    constant: float = 0.0

    def scaled(self, factor: float, constant: float = 0.0) -> "Part":
        return self._replace(factor=self.factor * factor, constant=self.constant * factor + constant)

    def read(self, values: Floats) -> Floats:
        """From the slot's [rows] or [width, rows]."""
        return np.asarray(np.atleast_2d(values)[self.row] * self.factor + self.constant)


@dataclass(frozen=True)
class Outputs:
    """What a model's contributions add up to: one output, or one for each of several classes."""

    parts: list[Part]
    scale: str
    classes: list[float]  # whose each part is; empty for a number
    are_labels: bool = False  # the parts hold a label, and each output is 1 where that is its class

    def mirrored(self, other: float) -> "Outputs":
        """Of the one output of two classes, that of the other class."""
        if self.are_labels:
            return replace(self, classes=[other])
        is_share = self.scale in ("probability", "share of the vote")
        part = self.parts[0].scaled(-1, 1 if is_share else 0)
        return Outputs([part], _MIRRORED_SCALES.get(self.scale, self.scale), [other])


class WeightedForest(NamedTuple):
    forest: Forest
    steps: Floats  # what each leaf adds to the sum


@dataclass(frozen=True)
class Sum:
    constant: float
    features: dict[int, float]  # the coefficient of each feature's slot
    forests: list[WeightedForest]  # in the order of the file


def as_sums(model: CompiledModel, outputs: Outputs) -> list[Sum] | None:
    """None unless every output is a constant plus multiples of features and of trees' leaves."""
    features = {column.slot for copies in model.feature_columns.values() for column in copies}
    program = model.program.expanded
    sums = [_trace(program, part, features) for part in outputs.parts]
    return None if None in sums else [each for each in sums if each]


def _trace(program: Program, output: Part, features: set[int]) -> Sum | None:
    steps, constant = program.steps, output.constant
    coefficients: dict[int, float] = {}
    forests: list[WeightedForest] = []
    # Later slots are computed from earlier ones, so one pass backwards settles every coefficient.
    pending: dict[int, dict[int, float]] = {output.slot: {output.row: output.factor}}
    for slot in reversed(program.plan([output.slot], features)):
        step = steps[slot]
        for row, weight in pending.pop(slot, {}).items():
            terms: list[tuple[int, int, float]] = []
            if slot in features:
                coefficients[slot] = weight
            elif isinstance(step.function, Forest) and not step.function.trees.reads_predictions:
                forests.insert(0, WeightedForest(step.function, weight * step.function.values[:, row]))
            elif isinstance(step.function, Linear):
                constant += weight * float(step.function.intercepts[row])
                terms = [
                    (each, 0, slope)
                    for each, slope in zip(step.inputs, step.function.weights[row].tolist(), strict=True)
                ]
            elif isinstance(step.function, Pick):
                terms = [(step.inputs[0], step.function.row, 1.0)]
            elif step.function is stack:
                terms = [(step.inputs[row], 0, 1.0)]
            elif step.slopes is not None:
                constant += weight * step.slopes[0]
                terms = [(each, row, slope) for each, slope in zip(step.inputs, step.slopes[1:], strict=True)]
            else:
                return None
            for source, source_row, slope in terms:
                if slope:
                    rows = pending.setdefault(source, {})
                    rows[source_row] = rows.get(source_row, 0.0) + weight * slope
    return Sum(constant, coefficients, forests)
