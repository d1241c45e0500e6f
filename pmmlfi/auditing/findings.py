"""Findings, and the rules that yield them."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from pmmlfi.auditing.audited import AuditedModel

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


class Finding(NamedTuple):
    """One thing that an audit found. `segment` is the model's path, and `field` may be empty."""

    file: str
    segment: str
    code: str
    severity: Severity
    field: str
    message: str


class Remark(NamedTuple):
    """What a check has to say of one model."""

    message: str
    field: str = ""


class AuditRule(NamedTuple):
    """What a code means. That never changes."""

    code: str
    name: str
    severity: Severity
    reason: str
    example: str
    needs_data: bool

    def finding(self, audited: AuditedModel, message: str, field: str = "") -> Finding:
        model = audited.model
        return Finding(model.outline.name, model.path, self.code, self.severity, field, message)


Check = Callable[[AuditedModel], Iterable[Remark]]

RULES: dict[str, AuditRule] = {}
# The rules that have a function of their own.
CHECKS: dict[str, Check] = {}


def declare(
    code: str, name: str, severity: Severity, reason: str, example: str, *, needs_data: bool = False
) -> AuditRule:
    """Register a rule that is one of several outcomes of the same check."""
    RULES[code] = AuditRule(code, name, severity, reason, example, needs_data)
    return RULES[code]


def rule(
    code: str, severity: Severity, example: str, *, needs_data: bool = False
) -> Callable[[Check], Check]:
    """Register a check. Its name is the rule's name, and its docstring the reason."""

    def register(check: Check) -> Check:
        reason = " ".join((check.__doc__ or "").split())
        declare(code, check.__name__.replace("_", "-"), severity, reason, example, needs_data=needs_data)
        CHECKS[code] = check
        return check

    return register
