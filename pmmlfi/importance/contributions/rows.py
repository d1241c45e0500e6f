"""The rows that are explained, and what is shown of them beside their contributions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pmmlfi.arrays import Bools, Floats, Ints
from pmmlfi.importance.scored_table import ScoredTable
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.program import Rows


@dataclass(frozen=True, eq=False)
class ExplainedRows:
    table: ScoredTable
    positions: Ints  # among the dataset's records
    is_scored: Bools
    id_column: str | None = None
    rows_before: int = 0  # in earlier batches

    def __len__(self) -> int:
        return len(self.positions)

    def piece(self, rows: slice) -> ExplainedRows:
        return replace(self, positions=self.positions[rows], is_scored=self.is_scored[rows])

    @property
    def index(self) -> pd.Index[Any]:
        index = self.table.dataset.index
        return index if len(self) == len(index) else index[self.positions]

    @property
    def numbers(self) -> Ints:
        """As users count rows, from 1."""
        return self.positions + self.rows_before + 1

    @property
    def scored(self) -> Rows:
        return self._all.keeping(self.is_scored)

    @cached_property
    def ids(self) -> pd.Series[Any] | None:
        dataset = self.table.dataset
        return None if self.id_column is None else dataset.copied(self.id_column, self._all.selected)

    def predictions(self) -> Any:
        """The number or class that `score` gives."""
        values = self.table.views["labels" if self.table.prediction.is_label else "values"][0, self.positions]
        return self.table.dataset.decode(values, self.table.prediction.result.value.type)

    def labels(self) -> Floats:
        """A classifier's predictions, as the program holds them."""
        return np.asarray(self.table.views["labels"][0, self.positions])

    def probabilities(self, labels: Floats) -> Floats | None:
        """Of one class for each row. None if the model gives none."""
        prediction = self.table.prediction
        if prediction.probabilities is None or prediction.result.votes is not None:
            return None
        classes = np.equal.outer(prediction.result.classes, labels).argmax(axis=0)
        return np.asarray(self.table.views["values"][classes, self.positions])

    def frame_of(self, columns: Mapping[Any, Column]) -> pd.DataFrame:
        return self.table.dataset.frame_of(columns, self._all).set_axis(self.index)

    def values_of(self, column: Column) -> Floats:
        return self.table.model.program.run([column.slot], self._all, jobs=1)[0]

    @property
    def _all(self) -> Rows:
        dataset = self.table.dataset
        return dataset.rows(dataset.records[self.positions])
