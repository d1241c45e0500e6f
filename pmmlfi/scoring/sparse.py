"""Features as a sparse matrix, so that work on terms and levels grows with their occurrences."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import scipy

from pmmlfi.scoring.blocks import Block, Entry
from pmmlfi.scoring.program import ROW_COUNT, Program, Rows, Values


class FeatureMatrix:
    """Reads any slots as one sparse matrix. Terms and levels come from their key, with no column for each.

    A missing text or category gives 0 in all its columns. Any other missing value stays NaN.
    """

    def __init__(self, program: Program, slots: Sequence[int]) -> None:
        self.program = program
        by_block: dict[tuple[Block, int], list[tuple[int, Entry]]] = {}
        plain: list[int] = []
        for at, slot in enumerate(slots):
            if entry := program.steps[slot].entry:
                by_block.setdefault((entry.block, entry.key_slot), []).append((at, entry))
            else:
                plain.append(at)
        self._plain_slots = [slots[at] for at in plain]
        self._blocks = [_BlockRows([entry for _, entry in each]) for each in by_block.values()]
        self._order = np.argsort([*plain, *(at for each in by_block.values() for at, _ in each)])
        self.plan = program.plan([*self._plain_slots, *(each.key_slot for each in self._blocks)])

    def on(self, rows: Rows, chunk: slice = slice(None)) -> scipy.sparse.csr_array:
        """[slots, rows]. Size a chunk by the length of `plan`, not by the number of slots."""
        return self.of(self.program.evaluate_on(self.plan, rows, chunk))

    def of(self, values: Values) -> scipy.sparse.csr_array:
        """As `on`, from values that hold the `plan`."""
        rows = len(values[ROW_COUNT])
        plain = np.array([values[slot] for slot in self._plain_slots]).reshape(-1, rows)
        parts = [scipy.sparse.csr_array(plain), *(each.of(values) for each in self._blocks)]
        return scipy.sparse.vstack(parts, format="csr")[self._order]


class _BlockRows:
    """Some entries of one block."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.block, self.key_slot = entries[0].block, entries[0].key_slot
        self._indices, index_at = np.unique([each.position for each in entries], return_inverse=True)
        scales = [each.scale for each in entries]
        self._scaling = scipy.sparse.csr_array((scales, index_at, np.arange(len(entries) + 1)))

    def of(self, values: Values) -> scipy.sparse.csr_array:
        return self._scaling @ self.block.matrix(values.symbols, values[self.key_slot], self._indices).T
