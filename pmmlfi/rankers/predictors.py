"""Predictions for rows that have had one value changed: a plain way, and a fast way for stacks of layers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from pmmlfi.arrays import Floats, Ints
from pmmlfi.rankers.backend import keras
from pmmlfi.rankers.first_layer import (
    CELLS_PER_BLOCK,
    View,
    find_first_layer,
    is_dense,
    is_passive,
    weights_of,
)
from pmmlfi.rankers.formulas import Matrix
from pmmlfi.rankers.forward import Forward
from pmmlfi.rankers.graph import Graph, Step, trace
from pmmlfi.rankers.inputs import column_count
from pmmlfi.rankers.relu_stack import ReluStack

MOST_ROWS_PER_CALL = 2**12
# More than rows: a trial on the fast path is so cheap that Python's part of a call would show.
MOST_TRIALS_PER_CALL = 2**14


@dataclass(frozen=True)
class Changes:
    """Separate trials, each of which gives one cell of a block of rows a new value."""

    rows: Ints
    columns: Ints
    old: Floats
    new: Floats

    def __getitem__(self, span: slice) -> "Changes":
        return Changes(self.rows[span], self.columns[span], self.old[span], self.new[span])


@dataclass(frozen=True)
class Predictions:
    """The network's outputs for a block of rows, and a function that gives them after each change."""

    unchanged: Floats
    changed: Callable[[Changes], Floats]


class Predictor(Protocol):
    block_size: int  # the most rows or trials to ask for at once
    uses_all_cores: bool

    def __call__(self, block: Matrix) -> Predictions: ...


class PlainPredictor:
    """Calls the network, so it is right for any model."""

    uses_all_cores = True

    def __init__(self, forward: Forward) -> None:
        self._forward = forward
        self.block_size = int(np.clip(CELLS_PER_BLOCK // column_count(forward.inputs), 1, MOST_ROWS_PER_CALL))

    def __call__(self, block: Matrix) -> Predictions:
        return Predictions(self._forward(block), partial(self._changed, block))

    def _changed(self, block: Matrix, changes: Changes) -> Floats:
        trials = block[changes.rows]
        cells = np.arange(len(changes.rows)), changes.columns
        if sparse.issparse(trials):
            old, new = (sparse.csr_array((part, cells), trials.shape) for part in (changes.old, changes.new))
            return self._forward(trials - old + new)
        trials[cells] = changes.new
        return self._forward(trials)


class FastPredictor:
    """Keeps the first layer's sums. A changed value moves them by the change times its column's weights.

    The sums are float64, because taking out an extreme value, or a column's mean, cancels most digits.
    """

    uses_all_cores = False

    def __init__(self, first: Step, view: View, rest: list[Step], width: int) -> None:
        kernel = weights_of(first.layer.kernel)
        self._bias = view.shift @ kernel + weights_of(first.layer.bias)
        positions = view.columns, np.arange(len(kernel))
        self._kernel = sparse.csr_array((view.scale, positions), (width, len(kernel))) @ kernel

        activation, compiled = first.layer.activation, []
        rest = [step for step in rest if not is_passive(step)]
        while rest and activation is keras.activations.relu and is_dense(rest[0]):
            dense = rest.pop(0).layer
            compiled.append((weights_of(dense.kernel), weights_of(dense.bias)))
            activation = dense.activation
        self._stack = ReluStack(self._kernel, compiled, first.layer.compute_dtype)
        self._in_keras = [] if activation is keras.activations.linear else [activation]
        self._in_keras += [_outside_training(step.layer) for step in rest]
        self.block_size = int(np.clip(CELLS_PER_BLOCK // first.layer.units, 1, MOST_TRIALS_PER_CALL))

    def __call__(self, block: Matrix) -> Predictions:
        sums = np.ascontiguousarray(block @ self._kernel + self._bias)
        rows = np.arange(len(sums))
        nothing = Changes(rows, rows * 0, np.zeros(len(rows)), np.zeros(len(rows)))
        return Predictions(self._changed(sums, nothing), partial(self._changed, sums))

    def _changed(self, sums: Floats, changes: Changes) -> Floats:
        steps = np.subtract(changes.new, changes.old, dtype=np.float64)
        values = self._stack(sums, changes.rows, changes.columns, steps)
        for operation in self._in_keras:
            values = operation(keras.ops.convert_to_tensor(values))
        return np.asarray(values).astype(np.float64)


def fastest_predictor(forward: Forward) -> Predictor:
    """The fast predictor if the columns go through one dense layer and then a stack; else the plain one."""
    graph = trace(forward.network)
    if graph and all(entry.dtype in ("float32", "float64") for entry in forward.inputs):
        first = find_first_layer(graph, forward.inputs)
        if len(first.branches) == 1:
            step, view = first.branches[0]
            if view.is_affine and _is_stack([step, *first.rest], graph):
                return FastPredictor(step, view, first.rest, column_count(forward.inputs))
    return PlainPredictor(forward)


def _is_stack(steps: list[Step], graph: Graph) -> bool:
    """Whether each step feeds only the next, and all compute in one full precision."""
    readers = [step.inputs for step in steps[1:]] + [graph.outputs]
    precisions = {getattr(step.layer, "compute_dtype", None) for step in graph.steps} - {None}
    return (
        precisions in ({"float32"}, {"float64"})
        and all(step.is_plain for step in graph.steps)
        and all(step.is_flat and step.outputs == read for step, read in zip(steps, readers, strict=True))
        and all(len(read) == 1 for read in readers)
    )


def _outside_training(operation: Any) -> Any:
    return partial(operation, training=False) if isinstance(operation, keras.Layer) else operation
