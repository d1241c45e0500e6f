"""Exact contributions of sums and votes of trees, whose nodes are weighted by the background's rows."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.document.producer import CATBOOST
from pmmlfi.importance.additive import Vote
from pmmlfi.importance.contributions.surrogates import Decided, Surrogates
from pmmlfi.importance.contributions.treeshap import TreeShap
from pmmlfi.importance.sample import Sample
from pmmlfi.scoring.compiled import CompiledModel
from pmmlfi.scoring.trees.forest import ROWS_PER_WALK, Forest, Trees, Walk
from pmmlfi.threads import chunked, in_threads


class CoveredTrees:
    """Trees, and the weight of the background's rows that give each answer to each test.

    A player is a feature that the trees test, or a compound predicate.
    """

    def __init__(self, model: CompiledModel, trees: Trees, *, by_feature: bool, as_in_format_1: bool) -> None:
        features = model.feature_columns
        if as_in_format_1:  # it credited the first feature with compound predicates, and no surrogate
            first = next(iter(features), "")
            trees = replace(trees, features=[each if each in features else first for each in trees.features])
        elif model.declarations.learner == CATBOOST and not by_feature:
            trees = replace(trees, features=_one_for_each_field(model, trees.features))
        self.slots, self._surrogates = trees.slots, Surrogates(trees)
        self.trees, self._credits_surrogates = self._surrogates.trees, not as_in_format_1
        # Each player, with the features that share its contribution.
        self.players = {
            name: [name] if name in features else _features_behind(model, slot)
            for name, slot in zip(trees.features, trees.slots, strict=True)
        }
        number_of = {name: at for at, name in enumerate(self.players)}
        self._players = np.array([number_of[name] for name in self.trees.features], np.uint32)
        self.covers = np.zeros((len(trees.tests), 4))

    def decide(self, values: Mapping[int, Floats]) -> Decided:
        return self._surrogates.decide(np.array([values[slot] for slot in self.slots]))

    def tally(self, values: Mapping[int, Floats], weights: Floats) -> Floats:
        """The covers of some rows."""
        totals = np.zeros((*self.covers.shape, 1))
        Walk(self.trees, self.decide(values).x).tally(slice(None), np.array([weights]), totals)
        return totals[..., 0]

    def by_players(self, decided: Decided) -> Iterator[tuple[slice | Ints, Ints]]:
        """The rows in groups, each with the player of every column."""
        if not (len(decided.deciders) and self._credits_surrogates):
            yield slice(None), self._players
            return
        patterns, pattern_at = np.unique(self._players[decided.deciders], axis=1, return_inverse=True)
        for number, pattern in enumerate(patterns.T):
            yield np.flatnonzero(pattern_at == number), np.append(self._players[: len(self.slots)], pattern)


def _one_for_each_field(model: CompiledModel, features: list[str]) -> list[str]:
    """CatBoost tests one category at a time, but sees them as one column. The first stands for all."""
    first: dict[tuple[str, ...], str] = {}
    return [first.setdefault(tuple(model.summary.fields_of.get(name, [name])), name) for name in features]


def _features_behind(model: CompiledModel, slot: int) -> list[str]:
    name_at = {each.slot: name for name, copies in model.feature_columns.items() for each in copies}
    return list(
        dict.fromkeys(name_at[each] for each in model.program.plan([slot], name_at) if each in name_at)
    )


def cover(all_trees: Iterable[CoveredTrees], background: Sample, jobs: int | None) -> None:
    """Send the background's rows through the trees."""
    forests, program = list(all_trees), background.model.program
    plan = program.plan(slot for each in forests for slot in each.slots)

    def tally(rows: slice) -> list[Floats]:
        values = program.evaluate_on(plan, background.rows, rows)
        return [each.tally(values, background.weights_at(rows)) for each in forests]

    chunks = chunked(len(background), 2 * len(plan), fewest=2048, most=ROWS_PER_WALK, parts=16)
    for covers in in_threads(tally, chunks, jobs):
        for each, own in zip(forests, covers, strict=True):
            each.covers += own


@dataclass(frozen=True)
class TreePart:
    """What some trees add to one output."""

    output: int
    trees: CoveredTrees
    shap: TreeShap
    base: float
    abstentions: Forest | None = None  # of a vote: the share of the trees that give no prediction

    @staticmethod
    def of(output: int, trees: CoveredTrees, values: Floats) -> "TreePart":
        shap = TreeShap(trees.trees, values, trees.covers)
        return TreePart(output, trees, shap, shap.base)

    @staticmethod
    def of_vote(output: int, trees: CoveredTrees, vote: Vote) -> "TreePart":
        """A tree that abstains is taken to vote for the base. Divided by those that vote, that adds up."""
        votes, abstentions = (
            TreeShap(trees.trees, each, trees.covers).base for each in (vote.votes, vote.abstentions)
        )
        base = votes / (1 - abstentions)
        shap = TreeShap(trees.trees, vote.votes + base * vote.abstentions, trees.covers)
        return TreePart(output, trees, shap, base, Forest(trees.trees, vote.abstentions[:, None]))

    def explain(self, decided: Decided, jobs: int) -> Floats:
        """[players, rows]."""
        found = np.empty((len(self.trees.players), decided.x.shape[1]))
        for rows, players in self.trees.by_players(decided):
            found[:, rows] = self.shap.explain(decided.x[:, rows], players, len(found), jobs)
        return found if self.abstentions is None else found / (1 - self.abstentions(*decided.x))
