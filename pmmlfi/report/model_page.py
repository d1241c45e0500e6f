"""The page that a validator files: conclusions first, then all that they rest on."""

from collections import defaultdict
from collections.abc import Sequence

from pmmlfi.auditing.evidence import Evidence
from pmmlfi.auditing.findings import SEVERITIES
from pmmlfi.auditing.policy import Policy
from pmmlfi.auditing.rules import chosen_codes
from pmmlfi.auditing.running import findings_of
from pmmlfi.errors import PmmlfiError, collected_notes, note, recorded_notes
from pmmlfi.importance.contributions.explainer import ExplainerSettings
from pmmlfi.importance.sample import Sample
from pmmlfi.importance.study import Study
from pmmlfi.lineage.queries import derived_sources
from pmmlfi.lineage.scope import Scope
from pmmlfi.report import conclusions
from pmmlfi.report.exhibits import Exhibits
from pmmlfi.report.identity import Identity
from pmmlfi.report.rendering import path_of, render_page
from pmmlfi.report.row_counts import RowCounts
from pmmlfi.report.shares import Importances

_MOST_SOURCES = 20


def page_of_model(
    identity: Identity,
    evidence: Evidence,
    explaining: ExplainerSettings,
    notes: list[str],
    *,
    is_method_chosen: bool,
) -> str:
    """`explaining` is for effects, interactions and contributions. `notes` were given so far."""
    with recorded_notes(notes):
        findings = findings_of(evidence, chosen_codes((), ()), Policy())
        importances = Importances(evidence, is_method_chosen=is_method_chosen)
    with collected_notes() as later:  # each part would repeat those on the rows
        sample = _sample_of(evidence.measurable)
        exhibits = Exhibits(importances, sample, explaining)
    notes = list(dict.fromkeys(notes))
    for message in later:
        if message not in notes:
            notes.append(message)
            note(message)
    concerns = [
        *conclusions.concerns_of_findings(findings),
        *conclusions.concerns_of_fit(importances),
        *conclusions.concerns_of_notes(notes, exhibits.related),
    ]
    return render_page(
        "model_page.html",
        evidence.study.data,
        [identity.path, path_of(explaining.background)],
        identity=identity,
        rows=sample and RowCounts.of(sample),
        answers={
            "The model": identity.sentence,
            "Fit": conclusions.fit_sentence(importances),
            "Drivers": conclusions.drivers_sentence(importances),
            "Stated values": conclusions.stated_sentence(evidence, findings),
        },
        concerns=sorted(concerns, key=lambda each: SEVERITIES.index(each.severity)),
        importances=importances,
        meaning=(evidence.method.__doc__ or "").partition("\n")[0],
        exhibits=exhibits.by_section,
        findings=findings,
        notes=notes,
        lineage=_lineage(evidence.study.scope),
    )


def _sample_of(study: Study) -> Sample | None:
    """None without rows, or where the model cannot be scored. The evidence says why."""
    try:
        return None if study.data is None else study.sample
    except PmmlfiError:
        return None


def _lineage(top: Scope) -> list[list[str]]:
    """Each derived field, its sources and its models. What members derive alike is listed once."""
    sources = defaultdict(list)
    for each in derived_sources(top):
        sources[each.segment, each.name].append(each.source)
    segments = defaultdict(list)
    for (segment, name), own in sources.items():
        more = f" and {len(own) - _MOST_SOURCES:,} more" if len(own) > _MOST_SOURCES else ""
        segments[name, ", ".join(own[:_MOST_SOURCES]) + more].append(segment)
    return [[name, listed, _models(own)] for (name, listed), own in segments.items()]


def _models(segments: Sequence[str]) -> str:
    if len(segments) > 1:
        return f"{len(segments):,} members"
    return "the model" if segments[0] == "/" else f"member {segments[0]}"
