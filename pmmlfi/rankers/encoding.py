"""A table of any column types as the standardised matrix that the paper's network is trained on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pmmlfi.arrays import Floats
from pmmlfi.errors import DataError, listing, note
from pmmlfi.rankers.columns import is_number
from pmmlfi.rankers.formulas import median_filled, z_scores
from pmmlfi.rankers.targets import is_identifier, read_truth

MOST_LEVELS = 50
MISSING, OTHER = "(missing)", "(other)"


@dataclass(frozen=True)
class EncodedTable:
    x: Floats  # [rows with a target, encoded columns], as z-scores
    truth: Floats  # [rows with a target, outputs]
    names: list[str]  # of the encoded columns: `age` or `colour=red`
    sources: list[str]  # the table's column behind each encoded column
    skipped: list[str]  # the table's columns that are identifiers or free text


def encode_table(frame: pd.DataFrame, y: Any) -> EncodedTable:
    """Numbers and dates median-filled, other columns one-hot, and all of them z-scored."""
    truth, known = read_truth(y, len(frame))
    blocks: list[Floats] = []
    names: list[str] = []
    sources: list[str] = []
    skipped: list[str] = []
    for label, column in frame[known].items():
        source = str(label)
        if (numbers := _numbers(column)) is not None:
            if np.isinf(numbers).any():
                raise DataError(f"The column {source!r} has infinite values.")
            blocks.append(median_filled(numbers[:, None]))
            names.append(source)
        elif is_identifier(column):
            skipped.append(source)
            continue
        else:
            one_hot = pd.get_dummies(_levels(column))
            blocks.append(one_hot.to_numpy(np.float64))
            names += [f"{source}={level}" for level in one_hot.columns]
        sources += [source] * blocks[-1].shape[1]
    if skipped:
        note(f"Left out {listing(skipped)}: most values differ, as in an identifier or free text.")
    if not blocks:
        raise DataError("The table has no column to rank besides the target and identifiers.")
    return EncodedTable(z_scores(np.hstack(blocks)), truth, names, sources, skipped)


def _numbers(column: pd.Series) -> Floats | None:
    column = column.infer_objects()
    if column.dtype.kind in "mM":
        column = (column - column.min()) / pd.Timedelta(seconds=1)
    return column.to_numpy(np.float64, na_value=np.nan) if is_number(column.dtype) else None


def _levels(column: pd.Series) -> pd.Series:
    """The column as text, with its rarest values pooled so that it has at most MOST_LEVELS."""
    text = column.astype(object).astype("string").fillna(MISSING)
    counts = text.value_counts()
    if len(counts) <= MOST_LEVELS:
        return text
    note(f"{column.name!r} has {len(counts)} values. All but the {MOST_LEVELS - 1} commonest were pooled.")
    return text.where(text.isin(counts.index[: MOST_LEVELS - 1]), OTHER)
