"""The verdict on importances that do not say how they were measured: every method is tried.

Methods that measure the same model give similar shares, so being near one shows little. A method is named
where it gives the values exactly, or where it is near and every other kind of method is much further off.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from pmmlfi.auditing.audited import AuditedModel
from pmmlfi.auditing.candidates import Candidate, candidates
from pmmlfi.auditing.evidence import STEPS, VERIFYING
from pmmlfi.auditing.findings import Finding
from pmmlfi.auditing.verdicts import CONFIRMED, CONTRADICTED, EXACT, NEAR, UNVERIFIABLE, distance, in_percent
from pmmlfi.document.producer import Learner, Producer
from pmmlfi.errors import PmmlfiError, collected_notes
from pmmlfi.importance.measurement import Measurement


class _Standard(NamedTuple):
    """How near a method must be to be named, and how many times further off each rival."""

    distance: float
    lead: float


_FOR_THE_PRODUCERS_OWN = _Standard(NEAR, 2.5)
_FOR_ANY_OTHER = _Standard(0.02, 4)
# What rounding the values to a few digits can explain.
_ROUNDED = 0.005
# For the progress. They are not counted first, as finding those of gain takes a replay.
_USUAL_CANDIDATES = 14


class _Tried(NamedTuple):
    candidate: Candidate
    measurement: Measurement
    distance: float

    @property
    def is_exact(self) -> bool:
        return self.candidate.is_unique and bool(self.measurement.details.get("exact"))

    @property
    def is_ruled_out(self) -> bool:
        return self.is_exact and self.distance > _ROUNDED

    def estimates(self, learner: Learner) -> bool:
        """Whether it is what the learner writes, as nearly as these rows can give it."""
        own = self.candidate
        return own.kind in learner.measures and own.is_unique and not (own.is_variant or self.is_exact)


def verdict_by_trial(audited: AuditedModel) -> Finding:
    tried = []
    for each in _trials(audited):
        if each.distance <= EXACT:
            return _confirmed(audited, each)
        tried.append(each)
    if not tried:
        why = audited.evidence.obstacle or "no method can be recomputed on this data."
        return UNVERIFIABLE.finding(audited, f"unverifiable: {why}")
    if any(_is_miscounted(audited, each) for each in tried):
        message = "the values sum to the number of splits, but are not the split counts."
        return CONTRADICTED.finding(audited, f"contradicted: {message}")
    learner = Producer.of(audited.model).learner
    if best := _singled_out(tried, learner.measures):
        gap = f"differ by {in_percent(best.distance)} from {best.candidate.name}"
        message = f"approximately confirmed: the stated values {gap}, and more from any other method."
        return CONFIRMED.finding(audited, message)
    return _without_a_match(audited, tried, learner)


def _trials(audited: AuditedModel) -> Iterator[_Tried]:
    evidence = audited.evidence
    study = evidence.measurable.member(audited.model.path)
    progress = study.pace.part(VERIFYING, STEPS).progress
    for position, candidate in enumerate(candidates(evidence, study.but(pace=study.pace.silent()))):
        if progress:
            progress(min(position / _USUAL_CANDIDATES, 1))
        try:
            with collected_notes():
                measurement = candidate.measure()
        except PmmlfiError:  # a method that does not apply to this model
            continue
        yield _Tried(candidate, measurement, distance(audited, measurement))


def _confirmed(audited: AuditedModel, match: _Tried) -> Finding:
    if len({name for name, value in audited.values if value}) == 1:
        return CONFIRMED.finding(audited, "confirmed: one input has all the importance, by any method.")
    return CONFIRMED.finding(audited, f"confirmed: the stated values match {match.candidate.name}.")


def _is_miscounted(audited: AuditedModel, tried: _Tried) -> bool:
    values = list(audited.fields.values())
    splits = math.fsum(each.value for each in tried.measurement.measures)
    # The sum alone shows nothing: a model may have 100 splits, and values that are scaled to 100.
    are_counts = max(values) > 1 and all(value.is_integer() for _, value in audited.values)
    return tried.candidate.kind == "splits" and are_counts and math.isclose(math.fsum(values), splits)


def _singled_out(tried: Sequence[_Tried], own_kinds: Collection[str]) -> _Tried | None:
    possible = [each for each in tried if not each.is_ruled_out]
    nameable = [each for each in possible if each.is_exact or not each.candidate.is_variant]
    if not nameable or "other" in own_kinds:
        return None
    best = min(nameable, key=lambda each: each.distance)
    kind = best.candidate.kind
    # A learner shuffles in its own way, so its permutation has no claim to be the one that was tried.
    standard = _FOR_THE_PRODUCERS_OWN if kind in own_kinds and best.candidate.is_unique else _FOR_ANY_OTHER
    rivals = (each.distance for each in possible if each.candidate.kind != kind)
    is_alone = min(rivals, default=1.0) >= standard.lead * best.distance
    return best if best.distance <= standard.distance and is_alone else None


def _without_a_match(audited: AuditedModel, tried: Sequence[_Tried], learner: Learner) -> Finding:
    """It does not name the nearest method, which is as likely as not the wrong one."""
    own = [each for each in tried if each.estimates(learner) and each.distance <= NEAR]
    if best := min(own, key=lambda each: each.distance, default=None):
        message = (
            f"the stated values are within {in_percent(best.distance)} of an estimate of "
            f"{best.candidate.name}, which {learner.name} writes. That does not rule out other methods."
        )
        return UNVERIFIABLE.finding(audited, f"unverifiable: {message}")
    nearest = min(each.distance for each in tried)
    gap = f"no method gives the stated values, and the nearest differs by {in_percent(nearest)}"
    are_training_rows = any(each.is_exact and each.candidate.kind == "gain" for each in tried)
    if "other" in learner.measures:
        excuse = "This learner has a measure of its own, which the file is not enough to recompute."
    elif not are_training_rows:
        excuse = "They may have been measured on other rows, or in another way."
    elif nearest <= NEAR:
        excuse = "A training setting that the file lacks could explain that."
    else:
        message = f"contradicted: the leaves show these to be the training rows, yet {gap}."
        return CONTRADICTED.finding(audited, message)
    return UNVERIFIABLE.finding(audited, f"unverifiable: {gap}. {excuse}")
