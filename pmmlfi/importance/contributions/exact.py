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
from pmmlfi.scoring.program import Rows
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
        self.sums, self._program = sums, background.model.program
        linear = [each for each in sums if isinstance(each, Sum)]
        voting = [each.forest.trees for each in sums if isinstance(each, Vote)]
        forests = dict.fromkeys(voting or (forest.trees for each in linear for forest, _ in each.forests))
        plan = set(self._program.plan(slot for trees in forests for slot in trees.slots))
        self._bases = np.array([each.constant for each in sums], float)

        self._features: WeightedFeatures | None = None
        if any(each.features for each in linear):
            from pmmlfi.importance.contributions.linear import WeightedFeatures

            self._features = WeightedFeatures(background, linear, layout, in_trees=plan)
            self._bases += self._features.bases
            layout, plan = self._features.dense_layout, plan | self._features.plan
        self._plan, self._width = sorted(plan), len(layout.members) + 1
        self.cost = self._program.cost(self._plan)  # roughly the operations that one row takes

        self.forests: Forests | None = None
        if forests:
            from pmmlfi.importance.contributions.forests import Forests

            self.forests = Forests(background, sums, forests, layout, jobs, as_in_format_1=as_in_format_1)
            self._bases += self.forests.bases
            self.cost += self.forests.cost

    def chunks(self, rows: int) -> list[slice]:
        cells = len(self._plan) + self._width * len(self.sums)
        if not self.forests:
            return chunked(rows, cells, fewest=64, parts=1)
        most = min(max(_OPERATIONS_PER_CHUNK // self.cost, 256), 4096)
        return chunked(rows, cells, fewest=256, most=most)  # idle threads share a chunk's rows and trees

    def on(self, rows: Rows) -> Callable[[slice, int], Contributions]:
        """A function that explains a chunk of these rows, on so many threads."""
        return partial(self.explain, rows)

    def explain(self, rows: Rows, chunk: slice, jobs: int) -> Contributions:
        values = self._program.evaluate_on(self._plan, rows, chunk)
        found = np.zeros((len(self.sums), self._width, len(rows.selected[chunk])))
        found[:, -1] = self._bases[:, None]
        if self._features:
            self._features.add_to(found, values)
        if self.forests:
            self.forests.add_to(found, values, jobs)
        terms = self._features.terms(values) if self._features else None
        return Contributions(found[:, :-1], found[:, -1], terms=terms)
