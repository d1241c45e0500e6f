"""The compiled loop that reads one term's counts, for the trees that test it."""

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.scoring.jit import kernel


@kernel
def column_at(row_starts: Ints, columns: Ints, counts: Floats, rows: Floats, wanted: int) -> Floats:
    """One column of a CSR matrix, at some rows. A missing row gives a missing value."""
    found = np.zeros(len(rows))
    for at in range(len(rows)):
        if np.isnan(rows[at]):
            found[at] = np.nan
            continue
        cell, length = row_starts[int(rows[at])], row_starts[int(rows[at]) + 1] - row_starts[int(rows[at])]
        while length > 1:  # a binary search with no branch to mispredict
            half = length >> 1
            cell += half * (columns[cell + half] <= wanted)
            length -= half
        if length and columns[cell] == wanted:
            found[at] = counts[cell]
    return found
