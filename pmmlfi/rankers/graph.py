"""A Keras model as a flat list of steps, with nested models opened up."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from pmmlfi.rankers.backend import keras
from pmmlfi.rankers.inputs import Network, input_tensors


@dataclass(frozen=True)
class Step:
    """One call of a layer or an operation. Tensors are numbered, the network's inputs first."""

    layer: Any
    inputs: list[int]
    outputs: list[int]
    row_shape: tuple[int | None, ...]  # of its first output
    is_flat: bool  # every tensor in and out is [rows, width]
    is_plain: bool  # called on its tensors alone, so not with training=True or a constant


@dataclass(frozen=True)
class Graph:
    steps: list[Step]  # each after the steps that it reads
    outputs: list[int]


def trace(network: Network) -> Graph | None:
    """The network's graph; None if its own code decides what it computes."""
    if not _is_graph(network):
        return None
    numbers = count()
    steps: list[Step] = []
    outputs = _open(network, [next(numbers) for _ in network.inputs], numbers, steps)
    return Graph(steps, outputs)


def _is_graph(layer: Any) -> bool:
    return (
        isinstance(layer, keras.Model)
        and type(layer).call.__module__.startswith("keras.")
        and bool(input_tensors(layer))
    )


def _open(model: Network, inputs: list[int], numbers: Iterator[int], steps: list[Step]) -> list[int]:
    """Append the model's steps, and return its outputs."""
    number_of = {id(tensor): number for tensor, number in zip(model.inputs, inputs, strict=True)}
    # Keras has no public view of the calls in a graph; `layer.input` is only the layer's first call.
    nodes_by_depth = keras.Function(model.inputs, model.outputs)._nodes_by_depth
    for depth in sorted(nodes_by_depth, reverse=True):
        for node in nodes_by_depth[depth]:
            if node.is_input:
                continue
            read = [number_of[id(tensor)] for tensor in node.input_tensors]
            is_plain = _is_plain(node.arguments)
            if is_plain and _is_graph(node.operation) and _takes_in_order(node):
                written = _open(node.operation, read, numbers, steps)
            else:
                written = [next(numbers) for _ in node.outputs]
                is_flat = all(len(tensor.shape) == 2 for tensor in (*node.input_tensors, *node.outputs))
                steps.append(
                    Step(node.operation, read, written, node.outputs[0].shape[1:], is_flat, is_plain)
                )
            number_of.update(zip(map(id, node.outputs), written, strict=True))
    return [number_of[id(tensor)] for tensor in model.outputs]


def _is_plain(arguments: Any) -> bool:
    return (
        len(arguments.args) == 1
        and all(keras.backend.is_keras_tensor(value) for value in keras.tree.flatten(arguments.args))
        and all(value is None or value is False for value in keras.tree.flatten(arguments.kwargs))
    )


def _takes_in_order(node: Any) -> bool:
    """A nested model matches a dict to its inputs by name, which need not be their order."""
    return len(node.input_tensors) == len(node.operation.inputs) and (
        len(node.input_tensors) == 1 or not isinstance(node.arguments.args[0], dict)
    )
