"""Exact contributions, where what is explained is a weighted sum of features and trees."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from pmmlfi.importance.additive import Sum, Vote
from pmmlfi.importance.contributions.layout import ColumnLayout
from pmmlfi.importance.contributions.linear import WeightedFeatures
from pmmlfi.importance.contributions.values import Contributions
from pmmlfi.importance.sample import Sample
from pmmlfi.scoring.program import Program, Rows
from pmmlfi.scoring.trees.forest import Forest, Trees
from pmmlfi.threads import chunked

# Progress is shown, and Ctrl-C gets in, well within a second.
_OPERATIONS_PER_CHUNK = 2**29


class Exact:
    """There is one of the `sums` for each output."""

    def __init__(
        self,
        background: Sample,
        sums: Sequence[Sum | Vote],
        layout: ColumnLayout,
        jobs: int | None,
        *,
        as_in_format_1: bool = False,
    ) -> None:
        program = background.model.program
        slots, linear = _forest_slots(program, sums), [each for each in sums if isinstance(each, Sum)]
        self._features = WeightedFeatures(background, linear, layout, set(program.plan(slots.values())))
        layout = self._features.dense_layout
        self.sums, self.forests, self._width = sums, None, len(layout.members) + 1
        self._bases = np.array([each.constant for each in sums], float) + self._features.bases
        # Roughly the operations that one row takes, and its values.
        self.cost = program.cost(self._features.plan)
        self._cells = len(self._features.plan) + self._width * len(sums)
        if slots:
            from pmmlfi.importance.contributions.forests import Forests  # it loads numba

            self.forests = Forests(background, sums, slots, layout, jobs, as_in_format_1)
            self._bases += self.forests.bases
            self.cost += self.forests.cost
            self._cells += self.forests.cells

    def chunks(self, rows: int) -> list[slice]:
        if not self.forests:
            return chunked(rows, self._cells, fewest=64, parts=1)
        most = min(max(_OPERATIONS_PER_CHUNK // (self.cost + 1), 256), 4096)
        return chunked(rows, self._cells, fewest=256, most=most)  # idle threads share a chunk

    def on(self, rows: Rows) -> Callable[[slice, int], Contributions]:
        """A function that explains a chunk of these rows, on so many threads."""
        return partial(self.explain, rows)

    def explain(self, rows: Rows, chunk: slice, jobs: int) -> Contributions:
        found = np.zeros((len(self.sums), self._width, len(rows.selected[chunk])))
        found[:, -1] = self._bases[:, None]
        terms = self._features.add_to(found, rows, chunk)
        if self.forests:
            self.forests.add_to(found, rows, chunk, jobs)
        return Contributions(found[:, :-1], found[:, -1], terms=terms)


def _forest_slots(program: Program, sums: Sequence[Sum | Vote]) -> dict[Trees, int]:
    steps = enumerate(each.function for each in program.steps)
    slot_of = {function: slot for slot, function in steps if isinstance(function, Forest)}
    voting = [each.forest for each in sums if isinstance(each, Vote)]
    summed = [forest for each in sums if isinstance(each, Sum) for forest, _ in each.forests]
    return {forest.trees: slot_of[forest] for forest in (*voting, *summed)}
