"""A table with no model. The paper's network is trained on it, and written as PMML to be ranked."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pmmlfi.arrays import Floats, Ints
from pmmlfi.document.pmml import PmmlFile
from pmmlfi.document.provenance import Measure
from pmmlfi.errors import DataError, collected_notes, listing, note
from pmmlfi.importance.measurement import Measurement
from pmmlfi.importance.study import Study
from pmmlfi.lineage.scope import Scope
from pmmlfi.networks.columns import is_number
from pmmlfi.networks.encoding import find_encoding, is_free_text, names_rows
from pmmlfi.networks.export.elements import named_bytes
from pmmlfi.networks.matrices import Matrix
from pmmlfi.networks.targets import read_truth
from pmmlfi.rankers.formulas import absolute_correlations, normalised
from pmmlfi.rankers.held_out import held_out_record
from pmmlfi.rankers.labelled import LabelledTable

TRAINED_NETWORK = "The trained network"
MOST_TRAINED_TERMS = 2000  # of one column
# The expected part of the chosen terms that only seem to go with the target.
FALSE_TERMS = 0.1


@dataclass(frozen=True)
class TrainedTable:
    content: bytes  # the network's PMML
    original: Study
    fidelity: float  # R² on the held-out rows
    has_skill: bool

    @property
    def remark(self) -> str:
        found = f"The network was trained on the table, with R² = {self.fidelity:.3f} on held-out rows."
        return found if self.has_skill else f"{found} That is no better than chance, so its ranking is noise."

    def if_it_has_skill(self) -> "TrainedTable":
        """For a use that noise would mislead. A note gives the remark."""
        if not self.has_skill:
            raise DataError(self.remark)
        note(self.remark)
        return self

    @cached_property
    def study(self) -> Study:
        """The study of the network's PMML, on the same table."""
        return _study_of(self.content, self.original)

    def described(self, measurement: Measurement) -> Measurement:
        """A measurement of `study`, with what a reader must know of the training."""
        fit = measurement.fit or self.study.fit
        if fit and not self.has_skill:
            fit = fit._replace(has_skill=False)
        return replace(measurement, fit=fit).with_details({"fidelity": self.fidelity, "assumed": self.remark})


@dataclass(frozen=True)
class _Rows:
    """Those that have a target, without the identifiers."""

    table: LabelledTable
    frame: pd.DataFrame  # its index has their numbers in the table
    y: "pd.Series[Any]"
    truth: Floats
    weights: Floats


def table_correlations(study: Study) -> Measurement:
    """The one ranker that needs no network."""
    rows = _read(study)
    encoding = find_encoding(rows.frame)
    shares = normalised(absolute_correlations(encoding.apply(rows.frame), rows.truth, rows.weights))
    return Measurement(
        list(map(Measure, encoding.names, shares.tolist())),
        "feature",
        {name: [source] for name, source in zip(encoding.names, encoding.sources, strict=True)},
        {**rows.table.details(len(rows.truth)), "exact": True},
    )


def train_on_table(study: Study, seed: int) -> TrainedTable:
    rows = _read(study, is_for_training=True)
    from pmmlfi.networks.export.markup import appended
    from pmmlfi.networks.export.writing import behind_encoding, write_network
    from pmmlfi.networks.training import split_rows, train_network

    held_out, training = split_rows(len(rows.truth), seed)
    encoding = find_encoding(
        rows.frame, lambda x: _telling_terms(x[training], rows.truth[training], rows.weights[training])
    )
    y, target = rows.y.infer_objects(), str(rows.y.name)
    are_classes = not is_number(y.dtype) or set(y) == {0, 1}
    classes = pd.Categorical(y).categories.tolist() if are_classes else None
    trained = train_network(
        encoding.apply(rows.frame),
        rows.truth,
        seed=seed,
        weights=rows.weights,
        are_classes=are_classes,
        progress=study.pace.part(0, 2).progress,
    )
    content = write_network(behind_encoding(trained.network, encoding), target, classes)
    original = replace(study, data=rows.table.table, target=target)
    record = held_out_record(_study_of(content, original), rows.frame.index.to_numpy()[held_out])
    return TrainedTable(appended(content, record), original, trained.fidelity, trained.has_skill)


def _study_of(content: bytes, original: Study) -> Study:
    scope = Scope(PmmlFile(named_bytes(content, TRAINED_NETWORK)).model)
    return Study(scope, original.data, original.target, original.weights, pace=original.pace.part(1, 2))


def _telling_terms(x: Matrix, truth: Floats, weights: Floats) -> Ints:
    """The terms that go with the target more than chance would have it.

    Given all of them, a network learns its rows by heart, and a column of meaningless text looks important.
    """
    correlations = np.max([absolute_correlations(x, each[:, None], weights) for each in truth.T], axis=0)
    effective_rows = weights.sum() ** 2 / (weights @ weights)
    chances = 2 * truth.shape[1] * special.ndtr(-correlations * np.sqrt(effective_rows))
    # Benjamini and Hochberg's rule.
    order = np.argsort(chances, kind="stable")[:MOST_TRAINED_TERMS]
    passed = np.flatnonzero(chances[order] <= FALSE_TERMS * np.arange(1, len(order) + 1) / len(chances))
    return order[: passed.max(initial=-1) + 1]


def _read(study: Study, *, is_for_training: bool = False) -> _Rows:
    table = LabelledTable.of(study, needs_target=True)
    if table.y is None:
        raise DataError("A table with no model has no predictions of its own. Name a column with `target=`.")
    frame = pd.DataFrame({name: table.typed(name) for name in table.others}, index=table.y.index)
    filled = table.filled_rows(pd.concat([frame, table.y], axis=1))
    # The study of the trained network has its own note on rows with no target.
    with collected_notes() if is_for_training else nullcontext():
        truth, known = read_truth(table.y.iloc[filled], len(filled))
    frame, y = frame.iloc[filled[known]], table.y.iloc[filled[known]]
    mostly_differ = [name for name in table.others if names_rows(name, frame[name])]
    if skipped := [name for name in mostly_differ if not is_free_text(frame[name])]:
        note(f"Left out {listing(skipped)}: most values differ, as in an identifier.")
    if len(skipped) == len(frame.columns):
        raise DataError("The table has no column to rank besides the target and identifiers.")
    weights = table.weights(filled[known])
    return _Rows(
        table, frame.drop(columns=skipped), y, truth, np.ones(len(y)) if weights is None else weights
    )
