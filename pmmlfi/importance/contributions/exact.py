"""Exact contributions, where the margin is a weighted sum of features and trees."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.importance.additive import Sum
from pmmlfi.importance.pace import Pace
from pmmlfi.importance.replay import replay
from pmmlfi.importance.sample import Sample
from pmmlfi.scoring.program import Rows
from pmmlfi.threads import chunked

if TYPE_CHECKING:
    from pmmlfi.importance.contributions.treeshap import TreeShap


class ExactContributions:
    def __init__(self, background: Sample, sums: Sequence[Sum], pace: Pace) -> None:
        model = background.model
        self.program, self.sums = model.program, sums
        self.player = {name: at for at, name in enumerate(model.feature_columns)}
        self.player_of_slot = {
            column.slot: self.player[name]
            for name, copies in model.feature_columns.items()
            for column in copies
        }
        terms = list(dict.fromkeys(slot for each in sums for slot in each.features))
        self.means = _means(background, terms)
        self.walks = self._walks(background, pace) if any(each.forests for each in sums) else []
        self.plan = self.program.plan(
            [*terms, *(slot for _, walk in self.walks for slot in walk.trees.slots)]
        )
        self.bases = np.array([each.constant for each in sums])
        for output, each in enumerate(sums):
            self.bases[output] += sum(weight * self.means[slot] for slot, weight in each.features.items())
        for output, walk in self.walks:
            self.bases[output] += walk.base

    def _walks(self, background: Sample, pace: Pace) -> list[tuple[int, "TreeShap"]]:
        """For each sum of trees, the output that it adds to."""
        from pmmlfi.importance.contributions.treeshap import TreeShap

        trees = list(dict.fromkeys(part.forest.trees for each in self.sums for part in each.forests))
        covers = replay(
            background, trees, 1, lambda chunk: chunk.send_all(chunk.weights[None]), pace.silent()
        )
        players = {each: [self.player.get(name, 0) for name in each.features] for each in trees}
        return [
            (output, TreeShap(forest.trees, steps, covers[forest.trees], players[forest.trees]))
            for output, each in enumerate(self.sums)
            for forest, steps in each.forests
        ]

    def explain(self, rows: Rows) -> Floats:
        """[outputs, features, rows]."""
        values = self.program.evaluate_on(self.plan, rows)
        found = np.zeros((len(self.sums), len(self.player), len(rows.selected)))
        for output, each in enumerate(self.sums):
            for slot, weight in each.features.items():
                found[output, self.player_of_slot[slot]] += weight * (values[slot] - self.means[slot])
        for output, walk in self.walks:
            walk.add_to(found[output], np.array([values[slot] for slot in walk.trees.slots]))
        return found


def _means(sample: Sample, slots: Sequence[int]) -> dict[int, float]:
    program, totals = sample.model.program, np.zeros(len(slots))
    plan = program.plan(slots)
    for chunk in chunked(len(sample), len(plan)) if slots else ():
        values, weights = program.evaluate_on(plan, sample.rows, chunk), sample.weights_at(chunk)
        totals += [values[slot] @ weights for slot in slots]
    return dict(zip(slots, (totals / sample.total_weight).tolist(), strict=True))
