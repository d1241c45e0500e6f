"""The policy that a model does not depend on some fields."""

import re
from collections.abc import Collection, Iterator, Sequence

from pmmlfi.auditing.audited import AuditedModel
from pmmlfi.auditing.findings import Finding, declare
from pmmlfi.auditing.lookalikes import is_near_miss, shares_a_stem
from pmmlfi.auditing.policy import UNCHECKED, Policy, split_at_commas
from pmmlfi.errors import listing
from pmmlfi.tables.table import loose

FORBIDDEN = declare(
    "P001",
    "forbidden-field",
    "error",
    "The model depends on a field named with `--forbid`, directly or through any derivation.",
    "`--forbid Gender`, and a derived field `Gender_x_Age` is split on.",
)
MISSPELT = declare(
    "W007",
    "misspelt-policy",
    "warning",
    "A forbidden field is not in the file, but one with nearly that name is. If the model uses it, see P003.",
    "`--forbid Gendre`, where the file declares `Gender` and never reads it.",
)

# What exporters call the columns of an array, and the number that each gives the first.
_FIRST_NUMBERS = {"x": 1, "v": 1, "var": 1, "": 0, "f": 0, "col": 0, "column": 0, "feature": 0, "field": 0}
_NUMBERED = re.compile(rf"({'|'.join(_FIRST_NUMBERS)})[_ ]?(\d{{1,9}})", re.IGNORECASE)


def check_forbidden(audited: AuditedModel, policy: Policy) -> Iterator[Finding]:
    known = audited.scope.known_names()
    reached = audited.dependence.fields
    sources = sorted({each.name for each in reached if each.kind == "source"})
    columns = columns_of_numbered(audited, policy.names)
    # Each name that the model depends on, as the user knows it, and as the file has it.
    used = {each.name: each.name for each in reached} | {columns[n]: n for n in sources if n in columns}
    allowed = set(map(loose, split_at_commas(policy.allow, known)))
    inputs = [name for name in (columns.get(each, each) for each in sources) if loose(name) not in allowed]
    present = [*known, *columns.values()]
    suspects = [name for name in present if loose(name) not in allowed]
    for wanted in split_at_commas(policy.forbid, present):
        found = sorted(name for name in used if loose(name) == loose(wanted))
        for name in found:
            yield FORBIDDEN.finding(audited, _how_it_is_used(audited, name, used[name]), name)
        is_present = loose(wanted) in map(loose, present)
        others = [name for name in inputs if name not in found]
        if not is_present and _are_numbered(audited.model.inputs) and (nameless := set(sources) - {*columns}):
            yield UNCHECKED.finding(audited, _needs_names(sorted(nameless), policy), wanted)
        elif alike := _lookalikes(wanted, others, is_present=is_present):
            message = (
                f"The model depends on {listing(alike)}, which may stand for this forbidden field. If that "
                f"is not so, give `allow={','.join(alike[:8])!r}`."
            )
            yield UNCHECKED.finding(audited, message, wanted)
        elif not is_present and (near := [name for name in suspects if is_near_miss(name, wanted)]):
            message = f"The file has no such field to forbid. Did you mean {listing(near, 3)}?"
            yield MISSPELT.finding(audited, message, wanted)


def columns_of_numbered(audited: AuditedModel, names: Sequence[str]) -> dict[str, str]:
    """The name of the column behind each of the fields `x1`, `x2`, …, as far as the names go."""
    inputs = audited.model.inputs
    matches = [match for name in inputs if (match := _NUMBERED.fullmatch(name))]
    if not (names and _are_numbered(inputs)):
        return {}
    has_zero = any(int(match[2]) == 0 for match in matches)
    positions = {
        each[0]: int(each[2]) - (0 if has_zero else _FIRST_NUMBERS[each[1].lower()]) for each in matches
    }
    return {name: names[at] for name, at in positions.items() if at < len(names)}


def _are_numbered(inputs: Collection[str]) -> bool:
    return bool(inputs) and all(map(_NUMBERED.fullmatch, inputs))


def _needs_names(nameless: Sequence[str], policy: Policy) -> str:
    if policy.names:
        return (
            f"`names=` has {len(policy.names)} names, too few for the model's fields {listing(nameless, 3)}."
        )
    return (
        f"The model knows its inputs only by number, as {listing(nameless, 3)}, so any of them may be this "
        "forbidden field. List its training columns, in order, in `names=`."
    )


def _lookalikes(wanted: str, inputs: Sequence[str], *, is_present: bool) -> list[str]:
    """A name that the file has is not mistyped."""
    return [
        name
        for name in inputs
        if shares_a_stem(name, wanted) or (not is_present and is_near_miss(name, wanted))
    ]


def _how_it_is_used(audited: AuditedModel, name: str, in_file: str) -> str:
    users = {
        each.name
        for each in audited.dependence.fields
        if each.name != in_file and any(part.name == in_file for part in each.scope.parts(each))
    }
    message = "The model depends on this forbidden field"
    message += "." if name == in_file else f", as {in_file!r}."
    return message + (f" It goes into {listing(sorted(users), 3)}." if users else "")
