"""A user's Keras network on a table, and beside a PMML model if there is one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pmmlfi.arrays import Floats
from pmmlfi.errors import DataError, UnsupportedError, collected_notes, listing, note
from pmmlfi.importance.losses.fit import fit_of
from pmmlfi.importance.measurement import Measurement
from pmmlfi.importance.study import Study
from pmmlfi.lineage.features import Features
from pmmlfi.networks.columns import Names
from pmmlfi.networks.sample import NetworkSample
from pmmlfi.rankers.agreement import agreement, check_fits, in_the_networks_class_order
from pmmlfi.rankers.feeding import TableFeeder
from pmmlfi.rankers.labelled import LabelledTable
from pmmlfi.supplied.annotating import features_named

# Above this correlation, a network and a file are taken for one model.
_SAME_MODEL = 0.95
# What the file's features must add to that correlation, to be preferred to the columns as they are named.
_WORTH_A_CHANGE = 1e-3


@dataclass(frozen=True)
class FedNetwork:
    sample: NetworkSample
    names: Names | None  # of its columns, as the user or the table gives them
    details: Mapping[str, object]

    def described(self, measurement: Measurement) -> Measurement:
        """A measurement of `sample`, with its rows and its fit."""
        return replace(measurement, fit=fit_of(self.sample.scored)).with_details(self.details)


def feed_network(
    study: Study, *, features: bool = False, needs_target: bool = True, classes: Sequence[Any] | None = None
) -> FedNetwork:
    """The study's network on its rows, once its predictions are seen to match the file's or the target."""
    table = LabelledTable.of(study, needs_target=needs_target)
    feeder = TableFeeder.of(study, table, classes)
    if study.source is None:
        sample, closeness = feeder.sample(feeder.frame())[0], None
    else:
        sample, closeness = _BesideFile(study, feeder).closest_sample()
    if classes is None:
        sample = in_the_networks_class_order(sample)
    if closeness is None or closeness < _SAME_MODEL:
        _hold_to_target(sample, feeder, study.label, closeness)
    details = {**table.details(len(sample.weights)), "network": Path(feeder.label).name}
    return FedNetwork(replace(sample, features=features), feeder.names, details)


def _hold_to_target(sample: NetworkSample, feeder: TableFeeder, file: str, closeness: float | None) -> None:
    if sample.truth is not None:
        check_fits(sample, is_order_assumed=feeder.is_order_assumed)
    if closeness is not None:
        differs = f"{feeder.label}: does not predict what {file} does (r = {closeness:.2f})"
        if sample.truth is None:
            raise DataError(f"{differs}. Check `names=`, or give a `target=` to hold it to.")
        note(f"{differs}, but it fits the target. These are its own importances.")
    elif sample.truth is None:
        note(f"{feeder.label}: with no target, nothing shows that it was trained on these columns.")


@dataclass(frozen=True, eq=False)
class _BesideFile:
    study: Study
    feeder: TableFeeder

    def closest_sample(self) -> tuple[NetworkSample, float | None]:
        """The network on its columns as they are named; or as the file scales them, if that is closer.

        Also gives how closely it follows the file, unless that cannot be scored on the rows.
        """
        label, columns, table = self.feeder.label, self.feeder.columns, self.feeder.table.table
        features = features_named(columns, self.study.scope, f"{label}: the network's columns")
        as_named = self._frame(features, [table.find(name, columns) is None for name in columns])
        if self._predictions is None:
            return self._sample(as_named), None
        seen = self._as_seen(features)
        as_seen = self._frame(seen, [True] * len(seen))
        own, other = self._closeness(as_named), self._closeness(as_seen)
        if other < own + _WORTH_A_CHANGE:
            return self._sample(as_named), own
        note(f"{label}: is given {listing(seen, 4)} as the file computes them, which suits it best.")
        return self._sample(as_seen), other

    @cached_property
    def _file(self) -> Study:
        study = self.study
        return Study(study.source, self.feeder.table.table, study.target, pace=study.pace.silent())

    @cached_property
    def _predictions(self) -> Floats | None:
        """The file's, as [the table's rows, outputs]."""
        with suppress(UnsupportedError, DataError):
            scored = self._file.table
            if (values := scored.views.get("values", scored.views.get("score"))) is not None:
                found = np.full((len(scored.dataset.table), len(values)), np.nan)
                found[scored.dataset.records] = np.where(scored.failures == 0, values, np.nan).T
                return found
        return None

    def _as_seen(self, features: Sequence[str]) -> list[str]:
        """With each field replaced by its feature, where the model makes just one of it."""
        model, made_of = self._file.model, dict[str, list[str]]()
        for name in model.feature_columns:
            if len(fields := model.summary.fields_of[name]) == 1:
                made_of.setdefault(fields[0], []).append(name)
        return [made_of[name][0] if len(made_of.get(name, ())) == 1 else name for name in features]

    def _frame(self, features: Sequence[str], is_derived: Sequence[bool]) -> pd.DataFrame:
        """The network's columns under these names: from the table, or as the model derives them."""
        wanted = {name for name, derived in zip(features, is_derived, strict=True) if derived}
        derived = pd.DataFrame()
        if wanted:
            dataset, values = self._file.dataset, self._file.model.feature_values
            rows = dataset.rows(np.arange(len(dataset.table)))
            derived = dataset.frame_of({name: values[name] for name in wanted & values.keys()}, rows)
        columns = {
            name: derived[name] if name in derived else self.feeder.column(at)
            for at, name in enumerate(features)
        }
        return pd.DataFrame(columns)

    def _sample(self, frame: pd.DataFrame) -> NetworkSample:
        lineage = Features(self.study.scope)
        sources = {name: lineage.inputs(name) or [] for name in map(str, frame)}
        return replace(self.feeder.sample(frame)[0], sources=sources)

    def _closeness(self, frame: pd.DataFrame) -> float:
        assert self._predictions is not None
        # Notes and errors come again, from the columns that are chosen.
        with collected_notes(), suppress(DataError):
            sample, rows = self.feeder.sample(frame)
            return agreement(sample.outputs, self._predictions[rows])
        return -1.0
