"""The page that a validator files: conclusions first, then all that they rest on."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from pmmlfi.auditing.evidence import Evidence
from pmmlfi.auditing.findings import SEVERITIES
from pmmlfi.auditing.policy import Policy
from pmmlfi.auditing.rules import chosen_codes
from pmmlfi.auditing.running import findings_of
from pmmlfi.errors import PmmlfiError, collected_notes, note, recorded_notes
from pmmlfi.importance.contributions.explainer import ExplainerSettings
from pmmlfi.importance.related import fields
from pmmlfi.importance.sample import Sample
from pmmlfi.importance.study import Study
from pmmlfi.lineage.queries import derived_sources
from pmmlfi.lineage.scope import Scope
from pmmlfi.report import conclusions
from pmmlfi.report.conclusions import Concern
from pmmlfi.report.exhibits import Exhibits
from pmmlfi.report.identity import Identity
from pmmlfi.report.rendering import path_of, render_page, sampling_of
from pmmlfi.report.row_counts import RowCounts
from pmmlfi.report.shares import Importances

_MOST_SOURCES = 20


class _Derivation(NamedTuple):
    field: str
    sources: str
    models: str


class ModelPage:
    """Making one measures all that the page shows.

    Args:
        evidence: The model, its rows and the method.
        explaining: For effects, interactions and contributions.
        notes: Those that were given so far.
        is_method_chosen: Whether the user named the method or a setting of it.
    """

    def __init__(
        self,
        evidence: Evidence,
        explaining: ExplainerSettings,
        notes: Sequence[str],
        *,
        is_method_chosen: bool,
    ) -> None:
        self.evidence, given = evidence, list(notes)
        with recorded_notes(given):
            self.findings = findings_of(evidence, chosen_codes((), ()), Policy())
            self.importances = Importances(evidence, is_method_chosen=is_method_chosen)
        with collected_notes() as later:  # each part would repeat those on the rows
            self.sample = _sample_of(evidence.measurable)
            self.exhibits = Exhibits(self.importances, self.sample, explaining)
        self.notes = list(dict.fromkeys([*given, *later]))
        for message in self.notes[len(set(given)) :]:
            note(message)

    def html(self, identity: Identity) -> str:
        evidence, importances, leading = self.evidence, self.importances, self.evidence.leading
        data_path = path_of(evidence.study.data)
        return render_page(
            "model_page.html",
            [identity.path, data_path, path_of(self.exhibits.settings.background)],
            identity=identity,
            data_path=data_path,
            sampling=sampling_of(evidence.study.data),
            rows=self.sample and RowCounts.of(self.sample),
            answers={
                "The model": identity.sentence,
                "Fit": conclusions.fit_sentence(importances),
                "Drivers": conclusions.drivers_sentence(importances),
                "Stated values": conclusions.stated_sentence(evidence, self.findings),
            },
            concerns=self._concerns(),
            importances=importances,
            meaning=(evidence.method.__doc__ or "").partition("\n")[0],
            stating_member=leading.model.path if leading and leading.parent else "",
            exhibits=self.exhibits.by_section,
            findings=self.findings,
            notes=self.notes,
            lineage=_lineage(evidence.study.scope),
        )

    def _concerns(self) -> list[Concern]:
        """The worst first."""
        related = self.exhibits.related
        concerns = [
            *conclusions.concerns_of_findings(self.findings),
            *conclusions.concerns_of_fit(self.importances),
            *(Concern("note", each) for each in self.notes if not each.endswith(fields.describe(related))),
            *conclusions.concerns_of_related(related),
        ]
        return sorted(concerns, key=lambda each: SEVERITIES.index(each.severity))


def _sample_of(study: Study) -> Sample | None:
    """None without rows, or where the model cannot be scored. The evidence says why."""
    try:
        return None if study.data is None else study.sample
    except PmmlfiError:
        return None


def _lineage(top: Scope) -> list[_Derivation]:
    """A field that several members derive alike is listed once."""
    sources = defaultdict(list)
    for each in derived_sources(top):
        sources[each.segment, each.name].append(each.source)
    segments = defaultdict(list)
    for (segment, name), own in sources.items():
        more = f" and {len(own) - _MOST_SOURCES:,} more" if len(own) > _MOST_SOURCES else ""
        segments[name, ", ".join(own[:_MOST_SOURCES]) + more].append(segment)
    return [_Derivation(name, listed, _models(own)) for (name, listed), own in segments.items()]


def _models(segments: Sequence[str]) -> str:
    if len(segments) > 1:
        return f"{len(segments):,} members"
    return "the model" if segments[0] == "/" else f"member {segments[0]}"
