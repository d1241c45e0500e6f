"""A Keras model as a flat list of calls, with nested models opened up."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeAlias

from pmmlfi.networks.backend import keras
from pmmlfi.networks.inputs import Network, input_keys, input_tensors

RowShape: TypeAlias = tuple[int | None, ...]


@dataclass(frozen=True)
class LayerCall:
    """One call of a layer or an operation. Tensors are numbered, the network's inputs first."""

    layer: Any
    inputs: list[int]
    outputs: list[int]
    input_shapes: list[RowShape]
    row_shape: RowShape  # of its first output
    is_plain: bool  # called on its tensors alone, so not with training=True or a constant
    is_training: bool  # called with training=True, even to predict

    @property
    def is_vector(self) -> bool:
        """Whether a row of the output lies along its last axis, as in [rows, 1, width]."""
        return set(self.row_shape[:-1]) <= {1}

    @property
    def has_fixed_size(self) -> bool:
        return all(None not in shape for shape in (*self.input_shapes, self.row_shape))


@dataclass(frozen=True)
class Graph:
    calls: list[LayerCall]  # each after the calls that it reads
    outputs: list[int]

    @property
    def is_hidden(self) -> bool:
        """Whether the network is subclassed, so that its own code decides what it computes."""
        return not self.outputs


def trace(network: Network) -> Graph:
    if not _is_graph(network):
        return Graph([], [])
    numbers = count()
    calls: list[LayerCall] = []
    outputs = _open(network, [next(numbers) for _ in network.inputs], numbers, calls)
    return Graph(calls, outputs)


def _is_graph(layer: Any) -> bool:
    return (
        isinstance(layer, keras.Model)
        and type(layer).call.__module__.startswith("keras.")
        and bool(input_tensors(layer))
    )


def _open(model: Network, inputs: list[int], numbers: Iterator[int], calls: list[LayerCall]) -> list[int]:
    """Append the model's calls, and return its outputs."""
    number_of = {id(tensor): number for tensor, number in zip(model.inputs, inputs, strict=True)}
    # Keras has no public view of the calls in a graph; `layer.input` is only the layer's first call.
    nodes_by_depth = keras.Function(model.inputs, model.outputs)._nodes_by_depth
    for depth in sorted(nodes_by_depth, reverse=True):
        for node in nodes_by_depth[depth]:
            if node.is_input:
                continue
            read = [number_of[id(tensor)] for tensor in node.input_tensors]
            is_plain = _is_plain(node.arguments)
            if is_plain and _is_graph(node.operation) and (fed := _fed_tensors(node)):
                written = _open(node.operation, [number_of[id(each)] for each in fed], numbers, calls)
            else:
                written = [next(numbers) for _ in node.outputs]
                shapes = [tensor.shape[1:] for tensor in node.input_tensors]
                row_shape = node.outputs[0].shape[1:]
                is_training = node.arguments.kwargs.get("training") is True
                calls.append(
                    LayerCall(node.operation, read, written, shapes, row_shape, is_plain, is_training)
                )
            number_of.update(zip(map(id, node.outputs), written, strict=True))
    return [number_of[id(tensor)] for tensor in model.outputs]


def _is_plain(arguments: Any) -> bool:
    return (
        len(arguments.args) == 1
        and all(keras.backend.is_keras_tensor(value) for value in keras.tree.flatten(arguments.args))
        and all(value is None or value is False for value in keras.tree.flatten(arguments.kwargs))
    )


def _fed_tensors(node: Any) -> list[Any]:
    """What a nested model is called on, in the order of its inputs; empty if they cannot be paired."""
    model, given = node.operation, node.arguments.args[0]
    if isinstance(given, dict) and len(given) > 1:
        return [given[key] for key in input_keys(model)] if given.keys() >= set(input_keys(model)) else []
    return list(node.input_tensors) if len(node.input_tensors) == len(model.inputs) else []
