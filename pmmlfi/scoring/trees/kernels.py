"""The walk down a tree, compiled.

Rows go down together, a level at a time, and finished ones leave the list by arithmetic rather than by a
jump. That spares the processor a wrong guess at every split. Indices are unsigned so that numba does not
check them for Python's negative indexing.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy import uint32 as index

from pmmlfi.scoring.faults import CAUSE_MASK, CAUSE_SHIFT

_BLOCK = 128


def kernel(function: Callable[..., Any]) -> Any:
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return numba.njit(**options)(function)


@kernel
def answer(test: Any, sets: Any, value: float) -> Any:
    """NO, YES, MISSING or FAILED."""
    if value != value:
        return index(3 if (np.float64(value).view(np.int64) >> CAUSE_SHIFT) & CAUSE_MASK else 2)
    if test.members >= 0:
        return index(sets[index(test.members + int(value))])
    return index(value > test.threshold)


@kernel
def _descend(tests: Any, sets: Any, x: Any, position_of: Any, walkers: Any, active: Any, count: int) -> None:
    """Take walkers to their leaves. Each is a branch, a row, and the variant whose values it reads."""
    moving = 0
    for walker in range(count):
        active[index(moving)] = walker
        moving += walkers[index(walker), 0] >= 0
    while moving:
        count, moving = moving, 0
        for at in range(count):
            walker = active[index(at)]
            test = tests[index(walkers[walker, 0])]
            value = x[index(walkers[walker, 1]), position_of[index(walkers[walker, 2]), test.column]]
            branch = test.branches[answer(test, sets, value)]
            walkers[walker, 0] = branch
            active[index(moving)] = walker
            moving += branch >= 0


@kernel
def add_leaves(
    tests: Any, sets: Any, roots: Any, values: Any, x: Any, position_of: Any, in_float32: bool, sums: Any
) -> None:
    """Add up the values of the leaves that each row reaches."""
    walkers, active = np.empty((_BLOCK, 3), np.int32), np.empty(_BLOCK + 1, np.uint32)
    for start in range(0, len(x), _BLOCK):
        count = min(_BLOCK, len(x) - start)
        for root in roots:
            for at in range(count):
                walkers[at, 0], walkers[at, 1], walkers[at, 2] = root, start + at, 0
            _descend(tests, sets, x, position_of, walkers, active, count)
            for at in range(count):
                row, leaf = index(start + at), index(~walkers[at, 0])
                for output in range(values.shape[1]):
                    total = sums[row, output] + values[leaf, output]
                    sums[row, output] = np.float32(total) if in_float32 else total


@kernel
def add_changes(
    tests: Any,
    sets: Any,
    roots: Any,
    values: Any,
    x: Any,
    position_of: Any,
    first_change: Any,
    changes: Any,
    shifts: Any,
) -> None:
    """For each row and variant, add up how much the trees' values differ from the row's own.

    A row's path is walked once. A variant descends on its own only from a test that it answers otherwise.
    `changes[first_change[c]:first_change[c + 1]]` are the variants that change column c, with their
    positions in x.
    """
    variants = len(position_of)
    walkers = np.empty((_BLOCK * variants + 1, 3), np.int32)
    active = np.empty(_BLOCK * variants + 1, np.uint32)
    branch_of = np.empty(_BLOCK, np.int32)
    last_left = np.empty((_BLOCK, variants), np.int32)  # the last tree in which a variant left the path
    for start in range(0, len(x), _BLOCK):
        rows = min(_BLOCK, len(x) - start)
        block, block_shifts = x[start : start + rows], shifts[start : start + rows]
        last_left.fill(-1)
        for tree in range(len(roots)):
            for at in range(rows):
                branch_of[at], active[at] = roots[tree], at
            moving, strays = rows * (roots[tree] >= 0), 0
            while moving:
                count, moving = moving, 0
                for at in range(count):
                    row = active[index(at)]
                    test = tests[index(branch_of[row])]
                    taken = test.branches[answer(test, sets, block[row, test.column])]
                    for change in range(first_change[test.column], first_change[test.column + index(1)]):
                        variant = changes[index(change), 0]
                        branch = test.branches[answer(test, sets, block[row, changes[index(change), 1]])]
                        last = last_left[row, variant]
                        leaves_path = (branch != taken) & (last != tree)
                        last_left[row, variant] = last + (tree - last) * leaves_path
                        stray = index(strays)
                        walkers[stray, 0], walkers[stray, 1], walkers[stray, 2] = branch, row, variant
                        strays += leaves_path
                    branch_of[row] = taken
                    active[index(moving)] = row
                    moving += taken >= 0
            _descend(tests, sets, block, position_of, walkers, active, strays)
            for output in range(values.shape[1]):
                for at in range(strays):
                    row, variant = index(walkers[at, 1]), index(walkers[at, 2])
                    shift = values[index(~walkers[at, 0]), output] - values[index(~branch_of[row]), output]
                    block_shifts[row, variant, output] += shift


@kernel
def tally(tests: Any, sets: Any, root: int, x: Any, amounts: Any, totals: Any, branch_of: Any) -> None:
    """Add each row's amounts to `totals[test, answer]` all along its path in one tree."""
    active = np.empty(_BLOCK + 1, np.uint32)
    for start in range(0, len(x), _BLOCK):
        rows = min(_BLOCK, len(x) - start)
        for at in range(rows):
            branch_of[start + at], active[at] = root, start + at
        moving = rows * (root >= 0)
        while moving:
            count, moving = moving, 0
            for at in range(count):
                row = active[index(at)]
                here = index(branch_of[row])
                given = answer(tests[here], sets, x[row, tests[here].column])
                for amount in range(amounts.shape[1]):
                    totals[here, given, amount] += amounts[row, amount]
                branch_of[row] = tests[here].branches[given]
                active[index(moving)] = row
                moving += branch_of[row] >= 0
