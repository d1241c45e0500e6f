"""Which columns of x go to which input of a Keras model."""

import re
from dataclasses import dataclass
from math import prod
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pmmlfi.arrays import Ints
from pmmlfi.errors import DataError, UnsupportedError, listing
from pmmlfi.rankers.backend import keras
from pmmlfi.rankers.columns import Columns

# A Keras model. Keras has no type stubs.
Network: TypeAlias = Any

GENERATED_NAME = re.compile(r"(input|input_layer|keras_tensor)(_\d+)*(CLONE)?")


@dataclass(frozen=True)
class Input:
    columns: Ints  # of x, in the order that the input takes them
    row_shape: tuple[int, ...]
    dtype: str
    sparse: bool = False


def column_count(inputs: list[Input]) -> int:
    return sum(len(entry.columns) for entry in inputs)


def check_network(network: Network) -> None:
    if not isinstance(network, keras.Model):
        raise DataError(
            f"The network must be a Keras model, not {type(network).__name__}. "
            "For a .keras file, use rankers.load_network."
        )
    # Calling an unbuilt model would give it random weights, and rank those.
    if not network.built:
        raise DataError(f"The network {network.name!r} has no weights yet: train or load it first.")


def input_tensors(network: Network) -> list[Any]:
    """The symbolic inputs; a subclassed model has none."""
    return list(getattr(network, "inputs", None) or [])


def input_structure(network: Network) -> Any:
    """The symbolic inputs in the list or dict that the network is called with."""
    tensors = input_tensors(network)
    return tensors[0] if isinstance(network, keras.Sequential) else network.input


def input_names(network: Network) -> list[str] | None:
    """The name of each column, if the network takes one named input per column; otherwise None."""
    tensors = input_tensors(network)
    if not tensors or any(set(tensor.shape[1:]) - {1} for tensor in tensors):
        return None
    structure = input_structure(network)
    keys = {id(tensor): key for key, tensor in structure.items()} if isinstance(structure, dict) else {}
    names = [keys.get(id(tensor), tensor.name) for tensor in tensors]
    return None if any(GENERATED_NAME.fullmatch(name) for name in names) else names


def route_columns(network: Network, columns: Columns | None) -> list[Input]:
    """Deal the columns to the inputs: by name where both have names, and otherwise in order."""
    tensors = input_tensors(network)
    shapes = [tuple(tensor.shape[1:]) for tensor in tensors]
    if not shapes or any(None in shape for shape in shapes):
        if columns is None or len(shapes) > 1:
            raise UnsupportedError(f"The inputs of the network {network.name!r} have no fixed size.")
        shapes = [columns.row_shape]
    ends = np.cumsum([prod(shape) for shape in shapes])
    order = np.arange(ends[-1]) if columns is None else _column_order(network, columns, ends[-1])
    if not tensors:
        is_text = columns is not None and columns.is_text.all()
        return [Input(order, shapes[0], "string" if is_text else network.input_dtype)]
    return [
        Input(positions, shape, tensor.dtype, tensor.sparse)
        for positions, shape, tensor in zip(np.split(order, ends[:-1]), shapes, tensors, strict=True)
    ]


def _column_order(network: Network, columns: Columns, width: int) -> Ints:
    if len(columns.names) != width:
        hint = " Put the columns of all its inputs side by side." if len(input_tensors(network)) > 1 else ""
        raise DataError(f"The network takes {width} columns, and x has {len(columns.names)}.{hint}")
    names = input_names(network)
    if names is None or width == 1 or columns.names.inferred_type != "string":
        return np.arange(width)
    if absent := [name for name in names if name not in columns.names]:
        raise DataError(f"x has no column for the network's inputs {listing(absent)}.")
    return np.asarray(columns.names.get_indexer_for(pd.Index(names)))
