"""Sending rows through trees, to see what passes each test."""

from collections.abc import Callable, Sequence

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.importance.ranking import Options
from pmmlfi.importance.sample import Sample
from pmmlfi.scoring.program import chunked, in_threads
from pmmlfi.scoring.trees.forest import Trees


class Chunk:
    """Some rows, and the totals that they add to each set of trees."""

    def __init__(
        self, sample: Sample, forests: Sequence[Trees], rows: slice, amounts: int, plan: Sequence[int]
    ):
        values = sample.scorer.program.evaluate(plan, sample.rows.chunk(rows, plan))
        self.rows = rows
        self.weights = sample.weights_at(rows)
        self._x = {trees: np.column_stack([values[slot] for slot in trees.slots]) for trees in forests}
        self.totals = {trees: np.zeros((len(trees.tests), 4, amounts)) for trees in forests}

    def send(self, trees: Trees, tree: int, amounts: Floats) -> Ints:
        """Add [rows, amounts] along the rows' paths in one tree, and return their leaves."""
        from pmmlfi.scoring.trees.kernels import tally

        branches = np.empty(len(amounts), np.int32)
        tally(
            trees.tests, trees.sets, trees.roots[tree], self._x[trees], amounts, self.totals[trees], branches
        )
        return ~branches

    def send_all(self, amounts: Floats) -> None:
        amounts = np.ascontiguousarray(amounts)
        for trees in self.totals:
            for tree in range(len(trees.roots)):
                self.send(trees, tree, amounts)


def replay(
    sample: Sample, forests: Sequence[Trees], amounts: int, send: Callable[[Chunk], None], options: Options
) -> dict[Trees, Floats]:
    """[tests, answers, amounts] for each set of trees, after `send` has sent every chunk through them."""
    plan = sample.scorer.program.plan(slot for trees in forests for slot in trees.slots)

    def work(rows: slice) -> dict[Trees, Floats]:
        chunk = Chunk(sample, forests, rows, amounts, plan)
        send(chunk)
        return chunk.totals

    chunks = chunked(len(sample), len(plan) + sum(len(trees.slots) for trees in forests), fewest=2048)
    totals: dict[Trees, Floats] = {}
    for part in in_threads(work, chunks, options.jobs, options.progress):
        totals = {trees: np.add(each, totals.get(trees, 0), out=each) for trees, each in part.items()}
    return totals


def at_leaves(trees: Trees, totals: Floats) -> tuple[Floats, np.ndarray]:
    """[leaves, amounts]; and which leaves are the two ends of a test, where training rows must arrive."""
    branches = trees.tests["branches"]
    leaves, amounts = trees.first_leaf[-1], totals[branches < 0]
    sums = np.column_stack([np.bincount(~branches[branches < 0], each, leaves) for each in amounts.T])
    sides = branches[:, :2][trees.is_split]
    return sums, np.bincount(~sides[sides < 0], minlength=leaves) > 0
