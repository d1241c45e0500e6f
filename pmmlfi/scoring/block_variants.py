"""Running a program with terms or levels replaced, in only those rows where that changes them.

A document lacks nearly all terms, and so does the one that it takes a term's value from. The work grows with
the terms that occur, and not with terms times rows.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from pmmlfi.arrays import Floats, Ints
from pmmlfi.scoring.faults import has_nan
from pmmlfi.scoring.linear import Linear
from pmmlfi.scoring.program import Program, Rows, Values
from pmmlfi.scoring.sparse import FeatureMatrix

_CELLS_AT_ONCE = 2**19


class Changed(NamedTuple):
    """Rows in which one group has other values, and the output in each."""

    groups: Ints
    rows: Ints
    values: Floats  # [..., changes]


class BlockReaders:
    """Which features an output reads through sums of blocks."""

    def __init__(self, program: Program, output: int, rows: Rows) -> None:
        steps, expanded = program.steps, program.expanded
        sums = [slot for slot in program.plan([output]) if steps[slot].expanded]
        summed = [each for slot in sums for each in expanded.steps[slot].inputs]
        # The slots that only `Program.expanded` computes the output from.
        self.skipped = set(expanded.plan(summed)).difference(
            program.plan(steps[slot].inputs[0] for slot in sums)
        )
        others = set(expanded.plan([output])).difference(sums)
        # The slots that nothing but those sums reads.
        self.only_summed = set(summed).difference(*(steps[slot].inputs for slot in others))
        keys = [steps[slot].inputs[0] for slot in sums]
        for slot, values in zip(sums, program.run(keys, rows) if keys else (), strict=True):
            inputs = expanded.steps[slot].inputs
            entry = steps[inputs[0]].entry
            if entry and not entry.block.missing_is_zero and has_nan(values):  # no matrix holds that
                self.only_summed.difference_update(inputs)


class BlockChange:
    """Replaces groups of slots, all of which are `BlockReaders.only_summed`."""

    def __init__(self, program: Program, output: int, groups: Sequence[Sequence[int]]) -> None:
        self.program, self.output = program, output
        slots = [slot for group in groups for slot in group]
        self.matrix = FeatureMatrix(program, slots)
        self._group_of = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        position = {slot: at for at, slot in enumerate(slots)}
        # For each sum of a block: which of the slots it reads, and their weights in [slots, outputs].
        self._sums: dict[int, tuple[Ints, Floats]] = {}
        self._reruns: list[int] = []
        self.plan = program.plan([output])
        reached: set[int] = set()
        for slot in self.plan:
            step = program.steps[slot]
            if step.expanded and isinstance(step.expanded.function, Linear):
                places = np.array([position.get(each, -1) for each in step.expanded.inputs])
                if (is_read := places >= 0).any():
                    self._sums[slot] = (
                        places[is_read],
                        np.ascontiguousarray(step.expanded.function.weights.T[is_read]),
                    )
                    reached.add(slot)
            if not reached.isdisjoint(step.inputs):
                self._reruns.append(slot)
                reached.add(slot)
        self._unchanged = {each for slot in self._reruns for each in program.steps[slot].inputs} - reached
        self._cells = sum(program.steps[slot].width for slot in reached | self._unchanged)

    def apply(self, base: Values, differences: scipy.sparse.csr_array) -> Iterator[Changed]:
        """The output wherever [slots, rows] of differences from the base's values change a group."""
        cells, rows = differences.tocoo(), differences.shape[1]
        changes = self._group_of[cells.row] * rows + cells.col
        change_at = np.arange(len(changes))
        if len(self._group_of) > self._group_of[-1] + 1:  # a group can change several slots of a row
            changes, change_at = np.unique(changes, return_inverse=True)
        by_change = scipy.sparse.csr_array(
            (cells.data, (change_at, cells.row)), (len(changes), len(self._group_of))
        )
        size = max(_CELLS_AT_ONCE // self._cells, 64)
        for start in range(0, len(changes), size):
            groups, own_rows = np.divmod(changes[start : start + size], rows)
            values = Values(base.symbols, {slot: base[slot][..., own_rows] for slot in self._unchanged})
            added = by_change[start : start + size]
            for slot, (places, weights) in self._sums.items():
                values[slot] = base[slot][:, own_rows] + (added[:, places] @ weights).T
            yield Changed(groups, own_rows, self.program.evaluate(self._reruns, values)[self.output])
