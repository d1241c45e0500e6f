"""Every rule, and choosing which of them run and which fail a build."""

from collections.abc import Iterable, Sequence, Set
from typing import NamedTuple

from pmmlfi.auditing import advice, errors, forbidden, limits, order, soundness, verdicts
from pmmlfi.auditing.findings import RULES, Finding
from pmmlfi.auditing.policy import Names, entries, split_at_commas
from pmmlfi.errors import DataError, listing, suggest

# Importing these modules registers their rules.
RULE_MODULES = (advice, errors, forbidden, limits, order, soundness, verdicts)
# A rule that needs measuring has not passed if the model could not be measured.
_NOT_MEASURED = "W013"


class Gate(NamedTuple):
    """Which findings fail a build: every error, and those that `--fail-on` names."""

    # The codes that each of its entries stands for.
    named: Sequence[Set[str]]

    @staticmethod
    def of(fail_on: Names, *, has_data: bool) -> "Gate":
        named = []
        for entry in split_at_commas(entries("fail_on", fail_on)):
            codes = _as_severe_as(entry) or _codes(entry)
            named.append(codes)
            if all(RULES[code].needs_data for code in codes):
                if not has_data:
                    raise DataError(f"`fail_on={entry!r}` cannot be checked without `data=`.")
                named.append({_NOT_MEASURED})
        return Gate(named)

    def codes_to_run(self, select: Names, ignore: Names) -> set[str]:
        """No entry passes unchecked: where none of its rules is chosen, they run even so."""
        chosen, not_ignored = chosen_codes(select, ignore), chosen_codes((), ignore)
        unchecked = (codes for codes in self.named if chosen.isdisjoint(codes))
        return chosen.union(*(codes & not_ignored or codes for codes in unchecked))

    def fails(self, findings: Iterable[Finding]) -> bool:
        failing = set[str]().union(*self.named)
        return any(each.severity == "error" or each.code in failing for each in findings)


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


def _as_severe_as(entry: str) -> set[str]:
    """For `warning` the warnings, and for `note` the notes too. Empty if the entry is no severity."""
    severities = {"error": ["error"], "warning": ["warning"], "note": ["warning", "note"]}
    wanted = severities.get(entry.lower().removesuffix("s"), [])
    return {code for code, each in RULES.items() if each.severity in wanted}


def _codes(entry: str) -> set[str]:
    found = {
        code for code, each in RULES.items() if code.startswith(entry.upper()) or each.name == entry.lower()
    }
    if not found:
        names = [each.name for each in RULES.values()]
        hint = suggest(entry, names) or f" The codes are {listing(sorted(RULES), len(RULES))}."
        raise DataError(f"There is no rule {entry!r}.{hint}")
    return found
