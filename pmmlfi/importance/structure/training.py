"""What a file leaves out of a booster's training, inferred from the leaves.

Each account of training, such as a loss or class weights, is held against the leaves. A replay through all
trees is costly, so an account must first look promising on a few.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from pmmlfi.arrays import Floats, Ints
from pmmlfi.document.producer import LIGHTGBM, XGBOOST
from pmmlfi.importance.pace import Pace
from pmmlfi.importance.replay import leaves_in
from pmmlfi.importance.sample import Sample
from pmmlfi.importance.structure.boosted_gain import BoostedReplay, penalised_leaves
from pmmlfi.importance.structure.boosting import Boosting, Stage
from pmmlfi.importance.structure.grown import MUCH_BETTER, balanced_weights, is_slight
from pmmlfi.importance.structure.newton_steps import TOLERANCE, NewtonSteps

_FIRST_TREES, _SPREAD_TREES = 4, 12
_LOG_WEIGHTS = np.arange(-6.0, 7)


def replay_as_trained(boosting: Boosting, pace: Pace) -> BoostedReplay:
    """By the learner's defaults, unless the leaves speak for another loss, class weights or a forest."""
    best, pace = BoostedReplay.of(boosting, pace), pace.silent()
    has_doubles = any(trees.dtype is np.float64 for trees in boosting.forests)
    if not best.steps.fit and boosting.learner is XGBOOST and has_doubles:
        rounded = replace(boosting, sample=_as_xgboost_reads(boosting.sample))
        replayed = BoostedReplay.of(rounded, pace)
        if replayed.steps.misfit < MUCH_BETTER * best.steps.misfit:
            boosting, best = rounded, replayed
    if best.steps.fit or (boosting.objective.link == "identity" and boosting.learner is not XGBOOST):
        return best

    first_trees = _FirstTrees(boosting)
    if other := first_trees.better_account():
        replayed = BoostedReplay.of(other, pace)
        is_nearer = replayed.steps.misfit < MUCH_BETTER * best.steps.misfit
        if replayed.steps.fit or (is_nearer and not is_slight(other.class_weights)):
            boosting, best = other, replayed
    if best.steps.fit or boosting.learner is not XGBOOST:
        return best
    if first_trees.start_with_a_round(boosting) or not _plainly_fades(boosting, pace):
        return _as_forests(boosting, pace) or best
    return best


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
    forest = BoostedReplay.of(boosting.as_one_round(), pace)
    first_round = int(np.cumprod(forest.steps.misfits <= TOLERANCE).sum())
    if 1 < first_round < boosting.length and not forest.steps.fit:
        rounds = BoostedReplay.of(replace(boosting, trees_per_round=first_round), pace)
        return rounds if rounds.steps.fit else None
    # Trees that are grown on samples of the rows never fit. But boosted ones fade, and a forest's do not.
    return forest if forest.steps.fit or (first_round == 0 and forest.steps.keeps_rate(0.9)) else None


def _plainly_fades(boosting: Boosting, pace: Pace) -> bool:
    spread = boosting.as_one_round(slice(None, None, max(boosting.length // _SPREAD_TREES, 1)))
    return not BoostedReplay.of(spread, pace).steps.keeps_rate(0.5)


class _FirstTrees:
    """A booster's first trees. The rows go through them once, however many accounts of training are tried."""

    def __init__(self, boosting: Boosting) -> None:
        self._boosting, self._sequences = boosting, [stages[:_FIRST_TREES] for stages in boosting.sequences]
        wanted = [(stage.trees, stage.tree) for stages in self._sequences for stage in stages]
        leaves = leaves_in(boosting.sample, wanted)
        self._sample, kept = _merged(boosting.sample, list(leaves.values()))
        self._leaves = {tree: own[kept] for tree, own in leaves.items()}
        self._blanks = {
            trees: penalised_leaves(trees, np.zeros((len(trees.tests), 4, 3)), boosting.extra_lambdas(trees))
            for trees in dict(wanted)
        }

    def better_account(self) -> Boosting | None:
        """The first that fits these trees, or else the nearest, if it is much nearer than the default."""
        best, to_beat = None, MUCH_BETTER * self._misfit(self._boosting)
        accounts = self._accounts()
        while to_beat > TOLERANCE / 2 and (account := next(accounts, None)):
            if (misfit := self._misfit(account)) < to_beat:
                best, to_beat = account, misfit
        return best

    def start_with_a_round(self, account: Boosting) -> bool:
        """Whether the first two were fitted to the same residuals."""
        return self._steps(account.as_one_round(slice(2))).misfit <= TOLERANCE

    def _accounts(self) -> Iterator[Boosting]:
        boosting = self._boosting
        yield from (replace(boosting, objective=each) for each in boosting.objective.alternatives())
        if not boosting.classes:
            return
        is_binary = len(boosting.sample.result.classes) == 2
        # XGBoost has `scale_pos_weight` instead, whose scale counts against λ.
        if not (is_binary and boosting.learner is XGBOOST):
            yield replace(boosting, class_weights=balanced_weights(boosting.sample))
        if is_binary:
            yield self._best_weighted(boosting)
        if is_binary and boosting.learner is LIGHTGBM:  # `scale_pos_weight` and `is_unbalance`
            yield self._best_weighted(replace(boosting, weighs_start=False))

    def _best_weighted(self, boosting: Boosting) -> Boosting:
        def weighted(log_ratio: float) -> Boosting:
            return replace(boosting, class_weights=np.exp([max(-log_ratio, 0), max(log_ratio, 0)]))

        def error(log_ratio: float) -> float:
            return self._misfit(weighted(log_ratio)) ** 2

        near = min(_LOG_WEIGHTS, key=error)
        if near == 0 and _is_near_its_minimum(error):
            return boosting
        from scipy.optimize import minimize_scalar  # slow to load

        return weighted(minimize_scalar(error, bounds=(near - 1, near + 1), options={"xatol": 1e-7}).x)

    def _misfit(self, account: Boosting) -> float:
        """XGBoost may have grown these trees in one round."""
        sizes = (1, _FIRST_TREES) if account.learner is XGBOOST else (account.trees_per_round,)
        shortened = (replace(account, sequences=self._sequences, trees_per_round=size) for size in sizes)
        return min(self._steps(each).misfit for each in shortened)

    def _steps(self, account: Boosting) -> NewtonSteps:
        account, sums = replace(account, sample=self._sample), {}

        def send(stage: Stage, amounts: Floats) -> Ints:
            leaves, blank = self._leaves[stage.trees, stage.tree], self._blanks[stage.trees][stage.leaves]
            own = leaves - stage.leaves.start
            added = np.column_stack([np.bincount(own, each, len(blank)) for each in amounts])
            sums[stage.trees, stage.tree] = blank + added
            return leaves

        account.retrace(slice(None), send)
        return NewtonSteps.of(account, lambda stage: sums[stage.trees, stage.tree])


def _merged(sample: Sample, leaves: list[Ints]) -> tuple[Sample, Ints]:
    """Of rows with the same target and leaves only the first, with the weight of all. And where those are."""
    rows = pd.DataFrame({"position": range(len(sample)), "weight": sample.weights_at(slice(None))})
    alike = rows.groupby([sample.truth, *leaves], sort=False)
    kept, weights = alike["position"].first().to_numpy(), np.zeros(sample.rows.selected.max() + 1)
    weights[sample.rows.selected[kept]] = alike["weight"].sum()
    return replace(sample, rows=sample.rows.keeping(kept), all_weights=weights), kept


def _is_near_its_minimum(error: Callable[[float], float]) -> bool:
    """Whether, to judge by its parabola at 0, the error cannot fall to half. A better account needs more."""
    left, middle, right = map(error, (-0.01, 0, 0.01))
    return (left - right) ** 2 < 4 * middle * (left - 2 * middle + right)
