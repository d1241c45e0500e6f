"""Cutting a study's rows by the values of a column."""

import numpy as np
import pandas as pd

from pmmlfi.errors import DataError, listing, note
from pmmlfi.importance.study import Study
from pmmlfi.tables.frames import typed_column

MOST_SLICES, FEWEST_ROWS = 100, 20
MISSING = "(missing)"


def slices_of(study: Study, column: str) -> dict[str, Study]:
    """By each value, in their order. Those with too few rows are left out, and a note names them."""
    dataset = study.dataset
    table, records = dataset.table, dataset.records if study.rows is None else study.rows
    codes, values = pd.factorize(
        pd.Series(typed_column(table, table.require(column))).iloc[records], sort=True
    )
    if len(values) > MOST_SLICES:
        raise DataError(
            f"{table.name}: {column!r} has {len(values):,} different values, and at most {MOST_SLICES} "
            "slices are ranked. Give a column of bands."
        )
    names = dict(enumerate(map(_spelled, values))) | {-1: MISSING}
    rows = {name: records[codes == code] for code, name in names.items() if (codes == code).any()}
    if small := [name for name, own in rows.items() if len(own) < FEWEST_ROWS]:
        if len(small) == len(rows):
            raise DataError(
                f"{table.name}: no value of {column!r} has the {FEWEST_ROWS} rows that a ranking needs."
            )
        note(
            f"{table.name}: the slices {listing(small)} have fewer than {FEWEST_ROWS} rows, and are left out."
        )
    return {name: study.among(own) for name, own in rows.items() if name not in small}


def _spelled(value: object) -> str:
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).removesuffix(" 00:00:00")
