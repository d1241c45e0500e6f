"""Predictions of any Keras model, by calling it on a block of rows."""

from collections.abc import Callable, Mapping
from functools import partial
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from pmmlfi.arrays import Floats
from pmmlfi.errors import DataError, listing
from pmmlfi.rankers.backend import keras, tf
from pmmlfi.rankers.columns import Columns
from pmmlfi.rankers.formulas import Matrix
from pmmlfi.rankers.inputs import Input, Network, input_structure, input_tensors, route_columns


class Forward:
    """A network's forward pass outside training, traced once and always on its current weights."""

    def __init__(self, network: Network, columns: Columns) -> None:
        self.network = network
        self.inputs = route_columns(network, columns)
        for entry in self.inputs:
            if entry.dtype != "string":
                columns.require_numbers(entry.columns)
        self._traced = tf.function(self._call, reduce_retracing=True)
        shapes = [tensor.shape[1:] for tensor in getattr(network, "outputs", None) or []]
        if not shapes or any(None in shape for shape in shapes):
            shapes = [output.shape[1:] for output in self._outputs(columns.matrix[:2])]
        self.widths = [prod(shape) for shape in shapes]

    def __call__(self, block: Matrix) -> Floats:
        """[rows, outputs], with several outputs side by side."""
        return np.hstack([output.reshape(block.shape[0], -1) for output in self._outputs(block)])

    def _outputs(self, block: Matrix) -> list[Floats]:
        try:
            outputs = self._traced([_tensor(block, entry) for entry in self.inputs])
        except (ValueError, TypeError, tf.errors.OpError) as error:
            cause = keras_cause(error)
            raise DataError(f"The network {self.network.name!r} cannot be run on x: {cause}") from error
        return [output.numpy().astype(np.float64) for output in outputs]

    def _call(self, tensors: list[Any]) -> Any:
        if input_tensors(self.network):
            fed = keras.tree.pack_sequence_as(input_structure(self.network), tensors)
        else:
            fed = tensors[0]
        return keras.tree.flatten(self.network(fed, training=False))


def keras_cause(error: Exception) -> str:
    """The line that says what went wrong, out of a message that holds a traceback and the arguments."""
    lines = str(error).split("Arguments received")[0].replace("\x1b[1m", "").replace("\x1b[0m", "")
    return lines.strip().rpartition("\n")[2].strip()[:300]


def in_output_order(network: Network, per_output: Any) -> Any:
    """Targets or losses that are keyed by output name, as a list in the order of the outputs."""
    if not isinstance(per_output, Mapping | pd.DataFrame):
        return per_output
    names = _output_names(network)
    if names and all(name in per_output for name in names):
        return [per_output[name] for name in names]
    if isinstance(per_output, pd.DataFrame):
        return per_output
    if len(names) > 1:
        raise DataError(f"The network's outputs are {listing(names)}, not {listing(per_output)}.")
    # Keras orders a subclassed model's dict of outputs by key.
    return [per_output[name] for name in sorted(per_output)]


def probability_link(network: Network, widths: list[int]) -> Callable[[Floats], Floats]:
    """A function that turns the outputs compiled with `from_logits` into probabilities, in place.

    The squared error between a logit and a 0 or 1 would count a confident right answer as a miss.
    """
    losses = getattr(network, "loss", None)
    if isinstance(losses, Mapping) and (names := _output_names(network)):
        losses = [losses.get(name) for name in names]
    losses = keras.tree.flatten(losses)
    links = []
    for end, width, loss in zip(np.cumsum(widths), widths, losses * len(widths), strict=False):
        # Some losses keep the setting only in their config.
        if isinstance(loss, keras.Loss) and loss.get_config().get("from_logits"):
            is_binary = width == 1 or type(loss).__name__.startswith("Binary")
            links.append(
                (slice(end - width, end), special.expit if is_binary else partial(special.softmax, axis=1))
            )

    def link(outputs: Floats) -> Floats:
        for span, to_probabilities in links:
            outputs[:, span] = to_probabilities(outputs[:, span])
        return outputs

    return link


def _output_names(network: Network) -> list[str]:
    if not getattr(network, "output_names", None):
        return []
    if isinstance(network.output, dict):
        keys = {id(tensor): key for key, tensor in network.output.items()}
        return [keys.get(id(tensor), "") for tensor in network.outputs]
    return list(network.output_names)


def _tensor(block: Matrix, entry: Input) -> Any:
    takes_all = np.array_equal(entry.columns, np.arange(block.shape[1]))
    values = block if takes_all else block[:, entry.columns]
    shape = (block.shape[0], *entry.row_shape)
    if entry.sparse:
        cells = sparse.coo_array(values, dtype=entry.dtype)
        flat = tf.SparseTensor(np.column_stack(cells.coords), cells.data, cells.shape)
        return tf.sparse.reshape(tf.sparse.reorder(flat), shape)
    values = values.astype(str if entry.dtype == "string" else entry.dtype, copy=False)
    return tf.constant((values.toarray() if sparse.issparse(values) else values).reshape(shape))
