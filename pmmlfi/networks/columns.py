"""The caller's x, checked and laid out as one matrix. The caller's own data is never written to."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from pmmlfi.arrays import Bools, Ints
from pmmlfi.errors import DataError, listing, note
from pmmlfi.networks.matrices import Matrix, median_filled, side_by_side

# The names of all columns in order, or of each input's columns by the input's name.
Names: TypeAlias = Iterable[str] | Mapping[str, str | Sequence[str]]


@dataclass(frozen=True)
class Columns:
    matrix: Matrix  # floats, dense or CSR; objects if any column is text
    names: pd.Index
    is_text: Bools
    row_shape: tuple[int, ...]  # of the caller's x, which for images and sequences is not flat
    by_key: Mapping[str, Ints] = field(default_factory=dict)  # the columns under each key, if x is a dict
    key_shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # and the shape of a row of each

    @property
    def rows(self) -> int:
        return int(self.matrix.shape[0])

    def numbers(self) -> Matrix:
        """The matrix, for a use that cannot take text."""
        self.require_numbers(np.arange(len(self.names)))
        return self.matrix

    def require_numbers(self, positions: Ints) -> None:
        if len(text := positions[self.is_text[positions]]):
            raise DataError(
                f"These columns are not numbers: {listing(self.names[text].tolist())}. "
                "Encode them first, for example with pandas.get_dummies."
            )

    def require_text(self, positions: Ints) -> None:
        if len(numbers := positions[~self.is_text[positions]]):
            raise DataError(
                f"The network takes text in {listing(self.names[numbers].tolist())}, and x has numbers. "
                "Convert them, for example with astype(str)."
            )

    def keeping(self, rows: Bools) -> "Columns":
        return self if rows.all() else replace(self, matrix=self.matrix[rows])


def numbered(key: str, size: int) -> list[str]:
    """The default names of the columns of one named input."""
    return [key] if size == 1 else [f"{key}_{number + 1}" for number in range(size)]


def flat_names(names: Names) -> list[str]:
    if isinstance(names, Mapping):
        names = [name for own in names.values() for name in ([own] if isinstance(own, str) else own)]
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise DataError(f"`names=` takes a list of names, or a dict of them by input, not {names!r}.")
    listed = [str(name) for name in names]
    if repeated := [name for name, count in Counter(listed).items() if count > 1]:
        raise DataError(f"Several columns are named {listing(repeated)}.")
    return listed


def read_columns(x: Any, names: Names | None = None) -> Columns:
    """An array, a table or a sparse matrix, or a dict or tuple of them, with missing values filled."""
    if isinstance(x, Mapping):
        return _read_dict(x, names)
    columns = _joined([_read_table(part) for part in x]) if _is_tuple_of_inputs(x) else _read_table(x)
    if names is None:
        return columns
    listed = flat_names(names)
    if columns.names.inferred_type == "string" and set(listed) <= set(columns.names):
        columns = _picked(columns, listed)
    columns = _renamed(columns, listed)
    if not isinstance(names, Mapping):
        return columns
    by_key = {
        key: columns.names.get_indexer_for(pd.Index(flat_names({key: own}))) for key, own in names.items()
    }
    alone = {name: np.array([at]) for at, name in enumerate(listed)}
    return replace(columns, by_key=alone | by_key)


def _is_tuple_of_inputs(x: Any) -> bool:
    return isinstance(x, tuple) and bool(x) and all(hasattr(part, "shape") for part in x)


def _read_dict(x: Mapping[str, Any], names: Names | None) -> Columns:
    if not x:
        raise DataError("x is an empty dict.")
    own = names if isinstance(names, Mapping) else {}
    if unknown := [key for key in own if key not in x]:
        raise DataError(f"`names=` has {listing(unknown)}, and x has only {listing(x)}.")
    parts = []
    for key, values in x.items():
        part = _read_table(values.rename(key) if isinstance(values, pd.Series) else values)
        if key in own:
            part = _renamed(part, flat_names({key: own[key]}))
        elif part.names.inferred_type != "string" or len(part.names) == 1:
            part = _renamed(part, numbered(key, len(part.names)))
        parts.append(part)
    ends = np.cumsum([len(part.names) for part in parts])
    by_key = dict(zip(x, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
    columns = replace(
        _joined(parts),
        by_key=by_key,
        key_shapes={key: part.row_shape for key, part in zip(x, parts, strict=True)},
    )
    return _renamed(columns, flat_names(columns.names if names is None or own else names))


def _joined(parts: Sequence[Columns]) -> Columns:
    if len({part.rows for part in parts}) > 1:
        raise DataError(f"The parts of x differ in their rows: {listing(part.rows for part in parts)}.")
    if len(parts) == 1:
        return parts[0]
    is_text = np.concatenate([part.is_text for part in parts])
    names = pd.Index([name for part in parts for name in part.names])
    if names.inferred_type != "string":
        names = pd.RangeIndex(len(names))
    return Columns(side_by_side([part.matrix for part in parts]), names, is_text, (len(names),))


def _picked(columns: Columns, names: Sequence[str]) -> Columns:
    """Names that the table has itself choose among its columns, as renaming would mislabel them."""
    positions = columns.names.get_indexer_for(pd.Index(names))
    matrix, is_text = columns.matrix[:, positions], columns.is_text[positions]
    if matrix.dtype == object and not is_text.any():
        matrix = matrix.astype(np.float64)
    return Columns(matrix, columns.names[positions], is_text, (len(positions),))


def _renamed(columns: Columns, names: Sequence[str]) -> Columns:
    if len(names) != len(columns.names):
        raise DataError(f"`names=` has {len(names)} names for {len(columns.names)} columns.")
    return replace(columns, names=pd.Index(names))


def _read_table(x: Any) -> Columns:
    if hasattr(x, "to_pandas"):  # Polars and Arrow
        x = x.to_pandas()
    if isinstance(x, pd.Series):
        x = x.to_frame()
    shape = _shape_of(x)
    width = int(np.prod(shape[1:]))
    names = x.columns if isinstance(x, pd.DataFrame) else pd.RangeIndex(width)
    is_text = np.zeros(width, dtype=bool)

    if isinstance(x, pd.DataFrame) and all(_is_zero_filled(dtype) for dtype in x.dtypes):
        x = x.sparse.to_coo()  # type: ignore[attr-defined, unused-ignore]
    if sparse.issparse(x):
        matrix = sparse.csr_array(x.reshape(shape[0], width), dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        return Columns(_completed(matrix, names), names, is_text, (width,))
    if not isinstance(x, pd.DataFrame):
        x = np.asarray(x).reshape(shape[0], width)
        if x.dtype.kind in "biuf":
            matrix = x.astype(np.result_type(x.dtype, np.float32), copy=False)
            return Columns(_completed(matrix, names), names, is_text, shape[1:])

    frame = pd.DataFrame(x).infer_objects()
    is_text = np.array([not is_number(dtype) for dtype in frame.dtypes])
    numbers = frame.loc[:, ~is_text].to_numpy(np.float64, na_value=np.nan)
    matrix = _completed(numbers, names[~is_text])
    if is_text.any():
        mixed = np.empty(frame.shape, dtype=object)
        mixed[:, ~is_text] = matrix
        mixed[:, is_text] = frame.loc[:, is_text].astype("string").fillna("")
        matrix = mixed
    return Columns(matrix, names, is_text, shape[1:])


def is_number(dtype: Any) -> bool:
    """Whether a pandas or NumPy type holds real numbers or booleans."""
    return dtype.kind in "biuf"


def _is_zero_filled(dtype: Any) -> bool:
    return isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0


def _shape_of(x: Any) -> tuple[int, ...]:
    try:
        shape = tuple(np.shape(x))
    except ValueError:
        shape = ()
    if not shape:
        raise DataError(
            "x must be one array, DataFrame or SciPy sparse matrix, a dict of them, or a tf.data.Dataset."
        )
    if 0 in shape:
        raise DataError(f"x is empty: its shape is {shape}.")
    return shape


def _completed(matrix: Matrix, names: pd.Index) -> Matrix:
    is_sparse = sparse.issparse(matrix)
    values = matrix.data if is_sparse else matrix
    if np.isfinite(values).all():
        return matrix

    def columns_where(found: Bools) -> str:
        positions = matrix.indices[found] if is_sparse else np.nonzero(found)[1]
        return listing(names[np.unique(positions)].tolist())

    if (infinite := np.isinf(values)).any():
        raise DataError(f"x has infinite values in {columns_where(infinite)}.")
    note(f"Missing values in {columns_where(np.isnan(values))} were filled with the column's median.")
    return median_filled(matrix)
