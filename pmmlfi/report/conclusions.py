"""The sentences of a page's first screen. Each says only what the evidence gives."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pmmlfi.auditing import order, verdicts
from pmmlfi.auditing.evidence import Evidence
from pmmlfi.auditing.findings import RULES, Finding
from pmmlfi.document.provenance import Fit, in_words
from pmmlfi.errors import counted
from pmmlfi.importance.related.fields import RelatedField, describe
from pmmlfi.importance.sample import Sample
from pmmlfi.report.bars import BarChart
from pmmlfi.report.identity import quoted, some_names
from pmmlfi.report.rendering import capitalised, in_a_sentence, number, percent
from pmmlfi.report.shares import Importances

_NAMED_DRIVERS = 3
# The errors that are about stated values. The others are about the model.
_FAULTS_IN_VALUES = {"E001", "E002", "E003", "E004", "E005", "E006"}


class Concern(NamedTuple):
    """Something that needs attention."""

    severity: str
    message: str
    section: str = "notes"  # the id of the one that says more


def fit_sentence(importances: Importances) -> str:
    evidence = importances.evidence
    if not evidence.has_data:
        return "Not known, as no rows were given."
    if evidence.fit:
        return _fit_in_words(evidence.fit, evidence.measurable.sample)
    if importances.obstacle:
        return f"Not known. {importances.obstacle}"
    if not evidence.study.model.declarations.is_supervised:
        return "Not known, as the model was trained without a target."
    if evidence.study.target is False:
        return "Not known, as no target was used."
    return "Not known, as the rows have no target to compare with."


def _fit_in_words(fit: Fit, sample: Sample) -> str:
    figures = []
    if fit.auc is not None:
        figures.append(f"its AUC is {fit.auc:.3f}, where chance gives 0.5")
    if fit.r2 is not None:
        figures.append(f"its R² is {fit.r2:.3f}".replace("-", "−"))
    basis = counted(len(sample), "row")
    if sample.target and [sample.target.column] != list(sample.model.results):
        basis += f", against the column {quoted(sample.target.column)},"
    sentences = [f"On {basis} {in_a_sentence(figures)}." if figures else ""]
    loss = in_words(fit.metric)
    sentences.append(f"Its {loss} is {number(fit.loss)}, against {number(fit.constant_loss)} for a constant.")
    if fit.predicted is not None:
        predicted, observed = number(fit.predicted), number(fit.observed)
        sentences.append(f"The mean prediction is {predicted}, and {observed} is observed.")
    if fit.is_reversed or not fit.has_skill:
        sentences.insert(0, fit.remark)
    else:
        sentences += [fit.remark, "If it was trained on these rows, expect less on others."]
    return " ".join(filter(None, sentences))


def drivers_sentence(importances: Importances) -> str:
    ranking, chart = importances.ranking, importances.leading_chart
    if ranking is None:
        why = "Not measured." if importances.obstacle else "Not measured, as no rows were given."
        return f"{why} By the file's own account, {_matter_most(chart)}." if chart else why
    if ranking.fit and not ranking.fit.has_skill:
        return "None can be named. These rows show no skill, so any shares would be noise."
    if chart is None:
        return "None can be named, as no field's importance can be told from zero."
    whole = importances.main_chart
    measured = [bar for row in whole.rows if (bar := row.bars[-1])] if whole else []
    if all(bar.is_clear for bar in measured[: min(len(chart.rows), _NAMED_DRIVERS)]):
        sentences = [f"By {ranking.method}, {_matter_most(chart)}."]
    else:
        sentences = [f"By {ranking.method}, of the shares that can be told from zero, {_matter_most(chart)}."]
    if importances.evidence.has_data and ranking.fit is None:
        sentences.append(
            "That is what the model relies on. With no target, it is not known whether that helps."
        )
    if not importances.evidence.method.ignores_unused:
        sentences.append("This method can credit a field that the model does not use.")
    if unclear := sum(not bar.is_clear for bar in measured):
        among = counted(len(measured), chart.subject.lower())
        sentences.append(f"Of {among}, {unclear:,} cannot be told from zero.")
    return " ".join(sentences)


def stated_sentence(evidence: Evidence, findings: Sequence[Finding]) -> str:
    if not any(each.states_importances for each in evidence.study.scope.model.walk()):
        return "The file states no importances, so there is nothing to check."
    faults = sorted({each.code for each in findings} & _FAULTS_IN_VALUES)
    sentences = [f"They do not hold: see {in_a_sentence(faults)} below."] if faults else []
    if evidence.leading is None:
        return " ".join([*sentences, "Only members state importances, and none speaks for the whole model."])
    path = evidence.leading.model.path
    if not evidence.leading_is_whole:
        sentences.append(f"Only the member {path} states importances, which speak for it alone.")
    if not evidence.has_data:
        return " ".join([*sentences, "They are not checked against the model, as no rows were given."])
    own = [each for each in findings if each.segment == path]
    judged = [each for codes in (verdicts.CODES, order.CODES) for each in own if each.code in codes]
    warnings = [each for each in judged if each.severity == "warning"]
    # What is wrong comes first. Beside an error, that some method comes near the values would mislead.
    others = [each for each in judged if each.severity == "note" and not faults]
    said = [capitalised(each.message) for each in [*warnings, *others]]
    return " ".join([*sentences, *said]) or "They are all zero, so there is nothing to check."


def concerns_of_findings(findings: Sequence[Finding]) -> Iterator[Concern]:
    """One for each code of an error or a warning. What the rows show comes first."""
    by_code = defaultdict(list)
    for each in sorted(findings, key=lambda each: not RULES[each.code].needs_data):
        if each.severity != "note":
            by_code[each.code].append(each)
    for code, (first, *others) in by_code.items():
        member = "" if first.segment == "/" else f"In the member {first.segment}: "
        field = f"{quoted(first.field)}: " if first.field else ""
        more = f", and {len(others):,} more like it" if others else ""
        message = f"{member}{field}{capitalised(first.message)} ({code}{more})"
        yield Concern(first.severity, message, "findings")


def concerns_of_fit(importances: Importances) -> Iterator[Concern]:
    fit = importances.evidence.fit
    if fit is None and importances.evidence.has_data and not importances.obstacle:
        yield Concern("note", "With no target, the model's fit and skill are not checked.", "summary")
    if importances.is_noise and (fit is None or fit.has_skill):  # no skill is a finding
        yield Concern("warning", "No importance can be told from zero on these rows.", "importance")
    if fit and fit.has_skill and not fit.is_reversed and fit.loss > fit.constant_loss:
        yield Concern(
            "warning",
            f"The model orders the rows, but its predictions are off: their loss of {number(fit.loss)} is "
            f"worse than a constant's. Calibrated to these rows it would be {number(fit.calibrated_loss)}.",
            "provenance",
        )


def concerns_of_notes(notes: Sequence[str], related: Sequence[RelatedField]) -> Iterator[Concern]:
    """The long note on related fields gives way to a short one, as they have a section."""
    yield from (Concern("note", each) for each in notes if not each.endswith(describe(related)))
    if related:
        names = some_names((each.field for each in related), 4)
        yield Concern("note", f"Other fields nearly determine {names}, so shares can mislead.", "related")


def _matter_most(chart: BarChart) -> str:
    top = [(row.name, bar.share) for row in chart.rows[:_NAMED_DRIVERS] if (bar := row.bars[0])]
    leaders = in_a_sentence(f"{quoted(name)} ({percent(share)})" for name, share in top)
    return f"{leaders} {'matters' if len(top) == 1 else 'matter'} most"
