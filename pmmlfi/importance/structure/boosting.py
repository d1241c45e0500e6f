"""Retracing gradient boosting: the residuals that each tree was fitted to."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.document.producer import LIGHTGBM, SPARK, Learner
from pmmlfi.importance.additive import Sum, as_sums
from pmmlfi.importance.sample import Sample
from pmmlfi.importance.structure.criteria import HESSIAN, TOTAL
from pmmlfi.importance.structure.objectives import Link, Objective
from pmmlfi.importance.structure.scores import classes_predicted_by, inner_scores
from pmmlfi.scoring.models.links import logistic
from pmmlfi.scoring.trees.forest import Trees

# LightGBM's default `cat_l2`, which it adds for a field with more categories than it tries one by one.
_CATEGORY_LAMBDA, _MOST_TRIED_SINGLY = 10.0, 3
_LINKS: dict[str, Link] = {"value": "identity", "log": "log", "log-odds": "logistic", "margin": "logistic"}


class Stage(NamedTuple):
    """One tree of a booster."""

    trees: Trees
    tree: int
    steps: Floats  # what each leaf of `trees` adds to the margin

    @property
    def leaves(self) -> slice:
        return slice(*self.trees.first_leaf[self.tree : self.tree + 2])


# Sends [amounts, rows] through a tree, and gives the rows' leaves.
Sender = Callable[[Stage, Floats], Ints]


@dataclass(frozen=True, eq=False)
class Boosting:
    """A booster, and one account of how it was trained."""

    sample: Sample
    learner: Learner
    objective: Objective
    classes: Sequence[Sequence[float]]  # those that each output stands for; empty for a number
    constants: Floats  # what the file adds to each output
    sequences: Sequence[Sequence[Stage]]  # each output's trees
    trees_per_round: int = 1  # those of one round, as all of a forest's, are fitted to the same residuals
    class_weights: Floats | None = None
    weighs_start: bool = True  # whether the class weights count for the margin that training starts from

    @property
    def length(self) -> int:
        return max(map(len, self.sequences))

    @property
    def forests(self) -> list[Trees]:
        return list(dict.fromkeys(stage.trees for stages in self.sequences for stage in stages))

    @cached_property
    def stages(self) -> list[list[Stage]]:
        """`sequences`, with only what each tree learnt. LightGBM adds its start to the first leaves."""
        size, hidden = self.trees_per_round, self._start - self.constants
        if not hidden.any():
            return list(map(list, self.sequences))
        return [
            [*(each._replace(steps=each.steps - start / size) for each in stages[:size]), *stages[size:]]
            for stages, start in zip(self.sequences, hidden, strict=True)
        ]

    def as_one_round(self, trees: slice = slice(None)) -> Boosting:
        """The account that these trees were all fitted to the first residuals, as a forest's are."""
        sequences = [stages[trees] for stages in self.sequences]
        return replace(self, sequences=sequences, trees_per_round=max(map(len, sequences)))

    def extra_lambdas(self, trees: Trees) -> Floats:
        """For each test, the penalty that the learner adds to λ."""
        has_many = trees.categories[trees.tests["column"]] > _MOST_TRIED_SINGLY
        is_grouping = (trees.tests["members"] >= 0) & has_many & (self.learner is LIGHTGBM)
        return np.where(is_grouping, _CATEGORY_LAMBDA, 0.0)

    def retrace(self, rows: slice, send: Sender) -> None:
        """Send each tree its rows' weights, residuals and hessians."""
        truth, weights = self._truth(rows), self._weights(rows)
        margins = np.repeat(self._start[:, None], len(weights), axis=1)
        amounts = np.tile(weights, (3, 1))
        for first in range(0, self.length, self.trees_per_round):
            residuals, hessians = self.objective.derivatives(truth, margins)
            if self.learner is SPARK:  # its leaves are mean gradients, of a loss twice the first tree's
                doubling = (2 if first else 1) * (2 if self.classes else 1)
                residuals, hessians = doubling * residuals, np.ones_like(hessians)
            for output, stages in enumerate(self.stages):
                amounts[TOTAL], amounts[HESSIAN] = residuals[output] * weights, hessians[output] * weights
                for stage in stages[first : first + self.trees_per_round]:
                    margins[output] += stage.steps[send(stage, amounts)]

    def _truth(self, rows: slice) -> Floats:
        assert self.sample.truth is not None
        truth = self.sample.truth[rows]
        return (
            np.array([np.isin(truth, each) for each in self.classes], float) if self.classes else truth[None]
        )

    def _weights(self, rows: slice) -> Floats:
        weights = self.sample.weights_at(rows)
        if self.class_weights is None or self.sample.truth is None:
            return weights
        return np.asarray(weights * (self.sample.one_hot(self.sample.truth[rows]) @ self.class_weights))

    @cached_property
    def _start(self) -> Floats:
        """Each output's margin before the first tree. LightGBM's is that of the target's mean."""
        if self.learner is not LIGHTGBM or self.constants.any():
            return self.constants
        everyone = slice(None)
        weights = self._weights(everyone) if self.weighs_start else self.sample.weights
        return self.objective.margins_of(np.average(self._truth(everyone), axis=1, weights=weights))


def boosters_in(sample: Sample, learners: Mapping[str, Learner]) -> list[Boosting]:
    """The boosters behind the prediction that hold some of the trees whose learners are given, by path."""
    outputs = sample.prediction.margin
    sums = as_sums(sample.model, outputs)
    if sums and outputs.scale in _LINKS:
        link = "softmax" if len(sums) > 1 else _LINKS[outputs.scale]
        groups = [_Scores(link, [[label] for label in outputs.classes], sums)]
    else:
        groups = _inner_groups(sample)
    boosters = []
    for link, classes, own in groups:
        sequences = list(map(_stages, own))
        paths = (stage.trees.paths[stage.tree] for stages in sequences for stage in stages)
        learner = next((learners[path] for path in paths if path in learners), None)
        if learner and all(each.forests and not each.features for each in own):
            objective = Objective.default(link, learner, len(own))
            constants = np.array([each.constant for each in own])
            boosters.append(Boosting(sample, learner, objective, classes, constants, sequences))
    return boosters


def _stages(score: Sum) -> list[Stage]:
    return [
        Stage(forest.trees, tree, steps)
        for forest, steps in score.forests
        for tree in range(len(forest.trees.roots))
    ]


class _Scores(NamedTuple):
    link: Link
    classes: Sequence[Sequence[float]]
    sums: Sequence[Sum]


def _inner_groups(sample: Sample) -> list[_Scores]:
    """In a calibrated or ordinal model, each booster's scores. The rows tell which classes they stand for."""
    scores, classes = inner_scores(sample.model, sample.prediction), sample.result.classes
    if not scores or sample.truth is None:
        return []
    sums = list(scores.values())
    if not classes:
        return [_Scores("identity", [], [each]) for each in sums]
    values = sample.model.program.run([part.slot for part in scores], sample.rows)
    margins = np.array([part.read(each) for part, each in zip(scores, values, strict=True)])
    count, is_of_class = len(classes), sample.one_hot(sample.truth)
    favoured = (margins @ is_of_class / is_of_class.sum(axis=0).clip(1)).argmax(axis=1).tolist()
    folds = [slice(first, first + count) for first in range(0, len(sums), count)]
    if count > 2 and all(len(set(favoured[fold])) == count for fold in folds):
        return [_Scores("softmax", [[classes[at]] for at in favoured[fold]], sums[fold]) for fold in folds]
    return [
        _Scores("logistic", [classes_predicted_by(sample, logistic(margin))], [each])
        for margin, each in zip(margins, sums, strict=True)
    ]
