"""Keras networks as PMML documents."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pmmlfi.api import Document
from pmmlfi.errors import collected_notes, note
from pmmlfi.files import FilePath
from pmmlfi.importance.pace import Pace
from pmmlfi.importance.study import Study
from pmmlfi.methods.permutation import Permutation
from pmmlfi.networks.export.elements import named_bytes
from pmmlfi.rankers.on_tables import TRAINED_NETWORK, train_on_table
from pmmlfi.tables.reading import read_table
from pmmlfi.tables.source import Data, DataSource


def from_keras(
    network: Any,
    names: Iterable[str] | Mapping[str, str | Sequence[str]] | FilePath | None = None,
    target: str | Sequence[str] = "y",
    classes: Iterable[object] | None = None,
) -> Document:
    """Write a Keras model, or the one in a `.keras` file, as a PMML 4.4 NeuralNetwork.

    `names` are those of the network's columns: a list in its order, a dict with a list for each input, or
    a file of them. An input that takes one column needs none if it has a name itself. `target` names
    the prediction, or each of several. `classes` are in the order of the output units; a single unit is the
    second of two. With `classes=[]` the network predicts numbers, as a sigmoid fitted to fractions does.

    The document is scored on made-up rows, and returned only if it agrees with the network. Some of those
    rows are its ModelVerification. A layer that PMML cannot express raises `UnsupportedError`.
    """
    from pmmlfi.networks.export.writing import read_network, write_network
    from pmmlfi.networks.inputs import names_from
    from pmmlfi.networks.loading import opened

    model, label = opened(network)
    if isinstance(names, os.PathLike) or (isinstance(names, str) and Path(names).is_file()):
        names = names_from(model, names)
    return Document(named_bytes(write_network(read_network(model, names), target, classes), label))


def export_annotated(study: Study, classes: Sequence[object] | None, seed: int) -> Document:
    """The study's network as PMML, with its permutation importances on the study's rows."""
    from pmmlfi.rankers.on_keras import feed_network

    assert study.data is not None
    table = read_table(study.data)
    target = study.target or "y"
    column = target if study.target is None and table.find(target) is not None else study.target
    with collected_notes() as notes:
        fed = feed_network(replace(study, target=column), needs_target=False, classes=classes)
    # The file has rules of its own for gaps in the rows, and gives its own notes on them.
    for message in notes:
        if message.startswith(fed.sample.label):
            note(message)
    sample = fed.sample
    if classes is None and sample.truth is not None:
        are_numbers = ((sample.truth != 0) & (sample.truth != 1)).any()
        classes = [] if are_numbers else sample.classes or None
    document = from_keras(sample.forward.network, fed.names, target, classes)
    written = Study(document.scope, table, column, study.weights, pace=study.pace)
    document.annotate(Permutation(seed=seed).rank(written))
    return document


def from_table(
    data: Data,
    target: str,
    *,
    weights: str | None = None,
    seed: int = 0,
    progress: Callable[[float], None] | None = None,
) -> Document:
    """Train the paper's network to predict a table's `target` from its other columns, and give it as PMML.

    It is the network that `measure(None, data, target=...)` ranks. Categories are one-hot, free text is
    n-grams, and identifiers are left out. A network that does no better than chance on held-out rows is
    refused.
    """
    study = Study(None, DataSource.of(data), target, weights, pace=Pace(None, progress))
    return Document(named_bytes(train_on_table(study, seed).if_it_has_skill().content, TRAINED_NETWORK))
