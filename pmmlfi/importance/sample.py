"""The rows that a model is measured on: those it can score, with their targets and weights."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pmmlfi.arrays import Floats, Ints
from pmmlfi.errors import DataError
from pmmlfi.importance.losses.scored import Scored
from pmmlfi.importance.prediction import Prediction
from pmmlfi.importance.scored_table import ScoredTable
from pmmlfi.importance.target import TargetColumn
from pmmlfi.scoring import faults
from pmmlfi.scoring.compiled import CompiledModel
from pmmlfi.scoring.dataset import Dataset
from pmmlfi.scoring.program import Rows
from pmmlfi.scoring.result import Result


@dataclass(frozen=True, eq=False)
class Sample:
    table: ScoredTable
    rows: Rows
    target: TargetColumn | None = None
    all_weights: Floats | None = None  # for each row of the table

    @staticmethod
    def of(
        table: ScoredTable,
        target: TargetColumn | None = None,
        weights: str | None = None,
        *,
        with_blank_rows: bool = False,
    ) -> Sample:
        """The rows that have a prediction, a target and a weight. A note counts the others."""
        dataset, records, failures = table.dataset, table.dataset.records, table.failures
        if not with_blank_rows:
            is_filled = ~dataset.is_blank[records]
            records, failures = records[is_filled], failures[is_filled]
        if not len(records):
            raise DataError(f"{dataset.table.name}: has no rows.")
        all_weights = _read_weights(dataset, weights) if weights else None
        for values, cause in ((target and target.values, faults.NO_TARGET), (all_weights, faults.NO_WEIGHT)):
            if values is not None:
                failures = np.where((failures == 0) & np.isnan(values[records]), cause, failures)
        dataset.report(failures, records, "are left out")
        usable = records[failures == 0]
        if all_weights is not None and not all_weights[usable].any():
            raise DataError(f"{dataset.table.name}: the weights in {weights!r} are all 0.")
        return Sample(table, dataset.rows(usable), target, all_weights)

    def __len__(self) -> int:
        return len(self.rows.selected)

    @property
    def model(self) -> CompiledModel:
        return self.table.model

    @property
    def dataset(self) -> Dataset:
        return self.table.dataset

    @property
    def prediction(self) -> Prediction:
        return self.table.prediction

    @property
    def result(self) -> Result:
        return self.prediction.result

    @cached_property
    def truth(self) -> Floats | None:
        """Each row's number or class. None where the data has no target."""
        return None if self.target is None else self.target.values[self.rows.selected]

    @cached_property
    def weights(self) -> Floats | None:
        return None if self.all_weights is None else self.all_weights[self.rows.selected]

    @cached_property
    def total_weight(self) -> float:
        return float(self.weights_at(slice(None)).sum())

    def weights_at(self, rows: slice) -> Floats:
        return np.ones(len(self.rows.selected[rows])) if self.weights is None else self.weights[rows]

    def among(self, rows: Ints) -> Sample:
        """Only those rows that have these numbers in the table."""
        return replace(self, rows=self.rows.keeping(np.isin(self.rows.selected, rows)))

    def thinned(self, most: int) -> Sample:
        """At most so many rows, evenly spaced."""
        return self.among(self.rows.selected[np.linspace(0, len(self) - 1, most).astype(int)])

    @property
    def positions(self) -> Ints:
        """Where its rows stand among the dataset's records, which the scored table goes by."""
        return np.searchsorted(self.dataset.records, self.rows.selected)

    def own_rows(self, values: Floats) -> Floats:
        """From [..., records]. Mostly that is all of them, and they need no copy."""
        return values if len(self) == len(self.dataset.records) else values[..., self.positions]

    def one_hot(self, labels: Floats) -> Floats:
        """[rows, classes], or [rows, 1] of numbers."""
        classes = self.result.classes
        return np.equal.outer(labels, classes).astype(float) if classes else labels[:, None]

    @cached_property
    def scored(self) -> Scored:
        prediction = self.prediction
        views = {view: self.own_rows(values) for view, values in self.table.views.items()}
        return Scored(
            self.model.label,
            self.weights_at(slice(None)),
            self.truth,
            values=views.get("values"),
            score=views.get("score"),
            labels=views.get("labels"),
            link=prediction.score.scale if prediction.score else "",
            classes=self.result.classes,
            class_names=prediction.class_names or (self.target.labels if self.target else ()),
            positive=prediction.positive if prediction.class_names else 1,
            variance_power=self.model.declarations.variance_power,
            has_direction=prediction.chosen_output is None,
            is_float32=(prediction.probabilities or self.result.value).type == "float",
        )

    @cached_property
    def data_hash(self) -> str:
        """A hash of the values as the model reads them, so that saving the table another way keeps it."""
        digest = hashlib.sha256()
        inputs = sorted(
            (each for each in self.dataset.inputs if not each.is_optional), key=lambda each: each.name
        )
        for each in inputs:
            digest.update(self._as_bytes(each(self.rows.columns[each.slot][self.rows.selected]), each.type))
        for values, data_type in (self.truth, self.result.value.type), (self.weights, "double"):
            if values is not None:
                digest.update(self._as_bytes(values, data_type))
        return f"sha256:{digest.hexdigest()}"

    def _as_bytes(self, values: Floats, data_type: str) -> bytes | memoryview:
        if data_type == "string":
            codes, distinct = pd.factorize(values)
            texts = [self.dataset.symbols.texts[int(each)] for each in distinct]
            return repr(texts).encode() + codes.astype("<i8").tobytes()
        if faults.has_nan(values):
            values = np.where(np.isnan(values), np.nan, values)
        return np.add(values, 0.0, dtype="<f8").data  # which makes -0 a plain 0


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
