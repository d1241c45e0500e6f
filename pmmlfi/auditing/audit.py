"""Running the rules over a document, or over many."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from pmmlfi.api import Document, read
from pmmlfi.auditing import advice, errors, verdicts
from pmmlfi.auditing.findings import CHECKS, RULES, Finding, Remark, Rule, chosen_codes
from pmmlfi.auditing.subject import Policy, Subject
from pmmlfi.errors import DataError
from pmmlfi.fleet import Fleet, ModelChoice, Paths, over_files
from pmmlfi.importance.study import Study
from pmmlfi.lineage.dependence import Dependence
from pmmlfi.lineage.scope import Scope
from pmmlfi.studies import study_of

if TYPE_CHECKING:
    from pmmlfi.tables.source import Data

__all__ = ["RULES", "advice", "audit", "audit_files", "errors"]  # importing the rules registers them

_SEVERITIES = ("error", "warning", "note")


def audit(
    document: Document,
    data: Data | None = None,
    *,
    select: Collection[str] = (),
    ignore: Collection[str] = (),
    forbid: Sequence[str] = (),
    max_share: float | None = None,
    target: str | None = None,
    weights: str | None = None,
    jobs: int | None = None,
) -> list[Finding]:
    """Check a model's stated importances, and with `data` recompute them. The worst findings come first."""
    if max_share is not None and not 0 <= max_share <= 1:
        raise DataError(f"The largest share must be from 0 to 1, not {max_share}.")
    policy = Policy([forbid] if isinstance(forbid, str) else list(forbid), max_share)
    study = study_of(document, data, target=target, weights=weights, jobs=jobs)
    return audit_study(study, chosen_codes(select, ignore), policy)


def audit_files(
    paths: Paths,
    data: Data | None = None,
    *,
    model: ModelChoice = None,
    jobs: int | None = None,
    **settings: Any,
) -> Fleet[Finding]:
    """`audit` over many files or folders."""
    chosen_codes(settings.get("select", ()), settings.get("ignore", ()))  # a wrong code is said once
    return over_files(partial(_audit_file, data, model, settings | {"jobs": jobs}), paths, jobs)


def audit_study(study: Study, codes: Collection[str], policy: Policy) -> list[Finding]:
    findings, dependence = [], Dependence(study.scope)
    wants_verdicts = study.data is not None and any(code not in CHECKS for code in codes)
    leading = _leading(study.scope)
    if wants_verdicts and leading is None:
        _ = study.dataset  # data that does not fit is bad input, whatever the file states
    for scope in study.scope.walk():
        if scope.parent is None or scope.model.states_importances:
            subject = Subject(scope, dependence.at(scope), policy, is_leading=scope is leading)
            remarks = [
                *_checked(subject, codes),
                *(verdicts.verify(subject, study) if wants_verdicts else ()),
            ]
            findings += [
                Finding(
                    scope.model.outline.name,
                    scope.model.path,
                    rule.code,
                    rule.severity,
                    remark.field,
                    remark.message,
                )
                for rule, remark in remarks
                if rule.code in codes
            ]
    return sorted(findings, key=lambda finding: _SEVERITIES.index(finding.severity))


def _checked(subject: Subject, codes: Collection[str]) -> Iterator[tuple[Rule, Remark]]:
    for code in sorted(CHECKS):
        if code in codes:
            yield from ((RULES[code], remark) for remark in CHECKS[code](subject))


def _leading(scope: Scope) -> Scope | None:
    """The model whose importances stand for the file: the top one, or else the only member with any."""
    if scope.model.states_importances:
        return scope
    stating = [each for each in scope.members if any(inner.states_importances for inner in each.model.walk())]
    return _leading(stating[0]) if len(stating) == 1 else None


def _audit_file(data: Data | None, model: ModelChoice, settings: dict[str, Any], file: str) -> list[Finding]:
    return audit(read(file, model), data, **settings)
