"""The rules for what a file itself proves to be wrong, and for a pipeline's policy."""

import math
from collections.abc import Iterator

from pmmlfi.auditing.findings import Remark, rule
from pmmlfi.auditing.subject import Subject
from pmmlfi.document.stated import named_shares, summary_statistics
from pmmlfi.errors import listing
from pmmlfi.lineage.features import split_equally
from pmmlfi.lineage.queries import by_source
from pmmlfi.methods.registry import METHODS
from pmmlfi.tables.table import loose

# Exporters add in float32 where the model does.
TOLERANCE = 2e-6


@rule("E001", "error", example='`importance="NaN"`, from a model that never converged.')
def not_a_number(subject: Subject) -> Iterator[Remark]:
    """An importance or a statistic is not a finite number, so no reader can rank by it."""
    for each in subject.not_numbers:
        yield Remark(f"{each.text!r} is not a finite number.", each.name)


@rule("E002", "error", example="A row was deleted by hand, and `numberOfImportances` still counts it.")
def wrong_statistics(subject: Subject) -> Iterator[Remark]:
    """The statistics that head the table are not those of its rows, so one of them was changed later."""
    if len(subject.rows) < len(subject.row_statements):
        return
    values = [value for _, value in subject.rows]
    actual, size = summary_statistics(values), math.fsum(map(abs, values))
    for each in subject.statistics:
        value = actual.get(each.name, 0.0 if each.name in ("minImportance", "maxImportance") else None)
        slack = (
            0
            if each.name.startswith("number")
            else TOLERANCE * (size if each.name.startswith("sum") else abs(value or 0))
        )
        if each.value is not None and value is not None and abs(each.value - value) > slack:
            yield Remark(f"The table's {each.name} is {each.text}, but its rows give {value!r}.")


@rule("E003", "error", example="JPMML leaves the importance of an interaction `a:b` out of both `a` and `b`.")
def wrong_split(subject: Subject) -> Iterator[Remark]:
    """A field's importance is not its equal share of the table's rows, so readers of the two disagree."""
    if subject.not_numbers or not subject.rows:
        return
    features = subject.features
    expected = split_equally(subject.rows, features.inputs)
    unplaced = math.fsum(
        abs(value) for name, value in subject.rows if value and features.inputs(name) is None
    )
    slack = unplaced + TOLERANCE * math.fsum(abs(value) for _, value in subject.rows)
    for field in subject.model.inputs:
        own, due = subject.fields.get(field, 0.0), expected.get(field, 0.0)
        if abs(own - due) > slack:
            products = [
                row
                for row in subject.rows
                if len(features.terms(row[0]) or ()) > 1 and field in (features.inputs(row[0]) or ())
            ]
            is_lost = (
                products and abs(own + split_equally(products, features.inputs).get(field, 0) - due) <= slack
            )
            why = (
                f" The importance of the interactions {listing(name for name, _ in products)} is lost."
                if is_lost
                else ""
            )
            yield Remark(f"It states {own:.6g}, but the table's equal split gives {due:.6g}.{why}", field)


@rule("E004", "error", example="Recorded as `permutation`, with 0.2 on a field that no split tests.")
def impossible_importance(subject: Subject) -> Iterator[Remark]:
    """The model cannot depend on a field, yet it has importance by a method that gives such a field none."""
    if subject.provenance and rules_out_unused(subject):
        for field in important_but_unused(subject):
            yield Remark(
                f"The model never reads it, so {subject.provenance.method} cannot give it "
                f"{subject.fields[field]:.6g}.",
                field,
            )


@rule("E006", "error", example="Shares were edited after `annotate --data`, and its record was not.")
def not_as_recorded(subject: Subject) -> Iterator[Remark]:
    """The stated shares are not those of the measurements that are recorded beside them."""
    record = subject.provenance
    if record is None or "groups" in record.settings:
        return
    is_by_field = record.settings.get("level") == "field"
    measures = [each for each in record.measures if is_by_field or subject.features.inputs(each.name)]
    recorded = dict(named_shares(measures))
    rows = dict(subject.rows)
    for name in dict.fromkeys([*recorded, *rows]):
        if abs(rows.get(name, 0.0) - recorded.get(name, 0.0)) > TOLERANCE:
            yield Remark(
                f"It states {rows.get(name, 0.0):.6g}, but its recorded share is "
                f"{recorded.get(name, 0.0):.6g}.",
                name,
            )


@rule("P001", "error", example="`--forbid Gender`, and a derived field `Gender_x_Age` is split on.")
def forbidden_field(subject: Subject) -> Iterator[Remark]:
    """The model depends on a field named with `--forbid`, directly or through any derivation."""
    if subject.scope.parent is None and subject.policy.forbid:
        forbidden, reached = set(map(loose, subject.policy.forbid)), subject.dependence.fields
        for name in sorted({field.name for field in reached if loose(field.name) in forbidden}):
            users = sorted(
                {
                    each.name
                    for each in reached
                    if each.name != name and any(part.name == name for part in each.scope.parts(each))
                }
            )
            yield Remark(
                "The model depends on this forbidden field."
                + (f" It goes into {listing(users, 3)}." if users else ""),
                name,
            )


@rule("P002", "error", example="`--max-share 0.5`, and `Income` has 62%.")
def share_too_large(subject: Subject) -> Iterator[Remark]:
    """A field's share is above `--max-share`, or the file states no importances to hold to it."""
    limit = subject.policy.max_share
    if limit is None or subject.scope.parent is not None or subject.not_numbers:
        return
    values = {
        name: value for name, value in by_source(subject.scope).items() if name not in subject.model.targets
    }
    if not any(value > 0 for value in values.values()):
        yield Remark(f"The model states no importances, so the limit of {limit:.1%} cannot be checked.")
    for field, share in named_shares(values.items()):
        if share > limit:
            yield Remark(f"Its share of {share:.1%} is above the limit of {limit:.1%}.", field)


def rules_out_unused(subject: Subject) -> bool:
    record = subject.provenance
    method = METHODS.get(record.method) if record else None
    return bool(
        record and method and method.ignores_unused and not {"groups", "network"} & record.settings.keys()
    )


def important_but_unused(subject: Subject) -> list[str]:
    if not any(value > 0 for value in subject.fields.values()):
        return []
    return [name for name in subject.dependence.unused_inputs if subject.shares[name] > 1e-12]
