"""The first dense layer of a network, and what happens to each column on its way there."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from pmmlfi.arrays import Floats, Ints
from pmmlfi.errors import UnsupportedError, listing, note
from pmmlfi.rankers.backend import keras
from pmmlfi.rankers.columns import Columns
from pmmlfi.rankers.formulas import Matrix, standard_deviations, weight_norms
from pmmlfi.rankers.graph import Graph, Step, trace
from pmmlfi.rankers.inputs import Input, Network, column_count, route_columns

layers = keras.layers

# Outside training, these leave a row's values and their order alone.
PASSIVE = (
    layers.ActivityRegularization,
    layers.AlphaDropout,
    layers.Dropout,
    layers.GaussianDropout,
    layers.GaussianNoise,
    layers.Identity,
    layers.Reshape,
)
# These keep each column in its place, but scale it by the rest of its row.
ROW_NORMALISERS = (
    layers.GroupNormalization,
    layers.LayerNormalization,
    layers.RMSNormalization,
    layers.UnitNormalization,
)
CELLS_PER_BLOCK = 2**22


@dataclass(frozen=True)
class View:
    """A tensor whose every value stands for one column of x."""

    columns: Ints
    # The tensor is x[:, columns] * scale + shift. Both are NaN behind a row normaliser.
    scale: Floats
    shift: Floats
    compute: Callable[[Floats], Floats]

    @property
    def is_affine(self) -> bool:
        return not np.isnan(self.scale).any()


@dataclass(frozen=True)
class FirstLayer:
    """The dense layers that read the columns: one, or several side by side."""

    branches: list[tuple[Step, View]]
    rest: list[Step]
    is_bypassed: bool  # some columns also reach a later layer directly


def find_first_layer(graph: Graph, inputs: list[Input]) -> FirstLayer:
    views = {number: _view_of(entry) for number, entry in enumerate(inputs) if entry.dtype != "string"}
    branches, rest = [], []
    for step in graph.steps:
        read = [views[number] for number in step.inputs if number in views]
        reads_columns = len(read) == len(step.inputs)
        if reads_columns and is_dense(step):
            branches.append((step, read[0]))
        elif reads_columns and (view := _view_after(step, read)):
            views[step.outputs[0]] = view
        else:
            rest.append(step)
    read_later = {number for step in rest for number in step.inputs} | set(graph.outputs)
    return FirstLayer(branches, rest, is_bypassed=not read_later.isdisjoint(views))


def first_layer_norms(network: Network, columns: Columns | None, scaled: bool) -> Floats:
    """The length of each column's weights; if `scaled`, times the spread that the layer sees in it."""
    refusal = f"Weight ranking needs a dense layer that reads the inputs, and the network {network.name!r}"
    if (graph := trace(network)) is None:
        raise UnsupportedError(f"{refusal} is subclassed, so its layers' order is hidden. Use perturbation.")
    inputs = route_columns(network, columns)
    x = columns.numbers() if columns and scaled else None
    first = find_first_layer(graph, inputs)
    if not first.branches:
        raise UnsupportedError(f"{refusal} {_obstacle(first.rest)}. Use perturbation.")
    squares = np.zeros(column_count(inputs))
    is_read = np.zeros(len(squares), dtype=bool)
    for step, view in first.branches:
        norms = weight_norms(weights_of(step.layer.kernel))
        np.add.at(squares, view.columns, (norms if x is None else norms * _spreads(view, x)) ** 2)
        is_read[view.columns] = True
    if not is_read.all():
        unread = listing(np.flatnonzero(~is_read).tolist())
        raise UnsupportedError(f"{refusal} has none for the columns at {unread}. Use perturbation.")
    if first.is_bypassed:
        note("Some inputs also skip past the first dense layer. Weight ranking does not see that route.")
    return np.sqrt(squares)


def _obstacle(steps: list[Step]) -> str:
    if not steps:
        return "has none"
    if isinstance(steps[0].layer, layers.Dense) and not steps[0].is_flat:
        return "starts with a Dense on rows that are not flat"
    return f"starts with {type(steps[0].layer).__name__}"


def is_dense(step: Step) -> bool:
    """Whether the step is activation(values @ kernel + bias), which a subclass or quantised layer is not."""
    return type(step.layer) is layers.Dense and step.is_flat and not step.layer.quantization_mode


def is_passive(step: Step) -> bool:
    layer = step.layer
    flattens = type(layer) is layers.Flatten and layer.data_format == "channels_last"
    return flattens or type(layer) in PASSIVE


def weights_of(variable: Any, default: float = 0.0) -> Floats:
    """A layer's weights as float64, or the default of weights that it was built without."""
    return np.asarray(default if variable is None else variable).astype(np.float64)


def _scale_and_shift(step: Step) -> tuple[Floats, Floats] | None:
    """What a layer multiplies its input by and then adds, outside training; None if it does more."""
    layer = step.layer
    if type(layer) is layers.Rescaling and keras.config.image_data_format() == "channels_last":
        return weights_of(layer.scale), weights_of(layer.offset)
    if type(layer) is layers.Normalization:
        mean = weights_of(layer.mean)
        spread = np.maximum(np.sqrt(weights_of(layer.variance)), keras.config.epsilon())
        return (spread, mean) if layer.invert else (1 / spread, -mean / spread)
    if type(layer) is layers.BatchNormalization and layer.axis in (-1, len(step.row_shape)):
        scale = weights_of(layer.gamma, 1) / np.sqrt(weights_of(layer.moving_variance) + layer.epsilon)
        return scale, weights_of(layer.beta) - weights_of(layer.moving_mean) * scale
    return None


def _view_of(entry: Input) -> View:
    ones = np.ones(len(entry.columns))
    return View(entry.columns, ones, ones * 0, lambda x: x[:, entry.columns])


def _view_after(step: Step, read: list[View]) -> View | None:
    layer, view = step.layer, read[0]
    if is_passive(step):
        return view
    if type(layer) is layers.Concatenate and step.is_flat and layer.axis in (1, -1):
        return View(
            np.concatenate([part.columns for part in read]),
            np.concatenate([part.scale for part in read]),
            np.concatenate([part.shift for part in read]),
            lambda x: np.hstack([part.compute(x) for part in read]),
        )
    if type(layer) in ROW_NORMALISERS:
        if not step.is_flat:
            return None
        unknown = view.scale * np.nan
        return View(view.columns, unknown, unknown, lambda x: np.asarray(layer(view.compute(x))))
    shape = [size for size in step.row_shape if size is not None]
    if len(shape) == len(step.row_shape) and (affine := _scale_and_shift(step)):
        scale, shift = (np.broadcast_to(part, (1, *shape)).ravel() for part in affine)
        return View(
            view.columns,
            view.scale * scale,
            view.shift * scale + shift,
            lambda x: view.compute(x) * scale + shift,
        )
    return None


def _spreads(view: View, x: Matrix) -> Floats:
    """The standard deviation of each value of the view, over the rows of x."""
    if view.is_affine:
        return np.asarray(standard_deviations(x)[view.columns] * np.abs(view.scale))
    rows, size = x.shape[0], max(1, CELLS_PER_BLOCK // x.shape[1])
    counts, means, variances = [], [], []
    for start in range(0, rows, size):
        block = x[start : start + size]
        seen = view.compute(block.toarray() if sparse.issparse(block) else block).astype(np.float64)
        counts.append(len(seen))
        means.append(seen.mean(axis=0))
        variances.append(seen.var(axis=0))
    between = (means - np.average(means, axis=0, weights=counts)) ** 2
    return np.asarray(np.sqrt(np.average(variances + between, axis=0, weights=counts)))
