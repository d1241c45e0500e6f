"""A table with no model. The paper's network is trained on it, and written as PMML to be ranked."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pmmlfi.arrays import Floats
from pmmlfi.document.provenance import Measure
from pmmlfi.errors import DataError, listing, note
from pmmlfi.importance.measurement import Measurement
from pmmlfi.importance.study import Study
from pmmlfi.networks.columns import is_number
from pmmlfi.networks.encoding import TableEncoding, find_encoding, is_free_text, names_rows
from pmmlfi.networks.matrices import Matrix
from pmmlfi.networks.targets import read_truth
from pmmlfi.rankers.formulas import absolute_correlations, normalised
from pmmlfi.rankers.labelled import LabelledTable


@dataclass(frozen=True)
class TrainedTable:
    content: bytes  # the network's PMML
    target: str
    fidelity: float  # R² on the held-out rows
    has_skill: bool

    @property
    def remark(self) -> str:
        found = f"The network was trained on the table, with R² = {self.fidelity:.3f} on held-out rows."
        return found if self.has_skill else f"{found} That is no better than chance, so its ranking is noise."


@dataclass(frozen=True)
class _Encoded:
    table: LabelledTable
    y: "pd.Series[Any]"
    encoding: TableEncoding
    x: Matrix
    truth: Floats
    weights: Floats


def table_correlations(study: Study) -> Measurement:
    """The one ranker that needs no network."""
    rows = _encode(study)
    names, sources = rows.encoding.names, rows.encoding.sources
    shares = normalised(absolute_correlations(rows.x, rows.truth, rows.weights))
    return Measurement(
        list(map(Measure, names, shares.tolist())),
        "feature",
        {name: [source] for name, source in zip(names, sources, strict=True)},
        {**rows.table.details(len(rows.truth)), "exact": True},
    )


def train_on_table(study: Study, seed: int) -> TrainedTable:
    rows = _encode(study)
    from pmmlfi.networks.export.writing import behind_encoding, write_network
    from pmmlfi.networks.training import train_network

    trained = train_network(rows.x, rows.truth, seed=seed, weights=rows.weights, progress=study.pace.progress)
    y, target = rows.y.dropna().infer_objects(), str(rows.y.name)
    classes = None if is_number(y.dtype) and y.dtype.kind != "b" else pd.Categorical(y).categories.tolist()
    content = write_network(behind_encoding(trained.network, rows.encoding), target, classes)
    return TrainedTable(content, target, trained.fidelity, trained.has_skill)


def _encode(study: Study) -> _Encoded:
    table = LabelledTable.of(study, needs_target=True)
    if table.y is None:
        raise DataError("A table with no model has no predictions of its own. Name a column with `target=`.")
    frame = pd.DataFrame({name: table.typed(name) for name in table.others}, index=table.y.index)
    filled = table.filled_rows(pd.concat([frame, table.y], axis=1))
    y = table.y.iloc[filled]
    truth, known = read_truth(y, len(filled))
    frame = frame.iloc[filled[known]]
    if skipped := [
        name for name in table.others if names_rows(name, frame[name]) and not is_free_text(frame[name])
    ]:
        note(f"Left out {listing(skipped)}: most values differ, as in an identifier.")
    if len(skipped) == len(frame.columns):
        raise DataError("The table has no column to rank besides the target and identifiers.")
    encoding, weights = find_encoding(frame.drop(columns=skipped)), table.weights(filled[known])
    return _Encoded(
        table, y, encoding, encoding.apply(frame), truth, np.ones(len(truth)) if weights is None else weights
    )


def rank_network(method: str, study: Study, repeats: int, seed: int) -> Measurement:
    from dataclasses import replace

    from pmmlfi.importance.groups import grouped_inputs
    from pmmlfi.methods.permutation import Permutation
    from pmmlfi.rankers.subjects import shuffleable

    found = shuffleable(study, False, seed)
    measured = Permutation(repeats=repeats, seed=seed)._measure_groups(
        study, found.model, grouped_inputs(study.label, found.model.fields_of, {})
    )
    return replace(measured, fit=found.fit).with_details(found.details)
