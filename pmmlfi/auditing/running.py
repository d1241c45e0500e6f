"""Running the rules and the policies over one model."""

from collections.abc import Collection, Iterable, Iterator, Sequence, Set

from pmmlfi.auditing import order, verdicts
from pmmlfi.auditing.audited import AuditedModel
from pmmlfi.auditing.errors import has_measurements
from pmmlfi.auditing.evidence import Evidence
from pmmlfi.auditing.findings import CHECKS, RULES, SEVERITIES, Finding
from pmmlfi.auditing.forbidden import MISSPELT, check_forbidden
from pmmlfi.auditing.limits import check_direction, check_proxy, check_shares
from pmmlfi.auditing.policy import Policy


def findings_of(evidence: Evidence, codes: Set[str], policy: Policy) -> list[Finding]:
    """The findings of the rules with these codes, and of the policy. The worst come first."""
    top, *members = evidence.study.scope.walk()
    stating = (each for each in members if each.model.states_importances)
    models = [AuditedModel(scope, evidence) for scope in (top, *stating)]
    # This compiles the model first, so that the failure is a finding and not a note as well.
    found = list(_checked(models[0], codes & {"E007"}))
    if evidence.has_data:
        evidence.read_data()
    found += [each for audited in models for each in _checked(audited, codes - {"E007"})]
    if evidence.has_data:
        found += [each for each in _against_the_rows(models, codes) if each.code in codes]
    breaches = _breaches(models[0], policy)
    found += [each for each in breaches if each.code != MISSPELT.code or each.code in codes]
    return worst_first(found)


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda each: SEVERITIES.index(each.severity))


def _checked(audited: AuditedModel, codes: Collection[str]) -> Iterator[Finding]:
    for code in sorted(CHECKS.keys() & codes):
        for remark in CHECKS[code](audited):
            yield RULES[code].finding(audited, *remark)


def _against_the_rows(models: Sequence[AuditedModel], codes: Collection[str]) -> Iterator[Finding]:
    from pmmlfi.auditing.recorded import Repeater, verdict_by_record
    from pmmlfi.auditing.trial import verdict_by_trial

    stating = [each for each in models if any(each.fields.values()) and not each.not_numbers]
    if not order.CODES.isdisjoint(codes):
        yield from (found for each in stating if each.is_leading for found in order.compare_orders(each))
    if verdicts.CODES.isdisjoint(codes):
        return
    records = {
        each.model.path: each.provenance
        for each in stating
        if each.provenance and has_measurements(each.provenance)
    }
    repeater = Repeater(models[0].evidence, records)
    for audited in stating:
        if record := records.get(audited.model.path):
            yield from verdict_by_record(audited, record, repeater)
        elif audited.is_leading:
            yield verdict_by_trial(audited)


def _breaches(top: AuditedModel, policy: Policy) -> Iterator[Finding]:
    if policy.forbid:
        yield from check_forbidden(top, policy)
    if policy.max_share is not None:
        yield from check_shares(top, policy.max_share)
    for field, direction in policy.monotone.items():
        yield from check_direction(top, field, direction)
    for column in policy.proxy:
        yield check_proxy(top, column, policy.max_proxy)
