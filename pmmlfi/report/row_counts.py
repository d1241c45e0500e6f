"""Which of a table's rows a page rests on, and why it leaves the others out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Ints
from pmmlfi.importance.sample import Sample
from pmmlfi.scoring import faults
from pmmlfi.tables.table import Table

_MOST_PLACES = 500


class LeftOut(NamedTuple):
    reason: str
    rows: int
    places: str


class RowCounts(NamedTuple):
    used: int
    left_out: Sequence[LeftOut]  # the commonest reason first
    data_hash: str

    @property
    def total(self) -> int:
        return self.used + sum(each.rows for each in self.left_out)

    @staticmethod
    def of(sample: Sample) -> "RowCounts":
        dataset, records = sample.dataset, sample.dataset.records
        is_left_out = ~np.isin(records, sample.rows.selected) & ~dataset.is_blank[records]
        rows, causes = records[is_left_out], sample.table.failures[is_left_out]
        lacks_target = np.isnan(sample.target.values[rows]) if sample.target else False
        causes = np.where(causes > 0, causes, np.where(lacks_target, faults.NO_TARGET, faults.NO_WEIGHT))
        groups = {dataset.program.causes[each]: rows[causes == each] for each in np.unique(causes).tolist()}
        left_out = [LeftOut(reason, len(own), _places(dataset.table, own)) for reason, own in groups.items()]
        return RowCounts(len(sample), sorted(left_out, key=lambda each: -each.rows), sample.data_hash)


def _places(table: Table, rows: Ints) -> str:
    """Such as "line 4, 9, 12". What a place starts with is repeated only where it changes, as a file does."""
    places, previous = [], ""
    for row in rows[:_MOST_PLACES].tolist():
        start, _, position = table.where(row).rpartition(" ")
        places.append(position if start == previous else f"{start} {position}")
        previous = start
    more = f" and {len(rows) - _MOST_PLACES:,} more" if len(rows) > _MOST_PLACES else ""
    return ", ".join(places) + more
