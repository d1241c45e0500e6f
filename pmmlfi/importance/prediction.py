"""What a model really predicts. Ranking, explaining and auditing all take it from here.

Mostly that is the target's value. But R's pmml leaves an intercept or a link to a later output, and CatBoost
turns its score into true or false. Then the later output is used, or the score behind the label.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.outline import finite_number
from pmmlfi.errors import DataError, listing, suggest
from pmmlfi.importance.additive import Outputs, as_sums
from pmmlfi.importance.probing import along, as_multiple_of, score_behind
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.compiled import CompiledModel
from pmmlfi.scoring.lines import Part
from pmmlfi.scoring.result import Result

_AFFIRMING = ("true", "yes", "y", "t", "1", "1.0", "positive", "pos")
_NEAR_ZERO = np.linspace(-4, 4, 17)
_ALL_SIZES = np.concatenate([-np.logspace(12, -3, 31), np.logspace(-3, 12, 31)])


@dataclass(frozen=True)
class Prediction:
    target: str  # the file's name for it
    result: Result  # its `value` is the predicted number or class
    class_names: Sequence[str] = ()  # of `result.classes`
    probabilities: Column | None = None  # None where the file's are only 0 and 1, or there are none
    # The scores before the link function or the threshold. Of two classes, the positive one's.
    score: Outputs | None = None
    chosen_output: str | None = None  # as the user named it
    remark: str = ""  # what was used, where that is not simply the target's value
    fixed_fields: Collection[str] = ()  # offsets and exposures, which stay with their rows
    keeps_offsets: bool = False  # whether a field that is also a predictor is shuffled only as that

    @staticmethod
    def of(model: CompiledModel, target: str | None = None, output: str | None = None) -> Prediction:
        """`target` picks one of several. `output` names an output field, or the target for its raw value."""
        prediction = Prediction.as_written(model, output if output in model.results else target)
        prediction = replace(prediction, fixed_fields=model.declarations.fixed_fields, keeps_offsets=True)
        if output is not None:
            named = prediction if output in model.results else _of_named_output(model, prediction, output)
            return replace(named, chosen_output=output)
        if len(prediction.result.classes) == 2:
            return _with_score_behind_label(model, prediction)
        return _with_final_output(model, prediction)

    @staticmethod
    def as_written(model: CompiledModel, target: str | None = None) -> Prediction:
        """The target's own value, taken at its word."""
        name, result = model.result(target)
        names = [model.symbols.spell(each, result.value.type) for each in result.classes]
        prediction = Prediction(name, result, names, result.probabilities)
        if result.margin is None:
            return prediction
        parts = [Part(each.slot) for each in result.margin.columns]
        return prediction.with_score(Outputs(parts, result.margin.scale, list(result.margin.classes)))

    @property
    def is_label(self) -> bool:
        return bool(self.result.classes) or self.result.value.type == "string"

    @property
    def positive(self) -> int:
        """Of two classes, the position of the one that is measured and explained."""
        return positive_among(self.class_names)

    @property
    def value(self) -> Outputs:
        """The number, or the classes' probabilities. Of two classes only the positive one's."""
        result = self.result
        if not result.classes:
            return Outputs([Part(result.value.slot)], "value", [])
        rows = [self.positive] if len(result.classes) == 2 else range(len(result.classes))
        classes = [result.classes[row] for row in rows]
        if self.probabilities is not None:
            return Outputs([Part(self.probabilities.slot, row) for row in rows], "probability", classes)
        if result.votes is not None:
            return Outputs([Part(result.votes.slot, row) for row in rows], "share of the vote", classes)
        return Outputs([Part(result.value.slot)] * len(rows), "share of the vote", classes, are_labels=True)

    @property
    def margin(self) -> Outputs:
        """The scale on which the model adds up: its score if it has one, and otherwise its value."""
        return self.score or self.value

    def with_score(self, score: Outputs) -> Prediction:
        """The score of one of two classes is turned to be the positive one's."""
        classes = self.result.classes
        if len(classes) == 2 and len(score.parts) == 1 and score.classes != [classes[self.positive]]:
            score = score.mirrored(classes[self.positive])
        return replace(self, score=score)


def positive_among(names: Sequence[str]) -> int:
    """The label that affirms, such as `yes`; else the largest number; else the last in the alphabet."""
    numbers = [finite_number(name) for name in names]
    if None not in numbers:
        return max(range(len(names)), key=lambda at: numbers[at] or 0.0, default=0)
    return max(range(len(names)), key=lambda at: (affirms(names[at]), names[at].casefold()))


def affirms(label: str) -> bool:
    return label.strip().casefold() in _AFFIRMING


def _with_score_behind_label(model: CompiledModel, prediction: Prediction) -> Prediction:
    """Where a classifier only says yes or no, find the score that it cuts."""
    behind = "The model gives only a class, so the score behind that class is used."
    score = prediction.score
    if score and score.scale == "decision value":
        return replace(prediction, probabilities=None, remark=behind)
    if cut := _cut_score(model, prediction):
        return replace(prediction.with_score(cut), probabilities=None, remark=behind)
    if score and score.scale == "probability" and any(each.features for each in as_sums(model, score) or ()):
        # Spark writes a linear SVM so. The file clips the sum to 0 and 1, which makes it no probability.
        raw = Outputs([score.parts[0]._replace(constant=0.0)], "margin", score.classes)
        remark = "The model's probability is a clipped sum of terms, so that sum is used."
        return replace(prediction.with_score(raw), remark=remark)
    return prediction


def _cut_score(model: CompiledModel, prediction: Prediction) -> Outputs | None:
    result = prediction.result
    decided = result.probabilities or result.value
    if (slot := score_behind(model, decided.slot)) is None:
        return None
    labels = along(model, slot, result.value.slot, _ALL_SIZES)
    if labels is None or set(labels) != set(result.classes) or np.count_nonzero(np.diff(labels)) != 1:
        return None
    if result.probabilities is not None:
        probabilities = along(model, slot, decided.slot, _ALL_SIZES)
        if probabilities is None or not np.isin(probabilities, (0, 1)).all():
            return None
    return Outputs([Part(slot)], "margin", [float(labels[-1])])


def _with_final_output(model: CompiledModel, prediction: Prediction) -> Prediction:
    # A model that applies a link of its own has come to its prediction.
    for name, column in () if prediction.score else model.declarations.final_output.items():
        values = along(model, prediction.result.value.slot, column.slot, _NEAR_ZERO)
        if values is not None and _is_strictly_monotone(values[np.isfinite(values)]):
            remark = f"The target's value is only a step, so the output {name!r} is used."
            return replace(_of_output(model, prediction, name, column), remark=remark)
    return prediction


def _is_strictly_monotone(values: Floats) -> bool:
    return len(values) > 2 and abs(np.sign(np.diff(values)).sum()) == len(values) - 1


def _of_named_output(model: CompiledModel, prediction: Prediction, name: str) -> Prediction:
    known = {**model.probabilities, **model.outputs}
    if name not in known:
        names = list(dict.fromkeys([*model.results, *model.declarations.outputs, *known]))
        hint = suggest(name, names) or f" Choose from {listing(names)}."
        raise DataError(f"{model.label}: has no output {name!r}.{hint}")
    column = known[name]
    if prediction.is_label and column.slot == prediction.result.value.slot:
        return replace(prediction, probabilities=None, score=None)
    return replace(_of_output(model, prediction, name, column), remark=f"The output {name!r} is used.")


def _of_output(model: CompiledModel, prediction: Prediction, name: str, column: Column) -> Prediction:
    """An output field as the prediction. Where it only rescales or links the model's score, that is kept."""
    score = None
    own = prediction.score or prediction.value
    if len(own.parts) == 1 and not own.are_labels and name in model.declarations.smooth_outputs:
        score = as_multiple_of(model, own.parts[0].slot, column.slot, _NEAR_ZERO)
    return replace(prediction, result=Result(column), class_names=(), probabilities=None, score=score)
