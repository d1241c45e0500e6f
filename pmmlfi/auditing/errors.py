"""The rules for stated importances that the file itself proves to be wrong."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pmmlfi.auditing.audited import AuditedModel
from pmmlfi.auditing.findings import Remark, rule
from pmmlfi.document.provenance import Provenance
from pmmlfi.document.stated import named_shares, summary_statistics
from pmmlfi.errors import listing
from pmmlfi.lineage.features import split_equally

if TYPE_CHECKING:
    from pmmlfi.methods.base import Method

# Exporters add in float32 where the model does.
TOLERANCE = 2e-6


@rule("E001", "error", example='`importance="NaN"`, from a model that never converged.')
def not_a_number(audited: AuditedModel) -> Iterator[Remark]:
    """An importance or a statistic is not a finite number, so no reader can rank by it."""
    for each in audited.not_numbers:
        yield Remark(f"{each.text!r} is not a finite number.", each.name)


@rule("E002", "error", example="A row was deleted by hand, and `numberOfImportances` still counts it.")
def wrong_statistics(audited: AuditedModel) -> Iterator[Remark]:
    """The statistics that head the table are not those of its rows, so one of them was changed later."""
    if not audited.has_all_rows:
        return
    values = [value for _, value in audited.rows]
    actual = {"minImportance": 0.0, "maxImportance": 0.0} | summary_statistics(values)
    for each in audited.statistics:
        if each.value is None or each.name not in actual:
            continue
        value = actual[each.name]
        size = math.fsum(map(abs, values)) if each.name.startswith("sum") else abs(value)
        slack = 0 if each.name.startswith("number") else TOLERANCE * size
        if abs(each.value - value) > slack:
            yield Remark(f"The table's {each.name} is {each.text}, but its rows give {value!r}.")


@rule("E003", "error", example="JPMML leaves the importance of an interaction `a:b` out of both `a` and `b`.")
def wrong_split(audited: AuditedModel) -> Iterator[Remark]:
    """A field's importance is not its equal share of the table's rows, so readers of the two disagree."""
    if audited.not_numbers or not audited.rows:
        return
    features = audited.features
    expected = split_equally(audited.rows, features.inputs)
    unplaced = math.fsum(
        abs(value) for name, value in audited.rows if value and features.inputs(name) is None
    )
    slack = unplaced + TOLERANCE * math.fsum(abs(value) for _, value in audited.rows)
    gaps = {
        field: expected.get(field, 0.0) - audited.fields.get(field, 0.0) for field in audited.model.inputs
    }
    if not (wrong := [field for field, gap in gaps.items() if abs(gap) > slack]):
        return
    products = [(name, value) for name, value in audited.rows if len(features.terms(name) or ()) > 1]
    from_products = split_equally(products, features.inputs)
    for field in wrong:
        own, due = audited.fields.get(field, 0.0), expected.get(field, 0.0)
        message = f"It states {own:.6g}, but the table's equal split gives {due:.6g}."
        if abs(from_products.get(field, 0.0) - gaps[field]) <= slack:
            lost = listing(name for name, _ in products if field in (features.inputs(name) or ()))
            message += f" The importance of the interactions {lost} is lost."
        yield Remark(message, field)


@rule("E004", "error", example="Recorded as `permutation`, with 0.2 on a field that no split tests.")
def impossible_importance(audited: AuditedModel) -> Iterator[Remark]:
    """The model cannot depend on a field, yet it has importance by a method that gives such a field none."""
    for field in important_but_unused(audited):
        if (record := audited.provenance) and rules_out_unused(audited):
            value = audited.fields[field]
            yield Remark(f"The model never reads it, so {record.method} cannot give it {value:.6g}.", field)


@rule("E006", "error", example="Shares were edited after `annotate --data`, and its record was not.")
def not_as_recorded(audited: AuditedModel) -> Iterator[Remark]:
    """The stated shares are not those of the measurements that are recorded beside them."""
    record = audited.provenance
    if record is None or not has_measurements(record) or "groups" in record.settings:
        return
    is_by_field = record.settings.get("level") == "field"
    measures = [each for each in record.measures if is_by_field or audited.features.inputs(each.name)]
    recorded = dict(named_shares(measures))
    rows = dict(audited.rows)
    for name in dict.fromkeys([*recorded, *rows]):
        own, due = rows.get(name, 0.0), recorded.get(name, 0.0)
        if abs(own - due) > TOLERANCE:
            yield Remark(f"It states {own:.6g}, but its recorded share is {due:.6g}.", name)


def has_measurements(record: Provenance) -> bool:
    """False for the record of values that were taken from a fitted estimator, where nothing was measured."""
    return bool(record.measures) or _method_of(record) is not None


def rules_out_unused(audited: AuditedModel) -> bool:
    """Whether the recorded method gives nothing to a field that the model never reads."""
    record = audited.provenance
    if record is None or {"groups", "network"} & record.settings.keys():
        return False
    method = _method_of(record)
    return method is not None and method.ignores_unused


def _method_of(record: Provenance) -> type[Method] | None:
    from pmmlfi.methods.registry import METHODS  # most audits need not wait for them to load

    return METHODS.get(record.method)


def important_but_unused(audited: AuditedModel) -> list[str]:
    if not any(value > 0 for value in audited.fields.values()):  # finding what is unused scans the trees
        return []
    return [name for name in audited.dependence.unused_inputs if audited.shares[name] > 1e-12]
