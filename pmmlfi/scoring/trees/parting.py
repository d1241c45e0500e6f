"""How one test parts the rows that reach it, and their variants, into a left list and a right one.

Entries move by arithmetic rather than by a jump, which spares the processor a wrong guess for every other
one. Indices are unsigned so that numba does not check them for Python's negative indexing.

A variant's entry is one number. It holds the row, the group whose columns are changed, and as lanes the
repeats that have come this way together.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64 as index

from pmmlfi.scoring.faults import CAUSE_MASK, CAUSE_SHIFT
from pmmlfi.scoring.jit import inlined
from pmmlfi.scoring.trees.chains import FAILED, MISSING, NO, YES
from pmmlfi.scoring.trees.lanes import LANES, lanes_above

ONE = index(1)
GROUP_SHIFT, LANES_SHIFT = index(16), index(56)
_ROW_MASK, _GROUP_MASK = index(2**16 - 1), index(2**32 - 1)
_FIRST_LANE, _ALL_LANES = index(1 << 56), index(255 << 56)


class Question(NamedTuple):
    """What sends a value to the right."""

    answer: Any
    threshold: float
    members: int
    by_comparing: bool  # whether comparing with the threshold is enough to tell
    with_missing: bool  # whether MISSING goes to the right too


@inlined
def answer(threshold: float, members: int, sets: Any, value: float) -> Any:
    """NO, YES, MISSING or FAILED."""
    if value != value:
        return answer_to_nan(value)
    return np.uint32(sets[index(members + np.int64(value))] if members >= 0 else value > threshold)


@inlined
def answer_to_nan(value: float) -> Any:
    has_failed = (np.float64(value).view(np.int64) >> CAUSE_SHIFT) & CAUSE_MASK
    return np.uint32(FAILED if has_failed else MISSING)


@inlined
def question_for(test: Any, worst: int) -> Question:
    """Failed values, then missing ones with a branch of their own, are parted off before yes and no are."""
    to = test.branches
    if worst == FAILED or (worst == MISSING and to[MISSING] != to[NO] and to[MISSING] != to[YES]):
        return Question(worst, test.threshold, test.members, False, False)
    with_missing = worst == MISSING and to[MISSING] == to[YES]
    return Question(np.int64(YES), test.threshold, test.members, test.members < 0, with_missing)


@inlined
def goes_right(question: Question, sets: Any, value: float) -> Any:
    if question.by_comparing:
        return index(not value <= question.threshold if question.with_missing else value > question.threshold)
    found = answer(question.threshold, question.members, sets, value)
    return index((found == question.answer) | (question.with_missing & (found == MISSING)))


@inlined
def _lanes_going_right(question: Question, sets: Any, donors: Any, group: Any) -> Any:
    if question.by_comparing:
        return lanes_above(donors, group, question.threshold, question.with_missing)
    lanes = index(0)
    for lane in range(index(LANES)):
        lanes |= goes_right(question, sets, donors[group * index(LANES) + lane]) << lane
    return lanes


@inlined
def row_of(entry: Any) -> Any:
    return entry & _ROW_MASK


@inlined
def group_of(entry: Any) -> Any:
    return entry >> GROUP_SHIFT & _GROUP_MASK


@inlined
def part(question: Question, sets: Any, column: Any, entries: Any, spare: Any, first: Any, end: Any) -> Any:
    """Part entries by their rows' own values: the left stay, and the right go to `spare`.

    Gives where each of the two lists now ends.
    """
    if question.by_comparing and not question.with_missing:  # the usual case gets a loop of its own
        usual = Question(question.answer, question.threshold, question.members, True, False)
        return _part(usual, sets, column, entries, spare, first, end)
    return _part(question, sets, column, entries, spare, first, end)


@inlined
def _part(question: Question, sets: Any, column: Any, entries: Any, spare: Any, first: Any, end: Any) -> Any:
    left, right = first, index(0)
    for at in range(first, end):
        entry = entries[at]
        side = goes_right(question, sets, column[row_of(entry)])
        entries[left] = spare[right] = entry
        left, right = left + ONE - side, right + side
    return left, right


@inlined
def part_changed(
    question: Question, sets: Any, column: Any, changes: Any, variants: Any, first: Any, end: Any
) -> Any:
    """As `part`, for variants that may have other values in the column. `changes` has each group's, or -1."""
    entries, spare, rows = variants.entries, variants.spare, index(len(column))
    left, right = first, index(0)
    for at in range(first, end):
        entry = entries[at]
        row, change = row_of(entry), np.int64(changes[group_of(entry)])
        is_own = index(change >> 63)  # all ones or all zeros
        by_own = index(0) - goes_right(question, sets, column[row])
        by_donors = _lanes_going_right(
            question, sets, variants.donors, (index(change) & ~is_own) * rows + row
        )
        on_left = entry & ~((by_own & is_own | by_donors & ~is_own) << LANES_SHIFT)
        on_right = entry ^ on_left & _ALL_LANES
        entries[left], spare[right] = on_left, on_right
        left, right = left + index(on_left >= _FIRST_LANE), right + index(on_right >= _FIRST_LANE)
    return left, right


@inlined
def branch_off(
    question: Question, sets: Any, rows: Any, side: int, variants: Any, change: int, entries: Any, end: Any
) -> Any:
    """List the variants of one change that leave these rows, which all went to one side. Gives the end."""
    group, size = index(variants.layout.group_of_change[change]), index(variants.with_row.shape[1])
    with_row, own_lanes = variants.with_row[group], index(-side)
    for row in rows:
        lanes = _lanes_going_right(question, sets, variants.donors, index(change) * size + row)
        leaving = (lanes ^ own_lanes) & index(with_row[row])
        with_row[row] ^= leaving
        entries[end] = leaving << LANES_SHIFT | group << GROUP_SHIFT | row
        end += index(leaving != 0)
    return end


@inlined
def append(entries: Any, end: Any, more: Any, count: Any) -> Any:
    for at in range(count):
        entries[end + at] = more[at]
    return end + count
