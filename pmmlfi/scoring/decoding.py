"""From a program's values back to what users see."""

from typing import Any

import numpy as np
import pandas as pd

from pmmlfi.arrays import Floats
from pmmlfi.scoring.values import Symbols

_PLAIN_TYPES = {"integer": "int64", "boolean": "bool"}
_NULLABLE_TYPES: dict[str, Any] = {"integer": "Int64", "boolean": "boolean"}


def decode(values: Floats, data_type: str, symbols: Symbols) -> Any:
    """An array of the pandas type that suits the values."""
    is_nan = np.isnan(values)
    if data_type in ("double", "float"):
        return np.where(is_nan, np.nan, values)  # a failure is only missing from here on
    if data_type in _PLAIN_TYPES and _are_whole(values[~is_nan]):
        if is_nan.any():
            return pd.array(np.where(is_nan, np.nan, values), _NULLABLE_TYPES[data_type])
        return values.astype(_PLAIN_TYPES[data_type])
    codes, distinct = pd.factorize(values)
    cells = [*(symbols.decode(each, data_type) for each in distinct.tolist()), None]
    # The type is found from the distinct cells, which is much faster than from all.
    return pd.Series(cells, dtype=None if data_type == "string" else object).array.take(codes)


def _are_whole(values: Floats) -> bool:
    return bool((values == np.floor(values)).all() and (np.abs(values) < 2**63).all())
