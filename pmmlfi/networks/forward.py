"""Predictions of any Keras model, by calling it on a block of rows."""

from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from pmmlfi.arrays import Floats
from pmmlfi.errors import DataError
from pmmlfi.networks.backend import keras, tf
from pmmlfi.networks.columns import Columns
from pmmlfi.networks.inputs import Feed, Network, input_structure, input_tensors, route_columns
from pmmlfi.networks.matrices import Matrix, dense


class Forward:
    """A network's forward pass outside training, traced once and always on its current weights."""

    def __init__(self, network: Network, columns: Columns, feeds: list[Feed] | None = None) -> None:
        self.network = network
        self.feeds = feeds or route_columns(network, columns)
        for feed in self.feeds:
            if feed.dtype == "string":
                columns.require_text(feed.columns)
            else:
                columns.require_numbers(feed.columns)
        shapes = [tensor.shape[1:] for tensor in getattr(network, "outputs", None) or []]
        if not shapes or any(None in shape for shape in shapes):
            shapes = [output.shape[1:] for output in self._outputs(columns.matrix[:2])]
        self.widths = [prod(shape) for shape in shapes]

    def __call__(self, block: Matrix) -> Floats:
        """[rows, outputs], with several outputs side by side."""
        return np.hstack([output.reshape(block.shape[0], -1) for output in self._outputs(block)])

    def _outputs(self, block: Matrix) -> list[Floats]:
        try:
            outputs = self._traced([_tensor(block, feed) for feed in self.feeds])
        except (ValueError, TypeError, tf.errors.OpError) as error:
            cause = keras_cause(error)
            raise DataError(f"The network {self.network.name!r} cannot be run on x: {cause}") from error
        return [output.numpy().astype(np.float64) for output in outputs]

    @cached_property
    def _traced(self) -> Any:
        specs = [
            (tf.SparseTensorSpec if feed.sparse else tf.TensorSpec)((None, *feed.row_shape), feed.dtype)
            for feed in self.feeds
        ]
        return tf.function(self._call).get_concrete_function(specs)

    def _call(self, tensors: list[Any]) -> Any:
        if input_tensors(self.network):
            fed = keras.tree.pack_sequence_as(input_structure(self.network), tensors)
        elif self.feeds[0].key is None:
            fed = tensors[0]
        else:
            fed = {feed.key: tensor for feed, tensor in zip(self.feeds, tensors, strict=True)}
        return keras.tree.flatten(self.network(fed, training=False))


def keras_cause(error: Exception) -> str:
    """The line that says what went wrong, out of a message that holds a traceback and the arguments."""
    lines = str(error).split("Arguments received")[0].replace("\x1b[1m", "").replace("\x1b[0m", "")
    return lines.strip().rpartition("\n")[2].strip()[:300]


def _tensor(block: Matrix, feed: Feed) -> Any:
    takes_all = np.array_equal(feed.columns, np.arange(block.shape[1]))
    values = block if takes_all else block[:, feed.columns]
    shape = (block.shape[0], *feed.row_shape)
    if feed.sparse:
        cells = sparse.coo_array(values, dtype=feed.dtype)
        flat = tf.SparseTensor(np.column_stack(cells.coords), cells.data, cells.shape)
        return tf.sparse.reshape(tf.sparse.reorder(flat), shape)
    values = values if feed.dtype == "string" else values.astype(feed.dtype, copy=False)
    return tf.constant(dense(values).reshape(shape), feed.dtype)
