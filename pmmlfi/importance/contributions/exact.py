"""Exact contributions, where what is explained is a weighted sum of features and trees."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from pmmlfi.importance.additive import Sum, Vote
from pmmlfi.importance.contributions.layout import ColumnLayout
from pmmlfi.importance.contributions.values import Contributions
from pmmlfi.importance.sample import Sample
from pmmlfi.scoring.program import Program, Rows
from pmmlfi.scoring.trees.forest import Forest, Trees
from pmmlfi.threads import chunked

# One loads numba and the other SciPy, and few models need both.
if TYPE_CHECKING:
    from pmmlfi.importance.contributions.forests import Forests
    from pmmlfi.importance.contributions.linear import WeightedFeatures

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
        self.sums = sums
        linear = [each for each in sums if isinstance(each, Sum)]
        forests = _forest_slots(background.model.program, sums)

        self._features: WeightedFeatures | None = None
        if any(each.features for each in linear):
            from pmmlfi.importance.contributions.linear import WeightedFeatures

            in_trees = set(background.model.program.plan(forests.values()))
            self._features = WeightedFeatures(background, linear, layout, in_trees)
            layout = self._features.dense_layout

        self.forests: Forests | None = None
        if forests:
            from pmmlfi.importance.contributions.forests import Forests

            self.forests = Forests(background, sums, forests, layout, jobs, as_in_format_1=as_in_format_1)

        parts = [each for each in (self._features, self.forests) if each]
        self._width = len(layout.members) + 1
        self._bases = np.array([each.constant for each in sums]) + sum(each.bases for each in parts)
        self._cells = self._width * len(sums) + sum(each.cells for each in parts)
        self.cost = sum(each.cost for each in parts)  # roughly the operations that one row takes

    def chunks(self, rows: int) -> list[slice]:
        if not self.forests:
            return chunked(rows, self._cells, fewest=64, parts=1)
        most = min(max(_OPERATIONS_PER_CHUNK // self.cost, 256), 4096)
        return chunked(rows, self._cells, fewest=256, most=most)  # idle threads share a chunk

    def on(self, rows: Rows) -> Callable[[slice, int], Contributions]:
        """A function that explains a chunk of these rows, on so many threads."""
        return partial(self.explain, rows)

    def explain(self, rows: Rows, chunk: slice, jobs: int) -> Contributions:
        found = np.zeros((len(self.sums), self._width, len(rows.selected[chunk])))
        found[:, -1] = self._bases[:, None]
        terms = self._features.add_to(found, rows, chunk) if self._features else None
        if self.forests:
            self.forests.add_to(found, rows, chunk, jobs)
        return Contributions(found[:, :-1], found[:, -1], terms=terms)


def _forest_slots(program: Program, sums: Sequence[Sum | Vote]) -> dict[Trees, int]:
    steps = enumerate(each.function for each in program.steps)
    slot_of = {function: slot for slot, function in steps if isinstance(function, Forest)}
    voting = [each.forest for each in sums if isinstance(each, Vote)]
    summed = [forest for each in sums if isinstance(each, Sum) for forest, _ in each.forests]
    return {forest.trees: slot_of[forest] for forest in (*voting, *summed)}
