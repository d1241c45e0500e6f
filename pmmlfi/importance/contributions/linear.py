"""Exact contributions of weighted features: each one's distance from its mean over the background."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import scipy

from pmmlfi.arrays import Floats
from pmmlfi.importance.additive import Sum
from pmmlfi.importance.contributions.layout import ColumnLayout
from pmmlfi.importance.contributions.values import SparseTerms
from pmmlfi.importance.rollup import equal_shares
from pmmlfi.importance.sample import Sample
from pmmlfi.scoring.program import Rows, Values
from pmmlfi.scoring.sparse import FeatureMatrix
from pmmlfi.threads import chunked

# Fewer terms and levels than this are read faster one by one than as a sparse matrix.
_FEWEST_SPARSE = 200


class _Weighted:
    """Some features' slots, with their [outputs, slots] of weights and their means over the background."""

    def __init__(self, background: Sample, slots: Sequence[int], sums: Sequence[Sum], *, is_sparse: bool):
        program, self.slots = background.model.program, slots
        self.weights = np.array([[each.features.get(slot, 0.0) for slot in slots] for each in sums])
        self._matrix = FeatureMatrix(program, slots) if is_sparse else None
        self.plan = self._matrix.plan if self._matrix else program.plan(slots)
        totals = np.zeros(len(slots))
        for chunk in chunked(len(background), len(self.plan), parts=1):
            values = program.evaluate_on(self.plan, background.rows, chunk)
            totals += self.read(values) @ background.weights_at(chunk)
        self.means = totals / background.total_weight

    def read(self, values: Values) -> Floats | scipy.sparse.csr_array:
        """[slots, rows]."""
        return self._matrix.of(values) if self._matrix else np.array([values[slot] for slot in self.slots])

    def add_to(self, found: Floats, columns: Sequence[Sequence[int]], values: Values) -> None:
        """Add to [outputs, columns, rows], given the columns that share each slot's part."""
        if self._matrix:
            x, shares = self.read(values), equal_shares(columns, found.shape[1])
            for own, weights in zip(found, self.weights, strict=True):
                weighted = shares.multiply(weights).tocsr()
                own += (weighted @ x).toarray() - (weighted @ self.means)[:, None]
            return
        for slot, weights, mean, sharing in zip(self.slots, self.weights.T, self.means, columns, strict=True):
            for column in sharing:
                found[:, column] += weights[:, None] / len(sharing) * (values[slot] - mean)


class WeightedFeatures:
    """The features of some sums. Many terms or levels that are each a column of the layout stay sparse.

    `in_trees` are the slots that also get contributions from trees.
    """

    def __init__(
        self, background: Sample, sums: Sequence[Sum], layout: ColumnLayout, in_trees: Collection[int]
    ):
        features, self._program = background.model.feature_columns, background.model.program
        slots = list(dict.fromkeys(slot for each in sums for slot in each.features))
        in_blocks = {slot for slot in slots if self._program.steps[slot].entry}
        sparse_slots = in_blocks if len(in_blocks) >= _FEWEST_SPARSE else set()
        names = layout.names if layout.by_feature else []
        single = {name: copies[0].slot for name, copies in features.items() if len(copies) == 1}
        terms = {
            name: single[name]
            for name in names
            if not layout.is_group(name) and single.get(name) in sparse_slots and single[name] not in in_trees
        }
        self._term_columns = np.flatnonzero([name in terms for name in names])
        self._terms = _Weighted(background, list(terms.values()), sums, is_sparse=True) if terms else None
        others = {name: members for name, members in layout.members.items() if name not in terms}
        self.dense_layout = replace(layout, members=others)

        name_at = {each.slot: name for name, copies in features.items() for each in copies}
        plain = [slot for slot in slots if slot not in sparse_slots]
        summed = sorted(sparse_slots.difference(terms.values()))
        self._parts: dict[_Weighted, list[list[int]]] = {}
        for own, is_sparse in ((plain, False), (summed, True)):
            if own:
                part = _Weighted(background, own, sums, is_sparse=is_sparse)
                self._parts[part] = [self.dense_layout.columns_of(name_at[slot]) for slot in own]

        parts = [*self._parts, *([self._terms] if self._terms else [])]
        self.plan = sorted({slot for each in parts for slot in each.plan})
        self.bases = sum(each.weights @ each.means for each in parts)  # for each output

    def add_to(self, found: Floats, rows: Rows, chunk: slice) -> SparseTerms | None:
        """Add to [outputs, the columns of `dense_layout` and then the base, rows], and give the others."""
        values = self._program.evaluate_on(self.plan, rows, chunk)
        for part, columns in self._parts.items():
            part.add_to(found, columns, values)
        if self._terms is None:
            return None
        by_row = scipy.sparse.csr_array(self._terms.read(values).T)
        return SparseTerms(self._term_columns, self._terms.weights, self._terms.means, by_row)
