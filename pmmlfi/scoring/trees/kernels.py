"""The compiled work on trees: scoring rows, scoring their variants, and tallying them along their paths.

`x` is always [columns, rows], and `values` is what the leaves predict, in [leaves, outputs].
"""

from typing import Any

import numpy as np
from numpy import uint64 as index

from pmmlfi.scoring.jit import inlined, kernel
from pmmlfi.scoring.trees.chains import MISSING, NO, YES
from pmmlfi.scoring.trees.lanes import LANES, add_to_lanes, zeros_in_lanes
from pmmlfi.scoring.trees.parting import LANES_SHIFT, group_of, row_of
from pmmlfi.scoring.trees.parting import answer as answer
from pmmlfi.scoring.trees.walking import Tally, Variants, batch_of, walk_tree, worst_answer

# Few enough for all their columns to stay in the cache.
_ROWS_PER_SWEEP = 512


@kernel
def add_by_walking(tests: Any, sets: Any, roots: Any, x: Any, values: Any, in_float32: bool) -> Any:
    """[outputs, rows]: the sums over the trees."""
    batch, sums = batch_of(x, len(tests), x.shape[1]), np.zeros((values.shape[1], x.shape[1]))
    for root in roots:
        walk_tree(tests, sets, root, batch, None, None)
        _add_leaves(sums, index(0), batch.leaves, values, in_float32)
    return sums


@kernel
def add_by_sweeping(
    tests: Any, sets: Any, roots: Any, first_test: Any, x: Any, values: Any, in_float32: bool
) -> Any:
    """The same, for small trees. Every test is put to all rows, which vector instructions make the faster."""
    sums = np.zeros((values.shape[1], x.shape[1]))
    for start in range(0, x.shape[1], _ROWS_PER_SWEEP):
        rows = min(_ROWS_PER_SWEEP, x.shape[1] - start)
        batch, worst = np.empty((len(x), rows), x.dtype), np.empty(len(x), np.int64)
        for column in range(len(x)):
            _copy(batch[column], x[column, start:])
            worst[column] = worst_answer(batch[column])
        branch_at = np.empty(rows, np.int32)
        for tree, root in enumerate(roots):
            branch_at.fill(root)
            for number in range(first_test[tree + 1] - 1, first_test[tree] - 1, -1):
                test = tests[number]
                _sweep(test, np.int32(number), sets, batch[test.column], worst[test.column], branch_at)
            for row in range(index(rows)):
                branch_at[row] = ~branch_at[row]
            _add_leaves(sums, index(start), branch_at, values, in_float32)
    return sums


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


@kernel
def tally(tests: Any, sets: Any, roots: Any, batch: Any, amounts: Any, totals: Any) -> None:
    """Add each row's [amounts, rows] to `totals[test, answer]`, for every test on its path."""
    for root in roots:
        walk_tree(tests, sets, root, batch, None, Tally(amounts, totals))


@kernel
def shift_by_variants(
    tests: Any,
    sets: Any,
    layout: Any,
    x: Any,
    changed: Any,
    values: Any,
    first_repeat: int,
    span: Any,
    sums: Any,
) -> None:
    """Add how the variants' sums differ from their rows' to [outputs, groups, repeats, rows].

    `changed` is [changes, repeats, rows]. One call does a span of the rows, and a repeat for each lane.
    """
    (start, stop), outputs, groups = span, len(sums), sums.shape[1]
    rows, repeats = stop - start, min(LANES, changed.shape[1] - first_repeat)
    own = np.empty((len(x), rows), x.dtype)
    for column in range(len(x)):
        _copy(own[column], x[column, start:])
    capacity = rows * groups * repeats + 1
    batch = batch_of(own, len(tests), capacity + rows)
    variants = Variants(
        layout=layout,
        donors=zeros_in_lanes(len(changed) * rows, changed),
        with_row=np.empty((groups, rows), np.uint8),
        entries=np.empty(capacity, index),
        spare=np.empty(capacity, index),
        arrived=np.empty(capacity, index),
        leaves=np.empty(capacity, np.uint32),
    )
    for column in range(len(x)):
        for change in range(layout.first_change[column], layout.first_change[column + 1]):
            for lane in range(repeats):
                donors = changed[change, first_repeat + lane][start:stop]
                _copy(variants.donors[change * rows * LANES + lane :: LANES][:rows], donors)
                batch.worst[column] = max(batch.worst[column], worst_answer(donors))

    shifts, own_values = zeros_in_lanes(outputs * groups * rows, values), np.empty(rows)
    for root in layout.roots:
        variants.with_row.fill((1 << repeats) - 1)
        arrivals = walk_tree(tests, sets, root, batch, variants, None)
        for output in range(outputs):
            for row in range(index(rows)):
                own_values[row] = values[batch.leaves[row], output]
            for at in range(arrivals):
                entry, value = variants.arrived[at], values[variants.leaves[at], output]
                cell = (index(output * groups) + group_of(entry)) * index(rows) + row_of(entry)
                add_to_lanes(shifts, cell, entry >> LANES_SHIFT, value - own_values[row_of(entry)])

    by_lane = shifts.reshape(outputs, groups, rows, LANES)
    for output, group, lane in np.ndindex(outputs, groups, repeats):
        _shift(sums[output, group, first_repeat + lane][start:stop], by_lane[output, group, :, lane])


@inlined
def _shift(sums: Any, shifts: Any) -> None:
    for row in range(index(len(sums))):
        shifted = sums[row] + shifts[row]
        # A share of the votes that falls to 0 must not stop a rounding error short of it.
        sums[row] = 0.0 if abs(shifted) < 1e-13 * abs(sums[row]) else shifted
