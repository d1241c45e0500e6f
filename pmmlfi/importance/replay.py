"""Sending rows through trees, to see what passes each test."""

from collections.abc import Callable, Sequence

import numpy as np

from pmmlfi.arrays import Bools, Floats, Ints
from pmmlfi.importance.pace import Pace
from pmmlfi.importance.sample import Sample
from pmmlfi.scoring.trees.chains import MISSING, NO, YES
from pmmlfi.scoring.trees.forest import ROWS_PER_WALK, Trees, Walk
from pmmlfi.threads import chunked, in_threads


class Chunk:
    """Some rows, and the totals that they add to each set of trees."""

    def __init__(
        self, sample: Sample, forests: Sequence[Trees], rows: slice, amounts: int, plan: Sequence[int]
    ):
        values = sample.model.program.evaluate_on(plan, sample.rows, rows)
        self.rows = rows
        self.weights = sample.weights_at(rows)
        self._walks = {
            trees: Walk(trees, np.array([values[slot] for slot in trees.slots])) for trees in forests
        }
        self.totals: dict[Trees, Floats] = {
            trees: np.zeros((len(trees.tests), 4, amounts)) for trees in forests
        }

    def send(self, trees: Trees, tree: int, amounts: Floats) -> Ints:
        """Add [amounts, rows] along the rows' paths in one tree, and return their leaves."""
        self._walks[trees].tally(slice(tree, tree + 1), amounts, self.totals[trees])
        return self._walks[trees].leaves

    def send_all(self, amounts: Floats) -> None:
        for trees, walk in self._walks.items():
            walk.tally(slice(None), np.ascontiguousarray(amounts), self.totals[trees])


def replay(
    sample: Sample, forests: Sequence[Trees], amounts: int, send: Callable[[Chunk], None], pace: Pace
) -> dict[Trees, Floats]:
    """[tests, answers, amounts] for each set of trees, after `send` has sent every chunk through them."""
    plan = sample.model.program.plan(slot for trees in forests for slot in trees.slots)

    def work(rows: slice) -> dict[Trees, Floats]:
        chunk = Chunk(sample, forests, rows, amounts, plan)
        send(chunk)
        return chunk.totals

    chunks = chunked(
        len(sample), len(plan) + sum(len(trees.slots) for trees in forests), fewest=2048, most=ROWS_PER_WALK
    )
    totals: dict[Trees, Floats] = {}
    for part in in_threads(work, chunks, pace.jobs, pace.progress):
        totals = {trees: np.add(each, totals.get(trees, 0), out=each) for trees, each in part.items()}
    return totals


def at_leaves(trees: Trees, totals: Floats) -> tuple[Floats, Bools]:
    """[leaves, amounts]; and which leaves are the two ends of a test, where training rows must arrive."""
    branches = trees.tests["branches"]
    leaves, amounts = trees.first_leaf[-1], totals[branches < 0]
    sums = np.column_stack([np.bincount(~branches[branches < 0], each, leaves) for each in amounts.T])
    sides = branches[:, :2][trees.is_split]
    return sums.astype(np.float64), np.bincount(~sides[sides < 0], minlength=leaves) > 0


def sides_of(trees: Trees, totals: Floats) -> Floats:
    """The totals, with the rows that surrogates decide on the side that they are sent to."""
    branches, sides = trees.tests["branches"], totals.copy()

    def is_no_split(branch: Ints) -> Bools:
        return np.asarray((branch >= 0) & ~trees.is_split[np.maximum(branch, 0)])

    splits = np.flatnonzero(trees.is_split & totals[:, MISSING].any(axis=1))
    splits = splits[is_no_split(branches[splits, MISSING])]
    # One side may first confirm what the split implies. The other's branch is the child that it takes.
    direct = np.where(is_no_split(branches[splits, NO]), YES, NO)
    sides[splits, 1 - direct] += totals[splits, MISSING]
    sides[splits, MISSING] = 0
    surrogates = branches[splits, MISSING]
    while len(splits):
        goes_there = branches[surrogates] == branches[splits, direct, None]
        moved = (totals[surrogates] * goes_there[..., None]).sum(axis=1)
        sides[splits, direct] += moved
        sides[splits, 1 - direct] -= moved
        goes_on = is_no_split(branches[surrogates, MISSING]) & ~goes_there[:, MISSING]
        splits, direct, surrogates = splits[goes_on], direct[goes_on], branches[surrogates[goes_on], MISSING]
    return sides


def leaves_in(sample: Sample, wanted: Sequence[tuple[Trees, int]]) -> dict[tuple[Trees, int], Ints]:
    """Each row's leaf in some trees, which are given by their set and their position in it."""
    forests = list(dict.fromkeys(trees for trees, _ in wanted))
    leaves: dict[tuple[Trees, int], Ints] = {each: np.empty(len(sample), np.intp) for each in wanted}

    def send(chunk: Chunk) -> None:
        for (trees, tree), own in leaves.items():
            own[chunk.rows] = chunk.send(trees, tree, chunk.weights[None])

    replay(sample, forests, 1, send, Pace(jobs=1))
    return leaves
