"""The gain of boosted trees. What the file leaves out of their training is inferred from the leaves."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.document.producer import HISTOGRAM_BOOSTING, LIGHTGBM, XGBOOST, Learner
from pmmlfi.importance.pace import Pace
from pmmlfi.importance.replay import Chunk, at_leaves, leaves_in, replay, sides_of
from pmmlfi.importance.sample import Sample
from pmmlfi.importance.structure.boosting import Boosting, Stage
from pmmlfi.importance.structure.criteria import HESSIAN, TOTAL, GainSettings, newton_gains, split_gains
from pmmlfi.importance.structure.grown import MUCH_BETTER, Grown, balanced_weights, is_slight
from pmmlfi.importance.structure.newton_steps import TOLERANCE, NewtonSteps
from pmmlfi.importance.structure.objectives import Objective
from pmmlfi.scoring.trees.forest import Trees
from pmmlfi.scoring.trees.shape import YES

# Accounts of training are compared on so many trees, before the best is replayed through all.
_FIRST_TREES = 4
_MISFIT_THAT_HIDES_LAMBDA = 0.005
_LOG_WEIGHTS = np.arange(-6.0, 7)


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
        leaves = {trees: _penalised_leaves(trees, totals[trees], extra_lambdas[trees]) for trees in totals}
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
        own, other = ("newton", "squared_error")[:: 1 if self.learner.grows_by_newton else -1]
        return [own, other, "cover"]

    def grown(self, settings: GainSettings, label: str) -> Grown:
        criterion, fit = settings.criteria_among(self.criteria, label)[0], self.steps.fit
        reg_lambda = self.steps.reg_lambda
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
                if self.learner is HISTOGRAM_BOOSTING and not settings.is_format_1:
                    gains[trees] += _root_terms(trees, sides, reg_lambda)
            else:
                gains[trees] = split_gains(sides, criterion)
        is_own = criterion in (self.criteria[0], "cover") and bool(is_own_lambda)
        rounds = f", {self.trees_per_round} at a time" if self.trees_per_round > 1 else ""
        return Grown(
            gains,
            criterion,
            fits_leaves=fit,
            doubt="" if is_own else "But the learner did not grow them by these settings.",
            fitted_to=f"the gradients of the {self.objective.name}{rounds}",
            reg_lambda=reg_lambda if criterion == "newton" else None,
            class_weights=self.class_weights,
        )


def replay_as_trained(boosting: Boosting, pace: Pace) -> BoostedReplay:
    """By the learner's defaults, unless the leaves speak for another loss, class weights or a forest."""
    best = BoostedReplay.of(boosting, pace)
    if best.steps.fit:
        return best
    if boosting.learner is XGBOOST and any(trees.dtype is np.float64 for trees in boosting.forests):
        rounded = replace(boosting, sample=_as_xgboost_reads(boosting.sample))
        if (
            replayed := BoostedReplay.of(rounded, pace.silent())
        ).steps.misfit < MUCH_BETTER * best.steps.misfit:
            boosting, best = rounded, replayed
    if not best.steps.fit and (other := _FirstTrees(boosting).better_account()):
        replayed = BoostedReplay.of(other, pace.silent())
        is_nearer = replayed.steps.misfit < MUCH_BETTER * best.steps.misfit
        if replayed.steps.fit or (is_nearer and not is_slight(other.class_weights)):
            boosting, best = other, replayed
    if best.steps.fit or boosting.learner is not XGBOOST:
        return best
    return _as_forests(boosting, pace.silent()) or best


def _as_xgboost_reads(sample: Sample) -> Sample:
    """R's pmml and Nyoka compare doubles with XGBoost's float32 thresholds, so a row at one can go astray.

    Each number is rounded to float32, and raised by less than a step of those to clear a printed threshold.
    """
    columns = dict(sample.rows.columns)
    for each in sample.model.inputs:
        if each.type == "double" and each.slot in columns and not each.treatment.domain.valid:
            rounded = columns[each.slot].astype(np.float32)
            columns[each.slot] = rounded.astype(np.float64) + np.abs(np.spacing(rounded)) / 2
    return replace(sample, rows=sample.rows._replace(columns=columns))


def _as_forests(boosting: Boosting, pace: Pace) -> BoostedReplay | None:
    """XGBoost can grow several trees in a round, or all in one. Its file does not say so."""
    forest = BoostedReplay.of(replace(boosting, trees_per_round=boosting.length), pace)
    first_round = int(np.cumprod(forest.steps.misfits <= TOLERANCE).sum())
    if 1 < first_round < boosting.length and not forest.steps.fit:
        rounds = BoostedReplay.of(replace(boosting, trees_per_round=first_round), pace)
        return rounds if rounds.steps.fit else None
    # Trees that are grown on samples of the rows never fit. But boosted ones fade, and a forest's do not.
    early, _, late = (each.mean() for each in np.array_split(forest.steps.rates.repeat(3), 3))
    return forest if forest.steps.fit or (first_round == 0 and late > 0.9 * early > 0) else None


def _root_terms(trees: Trees, sides: Floats, reg_lambda: float) -> Floats:
    """scikit-learn takes a root's value as 0, so it credits the root's own step to its split."""
    at_node, is_root = sides.sum(axis=1), np.isin(np.arange(len(sides)), trees.roots)
    return np.where(is_root, at_node[:, TOTAL] ** 2 / (at_node[:, HESSIAN] + reg_lambda).clip(1e-300), 0)


def _penalised_leaves(trees: Trees, totals: Floats, extra_lambdas: Floats) -> Floats:
    """[leaves, amounts], with each extra λ in the hessian. NaN for the leaves that no split ends in."""
    penalised = totals.copy()
    penalised[:, : YES + 1, HESSIAN] += extra_lambdas[:, None]
    sums, is_end = at_leaves(trees, penalised)
    return np.where(is_end[:, None], sums, np.nan)


class _FirstTrees:
    """A booster's first trees. The rows go through them once, however many accounts of training are tried."""

    def __init__(self, boosting: Boosting) -> None:
        self._boosting, sample = boosting, boosting.sample
        self._sequences = [stages[:_FIRST_TREES] for stages in boosting.sequences]
        self._leaves: dict[tuple[Trees, int], Ints] = {}
        self._blanks: dict[Trees, Floats] = {}
        if boosting.objective.link == "identity":
            return
        stages = list(chain(*self._sequences))
        for trees in dict.fromkeys(stage.trees for stage in stages):
            totals = np.zeros((len(trees.tests), 4, 3))
            self._blanks[trees] = _penalised_leaves(trees, totals, boosting.extra_lambdas(trees))
        self._leaves = leaves_in(sample, [(stage.trees, stage.tree) for stage in stages])

    def better_account(self) -> Boosting | None:
        """The first that fits these trees, or else the nearest, if it is much nearer than the default."""
        if not self._leaves:
            return None
        best, to_beat = None, MUCH_BETTER * self._misfit(self._boosting)
        for account in self._accounts():
            if to_beat <= TOLERANCE / 2:
                break
            if (misfit := self._misfit(account)) < to_beat:
                best, to_beat = account, misfit
        return best

    def _accounts(self) -> Iterator[Boosting]:
        boosting = self._boosting
        yield from (replace(boosting, objective=each) for each in boosting.objective.alternatives())
        if len(boosting.sample.result.classes) == 2 and boosting.learner is XGBOOST:
            yield self._best_weighted(boosting)  # `scale_pos_weight`, whose scale counts against λ
        elif boosting.classes:
            yield replace(boosting, class_weights=balanced_weights(boosting.sample))
            if len(boosting.sample.result.classes) == 2:
                yield self._best_weighted(boosting)
                if boosting.learner is LIGHTGBM:  # `scale_pos_weight` and `is_unbalance`
                    yield self._best_weighted(replace(boosting, weighs_start=False))

    def _best_weighted(self, boosting: Boosting) -> Boosting:
        from scipy.optimize import minimize_scalar

        def weighted(log_ratio: float) -> Boosting:
            return replace(boosting, class_weights=np.exp([max(-log_ratio, 0), max(log_ratio, 0)]))

        def error(log_ratio: float) -> float:
            return self._misfit(weighted(log_ratio)) ** 2

        near = min(_LOG_WEIGHTS, key=error)
        return weighted(minimize_scalar(error, bounds=(near - 1, near + 1), options={"xatol": 1e-7}).x)

    def _misfit(self, account: Boosting) -> float:
        """XGBoost may have grown these trees in one round."""
        sizes = (1, _FIRST_TREES) if account.learner is XGBOOST else (account.trees_per_round,)
        shortened = (replace(account, sequences=self._sequences, trees_per_round=size) for size in sizes)
        return min(self._steps(each).misfit for each in shortened)

    def _steps(self, account: Boosting) -> NewtonSteps:
        sums: dict[tuple[Trees, int], Floats] = {}

        def send(stage: Stage, amounts: Floats) -> Ints:
            leaves, blank = self._leaves[stage.trees, stage.tree], self._blanks[stage.trees][stage.leaves]
            own = leaves - stage.leaves.start
            added = np.column_stack([np.bincount(own, each, len(blank)) for each in amounts])
            sums[stage.trees, stage.tree] = blank + added
            return leaves

        account.retrace(slice(None), send)
        return NewtonSteps.of(account, lambda stage: sums[stage.trees, stage.tree])
