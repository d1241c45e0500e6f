"""How two versions of a model behave on the same rows. Equal shares can hide opposite predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.auditing.effect_changes import EffectChange, effect_changes
from pmmlfi.document.provenance import Fit
from pmmlfi.errors import DataError, PmmlfiError, collected_notes, listing, note
from pmmlfi.importance.quantity import class_key, is_probability
from pmmlfi.importance.sample import Sample
from pmmlfi.importance.study import Study
from pmmlfi.methods.base import Method


class Shift(NamedTuple):
    """How the predicted number or probability moved. The means are None for three or more classes."""

    quantity: str  # in words
    old_mean: float | None
    new_mean: float | None
    mean_change: float  # of its size in each row; for many classes, of the probability that changed class
    largest_change: float

    def describe(self) -> str:
        sizes = f"{self.mean_change:.3g} on average, and {self.largest_change:.3g} at most"
        text = f"{self.quantity} moves by {sizes}."
        if self.old_mean is not None:
            text += f" Its mean goes from {self.old_mean:.4g} to {self.new_mean:.4g}."
        return text


class Flips(NamedTuple):
    """The share of the rows whose prediction crosses a cut-off."""

    cutoff: float
    share: float
    is_chosen: bool  # by the user; otherwise the cut-off is the old version's mean probability

    def cutoff_in_words(self) -> str:
        return f"a cut-off of {self.cutoff:.4g}" + ("" if self.is_chosen else ", the old version's mean")


class _Predictions(NamedTuple):
    """One number for each row, in both versions."""

    old: Floats
    new: Floats
    positive: str | None  # the class whose probability it is


@dataclass(frozen=True)
class Behaviour:
    """Two versions on the rows that both can score. A figure that does not apply is None.

    Attributes:
        rows: How many rows both versions score.
        only_old: How many rows only the old version scores.
        only_new: How many rows only the new version scores.
        shift: How the predictions moved.
        flipped: The share of the rows whose predicted class differs.
        at_cutoff: The share of the rows that cross a cut-off. A rare class is hardly ever the predicted one,
            so decisions on it are made this way.
        old_fit: How well the old version predicts the target.
        new_fit: How well the new version does.
        effects: How each field's contributions changed, the largest change first.
    """

    rows: int
    only_old: int
    only_new: int
    shift: Shift | None = None
    flipped: float | None = None
    at_cutoff: Flips | None = None
    old_fit: Fit | None = None
    new_fit: Fit | None = None
    effects: Sequence[EffectChange] = ()

    @property
    def reversed_fields(self) -> list[str]:
        return [each.field for each in self.effects if each.is_reversed]

    @property
    def flipped_decisions(self) -> float | None:
        """The share of the old version's decisions that flip, or that the new version cannot make.

        That is at the cut-off that the user chose, or else by class.
        """
        share = self.at_cutoff.share if self.at_cutoff and self.at_cutoff.is_chosen else self.flipped
        return None if share is None else (share * self.rows + self.only_old) / (self.rows + self.only_old)

    def lines(self) -> list[str]:
        """The figures in words."""
        lines = []
        if self.only_old or self.only_new:
            lines.append(
                f"Rows: both versions score {self.rows:,}, only the old one {self.only_old:,}, and only the "
                f"new one {self.only_new:,}."
            )
        if self.shift:
            lines.append(f"Predictions: {self.shift.describe()}")
        if self.flipped is not None:
            lines.append(f"Decisions: {self.flipped:.1%} flip, of {self.rows:,} rows.")
        if flips := self.at_cutoff:
            lines.append(f"Decisions at {flips.cutoff_in_words()}: {flips.share:.1%} flip.")
        for version, fit in (("Old", self.old_fit), ("New", self.new_fit)):
            if fit:
                lines.append(f"{version} fit{fit.describe().removeprefix('Fit')}")
        if self.reversed_fields:
            lines.append(f"Effects: reversed for {listing(self.reversed_fields)}.")
        return lines

    def as_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        parts = {name: part._asdict() for name, part in vars(self).items() if hasattr(part, "_asdict")}
        return vars(self) | parts | {"effects": [each._asdict() for each in self.effects]}


def shared_rows(old: Study, new: Study) -> Ints:
    """The numbers of the table's rows that both versions score."""
    rows = np.intersect1d(old.unlabelled.rows.selected, new.unlabelled.rows.selected)
    if not len(rows):
        raise DataError(f"{old.label} and {new.label} have no row of the data that both can score.")
    return rows


def behaviour_of(old: Study, new: Study, rows: Ints, method: Method, cutoff: float | None) -> Behaviour:
    """On their `shared_rows`. The method gives the seed and the samples, if it has them."""
    only_old, only_new = (len(each.unlabelled) - len(rows) for each in (old, new))
    before, after = (each.unlabelled.among(rows) for each in (old, new))
    with collected_notes():  # the rankings give the same ones
        old_fit, new_fit = (each.among(rows).fit for each in (old, new))
    behaviour = Behaviour(len(rows), only_old, only_new, old_fit=old_fit, new_fit=new_fit)
    difference = _difference_in_kind(before, after)
    numbers = None if difference else _predictions(before, after)
    if cutoff is not None and numbers is None:
        raise DataError(f"`cutoff=` needs one number or probability from both {old.label} and {new.label}.")
    if difference:
        note(f"{old.label} and {new.label} {difference}, so their predictions are not compared.")
        return behaviour
    effects = []
    try:
        effects = effect_changes(old, new, rows, method)
    except PmmlfiError as error:
        note(f"The contributions are not compared. {error}")
    weights = before.scored.weights
    return replace(
        behaviour,
        shift=_shift(numbers, weights) if numbers else _shift_among_classes(before, after),
        flipped=_flipped(before, after),
        at_cutoff=_at_cutoff(numbers, weights, cutoff) if numbers else None,
        effects=effects,
    )


def _difference_in_kind(old: Sample, new: Sample) -> str:
    first, second = (each.prediction.class_names for each in (old, new))
    if first and second and set(map(class_key, first)).isdisjoint(map(class_key, second)):
        return f"have other classes, {listing(first, 3)} and {listing(second, 3)}"
    if old.prediction.is_label == new.prediction.is_label or all(map(_predicts_an_event, (old, new))):
        return ""
    return "predict a class and a number"


def _predicts_an_event(sample: Sample) -> bool:
    return len(sample.prediction.class_names) == 2 or is_probability(sample.model, sample.prediction)


def _classes(old: Sample, new: Sample) -> list[str | float]:
    return list(dict.fromkeys(map(class_key, [*old.prediction.class_names, *new.prediction.class_names])))


def _predictions(old: Sample, new: Sample) -> _Predictions | None:
    """None where a version gives only labels, or there are many classes."""
    if old.scored.values is None or new.scored.values is None or len(_classes(old, new)) > 2:
        return None
    classifier = next((each.prediction for each in (old, new) if each.prediction.class_names), None)
    positive = classifier.class_names[classifier.positive] if classifier else None

    def numbers(sample: Sample) -> Floats:
        if positive is not None and sample.prediction.class_names:
            return np.asarray(_by_class(sample, [class_key(positive)])[0])
        return np.asarray(sample.scored.view("values")[0])

    return _Predictions(numbers(old), numbers(new), positive)


def _shift(numbers: _Predictions, weights: Floats) -> Shift:
    changes = np.abs(numbers.new - numbers.old)
    old_mean, new_mean, mean_change = np.average([numbers.old, numbers.new, changes], 1, weights).tolist()
    quantity = "the prediction" if numbers.positive is None else f"the probability of {numbers.positive!r}"
    return Shift(quantity, old_mean, new_mean, mean_change, float(changes.max()))


def _shift_among_classes(old: Sample, new: Sample) -> Shift | None:
    if old.scored.values is None or new.scored.values is None:
        return None
    keys = _classes(old, new)
    changes = np.abs(_by_class(new, keys) - _by_class(old, keys)).sum(axis=0) / 2
    mean_change = float(np.average(changes, weights=old.scored.weights))
    return Shift("the probability", None, None, mean_change, float(changes.max()))


def _at_cutoff(numbers: _Predictions, weights: Floats, chosen: float | None) -> Flips | None:
    if chosen is None and numbers.positive is None:
        return None
    cutoff = float(np.average(numbers.old, weights=weights) if chosen is None else chosen)
    crosses = (numbers.old >= cutoff) != (numbers.new >= cutoff)
    return Flips(cutoff, float(np.average(crosses, weights=weights)), chosen is not None)


def _by_class(sample: Sample, keys: Sequence[str | float]) -> Floats:
    """[classes, rows] of probabilities. A class that the model lacks has 0."""
    own = dict(zip(map(class_key, sample.prediction.class_names), sample.scored.view("values"), strict=True))
    return np.array([own.get(key, np.zeros(len(sample))) for key in keys])


def _flipped(old: Sample, new: Sample) -> float | None:
    if old.scored.labels is None or new.scored.labels is None:
        return None
    return float(np.average(_decisions(old) != _decisions(new), weights=old.scored.weights))


def _decisions(sample: Sample) -> np.ndarray:
    distinct, position = np.unique(sample.scored.view("labels")[0], return_inverse=True)
    names = (sample.dataset.symbols.spell(each, sample.result.value.type) for each in distinct.tolist())
    return np.array([class_key(name) for name in names], dtype=object)[position]
