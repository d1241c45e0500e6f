"""Reading a step as a constant plus multiples of its inputs, where it is one."""

from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.scoring.linear import Linear, Pick, stack
from pmmlfi.scoring.program import Program, Step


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


class Line(NamedTuple):
    constant: float
    terms: list[Part]


def line_of(step: Step, row: int) -> Line | None:
    """One row of a step. Rounding to float32 counts as no change."""
    if isinstance(step.function, Linear):
        slopes = zip(step.inputs, step.function.weights[row].tolist(), strict=True)
        return Line(float(step.function.intercepts[row]), [Part(each, 0, slope) for each, slope in slopes])
    if isinstance(step.function, Pick):
        return Line(0.0, [Part(step.inputs[0], step.function.row)])
    if step.function is stack:
        return Line(0.0, [Part(step.inputs[row])])
    if step.slopes is not None:
        slopes = zip(step.inputs, step.slopes[1:], strict=True)
        return Line(step.slopes[0], [Part(each, row, slope) for each, slope in slopes])
    return None


def unscaled(program: Program, part: Part) -> Part:
    """The same values, from the first slot that they are only a rescaling of."""
    while (line := line_of(program.steps[part.slot], part.row)) is not None:
        terms = [each for each in line.terms if each.factor]
        if len(terms) != 1:
            break
        part = terms[0].scaled(1, line.constant).scaled(part.factor, part.constant)
    return part
