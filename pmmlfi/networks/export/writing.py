"""From a Keras network to the bytes of a PMML file that has been checked against it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pmmlfi.arrays import Floats
from pmmlfi.errors import DataError, UnsupportedError
from pmmlfi.networks.columns import Names, read_columns
from pmmlfi.networks.encoding import TableEncoding
from pmmlfi.networks.export.checking import verified
from pmmlfi.networks.export.head import read_head
from pmmlfi.networks.export.markup import Blueprint, write_document
from pmmlfi.networks.export.wiring import wire
from pmmlfi.networks.features import FeatureSpace, InputField
from pmmlfi.networks.forward import Forward
from pmmlfi.networks.graph import trace
from pmmlfi.networks.inputs import Feed, Network, name_columns
from pmmlfi.networks.matrices import dense
from pmmlfi.networks.preprocessing import Preprocessing, View, read_preprocessing


@dataclass(frozen=True)
class Exportable:
    """A network, with how a table's fields reach it."""

    network: Network
    fields: Sequence[InputField]
    front: Preprocessing
    run: Callable[[pd.DataFrame], Floats]  # Keras's own outputs on rows of the fields


def read_network(network: Network, names: Names | None) -> Exportable:
    if trace(network).is_hidden:
        raise UnsupportedError(
            f"The network {network.name!r} is subclassed, so its own code decides what it computes. "
            "Only Sequential and functional models can be written as PMML."
        )
    columns, feeds = name_columns(network, names)
    front = read_preprocessing(network, feeds)
    types = {int(at): _data_type(feed, at, front.space) for feed in feeds for at in feed.columns}

    def run(rows: pd.DataFrame) -> Floats:
        table = read_columns(rows)
        return Forward(network, table, feeds)(table.matrix)

    fields = [InputField(name, types[at]) for at, name in enumerate(columns)]
    return Exportable(network, fields, front, run)


def behind_encoding(network: Network, encoding: TableEncoding) -> Exportable:
    """A network that was trained on an encoded table, with the encoding in front of it."""
    graph, view = trace(network), View.of(encoding.features, encoding.scale, encoding.shift)
    front = Preprocessing(graph, encoding.space, {0: view}, graph.calls)

    def run(rows: pd.DataFrame) -> Floats:
        return np.asarray(network(dense(encoding.apply(rows)))).astype(np.float64)

    return Exportable(network, encoding.fields, front, run)


def write_network(source: Exportable, target: str | Sequence[str], classes: Iterable[object] | None) -> bytes:
    wired = wire(source.front)
    head = read_head(source.network, wired.activation, target, classes)
    outputs = head.attach(wired.circuit, wired.outputs)
    numbers = [part for each in wired.circuit.layers for part in (each.sums.weights.data, each.sums.bias)]
    if not all(np.isfinite(part).all() for part in [*numbers, np.array(list(wired.circuit.inputs))]):
        raise DataError(f"The network {source.network.name!r} has weights that are NaN or infinite.")
    space = source.front.space
    blueprint = Blueprint(source.network.name, source.fields, space, wired.circuit, head, outputs.sources)
    return verified(write_document(blueprint), blueprint, source.run)


def _data_type(feed: Feed, column: int, space: FeatureSpace) -> str:
    if feed.dtype == "string":
        return "string"
    if "int" in feed.dtype or space.encoders_of(column):
        return "integer"
    # `float` makes an evaluator round the value as Keras does, which matters for a year or a timestamp.
    return {"bool": "boolean", "float64": "double"}.get(feed.dtype, "float")
