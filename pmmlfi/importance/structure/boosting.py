"""Retracing gradient boosting: the residuals that each tree was fitted to."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.errors import UnsupportedError
from pmmlfi.importance.additive import as_sums
from pmmlfi.importance.replay import Chunk, at_leaves
from pmmlfi.importance.sample import Sample
from pmmlfi.lineage.scope import Scope
from pmmlfi.scoring.models.links import logistic, softmax
from pmmlfi.scoring.trees.forest import Trees
from pmmlfi.scoring.trees.shape import YES

# XGBoost steadies its Poisson steps by this default `max_delta_step`.
_POISSON_STEP = 0.7
# LightGBM's default `cat_l2`, which it adds for a field with more categories than it tries one by one.
_CATEGORY_LAMBDA, _MOST_TRIED_SINGLY = 10.0, 3


class _Stage(NamedTuple):
    trees: Trees
    tree: int
    steps: Floats  # what each leaf adds to the margin


@dataclass(frozen=True)
class Boosting:
    sample: Sample
    learner: str  # xgboost, lightgbm, histogram or other
    scale: str
    classes: list[float]
    start: Floats  # each output's margin before the first tree
    stages: list[list[_Stage]]  # for each output

    @staticmethod
    def of(sample: Sample, tree: Scope) -> Boosting:
        model, outputs = sample.model, sample.prediction.margin
        sums = as_sums(model, outputs)
        if (
            sums is None
            or any(each.features or not each.forests for each in sums)
            or outputs.scale not in ("value", "log-odds", "log")
        ):
            raise UnsupportedError(
                f"{model.label}: its trees do not add up to a value, a logarithm or log-odds, so their "
                "residuals cannot be retraced. Try splits or permutation."
            )
        stages = [
            [
                _Stage(forest.trees, at, steps)
                for forest, steps in each.forests
                for at in range(len(forest.trees.roots))
            ]
            for each in sums
        ]
        start = np.array([each.constant for each in sums])
        boosting = Boosting(sample, _learner(tree), outputs.scale, outputs.classes, start, stages)
        return (
            boosting._with_start_taken_out()
            if boosting.learner == "lightgbm" and not start.any()
            else boosting
        )

    @property
    def forests(self) -> list[Trees]:
        return list(dict.fromkeys(stage.trees for stages in self.stages for stage in stages))

    @property
    def grows_by_newton(self) -> bool:
        return self.learner != "other"

    @property
    def default_lambda(self) -> float:
        return float(self.learner == "xgboost")

    def extra_lambdas(self, trees: Trees) -> Floats:
        """For each test, the penalty that the learner adds to λ."""
        is_grouping = (trees.tests["members"] >= 0) & (
            trees.categories[trees.tests["column"]] > _MOST_TRIED_SINGLY
        )
        return np.asarray(is_grouping * _CATEGORY_LAMBDA * (self.learner == "lightgbm"))

    def send(self, chunk: Chunk) -> None:
        """Send each tree its rows' weight, residual and hessian. A round's trees all see the same margins."""
        truth = self._truth(chunk.rows)
        margins = np.repeat(self.start[:, None], truth.shape[1], axis=1)
        amounts = np.tile(chunk.weights, (3, 1))
        for stages in zip_longest(*self.stages):
            predicted, hessians = self._predicted(margins)
            for output, stage in enumerate(stages):
                if stage is not None:
                    amounts[1] = (truth[output] - predicted[output]) * chunk.weights
                    amounts[2] = hessians[output] * chunk.weights
                    margins[output] += stage.steps[chunk.send(stage.trees, stage.tree, amounts)]

    def lambda_from_leaves(self, totals: Mapping[Trees, Floats]) -> float | None:
        """The λ for which every leaf is one learning rate times residual / (hessian + λ), if there is one."""
        leaves = {}
        for trees, each in totals.items():
            penalised = each.copy()
            penalised[:, : YES + 1, 2] += self.extra_lambdas(trees)[:, None]
            leaves[trees] = at_leaves(trees, penalised)
        found = []
        for trees, tree, steps in (stage for stages in self.stages for stage in stages):
            own = slice(*trees.first_leaf[tree : tree + 2])
            sums, is_end = leaves[trees]
            found.append(np.column_stack([sums[own], steps[own]])[is_end[own]])
        weights, residuals, hessians, steps = np.vstack(found).T
        if len(steps) < 4 or not (weights.all() and np.isfinite(steps).all()):
            return None
        terms, wanted = np.column_stack([residuals, -steps]), steps * hessians
        solution = np.linalg.lstsq(terms, wanted)[0]
        if np.linalg.norm(terms @ solution - wanted) > 1e-4 * np.linalg.norm(wanted):
            return None
        return max(0.0, round(float(f"{solution[1]:.3g}"), 3))

    def _truth(self, rows: slice) -> Floats:
        assert self.sample.truth is not None
        truth = self.sample.truth[rows]
        return np.equal.outer(self.classes, truth).astype(float) if self.classes else truth[None]

    def _predicted(self, margins: Floats) -> tuple[Floats, Floats]:
        """The predictions, and the loss's second derivatives as the learner takes them."""
        if self.scale == "value":
            return margins.copy(), np.ones_like(margins)
        if self.scale == "log":
            return np.exp(margins), np.exp(
                margins + _POISSON_STEP * (self.learner in ("xgboost", "lightgbm"))
            )
        count = len(margins)
        shares = logistic(margins) if count == 1 else softmax(margins)
        factor = 1 if count == 1 else {"xgboost": 2, "lightgbm": count / (count - 1)}.get(self.learner, 1)
        return shares, factor * shares * (1 - shares)

    def _with_start_taken_out(self) -> Boosting:
        """LightGBM starts from the target's mean, and adds that to the leaves of its first trees."""
        mean = np.average(self._truth(slice(None)), axis=1, weights=self.sample.weights).clip(
            -np.inf if self.scale == "value" else 1e-15
        )
        is_binary = self.scale == "log-odds" and len(mean) == 1
        start = (
            mean if self.scale == "value" else np.log(mean / max(1 - mean[0], 1e-15) if is_binary else mean)
        )
        stages = [
            [first._replace(steps=first.steps - own), *rest]
            for (first, *rest), own in zip(self.stages, start, strict=True)
        ]
        return Boosting(self.sample, self.learner, self.scale, self.classes, start, stages)


def _learner(tree: Scope) -> str:
    model = tree.top.model
    named = model.element.xpath(
        "descendant-or-self::MiningModel/@algorithmName | @modelName | ../Header/Application/@name"
    )
    text = " ".join(named).lower()
    clues = {"xgb": "xgboost", "lightgbm": "lightgbm", "lgbm": "lightgbm", "histgradient": "histogram"}
    return next((learner for clue, learner in clues.items() if clue in text), "other")
