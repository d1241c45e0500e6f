"""Blocks: many columns, mostly 0, that one key decides. A field's levels are one, and so are a text's terms.

Each column of a block is still a step of its own, for whoever reads it alone. That step is marked with its
`Entry`, so that a sum over many of them can read the key instead, and never compute them.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.scoring.faults import masked
from pmmlfi.scoring.values import Symbols, positions_in

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Block(Protocol):
    @property
    def missing_is_zero(self) -> bool:
        """Whether a missing key gives 0 in every column. If not, they are all missing."""

    def matrix(self, symbols: Symbols, keys: Floats, indices: Floats) -> csr_array:
        """[rows, indices], for indices that are sorted and distinct. A missing key gives an empty row."""


class Entry(NamedTuple):
    """Says that a column is `scale` times one column of a block."""

    block: Block
    key_slot: int
    position: float  # a term's number, or a level's value
    scale: float = 1.0

    def times(self, factor: float) -> Entry:
        return Entry(self.block, self.key_slot, self.position, self.scale * factor)


@dataclass(frozen=True)
class Levels:
    """A block with an indicator for each value of its key."""

    missing_is_zero: bool

    def matrix(self, symbols: Symbols, keys: Floats, indices: Floats) -> csr_array:
        from scipy.sparse import csr_array

        positions = positions_in(keys, indices)
        is_listed = positions < len(indices)
        row_starts = np.concatenate([[0], np.cumsum(is_listed)])
        return csr_array(
            (np.ones(row_starts[-1]), positions[is_listed], row_starts), (len(keys), len(indices))
        )

    def column(self, keys: Floats, *, value: float) -> Floats:
        is_equal = np.asarray(keys == value, dtype=np.float64)
        return is_equal if self.missing_is_zero else masked(is_equal, keys)


@dataclass(frozen=True, eq=False)
class BlockSum:
    """[outputs, rows]: weighted sums of a block's columns, from its key."""

    block: Block
    indices: Floats
    weights: Floats  # [indices, outputs]

    def __call__(self, symbols: Symbols, keys: Floats) -> Floats:
        if isinstance(self.block, Levels):
            positions = positions_in(keys, self.indices)
            sums = self.weights.take(positions, axis=0, mode="clip")
            sums[positions == len(self.indices)] = 0
        else:
            sums = self.block.matrix(symbols, keys, self.indices) @ self.weights
        sums = np.ascontiguousarray(sums.T)
        return sums if self.block.missing_is_zero else masked(sums, keys)
