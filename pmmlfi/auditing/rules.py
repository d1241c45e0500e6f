"""Every rule, and choosing which of them run and which fail a build."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from pmmlfi.auditing import advice, errors, forbidden, limits, order, soundness, verdicts
from pmmlfi.auditing.findings import RULES, SEVERITIES, Finding
from pmmlfi.auditing.policy import Names, entries, split_at_commas
from pmmlfi.errors import DataError, listing, suggest

# Importing these modules registers their rules.
RULE_MODULES = (advice, errors, forbidden, limits, order, soundness, verdicts)
# A rule that needs measuring has not passed if the model could not be measured.
_NOT_MEASURED = "W013"


@dataclass(frozen=True)
class Gate:
    """Which findings fail a build: every error, and those that `--fail-on` names."""

    failing: Collection[str]
    # Those named by code or name. They run even if `--select` leaves them out.
    named: Collection[str]

    @staticmethod
    def of(fail_on: Names, *, has_data: bool) -> "Gate":
        worst, named = 0, set[str]()
        for entry in split_at_commas(entries("fail_on", fail_on)):
            if (severity := entry.lower().removesuffix("s")) in SEVERITIES:
                worst = max(worst, SEVERITIES.index(severity))
                continue
            codes = _codes(entry)
            if not has_data and all(RULES[code].needs_data for code in codes):
                raise DataError(f"`fail_on={entry!r}` cannot be checked without `data=`.")
            named |= codes
        if any(RULES[code].needs_data for code in named):
            named.add(_NOT_MEASURED)
        severe = {code for code, each in RULES.items() if each.severity in SEVERITIES[: worst + 1]}
        return Gate(severe | named, named)

    def fails(self, findings: Iterable[Finding]) -> bool:
        return any(each.code in self.failing for each in findings)


def chosen_codes(select: Names, ignore: Names) -> set[str]:
    """Each entry is a code, the start of several, or a rule's name."""
    selected, ignored = (
        {code for entry in split_at_commas(entries(option, given)) for code in _codes(entry)}
        for option, given in (("select", select), ("ignore", ignore))
    )
    return (selected or set(RULES)) - ignored


def rule_words() -> list[str]:
    """Every code and name, for the shell to complete."""
    return [*sorted(RULES), *sorted(each.name for each in RULES.values())]


def _codes(entry: str) -> set[str]:
    found = {
        code for code, each in RULES.items() if code.startswith(entry.upper()) or each.name == entry.lower()
    }
    if not found:
        names = [each.name for each in RULES.values()]
        hint = suggest(entry, names) or f" The codes are {listing(sorted(RULES), len(RULES))}."
        raise DataError(f"There is no rule {entry!r}.{hint}")
    return found
