"""A seeded sample of a table's rows, in one pass."""

from collections.abc import Sequence

import numpy as np

from pmmlfi.arrays import Ints
from pmmlfi.tables.batches import batches_of, joined, taken
from pmmlfi.tables.blanks import blank_rows
from pmmlfi.tables.table import Reader, Table


def sample(reader: Reader, indices: Sequence[int], count: int, seed: int) -> Table:
    """The `count` rows that draw the smallest random keys, in their order. Blank rows of a file draw none."""
    random = np.random.default_rng(seed)
    held: list[Table] = []
    keys, threshold = np.empty(0), 1.0

    def smallest() -> Ints:
        return np.sort(np.argsort(keys, kind="stable")[:count])

    for batch in batches_of(reader, indices):
        rows = np.flatnonzero(~blank_rows(batch)) if reader.is_file else np.arange(len(batch))
        drawn = random.random(len(rows))
        held.append(taken(batch, indices, rows[drawn < threshold]))
        keys = np.concatenate([keys, drawn[drawn < threshold]])
        if len(keys) > 2 * count:
            kept = smallest()
            held, keys = [taken(joined(held, indices), indices, kept)], keys[kept]
            threshold = keys.max()
    return taken(joined(held, indices), indices, smallest())
