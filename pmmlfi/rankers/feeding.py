"""Which of a table's columns a Keras network takes, by name."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from pmmlfi.arrays import Ints
from pmmlfi.errors import DataError, listing
from pmmlfi.importance.study import Study
from pmmlfi.networks.columns import Names, flat_names, is_number, read_columns
from pmmlfi.networks.examples import Examples
from pmmlfi.networks.inputs import Feed, Network, input_names, input_sizes, name_columns, names_from
from pmmlfi.networks.loading import opened
from pmmlfi.networks.outputs import gives_classes
from pmmlfi.networks.sample import NetworkSample
from pmmlfi.rankers.labelled import LabelledTable


@dataclass(frozen=True, eq=False)
class TableFeeder:
    network: Network
    label: str
    table: LabelledTable
    classes: Sequence[Any] | None  # in the order of the output units, if the user says
    names: Names | None  # None where the network's own names serve
    is_order_assumed: bool  # nobody names the columns, so they are the table's, in its order
    columns: list[str]
    feeds: list[Feed] | None  # None for a model that does not declare its inputs

    @staticmethod
    def of(study: Study, table: LabelledTable, classes: Sequence[Any] | None) -> TableFeeder:
        network, label = opened(study.network)
        defaults = name_columns(network, None)[0] if input_sizes(network) else []
        are_known = input_names(network) or (defaults and None not in map(table.table.find, defaults))
        names = None if table.names is None else names_from(network, table.names)
        if is_order_assumed := names is None and not are_known:
            names = table.others
            if defaults and len(defaults) != len(names):
                raise DataError(
                    f"{label}: takes {len(defaults)} columns, but there are {len(names)}: {listing(names)}. "
                    "Name the network's columns, in its order, with `names=`."
                )
        columns, feeds = name_columns(network, names) if defaults else (flat_names(names or ()), None)
        return TableFeeder(network, label, table, classes, names, is_order_assumed, columns, feeds)

    def column(self, position: int) -> pd.Series[Any]:
        takes_text = any(feed.dtype == "string" and position in feed.columns for feed in self.feeds or ())
        return (self.table.texts if takes_text else self.table.typed)(self.columns[position])

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame({name: self.column(position) for position, name in enumerate(self.columns)})

    def sample(self, frame: pd.DataFrame) -> tuple[NetworkSample, Ints]:
        """The network on these columns, and which of the table's rows it has."""
        y = self.table.y
        rows = self.table.filled_rows(frame if y is None else pd.concat([frame, y], axis=1))
        labels = None if y is None else self._as_target(y.iloc[rows])
        examples = Examples(read_columns(frame.iloc[rows]), labels, self.table.weights(rows))
        sample = replace(NetworkSample.of(self.network, examples, self.feeds), label=self.label)
        if labels is None:
            return sample, rows
        classes = labels.cat.categories.tolist() if labels.dtype == "category" else []
        if len(classes) == max(sum(sample.forward.widths), 2):
            sample = replace(sample, classes=classes)
        return sample, rows[labels.notna().to_numpy()]

    def _as_target(self, values: pd.Series[Any]) -> pd.Series[Any]:
        """Numbers as they are, and classes as categories."""
        are_whole = is_number(values.dtype) and bool((values.dropna().astype(float) % 1 == 0).all())
        labels = values.astype("Int64") if are_whole and values.dtype.kind == "f" else values
        if self.classes is None:
            are_classes = not is_number(values.dtype) or (are_whole and gives_classes(self.network))
            return labels.astype("category") if are_classes else values
        if not self.classes:
            return values
        spelled, own = labels.astype("string"), list(map(str, self.classes))
        if unknown := sorted(set(spelled.dropna()) - set(own)):
            raise DataError(
                f"The target {values.name!r} has {listing(unknown)}, and the classes are {listing(own)}."
            )
        return spelled.astype(pd.CategoricalDtype(own))
