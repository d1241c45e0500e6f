"""The compiled work on trees: scoring rows, scoring their variants, and tallying them along their paths.

`x` is always [columns, rows], and `values` is what the leaves predict, in [leaves, outputs].
The kernels are plain loops over arrays that they are given, since those compile quickly.
"""

from typing import Any

import numpy as np
from numpy import uint64 as index

from pmmlfi.scoring.jit import in_place, inlined
from pmmlfi.scoring.trees.chains import MISSING, NO, YES
from pmmlfi.scoring.trees.lanes import LANES, add_to_lanes
from pmmlfi.scoring.trees.parting import LANES_SHIFT, answer, group_of, row_of
from pmmlfi.scoring.trees.walking import Tally, find_worst, walk_tree, worst_answer

# Few enough for all their columns to stay in the cache.
ROWS_PER_BATCH = 512


@in_place
def add_by_walking(
    tests: Any, sets: Any, roots: Any, batch: Any, values: Any, in_float32: bool, sums: Any
) -> None:
    """Add the rows' leaves in all trees to [outputs, rows]."""
    find_worst(batch)
    for root in roots:
        walk_tree(tests, sets, root, batch, None, None)
        _add_leaves(sums, index(0), batch.leaves, values, in_float32)


@in_place
def add_by_sweeping(
    tests: Any,
    sets: Any,
    roots: Any,
    first_test: Any,
    x: Any,
    batch: Any,
    values: Any,
    in_float32: bool,
    sums: Any,
) -> None:
    """The same, for small trees. Every test is put to all rows, which vector instructions make the faster.

    The rows of `x` take turns in `batch`.
    """
    for start in range(0, x.shape[1], ROWS_PER_BATCH):
        branch_at = batch.leaves[: x.shape[1] - start]
        rows = index(len(branch_at))
        for column in range(len(x)):
            _copy(batch.x[column, :rows], x[column, start:])
            batch.worst[column] = worst_answer(batch.x[column, :rows], np.int64(YES))
        for tree in range(len(roots)):
            for row in range(rows):
                branch_at[row] = roots[tree]
            for number in range(first_test[tree + 1] - 1, first_test[tree] - 1, -1):
                test = tests[number]
                own, worst = batch.x[test.column, :rows], batch.worst[test.column]
                _sweep(test, np.int32(number), sets, own, worst, branch_at)
            for row in range(rows):
                branch_at[row] = ~branch_at[row]
            _add_leaves(sums, index(start), branch_at, values, in_float32)


@inlined
def _sweep(test: Any, number: Any, sets: Any, values: Any, worst: int, branch_at: Any) -> None:
    """Move the rows that are at this test on to its branches."""
    threshold, to = values.dtype.type(test.threshold), test.branches
    if test.members >= 0 or worst > MISSING:
        for row in range(index(len(values))):
            if branch_at[row] == number:
                branch_at[row] = to[answer(threshold, test.members, sets, values[row])]
        return
    if_no, if_yes, if_missing = to[NO], to[YES], to[MISSING]
    for row in range(index(len(values))):
        value, at = values[row], branch_at[row]
        branch = if_yes if value > threshold else if_no
        if worst == MISSING:
            branch = if_missing if value != value else branch
        branch_at[row] = branch if at == number else at


@inlined
def _add_leaves(sums: Any, start: Any, leaves: Any, values: Any, in_float32: bool) -> None:
    for output in range(len(sums)):
        for row in range(index(len(leaves))):
            total = sums[output, start + row] + values[np.uint32(leaves[row]), output]
            sums[output, start + row] = np.float32(total) if in_float32 else total


@inlined
def _copy(into: Any, values: Any) -> None:
    for at in range(index(len(into))):
        into[at] = values[at]


@in_place
def tally(tests: Any, sets: Any, roots: Any, batch: Any, amounts: Any, totals: Any) -> None:
    """Add each row's [amounts, rows] to `totals[test, answer]`, for every test on its path."""
    for root in roots:
        walk_tree(tests, sets, root, batch, None, Tally(amounts, totals))


@in_place
def shift_by_variants(
    tests: Any, sets: Any, batch: Any, variants: Any, changed: Any, values: Any, start: int, sums: Any
) -> None:
    """Add how the variants' sums differ from their rows' to [outputs, groups, repeats, rows].

    `changed` is [changes, repeats, rows]. The batch holds the rows from `start` on.
    """
    layout, (groups, rows), own_values = variants.layout, variants.with_row.shape, variants.own_values
    first_repeat, repeats = variants.first_repeat, variants.repeats
    find_worst(batch)
    for column in range(len(batch.x)):
        for change in range(layout.first_change[column], layout.first_change[column + 1]):
            for lane in range(repeats):
                donors = changed[change, first_repeat + lane, start : start + rows]
                for row in range(index(rows)):
                    variants.donors[(index(change * rows) + row) * index(LANES) + index(lane)] = donors[row]
                batch.worst[column] = worst_answer(donors, batch.worst[column])

    for root in layout.roots:
        for group in range(groups):
            for row in range(index(rows)):
                variants.with_row[group, row] = (1 << repeats) - 1
        arrivals = walk_tree(tests, sets, root, batch, variants, None)
        for output in range(len(sums)):
            for row in range(index(rows)):
                own_values[row] = values[np.uint32(batch.leaves[row]), output]
            for at in range(arrivals):
                entry, value = variants.arrived[at], values[variants.leaves[at], output]
                cell = (index(output * groups) + group_of(entry)) * index(rows) + row_of(entry)
                add_to_lanes(variants.shifts, cell, entry >> LANES_SHIFT, value - own_values[row_of(entry)])

    for output in range(len(sums)):
        for group in range(groups):
            for lane in range(repeats):
                shifts = variants.shifts[(output * groups + group) * rows * LANES + lane :]
                _shift(sums[output, group, first_repeat + lane, start : start + rows], shifts)


@inlined
def _shift(sums: Any, shifts: Any) -> None:
    """Add the first of each group of lanes."""
    for row in range(index(len(sums))):
        shifted = sums[row] + shifts[row * index(LANES)]
        # A share of the votes that falls to 0 must not stop a rounding error short of it.
        sums[row] = 0.0 if abs(shifted) < 1e-13 * abs(sums[row]) else shifted
