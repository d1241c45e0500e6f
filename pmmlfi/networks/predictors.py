"""Predictions for rows that have had one value changed: a plain way, and a fast way for stacks of layers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from pmmlfi.arrays import Bools, Floats, Ints
from pmmlfi.networks.backend import keras
from pmmlfi.networks.first_layer import CELLS_PER_BLOCK, Entrance
from pmmlfi.networks.forward import Forward
from pmmlfi.networks.graph import Graph, LayerCall
from pmmlfi.networks.inputs import column_count
from pmmlfi.networks.layers import is_dense, is_passive, weights_of
from pmmlfi.networks.matrices import Matrix, dense
from pmmlfi.networks.preprocessing import View
from pmmlfi.networks.relu_stack import ReluStack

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

    @staticmethod
    def between(block: Matrix, other: Matrix) -> "Changes":
        if sparse.issparse(block):  # looking its cells up is slow, and only their differences are used
            cells = (other - block).tocoo()
            return Changes(cells.row, cells.col, np.zeros(cells.nnz), cells.data)
        rows, columns = (block != other).nonzero()
        return Changes(rows, columns, block[rows, columns], other[rows, columns])

    def __getitem__(self, some: slice | Bools) -> "Changes":
        return Changes(self.rows[some], self.columns[some], self.old[some], self.new[some])


class BlockPredictions(NamedTuple):
    """Functions that give the network's outputs for a block of rows, and after each of some changes to it."""

    unchanged: Callable[[], Floats]
    changed: Callable[[Changes], Floats]


class RowPredictor(Protocol):
    block_size: int  # the most rows or trials to ask for at once
    uses_all_cores: bool

    def __call__(self, block: Matrix) -> BlockPredictions: ...


class PlainPredictor:
    """Runs the network on whole rows, so it is right for any model."""

    uses_all_cores = True

    def __init__(self, forward: Callable[[Matrix], Floats], width: int) -> None:
        self._forward = forward
        self.block_size = int(np.clip(CELLS_PER_BLOCK // width, 1, MOST_ROWS_PER_CALL))

    def __call__(self, block: Matrix) -> BlockPredictions:
        return BlockPredictions(partial(self._forward, block), partial(self._changed, block))

    def _changed(self, block: Matrix, changes: Changes) -> Floats:
        trials = block[changes.rows]
        cells = np.arange(len(changes.rows)), changes.columns
        if sparse.issparse(trials):
            return self._forward(trials + sparse.csr_array((changes.new - changes.old, cells), trials.shape))
        trials[cells] = changes.new
        return self._forward(trials)


class FastPredictor:
    """Keeps the first layer's sums. A changed value moves them by the change times its column's weights.

    The sums are float64, because taking out an extreme value, or a column's mean, cancels most digits.
    """

    uses_all_cores = False

    def __init__(self, first: LayerCall, view: View, rest: list[LayerCall], width: int) -> None:
        kernel = weights_of(first.layer.kernel)
        self._kernel, self._bias = kernel, weights_of(first.layer.bias)
        if view.shift.any():
            self._bias = self._bias + view.shift @ kernel
        if (view.scale != 1).any() or not np.array_equal(view.features, np.arange(width)):
            positions = view.features, np.arange(len(kernel))
            self._kernel = sparse.csr_array((view.scale, positions), (width, len(kernel))) @ kernel

        activation, compiled = first.layer.activation, []
        rest = [call for call in rest if not is_passive(call)]
        while rest and activation is keras.activations.relu and is_dense(rest[0]):
            dense = rest.pop(0).layer
            compiled.append((weights_of(dense.kernel), weights_of(dense.bias)))
            activation = dense.activation
        self._stack = ReluStack(self._kernel, compiled, first.layer.compute_dtype)
        self._in_keras = [] if activation is keras.activations.linear else [activation]
        self._in_keras += [partial(_on_flat_rows, call) for call in rest]
        self.block_size = int(np.clip(CELLS_PER_BLOCK // first.layer.units, 1, MOST_TRIALS_PER_CALL))

    def __call__(self, block: Matrix) -> BlockPredictions:
        changed = partial(self._changed, np.ascontiguousarray(block @ self._kernel + self._bias))
        rows = np.arange(block.shape[0])
        nothing = Changes(rows, rows * 0, np.zeros(len(rows)), np.zeros(len(rows)))
        return BlockPredictions(partial(changed, nothing), changed)

    def _changed(self, sums: Floats, changes: Changes) -> Floats:
        steps = np.subtract(changes.new, changes.old, dtype=np.float64)
        values = self._stack(sums, changes.rows, changes.columns, steps)
        for operation in self._in_keras:
            values = operation(keras.ops.convert_to_tensor(values))
        return np.asarray(values).astype(np.float64).reshape(len(steps), -1)


def column_predictor(forward: Forward, entrance: Entrance | None) -> RowPredictor:
    """For rows of the network's own columns."""
    width = column_count(forward.feeds)
    takes_floats = all(feed.dtype in ("float32", "float64") for feed in forward.feeds)
    is_direct = entrance is not None and takes_floats and not entrance.preprocessing.space.encoders
    return (_fast_predictor(entrance) if entrance and is_direct else None) or PlainPredictor(forward, width)


def feature_predictor(entrance: Entrance) -> RowPredictor:
    """For rows of features: the levels and terms that the network makes of its columns."""
    width = entrance.preprocessing.space.width
    return _fast_predictor(entrance) or PlainPredictor(partial(_run_on_features, entrance), width)


def runs_on_features(entrance: Entrance) -> bool:
    """Whether every layer after the encoders can be called on them."""
    known = set(entrance.preprocessing.views)
    for call in entrance.preprocessing.rest:
        if not (call.is_plain and call.has_fixed_size and known.issuperset(call.inputs)):
            return False
        known.update(call.outputs)
    return known.issuperset(entrance.graph.outputs)


def _run_on_features(entrance: Entrance, block: Matrix) -> Floats:
    views, x = entrance.preprocessing.views, dense(block)
    computed: dict[int, Any] = {}

    def value(tensor: int) -> Any:
        return (
            computed[tensor] if tensor in computed else views[tensor].compute(x).astype(keras.config.floatx())
        )

    for call in entrance.preprocessing.rest:
        shapes = ((len(x), *shape) for shape in call.input_shapes)
        read = list(map(keras.ops.reshape, map(value, call.inputs), shapes))
        results = _outside_training(call.layer)(read if len(read) > 1 else read[0])
        computed.update(zip(call.outputs, keras.tree.flatten(results), strict=True))
    return np.hstack(
        [np.reshape(value(tensor), (len(x), -1)) for tensor in entrance.graph.outputs], dtype=float
    )


def _fast_predictor(entrance: Entrance) -> RowPredictor | None:
    """If the features go through one dense layer and then a stack."""
    if len(entrance.branches) != 1:
        return None
    call, view = entrance.branches[0]
    if not view.is_affine or not _is_stack([call, *entrance.rest], entrance.graph):
        return None
    return FastPredictor(call, view, entrance.rest, entrance.preprocessing.space.width)


def _is_stack(calls: list[LayerCall], graph: Graph) -> bool:
    """Whether each call feeds only the next, and all compute in one full precision."""
    readers = [call.inputs for call in calls[1:]] + [graph.outputs]
    precisions = {getattr(call.layer, "compute_dtype", None) for call in graph.calls} - {None, "string"}
    return (
        precisions in ({"float32"}, {"float64"})
        and all(call.is_plain for call in graph.calls)
        and all(
            call.is_vector and call.has_fixed_size and call.outputs == read
            for call, read in zip(calls, readers, strict=True)
        )
        and all(len(read) == 1 for read in readers)
        and all(set(call.input_shapes[0][:-1]) <= {1} for call in calls)
    )


def _on_flat_rows(call: LayerCall, values: Any) -> Any:
    shaped = (
        values
        if values.shape[1:] == call.input_shapes[0]
        else keras.ops.reshape(values, (-1, *call.input_shapes[0]))
    )
    return _outside_training(call.layer)(shaped)


def _outside_training(operation: Any) -> Any:
    return partial(operation, training=False) if isinstance(operation, keras.Layer) else operation
