"""Exact contributions, where what is explained is a weighted sum of features and trees."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from pmmlfi.arrays import Floats
from pmmlfi.importance.additive import Sum, Vote
from pmmlfi.importance.contributions.layout import ColumnLayout
from pmmlfi.importance.contributions.values import Contributions, SparseTerms
from pmmlfi.importance.rollup import rollup
from pmmlfi.importance.sample import Sample
from pmmlfi.scoring.program import Rows, Values
from pmmlfi.scoring.sparse import FeatureMatrix
from pmmlfi.threads import chunked

if TYPE_CHECKING:
    from pmmlfi.importance.contributions.forests import TreeSum

# Fewer terms and levels than this are read faster one by one than as a sparse matrix.
_FEWEST_SPARSE = 200


class _LinearPart:
    """Some features' slots, with their [outputs, slots] of weights and their means over the background."""

    def __init__(self, background: Sample, slots: Sequence[int], sums: Sequence[Sum], *, is_sparse: bool):
        program = background.model.program
        self.slots = slots
        self.weights = np.array([[each.features.get(slot, 0.0) for slot in slots] for each in sums])
        self._matrix = FeatureMatrix(program, slots) if is_sparse else None
        self.plan = self._matrix.plan if self._matrix else program.plan(slots)
        totals = np.zeros(len(slots))
        for chunk in chunked(len(background), len(self.plan), parts=1):
            values = program.evaluate_on(self.plan, background.rows, chunk)
            totals += self.read(values) @ background.weights_at(chunk)
        self.means = totals / background.total_weight

    def read(self, values: Values) -> Floats | sparse.csr_array:
        """[slots, rows]."""
        return self._matrix.of(values) if self._matrix else np.array([values[slot] for slot in self.slots])

    def add_to(self, found: Floats, shares: sparse.csr_array, values: Values) -> None:
        """Add to [outputs, columns, rows], given the [columns, slots] that each slot's part goes to."""
        x = self.read(values)
        for own, weights in zip(found, self.weights, strict=True):
            weighted = shares.multiply(weights).tocsr()
            if self._matrix:
                own += (weighted @ x).toarray() - (weighted @ self.means)[:, None]
            else:
                own += weighted @ (x - self.means[:, None])


class Exact:
    def __init__(
        self,
        background: Sample,
        sums: Sequence[Sum | Vote],
        layout: ColumnLayout,
        jobs: int | None,
        *,
        as_in_format_1: bool,
    ) -> None:
        model = background.model
        self._program = model.program
        self._tree_sums = _tree_sums(background, sums, jobs, as_in_format_1)
        self._forests = list(dict.fromkeys(each.trees for each in self._tree_sums))
        number_of = {name: at for at, name in enumerate(model.feature_columns)}
        feature_at = {
            each.slot: number_of[name] for name, copies in model.feature_columns.items() for each in copies
        }

        linear = [each for each in sums if isinstance(each, Sum)]
        slots = list(dict.fromkeys(slot for each in linear for slot in each.features))
        in_blocks = [slot for slot in slots if self._program.steps[slot].entry]
        sparse_slots = set(in_blocks if len(in_blocks) >= _FEWEST_SPARSE else ())
        tested = {name for trees in self._forests for own in trees.players.values() for name in own}
        term_columns = _term_columns(background, layout, sparse_slots, tested)
        self._term_columns = np.array(list(term_columns.values()), np.intp)
        self._terms = (
            _LinearPart(background, list(term_columns), linear, is_sparse=True) if term_columns else None
        )

        shares = layout.of_features()
        shares = shares[np.delete(np.arange(shares.shape[0]), self._term_columns)].tocsc()
        self.dense_columns = int(shares.shape[0]) - 1
        plain = [slot for slot in slots if slot not in sparse_slots]
        summed = sorted(sparse_slots - term_columns.keys())
        self._linear = {
            _LinearPart(background, own, linear, is_sparse=own is summed): shares[
                :, [feature_at[s] for s in own]
            ]
            for own in (plain, summed)
            if own
        }
        self._tree_shares = {
            trees: (shares @ rollup(list(trees.players), trees.players, list(number_of))).tocsr()
            for trees in self._forests
        }
        parts = [*self._linear, *([self._terms] if self._terms else [])]
        self._bases = np.array([each.constant for each in sums]) + sum(e.weights @ e.means for e in parts)
        for each in self._tree_sums:
            self._bases[each.output] += each.base
        self._plan = sorted(
            {*self._program.plan(s for each in self._forests for s in each.slots)}.union(
                *(each.plan for each in parts)
            )
        )

    @property
    def cost(self) -> int:
        """Roughly the operations that one row takes."""
        return self._program.cost(self._plan) + sum(each.shap.cost for each in self._tree_sums)

    def chunks(self, rows: int) -> list[slice]:
        cells = len(self._plan) + (self.dense_columns + 1) * len(self._bases)
        if not self._tree_sums:
            return chunked(rows, cells, fewest=64, parts=1)
        return chunked(rows, cells, fewest=256, most=2048, parts=8)  # idle threads share a chunk's trees

    def on(self, rows: Rows) -> Callable[[slice, int], Contributions]:
        """A function that explains a chunk of these rows, on so many threads."""
        return partial(self._explain, rows)

    def _explain(self, rows: Rows, chunk: slice, jobs: int) -> Contributions:
        values = self._program.evaluate_on(self._plan, rows, chunk)
        # The last column is the base.
        found = np.zeros((len(self._bases), self.dense_columns + 1, len(rows.selected[chunk])))
        found[:, -1] = self._bases[:, None]
        for part, shares in self._linear.items():
            part.add_to(found, shares, values)
        decided = {trees: trees.decide(values) for trees in self._tree_shares}
        for each in self._tree_sums:
            found[each.output] += self._tree_shares[each.trees] @ each.explain(decided[each.trees], jobs)
        terms = None
        if self._terms:
            by_row = sparse.csr_array(self._terms.read(values).T)
            terms = SparseTerms(self._term_columns, self._terms.weights, self._terms.means, by_row)
        return Contributions(found[:, :-1], found[:, -1], terms=terms)


def _term_columns(
    background: Sample, layout: ColumnLayout, slots: Collection[int], tested: Collection[str]
) -> dict[int, int]:
    """Those of the slots that are a column by themselves, with its position."""
    features = background.model.feature_columns
    return {
        features[name][0].slot: at
        for at, name in enumerate(layout.members)
        if layout.by_feature
        and not layout.is_group(name)
        and len(features[name]) == 1
        and features[name][0].slot in slots
        and name not in tested
    }


def _tree_sums(
    background: Sample, sums: Sequence[Sum | Vote], jobs: int | None, as_in_format_1: bool
) -> list[TreeSum]:
    forests = [[each.forest] if isinstance(each, Vote) else [f.forest for f in each.forests] for each in sums]
    if not any(forests):
        return []
    from pmmlfi.importance.contributions.forests import CoveredTrees, TreeSum, cover  # it loads numba

    distinct = dict.fromkeys(forest.trees for each in forests for forest in each)
    covered = {
        trees: CoveredTrees(background.model, trees, as_in_format_1=as_in_format_1) for trees in distinct
    }
    cover(covered.values(), background, jobs)
    found = []
    for output, each in enumerate(sums):
        if isinstance(each, Vote):
            found.append(TreeSum.of_vote(output, covered[each.forest.trees], each))
        else:
            found += [TreeSum.of(output, covered[forest.trees], steps) for forest, steps in each.forests]
    return found
