"""The caller's x, y and sample weights, from arrays or from a tf.data.Dataset."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from pmmlfi.arrays import Bools, Floats
from pmmlfi.errors import DataError
from pmmlfi.networks.columns import Columns, Names, read_columns


@dataclass(frozen=True)
class Examples:
    columns: Columns
    y: Any  # as it was given: what its integers mean depends on the network
    weights: Floats | None

    def with_target(self) -> "Examples":
        if self.y is None:
            raise DataError("Give the targets as y, or in the Dataset beside x.")
        return self

    def weights_of(self, rows: Bools) -> Floats:
        weights = np.ones(rows.sum()) if self.weights is None else self.weights[rows]
        if not weights.any():
            raise DataError("All rows that have a target have a weight of 0.")
        return weights


def read_examples(x: Any, y: Any = None, names: Names | None = None, sample_weight: Any = None) -> Examples:
    if hasattr(x, "element_spec"):
        x, own_y, own_weight = _unbatched(x)
        if (y is not None and own_y is not None) or (sample_weight is not None and own_weight is not None):
            raise DataError("The Dataset holds its own targets or weights, so do not pass them beside it.")
        y = own_y if y is None else y
        sample_weight = own_weight if sample_weight is None else sample_weight
    elif _is_list_of_inputs(x, y):
        x = tuple(x)
    columns = read_columns(x, names)
    if sample_weight is not None:
        sample_weight = checked_weights(sample_weight, columns.rows, "`sample_weight=`")
    return Examples(columns, y, sample_weight)


def _is_list_of_inputs(x: Any, y: Any) -> bool:
    """A list holds rows, unless it holds arrays that each have a row for every target."""
    if not isinstance(x, list) or not x or not hasattr(y, "__len__") or len(x) == len(y):
        return False
    return all(getattr(part, "shape", ())[:1] == (len(y),) for part in x)


def _unbatched(dataset: Any) -> tuple[Any, Any, Any]:
    """One pass reads all three, so they stay in step even if the Dataset shuffles."""
    from pmmlfi.networks.backend import keras, tf

    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise DataError("The Dataset repeats for ever. Pass it without `repeat()`, or `take` some batches.")
    if any(spec.shape.rank == 0 for spec in keras.tree.flatten(dataset.element_spec)):
        raise DataError("The Dataset gives single rows. Call `batch()` on it, as for `fit`.")
    if not (batches := list(dataset)):
        raise DataError("The Dataset is empty.")

    def joined(*parts: Any) -> Any:
        if isinstance(parts[0], tf.SparseTensor):
            cells = tf.sparse.concat(0, list(parts))
            return sparse.csr_array(
                (cells.values.numpy(), cells.indices.numpy().T), cells.dense_shape.numpy()
            )
        if isinstance(parts[0], tf.RaggedTensor) or len({tuple(part.shape[1:]) for part in parts}) > 1:
            raise DataError("The Dataset's rows differ in length, so they have no columns to rank.")
        return np.concatenate([part.numpy() for part in parts])

    x, y, weights = keras.utils.unpack_x_y_sample_weight(tf.nest.map_structure(joined, *batches))
    return x, y, weights


def checked_weights(given: Any, rows: int, what: str) -> Floats:
    try:
        weights = np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError):
        raise DataError(f"{what} must be numbers.") from None
    if weights.shape not in ((rows,), (rows, 1)):
        raise DataError(
            f"{what} must be one number for each of {rows} rows, not of the shape {weights.shape}."
        )
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise DataError(f"{what} must be finite and not negative.")
    return weights.ravel()
