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
_FIRST_NUMBERS = {"x": 1, "v": 1, "var": 1, "c": 1, "": 0, "f": 0, "_c": 0}
_FIRST_NUMBERS |= dict.fromkeys(["col", "column", "feat", "feature", "field", "input"], 0)
_NUMBERED = re.compile(rf"({'|'.join(_FIRST_NUMBERS)})[_ .]?(\d{{1,9}})", re.IGNORECASE)


def check_forbidden(audited: AuditedModel, policy: Policy) -> Iterator[Finding]:
    names = _ModelNames(audited, policy)
    for wanted in split_at_commas(policy.forbid, names.known):
        for name, in_file in sorted(names.used.items()):
            if loose(name) == loose(wanted):
                yield FORBIDDEN.finding(audited, _how_it_is_used(audited, name, in_file), name)
        is_known = loose(wanted) in map(loose, names.known)
        if names.nameless and not is_known:
            yield UNCHECKED.finding(audited, _needs_names(names.nameless, policy), wanted)
        elif alike := _lookalikes(wanted, names.sources, may_be_mistyped=not is_known):
            message = (
                f"The model depends on {listing(alike)}, which may stand for this forbidden field. If that "
                f"is not so, give `allow={','.join(alike[:8])!r}`."
            )
            yield UNCHECKED.finding(audited, message, wanted)
        elif not is_known and (near := [each for each in names.doubtful if is_near_miss(each, wanted)]):
            message = f"The file has no such field to forbid. Did you mean {listing(near, 3)}?"
            yield MISSPELT.finding(audited, message, wanted)


class _ModelNames:
    """A model's names as the user knows them: for a field such as `x1`, that of its column."""

    def __init__(self, audited: AuditedModel, policy: Policy) -> None:
        numbered = _column_positions(audited.model.inputs)
        columns = {name: policy.names[at] for name, at in numbered.items() if at < len(policy.names)}
        self.known = [*audited.scope.known_names(), *columns.values()]
        allowed = set(map(loose, split_at_commas(policy.allow, self.known)))
        self.doubtful = [name for name in self.known if loose(name) not in allowed]
        reached = audited.dependence.fields
        # All that the model depends on, with the file's name for each.
        self.used = {
            name: each.name for each in reached for name in (each.name, columns.get(each.name)) if name
        }
        sources = sorted({columns.get(each.name, each.name) for each in reached if each.kind == "source"})
        self.sources = [name for name in sources if loose(name) not in allowed]
        self.nameless = [name for name in self.sources if name in numbered and name not in columns]


def _column_positions(inputs: Collection[str]) -> dict[str, int]:
    """Of the inputs that are named by number, if most are."""
    matches = [match for name in inputs if (match := _NUMBERED.fullmatch(name))]
    if len(matches) <= len(inputs) / 2:
        return {}
    has_zero = any(int(each[2]) == 0 for each in matches)
    first_numbers = dict.fromkeys(_FIRST_NUMBERS, 0) if has_zero else _FIRST_NUMBERS
    return {each[0]: int(each[2]) - first_numbers[each[1].lower()] for each in matches}


def _needs_names(nameless: Sequence[str], policy: Policy) -> str:
    fields = listing(nameless, 3)
    if policy.names:
        return f"`names=` has {len(policy.names)} names, too few for the model's fields {fields}."
    return (
        f"The model knows its inputs only by number, as {fields}, so any of them may be this forbidden "
        "field. List its training columns, in order, in `names=`."
    )


def _lookalikes(wanted: str, sources: Sequence[str], *, may_be_mistyped: bool) -> list[str]:
    def is_alike(name: str) -> bool:
        return shares_a_stem(name, wanted) or (may_be_mistyped and is_near_miss(name, wanted))

    return [name for name in sources if loose(name) != loose(wanted) and is_alike(name)]


def _how_it_is_used(audited: AuditedModel, name: str, in_file: str) -> str:
    users = {
        each.name
        for each in audited.dependence.fields
        if each.name != in_file and any(part.name == in_file for part in each.scope.parts(each))
    }
    message = "The model depends on this forbidden field"
    message += "." if name == in_file else f", as {in_file!r}."
    return message + (f" It goes into {listing(sorted(users), 3)}." if users else "")
