"""Which columns go to which input of a Keras model."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, TypeAlias

import numpy as np

from pmmlfi.arrays import Ints
from pmmlfi.errors import DataError, UnsupportedError, listing
from pmmlfi.files import FilePath
from pmmlfi.networks.backend import keras
from pmmlfi.networks.columns import Columns, Names, flat_names, numbered
from pmmlfi.tables.names import read_names

# A Keras model. Keras has no type stubs.
Network: TypeAlias = Any

GENERATED_NAME = re.compile(r"(input|input_layer|keras_tensor)(_\d+)*(CLONE)?")


@dataclass(frozen=True)
class Feed:
    """The columns that one input takes, in its order."""

    columns: Ints
    row_shape: tuple[int, ...]
    dtype: str
    sparse: bool = False
    key: str | None = None  # for a subclassed model that is called with a dict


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
    return network.inputs[0] if isinstance(network, keras.Sequential) else network.input


def input_keys(network: Network) -> list[str]:
    """Each input's key in the network's dict, or else its name."""
    structure = input_structure(network)
    keys = {id(tensor): key for key, tensor in structure.items()} if isinstance(structure, dict) else {}
    return [keys.get(id(tensor), tensor.name) for tensor in input_tensors(network)]


def input_sizes(network: Network) -> dict[str, int]:
    """How many columns each input takes. Empty unless the network declares the size of them all."""
    shapes = [tensor.shape[1:] for tensor in input_tensors(network)]
    if not shapes or any(None in shape for shape in shapes):
        return {}
    return dict(zip(input_keys(network), map(prod, shapes), strict=True))


def _fixed_sizes(network: Network) -> dict[str, int]:
    if not (sizes := input_sizes(network)):
        raise UnsupportedError(f"The inputs of the network {network.name!r} have no fixed size.")
    return sizes


def input_names(network: Network) -> list[str] | None:
    """The name of each column, if the network takes one named input per column; otherwise None."""
    sizes = input_sizes(network)
    is_named = all(size == 1 and not GENERATED_NAME.fullmatch(key) for key, size in sizes.items())
    return list(sizes) if sizes and is_named else None


def name_columns(network: Network, names: Names | None) -> tuple[list[str], list[Feed]]:
    """The names of a network's columns, and their feeds. By default they are `age`, `numbers_1` or `x1`."""
    sizes = _fixed_sizes(network)
    if names is not None and not isinstance(names, Mapping):
        listed = flat_names(names)
        _check_width(network, len(listed), "`names=`")
        return listed, _feeds(network, _by_name_then_order(network, listed))
    given = dict(names or {})
    if unknown := [key for key in given if key not in sizes]:
        raise DataError(f"The network has no input {listing(unknown)}. Its inputs are {listing(sizes)}.")
    listed = []
    for key, size in sizes.items():
        if key in given:
            own = flat_names({key: given[key]})
        elif GENERATED_NAME.fullmatch(key) or (len(sizes) == 1 and size > 1):
            own = [f"x{len(listed) + number + 1}" for number in range(size)]
        else:
            own = numbered(key, size)
        if len(own) != size:
            raise DataError(f"The input {key!r} takes {size} columns, and `names=` has {len(own)} for it.")
        listed += own
    return flat_names(listed), _feeds(network, _in_order(np.arange(len(listed)), sizes))


def names_from(network: Network, source: FilePath | Iterable[str]) -> Names:
    """The names in a file or a list. If all are like `numbers:age`, they go by input."""
    if isinstance(source, Mapping):
        return source
    sizes = input_sizes(network)
    names = [each.name for each in read_names(source, sum(sizes.values()) or None)]
    pairs = [name.partition(":") for name in names]
    if not all(key in sizes and column for key, _, column in pairs):
        return names
    return {key: [column for own, _, column in pairs if own == key] for key, _, _ in pairs}


def route_columns(network: Network, columns: Columns) -> list[Feed]:
    """Deal the columns to the inputs: by name where both have names, and otherwise in order."""
    tensors, width = input_tensors(network), len(columns.names)
    if len(tensors) < 2 and not input_sizes(network):
        if tensors:
            return [Feed(np.arange(width), columns.row_shape, tensors[0].dtype, tensors[0].sparse)]
        return _undeclared_feeds(network, columns)
    sizes = _fixed_sizes(network)
    if columns.by_key and sizes.keys() <= columns.by_key.keys():
        for key, size in sizes.items():
            if len(columns.by_key[key]) != size:
                raise DataError(f"The input {key!r} takes {size} columns, not {len(columns.by_key[key])}.")
        _check_width(network, width, "x")
        return _feeds(network, columns.by_key)
    unmatched = [key for key in sizes if key not in columns.by_key]
    if columns.key_shapes and len(unmatched) > 1:
        raise DataError(f"x has no key for the network's inputs {listing(unmatched)}.")
    is_named = columns.names.inferred_type == "string"
    absent = [name for name in input_names(network) or () if name not in columns.names]
    if is_named and absent and width > 1:
        raise DataError(f"x has no column for the network's inputs {listing(absent)}.")
    _check_width(network, width, "x")
    return _feeds(network, _by_name_then_order(network, columns.names.tolist()))


def _undeclared_feeds(network: Network, columns: Columns) -> list[Feed]:
    """A subclassed model is given x in the form that it came in."""

    def feed(positions: Ints, shape: tuple[int, ...], key: str | None) -> Feed:
        return Feed(
            positions, shape, "string" if columns.is_text[positions].all() else network.input_dtype, key=key
        )

    by_key = [feed(columns.by_key[key], shape, key) for key, shape in columns.key_shapes.items()]
    return by_key or [feed(np.arange(len(columns.names)), columns.row_shape, None)]


def _check_width(network: Network, width: int, source: str) -> None:
    sizes = input_sizes(network)
    if width != sum(sizes.values()):
        hint = " Put the columns of all its inputs side by side." if len(sizes) > 1 else ""
        raise DataError(f"The network takes {sum(sizes.values())} columns, and {source} has {width}.{hint}")


def _by_name_then_order(network: Network, names: Sequence[object]) -> dict[str, Ints]:
    sizes = input_sizes(network)
    position = {name: at for at, name in enumerate(names)}
    dealt: dict[str, Ints] = {}
    for key, size in sizes.items():
        if len(sizes) > 1 and all(name in position for name in numbered(key, size)):
            dealt[key] = np.array([position[name] for name in numbered(key, size)])
    left = {key: size for key, size in sizes.items() if key not in dealt}
    # Keras sorts a dict's inputs by key, which is seldom the order that their author had in mind.
    if len(left) > 1 and isinstance(input_structure(network), dict):
        raise DataError(
            f"The network takes a dict, whose inputs have no order, and no column is named after "
            f"{listing(left)}. Say which columns each input takes, with `names=`."
        )
    taken = [at for positions in dealt.values() for at in positions]
    return dealt | _in_order(np.delete(np.arange(len(names)), taken), left)


def _in_order(positions: Ints, sizes: Mapping[str, int]) -> dict[str, Ints]:
    return dict(zip(sizes, np.split(positions, np.cumsum(list(sizes.values()), dtype=int)), strict=False))


def _feeds(network: Network, dealt: Mapping[str, Ints]) -> list[Feed]:
    return [
        Feed(dealt[key], tuple(tensor.shape[1:]), tensor.dtype, tensor.sparse)
        for key, tensor in zip(input_sizes(network), input_tensors(network), strict=True)
    ]
