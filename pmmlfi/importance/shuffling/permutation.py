"""Permutation importance: how much the loss grows when an input is shuffled among the rows."""

from collections.abc import Sequence

import numpy as np

from pmmlfi.document.provenance import Measure
from pmmlfi.errors import listing, note
from pmmlfi.importance.groups import Groups
from pmmlfi.importance.losses.metrics import CalibratedMetric, Metric
from pmmlfi.importance.measurement import Measurement
from pmmlfi.importance.shuffling.intervals import half_widths
from pmmlfi.importance.shuffling.protocol import Shuffleable
from pmmlfi.importance.shuffling.tasks import Shuffled


def as_measurement(model: Shuffleable, groups: Groups, metric: Metric, shuffled: Shuffled) -> Measurement:
    means, margins = shuffled.increases.mean(axis=1), half_widths(shuffled.influences)
    measures = [
        Measure(name, mean, spread, *((mean - margin, mean + margin) if np.isfinite(margin) else ()))
        for name, mean, spread, margin in zip(
            groups, means.tolist(), shuffled.increases.std(axis=1).tolist(), margins.tolist(), strict=True
        )
    ]
    _note_oddities(model, metric, measures)
    fields_of = {
        name: list(dict.fromkeys(field for member in members for field in model.fields_of[member]))
        for name, members in groups.items()
    }
    return Measurement(
        measures,
        fields_of=fields_of,
        details={"metric": metric.name, "exact": False},
        influences=shuffled.influences,
    )


def _note_oddities(model: Shuffleable, metric: Metric, measures: Sequence[Measure]) -> None:
    label = model.scored.label
    if isinstance(metric, CalibratedMetric) or not measures:
        return
    size = max(abs(each.value) for each in measures)
    if metric.view == "labels" and not any(each.value or each.std for each in measures):
        hint = "" if model.scored.values is None else " Leave out `metric=` to measure its probabilities."
        note(
            f"{label}: no shuffle changed a prediction's class, so every importance by {metric.name} "
            f"is 0.{hint}"
        )
    elif helped := [each.name for each in measures if each.value < -size / 10 and (each.high or 0) < 0]:
        note(
            f"{label}: shuffling {listing(helped, 4)} improves {metric.name}, which happens when a model is "
            "not calibrated or runs against its target. Leave out `metric=` to allow for that."
        )
