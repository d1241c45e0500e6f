"""A PMML model, compiled once and then scored a column at a time."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd

from pmmlfi.arrays import Floats, Progress
from pmmlfi.document.pmml import PmmlFile
from pmmlfi.errors import DataError, listing
from pmmlfi.files import FilePath
from pmmlfi.lineage.scope import Scope
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.compiled import CompiledModel
from pmmlfi.scoring.dataset import Dataset, read_dataset, read_in_batches
from pmmlfi.scoring.faults import NO_PREDICTION, causes, has_nan
from pmmlfi.tables.source import Data
from pmmlfi.tables.writing import plain_cells


class HasScope(Protocol):
    scope: Scope


class Scorer:
    """A compiled model. What it cannot score is refused here, before any data is read.

    Scoring never changes it, so it can be shared by threads, or pickled and sent to workers.

    Args:
        document: A PMML file's path, or what `pmmlfi.read` returns.
        outputs: Whether to compile the model's Output. Importances need only the prediction.
    """

    def __init__(self, document: FilePath | HasScope | Scorer, *, outputs: bool = True) -> None:
        self.compiled: CompiledModel
        if isinstance(document, Scorer):
            self.compiled = document.compiled
        else:
            self.compiled = CompiledModel.of(_scope_of(document), None if outputs else ())

    def __repr__(self) -> str:
        model = self.compiled
        gives = listing([*model.results, *model.outputs] or model.feature_values, most=4)
        return f"<Scorer of {model.label}: from {listing(model.fields, most=4) or 'no fields'} to {gives}>"

    def predict(
        self,
        data: Data,
        *,
        probabilities: bool = False,
        id: str | None = None,
        jobs: int | None = None,
        progress: Progress | None = None,
    ) -> pd.DataFrame:
        """The target, then the output fields. A row that cannot be scored is empty, and a note says why.

        Args:
            data: The rows. A pandas frame's index is kept.
            probabilities: Add those of the classes that the model's Output leaves out.
            id: A column of the data to copy to the front.
            jobs: How many cores to use. By default, all.
            progress: Called with the fraction that is done.
        """
        job = _Job(self.compiled, features=False, probabilities=probabilities, id_column=id, jobs=jobs)
        return job.run(read_dataset(self.compiled, data, job.other_columns), progress)

    def features(
        self, data: Data, *, id: str | None = None, jobs: int | None = None, progress: Progress | None = None
    ) -> pd.DataFrame:
        """What the estimators see: derived fields, categories, powers and interactions."""
        job = _Job(self.compiled, features=True, probabilities=False, id_column=id, jobs=jobs)
        return job.run(read_dataset(self.compiled, data, job.other_columns), progress)

    def batches(
        self,
        data: Data,
        *,
        features: bool = False,
        probabilities: bool = False,
        id: str | None = None,
        jobs: int | None = None,
    ) -> Iterator[pd.DataFrame]:
        """What `predict` gives, or with `features` what that gives, a batch of rows at a time.

        Text, Parquet, Feather and folders of them are never held whole. Notes come after the last batch.
        """
        job = _Job(self.compiled, features=features, probabilities=probabilities, id_column=id, jobs=jobs)
        return map(job.run, read_in_batches(self.compiled, data, job.other_columns))


def _scope_of(document: FilePath | HasScope) -> Scope:
    if isinstance(document, str | os.PathLike):
        scope = Scope(PmmlFile(document).model)
        scope.check_acyclic()
        return scope
    if not isinstance(getattr(document, "scope", None), Scope):
        raise TypeError(f"A Scorer takes a path or what pmmlfi.read returns, not {type(document).__name__}.")
    return document.scope


class _Job:
    """The columns to give for each row."""

    def __init__(
        self,
        model: CompiledModel,
        *,
        features: bool,
        probabilities: bool,
        id_column: str | None,
        jobs: int | None,
    ) -> None:
        if features and probabilities:
            raise DataError(
                "`probabilities=True` adds to predictions, so it does not go with `features=True`."
            )
        if not (features or model.results):
            raise DataError(
                f"{model.label}: holds transformations but no model, so it predicts nothing. "
                "For the transformed fields, use `score --features` or `Scorer.features`."
            )
        self.program, self.id_column, self.jobs = model.program, id_column, jobs
        self.other_columns = [] if id_column is None else [id_column]
        self.results = {} if features else model.results
        self.columns = model.feature_values if features else self._predictions(model, probabilities)

    def run(self, dataset: Dataset, progress: Progress | None = None) -> pd.DataFrame:
        ids = None if self.id_column is None else dataset.copied(self.id_column, dataset.records)
        if ids is not None and ids.name in self.columns:
            raise DataError(f"`id=` names {ids.name!r}, which is also a column of the result.")
        values = self._compute(dataset, progress)
        decoded = {} if ids is None else {ids.name: ids.array}
        decoded |= {name: dataset.decode(values[each.slot], each.type) for name, each in self.columns.items()}
        for name, result in self.results.items():
            if result.every:
                decoded[name] = _lists(dataset, result.every, values)
        return pd.DataFrame(decoded, index=dataset.index, copy=False)

    @staticmethod
    def _predictions(model: CompiledModel, probabilities: bool) -> dict[str, Column]:
        columns = {name: result.value for name, result in model.results.items()} | dict(model.outputs)
        further = model.probabilities if probabilities else {}
        return columns | {name: column for name, column in further.items() if name not in columns}

    def _compute(self, dataset: Dataset, progress: Progress | None) -> dict[int, Floats]:
        """The values by slot, with every one missing in the rows that failed."""
        members = [column for result in self.results.values() for pair in result.every for column in pair]
        slots = list(dict.fromkeys(column.slot for column in [*self.columns.values(), *members]))
        records = dataset.records
        if not len(records):  # Dask's partitions can be empty
            return {slot: np.empty(0) for slot in slots}
        computed = self.program.run(slots, dataset.rows(records), self.jobs, progress)
        values = dict(zip(slots, computed, strict=True))
        failures = dataset.rejections[records]
        for each in computed:
            if has_nan(each):
                failures = np.where(failures > 0, failures, causes(each))
        if failures.any():
            for each in computed:
                each[failures > 0] = np.nan
        if targets := [values[result.value.slot] for result in self.results.values() if not result.every]:
            failures = np.where((failures == 0) & np.isnan(targets).all(axis=0), NO_PREDICTION, failures)
        dataset.report(
            failures, records, "have no prediction" if self.results else "are empty", needs_some=False
        )
        return values


def _lists(dataset: Dataset, members: Sequence[tuple[Column, Column]], values: Mapping[int, Floats]) -> Any:
    """For each row, the predictions of all the members that apply to it."""
    lists: list[list[Any]] = [[] for _ in dataset.records]
    for applies, prediction in members:
        own = plain_cells(pd.Series(dataset.decode(values[prediction.slot], prediction.type)))
        for row in np.flatnonzero(values[applies.slot] == 1):
            lists[row].append(own[row])
    return [each or None for each in lists]
