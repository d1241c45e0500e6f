"""Findings, and the rules that yield them."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

from pmmlfi.errors import DataError, listing

Severity = Literal["error", "warning", "note"]
Check = TypeVar("Check", bound=Callable[..., Any])


class Finding(NamedTuple):
    file: str
    segment: str
    code: str
    severity: Severity
    field: str
    message: str


class Remark(NamedTuple):
    """What a rule has to say of one model."""

    message: str
    field: str = ""


@dataclass(frozen=True)
class Rule:
    code: str
    name: str
    severity: Severity
    reason: str
    example: str


RULES: dict[str, Rule] = {}
# Those that need nothing but the file, each with its check.
CHECKS: dict[str, Callable[[Any], Iterable[Remark]]] = {}


def declare(code: str, name: str, severity: Severity, reason: str, example: str) -> Rule:
    RULES[code] = Rule(code, name, severity, reason, example)
    return RULES[code]


def rule(code: str, severity: Severity, example: str) -> Callable[[Check], Check]:
    """Register a check. Its name is the rule's name, and its docstring the reason."""

    def register(check: Check) -> Check:
        declare(
            code, check.__name__.replace("_", "-"), severity, " ".join((check.__doc__ or "").split()), example
        )
        CHECKS[code] = check
        return check

    return register


def chosen_codes(select: Collection[str], ignore: Collection[str]) -> set[str]:
    """Each entry is a code, the start of several, or a rule's name."""

    def expanded(entries: Collection[str]) -> set[str]:
        codes: set[str] = set()
        for entry in (
            part.strip()
            for each in ([entries] if isinstance(entries, str) else entries)
            for part in each.split(",")
        ):
            found = {
                code
                for code, each in RULES.items()
                if code.startswith(entry.upper()) or each.name == entry.lower()
            }
            if not (found and entry):
                raise DataError(
                    f"There is no rule {entry!r}. The codes are {listing(sorted(RULES), len(RULES))}."
                )
            codes |= found
        return codes

    return (expanded(select) or set(RULES)) - expanded(ignore)
