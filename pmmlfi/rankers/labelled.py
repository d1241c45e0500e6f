"""A user's table, where no PMML model says what its columns hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pmmlfi.arrays import Floats, Ints
from pmmlfi.errors import DataError
from pmmlfi.files import FilePath
from pmmlfi.importance.study import Study
from pmmlfi.networks.examples import checked_weights
from pmmlfi.tables.cells import is_missing
from pmmlfi.tables.frames import is_saved_index, typed_column
from pmmlfi.tables.reading import read_table
from pmmlfi.tables.source import DataSource
from pmmlfi.tables.table import Table


@dataclass(frozen=True)
class LabelledTable:
    table: Table
    target: str | None  # as the header spells it
    weight: str | None
    names: FilePath | Sequence[str] | None  # of a network's columns

    @staticmethod
    def of(study: Study, *, needs_target: bool) -> "LabelledTable":
        """The target is the column that the user names, or else the model's."""
        if study.data is None:
            raise DataError("Give the rows that the network takes, with `data=`.")
        model = None if study.source is None else study.scope.top.model
        default = model.targets[0] if model and model.targets and study.target is None else None
        target = study.target or default
        if needs_target and target is None and study.target is None:
            raise DataError("Name the target's column with `target=`.")
        expected = [*(model.inputs if model else ()), *filter(None, (target, study.weights))]
        table = read_table(study.data, expected)
        if default and not needs_target and table.find(default) is None:
            target = None
        target, weight = (
            table.header[table.require(name)] if name else None for name in (target, study.weights)
        )
        return LabelledTable(table, target, weight, DataSource.of(study.data).names)

    @property
    def others(self) -> list[str]:
        """The columns that could be inputs."""
        taken = (self.target, self.weight)
        return [name for name in self.table.header if name not in taken and not is_saved_index(name)]

    def typed(self, name: str) -> "pd.Series[Any]":
        return pd.Series(typed_column(self.table, self.table.require(name)), name=name)

    def texts(self, name: str) -> "pd.Series[Any]":
        """A column as it is spelled, even if it looks like numbers."""
        cells = self.table.series(self.table.require(name)).astype("string").reset_index(drop=True)
        return cells.mask(cells.map(is_missing, na_action="ignore").fillna(True).astype(bool))

    def filled_rows(self, inputs: pd.DataFrame) -> Ints:
        """The rows that are not blank, and that have a weight."""
        is_filled = inputs.notna().any(axis=1).to_numpy()
        if self.weight:
            is_filled = is_filled & self.typed(self.weight).notna().to_numpy()
        return np.flatnonzero(is_filled)

    @cached_property
    def y(self) -> "pd.Series[Any] | None":
        return self.typed(self.target) if self.target else None

    def weights(self, rows: Ints) -> Floats | None:
        if self.weight is None:
            return None
        return checked_weights(
            self.typed(self.weight).iloc[rows], len(rows), f"The weights in {self.weight!r}"
        )

    def details(self, rows: int) -> dict[str, object]:
        return {"rows": rows, "target": self.target, "weights": self.weight}
