"""The walk down one tree, with a list of the rows that reach each test.

The same walk scores variants of the rows. A row's own path is walked once, and a variant joins the lists
only at the first test that it answers otherwise.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64 as index

from pmmlfi.scoring.jit import in_place, inlined
from pmmlfi.scoring.trees.chains import FAILED, NO, YES
from pmmlfi.scoring.trees.lanes import LANES, aligned_zeros
from pmmlfi.scoring.trees.parting import (
    ONE,
    answer_to_nan,
    append,
    branch_off,
    part,
    part_changed,
    question_for,
)

# A branch that is still to be walked.
_PENDING = np.dtype(
    [
        ("branch", "i8"),
        ("worst", "i8"),  # the last answer that has not been parted off yet
        ("first_row", "u8"),
        ("end_row", "u8"),
        ("first_variant", "u8"),
        ("end_variant", "u8"),
        ("groups_above", "u8"),  # those that change a column that was tested on the way, hashed to bits
    ]
)


class Batch(NamedTuple):
    """Some rows, and the lists that they are walked in."""

    x: Any  # [columns, rows]
    worst: Any  # each column's last answer: YES, unless it has values that are MISSING or FAILED
    rows: Any
    spare: Any
    pending: Any
    leaves: Any  # where each row ended


class Variants(NamedTuple):
    """The variants of a batch's rows, and the lists that they are walked in."""

    layout: Any  # a `varying.Layout`
    first_repeat: int
    repeats: int  # one for each lane that is used
    donors: Any  # the changed values, as [changes, rows] groups of lanes
    with_row: Any  # [groups, rows]: the lanes that are still on their row's own path
    entries: Any
    spare: Any
    arrived: Any  # the entries that have reached a leaf
    leaves: Any  # and those leaves
    own_values: Any  # what the rows' own leaves predict
    shifts: Any  # how the variants' sums differ from their rows', as [outputs, groups, rows] groups of lanes


class Tally(NamedTuple):
    amounts: Any  # [amounts, rows]
    totals: Any  # [tests, answers, amounts]


def batch_of(x: Any, tests: int, entries: int) -> Batch:
    """Each branch that waits has an entry in a list, and was left by a pass over some test."""
    rows = x.shape[1]
    return Batch(
        x=x,
        worst=np.empty(len(x), np.int64),
        rows=np.empty(rows, index),
        spare=np.empty(rows, index),
        pending=np.empty(min(entries, FAILED * tests) + 2, _PENDING),
        leaves=aligned_zeros(rows, np.int32),
    )


def variants_of(layout: Any, changed: Any, first_repeat: int, rows: int, outputs: int) -> Variants:
    """Room for some rows and repeats of `changed`, which is [changes, repeats, rows]."""
    groups, repeats = layout.change_at.shape[1], min(LANES, changed.shape[1] - first_repeat)
    capacity = rows * groups * repeats + 1
    return Variants(
        layout=layout,
        first_repeat=first_repeat,
        repeats=repeats,
        donors=aligned_zeros(len(changed) * rows * LANES, changed.dtype),
        with_row=np.empty((groups, rows), np.uint8),
        entries=np.empty(capacity, index),
        spare=np.empty(capacity, index),
        arrived=np.empty(capacity, index),
        leaves=np.empty(capacity, np.uint32),
        own_values=np.empty(rows),
        shifts=aligned_zeros(outputs * groups * rows * LANES, float),
    )


@in_place
def find_worst(batch: Batch) -> None:
    """Fill in `worst`, which a walk needs."""
    for column in range(len(batch.x)):
        batch.worst[column] = worst_answer(batch.x[column], np.int64(YES))


@inlined
def worst_answer(values: Any, worst: Any) -> Any:
    """The last of `worst` and the values' answers."""
    gaps = 0
    for at in range(index(len(values))):
        gaps += values[at] != values[at]
    for at in range(index(len(values) if gaps else 0)):
        if values[at] != values[at] and worst < FAILED:
            worst = np.int64(answer_to_nan(values[at]))
    return worst


@inlined
def walk_tree(tests: Any, sets: Any, root: int, batch: Batch, variants: Any, tally: Any) -> Any:
    """Find the rows' leaves, and count the variants that arrive at one. The last two can be None."""
    rows, pending = batch.rows, batch.pending
    for row in range(index(len(rows))):
        rows[row] = row
    _wait(pending[0], root, FAILED, (index(0), index(len(rows))), (index(0), index(0)), index(0))
    waiting, arrivals = 1, index(0)
    while waiting:
        waiting -= 1
        here = pending[waiting]
        branch, first, end, groups_above = here.branch, here.first_row, here.end_row, here.groups_above
        first_variant = middle_variant = end_variant = here.first_variant
        if branch < 0:
            for at in range(first, end):
                batch.leaves[rows[at]] = ~branch
            if variants is not None:
                for at in range(first_variant, here.end_variant):
                    variants.arrived[arrivals], variants.leaves[arrivals] = variants.entries[at], ~branch
                    arrivals += ONE
            continue

        test = tests[index(branch)]
        column = test.column
        if variants is not None:
            column = variants.layout.place_of_column[column]
        question = question_for(test, min(here.worst, batch.worst[column]))
        right = question.answer
        middle, moved = part(question, sets, batch.x[column], rows, batch.spare, first, end)
        append(rows, middle, batch.spare, moved)
        if tally is not None:
            _add_up(tally, branch, right, rows[middle:end])
            if right == YES:
                _add_up(tally, branch, NO, rows[first:middle])
        if variants is not None:
            middle_variant, end_variant = _part_variants(
                question, sets, column, batch, variants, here, middle
            )
            groups_above |= variants.layout.groups_of_column[column]

        # The right is walked first: its variants are last in their list, so they have room to grow.
        on_left, worst = (test.branches[NO], FAILED) if right == YES else (branch, right - 1)
        _wait(here, on_left, worst, (first, middle), (first_variant, middle_variant), groups_above)
        waiting += middle > first or middle_variant > first_variant
        on_right = test.branches[right]
        _wait(pending[waiting], on_right, FAILED, (middle, end), (middle_variant, end_variant), groups_above)
        waiting += end > middle or end_variant > middle_variant
    return arrivals


@inlined
def _wait(pending: Any, branch: int, worst: int, rows: Any, variants: Any, groups_above: Any) -> None:
    pending.branch, pending.worst, pending.groups_above = branch, worst, groups_above
    pending.first_row, pending.end_row = rows
    pending.first_variant, pending.end_variant = variants


@inlined
def _add_up(tally: Tally, test: int, side: int, rows: Any) -> None:
    """In four sums, since each addition to one would wait for the last."""
    in_fours = index(len(rows) - len(rows) % 4)
    for amount in range(len(tally.amounts)):
        values, first, second, third, fourth = tally.amounts[amount], 0.0, 0.0, 0.0, 0.0
        for at in range(index(0), in_fours, index(4)):
            first += values[rows[at]]
            second += values[rows[at + index(1)]]
            third += values[rows[at + index(2)]]
            fourth += values[rows[at + index(3)]]
        for row in rows[in_fours:]:
            first += values[row]
        tally.totals[test, side, amount] += (first + second) + (third + fourth)


@inlined
def _part_variants(
    question: Any, sets: Any, column: int, batch: Batch, variants: Variants, here: Any, middle: Any
) -> Any:
    """Part those that came here, and add those that leave their rows here. Gives where the two lists end."""
    layout, entries, spare = variants.layout, variants.entries, variants.spare
    values, first, end = batch.x[column], here.first_variant, here.end_variant
    if here.groups_above & layout.groups_of_column[column]:
        left, right = part_changed(question, sets, values, layout.change_at[column], variants, first, end)
    else:
        left, right = part(question, sets, values, entries, spare, first, end)
    went_left, went_right = batch.rows[here.first_row : middle], batch.rows[middle : here.end_row]
    for change in range(layout.first_change[column], layout.first_change[column + 1]):
        right = branch_off(question, sets, went_left, NO, variants, change, spare, right)
        left = branch_off(question, sets, went_right, YES, variants, change, entries, left)
    return left, append(entries, left, spare, right)
