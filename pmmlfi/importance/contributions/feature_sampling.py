"""Shapley values of any model's features, estimated by sampling.

As over fields, a draw swaps a row's own values into a background row, in a random order and in its reverse.
Only the features in which the two rows differ take a turn, so the work grows with a text's terms, and not
with the vocabulary. A mix of the reverse order is the complement of one of the first.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from pmmlfi.arrays import Floats, Ints
from pmmlfi.importance.contributions.layout import ColumnLayout
from pmmlfi.importance.contributions.sampling import Budget, Donors, bridged
from pmmlfi.importance.contributions.values import Contributions
from pmmlfi.importance.quantity import Quantity
from pmmlfi.importance.rollup import equal_shares
from pmmlfi.importance.sample import Sample
from pmmlfi.scoring.linear import Linear
from pmmlfi.scoring.program import ROW_COUNT, Rows, Values
from pmmlfi.scoring.sparse import FeatureMatrix
from pmmlfi.threads import CELLS_PER_CHUNK, chunked, in_threads

_ROWS_TO_JUDGE_BY = 256
# Besides the model's steps, in the same rough operations.
_COST_OF_A_MIX, _COST_OF_A_FEATURE = 100, 32


class _Mixes(NamedTuple):
    """A mix has the row's own features up to a turn, and a donor's after it. A pair starts at turn 0."""

    pairs: Ints
    turns: Ints


class FeatureSampler:
    """Swaps the features of one row at a time."""

    def __init__(self, background: Sample, quantity: Quantity, layout: ColumnLayout, budget: Budget) -> None:
        model, self._quantity = background.model, quantity
        self._program, self._expanded = model.program, model.program.expanded
        columns = [layout.columns_of(name) for name in model.feature_columns]
        self._shares = equal_shares(columns, len(layout.members) + 1)[:-1]
        is_shown = self._shares.sum(axis=0) > 0  # an offset stays the row's own
        feature_of = {
            each.slot: at
            for at, copies in enumerate(model.feature_columns.values())
            for each in copies
            if is_shown[at]
        }
        self._read_plan(feature_of)
        self._features = np.array([feature_of[slot] for slot in (*self._direct, *self._summed)], np.intp)
        self._matrix = FeatureMatrix(self._program, self._summed)
        self._sides = self._program.plan([*self._direct, *self._matrix.plan])

        some = self._matrix.on(background.rows, slice(_ROWS_TO_JUDGE_BY))
        mixes = 2 * (1 + len(self._direct) + 2 * some.nnz // some.shape[1])
        cells = sum(self._program.steps[slot].width for slot in (*self._mixed, *self._direct, *self._sums))
        cost = mixes * (self._expanded.cost(self._mixed) + cells + _COST_OF_A_MIX)
        cost += _COST_OF_A_FEATURE * len(self._features)
        self._donors = Donors(background, len(is_shown), budget, cost)
        self.pairs = self._donors.count
        self.cost, self._pairs_at_once = self.pairs * cost, max(CELLS_PER_CHUNK // (mixes * cells + 1), 1)
        self._turns = self._donors.turns + 1  # [pairs, features]. Turn 0 is the donor itself

    def _read_plan(self, feature_of: dict[int, int]) -> None:
        """Sort the slots into sums of blocks, features that other steps read, those steps, and the rest."""
        steps = self._expanded.steps
        sums = {
            slot: step.expanded.function.weights
            for slot, step in enumerate(self._program.steps)
            if step.expanded
            and isinstance(step.expanded.function, Linear)
            and all(each in feature_of for each in step.expanded.inputs)
        }
        plan = self._expanded.plan(self._quantity.slots, feature_of.keys() | sums.keys())
        self._direct = [slot for slot in plan if slot in feature_of]
        self._summed: list[int] = []
        # For each sum: which of all the features' slots it reads, and their weights in [slots, width].
        self._sums: dict[int, tuple[slice, Floats]] = {}
        for slot in sorted(sums.keys() & plan):
            start = len(self._direct) + len(self._summed)
            self._summed += steps[slot].inputs
            self._sums[slot] = slice(start, start + len(steps[slot].inputs)), sums[slot].T.copy()
        changed, self._mixed = {*self._direct, *self._sums}, []
        for slot in plan:
            if slot not in changed and not changed.isdisjoint(steps[slot].inputs):
                changed.add(slot)
                self._mixed.append(slot)
        read = (each for slot in self._mixed for each in steps[slot].inputs)
        self._kept = sorted({ROW_COUNT, *self._quantity.slots, *read} - changed)

    def chunks(self, rows: int) -> list[slice]:
        draws = self.pairs * self._turns.shape[1] * len(self._quantity.outputs.parts)
        return chunked(rows, 4 * draws, fewest=2, most=64, parts=16)

    def on(self, rows: Rows) -> Callable[[slice, int], Contributions]:
        """A function that explains a chunk of these rows, on so many threads."""
        return partial(self._explain, rows, self._table(self._donors.values(rows.symbols, self._sides)))

    def _table(self, values: Values) -> Floats:
        """[rows, the features' slots]"""
        return np.vstack([*(values[slot] for slot in self._direct), self._matrix.of(values).toarray()]).T

    def _explain(self, rows: Rows, donors: Floats, chunk: slice, jobs: int) -> Contributions:
        plan = self._program.plan([*self._sides, *self._kept, *self._quantity.slots])
        values = self._program.evaluate_on(plan, rows, chunk)
        predicted, table = self._quantity.read(values), self._table(values)

        def draw(row: int) -> Floats:
            """[outputs, columns, pairs]"""
            kept = Values(values.symbols, {slot: values[slot][..., [row]] for slot in self._kept})
            batches = (
                slice(at, at + self._pairs_at_once) for at in range(0, self.pairs, self._pairs_at_once)
            )
            parts = [self._walk(kept, table[row], donors[each], self._turns[each]) for each in batches]
            return np.array([self._shares @ each.T for each in np.hstack(parts)])

        draws = np.stack(list(in_threads(draw, range(len(table)), jobs)), axis=2)
        return Contributions.of_draws(draws, predicted - draws.mean(axis=-1).sum(axis=1))

    def _walk(self, kept: Values, own: Floats, donors: Floats, turns: Ints) -> Floats:
        """[outputs, pairs, features]: what each feature adds to one row, as the mean of both orders."""
        pairs, slots = np.nonzero(own != donors)
        takes_turn = np.zeros((len(turns), turns.shape[1] + 1), bool)
        takes_turn[:, 0] = takes_turn[pairs, turns[pairs, self._features[slots]]] = True
        mixes = _Mixes(*np.nonzero(takes_turn))
        mix_at = takes_turn.cumsum().reshape(takes_turn.shape) - 1
        cells = mix_at[pairs, turns[pairs, self._features[slots]]], slots
        shape = len(mixes.pairs), len(own)
        changes = scipy.sparse.csr_array((own[slots] - donors[pairs, slots], cells), shape)

        count, direct = 2 * len(mixes.pairs), slice(len(self._direct))
        values = Values(kept.symbols, {slot: each.repeat(count, axis=-1) for slot, each in kept.items()})
        is_own = turns[:, self._features[direct]].T[:, mixes.pairs] <= mixes.turns
        given = np.tile(donors.T[direct, mixes.pairs], 2)
        mixed = np.where(np.hstack([is_own, ~is_own]), own[direct, None], given)
        values.update(zip(self._direct, mixed, strict=True))
        for slot, (read, weights) in self._sums.items():
            added = (changes[:, read] @ weights).cumsum(axis=0)
            added -= added[mix_at[mixes.pairs, 0]]
            onwards, back = (donors[:, read] @ weights)[mixes.pairs] + added, own[read] @ weights - added
            values[slot] = np.vstack([onwards, back]).T
        predicted = self._quantity.read(self._expanded.evaluate(self._mixed, values))

        onwards, back = np.split(predicted, 2, axis=1)
        rises = np.diff(bridged(onwards) - bridged(back[:, ::-1])[:, ::-1], prepend=0) / 2
        by_turn = np.zeros((len(rises), *takes_turn.shape))
        by_turn[:, mixes.pairs, mixes.turns] = np.nan_to_num(rises)
        return np.take_along_axis(by_turn, turns[None], axis=2)
