"""The caller's x, checked and laid out as one matrix. The caller's own data is never written to."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pmmlfi.arrays import Bools, Ints
from pmmlfi.errors import DataError, listing, note
from pmmlfi.rankers.formulas import Matrix, median_filled


@dataclass(frozen=True)
class Columns:
    matrix: Matrix  # floats, dense or CSR; objects if any column is text
    names: pd.Index
    is_text: Bools
    row_shape: tuple[int, ...]  # of the caller's x, which for images and sequences is not flat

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

    def keeping(self, rows: Bools) -> "Columns":
        return self if rows.all() else replace(self, matrix=self.matrix[rows])


def read_columns(x: Any) -> Columns:
    """An array, a DataFrame or a sparse matrix, with its missing values filled."""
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
            "x must be one array, DataFrame or SciPy sparse matrix, with all the inputs' columns."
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
