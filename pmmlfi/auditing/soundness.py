"""The rules for the model itself, whatever importances it states: a broken export, or one that fits badly."""

import re
from collections.abc import Iterator

from pmmlfi.auditing.audited import AuditedModel
from pmmlfi.auditing.findings import Remark, rule
from pmmlfi.document.outline import finite_number
from pmmlfi.errors import UnsupportedError, collected_notes, note
from pmmlfi.lineage.scope import Scope

_INTERCEPT = re.compile(r"intercept|\bconst(ant)?\b|threshold", re.IGNORECASE)


@rule("E007", "error", example="A coefficient was edited after the export.")
def fails_verification(audited: AuditedModel) -> Iterator[Remark]:
    """The model does not give the results that its own ModelVerification rows hold."""
    if not audited.is_top or audited.model.element.find("ModelVerification") is None:
        return
    try:
        with collected_notes() as notes:
            verification = audited.evidence.study.model.verification
    except UnsupportedError as error:
        note(f"{error} So its ModelVerification rows are not checked.")
        return
    failure = verification.summary if verification else ""
    for message in notes:
        if not (failure and message.endswith(failure)):
            note(message)
    if failure:
        yield Remark(failure[0].upper() + failure[1:])


@rule("E008", "error", example="R's pmml drops a logical column, and keeps its coefficient `fTRUE`.")
def lost_coefficient(audited: AuditedModel) -> Iterator[Remark]:
    """No input reaches a coefficient, so the file does not score as the fitted model did."""
    if audited.is_top:
        for scope in audited.scope.walk():
            where = "" if scope is audited.scope else f"In segment {scope.model.path}: "
            for message, name in (*_parameters_without_cells(scope), *_undefined_predictors(scope)):
                yield Remark(where + message, name)


@rule("W011", "warning", example="Labels that were joined to the wrong rows.", needs_data=True)
def no_skill(audited: AuditedModel) -> Iterator[Remark]:
    """With `--data`, the model follows its target no better than chance, so measured shares are noise."""
    fit = audited.evidence.fit if audited.is_top else None
    if fit and not fit.has_skill:
        yield Remark(f"{fit.remark} {fit._replace(remark='').describe()}")


@rule("W012", "warning", example="r2pmml swaps the classes of a ranger probability forest.", needs_data=True)
def swapped_classes(audited: AuditedModel) -> Iterator[Remark]:
    """With `--data`, the model runs against its target: it predicts one class as another, or low as high."""
    fit = audited.evidence.fit if audited.is_top else None
    if fit and fit.is_reversed:
        yield Remark(f"{fit.remark} {fit._replace(remark='').describe()}")


@rule("W013", "warning", example="The file calls its target `y`, and the data `default`.", needs_data=True)
def not_measured(audited: AuditedModel) -> Iterator[Remark]:
    """With `--data`, the model cannot be measured against its target, so some rules have not run."""
    if audited.is_top and audited.evidence.obstacle:
        yield Remark(f"The model's fit is not checked. {audited.evidence.obstacle}")


def _parameters_without_cells(scope: Scope) -> Iterator[Remark]:
    """The specification takes a parameter with no PPCell for an intercept, which every row gets."""
    model = scope.model.element
    labels = {each.get("name"): each.get("label", "") for each in model.iterfind("ParameterList/Parameter")}
    with_cells = {cell.get("parameterName") for cell in model.iterfind("PPMatrix/PPCell")}
    lost: dict[str, Remark] = {}
    first_of_class: dict[str | None, str] = {}
    for cell in model.iterfind("ParamMatrix/PCell"):
        name = cell.get("parameterName", "")
        if name in with_cells:
            continue
        label = labels.get(name, "")
        is_first = first_of_class.setdefault(cell.get("targetCategory"), name) == name
        field = max((each for each in scope.model.inputs if label.startswith(each)), key=len, default="")
        is_intercept = _INTERCEPT.search(f"{name} {label}") or (is_first and not field)
        if not is_intercept and finite_number(cell.get("beta")):
            message = (
                f"The parameter {label or name!r} has the coefficient {cell.get('beta')} and no PPCell, so "
                "no input reaches it, and every row gets it. The export lost a field."
            )
            lost.setdefault(name, Remark(message, field))
    yield from lost.values()


def _undefined_predictors(scope: Scope) -> Iterator[Remark]:
    names = scope.model.element.xpath(
        "RegressionTable/NumericPredictor/@name | RegressionTable/CategoricalPredictor/@name"
        " | RegressionTable/PredictorTerm/FieldRef/@field | PPMatrix/PPCell/@predictorName"
    )
    for name in dict.fromkeys(map(str, names)):
        if scope.lookup(name) is None:
            yield Remark("It has a coefficient, but the file defines no such field.", name)
