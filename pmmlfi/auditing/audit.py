"""The public functions that audit one model, or many."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from pmmlfi.api import Document, read
from pmmlfi.auditing.audited import AuditedModel
from pmmlfi.auditing.evidence import Evidence
from pmmlfi.auditing.findings import RULES as RULES
from pmmlfi.auditing.findings import Finding
from pmmlfi.auditing.forbidden import check_forbidden
from pmmlfi.auditing.policy import DEFAULT_MAX_PROXY, Direction, Names, Policy
from pmmlfi.auditing.rules import chosen_codes
from pmmlfi.auditing.running import findings_of, worst_first
from pmmlfi.errors import DataError, PmmlfiError, note
from pmmlfi.files import FilePath
from pmmlfi.fleet import Fleet, ModelChoice, model_files, over_files
from pmmlfi.importance.study import Study, TargetChoice, named_rows
from pmmlfi.lineage.scope import Scope
from pmmlfi.studies import ModelLike, study_of
from pmmlfi.tables.source import Data


def audit(
    document: ModelLike,
    data: Data | None = None,
    *,
    select: Names = (),
    ignore: Names = (),
    forbid: Names = (),
    allow: Names = (),
    max_share: float | None = None,
    monotone: Mapping[str, Direction] | None = None,
    proxy: Names = (),
    max_proxy: float = DEFAULT_MAX_PROXY,
    target: TargetChoice = None,
    weights: str | None = None,
    output: str | None = None,
    names: FilePath | Sequence[str] | None = None,
    jobs: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> list[Finding]:
    """Check a model and the importances that it states. The worst findings come first.

    `forbid`, `max_share`, `monotone` and `proxy` are policies. A policy always runs, whatever `select` and
    `ignore` say, and one that cannot be checked gives an error.

    Args:
        document: A path, a Document or a Scorer.
        data: Rows to measure the model on: a path, a pandas, Polars or Arrow table, or a DataSource.
        select: The only rules to run: codes, their first characters, or names.
        ignore: Rules to leave out.
        forbid: Fields that the model must not depend on.
        allow: Inputs whose names only resemble a forbidden one.
        max_share: The largest share that a field may have, as stated and as measured.
        monotone: The direction in which the prediction must move as a field rises: `{"income": "down"}`.
        proxy: Columns of the data that the model's inputs must not stand in for.
        max_proxy: The largest part of such a column that the inputs may explain.
        target: The target's column, or False to measure the change in the model's own predictions.
        weights: A column of row weights.
        output: An output field to take as the model's prediction.
        names: The columns that the fields `x1`, `x2`, … stand for.
        jobs: The number of threads.
        progress: A function that is called with the fraction done.
    """
    data = named_rows(data, names)
    policy = Policy(forbid, allow, max_share, monotone, proxy, max_proxy, data.names if data else names)
    rows = study_of(None, data, "/", target, weights, output, names, jobs, progress, columns=policy.proxy)
    _check_all_are_used(rows, policy, names)
    return _audit(chosen_codes(select, ignore), policy, None, rows, document)


def audit_files(
    paths: ModelLike | Iterable[ModelLike],
    data: Data | None = None,
    *,
    model: ModelChoice = None,
    select: Names = (),
    ignore: Names = (),
    forbid: Names = (),
    allow: Names = (),
    max_share: float | None = None,
    monotone: Mapping[str, Direction] | None = None,
    proxy: Names = (),
    max_proxy: float = DEFAULT_MAX_PROXY,
    target: TargetChoice = None,
    weights: str | None = None,
    output: str | None = None,
    names: FilePath | Sequence[str] | None = None,
    jobs: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Fleet[Finding]:
    """`audit` over files, folders, Documents or Scorers: all findings, and the error of each that failed.

    `model` picks one of several top-level models in each file. The data is read once.
    """
    data = named_rows(data, names)
    policy = Policy(forbid, allow, max_share, monotone, proxy, max_proxy, data.names if data else names)
    rows = study_of(None, data, "/", target, weights, output, names, jobs, progress, columns=policy.proxy)
    _check_all_are_used(rows, policy, names)
    job = partial(_audit, chosen_codes(select, ignore), policy, model)
    given = [paths] if isinstance(paths, str | bytes) or not isinstance(paths, Iterable) else list(paths)
    files = [each for each in given if isinstance(each, str | os.PathLike)]
    if data is None and len(files) == len(given):
        return over_files(partial(job, replace(rows, pace=rows.pace.silent())), files, jobs)
    return _one_by_one(job, rows, given)


def _check_all_are_used(rows: Study, policy: Policy, names: object) -> None:
    if rows.data is not None:
        return
    if policy.monotone or policy.proxy:
        raise DataError(f"`{'proxy' if policy.proxy else 'monotone'}=` cannot be checked without `data=`.")
    if names is not None and not policy.forbid:
        note("`names=` is not used without `data=` or `forbid=`.")
    for name, value in (("target", rows.target), ("weights", rows.weights), ("output", rows.output)):
        if value:
            note(f"`{name}=` is not used without `data=`.")


def _audit(
    codes: set[str], policy: Policy, choice: ModelChoice, rows: Study, model: ModelLike
) -> list[Finding]:
    """`rows` is a study that lacks only its model."""
    if isinstance(model, str | bytes | os.PathLike):
        model = read(model, choice)
    findings = findings_of(Evidence(replace(rows, source=study_of(model, None).source)), codes, policy)
    if isinstance(model, Document) and model.choice is None and len(model.models) > 1:
        findings = worst_first([*findings, *_of_the_other_models(model, policy)])
    if rows.pace.progress:
        rows.pace.progress(1.0)
    return findings


def _of_the_other_models(document: Document, policy: Policy) -> Iterator[Finding]:
    """Whoever deploys the file may pick any of its models, so none may use a forbidden field."""
    count = len(document.models)
    note(f"{document.name}: the first of its {count} models is audited. Choose another with `model=`.")
    for number, scope in enumerate(map(Scope, document.models[1:] if policy.forbid else ()), 2):
        for each in check_forbidden(AuditedModel(scope, Evidence(Study(scope))), policy):
            if each.severity == "error":
                yield each._replace(message=f"In model {number}: {each.message}")


def _one_by_one(
    job: Callable[[Study, ModelLike], list[Finding]], rows: Study, given: Sequence[ModelLike]
) -> Fleet[Finding]:
    """In this process, where all share the parsed rows. Measuring uses the cores by itself."""
    models: list[ModelLike] = []
    for each in given:
        models += model_files(each) if isinstance(each, str | os.PathLike) else [each]
    fleet: Fleet[Finding] = Fleet([], {})
    for position, model in enumerate(models):
        own = partial(job, replace(rows, pace=rows.pace.part(position, len(models))))
        if isinstance(model, str):
            findings, failures = over_files(own, model, jobs=1)
            fleet.rows.extend(findings)
            fleet.failures.update(failures)
            continue
        try:
            fleet.rows.extend(own(model))
        except PmmlfiError as error:
            name = model.name if isinstance(model, Document) else type(model).__name__
            fleet.failures[f"{name}, model {position + 1}"] = str(error)
    return fleet
