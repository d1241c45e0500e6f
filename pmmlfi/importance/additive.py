"""Tracing a model's margin back to the features and trees that it is a weighted sum of."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.scoring.compiled import CompiledModel
from pmmlfi.scoring.faults import fill_missing
from pmmlfi.scoring.linear import Pick
from pmmlfi.scoring.lines import Part, line_of, unscaled
from pmmlfi.scoring.models.combining import conclude
from pmmlfi.scoring.program import Program
from pmmlfi.scoring.transforms.aggregates import AGGREGATES
from pmmlfi.scoring.trees.forest import Forest

# The scale of the other class's score, where it is not the same.
_MIRRORED_SCALES = {"complementary log-log": "log-log", "log-log": "complementary log-log"}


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


@dataclass
class Sum:
    constant: float
    features: dict[int, float] = field(default_factory=dict)  # the coefficient of each feature's slot
    forests: list[WeightedForest] = field(default_factory=list)  # in the order of the file


class Vote(NamedTuple):
    """Trees that can abstain: `constant + votes / (1 - abstentions)`, each summed over the trees."""

    constant: float
    forest: Forest
    votes: Floats  # for each leaf
    abstentions: Floats


def as_sums(model: CompiledModel, outputs: Outputs) -> list[Sum] | None:
    """None unless every output is a constant plus multiples of features and of trees' leaves."""
    if outputs.are_labels:
        return None
    features = {column.slot for copies in model.feature_columns.values() for column in copies}
    program = model.program.expanded
    sums = [_trace(program, part, features) for part in outputs.parts]
    return None if None in sums else [each for each in sums if each]


def as_votes(model: CompiledModel, outputs: Outputs) -> list[Vote] | None:
    """None unless every output is a mean over those trees of a forest that give a prediction."""
    votes = [] if outputs.are_labels else [_vote(model.program, part) for part in outputs.parts]
    return None if None in votes or not votes else [each for each in votes if each]


def _trace(program: Program, output: Part, features: set[int]) -> Sum | None:
    found = Sum(output.constant)
    # Later slots are computed from earlier ones, so one pass backwards settles every coefficient.
    pending: dict[int, dict[int, float]] = {output.slot: {output.row: output.factor}}
    for slot in reversed(program.plan([output.slot], features)):
        for row, weight in pending.pop(slot, {}).items():
            if slot in features:
                found.features[slot] = weight
            elif (forests := _forests(program, slot, row)) is not None:
                found.forests[:0] = [WeightedForest(each.forest, weight * each.steps) for each in forests]
            elif (line := line_of(program.steps[slot], row)) is not None:
                found.constant += weight * line.constant
                for term in (each for each in line.terms if each.factor):
                    rows = pending.setdefault(term.slot, {})
                    rows[term.row] = rows.get(term.row, 0.0) + weight * term.factor
            else:
                return None
    return found


def _forests(program: Program, slot: int, row: int) -> list[WeightedForest] | None:
    """One row of a slot, if that is just a sum of trees which read the data."""
    step = program.steps[slot]
    if isinstance(step.function, Forest) and not step.function.trees.reads_predictions:
        return [WeightedForest(step.function, step.function.values[:, row])]
    if isinstance(step.function, Pick):
        return _forests(program, step.inputs[0], step.function.row)
    if step.function is not AGGREGATES["sum"]:
        return None
    # R's pmml adds XGBoost's trees with this function, to which a tree with no prediction adds nothing.
    operands = [_forests(program, each, 0) or [] for each in step.inputs]
    if any(len(each) != 1 or len(each[0].forest.trees.roots) != 1 for each in operands):
        return None
    return [WeightedForest(tree.forest, fill_missing(tree.steps, 0.0)) for (tree,) in operands]


def _vote(program: Program, part: Part) -> Vote | None:
    part = unscaled(program, part)
    step = program.steps[part.slot]
    if not (isinstance(step.function, partial) and step.function.func is conclude):
        return None
    forest = program.steps[step.inputs[0]].function
    if not (step.function.keywords["divides"] and isinstance(forest, Forest)):
        return None
    # A leaf's last two values are its tree's weight if it predicts, and if it does not.
    known, missing = forest.values[:, -2], forest.values[:, -1]
    total = np.fmax.reduceat(known + missing, forest.trees.first_leaf[:-1]).sum()
    votes = part.factor * forest.values[:, part.row] / total
    return None if forest.trees.reads_predictions else Vote(part.constant, forest, votes, missing / total)
