"""The verdicts on whether stated importances are what some method gives, and the distance they rest on."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from pmmlfi.auditing.audited import AuditedModel
from pmmlfi.auditing.findings import declare
from pmmlfi.document.stated import shares
from pmmlfi.lineage.features import split_equally

if TYPE_CHECKING:
    from pmmlfi.importance.measurement import Measurement

NOT_REPRODUCED = declare(
    "E005",
    "not-reproduced",
    "error",
    "With `--data` that has the recorded hash, the recorded method and seed give other values.",
    "The model was retrained or edited, and kept the importances of the old one.",
    needs_data=True,
)
CONFIRMED = declare(
    "V001",
    "confirmed",
    "note",
    "With `--data`, a method gives the stated values: exactly, or approximately if no other comes as near.",
    "A decision tree's values equal its gain on the training rows.",
    needs_data=True,
)
CONTRADICTED = declare(
    "V002",
    "contradicted",
    "warning",
    "With `--data`, no method comes near the stated values, although the rows or the record leave no excuse.",
    "The rows give every leaf its value, and the stated top field has no gain.",
    needs_data=True,
)
UNVERIFIABLE = declare(
    "V003",
    "unverifiable",
    "note",
    "With `--data`, no method is shown to give the stated values. They may come from other rows or methods.",
    "A random forest's impurity, measured on held-out rows.",
    needs_data=True,
)
CODES = {NOT_REPRODUCED.code, CONFIRMED.code, CONTRADICTED.code, UNVERIFIABLE.code}

# Of `distance`.
EXACT, NEAR = 1e-5, 0.1


def distance(audited: AuditedModel, measurement: Measurement) -> float:
    """The share of the stated importance that would have to move, to give the measured shares.

    That is between the fields, and between the features too where both sides name the same ones.
    """
    stated = split_equally(audited.rows, audited.features.inputs) if audited.rows else audited.fields
    # As `annotate` writes them: negatives are 0 before features are summed.
    measured = {each.name: max(each.value, 0.0) for each in measurement.measures}
    between_fields = _moved(
        {name: stated.get(name, 0.0) for name in audited.model.inputs},
        split_equally(measured.items(), measurement.fields_behind),
    )
    rows = audited.row_sums
    if measurement.level == "feature" and rows and rows.keys() <= measured.keys():
        placed = {name: value for name, value in measured.items() if measurement.fields_behind(name)}
        return max(between_fields, _moved(rows, placed))
    return between_fields


def in_percent(moved: float) -> str:
    return f"{moved:.1%}" if moved >= 0.001 else "under 0.1%"


def _moved(first: Mapping[str, float], second: Mapping[str, float]) -> float:
    names = list({**first, **second})
    one, other = (shares(each.get(name, 0.0) for name in names) for each in (first, second))
    return math.fsum(abs(a - b) for a, b in zip(one, other, strict=True)) / 2
