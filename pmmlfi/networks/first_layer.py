"""The dense layers that read a network's features, and the size of each feature's weights in them."""

from collections.abc import Sequence

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.errors import UnsupportedError, listing, note
from pmmlfi.networks.backend import keras
from pmmlfi.networks.columns import Names
from pmmlfi.networks.features import InputWeights
from pmmlfi.networks.inputs import (
    Network,
    check_network,
    input_names,
    input_structure,
    input_tensors,
    name_columns,
)
from pmmlfi.networks.layers import weights_of
from pmmlfi.networks.matrices import Matrix, are_indicators, dense, means, standard_deviations
from pmmlfi.networks.preprocessing import Preprocessing, View, read_preprocessing
from pmmlfi.threads import chunked


def first_layer_weights(
    network: Network, front: Preprocessing, x: Matrix | None = None, weights: Floats | None = None
) -> InputWeights:
    """For each live feature. `x` holds the values of all features, if the spreads are wanted."""
    _check(network, front)
    squares, scaled_squares = np.zeros((2, front.space.width))
    is_unscaled = np.ones(front.space.width, dtype=bool)
    for call in front.first_layers:
        view = front.views[call.inputs[0]]
        own = np.square(weights_of(call.layer.kernel)).sum(axis=1) * (view.scale != 0)
        np.add.at(squares, view.features, own)
        if x is not None:
            np.add.at(scaled_squares, view.features, own * _spreads(view, x, weights) ** 2)
        is_unscaled[view.features[(view.scale != 0) & ((view.scale != 1) | (view.shift != 0))]] = False
    live = front.live_features()
    if x is None:
        return InputWeights(np.sqrt(squares[live]))
    spreads = np.sqrt(scaled_squares / np.where(squares > 0, squares, 1))
    return InputWeights(np.sqrt(squares[live]), spreads[live], (are_indicators(x) & is_unscaled)[live])


def weights_by_column(
    network: Network, names: Names | None, *, features: bool
) -> tuple[Floats, Sequence[object]]:
    """With no rows: the length of the weights of each column, or else of each feature, and their labels."""
    check_network(network)
    columns, feeds = name_columns(network, names) if input_tensors(network) else ([], [])
    front = read_preprocessing(network, feeds)
    lengths, live = first_layer_weights(network, front).lengths, front.live_features()
    if features:
        spelled = front.space.names(columns)
        return lengths, [spelled[at] for at in live]
    is_named = names is not None or input_names(network) or isinstance(input_structure(network), dict)
    totals = np.bincount(front.space.sources()[live], lengths, len(columns)).astype(np.float64)
    return totals, columns if is_named else range(len(columns))


def _check(network: Network, front: Preprocessing) -> None:
    refusal = f"Weight ranking needs a dense layer that reads the inputs, and the network {network.name!r}"
    if front.graph.is_hidden:
        raise UnsupportedError(f"{refusal} is subclassed, so its layers' order is hidden. Use perturbation.")
    if not (first := front.first_layers):
        raise UnsupportedError(f"{refusal} {_obstacle(front)}. Use perturbation.")
    read = np.concatenate([front.views[call.inputs[0]].features for call in first])
    if unread := np.setdiff1d(np.arange(front.space.columns), front.space.sources()[read]).tolist():
        raise UnsupportedError(f"{refusal} has none for the columns at {listing(unread)}. Use perturbation.")
    read_later = [tensor for call in front.rest if call not in first for tensor in call.inputs]
    if front.views.keys() & {*read_later, *front.graph.outputs}:
        note("Some inputs also skip past the first dense layer. Weight ranking does not see that route.")


def _obstacle(front: Preprocessing) -> str:
    if not front.rest:
        return "has none"
    call = front.rest[0]
    if isinstance(call.layer, keras.layers.Dense) and not call.is_vector:
        return "starts with a Dense on rows that are not flat"
    reason = front.obstacles.get(call.outputs[0])
    return f"starts with {type(call.layer).__name__}" + (f", which {reason}" if reason else "")


def _spreads(view: View, x: Matrix, weights: Floats | None) -> Floats:
    """The standard deviation of each value of the view, over the rows of x."""
    if view.is_affine:
        return np.asarray(standard_deviations(x, weights)[view.features] * np.abs(view.scale))
    weights = np.ones(x.shape[0]) if weights is None else weights
    totals, centres, variances = [], [], []
    for block in chunked(x.shape[0], x.shape[1], fewest=1, parts=1):
        if weights[block].any():
            seen = view.compute(dense(x[block])).astype(np.float64)
            totals.append(weights[block].sum())
            centres.append(means(seen, weights[block]))
            variances.append(standard_deviations(seen, weights[block]) ** 2)
    between = (centres - np.average(centres, axis=0, weights=totals)) ** 2
    return np.asarray(np.sqrt(np.average(variances + between, axis=0, weights=totals)))
