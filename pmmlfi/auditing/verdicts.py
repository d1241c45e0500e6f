"""Holding stated importances against data: by their record where they have one, else by every method."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from pmmlfi.auditing.findings import Remark, Rule, declare
from pmmlfi.auditing.subject import Subject
from pmmlfi.document.provenance import Provenance
from pmmlfi.document.stated import shares
from pmmlfi.errors import PmmlfiError, UnsupportedError, collected_notes
from pmmlfi.importance.ranking import Ranking
from pmmlfi.importance.study import Study
from pmmlfi.lineage.features import split_equally
from pmmlfi.methods.registry import METHODS
from pmmlfi.methods.shap import Shap

NOT_REPRODUCED = declare(
    "E005",
    "not-reproduced",
    "error",
    "With `--data` that has the recorded hash, the recorded method and seed give other values.",
    "The model was retrained or edited, and kept the importances of the old one.",
)
CONFIRMED = declare(
    "V001",
    "confirmed",
    "note",
    "With `--data`, a method gives the stated values: exactly, or approximately if it is itself an estimate.",
    "A decision tree's values equal its gain on the training rows.",
)
CONTRADICTED = declare(
    "V002",
    "contradicted",
    "warning",
    "With `--data`, no method comes near the stated values, although the rows or the record leave no excuse.",
    "The rows give every leaf its value, and the stated top field has no gain.",
)
UNVERIFIABLE = declare(
    "V003",
    "unverifiable",
    "note",
    "With `--data`, no method gives the stated values, but they may come from other rows or another method.",
    "A random forest's impurity, measured on held-out rows.",
)

# Distances are the share of the importance that would have to move.
_EXACT, _NEAR = 1e-5, 0.1
_SHAP_ROWS = 500
# What to try, the cheapest first: how a verdict names it, the method, and its options.
_CANDIDATES: Sequence[tuple[str, str, Mapping[str, Any]]] = (
    ("splits (split counts)", "splits", {}),
    ("gain (total)", "gain", {}),
    ("gain (average per split)", "gain", {"average": True}),
    ("gain (total, by entropy)", "gain", {"criterion": "entropy"}),
    ("cover (total)", "gain", {"criterion": "cover"}),
    ("cover (average per split)", "gain", {"criterion": "cover", "average": True}),
    ("coefficients (absolute)", "absolute", {}),
    ("coefficients (scale-aware)", "coefficients", {"features": True}),
    ("coefficients (scale-aware, per field)", "coefficients", {}),
    ("permutation", "permutation", {"repeats": 10}),
    ("permutation (by accuracy)", "permutation", {"repeats": 10, "metric": "accuracy"}),
    ("permutation (of features)", "permutation", {"repeats": 10, "features": True}),
    ("shap", "shap", {}),
)

Verdicts = Iterator[tuple[Rule, Remark]]


class _Tried(NamedTuple):
    distance: float
    name: str
    is_exact: bool


def verify(subject: Subject, study: Study) -> Verdicts:
    record = subject.provenance
    if subject.not_numbers or not any(subject.fields.values()):
        return
    try:
        _ = study.dataset
    except UnsupportedError as error:
        yield UNVERIFIABLE, Remark(f"unverifiable: {error}")
        return
    if record is not None:
        yield from _by_record(subject, record, study)
    elif subject.is_leading:
        yield _by_trial(subject, study)


def _by_record(subject: Subject, record: Provenance, study: Study) -> Verdicts:
    settings, method = record.settings, record.method
    outside = next((name for name in ("network", "background") if name in settings), None)
    if outside or method not in METHODS:
        why = (
            f"they were measured with a {outside} that is not at hand"
            if outside
            else f"the method {method!r} is unknown"
        )
        yield UNVERIFIABLE, Remark(f"unverifiable: {why}.")
        return
    needs_no_rows = "dataHash" not in settings
    try:
        ranking = (
            METHODS[method].from_record(record).rank(study.as_recorded(record).member(subject.model.path))
        )
    except ValueError as error:
        yield UNVERIFIABLE, Remark(f"unverifiable: the recorded {method} cannot be repeated: {error}")
        return
    found, recorded = ({m.name: m.value for m in each.measures} for each in (ranking.measurement, record))
    size = math.fsum(map(abs, recorded.values()))
    gaps = {name: abs(found.get(name, 0.0) - recorded.get(name, 0.0)) for name in {*found, *recorded}}
    worst = max(sorted(gaps), key=gaps.__getitem__, default="")
    distance = _distance(subject, ranking)
    is_same_data = needs_no_rows or ranking.settings.get("dataHash") == settings["dataHash"]
    # Training a network gives slightly different weights on another machine.
    if is_same_data and "fidelity" not in settings:
        if gaps.get(worst, 0) > _EXACT * size + 1e-12:
            was, now = recorded.get(worst, 0.0), found.get(worst, 0.0)
            yield (
                NOT_REPRODUCED,
                Remark(f"{method} on the same data gives {now:.6g}, where {was:.6g} is recorded.", worst),
            )
            yield CONTRADICTED, Remark(f"contradicted: the recorded {method} does not reproduce.")
        elif distance > _EXACT:
            yield (
                CONTRADICTED,
                Remark(
                    f"contradicted: the recorded {method} reproduces, but the stated values differ "
                    f"from it by {distance:.1%}."
                ),
            )
        elif subject.is_leading:
            yield CONFIRMED, Remark(f"confirmed: the recorded {method} reproduces on this data.")
    elif subject.is_leading:
        rows = "these rows" if is_same_data else "these rows, which are not the recorded ones"
        if distance <= _NEAR:
            yield (
                CONFIRMED,
                Remark(f"approximately confirmed: {method} on {rows}, differs by {distance:.1%}."),
            )
        else:
            yield UNVERIFIABLE, Remark(f"unverifiable: {method} on {rows}, differs by {distance:.1%}.")


def _by_trial(subject: Subject, study: Study) -> tuple[Rule, Remark]:
    _ = study.sample  # rows that do not fit are bad input, not a failed candidate
    tried, are_training_rows, is_miscounted = [], False, False
    for name, ranking in _candidates(subject, study):
        is_exact = bool(ranking.settings.get("exact")) and ranking.method in ("splits", "gain", "absolute")
        tried.append(_Tried(_distance(subject, ranking), name, is_exact))
        if tried[-1].distance <= _EXACT:
            return CONFIRMED, Remark(f"confirmed: the stated values match {name}.")
        are_training_rows |= ranking.method == "gain" and is_exact
        if ranking.method == "splits":
            values = list(subject.fields.values())
            is_miscounted = max(values) > 1 and math.isclose(
                math.fsum(values), math.fsum(each.value for each in ranking.measurement.measures)
            )
    if not tried:
        return UNVERIFIABLE, Remark("unverifiable: no method can be recomputed on this data.")
    nearest = min(tried)
    gap = f"the nearest method, {nearest.name}, differs by {nearest.distance:.1%}"
    if is_miscounted:
        return CONTRADICTED, Remark(
            "contradicted: the values sum to the number of splits, but are not the split counts."
        )
    if nearest.distance <= _NEAR and not nearest.is_exact:
        return CONFIRMED, Remark(
            f"approximately confirmed: the stated values differ by {nearest.distance:.1%} from "
            f"{nearest.name}, an estimate."
        )
    if not are_training_rows:
        return UNVERIFIABLE, Remark(
            f"unverifiable: {gap}, but these may not be the rows that they were measured on."
        )
    if nearest.distance > _NEAR:
        return CONTRADICTED, Remark(
            f"contradicted: the leaves show these to be the training rows, and {gap}."
        )
    return UNVERIFIABLE, Remark(
        f"unverifiable: {gap}, which a training setting that the file lacks could explain."
    )


def _candidates(subject: Subject, study: Study) -> Iterator[tuple[str, Ranking]]:
    from pmmlfi.importance.structure.coefficients import absolute_coefficients

    member = study.member(subject.model.path)
    for name, method, own in _CANDIDATES:
        ranking = None
        with suppress(PmmlfiError), collected_notes():  # a method that does not apply is no candidate
            if method == "absolute":
                ranking = Ranking(method, absolute_coefficients(member), member.label, member.fields)
            elif method != "shap":
                ranking = METHODS[method](**own).rank(member)
            elif study.model.summary.fitted:  # it is quick only for trees
                rows = study.sample.thinned(_SHAP_ROWS).rows.selected
                ranking = Shap(samples=16).rank(member.among(rows))
        if ranking is not None:
            yield name, ranking


def _distance(subject: Subject, ranking: Ranking) -> float:
    """Between the fields, and between the features too where both sides name the same ones."""
    stated = split_equally(subject.rows, subject.features.inputs) if subject.rows else subject.fields
    inputs = {name: stated.get(name, 0.0) for name in subject.model.inputs}
    measurement = ranking.measurement
    if measurement.level == "feature":  # as `annotate` writes them: negatives are 0 before they are summed
        measurement = replace(
            measurement, measures=[each._replace(value=max(each.value, 0)) for each in measurement.measures]
        )
        ranking = replace(ranking, measurement=measurement)
    distance = _moved(inputs, {each.name: each.value for each in ranking.by_field()})
    rows, measured = (
        split_equally(subject.rows, lambda name: [name]),
        {each.name: each.value for each in ranking.measurement.measures},
    )
    if measurement.level == "feature" and rows and rows.keys() <= measured.keys():
        return max(
            distance,
            _moved(
                rows, {name: value for name, value in measured.items() if measurement.fields_behind(name)}
            ),
        )
    return distance


def _moved(first: Mapping[str, float], second: Mapping[str, float]) -> float:
    names = list({**first, **second})
    one, other = (shares(each.get(name, 0.0) for name in names) for each in (first, second))
    return math.fsum(abs(a - b) for a, b in zip(one, other, strict=True)) / 2
