"""The dense layers that read a network's features, and the size of each feature's weights in them."""

from dataclasses import dataclass

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.errors import UnsupportedError, listing, note
from pmmlfi.networks.backend import keras
from pmmlfi.networks.features import InputWeights
from pmmlfi.networks.graph import Graph, LayerCall, trace
from pmmlfi.networks.inputs import Feed, Network
from pmmlfi.networks.layers import is_dense, weights_of
from pmmlfi.networks.matrices import Matrix, are_indicators, dense, means, standard_deviations
from pmmlfi.networks.preprocessing import Preprocessing, View, read_preprocessing

CELLS_PER_BLOCK = 2**22


@dataclass(frozen=True)
class Entrance:
    """A graph, cut after the dense layers that read the features: one, or several side by side."""

    graph: Graph
    preprocessing: Preprocessing
    branches: list[tuple[LayerCall, View]]
    rest: list[LayerCall]
    is_bypassed: bool  # some features also reach a later layer directly


def find_entrance(network: Network, feeds: list[Feed]) -> Entrance | None:
    """None for a subclassed model."""
    if (graph := trace(network)) is None:
        return None
    preprocessing = read_preprocessing(graph, feeds)
    views, branches, rest = preprocessing.views, [], []
    for call in preprocessing.rest:
        if is_dense(call) and call.inputs[0] in views:
            branches.append((call, views[call.inputs[0]]))
        else:
            rest.append(call)
    read_later = {tensor for call in rest for tensor in call.inputs} | set(graph.outputs)
    return Entrance(graph, preprocessing, branches, rest, is_bypassed=not read_later.isdisjoint(views))


def first_layer_weights(
    network: Network, entrance: Entrance | None, x: Matrix | None, weights: Floats | None = None
) -> InputWeights:
    """For each feature of the entrance's space. `x` holds their values, if the spreads are wanted."""
    refusal = f"Weight ranking needs a dense layer that reads the inputs, and the network {network.name!r}"
    if entrance is None:
        raise UnsupportedError(f"{refusal} is subclassed, so its layers' order is hidden. Use perturbation.")
    if not entrance.branches:
        raise UnsupportedError(f"{refusal} {_obstacle(entrance)}. Use perturbation.")
    space = entrance.preprocessing.space
    squares, scaled_squares = np.zeros((2, space.width))
    is_read, is_unscaled = np.zeros(space.columns, dtype=bool), np.ones(space.width, dtype=bool)
    for call, view in entrance.branches:
        own = np.square(weights_of(call.layer.kernel)).sum(axis=1) * (view.scale != 0)
        np.add.at(squares, view.features, own)
        if x is not None:
            np.add.at(scaled_squares, view.features, own * _spreads(view, x, weights) ** 2)
        is_read[space.sources()[view.features]] = True
        is_unscaled[view.features[(view.scale != 0) & ((view.scale != 1) | (view.shift != 0))]] = False
    if not is_read.all():
        unread = listing(np.flatnonzero(~is_read).tolist())
        raise UnsupportedError(f"{refusal} has none for the columns at {unread}. Use perturbation.")
    if entrance.is_bypassed:
        note("Some inputs also skip past the first dense layer. Weight ranking does not see that route.")
    if x is None:
        return InputWeights(np.sqrt(squares))
    spreads = np.sqrt(scaled_squares / np.where(squares > 0, squares, 1))
    return InputWeights(np.sqrt(squares), spreads, are_indicators(x) & is_unscaled)


def _obstacle(entrance: Entrance) -> str:
    if not entrance.rest:
        return "has none"
    call = entrance.rest[0]
    if isinstance(call.layer, keras.layers.Dense) and not call.is_vector:
        return "starts with a Dense on rows that are not flat"
    reason = entrance.preprocessing.obstacles.get(call.outputs[0])
    return f"starts with {type(call.layer).__name__}" + (f", which {reason}" if reason else "")


def _spreads(view: View, x: Matrix, weights: Floats | None) -> Floats:
    """The standard deviation of each value of the view, over the rows of x."""
    if view.is_affine:
        return np.asarray(standard_deviations(x, weights)[view.features] * np.abs(view.scale))
    weights = np.ones(x.shape[0]) if weights is None else weights
    size, totals, centres, variances = max(1, CELLS_PER_BLOCK // x.shape[1]), [], [], []
    for block in (slice(start, start + size) for start in range(0, len(weights), size)):
        if weights[block].any():
            seen = view.compute(dense(x[block])).astype(np.float64)
            totals.append(weights[block].sum())
            centres.append(means(seen, weights[block]))
            variances.append(standard_deviations(seen, weights[block]) ** 2)
    between = (centres - np.average(centres, axis=0, weights=totals)) ** 2
    return np.asarray(np.sqrt(np.average(variances + between, axis=0, weights=totals)))
