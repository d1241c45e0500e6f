"""The public functions that audit one model, or many."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from pmmlfi.api import Document, read
from pmmlfi.auditing.evidence import Evidence
from pmmlfi.auditing.findings import RULES, Finding
from pmmlfi.auditing.policy import DEFAULT_MAX_PROXY, Direction, Names, Policy, entries, split_at_commas
from pmmlfi.auditing.rules import chosen_codes
from pmmlfi.auditing.running import findings_of, worst_first
from pmmlfi.errors import DataError, PmmlfiError, note
from pmmlfi.files import FilePath
from pmmlfi.fleet import Fleet, ModelChoice, model_files, over_files
from pmmlfi.importance.pace import Pace
from pmmlfi.importance.study import Study, TargetChoice, named_rows
from pmmlfi.lineage.scope import Scope
from pmmlfi.studies import ModelLike, study_of
from pmmlfi.tables.source import Data, DataSource

__all__ = ["RULES", "audit", "audit_files"]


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
    rows = named_rows(data, names)
    policy = _policy(forbid, allow, max_share, monotone, proxy, max_proxy, names, rows)
    job = _AuditJob(chosen_codes(select, ignore), policy, rows, target, weights, output, Pace(jobs, progress))
    return job(document)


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
    rows = named_rows(data, names)
    policy = _policy(forbid, allow, max_share, monotone, proxy, max_proxy, names, rows)
    codes = chosen_codes(select, ignore)
    job = _AuditJob(codes, policy, rows, target, weights, output, Pace(jobs, progress), model)
    given = [paths] if isinstance(paths, str | bytes) or not isinstance(paths, Iterable) else list(paths)
    files = [each for each in given if isinstance(each, str | os.PathLike)]
    if rows is None and len(files) == len(given):
        return over_files(replace(job, pace=job.pace.silent()), files, jobs)
    return _one_by_one(job, given)


@dataclass(frozen=True)
class _AuditJob:
    codes: set[str]
    policy: Policy
    data: DataSource | None
    target: TargetChoice
    weights: str | None
    output: str | None
    pace: Pace
    choice: ModelChoice = None

    def __post_init__(self) -> None:
        for name, value in (("target", self.target), ("weights", self.weights), ("output", self.output)):
            if value and self.data is None:
                note(f"`{name}=` is not used without `data=`.")

    def __call__(self, model: ModelLike) -> list[Finding]:
        document = read(model, self.choice) if isinstance(model, str | os.PathLike) else None
        study = study_of(
            document or model,
            self.data,
            target=self.target,
            weights=self.weights,
            output=self.output,
            columns=self.policy.proxy,
            jobs=self.pace.jobs,
            progress=self.pace.progress,
        )
        findings = findings_of(Evidence(study), self.codes, self.policy)
        if document and self.choice is None and len(document.models) > 1:
            findings = worst_first([*findings, *self._of_the_other_models(document)])
        if self.pace.progress:
            self.pace.progress(1.0)
        return findings

    def _of_the_other_models(self, document: Document) -> Iterator[Finding]:
        """Whoever deploys the file may pick any of its models, so none may use a forbidden field."""
        count = len(document.models)
        note(f"{document.name}: the first of its {count} models is audited. Choose another with `model=`.")
        policy = Policy(self.policy.forbid, self.policy.allow, names=self.policy.names)
        for number, model in enumerate(document.models[1:] if policy.forbid else (), 2):
            for each in findings_of(Evidence(Study(Scope(model))), set(), policy):
                yield each._replace(message=f"In model {number}: {each.message}")


def _one_by_one(job: _AuditJob, given: Sequence[ModelLike]) -> Fleet[Finding]:
    """In this process, where all share the parsed rows. Measuring uses the cores by itself."""
    models: list[ModelLike] = []
    for each in given:
        models += model_files(each) if isinstance(each, str | os.PathLike) else [each]
    fleet: Fleet[Finding] = Fleet([], {})
    for position, model in enumerate(models):
        own = replace(job, pace=job.pace.part(position, len(models)))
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


def _policy(
    forbid: Names,
    allow: Names,
    max_share: float | None,
    monotone: Mapping[str, Direction] | None,
    proxy: Names,
    max_proxy: float,
    names: FilePath | Sequence[str] | None,
    rows: DataSource | None,
) -> Policy:
    policy = Policy(
        entries("forbid", forbid),
        entries("allow", allow),
        max_share,
        monotone or {},
        split_at_commas(entries("proxy", proxy)),
        max_proxy,
    )
    if rows is None and (policy.monotone or policy.proxy):
        raise DataError(f"`{'proxy' if policy.proxy else 'monotone'}=` cannot be checked without `data=`.")
    names = rows.names if rows else names
    if names is not None and not (rows or policy.forbid):
        note("`names=` is not used without `data=` or `forbid=`.")
    if names is None or not policy.forbid:
        return policy
    from pmmlfi.tables.names import read_names

    return replace(policy, names=[each.name for each in read_names(names)])
