"""Predictions for rows that have had one value changed: a plain way, and a fast way for stacks of layers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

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
    scale_and_shift,
    weights_of,
)
from pmmlfi.rankers.formulas import Matrix
from pmmlfi.rankers.forward import Forward
from pmmlfi.rankers.graph import Graph, Step, trace

# May overwrite its argument.
Operation = Callable[[Floats], Floats]

# Hidden values in a block of the fast path, few enough to stay in the processor's cache.
CACHED_CELLS = 2**17
MOST_ROWS_PER_CALL = 4096


@dataclass(frozen=True)
class Changes:
    """Separate trials, each of which gives one cell of x a new value."""

    rows: Ints
    columns: Ints
    old: Floats
    new: Floats

    def __getitem__(self, span: slice) -> "Changes":
        return Changes(self.rows[span], self.columns[span], self.old[span], self.new[span])


class Predictor(Protocol):
    block_size: int  # the trials to ask for at once
    uses_all_cores: bool

    def unchanged(self, rows: slice) -> Floats: ...

    def changed(self, changes: Changes) -> Floats: ...


class PlainPredictor:
    """Calls the network, so it is right for any model."""

    uses_all_cores = True

    def __init__(self, forward: Forward, matrix: Matrix) -> None:
        self._forward, self._matrix = forward, matrix
        self.block_size = int(np.clip(CELLS_PER_BLOCK // matrix.shape[1], 1, MOST_ROWS_PER_CALL))

    def unchanged(self, rows: slice) -> Floats:
        return self._forward(self._matrix[rows])

    def changed(self, changes: Changes) -> Floats:
        block = self._matrix[changes.rows]
        cells = np.arange(len(changes.rows)), changes.columns
        if sparse.issparse(block):
            old, new = (
                sparse.csr_array((values, cells), block.shape) for values in (changes.old, changes.new)
            )
            return self._forward(block - old + new)
        block[cells] = changes.new
        return self._forward(block)


class FastPredictor:
    """Keeps the first layer's sums. A changed value moves them by the change times its column's weights."""

    uses_all_cores = False

    def __init__(self, first: Step, view: View, rest: list[Step], matrix: Matrix) -> None:
        dense, dtype = first.layer, first.layer.compute_dtype
        kernel = weights_of(dense.kernel)
        bias = view.shift @ kernel + weights_of(dense.bias)
        positions = view.columns, np.arange(len(kernel))
        kernel = sparse.csr_array((view.scale, positions), (matrix.shape[1], len(kernel))) @ kernel
        self.block_size = max(64, CACHED_CELLS // dense.units)
        # Summed in float64, because the shift of a column far from zero cancels most of its digits.
        self._sums = np.empty((matrix.shape[0], dense.units), dtype)
        for start in range(0, len(self._sums), self.block_size):
            rows = slice(start, start + self.block_size)
            self._sums[rows] = matrix[rows] @ kernel + bias
        self._kernel = kernel.astype(dtype)
        self._operations = [_activation(dense.activation), *(_operation(step, dtype) for step in rest)]

    def unchanged(self, rows: slice) -> Floats:
        return self._finish(self._sums[rows].copy())

    def changed(self, changes: Changes) -> Floats:
        sums = self._kernel.take(changes.columns, axis=0)
        sums *= (changes.new - changes.old).astype(sums.dtype)[:, None]
        sums += self._sums.take(changes.rows, axis=0)
        return self._finish(sums)

    def _finish(self, values: Floats) -> Floats:
        for operation in self._operations:
            values = operation(values)
        return values.astype(np.float64)


def fastest_predictor(forward: Forward, matrix: Matrix) -> Predictor:
    """The fast predictor if the columns go through one dense layer and then a stack; else the plain one."""
    graph = trace(forward.network)
    if graph and all(entry.dtype in ("float32", "float64") for entry in forward.inputs):
        first = find_first_layer(graph, forward.inputs)
        if len(first.branches) == 1:
            step, view = first.branches[0]
            if view.is_affine and _is_stack([step, *first.rest], graph):
                return FastPredictor(step, view, first.rest, matrix)
    return PlainPredictor(forward, matrix)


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


def _operation(step: Step, dtype: str) -> Operation:
    """The step in NumPy where that is simple, since a call to Keras costs more than a block's arithmetic."""
    layer = step.layer
    if is_dense(step):
        kernel, bias = weights_of(layer.kernel).astype(dtype), weights_of(layer.bias).astype(dtype)
        activation = _activation(layer.activation)

        def dense(values: Floats) -> Floats:
            sums = values @ kernel
            sums += bias
            return activation(sums)

        return dense
    if is_passive(step):
        return _unchanged
    if type(layer) is keras.layers.Activation:
        return _activation(layer.activation)
    if affine := scale_and_shift(step):
        scale, shift = (part.astype(dtype) for part in affine)
        return lambda values: values * scale + shift
    return _through_keras(layer)


def _activation(function: Operation) -> Operation:
    if function is keras.activations.linear:
        return _unchanged
    if function is keras.activations.relu:
        return lambda values: np.maximum(values, 0, out=values)
    return _through_keras(function)


def _through_keras(function: Operation) -> Operation:
    return lambda values: np.array(function(keras.ops.convert_to_tensor(values)))


def _unchanged(values: Floats) -> Floats:
    return values
