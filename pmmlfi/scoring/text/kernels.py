"""The compiled loop that reads one term's counts, for the trees that test it."""

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.scoring.jit import in_place


@in_place
def read_column(
    row_starts: Ints, columns: Ints, counts: Floats, hashes: Ints, rows: Floats, wanted: int, found: Floats
) -> None:
    """Fill in one column of a CSR matrix, at some rows. A missing row gives a missing value.

    Most rows lack the column, and their `hashes` tell so without a search.
    """
    byte, bit = wanted // 8 % hashes.shape[1], 1 << wanted % 8
    for at in range(len(rows)):
        if rows[at] != rows[at]:
            found[at] = np.nan
            continue
        row = np.int64(rows[at])
        if hashes[row, byte] & bit:
            cell, length = row_starts[row], row_starts[row + 1] - row_starts[row]
            while length > 1:  # a binary search with no branch to mispredict
                half = length >> 1
                cell += half * (columns[cell + half] <= wanted)
                length -= half
            if columns[cell] == wanted:
                found[at] = counts[cell]
