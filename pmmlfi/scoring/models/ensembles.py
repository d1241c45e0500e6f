"""MiningModel's methods that combine their segments' predictions: sums, averages, votes, medians, maxima."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.faults import carry, masked
from pmmlfi.scoring.result import Result
from pmmlfi.scoring.site import Site
from pmmlfi.scoring.trees.binding import Grove
from pmmlfi.scoring.trees.forest import Forest
from pmmlfi.scoring.trees.leaves import Leaves
from pmmlfi.scoring.trees.shape import SPREADING
from pmmlfi.scoring.values import to_float32

_SUMS, _AVERAGES = ("sum", "weightedSum"), ("average", "weightedAverage")
_VOTES, _RANKS = ("majorityVote", "weightedMajorityVote"), ("median", "weightedMedian", "max")
METHODS = (*_SUMS, *_AVERAGES, *_VOTES, *_RANKS)

# As in JPMML, a tie goes to the class that a segment named first. This is a function of some columns that
# says how early each class was named; None where the order of the classes says it.
_Ties: TypeAlias = tuple[Callable[..., Floats], Sequence[Column]] | None


def combine(site: Site, method: str, treatment: str, conditions: Sequence[Column]) -> Result:
    members = [site.compiler.site(member) for member in site.scope.members]
    segmentation = site.child(site.element, "Segmentation")
    is_voting = method in _VOTES
    if is_voting and not site.is_classifier:  # clusterings and regressions can vote too
        site.is_classifier = True
    elif site.is_classifier and method in (*_SUMS, "weightedMedian"):
        raise site.unsupported(segmentation, f" that combines classifiers by {method}")
    weights = [
        site.number(each.segment, "weight", 1.0) if method.startswith("weighted") else 1.0 for each in members
    ]
    is_variable = [
        each.segment.find("VariableWeight") is not None and method.startswith("weighted") for each in members
    ]
    # Only votes can go on without a segment's prediction, unless the file says to skip it.
    tolerates_missing = treatment == "skipSegment" or (treatment == "continue" and is_voting)

    is_plain = (
        all(each.constant == 1 for each in conditions) and not any(is_variable) and method not in _RANKS
    )
    if is_plain and all(_is_bare_tree(site, each) for each in members):
        totals, classes, ties = _add_trees(site, members, weights, is_voting, tolerates_missing)
    else:
        results = [site.compiler.result(each.scope, site.target_name) for each in members]
        results = [in_target_type(site, each) for each in results] if site.is_classifier else results
        classes = (
            list(dict.fromkeys(label for each in results for label in each.classes))
            if site.is_classifier
            else []
        )
        values = [_contribution(site, each, classes, is_voting) for each in results]
        ties = (_by_first_vote, values) if is_voting else None
        if is_plain and not tolerates_missing:
            totals = _weighted_sum(site, values, weights)
        else:
            shares = [
                site.build.where(
                    condition,
                    _weight(site, member) if varies else site.build.constant(weight),
                    site.build.constant(0.0),
                )
                for condition, member, weight, varies in zip(
                    conditions, members, weights, is_variable, strict=True
                )
            ]
            width = max(len(classes), 1) + 2
            totals = site.build.apply(_gather, *shares, *values, width=width, lazy=True, method=method)
    if is_plain and not tolerates_missing:
        return _finished(
            site, classes, totals if method in _SUMS else _mean(site, totals, sum(weights)), ties
        )

    threshold = site.number(segmentation, "missingThreshold", 1.0) if tolerates_missing else 0.0
    combined = site.build.apply(
        _conclude,
        totals,
        width=max(len(classes), 1),
        threshold=threshold,
        divides=method in (*_AVERAGES, *_VOTES),
        missing_votes=is_voting and treatment == "continue",
    )
    return _finished(site, classes, combined, ties)


def in_target_type(site: Site, result: Result) -> Result:
    """A member's classes as its parent spells them."""
    if not result.classes:
        raise site.unsupported(site.element, " that combines numbers as if they were classes")
    if result.value.type == site.target_type:
        return result
    texts = [site.build.symbols.spell(each, result.value.type) for each in result.classes]
    classes = [site.label(text, site.element) for text in texts]
    return replace(result, value=site.build.cast(result.value, site.target_type), classes=classes)


def probabilities(site: Site, result: Result, classes: Sequence[float]) -> Column:
    """A member's probabilities of the given classes. One that gives none is sure of its prediction."""
    if result.probabilities is None:
        return site.one_hot(classes, result.value)
    if list(result.classes) == list(classes):
        return result.probabilities
    own = {label: site.build.pick(result.probabilities, at) for at, label in enumerate(result.classes)}
    zero = site.build.rescale(next(iter(own.values())), 0.0)
    return site.build.stack([own.get(label, zero) for label in classes])


def _is_bare_tree(site: Site, member: Site) -> bool:
    """Whether a member's prediction is just its leaf's, so that it can be walked with the others."""
    tree = member.element
    return (
        tree.tag == "TreeModel"
        and tree.find("Targets") is None
        and tree.get("missingValueStrategy") not in SPREADING
        and tree.get("functionName") == ("classification" if site.is_classifier else "regression")
        and (not site.is_classifier or member.target_type == site.target_type)
    )


def _add_trees(
    site: Site, members: Sequence[Site], weights: Sequence[float], is_voting: bool, tolerates_missing: bool
) -> tuple[Column, list[float], _Ties]:
    grove = Grove(members)
    leaves = Leaves(members[0], [shape.leaves for shape in grove.shapes])
    classes = leaves.classes if site.is_classifier else []
    values = leaves.probabilities() if site.is_classifier else leaves.scores()
    if members[0].is_float32:
        values = to_float32(values)
    site.compiler.add_trees(grove.trees, values, classes)
    if is_voting:
        winners = leaves.scores()
        values = np.where(np.isnan(winners), winners, winners == classes)
    weight = np.repeat(weights, np.diff(grove.trees.first_leaf))[:, None]
    values = _tallied(values.T, weight.T[0]).T if tolerates_missing else values * weight
    totals = grove.add_up(values, in_float32=site.is_float32)
    if not classes:
        return totals, classes, None
    precedence = leaves.precedence(as_votes=is_voting)
    if (np.diff(precedence[precedence.any(axis=1)], axis=1) < 0).all() and not is_voting:
        return totals, classes, None
    # Each tree outweighs all that follow it.
    fading = np.repeat((2.0 * len(classes)) ** -np.arange(len(members)), np.diff(grove.trees.first_leaf))
    return totals, classes, (Forest(grove.trees, precedence * fading[:, None]), grove.columns)


def _contribution(site: Site, result: Result, classes: Sequence[float], is_voting: bool) -> Column:
    if not classes:
        return site.build.stack([site.numeric(result.value)])
    return site.one_hot(classes, result.value) if is_voting else probabilities(site, result, classes)


def _weight(site: Site, member: Site) -> Column:
    element = site.child(member.segment, "VariableWeight")
    name = site.text(element, "field")
    field = member.scope.outputs.get(name) or member.scope.lookup_outside(name)
    return site.numeric(member.resolved(field, name, element))


def _weighted_sum(site: Site, values: Sequence[Column], weights: Sequence[float]) -> Column:
    width = site.build.width(values[0])
    return site.build.apply(_add, *values, width=width, slopes=[0, *weights], weights=weights)


def _add(*values: Floats, weights: Sequence[float]) -> Floats:
    total = np.zeros(values[0].shape)
    for each, weight in zip(values, weights, strict=True):
        total += each * weight
    return total


def _mean(site: Site, totals: Column, weight: float) -> Column:
    slope = 1 / weight if weight else np.nan
    return site.build.apply(_divided, totals, width=site.build.width(totals), slopes=[0, slope], by=weight)


def _divided(values: Floats, *, by: float) -> Floats:
    return values / by


def _finished(site: Site, classes: Sequence[float], combined: Column, ties: _Ties) -> Result:
    if not classes:
        return Result(site.rounded(site.build.pick(combined, 0)))
    result = site.classified(classes, combined)
    if ties is None:
        return result
    precedence, columns = ties
    untied = site.build.apply(
        _untied, combined, *columns, width=len(classes), lazy=True, precedence=precedence
    )
    return replace(result, value=site.winner(classes, untied))


def _untied(scores: Floats, *columns: Floats, precedence: Callable[..., Floats]) -> Floats:
    is_best = scores == scores.max(axis=0)
    is_tied, scores = is_best.sum(axis=0) > 1, scores.copy()
    if is_tied.any():
        earliness = np.nan_to_num(precedence(*(column[..., is_tied] for column in columns)))
        scores[:, is_tied] = np.where(is_best[:, is_tied], earliness, -1)
    return scores


def _by_first_vote(*votes: Floats) -> Floats:
    return np.asarray(-np.argmax(np.equal(votes, 1), axis=0) + len(votes), dtype=np.float64)


def _tallied(values: Floats, weight: Floats) -> Floats:
    """Weighted values, then the weight if they are known, then the weight if they are missing."""
    is_known = ~np.isnan(values).any(axis=0)
    parts = np.vstack([np.where(is_known, values, 0), is_known, ~is_known]) * weight
    return np.where(weight == 0, 0, carry(parts, [values]))


def _gather(*columns: Floats, method: str) -> Floats:
    """As `_tallied`, over all segments. The columns are each segment's weight, then each one's values."""
    weights, values = np.array(columns[: len(columns) // 2]), columns[len(columns) // 2 :]
    totals = sum(map(_tallied, values, weights), np.zeros(1))
    if method in _RANKS:
        ranked = np.where(weights[:, None] == 0, np.nan, values)
        totals[:-2] = (
            _weighted_median(ranked, weights) if method == "weightedMedian" else _deciding(ranked, method)
        )
    return np.asarray(totals)


def _deciding(values: Floats, method: str) -> Floats:
    """The median or maximum over segments. For classes, the probabilities of the segments that decide it."""
    has_none = np.isnan(values).all(axis=0)
    of_known = np.nanmedian if method == "median" else np.nanmax
    statistic = np.where(has_none, np.nan, of_known(np.where(has_none, 0, values), axis=0))
    if values.shape[1] == 1:
        return np.asarray(statistic)
    winner = np.nan_to_num(statistic).argmax(axis=0)[None]
    of_winner = np.take_along_axis(values, winner[None], axis=1)[:, 0]
    if method == "max":
        decides = of_winner == np.take_along_axis(statistic, winner, axis=0)
    else:
        place = of_winner.argsort(axis=0, kind="stable").argsort(axis=0)
        decides = np.abs(place - ((~np.isnan(of_winner)).sum(axis=0) - 1) / 2) <= 0.5
    return np.asarray(np.where(decides[:, None], values, 0).sum(axis=0) / decides.sum(axis=0))


def _weighted_median(values: Floats, weights: Floats) -> Floats:
    """The first value at which the weights reach half of their total, as scikit-learn's AdaBoost takes."""
    order = values[:, 0].argsort(axis=0, kind="stable")
    ordered = np.take_along_axis(values[:, 0], order, axis=0)
    reached = (np.take_along_axis(weights, order, axis=0) * ~np.isnan(ordered)).cumsum(axis=0)
    return np.take_along_axis(ordered, (reached >= reached[-1] / 2).argmax(axis=0)[None], axis=0)


def _conclude(totals: Floats, *, threshold: float, divides: bool, missing_votes: bool) -> Floats:
    values, known, missing = totals[:-2], totals[-2], totals[-1]
    # Sums that were updated rather than recomputed can miss zero by a rounding error.
    has_none = (known <= 1e-12 * missing) | (missing > (threshold + 1e-12) * (known + missing))
    if missing_votes:
        has_none |= missing > values.max(axis=0)
    return masked(values / known if divides else values, np.where(has_none, np.nan, 0))
