"""The rows that a model is measured on: those it can score, with their targets and weights."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pmmlfi.arrays import Floats, Ints
from pmmlfi.document.stated import Measure
from pmmlfi.errors import DataError, listing, note, suggest
from pmmlfi.importance.ranking import Level, Options, Ranking, themselves
from pmmlfi.scoring import faults
from pmmlfi.scoring.compiled import CompiledModel
from pmmlfi.scoring.dataset import Data, Dataset, read_dataset
from pmmlfi.scoring.program import Rows
from pmmlfi.scoring.result import Result
from pmmlfi.scoring.values import to_float32


@dataclass(frozen=True)
class Sample:
    model: CompiledModel
    dataset: Dataset
    result: Result
    rows: Rows
    # The target's column, and for each row its number or class. None where the data has no target.
    target: str | None
    truth: Floats | None
    weights: Floats | None

    def __len__(self) -> int:
        return len(self.rows.selected)

    def among(self, rows: Ints) -> "Sample":
        """Only those rows that have these numbers in the table."""
        kept = np.isin(self.rows.selected, rows)
        truth, weights = (None if each is None else each[kept] for each in (self.truth, self.weights))
        return replace(self, rows=self.rows.keeping(kept), truth=truth, weights=weights)

    def thinned(self, most: int) -> "Sample":
        """At most so many rows, evenly spaced."""
        return self.among(self.rows.selected[np.linspace(0, len(self) - 1, most).astype(int)])

    def one_hot(self, labels: Floats) -> Floats:
        """[rows, classes], or [rows, 1] of numbers."""
        return (
            np.equal.outer(labels, self.result.classes).astype(float)
            if self.result.classes
            else labels[:, None]
        )

    def weights_at(self, rows: slice) -> Floats:
        return np.ones(len(self.rows.selected[rows])) if self.weights is None else self.weights[rows]

    @cached_property
    def total_weight(self) -> float:
        return float(self.weights_at(slice(None)).sum())

    def ranking(
        self, method: str, measures: Sequence[Measure], options: Options, settings: Mapping[str, object]
    ) -> Ranking:
        """Measures of the model's fields, or of its features if the options say so, taken on these rows."""
        fields = list(self.model.fields)
        fields_of = self.model.summary.fields_of if options.features else themselves(fields)
        level: Level = "feature" if options.features else "field"
        return Ranking(
            method, level, measures, fields, fields_of, {**self.settings(options), **settings}, self.data_hash
        )

    def settings(self, options: Options) -> dict[str, object]:
        return {"rows": len(self), "target": self.target, "weights": options.weights}

    def data_hash(self) -> str:
        """A hash of the values as the model reads them, so that saving the table another way keeps it."""
        return self._hash

    @cached_property
    def _hash(self) -> str:
        digest = hashlib.sha256()
        inputs = sorted(
            (each for each in self.dataset.inputs if not each.is_optional), key=lambda each: each.name
        )
        columns = ((each(self.rows.columns[each.slot][self.rows.selected]), each.type) for each in inputs)
        extras = [(self.truth, self.result.value.type), (self.weights, "double")]
        for group in (columns, extras):
            for values, data_type in group:
                if values is not None and data_type == "string":
                    codes, distinct = pd.factorize(values)
                    digest.update(repr([self.dataset.symbols.texts[int(each)] for each in distinct]).encode())
                    digest.update(codes.astype("<i8").tobytes())
                elif values is not None:
                    digest.update(np.where(np.isnan(values), np.nan, values + 0.0).astype("<f8").tobytes())
        return f"sha256:{digest.hexdigest()}"


def read_sample(
    model: CompiledModel,
    data: Data,
    options: Options,
    *,
    with_target: bool = True,
    with_blank_rows: bool = False,
) -> Sample:
    name, result = model.result(options.target)
    dataset = read_dataset(model, data, [each for each in (options.target, options.weights) if each])
    records = dataset.records if with_blank_rows else np.flatnonzero(~dataset.is_blank)
    if not len(records):
        raise DataError(f"{dataset.table.name}: has no rows.")
    failures = _failures(model, dataset, result, records, options.jobs)
    target, truth = (
        _read_target(model, dataset, result, options.target or name, bool(options.target))
        if with_target
        else (None, None)
    )
    weights = _read_weights(dataset, options.weights) if options.weights else None
    for values, cause in ((truth, faults.NO_TARGET), (weights, faults.NO_WEIGHT)):
        if values is not None:
            failures = np.where((failures == 0) & np.isnan(values[records]), cause, failures)
    dataset.report(failures, records, "are left out")
    usable = records[failures == 0]
    if weights is not None and not weights[usable].any():
        raise DataError(f"{dataset.table.name}: the weights in {options.weights!r} are all 0.")
    truth, weights = (None if each is None else each[usable] for each in (truth, weights))
    return Sample(model, dataset, result, dataset.rows(usable), target, truth, weights)


def _failures(
    model: CompiledModel, dataset: Dataset, result: Result, records: Ints, jobs: int | None
) -> Ints:
    (predicted,) = model.program.run([result.value.slot], dataset.rows(records), jobs)
    own = faults.causes(predicted)
    own = np.where((own == 0) & ~np.isfinite(predicted), faults.NO_PREDICTION, own)
    return np.where(dataset.rejections[records] > 0, dataset.rejections[records], own)


def _read_target(
    model: CompiledModel, dataset: Dataset, result: Result, name: str, is_required: bool
) -> tuple[str | None, Floats | None]:
    table, inputs = dataset.table, [each.name for each in dataset.inputs if not each.is_optional]
    index = table.require(name, inputs) if is_required else table.find(name, inputs)
    if index is None and (hint := suggest(name, set(table.header) - set(inputs))):
        note(f"{table.name}: has no column for the target {name!r}.{hint} Name it with --target.")
    if index is None or not model.summary.predicts_target:
        return None, None
    data_type = result.value.type if result.classes or result.value.type == "string" else "double"
    unreadable = faults.fault(faults.UNREADABLE)
    values = dataset.reader.read(index, data_type, result.classes, unreadable)
    if result.classes and data_type == "float":
        values = to_float32(values)
    if faults.is_missing(values).all() and not is_required:
        return None, None
    fits = np.isin(values, result.classes) if result.classes else np.isfinite(values)
    if (is_foreign := ~fits & ~faults.is_missing(values)).any():
        row = int(is_foreign.argmax())
        classes = listing(model.symbols.spell(each, data_type) for each in result.classes)
        raise DataError(
            f"{table.place(row)}: the target {name!r} is {str(table.series(index).iloc[row])!r}, "
            + (
                f"but the model's classes are {classes}."
                if result.classes
                else "which is not a finite number."
            )
        )
    return name, values


def _read_weights(dataset: Dataset, name: str) -> Floats:
    index = dataset.table.require(name)
    weights = dataset.reader.read(index, "double", unreadable=-1.0)
    if (is_bad := (weights < 0) | np.isinf(weights)).any():
        row = int(is_bad.argmax())
        cell = str(dataset.table.series(index).iloc[row])
        raise DataError(
            f"{dataset.table.place(row)}: the weight {cell!r} is not a finite number of 0 or more."
        )
    return weights
