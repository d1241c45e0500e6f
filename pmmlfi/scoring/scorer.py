"""A PMML model, compiled once and then scored a column at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import pandas as pd

from pmmlfi.arrays import Floats, Ints, Progress
from pmmlfi.lineage.scope import Scope
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.compiled import CompiledModel
from pmmlfi.scoring.dataset import Data, Dataset, read_dataset
from pmmlfi.scoring.faults import causes


class HasScope(Protocol):
    scope: Scope


class Scorer:
    """Compiles a document's model. What it cannot score is refused here, before any data is read.

    Importances need only the prediction, so with `outputs=False` the model's Output is left out.
    """

    def __init__(self, document: HasScope, *, outputs: bool = True) -> None:
        if not hasattr(document, "scope"):
            raise TypeError(f"A Scorer takes what pmmlfi.read returns, not {type(document).__name__}.")
        self.compiled = CompiledModel.of(document.scope, None if outputs else ())

    def predict(
        self,
        data: Data,
        *,
        probabilities: bool = False,
        jobs: int | None = None,
        progress: Progress | None = None,
    ) -> pd.DataFrame:
        """The target, then the output fields. A row that cannot be scored is empty, and a note says why.

        `probabilities` adds those of the classes that the model's Output leaves out.
        """
        columns = {
            name: result.value for name, result in self.compiled.results.items()
        } | self.compiled.outputs
        if probabilities:
            columns |= {
                name: column for name, column in self.compiled.probabilities.items() if name not in columns
            }
        lists = {name: result.every for name, result in self.compiled.results.items() if result.every}
        parts = [column for every in lists.values() for pair in every for column in pair]
        dataset, values = self._compute(data, [*columns.values(), *parts], jobs, progress)
        decoded = {name: dataset.decode(values[column.slot], column.type) for name, column in columns.items()}
        for name, every in lists.items():
            options = [
                (values[applies.slot] == 1, dataset.decode(values[each.slot], each.type).tolist())
                for applies, each in every
            ]
            decoded[name] = [
                [own[row] for applies, own in options if applies[row]] or None
                for row in range(len(dataset.index))
            ]
        return pd.DataFrame(decoded).set_axis(dataset.index)

    def features(
        self, data: Data, *, jobs: int | None = None, progress: Progress | None = None
    ) -> pd.DataFrame:
        """What the estimators see: derived fields, categories, powers and interactions."""
        columns = self.compiled.feature_values
        dataset, values = self._compute(data, list(columns.values()), jobs, progress)
        decoded = {name: dataset.decode(values[column.slot], column.type) for name, column in columns.items()}
        return pd.DataFrame(decoded, index=range(len(dataset.index))).set_axis(dataset.index)

    def _compute(
        self, data: Data, columns: Sequence[Column], jobs: int | None, progress: Progress | None
    ) -> tuple[Dataset, dict[int, Floats]]:
        dataset = read_dataset(self.compiled, data)
        records, slots = dataset.records, list(dict.fromkeys(column.slot for column in columns))
        values = self.compiled.program.run(slots, dataset.rows(records), jobs, progress)
        failures: Ints = dataset.rejections[records]
        for each in values:
            if np.isnan(each).any():
                failures = np.where(failures > 0, failures, causes(each))
        dataset.report(failures, records, "have no prediction", needs_some=False)
        if failures.any():
            for each in values:
                each[failures > 0] = np.nan
        return dataset, dict(zip(slots, values, strict=True))
