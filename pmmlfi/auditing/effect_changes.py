"""How each field's contributions differ between two versions of a model, row by row."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.errors import DataError, collected_notes
from pmmlfi.importance.contributions.explainer import ExplainerSettings
from pmmlfi.importance.contributions.explanation import Explanation
from pmmlfi.importance.quantity import Scale, choose_quantity, class_key
from pmmlfi.importance.study import Study
from pmmlfi.methods.base import Method

# Means and correlations settle on far fewer rows than a table may have.
_MOST_ROWS, _SAMPLES = 300, 32
# An effect is reversed if the correlation is below this, and the field has this share in both versions.
_REVERSED, _LEAST_SHARE = -0.5, 0.02


class EffectChange(NamedTuple):
    """One field's contributions in two versions.

    Attributes:
        old: Their mean size in the old version.
        new: Their mean size in the new version.
        difference: The mean size of each row's change. None if the versions have no scale in common.
        correlation: Between the two versions, over the rows. None if one of them does not vary.
        is_reversed: Whether the field now pushes the other way.
    """

    field: str
    old: float
    new: float
    difference: float | None
    correlation: float | None
    is_reversed: bool


def effect_changes(old: Study, new: Study, rows: Ints, method: Method) -> list[EffectChange]:
    """On some of these rows, which both versions score. The largest change comes first."""
    seed, samples = getattr(method, "seed", 0), getattr(method, "samples", None)
    settings = ExplainerSettings(samples=samples or _SAMPLES, seed=seed, scale=_common_scale(old, new))
    first, second = (_explain(each, rows, settings) for each in (old, new))
    before, after = _by_field(first, second), _by_field(second, first)
    totals = [sum(np.abs(each).mean() for each in side.values()) for side in (before, after)]
    nothing = np.zeros_like(next(iter((before | after).values()), 0))
    changes = []
    for field in dict.fromkeys([*after, *before]):
        was, now = before.get(field, nothing), after.get(field, nothing)
        old_size, new_size = float(np.abs(was).mean()), float(np.abs(now).mean())
        difference = float(np.abs(now - was).mean()) if first.scale == second.scale else None
        correlation = _correlation(was, now)
        matters = old_size >= _LEAST_SHARE * totals[0] and new_size >= _LEAST_SHARE * totals[1]
        is_reversed = bool(matters and correlation is not None and correlation < _REVERSED)
        changes.append(EffectChange(field, old_size, new_size, difference, correlation, is_reversed))
    return sorted(changes, key=lambda each: -(each.difference or 0))


def _common_scale(old: Study, new: Study) -> Scale | None:
    """A forest adds up probabilities and a boosted model log-odds, but both give probabilities."""
    if len({choose_quantity(each.model, each.prediction).scale for each in (old, new)}) > 1:
        with suppress(DataError):
            for each in (old, new):
                choose_quantity(each.model, each.prediction, scale="probability")
            return "probability"
    return None


def _explain(study: Study, rows: Ints, settings: ExplainerSettings) -> Explanation:
    sample = study.unlabelled.among(rows)
    with collected_notes():
        return Explanation.of(study, sample.thinned(_MOST_ROWS), settings, background=sample)


def _by_field(own: Explanation, other: Explanation) -> dict[str, Floats]:
    """[rows, outputs] for each field. Of many classes, those that both versions have, in one order."""
    outputs = list(range(own.values.shape[2]))
    if own.classes and other.classes:
        keys = list(map(class_key, own.classes))
        outputs = [keys.index(key) for key in sorted(set(keys) & set(map(class_key, other.classes)), key=str)]
    if not outputs:
        raise DataError("The two versions explain different classes.")
    values = -own.values if own.is_inverted else own.values
    return {name: values[:, at, outputs] for at, name in enumerate(own.names)}


def _correlation(first: Floats, second: Floats) -> float | None:
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    spread = np.sqrt((first**2).sum() * (second**2).sum())
    return float(np.clip((first * second).sum() / spread, -1, 1)) if spread > 1e-20 else None
