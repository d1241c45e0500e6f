"""The gain of trees that were fitted to the target itself: single trees, and those of forests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.producer import SCIKIT_LEARN, UNKNOWN_LEARNER, Learner
from pmmlfi.importance.pace import Pace
from pmmlfi.importance.replay import at_leaves, replay, sides_of
from pmmlfi.importance.sample import Sample
from pmmlfi.importance.structure.best_splits import SplitRule, rules_borne_out
from pmmlfi.importance.structure.criteria import IMPURITIES, TOTAL, WEIGHT, GainSettings
from pmmlfi.importance.structure.grown import MUCH_BETTER, Grown, balanced_weights, is_slight
from pmmlfi.importance.structure.scores import classes_predicted_by
from pmmlfi.scoring.context import Fitted
from pmmlfi.scoring.trees.forest import Forest, Trees

_TOLERANCE = 1e-5


@dataclass(frozen=True, eq=False)
class DirectReplay:
    """What the rows add up to at each test: each class's weight, or their weight and their target's sum."""

    totals: Mapping[Trees, Floats]
    criteria: Sequence[str]  # those that can have grown the trees, the usual one first
    fits_leaves: bool
    rules: Sequence[SplitRule]  # the criteria, each with all the class weights that the leaves allow
    borne_out: Sequence[SplitRule]  # those under which the splits are the best ones
    reveals_weights: bool  # False if every leaf is pure, and so has its value under any weights

    @staticmethod
    def of(
        sample: Sample, fitted: Sequence[Fitted], learner: Learner, pace: Pace, *, infers: bool
    ) -> "DirectReplay":
        assert sample.truth is not None
        centre = 0.0 if sample.result.classes else float(sample.truth.mean())
        amounts = _amounts(sample, fitted[0], centre)
        forests = [each.trees for each in fitted]
        totals = replay(
            sample, forests, len(amounts), lambda chunk: chunk.send_all(amounts[:, chunk.rows]), pace
        )
        sums, values = _leaves(sample, fitted, totals)
        weightings: list[Floats | None] = [None]
        if sample.result.classes:
            criteria, reveals_weights = list(IMPURITIES), bool((values.max(axis=1) < 1).any())
            if infers and reveals_weights:
                weightings = [_revealed_weights(sums, values)]
            elif infers and len(amounts) == len(sample.result.classes):
                weightings.append(balanced_weights(sample))
            fits_leaves = bool((np.abs(_share_errors(sums, values, weightings[0])) <= _TOLERANCE).all())
        else:
            may_count = learner in (SCIKIT_LEARN, UNKNOWN_LEARNER) and sample.truth.min() >= 0
            criteria = ["squared_error", "poisson"] if may_count else ["squared_error"]
            with np.errstate(all="ignore"):
                means = sums[:, TOTAL] / sums[:, WEIGHT] + centre
            fits_leaves = np.allclose(means, values[:, 0], _TOLERANCE, 1e-6 * sample.truth.std())
            reveals_weights = not np.isin(values[:, 0], sample.truth).all()

        rules = [SplitRule(criterion, each, centre) for each in weightings for criterion in criteria]
        borne_out = rules_borne_out(sample, forests[0], amounts, rules) if fits_leaves and infers else []
        return DirectReplay(totals, criteria, fits_leaves, rules, borne_out, reveals_weights)

    def grown(self, settings: GainSettings, label: str) -> Grown:
        criteria = settings.criteria_among(self.criteria, label)
        rules, borne_out = (
            [rule for rule in each if rule.criterion in criteria] for each in (self.rules, self.borne_out)
        )
        rule, doubt = (borne_out or rules)[0], ""
        if self.borne_out and not borne_out:
            doubt = f"But the splits are those of {self.borne_out[0].criterion}."
        elif not (borne_out or self.reveals_weights):
            doubt = "But pure leaves cannot show that the rows had no other weights."
        elif len(borne_out or rules) > 1:
            doubt = f"But the splits cannot show whether the criterion was {' or '.join(criteria)}."
            if len(criteria) == 1:
                doubt = "But the splits cannot show whether the classes were balanced."
        gains = {trees: rule.gains(sides_of(trees, totals)) for trees, totals in self.totals.items()}
        return Grown(gains, rule.criterion, self.fits_leaves, doubt, class_weights=rule.class_weights)


def are_of_the_target(sample: Sample, fitted: Fitted) -> bool:
    """Whether trees predict the target's own classes or number, and not some classes against the rest."""
    classes = sample.result.classes
    return set(fitted.classes) == set(classes) or (len(fitted.classes) > 2 and {*fitted.classes} < {*classes})


def _amounts(sample: Sample, fitted: Fitted, centre: float) -> Floats:
    """[amounts, rows]"""
    assert sample.truth is not None
    truth = sample.truth
    if not sample.result.classes:
        amounts = np.array([np.ones(len(truth)), truth - centre])
    elif are_of_the_target(sample, fitted):
        amounts = sample.one_hot(truth).T
    else:
        forest = Forest(fitted.trees, fitted.values[:, 1:] / len(fitted.trees.roots))
        (probabilities,) = forest(*sample.model.program.run(fitted.trees.slots, sample.rows))
        is_yes = np.isin(truth, classes_predicted_by(sample, probabilities))
        amounts = np.array([~is_yes, is_yes], float)
    return np.asarray(amounts * sample.weights_at(slice(None)))


def _leaves(
    sample: Sample, fitted: Sequence[Fitted], totals: Mapping[Trees, Floats]
) -> tuple[Floats, Floats]:
    """For the leaves that splits end in: what their rows add up to, and what they predict."""
    all_sums, all_values = [], []
    for each in fitted:
        sums, is_end = at_leaves(each.trees, totals[each.trees])
        values = each.values[is_end]
        if each.classes and are_of_the_target(sample, each):
            values = values @ np.equal.outer(each.classes, sample.result.classes)
        all_sums.append(sums[is_end])
        all_values.append(values)
    return np.vstack(all_sums), np.vstack(all_values)


@np.errstate(all="ignore")
def _share_errors(counts: Floats, shares: Floats, class_weights: Floats | None) -> Floats:
    weighted = counts if class_weights is None else counts * class_weights
    return np.asarray(weighted / weighted.sum(axis=1, keepdims=True) - shares)


def _revealed_weights(counts: Floats, shares: Floats) -> Floats | None:
    """The class weights under which the leaves predict as much of each class as reaches them.

    None unless they bring the leaves' counts much nearer to their probabilities. The smallest is 1.
    """
    shares = np.nan_to_num(shares)
    balance = np.diag(counts.sum(axis=0)) - shares.T @ counts
    weights = np.abs(np.linalg.svd(balance)[2][-1])
    if weights.min() < 1e-9:
        return None
    sizes = counts.sum(axis=1, keepdims=True)
    plain, weighted = (np.nansum(sizes * np.abs(_share_errors(counts, shares, w))) for w in (None, weights))
    is_nearer = weighted < MUCH_BETTER * plain and not is_slight(weights)
    return weights / weights.min() if is_nearer or weighted <= _TOLERANCE * sizes.sum() < plain else None
