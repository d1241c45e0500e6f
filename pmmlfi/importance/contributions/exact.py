"""Exact contributions, where what is explained is a weighted sum of features and trees."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from pmmlfi.importance.additive import Sum, Vote
from pmmlfi.importance.contributions.layout import ColumnLayout
from pmmlfi.importance.contributions.linear import WeightedFeatures
from pmmlfi.importance.contributions.values import Contributions
from pmmlfi.importance.rollup import rollup
from pmmlfi.importance.sample import Sample
from pmmlfi.scoring.program import Rows
from pmmlfi.threads import chunked

if TYPE_CHECKING:
    from pmmlfi.importance.contributions.forests import TreePart


class Exact:
    """There is one of the `sums` for each output."""

    def __init__(
        self,
        background: Sample,
        sums: Sequence[Sum | Vote],
        layout: ColumnLayout,
        jobs: int | None,
        *,
        as_in_format_1: bool,
    ) -> None:
        self._program, features = background.model.program, list(background.model.feature_columns)
        self._tree_sums = _tree_sums(
            background, sums, jobs, by_feature=layout.by_feature, as_in_format_1=as_in_format_1
        )
        self.has_trees = bool(self._tree_sums)
        forests = list(dict.fromkeys(each.trees for each in self._tree_sums))
        in_trees = {name for trees in forests for own in trees.players.values() for name in own}
        linear = [each for each in sums if isinstance(each, Sum)]
        self._features = WeightedFeatures(background, linear, layout, in_trees)
        # [columns and then the base, players]
        self._tree_shares = {
            trees: self._features.shares @ rollup(list(trees.players), trees.players, features)
            for trees in forests
        }
        self._bases = np.array([each.constant for each in sums]) + self._features.bases
        for each in self._tree_sums:
            self._bases[each.output] += each.base
        tested = self._program.plan(slot for trees in forests for slot in trees.slots)
        self._plan = sorted(self._features.plan.union(tested))
        # Roughly the operations that one row takes.
        self.cost = self._program.cost(self._plan) + sum(each.shap.cost for each in self._tree_sums)

    def chunks(self, rows: int) -> list[slice]:
        cells = len(self._plan) + self._features.shares.shape[0] * len(self._bases)
        if not self.has_trees:
            return chunked(rows, cells, fewest=64, parts=1)
        return chunked(rows, cells, fewest=256, most=2048, parts=8)  # idle threads share a chunk's trees

    def on(self, rows: Rows) -> Callable[[slice, int], Contributions]:
        """A function that explains a chunk of these rows, on so many threads."""
        return partial(self._explain, rows)

    def _explain(self, rows: Rows, chunk: slice, jobs: int) -> Contributions:
        values = self._program.evaluate_on(self._plan, rows, chunk)
        found = np.zeros((len(self._bases), self._features.shares.shape[0], len(rows.selected[chunk])))
        found[:, -1] = self._bases[:, None]
        self._features.add_to(found, values)
        decided = {trees: trees.decide(values) for trees in self._tree_shares}
        for each in self._tree_sums:
            found[each.output] += self._tree_shares[each.trees] @ each.explain(decided[each.trees], jobs)
        return Contributions(found[:, :-1], found[:, -1], terms=self._features.terms(values))


def _tree_sums(
    background: Sample,
    sums: Sequence[Sum | Vote],
    jobs: int | None,
    *,
    by_feature: bool,
    as_in_format_1: bool,
) -> list[TreePart]:
    forests = [[each.forest] if isinstance(each, Vote) else [f.forest for f in each.forests] for each in sums]
    if not any(forests):
        return []
    from pmmlfi.importance.contributions.forests import CoveredTrees, TreePart, cover  # it loads numba

    covered = {
        trees: CoveredTrees(background.model, trees, by_feature=by_feature, as_in_format_1=as_in_format_1)
        for trees in dict.fromkeys(forest.trees for each in forests for forest in each)
    }
    cover(covered.values(), background, jobs)
    found = []
    for output, each in enumerate(sums):
        if isinstance(each, Vote):
            found.append(TreePart.of_vote(output, covered[each.forest.trees], each))
        else:
            found += [TreePart.of(output, covered[forest.trees], steps) for forest, steps in each.forests]
    return found
