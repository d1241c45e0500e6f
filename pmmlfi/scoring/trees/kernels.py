"""The walk down a tree, compiled.

Each test parts the list of rows that reach it in two. Rows move by arithmetic rather than by a jump, which
spares the processor a wrong guess for every other row. Indices are unsigned so that numba does not check
them for Python's negative indexing.

The same walk scores variants of the rows. A row's own path is walked once, and a variant joins the lists,
as a stray, only at the first test that it answers otherwise.
"""

from typing import Any

import numpy as np
from numpy import uint32 as index

from pmmlfi.scoring.faults import CAUSE_MASK, CAUSE_SHIFT
from pmmlfi.scoring.jit import kernel
from pmmlfi.scoring.trees.shape import FAILED, MISSING, NO, YES

# A stray is its variant and its row in one number.
ROW_BITS = 16
_ROW_MASK = 2**ROW_BITS - 1
# The answers that a pass sends to the right, as bits. Where there are no gaps, comparing is enough.
_BY_COMPARING, _YES, _MISSING = 0, 1 << YES, 1 << MISSING


@kernel
def answer(threshold: float, members: int, sets: Any, value: float) -> Any:
    if value != value:
        return index(FAILED if (np.float64(value).view(np.int64) >> CAUSE_SHIFT) & CAUSE_MASK else MISSING)
    return index(sets[index(members + int(value))] if members >= 0 else value > threshold)


@kernel
def _goes_right(answers: int, threshold: float, members: int, sets: Any, value: float) -> Any:
    if answers == _BY_COMPARING:
        return np.int64(value > threshold)
    return np.int64((answers >> answer(threshold, members, sets, value)) & 1)


@kernel
def walk(
    tests: Any,
    sets: Any,
    roots: Any,
    x: Any,
    gaps: Any,
    variants: Any,
    lists: Any,
    values: Any,
    in_float32: bool,
    sums: Any,
    shifts: Any,
    amounts: Any,
    totals: Any,
) -> None:
    """Add the values of the rows' leaves to `sums`, and how each variant's differ from them to `shifts`.

    On the way, each row's `amounts` are added to `totals[test, answer]`. `gaps` is each column's worst
    answer besides NO and YES, if any. `variants` and `lists` are as `Walk` lays them out.
    """
    place_of, position_of, first_change, variant_of = variants
    own, leaf_of, strays, spare, arrived, arrived_at, left_in, stack = lists
    columns, rows = len(gaps), x.shape[1]
    for tree in range(len(roots)):
        for row in range(rows):
            own[row] = row
        # What is still to walk: a branch, the worst answer not yet dealt with, and its spans of both lists.
        stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3], stack[0, 4], stack[0, 5] = (
            roots[tree],
            FAILED,
            0,
            rows,
            0,
            0,
        )
        waiting, arrivals = 1, 0
        while waiting:
            waiting -= 1
            branch, worst = stack[waiting, 0], stack[waiting, 1]
            first, end, first_stray, stray_end = (
                stack[waiting, 2],
                stack[waiting, 3],
                stack[waiting, 4],
                stack[waiting, 5],
            )
            if branch < 0:
                for at in range(first, end):
                    leaf_of[own[index(at)]] = ~branch
                for at in range(first_stray, stray_end):
                    arrived[index(arrivals)], arrived_at[index(arrivals)] = strays[index(at)], ~branch
                    arrivals += 1
                continue

            # Failed values, then missing ones with a branch of their own, are parted off in passes before.
            test = tests[index(branch)]
            threshold, members, column, to = (
                test.threshold,
                test.members,
                place_of[test.column],
                test.branches,
            )
            worst = min(worst, gaps[column])
            if worst == FAILED or (worst == MISSING and to[MISSING] != to[NO] and to[MISSING] != to[YES]):
                right, answers, on_left = worst, 1 << worst, branch
            else:
                right, on_left = YES, to[NO]
                answers = (
                    _YES | _MISSING * (to[MISSING] == to[YES])
                    if worst == MISSING or members >= 0
                    else _BY_COMPARING
                )

            middle, moved = first, 0
            for at in range(first, end):
                row = own[index(at)]
                side = _goes_right(answers, threshold, members, sets, x[column, row])
                own[index(middle)] = spare[index(moved)] = row
                middle, moved = middle + 1 - side, moved + side
            for at in range(moved):
                own[index(middle + at)] = spare[index(at)]
            for amount in range(len(amounts)):
                for side in range(right != YES, 2):
                    total = 0.0
                    for at in range(middle if side else first, end if side else middle):
                        total += amounts[amount, own[index(at)]]
                    totals[index(branch), right * side, amount] += total

            stray_middle, moved = first_stray, 0
            for at in range(first_stray, stray_end):
                stray = strays[index(at)]
                value = x[position_of[column, index(stray >> ROW_BITS)], index(stray & _ROW_MASK)]
                side = _goes_right(answers, threshold, members, sets, value)
                strays[index(stray_middle)] = spare[index(moved)] = stray
                stray_middle, moved = stray_middle + 1 - side, moved + side
            for change in range(first_change[column], first_change[column + index(1)]):
                variant, position = variant_of[index(change)], index(columns + change)
                for at in range(first, middle):
                    row = own[index(at)]
                    last = left_in[variant, row]
                    leaves = _goes_right(answers, threshold, members, sets, x[position, row]) & (last != tree)
                    left_in[variant, row] = tree if leaves else last
                    spare[index(moved)] = variant << ROW_BITS | row
                    moved += leaves
                for at in range(middle, end):
                    row = own[index(at)]
                    last = left_in[variant, row]
                    leaves = ~_goes_right(answers, threshold, members, sets, x[position, row]) & (
                        last != tree
                    )
                    left_in[variant, row] = tree if leaves else last
                    strays[index(stray_middle)] = variant << ROW_BITS | row
                    stray_middle += leaves
            for at in range(moved):
                strays[index(stray_middle + at)] = spare[index(at)]

            # The right is walked first: its strays are last in their list, so they have room to grow.
            stack[waiting, 0], stack[waiting, 1] = on_left, FAILED if right == YES else worst - 1
            stack[waiting, 3], stack[waiting, 5] = middle, stray_middle
            waiting += middle > first or stray_middle > first_stray
            stack[waiting, 0], stack[waiting, 1], stack[waiting, 2], stack[waiting, 3] = (
                to[right],
                FAILED,
                middle,
                end,
            )
            stack[waiting, 4], stack[waiting, 5] = stray_middle, stray_middle + moved
            waiting += end > middle or moved > 0

        for output in range(len(sums)):
            for row in range(rows):
                total = sums[output, row] + values[leaf_of[row], output]
                sums[output, row] = np.float32(total) if in_float32 else total
            for at in range(arrivals):
                stray, leaf = arrived[index(at)], arrived_at[index(at)]
                of_row = index(stray & _ROW_MASK)
                shift = values[leaf, output] - values[leaf_of[of_row], output]
                shifts[output, index(stray >> ROW_BITS), of_row] += shift
