"""The caller's y as a truth of [rows, outputs], with classes one-hot."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pmmlfi.arrays import Bools, Floats
from pmmlfi.errors import DataError, listing, note
from pmmlfi.networks.columns import is_number

MANY_LABELS = 20


def read_truth(y: Any, rows: int, widths: Sequence[int] | None = None) -> tuple[Floats, Bools]:
    """The truth of the rows that have one, and which rows those are.

    `widths` are the sizes of the network's outputs, which decide whether integers are numbers or classes.
    """
    parts = [part for target in _targets(y, rows) for part in _parts(target, rows)]
    # Only a column that stands for a whole output can be class numbers.
    sizes = widths if widths is not None and len(widths) == len(parts) else [None] * len(parts)
    truth = np.hstack([_encoded(part, size) for part, size in zip(parts, sizes, strict=True)])
    if widths is not None and truth.shape[1] != sum(widths):
        raise DataError(f"The network gives {sum(widths)} values a row, and y has {truth.shape[1]}.")
    if np.isinf(truth).any():
        raise DataError("y has infinite values.")
    known = np.asarray(~np.isnan(truth).any(axis=1))
    if known.sum() < 2:
        raise DataError(f"Ranking needs at least 2 rows with a target, and there are {known.sum()}.")
    if not known.all():
        note(f"Left out {rows - known.sum()} of {rows} rows, which have no target.")
    return truth[known], known


def is_identifier(labels: pd.Series) -> bool:
    """Whether there are so many different labels that they name rows rather than classes."""
    return bool(labels.nunique() > max(MANY_LABELS, labels.count() / 2))


def _targets(y: Any, rows: int) -> list[Any]:
    """One target for each output, where y is a dict or a list of them as `fit` takes."""
    if isinstance(y, Mapping):
        return list(y.values())
    if isinstance(y, list | tuple) and y and all(getattr(part, "shape", ())[:1] == (rows,) for part in y):
        return list(y)
    return [y]


def _parts(target: Any, rows: int) -> list[pd.Series]:
    """The columns of one target."""
    if sparse.issparse(target):
        target = target.toarray()
    # A Categorical would lose the order of its classes as a NumPy array.
    if not isinstance(target, pd.Series | pd.DataFrame | pd.Categorical):
        # As objects, a list's NaN stays missing instead of becoming the label "nan".
        target = np.atleast_1d(np.asarray(target, dtype=object if isinstance(target, list) else None))
    if len(target) != rows:
        raise DataError(f"x has {rows} rows and y has {len(target)}.")
    frame = pd.DataFrame(target.reshape(rows, -1) if isinstance(target, np.ndarray) else target)
    return [column.infer_objects() for _, column in frame.items()]


def _encoded(column: pd.Series, width: int | None) -> Floats:
    if is_number(column.dtype) and width in (None, 1):
        return column.to_numpy(np.float64, na_value=np.nan)[:, None]
    classes = pd.Categorical(column)
    labels = classes.categories
    if width is None:
        if is_identifier(column):
            raise DataError(f"y has {len(labels)} different labels in {len(column)} rows: it is not a class.")
        width = 1 if len(labels) <= 2 else len(labels)
    # One output stands for the second of two classes.
    units = max(width, 2)
    if is_number(labels.dtype) and np.isin(labels.astype(float), np.arange(units)).all():
        unit_of_label = labels.to_numpy(np.intp)
    elif len(labels) == units or (width == 1 and len(labels) < units):
        unit_of_label = np.arange(len(labels))
    else:
        raise DataError(
            f"The network's output has room for {units} classes, and y has {len(labels)} different values: "
            f"{listing(labels.tolist())}. Give y as class numbers from 0, or with one column for each output."
        )
    present = classes.codes >= 0
    one_hot = np.full((len(column), units), np.nan)
    one_hot[present] = unit_of_label[classes.codes[present], None] == np.arange(units)
    return one_hot[:, -width:]
