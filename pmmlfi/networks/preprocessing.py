"""A network's front: the layers before its first dense layers, and what they make of each column."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.networks.backend import keras
from pmmlfi.networks.features import FeatureSpace
from pmmlfi.networks.graph import Graph, LayerCall, trace
from pmmlfi.networks.inputs import Feed, Network
from pmmlfi.networks.layers import concatenation_order, is_dense, is_passive, scale_and_shift, weights_of
from pmmlfi.networks.lookups import Codes, lookup_obstacle, read_vocabulary, text_obstacle

layers = keras.layers

# These keep each value in its place, but scale it by the rest of its row.
ROW_NORMALISERS = (
    layers.GroupNormalization,
    layers.LayerNormalization,
    layers.RMSNormalization,
    layers.UnitNormalization,
)
LOOKUPS = (layers.StringLookup, layers.IntegerLookup)


@dataclass(frozen=True)
class View:
    """A tensor whose every value stands for one feature."""

    features: Ints
    # The tensor is x[:, features] * scale + shift. Both are NaN behind a row normaliser.
    scale: Floats
    shift: Floats
    compute: Callable[[Floats], Floats]

    @staticmethod
    def of(features: Ints, scale: Floats | float = 1.0, shift: Floats | float = 0.0) -> "View":
        scales, shifts = np.broadcast_to(scale, len(features)), np.broadcast_to(shift, len(features))
        return View(features, scales, shifts, lambda x: x[:, features] * scales + shifts)

    @property
    def is_affine(self) -> bool:
        return not np.isnan(self.scale).any()


@dataclass
class Preprocessing:
    """A graph, cut where its values stop standing for one feature each. Tensors go by their numbers."""

    graph: Graph
    space: FeatureSpace
    views: dict[int, View] = field(default_factory=dict)
    rest: list[LayerCall] = field(default_factory=list)
    # Why a look-up or text layer is among the rest, by its output.
    obstacles: dict[int, str] = field(default_factory=dict)

    @property
    def first_layers(self) -> list[LayerCall]:
        """The dense layers that read the features: one, or several side by side."""
        return [call for call in self.rest if is_dense(call) and call.inputs[0] in self.views]

    def live_features(self) -> Ints:
        """All but the columns that only an encoder reads."""
        is_live = np.ones(self.space.width, dtype=bool)
        is_live[[encoder.column for encoder in self.space.encoders]] = False
        for tensor in {tensor for call in self.rest for tensor in call.inputs} & self.views.keys():
            is_live[self.views[tensor].features] = True
        return np.flatnonzero(is_live)


def read_preprocessing(network: Network, feeds: list[Feed]) -> Preprocessing:
    reader = _Reader(trace(network), feeds)
    for call in reader.found.graph.calls:
        reader.read(call)
    return reader.found


class _Reader:
    def __init__(self, graph: Graph, feeds: list[Feed]) -> None:
        self.found = Preprocessing(graph, FeatureSpace(sum(len(feed.columns) for feed in feeds), []))
        # The tensors that still hold columns as they were given, and those that hold their codes.
        self._columns = {tensor: feed.columns for tensor, feed in enumerate(feeds)}
        self._codes: dict[int, Codes] = {}
        for tensor, feed in enumerate(feeds):
            if feed.dtype != "string":
                self.found.views[tensor] = View.of(feed.columns)

    def read(self, call: LayerCall) -> None:
        views, source, result = self.found.views, call.inputs[0], call.outputs[0]
        known: list[dict[int, Any]] = [each for each in (views, self._columns, self._codes) if source in each]
        if known and is_passive(call):
            for tensors in known:
                tensors[result] = tensors[source]
        elif type(call.layer) in LOOKUPS and source in self._columns:
            self._look_up(call, self._columns[source])
        elif type(call.layer) is layers.TextVectorization and source in self._columns:
            self._vectorise(call, self._columns[source])
        elif view := self._encoded(call) or self._transformed(call):
            views[result] = view
        else:
            self.found.rest.append(call)

    def _look_up(self, call: LayerCall, columns: Ints) -> None:
        if obstacle := lookup_obstacle(call.layer):
            self._leave(call, obstacle)
        elif call.layer.output_mode == "int":
            self._codes[call.outputs[0]] = Codes.of_lookup(call.layer, columns)
        elif view := self._one_hot(call, Codes.of_lookup(call.layer, columns)):
            self.found.views[call.outputs[0]] = view
        else:
            self._leave(call, "pools several columns")

    def _vectorise(self, call: LayerCall, columns: Ints) -> None:
        if obstacle := text_obstacle(call.layer):
            self._leave(call, obstacle)
        else:
            vocabulary, positions = read_vocabulary(call.layer, int(columns[0]))
            features = self.found.space.add(vocabulary)
            self.found.views[call.outputs[0]] = _padded(features, positions, call.row_shape[-1] or 0)

    def _leave(self, call: LayerCall, obstacle: str) -> None:
        self.found.rest.append(call)
        self.found.obstacles[call.outputs[0]] = obstacle

    def _encoded(self, call: LayerCall) -> View | None:
        """The output of an Embedding or CategoryEncoding, on a look-up's codes or on columns of integers."""
        layer, source = call.layer, call.inputs[0]
        is_embedding = type(layer) is layers.Embedding and not layer.quantization_mode
        if not is_embedding and type(layer) is not layers.CategoryEncoding:
            return None
        count = layer.input_dim if is_embedding else layer.num_tokens
        codes = self._codes.get(source)
        if codes is None and source in self._columns:
            codes = Codes.of_integers(self._columns[source], count)
        if codes is None or codes.codes.max() >= count:
            return None
        if not is_embedding:
            return self._one_hot(call, codes)
        encoders = codes.embedded(weights_of(layer.embeddings))
        return View.of(np.concatenate([self.found.space.add(encoder) for encoder in encoders]))

    def _one_hot(self, call: LayerCall, codes: Codes) -> View | None:
        """On one column, the modes `multi_hot` and `count` are one-hot too."""
        depth = call.row_shape[-1] or 0
        if len(codes.columns) > 1 and call.layer.output_mode != "one_hot":
            return None
        features = np.concatenate([self.found.space.add(encoder) for encoder in codes.one_hot()])
        positions = np.add.outer(depth * np.arange(len(codes.columns)), codes.used()).ravel()
        return _padded(features, positions, depth * len(codes.columns))

    def _transformed(self, call: LayerCall) -> View | None:
        if not all(tensor in self.found.views for tensor in call.inputs):
            return None
        layer, read = call.layer, [self.found.views[tensor] for tensor in call.inputs]
        view = read[0]
        if (order := concatenation_order(call)) is not None:
            return View(
                np.concatenate([part.features for part in read])[order],
                np.concatenate([part.scale for part in read])[order],
                np.concatenate([part.shift for part in read])[order],
                lambda x: np.hstack([part.compute(x) for part in read])[:, order],
            )
        if type(layer) in ROW_NORMALISERS and len(call.row_shape) == 1:
            unknown = view.scale * np.nan
            return View(view.features, unknown, unknown, lambda x: np.asarray(layer(view.compute(x))))
        if affine := scale_and_shift(call):
            scale, shift = affine
            return View(
                view.features,
                view.scale * scale,
                view.shift * scale + shift,
                lambda x: view.compute(x) * scale + shift,
            )
        return None


def _padded(features: Ints, positions: Ints, width: int) -> View:
    """Features at some positions of a tensor that is zero elsewhere."""
    placed, scale = np.full(width, features[0]), np.zeros(width)
    placed[positions], scale[positions] = features, 1
    return View.of(placed, scale)
