"""The shuffles behind permutation importance and the perturbation ranker."""

import numpy as np

from pmmlfi.arrays import Ints
from pmmlfi.errors import DataError

MOST_REPEATS = 10_000


def draw_shuffles(rows: int, repeats: int, seed: int) -> Ints:
    """For each repeat, the row that every row takes its shuffled value from: [repeats, rows].

    All columns share a repeat's shuffle, so a column's result does not depend on the other columns,
    on their order or on threads, and two models can be measured on the same shuffles.
    """
    if rows < 2:
        raise DataError(f"Shuffling needs at least 2 usable rows, and there are {rows}.")
    if not 1 <= repeats <= MOST_REPEATS or seed < 0:
        raise DataError(
            f"Repeats must be 1 to {MOST_REPEATS:,} and the seed 0 or more, not {repeats} and {seed}."
        )
    generator = np.random.default_rng(seed)
    shuffles = np.tile(np.arange(rows, dtype=np.int32), (repeats, 1))
    for shuffle in shuffles:
        generator.shuffle(shuffle)
    return shuffles
