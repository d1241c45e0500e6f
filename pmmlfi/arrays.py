"""Names for the array types that the numeric code passes around."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

# Called with the fraction of a long job that is done.
Progress: TypeAlias = Callable[[float], None]
