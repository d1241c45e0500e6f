"""Predictions for rows that have had one value changed: a plain way, and a fast way for stacks of layers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from pmmlfi.arrays import Bools, Floats, Ints
from pmmlfi.networks.backend import keras
from pmmlfi.networks.forward import Forward
from pmmlfi.networks.graph import LayerCall
from pmmlfi.networks.layers import is_dense, is_passive, weights_of
from pmmlfi.networks.matrices import Matrix, dense
from pmmlfi.networks.preprocessing import Preprocessing
from pmmlfi.networks.relu_stack import ReluStack
from pmmlfi.threads import CELLS_PER_CHUNK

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
        differs = block != other
        rows, columns = np.indices(block.shape)
        return Changes(rows[differs], columns[differs], block[differs], other[differs])

    def __getitem__(self, some: slice | Bools) -> "Changes":
        return Changes(self.rows[some], self.columns[some], self.old[some], self.new[some])


class BlockPredictions(NamedTuple):
    """Functions that give the network's outputs for a block of rows, and after each of some changes to it."""

    unchanged: Callable[[], Floats]
    changed: Callable[[Changes], Floats]


class PlainPredictor:
    """Runs the network on whole rows, so it is right for any model."""

    uses_all_cores = True

    def __init__(self, forward: Callable[[Matrix], Floats], width: int) -> None:
        self._forward = forward
        # The most rows or trials to ask for at once.
        self.block_size = int(np.clip(CELLS_PER_CHUNK // width, 1, MOST_ROWS_PER_CALL))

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

    def __init__(self, front: Preprocessing) -> None:
        first, *rest = front.rest
        view, width = front.views[first.inputs[0]], front.space.width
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
            layer = rest.pop(0).layer
            compiled.append((weights_of(layer.kernel), weights_of(layer.bias)))
            activation = layer.activation
        self._stack = ReluStack(self._kernel, compiled, first.layer.compute_dtype)
        self._in_keras = [] if activation is keras.activations.linear else [activation]
        self._in_keras += [partial(_run_layer, call) for call in rest]
        self.block_size = int(np.clip(CELLS_PER_CHUNK // first.layer.units, 1, MOST_TRIALS_PER_CALL))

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


RowPredictor: TypeAlias = PlainPredictor | FastPredictor


def column_predictor(forward: Forward, front: Preprocessing) -> RowPredictor:
    """For rows of the network's own columns."""
    takes_floats = all(feed.dtype in ("float32", "float64") for feed in forward.feeds)
    if takes_floats and not front.space.encoders and _is_stack(front):
        return FastPredictor(front)
    return PlainPredictor(forward, front.space.columns)


def feature_predictor(front: Preprocessing) -> RowPredictor:
    """For rows of features: the levels and terms that the network makes of its columns."""
    if _is_stack(front):
        return FastPredictor(front)
    return PlainPredictor(partial(_run_on_features, front), front.space.width)


def runs_on_features(front: Preprocessing) -> bool:
    """Whether every layer after the encoders can be called on them."""
    known = set(front.views)
    for call in front.rest:
        if not (call.is_plain and call.has_fixed_size and known.issuperset(call.inputs)):
            return False
        known.update(call.outputs)
    return known.issuperset(front.graph.outputs)


def _run_on_features(front: Preprocessing, block: Matrix) -> Floats:
    x, computed = dense(block), dict[int, Any]()

    def value(tensor: int) -> Any:
        if tensor in computed:
            return computed[tensor]
        return front.views[tensor].compute(x).astype(keras.config.floatx())

    for call in front.rest:
        results = _run_layer(call, *map(value, call.inputs))
        computed.update(zip(call.outputs, keras.tree.flatten(results), strict=True))
    return np.hstack([np.reshape(value(tensor), (len(x), -1)) for tensor in front.graph.outputs], dtype=float)


def _is_stack(front: Preprocessing) -> bool:
    """Whether one dense layer reads scaled features, and each call feeds only the next, in one precision."""
    calls, graph = front.rest, front.graph
    if not calls or front.first_layers != calls[:1] or not front.views[calls[0].inputs[0]].is_affine:
        return False
    readers = [call.inputs for call in calls[1:]] + [graph.outputs]
    precisions = {getattr(call.layer, "compute_dtype", None) for call in graph.calls} - {None, "string"}
    return (
        precisions in ({"float32"}, {"float64"})
        and all(call.is_plain for call in graph.calls)
        and all(len(read) == 1 and call.outputs == read for call, read in zip(calls, readers, strict=True))
        and all(call.is_vector and call.has_fixed_size for call in calls)
        and all(set(call.input_shapes[0][:-1]) <= {1} for call in calls)
    )


def _run_layer(call: LayerCall, *inputs: Any) -> Any:
    """Outside training, on inputs whose rows may be flat."""
    shaped = list(map(keras.ops.reshape, inputs, [(-1, *shape) for shape in call.input_shapes]))
    options = {"training": False} if isinstance(call.layer, keras.Layer) else {}
    return call.layer(shaped if len(shaped) > 1 else shaped[0], **options)
