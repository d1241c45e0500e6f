"""The rules for what deserves a second look, but proves nothing."""

import math
from collections.abc import Iterator, Mapping, Sequence

from pmmlfi.auditing.audited import AuditedModel
from pmmlfi.auditing.errors import important_but_unused, rules_out_unused
from pmmlfi.auditing.findings import Remark, rule
from pmmlfi.errors import listing

DOMINANT_SHARE = 0.8


@rule("W001", "warning", example="A default export from most tools.")
def no_importances(audited: AuditedModel) -> Iterator[Remark]:
    """The file states no importances, so there is nothing to check."""
    if audited.is_top and not any(each.states_importances for each in audited.model.walk()):
        yield Remark("The file states no importances. Add them with `pmmlfi annotate MODEL --data rows.csv`.")


@rule("W002", "warning", example='`<MiningField name="Adjusted" usageType="target" importance="1"/>`.')
def importance_on_target(audited: AuditedModel) -> Iterator[Remark]:
    """A field that is no input has an importance, which a careless reader will rank among the inputs."""
    inputs = set(audited.model.inputs)
    for name, value in audited.fields.items():
        if value and name not in inputs:
            role = "the target" if name in audited.model.targets else "no active input"
            yield Remark(f"It is {role}, but has an importance of {value:.6g}.", name)


@rule("W003", "warning", example="Signed coefficients, or permutation values that were not clipped.")
def negative_importance(audited: AuditedModel) -> Iterator[Remark]:
    """A negative value is no share, and it cancels positive ones when features are summed per field."""
    for name, value in audited.values:
        if value < 0:
            yield Remark(f"Its importance is negative: {value:.6g}.", name)


@rule("W004", "warning", example="`days_overdue` has 97% in a model that predicts default.")
def dominant_field(audited: AuditedModel) -> Iterator[Remark]:
    """One of three or more fields has over 80% of the importance, as a field that leaks the target does.
    With `--data`, the measured shares count too."""
    stated = _dominant(audited.shares) if audited.is_leading else {}
    measured = _dominant(audited.evidence.shares) if audited.is_top else {}
    for name, share in stated.items():
        also = f", and {measured.pop(name):.1%} when measured" if name in measured else ""
        yield Remark(f"It dominates, with {share:.1%} of the importance{also}. Check it for leakage.", name)
    for name, share in measured.items():
        yield Remark(f"It dominates when measured, with {share:.1%}. Check it for leakage.", name)


@rule("W005", "warning", example="An array of importances that was lined up with the wrong columns.")
def importance_on_unused(audited: AuditedModel) -> Iterator[Remark]:
    """The model cannot depend on a field that has importance. Only a measure of the data, such as
    correlation, can give it one."""
    for field in important_but_unused(audited):
        if not rules_out_unused(audited):
            share = audited.shares[field]
            yield Remark(f"The model never reads it, but it has {share:.1%} of the importance.", field)


@rule("W006", "warning", example="A row for `Marital=Married` in a model that has no `Marital`.")
def unknown_feature(audited: AuditedModel) -> Iterator[Remark]:
    """A row of the table has importance, but names nothing that the model reads, so no field carries it."""
    for name, value in audited.rows:
        if value and audited.features.inputs(name) is None:
            yield Remark(f"Its importance of {value:.6g} belongs to none of the model's inputs.", name)


@rule("W008", "warning", example="A table that holds each feature's split count, and its gain too.")
def repeated_feature(audited: AuditedModel) -> Iterator[Remark]:
    """A feature is listed more than once, so the sum for its field counts it twice or mixes two measures."""
    copies = _copies(audited)
    repeated = {name: values for name, values in copies.items() if len(values) > 1}
    if not repeated or _is_doubled(copies):
        return
    name, values = next(iter(repeated.items()))
    spelled = " and ".join(f"{value:.6g}" for value in values[:3])
    if len(repeated) == 1:
        yield Remark(f"It is listed {_times(len(values))}, with {spelled}.", name)
        return
    message = f"{len(repeated)} features are listed {_times(len(values))}, such as {name!r}, with {spelled}."
    if all({value.is_integer() for value in each} == {True, False} for each in repeated.values()):
        message += " One is a count and one is not, as when split counts and gains are mixed."
    yield Remark(message)


@rule("N001", "note", example="LightGBM's split counts, which sum to 435.")
def not_shares(audited: AuditedModel) -> Iterator[Remark]:
    """The values do not sum to 1, so they cannot be compared with another model's as they stand."""
    if not audited.is_leading or audited.not_numbers:
        return
    values = [value for name, value in audited.values if name not in audited.model.targets]
    if any(values) and abs((total := math.fsum(values)) - 1) > 0.01:
        kind = "raw counts" if all(value.is_integer() for value in values) else "not shares"
        yield Remark(f"The importances are {kind}: they sum to {total:.6g}.")


@rule("N002", "note", example="A column that the learner was offered and never split on.")
def unused_input(audited: AuditedModel) -> Iterator[Remark]:
    """The model declares an input that it never reads, so callers must supply it for nothing."""
    if audited.is_top:
        for name in audited.dependence.unused_inputs:
            yield Remark("It is declared as an input, but is unused.", name)


@rule("N003", "note", example="13 of a tree's 49 one-hot columns are never split on.")
def zero_importance(audited: AuditedModel) -> Iterator[Remark]:
    """Features have no importance, so a model trained without them may be simpler and as good."""
    if not audited.is_leading or audited.not_numbers or not audited.values:
        return
    every = audited.rows or [(name, audited.fields.get(name, 0.0)) for name in audited.model.inputs]
    if zeros := [name for name, value in every if not value]:
        yield Remark(f"{len(zeros)} of {len(every)} features have zero importance: {listing(zeros)}.")


@rule("N004", "note", example="Of the six values of `Marital`, only `Married` matters.")
def could_be_binarised(audited: AuditedModel) -> Iterator[Remark]:
    """One category has 90% or more of its field's importance, so a yes or no could replace the field."""
    by_field: dict[str, dict[str, float]] = {}
    for name, value in audited.rows if audited.is_leading else ():
        terms = audited.features.terms(name) or ()
        if len(terms) == 1 and terms[0].category is not None:
            by_field.setdefault(terms[0].field, {})[terms[0].category] = abs(value)
    for field, values in by_field.items():
        category, total = max(values, key=values.__getitem__), math.fsum(values.values())
        has_many = max(len(values), len(audited.features.categories(field))) > 2
        if has_many and total and values[category] >= 0.9 * total:
            yield Remark(
                f"{category!r} has {values[category] / total:.0%} of its importance, so it could be "
                f"binarised: {category!r} or not.",
                field,
            )


@rule("N006", "note", example="JPMML's exports of LightGBM, where a field's 260 stands for 130 splits.")
def doubled_table(audited: AuditedModel) -> Iterator[Remark]:
    """Every feature is listed equally often, each time with the same value. That leaves the shares right."""
    copies = _copies(audited)
    if audited.is_leading and _is_doubled(copies):
        times = _times(len(next(iter(copies.values()))))
        yield Remark(f"Every feature is listed {times}, with the same value. The shares are unaffected.")


def _dominant(shares: Mapping[str, float]) -> dict[str, float]:
    return {name: share for name, share in shares.items() if share > DOMINANT_SHARE and len(shares) > 2}


def _copies(audited: AuditedModel) -> dict[str, list[float]]:
    """The values other than 0 under each name in the table."""
    copies: dict[str, list[float]] = {}
    for name, value in audited.rows:
        if value:
            copies.setdefault(name, []).append(value)
    return copies


def _is_doubled(copies: Mapping[str, Sequence[float]]) -> bool:
    counts = {len(values) for values in copies.values()}
    return len(counts) == 1 and counts != {1} and all(len(set(values)) == 1 for values in copies.values())


def _times(count: int) -> str:
    return "twice" if count == 2 else f"{count} times"
