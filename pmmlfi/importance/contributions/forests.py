"""Exact contributions of sums and votes of trees, whose nodes are weighted by the background's rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.producer import CATBOOST
from pmmlfi.importance.additive import Sum, Vote
from pmmlfi.importance.contributions.layout import ColumnLayout
from pmmlfi.importance.contributions.surrogates import Decided, Surrogates
from pmmlfi.importance.contributions.treeshap import TreeShap
from pmmlfi.importance.sample import Sample
from pmmlfi.scoring.compiled import CompiledModel
from pmmlfi.scoring.jit import in_place
from pmmlfi.scoring.program import Rows
from pmmlfi.scoring.trees.forest import ROWS_PER_WALK, Forest, Trees, Walk
from pmmlfi.threads import chunked, in_threads

_SHARE = np.dtype([("player", "u4"), ("column", "u4"), ("size", "f8")])


class _PlayedTrees:
    """Trees, and their players: the features that they test, and their compound predicates."""

    def __init__(self, model: CompiledModel, trees: Trees, layout: ColumnLayout, as_in_format_1: bool):
        features = model.feature_columns
        if as_in_format_1:  # it credited the first feature with compound predicates, and no surrogate
            first = next(iter(features), "")
            trees = replace(trees, features=[each if each in features else first for each in trees.features])
        elif model.declarations.learner == CATBOOST and not layout.by_feature:
            trees = replace(trees, features=_one_for_each_field(model, trees.features))
        self._columns, self._surrogates = len(trees.slots), Surrogates(trees)
        self.trees, self._credits_surrogates = self._surrogates.trees, not as_in_format_1

        slot_of = dict(zip(trees.features, trees.slots, strict=True))
        number_of = {name: at for at, name in enumerate(slot_of)}
        self._players = np.array([number_of[name] for name in self.trees.features], np.uint32)
        shares = []
        for name, slot in slot_of.items():
            behind = [name] if name in features else _features_behind(model, slot)
            for columns in map(layout.columns_of, behind):
                shares += [(number_of[name], each, 1 / len(behind) / len(columns)) for each in columns]
        self.shares, self._count = np.array(shares, _SHARE), len(slot_of)

    @np.errstate(all="ignore")
    def decide(self, columns: Sequence[Floats]) -> Decided:
        """The trees' own type rounds the columns, all at once."""
        return self._surrogates.decide(self.trees.as_matrix(columns).astype(np.float64, copy=False))

    def covers(self, decided: Decided, weights: Floats) -> Floats:
        """[tests, answers]: the weight of the rows that give each."""
        totals = np.zeros((len(self.trees.tests), 4, 1))
        Walk(self.trees, decided.x).tally(slice(None), np.array([weights]), totals)
        return totals[..., 0]

    def explain(self, shap: TreeShap, decided: Decided, jobs: int) -> Floats:
        """[players, rows]. Rows go together if the same players decide their splits."""
        if not (len(decided.deciders) and self._credits_surrogates):
            return shap.explain(decided.x, self._players, self._count, jobs)
        found = np.empty((self._count, decided.x.shape[1]))
        patterns, pattern_at = np.unique(self._players[decided.deciders], axis=1, return_inverse=True)
        for number, pattern in enumerate(patterns.T):
            rows, players = pattern_at == number, np.append(self._players[: self._columns], pattern)
            found[:, rows] = shap.explain(decided.x[:, rows], players, self._count, jobs)
        return found


class _Part(NamedTuple):
    """What some trees add to one output."""

    output: int
    shap: TreeShap
    abstentions: Forest | None = None  # of a vote: the share of the trees that give no prediction


class Forests:
    """The trees in some sums or votes, of which each output has one. `forests` has the slot of each set."""

    def __init__(
        self,
        background: Sample,
        sums: Sequence[Sum | Vote],
        forests: Mapping[Trees, int],
        layout: ColumnLayout,
        jobs: int | None,
        as_in_format_1: bool,
    ) -> None:
        model = background.model
        played = {each: _PlayedTrees(model, each, layout, as_in_format_1) for each in forests}
        self._program = model.program.shortened(model.program.plan(forests.values()))
        self._slots = {played[each]: self._program.steps[slot].inputs for each, slot in forests.items()}
        self._plan = self._program.plan(slot for slots in self._slots.values() for slot in slots)
        self.cells = len(self._plan) + sum(map(len, self._slots.values()))  # that one row takes
        covers = self._covers(background, jobs)
        self._parts: dict[_PlayedTrees, list[_Part]] = {each: [] for each in played.values()}
        self.bases = np.zeros(len(sums))
        for output, each in enumerate(sums):
            if isinstance(each, Vote):
                own = played[each.forest.trees]
                # A tree that abstains is taken to vote for the base. Over those that vote, that adds up.
                votes = TreeShap(own.trees, each.votes, covers[own]).base
                self.bases[output] = votes / (1 - TreeShap(own.trees, each.abstentions, covers[own]).base)
                shap = TreeShap(own.trees, each.votes + self.bases[output] * each.abstentions, covers[own])
                self._parts[own].append(_Part(output, shap, Forest(own.trees, each.abstentions[:, None])))
                continue
            for forest, steps in each.forests:
                own = played[forest.trees]
                shap = TreeShap(own.trees, steps, covers[own])
                self._parts[own].append(_Part(output, shap))
                self.bases[output] += shap.base
        self.cost = self._program.cost(self._plan)
        self.cost += sum(part.shap.cost for parts in self._parts.values() for part in parts)

    def add_to(self, found: Floats, rows: Rows, chunk: slice, jobs: int) -> None:
        """Add to [outputs, columns and then the base, rows]."""
        for trees, decided in self._decided(rows, chunk):
            for output, shap, abstentions in self._parts[trees]:
                by_player = trees.explain(shap, decided, jobs)
                if abstentions:
                    by_player /= 1 - abstentions(*decided.x)
                _add_shares(by_player, trees.shares, found[output])

    def _decided(self, rows: Rows, chunk: slice) -> Iterator[tuple[_PlayedTrees, Decided]]:
        values = self._program.evaluate_on(self._plan, rows, chunk)
        for trees, slots in self._slots.items():
            yield trees, trees.decide([values[slot] for slot in slots])

    def _covers(self, background: Sample, jobs: int | None) -> dict[_PlayedTrees, Floats]:
        def tally(chunk: slice) -> dict[_PlayedTrees, Floats]:
            weights = background.weights_at(chunk)
            return {each: each.covers(x, weights) for each, x in self._decided(background.rows, chunk)}

        totals: dict[_PlayedTrees, Floats] = {}
        chunks = chunked(len(background), self.cells, fewest=4096, most=ROWS_PER_WALK, parts=16)
        for part in in_threads(tally, chunks, jobs):
            totals = {each: covers + totals.get(each, 0) for each, covers in part.items()}
        return totals


def _one_for_each_field(model: CompiledModel, features: list[str]) -> list[str]:
    """CatBoost tests one category at a time, but sees them as one column. The first stands for all."""
    first: dict[tuple[str, ...], str] = {}
    return [first.setdefault(tuple(model.summary.fields_of.get(name, [name])), name) for name in features]


def _features_behind(model: CompiledModel, slot: int) -> list[str]:
    name_at = {each.slot: name for name, copies in model.feature_columns.items() for each in copies}
    return sorted({name_at[each] for each in model.program.plan([slot], name_at) if each in name_at})


@in_place
def _add_shares(by_player: Any, shares: Any, by_column: Any) -> None:
    for share in shares:
        for row in range(np.uint64(by_player.shape[1])):
            by_column[share.column, row] += share.size * by_player[share.player, row]
