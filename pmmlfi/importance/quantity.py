"""What contributions and effects are of: a class or a number, on one scale, and its name in words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.outline import finite_number
from pmmlfi.errors import DataError, UnsupportedError, listing
from pmmlfi.importance.additive import Outputs, as_sums, as_votes
from pmmlfi.importance.prediction import Prediction
from pmmlfi.importance.probing import along
from pmmlfi.scoring.compiled import CompiledModel

Scale: TypeAlias = Literal["margin", "probability"]
Label: TypeAlias = str | int | float | bool

_PROBES = np.linspace(-30, 30, 13)
_TWO_MARGINS = np.array([0.25, 0.5])  # every link is defined at these
_PROBABILITY_LINKS = ("log-odds", "probit", "complementary log-log", "log-log", "cauchit")


@dataclass(frozen=True)
class Quantity:
    """One output, or one for each of several classes."""

    outputs: Outputs
    classes: Sequence[Label]  # whose each output is, as Python holds it; empty for a number
    field: str | None = None  # the output field that it is, or is the margin of
    is_inverted: bool = False  # whether the prediction falls as it rises

    @property
    def scale(self) -> str:
        """Such as `log-odds`, `probability` or `value`."""
        return self.outputs.scale

    @property
    def slots(self) -> list[int]:
        return list(dict.fromkeys(part.slot for part in self.outputs.parts))

    def read(self, values: Mapping[int, Floats]) -> Floats:
        """[outputs, rows], from the [rows] or [width, rows] of the `slots`."""
        found = np.array([part.read(values[part.slot]) for part in self.outputs.parts])
        if not self.outputs.are_labels:
            return found
        return np.where(np.isnan(found), np.nan, found == np.array(self.outputs.classes)[:, None])

    def words(self, output: int | None = None) -> str:
        """Such as "the log-odds of 'yes'". Of several classes, `output` picks one."""
        if self.classes:
            is_one = output is not None or len(self.classes) == 1
            whose = repr(self.classes[output or 0]) if is_one else "each class"
            return f"the {self.scale} {'for' if self.scale == 'share of the vote' else 'of'} {whose}"
        if self.scale == "value":
            return f"the output {self.field!r}" if self.field else "the predicted value"
        if self.scale == "probability":
            return "the predicted probability"
        number = f"the output {self.field!r}" if self.field else "the prediction"
        return f"{number} on the {self.scale} scale"


def choose_quantity(
    model: CompiledModel, prediction: Prediction, class_: Label | None = None, scale: Scale | None = None
) -> Quantity:
    """By default the positive class, or all of many, on the scale where the model is a sum if there is one.

    An output field that the user named is taken on its own scale.
    """
    if scale not in (None, "margin", "probability"):
        raise DataError(f"`scale=` must be 'margin' or 'probability', not {scale!r}.")
    result = prediction.result
    if prediction.is_label and not result.classes:
        raise UnsupportedError(f"{model.label}: predicts an id or a text, which has no size to explain.")
    if scale == "probability":
        outputs = _probability(model, prediction)
    elif scale == "margin":
        outputs = _margin(model, prediction)
    else:
        outputs = _usual(model, prediction)
    if class_ is not None:
        outputs = _of_class(model, prediction, outputs, _find_class(model, prediction, class_))
    classes = [model.symbols.decode(each, result.value.type) for each in outputs.classes]
    field = None if prediction.chosen_output in model.results else prediction.chosen_output
    is_inverted = outputs is prediction.score and falls_with_margin(model, prediction)
    return Quantity(outputs, classes, field, is_inverted)


def is_probability(model: CompiledModel, prediction: Prediction) -> bool:
    """Whether a predicted number is the probability of an event."""
    score, value = prediction.score, prediction.result.value
    if prediction.is_label:
        return False
    if prediction.chosen_output in model.probabilities:
        return True
    if score is None or score.scale not in _PROBABILITY_LINKS:
        return False
    values = along(model, score.parts[0].slot, value.slot, _PROBES)
    return values is not None and not ((values < 0) | (values > 1)).any()


def falls_with_margin(model: CompiledModel, prediction: Prediction) -> bool:
    """Whether a predicted number falls as its margin rises, as behind a gamma model's inverse link."""
    if prediction.is_label or prediction.score is None:
        return False
    margin = prediction.score.parts[0]
    values = along(model, margin.slot, prediction.result.value.slot, _TWO_MARGINS)
    return values is not None and bool((values[1] - values[0]) * margin.factor < 0)


def _usual(model: CompiledModel, prediction: Prediction) -> Outputs:
    score = prediction.score
    if score is None:
        return _value(prediction)
    if prediction.chosen_output is not None:
        return score if score.scale == "value" else _value(prediction)
    if len(score.classes) == 1 and len(prediction.result.classes) > 2:  # ordered classes share one margin
        return _value(prediction)
    is_only_a_label = prediction.is_label and prediction.probabilities is None
    return score if is_only_a_label or as_sums(model, score) else _value(prediction)


def _value(prediction: Prediction) -> Outputs:
    """PMML calls an SVM's shares of the vote probabilities."""
    are_votes = prediction.result.votes is not None
    return replace(prediction.value, scale="share of the vote") if are_votes else prediction.value


def _margin(model: CompiledModel, prediction: Prediction) -> Outputs:
    """A forest adds up its trees' probabilities, so they are its margin."""
    value = _value(prediction)
    if prediction.score or not prediction.is_label or as_sums(model, value) or as_votes(model, value):
        return prediction.score or value
    raise DataError(f"{model.label}: has no margin behind its classes. Leave out `scale=`.")


def _probability(model: CompiledModel, prediction: Prediction) -> Outputs:
    value = _value(prediction)
    if value.scale == "probability" or is_probability(model, prediction):
        return replace(value, scale="probability")
    if prediction.is_label:
        raise DataError(f"{model.label}: gives classes but no probabilities. Leave out `scale=`.")
    name = prediction.chosen_output or prediction.target
    raise DataError(
        f"{model.label}: {name!r} is no probability. For that number on its own scale, give "
        f"`output={name!r}` and leave out `scale=`."
    )


def _find_class(model: CompiledModel, prediction: Prediction, wanted: Label) -> float:
    names, classes = prediction.class_names, prediction.result.classes
    if not classes:
        number = f"the output {prediction.chosen_output!r}" if prediction.chosen_output else "its prediction"
        raise DataError(f"{model.label}: {number} is a number, so `class_=` does not apply.")
    if str(wanted) in names:
        return classes[names.index(str(wanted))]
    alike = [each for each, name in zip(classes, names, strict=True) if class_key(name) == class_key(wanted)]
    if len(alike) != 1:
        raise DataError(f"{model.label}: has no class {str(wanted)!r}. Choose from {listing(names, 20)}.")
    return alike[0]


def class_key(label: Label) -> str | float:
    """So that 1, 1.0 and TRUE are the same class."""
    text = str(label).strip().casefold()
    number = finite_number({"true": "1", "false": "0"}.get(text, text))
    return text if number is None else number


def _of_class(model: CompiledModel, prediction: Prediction, outputs: Outputs, label: float) -> Outputs:
    if label in outputs.classes:
        return replace(outputs, parts=[outputs.parts[outputs.classes.index(label)]], classes=[label])
    if len(prediction.result.classes) > 2:
        raise DataError(
            f"{model.label}: of its ordered classes only the last has a margin. Leave out `scale=`."
        )
    return outputs.mirrored(label)
