"""The gain of boosted trees, under one account of how they were trained."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.producer import HISTOGRAM_BOOSTING, Learner
from pmmlfi.importance.pace import Pace
from pmmlfi.importance.replay import Chunk, at_leaves, replay, sides_of
from pmmlfi.importance.structure.boosting import Boosting
from pmmlfi.importance.structure.criteria import HESSIAN, TOTAL, GainSettings, newton_gains, split_gains
from pmmlfi.importance.structure.grown import Grown
from pmmlfi.importance.structure.newton_steps import NewtonSteps
from pmmlfi.importance.structure.objectives import Objective
from pmmlfi.scoring.trees.chains import YES
from pmmlfi.scoring.trees.forest import Trees

_MISFIT_THAT_HIDES_LAMBDA = 0.005


@dataclass(frozen=True, eq=False)
class BoostedReplay:
    """What the rows add up to at each test of one booster."""

    totals: Mapping[Trees, Floats]
    extra_lambdas: Mapping[Trees, Floats]
    steps: NewtonSteps
    learner: Learner
    objective: Objective
    trees_per_round: int
    class_weights: Floats | None

    @staticmethod
    def of(boosting: Boosting, pace: Pace) -> "BoostedReplay":
        def send(chunk: Chunk) -> None:
            boosting.retrace(chunk.rows, lambda stage, amounts: chunk.send(stage.trees, stage.tree, amounts))

        totals = replay(boosting.sample, boosting.forests, 3, send, pace)
        extra_lambdas = {trees: boosting.extra_lambdas(trees) for trees in totals}
        leaves = {trees: penalised_leaves(trees, totals[trees], extra_lambdas[trees]) for trees in totals}
        return BoostedReplay(
            totals,
            extra_lambdas,
            NewtonSteps.of(boosting, lambda stage: leaves[stage.trees][stage.leaves]),
            boosting.learner,
            boosting.objective,
            boosting.trees_per_round,
            boosting.class_weights,
        )

    @property
    def criteria(self) -> list[str]:
        """The learner's own is the first."""
        if self.learner.grows_by_newton:
            return ["newton", "squared_error", "cover"]
        return ["squared_error", "newton", "cover"]

    def grown(self, settings: GainSettings, label: str) -> Grown:
        criterion, reg_lambda = settings.criteria_among(self.criteria, label)[0], self.steps.reg_lambda
        if self.steps.misfit > _MISFIT_THAT_HIDES_LAMBDA:  # XGBoost's forests have next to none
            reg_lambda = self.learner.default_lambda if self.trees_per_round == 1 else 0.0
        is_own_lambda = settings.reg_lambda is None or np.isclose(settings.reg_lambda, reg_lambda, 1e-3, 1e-6)
        if settings.reg_lambda is not None:
            criterion, reg_lambda = settings.criterion or "newton", settings.reg_lambda
        gains = {}
        for trees, totals in self.totals.items():
            sides, extra_lambdas = sides_of(trees, totals), self.extra_lambdas[trees]
            if criterion == "newton":
                gains[trees] = newton_gains(sides, reg_lambda, extra_lambdas, self.objective.largest_step)
                if self.learner is HISTOGRAM_BOOSTING:
                    gains[trees] += _root_terms(trees, sides, reg_lambda)
            else:
                gains[trees] = split_gains(sides, criterion)
        is_own = criterion in (self.criteria[0], "cover") and bool(is_own_lambda)
        rounds = f", {self.trees_per_round} at a time" if self.trees_per_round > 1 else ""
        return Grown(
            gains,
            criterion,
            fits_leaves=self.steps.fit,
            doubt="" if is_own else "But the learner did not grow them by these settings.",
            fitted_to=f"the gradients of the {self.objective.name}{rounds}",
            reg_lambda=reg_lambda if criterion == "newton" else None,
            class_weights=self.class_weights,
        )


def _root_terms(trees: Trees, sides: Floats, reg_lambda: float) -> Floats:
    """scikit-learn takes a root's value as 0, so it credits the root's own step to its split."""
    at_node, is_root = sides.sum(axis=1), np.isin(np.arange(len(sides)), trees.roots)
    return np.where(is_root, at_node[:, TOTAL] ** 2 / (at_node[:, HESSIAN] + reg_lambda).clip(1e-300), 0)


def penalised_leaves(trees: Trees, totals: Floats, extra_lambdas: Floats) -> Floats:
    """[leaves, amounts], with each extra λ in the hessian. NaN for the leaves that no split ends in."""
    penalised = totals.copy()
    penalised[:, : YES + 1, HESSIAN] += extra_lambdas[:, None]
    sums, is_end = at_leaves(trees, penalised)
    return np.where(is_end[:, None], sums, np.nan)
