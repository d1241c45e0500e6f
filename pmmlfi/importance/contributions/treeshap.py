"""Path-dependent TreeSHAP, by Gauss-Legendre quadrature.

Along a path, let z be the share of background rows that a feature's tests let through, and o be 1 if they
let this row through, else 0. With f(t) = z + t(o - z), a leaf of value v gives feature i

    v · (o_i - z_i) · ∫ Π_{j ≠ i} f_j(t) dt   over t from 0 to 1.

The integrand is a polynomial, so a few points give it exactly. One walk over the tree carries the product
down and the leaves' sum up, for a block of rows at once.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import uint32 as index

from pmmlfi.arrays import Floats
from pmmlfi.scoring.jit import kernel
from pmmlfi.scoring.trees.forest import Trees
from pmmlfi.scoring.trees.kernels import answer

_BLOCK = 256


class TreeShap:
    """One output of some trees. `covers` is the background's weight at [tests, answers, 1]."""

    def __init__(self, trees: Trees, values: Floats, covers: Floats, player_of: Sequence[int]) -> None:
        self.trees = trees
        self.values = np.ascontiguousarray(values)
        self.player_of = np.array(player_of, dtype=np.uint32)
        branches = trees.tests["branches"]
        weights = covers[..., 0].copy()
        # Where no background row arrives, the two sides count equally, unless one predicts nothing.
        predicts = (branches[:, :2] >= 0) | ~np.isnan(self.values[np.maximum(~branches[:, :2], 0)])
        weights[:, :2] += (weights.sum(axis=1) == 0)[:, None] * predicts
        self.shares = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
        self.means, depths = np.zeros(len(branches)), np.zeros(len(branches), np.int32)
        _summarise(trees.tests, self.shares, self.values, self.means, depths)
        self.base = sum(
            self.means[root] if root >= 0 else np.nan_to_num(self.values[~root]) for root in trees.roots
        )
        self.depth = int(depths.max(initial=0))
        points, point_weights = np.polynomial.legendre.leggauss(
            max(1, (min(self.depth, len(set(player_of))) + 1) // 2)
        )
        self.points = np.array([(points + 1) / 2, point_weights / 2])

    def add_to(self, contributions: Floats, x: Floats) -> None:
        """Add to [players, rows], given the trees' [columns, rows]."""
        trees = self.trees
        for start in range(0, x.shape[1], _BLOCK):
            block = np.ascontiguousarray(x[:, start : start + _BLOCK])
            found = np.zeros((len(contributions), block.shape[1]))
            _walk(
                trees.tests,
                trees.sets,
                trees.roots,
                self.shares,
                self.values,
                self.means,
                self.player_of,
                self.points,
                self.depth,
                block,
                found,
            )
            contributions[:, start : start + _BLOCK] += found


@kernel
def _summarise(tests: Any, shares: Any, values: Any, means: Any, depths: Any) -> None:
    for test in range(len(tests)):  # a test's branches come before it
        for side in range(3):
            branch = tests[test].branches[side]
            depths[test] = max(depths[test], 1 + (depths[branch] if branch >= 0 else 0))
            if shares[test, side]:
                means[test] += shares[test, side] * (means[branch] if branch >= 0 else values[~branch])


@kernel
def _walk(
    tests: Any,
    sets: Any,
    roots: Any,
    shares: Any,
    values: Any,
    means: Any,
    player_of: Any,
    points: Any,
    depth: int,
    x: Any,
    found: Any,
) -> None:
    rows, count = index(x.shape[1]), points.shape[1]
    # For each level of the walk: its test, the branch being followed, and where each row goes.
    test_at, side_at = np.empty(depth + 1, np.uint32), np.empty(depth + 1, np.int32)
    goes_to = np.empty((depth + 1, rows), np.int32)
    products, sums = np.ones((depth + 1, count, rows)), np.empty((depth + 1, count, rows))
    # z and o for each player, and what they were before each level's test.
    z, o = np.ones(len(found)), np.ones((len(found), rows))
    z_before, o_before = np.empty(depth + 1), np.empty((depth + 1, rows))

    for root in roots:
        level, entering = 0, root
        while root >= 0:
            if entering >= 0:
                test_at[level], side_at[level] = entering, -1
                test = tests[index(entering)]
                player = player_of[test.column]
                z_before[level] = z[player]
                for row in range(rows):
                    goes_to[level, row] = test.branches[
                        answer(test.threshold, test.members, sets, x[test.column, row])
                    ]
                for row in range(rows):
                    o_before[level, row] = o[player, row]
                for point in range(count):
                    for row in range(rows):
                        sums[level, point, row] = 0.0
                entering = -1
            here = test_at[level]
            test, side, old = tests[here], side_at[level], z_before[level]
            player = player_of[test.column]

            if side >= 0:  # the branch is done: credit its leaves to the player
                new = z[player]
                for point in range(count):
                    t, weight = points[0, point], points[1, point]
                    earlier = (1 - old) / (old + t * (1 - old))
                    if_stopped = weight * (-1 / (1 - t) - earlier)
                    if_passed = weight * ((1 - new) / (new + t * (1 - new)) - earlier) - if_stopped
                    for row in range(rows):
                        below = sums[level + 1, point, row]
                        sums[level, point, row] += below
                        found[player, row] += below * (
                            o_before[level, row] * if_stopped + o[player, row] * if_passed
                        )

            branch, share, is_visited = 0, 0.0, False
            while side < 3 and not is_visited:
                side += 1
                branch, share = test.branches[side], shares[here, side]
                is_visited = True
                for earlier_side in range(side):
                    is_visited &= test.branches[earlier_side] != branch
                if is_visited and not share:  # worth a visit only if a row goes there
                    arrivals = 0
                    for row in range(rows):
                        arrivals += goes_to[level, row] == branch
                    is_visited = arrivals > 0
            if not is_visited:
                z[player] = old
                for row in range(rows):
                    o[player, row] = o_before[level, row]
                if level == 0:
                    break
                level -= 1
                continue

            side_at[level], new = side, old * share
            z[player] = new
            for row in range(rows):
                o[player, row] = o_before[level, row] if goes_to[level, row] == branch else 0.0
            # A leaf that predicts nothing is given the mean of its test.
            value = 1.0 if branch >= 0 else values[~branch]
            value = means[here] if value != value else value
            into = products if branch >= 0 else sums
            for point in range(count):
                t = points[0, point]
                factor = value / (old + t * (1 - old))
                always = value * share
                if_reached, if_passed = new * (1 - t) * factor - always, t * factor
                for row in range(rows):
                    ratio = always + o_before[level, row] * if_reached + o[player, row] * if_passed
                    into[level + 1, point, row] = products[level, point, row] * ratio
            if branch >= 0:
                level, entering = level + 1, branch
