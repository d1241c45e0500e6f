"""Shapley values of any model, estimated by sampling.

Each draw starts from a background row and swaps in the row's own values one field at a time, in a random
order and in its reverse: a pair of samples. The steps add up to the prediction, so the estimate does too.
All rows have the same draws, so a row's result does not depend on the others.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Bools, Floats, Ints
from pmmlfi.importance.contributions.layout import ColumnLayout
from pmmlfi.importance.contributions.values import Contributions
from pmmlfi.importance.quantity import Quantity
from pmmlfi.importance.rollup import equal_shares
from pmmlfi.importance.sample import Sample
from pmmlfi.scoring.program import ROW_COUNT, Program, Rows, Values
from pmmlfi.scoring.values import Symbols
from pmmlfi.threads import CELLS_PER_CHUNK, chunked, in_threads

_FEWEST_SAMPLES, _USUAL_SAMPLES, _MOST_SAMPLES = 16, 64, 4096
# In operations: what a job may take for more than the usual samples, and a row for those.
_AFFORDABLE = 2**30
# What is computed in one go, between which Ctrl-C gets in.
_OPERATIONS_AT_ONCE = 2**26


class Budget(NamedTuple):
    """`samples` is None for as many as a job of so many `rows` can afford."""

    samples: int | None
    rows: int
    seed: int

    def pairs(self, cost: float) -> int:
        """`cost` is that of one pair of samples of one row."""
        affordable = 2 * _AFFORDABLE / cost
        fewest = np.clip(affordable, _FEWEST_SAMPLES, _USUAL_SAMPLES)
        return (self.samples or int(np.clip(affordable / self.rows, fewest, _MOST_SAMPLES))) // 2


class Mixing:
    """The part of a program that must run for each mix of two rows.

    What depends on one field alone is computed once for each of the two rows, and a mix takes either.
    """

    def __init__(self, program: Program, outputs: Sequence[int], fields: Sequence[int]) -> None:
        player_of = {slot: at for at, slot in enumerate(fields)}
        own_data, plan = len(fields), program.plan(outputs, player_of)
        players: dict[int, set[int]] = {}
        for slot in plan:
            step = program.steps[slot]
            if slot in player_of:
                players[slot] = {player_of[slot]}
            elif step.function is None and slot != ROW_COUNT:
                players[slot] = {own_data}
            else:
                players[slot] = set().union(*(players[each] for each in step.inputs))
        self.plan = [slot for slot in plan if len(players[slot]) > 1]
        read = {*outputs, *(each for slot in self.plan for each in program.steps[slot].inputs)} - {*self.plan}
        # The field behind each slot that is swapped, and the slots that stay the row's own.
        self.swapped = {slot: min(players[slot]) for slot in read if players[slot] - {own_data}}
        self.kept = sorted(read - self.swapped.keys())
        self.cost = program.cost(self.plan) + sum(program.steps[slot].width for slot in read)
        self.cells = sum(program.steps[slot].width for slot in [*self.plan, *read])


class Donors:
    """The background rows that the draws start from, each with an order to swap the players in."""

    def __init__(self, background: Sample, players: int, budget: Budget, cost: float) -> None:
        self._program, self._fields = background.model.program, list(background.model.fields.values())
        generator, weights = np.random.default_rng(budget.seed), background.weights_at(slice(None))
        rows = background.rows.keeping(_spread_over(weights, budget.pairs(cost), generator))
        self.count, self._symbols = len(rows.selected), rows.symbols
        self.turns = generator.permuted(np.tile(np.arange(players), (self.count, 1)), axis=1)
        plan = self._program.plan(each.slot for each in self._fields)
        self._donated = self._program.evaluate_on(plan, rows)

    def values(self, symbols: Symbols, slots: Iterable[int]) -> Values:
        """Their side of some slots. Each table numbers its strings in its own way."""
        values = Values(symbols, self._donated)
        for field in self._fields:
            if field.type == "string":
                values[field.slot] = donated = self._donated[field.slot].copy()
                is_new = donated >= self._symbols.from_model
                donated[is_new] = [symbols.number(self._symbols.texts[int(each)]) for each in donated[is_new]]
        return self._program.evaluate(self._program.plan(slots, values), values)


class Sampler:
    """Swaps the fields of many rows at once."""

    def __init__(self, background: Sample, quantity: Quantity, layout: ColumnLayout, budget: Budget) -> None:
        model = background.model
        self._program, self._quantity = model.program, quantity
        fields = {name: each for name, each in model.fields.items() if name not in layout.fixed_fields}
        self._fields = list(fields.values())
        self._shares = equal_shares([[layout.column_of[name]] for name in fields], len(layout.members))
        slots = [each.slot for each in self._fields]
        self._own_plan = self._program.plan(quantity.slots)
        self._mixing = Mixing(self._program, quantity.slots, slots)
        # The background's row, and then the steps of both orders but for their last, which is the row itself.
        self._mixes = max(2 * len(slots) - 1, 1)

        self._donors = Donors(background, len(slots), budget, self._mixes * self._mixing.cost)
        self.pairs = self._donors.count
        self.cost = self.pairs * self._mixes * self._mixing.cost
        # When each field's turn comes, in [pairs, 2, fields].
        self._turns = np.stack([self._donors.turns, len(slots) - 1 - self._donors.turns], axis=1)

        at_once = min(CELLS_PER_CHUNK // self._mixing.cells, _OPERATIONS_AT_ONCE // self._mixing.cost)
        self._pairs_at_once = min(max(at_once // self._mixes, 1), self.pairs)
        self._rows_at_once = max(at_once // (self._mixes * self.pairs), 1)

    def chunks(self, rows: int) -> list[slice]:
        draws = self.pairs * (len(self._fields) + 1) * len(self._quantity.outputs.parts)
        return chunked(rows, 4 * draws, fewest=2 * self._rows_at_once, most=16 * self._rows_at_once, parts=16)

    def on(self, rows: Rows) -> Callable[[slice, int], Contributions]:
        """A function that explains a chunk of these rows, on so many threads."""
        return partial(self._explain, rows, self._donors.values(rows.symbols, self._mixing.swapped))

    def _explain(self, rows: Rows, donors: Values, chunk: slice, jobs: int) -> Contributions:
        own = self._program.evaluate_on(self._own_plan, rows, chunk)
        predicted = self._quantity.read(own)
        outputs, count = predicted.shape
        # The prediction along [outputs, rows, pairs, 2 orders, steps].
        paths = np.empty((outputs, count, self.pairs, 2, len(self._fields) + 1))
        paths[..., -1] = predicted[..., None, None]

        def walk(task: tuple[slice, slice]) -> None:
            some_rows, pairs = task
            mixed, steps = self._predict_mixes(own, some_rows, donors, pairs), paths[:, some_rows, pairs]
            steps[..., 0] = mixed[..., :1]
            steps[..., 1:-1] = mixed[..., 1:].reshape(steps[..., 1:-1].shape)

        tasks = [
            (slice(row, row + self._rows_at_once), slice(pair, pair + self._pairs_at_once))
            for row in range(0, count, self._rows_at_once)
            for pair in range(0, self.pairs, self._pairs_at_once)
        ]
        list(in_threads(walk, tasks, jobs))
        by_field = (
            np.take_along_axis(np.diff(bridged(paths)), self._turns[None, None], axis=-1).sum(axis=3) / 2
        )
        draws = self._shares @ by_field.reshape(outputs * count * self.pairs, -1).T
        draws = draws.reshape(-1, outputs, count, self.pairs).swapaxes(0, 1)
        return Contributions.of_draws(draws, paths[..., 0, 0].mean(axis=-1))

    def _predict_mixes(self, own: Values, rows: slice, donors: Values, pairs: slice) -> Floats:
        """[outputs, rows, pairs, mixes]."""
        is_own = self._is_own(pairs)
        shape = (len(own[ROW_COUNT][rows]), *is_own.shape[1:])
        values = Values(own.symbols, {})
        for slot in (*self._mixing.kept, *self._mixing.swapped):
            mixed = own[slot][..., rows, None, None]
            width = mixed.shape[:-3]  # of a matrix
            if slot in self._mixing.swapped:
                donated = donors[slot][..., None, pairs, None]
                mixed = np.where(is_own[self._mixing.swapped[slot]], mixed, donated)
            else:
                mixed = np.broadcast_to(mixed, width + shape).copy()
            values[slot] = mixed.reshape(*width, -1)
        return self._quantity.read(self._program.evaluate(self._mixing.plan, values)).reshape(-1, *shape)

    def _is_own(self, pairs: slice) -> Bools:
        """[fields, pairs, mixes]: whether a mix has the row's own value."""
        turns = self._turns[pairs].transpose(2, 0, 1)
        is_own = np.zeros((*turns.shape[:2], self._mixes), bool)
        is_own[..., 1:] = (turns[..., None] < np.arange(1, len(turns))).reshape(is_own[..., 1:].shape)
        return is_own


def bridged(predicted: Floats) -> Floats:
    """Along the last axis, a mix that cannot be scored keeps the last prediction that could."""
    is_known = np.isfinite(predicted)
    if is_known.all():
        return predicted
    last_known = np.maximum.accumulate(np.where(is_known, np.arange(predicted.shape[-1]), 0), axis=-1)
    return np.take_along_axis(np.where(is_known, predicted, np.nan), last_known, axis=-1)


def _spread_over(weights: Floats, count: int, generator: np.random.Generator) -> Ints:
    """Rows drawn as evenly as their weights allow. A small background is used a whole number of times."""
    count -= count % len(weights) if count > len(weights) > 1 else 0
    order = generator.permutation(len(weights))
    marks = (np.arange(count) + 0.5) / count * weights.sum()
    return np.asarray(generator.permutation(order[np.searchsorted(weights[order].cumsum(), marks)]))
