"""The rules for what deserves a second look, but proves nothing."""

import math
from collections.abc import Iterator

from pmmlfi.auditing.errors import important_but_unused, rules_out_unused
from pmmlfi.auditing.findings import Remark, rule
from pmmlfi.auditing.subject import Subject
from pmmlfi.errors import listing, suggest
from pmmlfi.tables.table import loose

DOMINANT_SHARE = 0.8


@rule("W001", "warning", example="A default export from most tools.")
def no_importances(subject: Subject) -> Iterator[Remark]:
    """The file states no importances, so there is nothing to check."""
    if subject.scope.parent is None and not any(each.states_importances for each in subject.model.walk()):
        yield Remark("The file states no importances. Add them with `pmmlfi annotate MODEL --data rows.csv`.")


@rule("W002", "warning", example='`<MiningField name="Adjusted" usageType="target" importance="1"/>`.')
def importance_on_target(subject: Subject) -> Iterator[Remark]:
    """A field that is no input has an importance, which a careless reader will rank among the inputs."""
    for name, value in subject.fields.items():
        if value and name not in subject.shares:
            role = "the target" if name in subject.model.targets else "no active input"
            yield Remark(f"It is {role}, but has an importance of {value:.6g}.", name)


@rule("W003", "warning", example="Signed coefficients, or permutation values that were not clipped.")
def negative_importance(subject: Subject) -> Iterator[Remark]:
    """A negative value is no share, and it cancels positive ones when features are summed per field."""
    for name, value in subject.rows or subject.fields.items():
        if value < 0:
            yield Remark(f"Its importance is negative: {value:.6g}.", name)


@rule("W004", "warning", example="`days_overdue` has 97% in a model that predicts default.")
def dominant_field(subject: Subject) -> Iterator[Remark]:
    """One of three or more fields has over 80% of the importance, as a field that leaks the target does."""
    if subject.is_leading and len(subject.shares) > 2:
        for name, share in subject.shares.items():
            if share > DOMINANT_SHARE:
                yield Remark(f"It dominates, with {share:.1%} of the importance. Check it for leakage.", name)


@rule("W005", "warning", example="An array of importances that was lined up with the wrong columns.")
def importance_on_unused(subject: Subject) -> Iterator[Remark]:
    """The model cannot depend on a field that has importance. Only a measure of the data, such as
    correlation, can give it one."""
    if not rules_out_unused(subject):
        for field in important_but_unused(subject):
            yield Remark(
                f"The model never reads it, but it has {subject.shares[field]:.1%} of the importance.", field
            )


@rule("W006", "warning", example="A row for `Marital=Married` in a model that has no `Marital`.")
def unknown_feature(subject: Subject) -> Iterator[Remark]:
    """A row of the table has importance, but names nothing that the model reads, so no field carries it."""
    for name, value in subject.rows:
        if value and subject.features.inputs(name) is None:
            yield Remark(f"Its importance of {value:.6g} belongs to none of the model's inputs.", name)


@rule("W007", "warning", example="`--forbid Gendre`, where the file has `Gender`.")
def misspelt_policy(subject: Subject) -> Iterator[Remark]:
    """A forbidden field is not in the file, but one with nearly that name is."""
    if subject.scope.parent is None and subject.policy.forbid:
        names = subject.scope.known_names()
        present = set(map(loose, names))
        for name in subject.policy.forbid:
            if loose(name) not in present and (hint := suggest(name, names)):
                yield Remark(f"The file has no such field to forbid.{hint}", name)


@rule("N001", "note", example="LightGBM's split counts, which sum to 435.")
def not_shares(subject: Subject) -> Iterator[Remark]:
    """The values do not sum to 1, so they cannot be compared with another model's as they stand."""
    values = [
        value for name, value in subject.rows or subject.fields.items() if name not in subject.model.targets
    ]
    if (
        subject.is_leading
        and any(values)
        and not subject.not_numbers
        and abs((total := math.fsum(values)) - 1) > 0.01
    ):
        kind = "raw counts" if all(value % 1 == 0 for value in values) else "not shares"
        yield Remark(f"The importances are {kind}: they sum to {total:.6g}.")


@rule("N002", "note", example="A column that the learner was offered and never split on.")
def unused_input(subject: Subject) -> Iterator[Remark]:
    """The model declares an input that it never reads, so callers must supply it for nothing."""
    if subject.scope.parent is None:
        for name in subject.dependence.unused_inputs:
            yield Remark("It is declared as an input, but is unused.", name)


@rule("N003", "note", example="13 of a tree's 49 one-hot columns are never split on.")
def zero_importance(subject: Subject) -> Iterator[Remark]:
    """Features have no importance, so a model trained without them may be simpler and as good."""
    every = subject.rows or [
        (name, subject.fields.get(name, 0.0)) for name in subject.model.inputs if subject.fields
    ]
    if (
        subject.is_leading
        and not subject.not_numbers
        and (zeros := [name for name, value in every if not value])
    ):
        yield Remark(f"{len(zeros)} of {len(every)} features have zero importance: {listing(zeros)}.")


@rule("N004", "note", example="Of the six values of `Marital`, only `Married` matters.")
def could_be_binarised(subject: Subject) -> Iterator[Remark]:
    """One category has 90% or more of its field's importance, so a yes or no could replace the field."""
    by_field: dict[str, dict[str, float]] = {}
    for name, value in subject.rows if subject.is_leading else ():
        terms = subject.features.terms(name) or ()
        if len(terms) == 1 and terms[0].category is not None:
            by_field.setdefault(terms[0].field, {})[terms[0].category] = abs(value)
    for field, values in by_field.items():
        category, total = max(values, key=values.__getitem__), math.fsum(values.values())
        if (
            max(len(values), len(subject.features.categories(field))) > 2
            and total
            and values[category] >= 0.9 * total
        ):
            yield Remark(
                f"{category!r} has {values[category] / total:.0%} of its importance, so it could be "
                f"binarised: {category!r} or not.",
                field,
            )
