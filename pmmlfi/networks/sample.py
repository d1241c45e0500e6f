"""A Keras network with the rows that it is measured on."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pmmlfi.arrays import Floats, Ints
from pmmlfi.errors import DataError
from pmmlfi.importance.losses import formulas
from pmmlfi.importance.losses.metrics import RowMetric
from pmmlfi.importance.losses.scored import Scored, View
from pmmlfi.networks.columns import Columns
from pmmlfi.networks.engine import NO_GROUP, NetworkEngine, PredictedRows
from pmmlfi.networks.examples import Examples
from pmmlfi.networks.features import InputWeights
from pmmlfi.networks.first_layer import first_layer_weights
from pmmlfi.networks.forward import Forward
from pmmlfi.networks.inputs import Feed, Network, check_network, name_columns
from pmmlfi.networks.matrices import Matrix
from pmmlfi.networks.outputs import in_output_order, probability_link
from pmmlfi.networks.predictors import column_predictor, feature_predictor, runs_on_features
from pmmlfi.networks.preprocessing import Preprocessing, read_preprocessing
from pmmlfi.networks.targets import read_truth

# A float32 probability tells no more than this about 1, so log-odds end there.
_CLOSEST_TO_ONE = float(np.finfo(np.float32).epsneg)


class _Inputs(NamedTuple):
    """What is shuffled and ranked: each input is one or more columns of the matrix that is shuffled."""

    fields_of: dict[str, Sequence[str]]
    labels: list[Any]
    of_column: Ints  # the position of each column's input, or NO_GROUP


@dataclass(frozen=True, eq=False)
class NetworkSample:
    """It holds what it computes from the network's weights, so after more training take a `refreshed` one."""

    forward: Forward
    columns: Columns
    truth: Floats | None  # [rows, outputs]
    weights: Floats
    features: bool = False  # rank the levels and terms that the network makes, instead of its columns
    label: str = "The network"
    classes: Sequence[Any] = ()  # the labels that the output units stand for, where they are known
    # The fields behind each column, where that is not the column itself.
    sources: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @staticmethod
    def of(
        network: Network, examples: Examples, feeds: list[Feed] | None = None, *, features: bool = False
    ) -> NetworkSample:
        """The rows that have a target; or with no y, all rows."""
        check_network(network)
        columns, truth = examples.columns, None
        forward, known = Forward(network, columns, feeds), np.ones(columns.rows, dtype=bool)
        if examples.y is not None:
            truth, known = read_truth(in_output_order(network, examples.y), columns.rows, forward.widths)
        label, weights = f"The network {network.name!r}", examples.weights_of(known)
        return NetworkSample(forward, columns.keeping(known), truth, weights, features, label)

    def refreshed(self) -> NetworkSample:
        return replace(self)

    @property
    def labels(self) -> list[Any]:
        """Of the inputs, as the caller knows them."""
        return self._inputs.labels

    @property
    def fields_of(self) -> Mapping[str, Sequence[str]]:
        return self._inputs.fields_of

    @property
    def encodes_columns(self) -> bool:
        """Whether the network makes levels or terms of some columns."""
        return bool(self._front.space.encoders)

    @cached_property
    def outputs(self) -> Floats:
        """[rows, outputs], with logits as probabilities."""
        outputs = self._predicted.outputs.copy()
        if not np.isfinite(outputs).all():
            raise DataError(f"{self.label} predicts NaN or infinity on these rows.")
        return self._link(outputs)

    @cached_property
    def scored(self) -> Scored:
        values = self._view("values", self.outputs)
        if not self._is_classifier:
            truth = self.truth[:, 0] if self.truth is not None and len(values) == 1 else None
            return Scored(self.label, self.weights, truth, values, is_float32=True)
        assert self.truth is not None
        has_score = len(values) == 2 and self._gives_probabilities
        return Scored(
            self.label,
            self.weights,
            self._view("labels", self.truth)[0],
            values,
            score=self._view("score", self.outputs) if has_score else None,
            labels=self._view("labels", self.outputs),
            link="log-odds",
            classes=np.arange(len(values), dtype=float).tolist(),
            class_names=list(map(str, self.classes or range(len(values)))),
            is_float32=True,
        )

    @property
    def squared_error(self) -> RowMetric:
        truth = self._view("values", self.outputs if self.truth is None else self.truth)
        return RowMetric("squared_error", "values", truth, formulas.squared_error)

    def engine(self, view: View, groups: Sequence[Sequence[str]], repeats: int) -> NetworkEngine:
        group_of = dict.fromkeys(self.fields_of, NO_GROUP)
        for number, group in enumerate(groups):
            for name in group:
                group_of[name] = number
        # The last entry is for the columns that are no input.
        by_column = np.array([*group_of.values(), NO_GROUP])[self._inputs.of_column]
        return NetworkEngine(self._predicted, by_column, partial(self._linked_view, view))

    def numbers(self) -> tuple[Matrix, Ints]:
        """The features, and the input that each belongs to."""
        space, x = self._front.space, self._feature_matrix
        encoded = [encoder.column for encoder in space.encoders]
        self.columns.require_numbers(np.setdiff1d(np.arange(space.columns), encoded))
        return x[:, self._front.live_features()] if encoded else x, self._owners

    def input_weights(self) -> tuple[InputWeights, Ints]:
        """The first layer's weights for each feature, and the input that each belongs to."""
        found = first_layer_weights(self.forward.network, self._front, self._feature_matrix, self.weights)
        return found, self._owners

    @cached_property
    def _front(self) -> Preprocessing:
        return read_preprocessing(self.forward.network, self.forward.feeds)

    @cached_property
    def _feature_matrix(self) -> Matrix:
        return self._front.space.encode(self.columns.matrix, self.columns.is_text)

    @cached_property
    def _shuffles_features(self) -> bool:
        return self.features and self.encodes_columns and runs_on_features(self._front)

    @cached_property
    def _predicted(self) -> PredictedRows:
        if self._shuffles_features:
            return PredictedRows(feature_predictor(self._front), self._feature_matrix)
        return PredictedRows(column_predictor(self.forward, self._front), self.columns.matrix)

    @cached_property
    def _inputs(self) -> _Inputs:
        labels = self.columns.names.tolist()
        # A DataFrame can have two columns of one name.
        names = list(map(str, labels if self.columns.names.is_unique else range(len(labels))))
        behind = [self.sources[name] for name in names] if self.sources else list(zip(names))
        if self._shuffles_features:
            if isinstance(self.columns.names, pd.RangeIndex):
                names = name_columns(self.forward.network, None)[0]
            space, live = self._front.space, self._front.live_features()
            spelled, columns = space.names(names), space.sources()
            fields_of = {spelled[at]: behind[columns[at]] for at in live.tolist()}
            of_column = np.full(space.width, NO_GROUP)
            of_column[live] = pd.Index(list(fields_of)).get_indexer(pd.Index(spelled)[live])
            return _Inputs(fields_of, list(fields_of), of_column)
        if self.features or not self.sources:
            return _Inputs(dict(zip(names, behind, strict=True)), labels, np.arange(len(names)))
        # The one-hot columns of a field are shuffled together, as the field is in a PMML model.
        merged = [fields[0] if len(fields) == 1 else name for name, fields in zip(names, behind, strict=True)]
        fields_of = dict(zip(merged, behind, strict=True))
        return _Inputs(fields_of, list(fields_of), pd.Index(list(fields_of)).get_indexer(pd.Index(merged)))

    @property
    def _owners(self) -> Ints:
        live = self._front.live_features()
        return self._inputs.of_column[live if self._shuffles_features else self._front.space.sources()[live]]

    @cached_property
    def _link(self) -> Callable[[Floats], Floats]:
        return probability_link(self.forward.network, self.forward.widths)

    @cached_property
    def _gives_probabilities(self) -> bool:
        return bool(self.outputs.min() >= 0 and self.outputs.max() <= 1)

    @cached_property
    def _is_classifier(self) -> bool:
        truth = self.truth
        if truth is None or not np.isin(truth, (0, 1)).all():
            return False
        return self._gives_probabilities if truth.shape[1] == 1 else bool((truth.sum(axis=1) == 1).all())

    def _linked_view(self, view: View, outputs: Floats) -> Floats:
        return self._view(view, self._link(outputs))

    def _view(self, view: View, outputs: Floats) -> Floats:
        """[outputs, rows] from [rows, outputs]. A lone unit becomes two classes, as in a PMML model."""
        values = outputs.T
        if self._is_classifier and len(values) == 1:
            values = np.vstack([1 - values, values])
        if view == "labels":
            return np.asarray(values.argmax(axis=0)[None], dtype=float)
        if view == "score":
            no, yes = np.maximum(values, _CLOSEST_TO_ONE)
            return np.asarray(np.log(yes / no)[None])
        return values
