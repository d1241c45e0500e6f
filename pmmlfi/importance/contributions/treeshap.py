"""Path-dependent TreeSHAP, by Gauss-Legendre quadrature.

Along a path, let z be the share of background rows that a feature's tests let through, and o be 1 if they
let this row through, else 0. With f(t) = z + t(o - z), a leaf of value v gives feature i

    v · (o_i - z_i) · ∫ Π_{j ≠ i} f_j(t) dt   over t from 0 to 1.

The integrand is a polynomial, so a few points give it exactly. One walk over the tree carries the product
down and the leaves' sum up, for a block of rows at once.
"""

from collections.abc import Iterator
from functools import cache
from itertools import product
from math import ceil, prod
from typing import Any, NamedTuple

import numpy as np
from numpy import uint32 as index

from pmmlfi.arrays import Floats, Ints
from pmmlfi.scoring.jit import in_place, inlined
from pmmlfi.scoring.trees.chains import FAILED, NO, YES
from pmmlfi.scoring.trees.forest import Trees
from pmmlfi.scoring.trees.lanes import aligned_zeros
from pmmlfi.scoring.trees.parting import answer
from pmmlfi.threads import chunked, in_threads

# The rows of a block, and those that one step of its vectorised loops takes.
_ROWS_AT_ONCE, _ROWS_IN_STEP = 256, 32
# One call of the kernel walks about so many tests. Threads can share the calls, and Ctrl-C gets in between.
_TESTS_AT_ONCE = 2**14
_WORTH_THREADS = 2**21  # operations
_NO_SIDE = -1


class _Model(NamedTuple):
    tests: Any
    sets: Any
    shares: Any  # [tests, answers]: of the background's rows at each test
    values: Any  # of the leaves
    means: Any  # of the leaves below each test


class _Block(NamedTuple):
    """As many rows as stay in the cache."""

    x: Any  # [columns, rows]
    found: Any  # [players, rows]
    has_gaps: Any  # for each column
    players: Any  # of each column


class _Call(NamedTuple):
    """Trees that are walked together."""

    roots: Ints
    tests: int
    depth: int
    points: Floats  # [2, points]: the values of t, and their weights


class _Path(NamedTuple):
    """The tests from the root to where the walk is. Most arrays have an entry for each level."""

    points: Any  # the values of t
    point_weights: Any
    test: Any
    player: Any
    side: Any  # the answer whose branch is being walked
    goes_to: Any  # [levels, rows]: the branch that each row takes
    products: Any  # [levels, points, rows] of f, over the players above
    sums: Any  # [levels, points, rows] of v times the product, over the leaves below
    z: Any  # [players]
    o: Any  # [players, rows]
    z_before: Any  # what they were for the test's player, before the test
    o_before: Any

    @staticmethod
    def empty(levels: int, points: Floats, players: int, rows: int) -> "_Path":
        return _Path(
            points=points[0],
            point_weights=points[1],
            test=np.empty(levels, np.uint32),
            player=np.empty(levels, np.uint32),
            side=np.empty(levels, np.int32),
            goes_to=_aligned(levels, rows, dtype=np.int32),
            products=_aligned(levels, points.shape[1], rows, value=1),
            sums=_aligned(levels, points.shape[1], rows),
            z=np.ones(players),
            o=_aligned(players, rows, value=1),
            z_before=np.empty(levels),
            o_before=_aligned(levels, rows),
        )


def _aligned(*shape: int, value: int = 0, dtype: Any = np.float64) -> Any:
    """The walk takes a third less time where no vector straddles two cache lines."""
    array = aligned_zeros(prod(shape), dtype).reshape(shape)
    array.fill(value)
    return array


class TreeShap:
    """One output of some trees. `covers` is the background's weight at [tests, answers]."""

    def __init__(self, trees: Trees, values: Floats, covers: Floats) -> None:
        values, shares = np.ascontiguousarray(values), covers.copy()
        means, depths = np.zeros(len(shares)), np.zeros(len(shares), np.int32)
        _summarise(trees.tests, shares, values, means, depths)
        is_leaf = trees.roots < 0
        self.base = float(means[trees.roots[~is_leaf]].sum() + np.nansum(values[~trees.roots[is_leaf]]))

        self._model = _Model(trees.tests, trees.sets, shares, values, means)
        self._calls = list(_calls(trees, depths))
        # Roughly the operations that one row takes.
        self.cost = sum(each.tests * (each.points.shape[1] + 1) for each in self._calls) * 2 // 3

    def explain(self, x: Floats, players: Ints, count: int, jobs: int) -> Floats:
        """[count of players, rows], given the trees' [columns, rows] and each column's player."""
        rows, x, has_gaps = x.shape[1], np.ascontiguousarray(x), np.isnan(x).any(axis=1)
        threads = jobs if self.cost * rows > _WORTH_THREADS else 1
        spans = chunked(rows, 0, fewest=_ROWS_AT_ONCE, parts=threads)
        tasks = list(product(spans, self._calls))

        def walk(task: tuple[slice, _Call]) -> Floats:
            span, call = task
            own = np.empty((count, x[:, span].shape[1]))
            blocks = ceil(own.shape[1] / _ROWS_AT_ONCE)
            size = ceil(own.shape[1] / blocks / _ROWS_IN_STEP) * _ROWS_IN_STEP
            block = _Block(_aligned(len(x), size), _aligned(count, size), has_gaps, players)
            path = _Path.empty(call.depth + 1, call.points, count, size)
            _walk_blocks(self._model, call.roots, block, path, x, span.start, own)
            return own

        found = np.zeros((count, rows))
        for (span, _), own in zip(tasks, in_threads(walk, tasks, threads), strict=True):
            found[:, span] += own
        return found


def _calls(trees: Trees, depths: Ints) -> Iterator[_Call]:
    """Trees go together if they need as many points: half of the players that a path can have."""
    splitting = np.flatnonzero(trees.roots >= 0)
    roots, sizes = trees.roots[splitting], np.diff(trees.first_test)[splitting]
    needs = (np.minimum(depths[roots], len(set(trees.features))) + 1) // 2
    for need in np.unique(needs):
        alike = np.flatnonzero(needs == need)
        call_at = (sizes[alike].cumsum() - 1) // _TESTS_AT_ONCE
        for own in np.split(alike, np.flatnonzero(np.diff(call_at)) + 1):
            yield _Call(roots[own], int(sizes[own].sum()), int(depths[roots[own]].max()), _points(need))


@cache
def _points(count: int) -> Floats:
    points, weights = np.polynomial.legendre.leggauss(count)
    return np.array([points + 1, weights]) / 2


@in_place
def _summarise(tests: Any, shares: Any, values: Any, means: Any, depths: Any) -> None:
    """Turn covers into shares, and find the mean and the depth below each test."""
    for test in range(len(tests)):  # a test's branches come before it
        if not sum(shares[test]):  # the two sides count equally, unless one predicts nothing
            for side in (NO, YES):
                branch = tests[test].branches[side]
                shares[test, side] = branch >= 0 or not np.isnan(values[~branch])
        total = max(sum(shares[test]), 1e-300)
        for side in range(FAILED + 1):
            shares[test, side] /= total
        for side in range(FAILED):
            branch = tests[test].branches[side]
            depths[test] = max(depths[test], 1 + (depths[branch] if branch >= 0 else 0))
            if shares[test, side]:
                means[test] += shares[test, side] * (means[branch] if branch >= 0 else values[~branch])


@in_place
def _walk_blocks(
    model: _Model, roots: Any, block: _Block, path: _Path, x: Any, first: int, found: Any
) -> None:
    """Fill [players, rows] with the trees' contributions to the rows of `x` from the first on."""
    for start in range(0, found.shape[1], block.x.shape[1]):
        rows = index(min(block.x.shape[1], found.shape[1] - start))  # the rest of the block is not read out
        for column in range(len(x)):
            for row in range(rows):
                block.x[column, row] = x[column, index(first + start) + row]
        _walk(model, roots, block, path)
        for player in range(len(found)):
            for row in range(rows):
                found[player, index(start) + row] = block.found[player, row]
                block.found[player, row] = 0.0


@inlined
def _walk(model: _Model, roots: Any, block: _Block, path: _Path) -> None:
    for root in roots:
        level = 0
        _enter(model, block, path, level, root)
        while level >= 0:
            if path.side[level] != _NO_SIDE:
                _credit(path, level, block.found)
            path.side[level] = _next_side(model, path, level)
            if path.side[level] == _NO_SIDE:
                _leave(path, level)
                level -= 1
                continue
            branch = _follow(model, path, level)
            if branch >= 0:
                level += 1
                _enter(model, block, path, level, branch)


@inlined
def _enter(model: _Model, block: _Block, path: _Path, level: int, number: int) -> None:
    test, rows = model.tests[index(number)], index(block.x.shape[1])
    column, threshold, player = test.column, test.threshold, block.players[test.column]
    path.test[level], path.player[level], path.side[level] = number, player, _NO_SIDE
    path.z_before[level] = path.z[player]
    if test.members >= 0 or block.has_gaps[column]:
        for row in range(rows):
            path.goes_to[level, row] = test.branches[
                answer(threshold, test.members, model.sets, block.x[column, row])
            ]
    else:  # the same, in a form that is compiled for several rows at once
        no, yes = test.branches[NO], test.branches[YES]
        for row in range(rows):
            path.goes_to[level, row] = yes if block.x[column, row] > threshold else no
    for row in range(rows):
        path.o_before[level, row] = path.o[player, row]
    for point in range(len(path.points)):
        for row in range(rows):
            path.sums[level, point, row] = 0.0


@inlined
def _next_side(model: _Model, path: _Path, level: int) -> int:
    """The next answer with a branch of its own that a background row, or one of these rows, takes."""
    branches = model.tests[path.test[level]].branches
    for side in range(path.side[level] + 1, FAILED + 1):
        is_new = True
        for earlier in range(side):
            is_new &= branches[earlier] != branches[side]
        if is_new and model.shares[path.test[level], side]:
            return side
        arrivals = 0
        for row in range(index(path.o.shape[1] if is_new else 0)):
            arrivals += path.goes_to[level, row] == branches[side]
        if arrivals:
            return side
    return _NO_SIDE


@inlined
def _follow(model: _Model, path: _Path, level: int) -> int:
    """Carry the product down the current branch, and give that branch. At a leaf, the sum starts."""
    number, side, rows = path.test[level], path.side[level], index(path.o.shape[1])
    test, share = model.tests[number], model.shares[number, side]
    player, branch = path.player[level], test.branches[side]
    old = path.z_before[level]
    new = path.z[player] = old * share
    for row in range(rows):
        path.o[player, row] = path.o_before[level, row] if path.goes_to[level, row] == branch else 0.0
    value = 1.0 if branch >= 0 else model.values[~branch]
    if value != value:  # a leaf that predicts nothing is given the mean of its test
        value = model.means[number]
    into = path.products if branch >= 0 else path.sums
    for point in range(len(path.points)):
        t = path.points[point]
        # The player's new f over its old one, for a row that was stopped above, got here, or passes.
        factor, always = value / (old + t * (1 - old)), value * share
        if_reached, if_passed = new * (1 - t) * factor - always, t * factor
        for row in range(rows):
            ratio = always + path.o_before[level, row] * if_reached + path.o[player, row] * if_passed
            into[level + 1, point, row] = path.products[level, point, row] * ratio
    return int(branch)


@inlined
def _credit(path: _Path, level: int, found: Any) -> None:
    """Credit the leaves of a finished branch to the test's player, less what its earlier tests will give."""
    player, rows = path.player[level], index(found.shape[1])
    old, new = path.z_before[level], path.z[player]
    for point in range(len(path.points)):
        t, weight = path.points[point], path.point_weights[point]
        earlier = (1 - old) / (old + t * (1 - old))
        if_stopped = weight * (-1 / (1 - t) - earlier)
        if_passed = weight * ((1 - new) / (new + t * (1 - new)) - earlier) - if_stopped
        for row in range(rows):
            below = path.sums[level + 1, point, row]
            path.sums[level, point, row] += below
            found[player, row] += below * (
                path.o_before[level, row] * if_stopped + path.o[player, row] * if_passed
            )


@inlined
def _leave(path: _Path, level: int) -> None:
    player = path.player[level]
    path.z[player] = path.z_before[level]
    for row in range(index(path.o.shape[1])):
        path.o[player, row] = path.o_before[level, row]
