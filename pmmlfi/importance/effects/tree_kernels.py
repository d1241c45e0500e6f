"""Partial dependence of sums of trees, for all fields or pairs in one walk.

A row with field f set to v ends in a leaf if v passes the path's tests of f, and the row passes all its other
tests. So a leaf adds to the partial dependence of f at v

    its value  x  [v passes the tests of f]  x  the weight of the rows that pass the tests of other fields,

and likewise for a pair. Only the fields on the path matter. The rows that pass a field's tests are kept as
bits, so each weight is an AND and a count.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from pmmlfi.importance.effects.bit_sets import ALL, NONE, ONE, include, intersect, weight_of_both
from pmmlfi.scoring.jit import inlined, kernel
from pmmlfi.scoring.trees.chains import FAILED, MISSING, NO, YES
from pmmlfi.scoring.trees.parting import answer, answer_to_nan


class Background(NamedTuple):
    """The rows that are averaged over, each as one bit."""

    yes: Any  # [questions, words]
    gaps: Any  # [columns, 2, words]: where the value is missing, and where it has failed
    everyone: Any  # [words]
    weights: Any  # [rows], or empty if all are 1


class Points(NamedTuple):
    """The values at which the partial dependence is wanted."""

    x: Any  # [columns, points]
    counts: Any  # how many each field has
    pair_at: Any  # [fields, fields]: the place of a pair's results, or -1. Empty where no pairs are wanted.


class DependenceSums(NamedTuple):
    """Sums over the background, not yet divided by its weight."""

    shifts: Any  # [fields, outputs, points]: the partial dependence less the mean prediction
    interactions: Any  # [pairs, outputs, points]: the same for a pair, less its two fields' shifts


class _Path(NamedTuple):
    """For each test on the way to a leaf: what passes it, and all earlier tests of the same field."""

    fields: Any
    rows: Any  # [depth, words]
    points: Any  # [depth, points]
    deepest: Any  # for a leaf: the deepest test of each field
    later: Any  # and the rows that pass all the tests from each of those on
    scratch: Any  # [2, words]
    others: Any  # and the weight of those that pass all but each


@kernel
def survey(tests: Any, first_test: Any, field_of_column: Any, combined: Any) -> Any:
    """Mark the pairs of fields that share a path in `combined`. Gives each test's depth and paths to it."""
    depths, paths = np.zeros(len(tests), np.int64), np.zeros(len(tests))
    for tree in range(len(first_test) - 1):
        first, end = first_test[tree], first_test[tree + 1]
        above = np.zeros((end - first, len(combined)), np.bool_)
        for test in range(end - 1, first - 1, -1):
            field, branches = field_of_column[tests[test].column], tests[test].branches
            paths[test] = max(paths[test], 1)
            if len(combined):
                include(combined[field], above[test - first])
                above[test - first, field] = True
            for side in range(len(branches)):
                child = branches[side]
                if child >= 0 and _answers_leading(branches, side):
                    depths[child] = max(depths[child], depths[test] + 1)
                    paths[child] += paths[test]
                    include(above[child - first], above[test - first])
    return depths, paths


@kernel
def ask(questions: Any, first_question: Any, sets: Any, x: Any, weights: Any) -> Background:
    """Put every distinct test to [columns, rows]. A column's thresholds are in ascending order."""
    columns, rows = x.shape
    words = (rows + 63) // 64
    yes, gaps = np.zeros((len(questions), words), uint64), np.zeros((columns, 2, words), uint64)
    everyone = np.full(words, ALL)
    everyone[-1] >>= uint64(words * 64 - rows)
    thresholds = questions["threshold"].copy()
    for column in range(columns):
        first, end = first_question[column], first_question[column + 1]
        is_ordered = first < end and questions[first].members < 0
        for row in range(rows):
            value, word, bit = x[column, row], row // 64, ONE << uint64(row % 64)
            if value != value:
                gaps[column, answer_to_nan(value) - MISSING, word] |= bit
            elif is_ordered:
                exceeded = _count_below(thresholds, first, end, value)
                if exceeded:
                    yes[first + exceeded - 1, word] |= bit
            else:
                for at in range(first, end):
                    yes[at, word] |= bit * answer(0.0, questions[at].members, sets, value)
        if is_ordered:  # what exceeds a threshold exceeds all lower ones
            for at in range(end - 2, first - 1, -1):
                include(yes[at], yes[at + 1])
    return Background(yes, gaps, everyone, weights)


@kernel
def add_dependence(
    trees: Any, values: Any, outputs: Any, background: Background, points: Points, totals: DependenceSums
) -> None:
    """`trees` is a `Questioned`. The [leaves, len(outputs)] values add to these outputs."""
    depth, words = trees.depth + 1, len(background.everyone)
    path = _Path(
        np.empty(depth, np.int64),
        np.empty((depth, words), uint64),
        np.empty((depth, points.x.shape[1]), np.bool_),
        np.empty(depth, np.int64),
        np.empty((depth + 1, words), uint64),
        np.empty((2, words), uint64),
        np.empty(depth),
    )
    tests, next_side = np.empty(depth, np.int64), np.empty(depth, np.int64)
    for root in trees.roots:
        level = 0 if root >= 0 else -1
        tests[0], next_side[0] = root, 0
        while level >= 0:
            test, side = tests[level], next_side[level]
            if side > FAILED:
                level -= 1
                continue
            next_side[level] += 1
            branches = trees.tests[test].branches
            answers = _answers_leading(branches, side)
            if answers and _follow(trees, test, answers, level, background, points, path):
                if branches[side] >= 0:
                    level += 1
                    tests[level], next_side[level] = branches[side], 0
                else:
                    _add_leaf(values[~branches[side]], outputs, level, background, points, path, totals)


@inlined
def _answers_leading(branches: Any, side: int) -> int:
    """As bits, all answers that lead where this one does. 0 if an earlier one is among them."""
    answers = 0
    for other in range(len(branches)):
        answers |= int(branches[other] == branches[side]) << other
    return 0 if answers & ((1 << side) - 1) else answers


@inlined
def _follow(trees: Any, at: int, answers: int, level: int, background: Any, points: Any, path: Any) -> bool:
    """Fill in one level of the path. False if neither a row nor a point can take this branch."""
    test = trees.tests[at]
    field, earlier = trees.field_of_column[test.column], level - 1
    while earlier >= 0 and path.fields[earlier] != field:
        earlier -= 1
    path.fields[level] = field

    before, rows = path.rows[earlier] if earlier >= 0 else background.everyone, path.rows[level]
    yes = background.yes[trees.question_at[at]]
    missing, failed = background.gaps[test.column, 0], background.gaps[test.column, 1]
    if_no, if_yes = ALL if answers >> NO & 1 else NONE, ALL if answers >> YES & 1 else NONE
    if_missing, if_failed = (
        ALL if answers >> MISSING & 1 else NONE,
        ALL if answers >> FAILED & 1 else NONE,
    )
    anyone = NONE
    for word in range(uint64(len(rows))):
        no = ~(yes[word] | missing[word] | failed[word])
        taking = no & if_no | yes[word] & if_yes | missing[word] & if_missing | failed[word] & if_failed
        rows[word] = before[word] & taking
        anyone |= rows[word]

    x, passes, any_point = points.x[test.column], path.points[level], False
    for point in range(uint64(points.counts[field])):
        takes = answers >> answer(test.threshold, test.members, trees.sets, x[point]) & 1
        passes[point] = takes and (earlier < 0 or path.points[earlier, point])
        any_point |= passes[point]
    return bool(anyone) or any_point


@inlined
def _add_leaf(
    values: Any, outputs: Any, level: int, background: Any, points: Any, path: Any, totals: Any
) -> None:
    count = _deepest_tests(path, level)
    later, before, weights = path.later, path.scratch[0], background.weights
    intersect(later[count], background.everyone, background.everyone)
    for at in range(count - 1, -1, -1):
        intersect(later[at], later[at + 1], path.rows[path.deepest[at]])
    arriving = weight_of_both(later[0], later[0], weights)

    intersect(before, background.everyone, background.everyone)
    for at in range(count):
        own = path.deepest[at]
        field, passes = path.fields[own], path.points[own]
        path.others[at] = others = weight_of_both(before, later[at + 1], weights)
        intersect(before, before, path.rows[own])
        for output in range(len(outputs) if others else 0):
            shifts, value = totals.shifts[field, outputs[output]], values[output]
            gained, lost = value * others, _times(value, arriving)
            for point in range(uint64(points.counts[field])):
                shifts[point] += (gained if passes[point] else 0.0) - lost
    if len(points.pair_at):
        _add_pairs(values, outputs, count, arriving, background, points, path, totals)


@inlined
def _add_pairs(
    values: Any,
    outputs: Any,
    count: int,
    arriving: float,
    background: Any,
    points: Any,
    path: Any,
    totals: Any,
) -> None:
    before, between = path.scratch[0], path.scratch[1]
    intersect(before, background.everyone, background.everyone)
    for first in range(count - 1):
        one = path.deepest[first]
        intersect(between, before, before)
        for second in range(first + 1, count):
            other = path.deepest[second]
            pair = points.pair_at[path.fields[one], path.fields[other]]
            rest = weight_of_both(between, path.later[second + 1], background.weights) if pair >= 0 else 0.0
            intersect(between, between, path.rows[other])
            for output in range(len(outputs) if rest else 0):
                value, sums = values[output], totals.interactions[pair, outputs[output]]
                both, neither = value * rest, _times(value, arriving)
                of_one, of_other = _times(value, path.others[first]), _times(value, path.others[second])
                passes_one, passes_other = path.points[one], path.points[other]
                for point in range(uint64(len(sums))):
                    a, b = passes_one[point], passes_other[point]
                    singly = (of_one if a else 0.0) + (of_other if b else 0.0)
                    sums[point] += (both if a & b else 0.0) - singly + neither
        intersect(before, before, path.rows[one])


@inlined
def _deepest_tests(path: Any, level: int) -> int:
    count = 0
    for at in range(level, -1, -1):
        is_new = True
        for known in range(count):
            is_new &= path.fields[path.deepest[known]] != path.fields[at]
        path.deepest[count] = at
        count += is_new
    return count


@inlined
def _times(value: float, weight: float) -> float:
    """A leaf with no prediction does no harm where no row arrives."""
    return value * weight if weight else 0.0


@inlined
def _count_below(thresholds: Any, first: int, end: int, value: float) -> int:
    """A binary search with no branch to guess."""
    at, size = first, end - first
    while size > 1:
        half = size // 2
        at += half * (thresholds[uint64(at + half - 1)] < value)
        size -= half
    return int(at - first + (thresholds[uint64(at)] < value))
