"""MiningModel's methods that combine their segments' predictions: sums, averages, votes, medians, maxima."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.models import combining
from pmmlfi.scoring.result import Result
from pmmlfi.scoring.trees.binding import BoundTrees
from pmmlfi.scoring.trees.families import SPREADING
from pmmlfi.scoring.trees.forest import Forest
from pmmlfi.scoring.values import to_float32

_SUMS = ("sum", "weightedSum")
_AVERAGES = ("average", "weightedAverage")
_VOTES = ("majorityVote", "weightedMajorityVote")
METHODS = (*_SUMS, *_AVERAGES, *_VOTES, *combining.RANKS)


class _TieBreak(NamedTuple):
    """As in JPMML, a tie goes to the class that a segment named first."""

    earliness: Callable[..., Floats]  # [classes, rows], from the columns
    columns: Sequence[Column]


class _Totals(NamedTuple):
    """The segments' weighted values, summed. Unless all count in every row, `combining.tallied` adds rows."""

    column: Column
    classes: Sequence[float]
    tie_break: _TieBreak | None = None  # None where the order of the classes settles a tie


class Ensemble:
    """A Segmentation whose segments all count. `conditions` say which rows each applies to."""

    def __init__(
        self, context: ModelContext, method: str, treatment: str, conditions: Sequence[Column]
    ) -> None:
        self.context, self.build = context, context.build
        self.method, self.treatment, self.conditions = method, treatment, conditions
        self.segmentation = context.child(context.element, "Segmentation")
        self.members = [context.compiler.context(member) for member in context.scope.members]
        self.is_voting = method in _VOTES
        if not self.is_voting and context.target.is_classifier and method in (*_SUMS, "weightedMedian"):
            raise context.unsupported(self.segmentation, f" that combines classifiers by {method}")
        self.is_weighted = method.startswith("weighted")
        self.weights = [
            context.number(each.segment, "weight", 1.0) if self.is_weighted else 1.0 for each in self.members
        ]
        # Only votes can go on without a segment's prediction, unless the file says to skip it.
        self.tolerates_missing = treatment == "skipSegment" or (treatment == "continue" and self.is_voting)
        has_variable_weights = self.is_weighted and self.segmentation.findall("Segment/VariableWeight")
        all_apply = all(each.constant == 1 for each in conditions)
        self.is_fixed_sum = all_apply and not has_variable_weights and method not in combining.RANKS

    def result(self) -> Result:
        context, build = self.context, self.build
        is_forest = self.is_fixed_sum and all(map(self._is_bare_tree, self.members))
        totals, classes, tie_break = self._add_trees() if is_forest else self._add_members()
        combined = self._concluded(totals, max(len(classes), 1))
        if not classes:
            return Result(context.rounded(build.pick(combined, 0)))
        result = context.target.classified(classes, combined)
        if tie_break is None:
            return result
        earliness, columns = tie_break
        untied = build.apply(
            combining.untied, combined, *columns, width=len(classes), lazy=True, precedence=earliness
        )
        return replace(result, value=context.target.winner(classes, untied))

    def _is_bare_tree(self, member: ModelContext) -> bool:
        """Whether a member's prediction is just its leaf's, so that it can be walked with the others."""
        tree, target = member.element, self.context.target
        has_own_rules = tree.find("Targets") is not None or tree.get("missingValueStrategy") in SPREADING
        if tree.tag != "TreeModel" or has_own_rules:
            return False
        if target.is_classifier:
            return tree.get("functionName") == "classification" and member.target.type == target.type
        return tree.get("functionName") == "regression"

    def _add_trees(self) -> _Totals:
        context, bound = self.context, BoundTrees(self.members)
        leaves = bound.leaves
        classes = leaves.classes if context.target.is_classifier else []
        values = leaves.probabilities() if context.target.is_classifier else leaves.scores()
        values = to_float32(values) if self.members[0].is_float32 else values
        context.compiler.add_trees(bound.trees, values, classes)
        if self.is_voting:
            winners = leaves.scores()
            values = np.where(np.isnan(winners), winners, winners == classes)
        leaves_per_tree = np.diff(bound.trees.first_leaf)
        weights = np.repeat(self.weights, leaves_per_tree)
        weighted = combining.tallied(values.T, weights) if self.tolerates_missing else values.T * weights
        totals = bound.add_up(weighted.T, in_float32=context.is_float32)
        return _Totals(totals, classes, self._tie_break(bound) if classes else None)

    def _tie_break(self, bound: BoundTrees) -> _TieBreak | None:
        order = bound.leaves.precedence(as_votes=self.is_voting)
        if not self.is_voting and (np.diff(order[order.any(axis=1)], axis=1) < 0).all():
            return None
        # Each tree outweighs all that follow it.
        weights = (2.0 * order.shape[1]) ** -np.arange(len(self.members))
        order *= np.repeat(weights, np.diff(bound.trees.first_leaf))[:, None]
        return _TieBreak(Forest(bound.trees, np.ascontiguousarray(order)), bound.columns)

    def _add_members(self) -> _Totals:
        context, build = self.context, self.build
        results = [context.compiler.result(each.scope, context.target.name) for each in self.members]
        classes: list[float] = []
        if context.target.is_classifier:
            results = [in_target_type(context, each) for each in results]
            classes = list(dict.fromkeys(label for each in results for label in each.classes))
        values, width = [self._values(each, classes) for each in results], max(len(classes), 1)
        if self.is_fixed_sum and not self.tolerates_missing:
            totals = build.apply(
                combining.add, *values, width=width, slopes=[0, *self.weights], weights=self.weights
            )
        else:
            weights = map(self._weight, self.members, self.weights, self.conditions)
            totals = build.apply(
                combining.gather, *weights, *values, width=width + 2, lazy=True, method=self.method
            )
        tie_break = _TieBreak(combining.by_first_vote, values) if self.is_voting else None
        return _Totals(totals, classes, tie_break)

    def _values(self, result: Result, classes: Sequence[float]) -> Column:
        if not classes:
            return self.build.stack([self.build.numeric(result.value)])
        if self.is_voting:
            return self.context.target.one_hot(classes, result.value)
        return probabilities(self.context, result, classes)

    def _weight(self, member: ModelContext, fixed: float, condition: Column) -> Column:
        """0 in the rows that the segment does not apply to."""
        weight = self.build.constant(fixed)
        if self.is_weighted and (variable := member.segment.find("VariableWeight")) is not None:
            name = member.text(variable, "field")
            field = member.scope.outputs.get(name) or member.scope.lookup_outside(name)
            weight = member.build.numeric(member.resolved(field, name, variable))
        return self.build.where(condition, weight, self.build.constant(0.0))

    def _concluded(self, totals: Column, width: int) -> Column:
        divides = self.method in (*_AVERAGES, *_VOTES)
        if self.is_fixed_sum and not self.tolerates_missing:
            if not divides:
                return totals
            weight = sum(self.weights)
            slopes = [0, 1 / weight if weight else np.nan]
            return self.build.apply(combining.divided, totals, width=width, slopes=slopes, by=weight)
        threshold = self.context.number(self.segmentation, "missingThreshold", 1.0)
        return self.build.apply(
            combining.conclude,
            totals,
            width=width,
            threshold=threshold if self.tolerates_missing else 0.0,
            divides=divides,
            missing_votes=self.is_voting and self.treatment == "continue",
        )


def in_target_type(context: ModelContext, result: Result) -> Result:
    """A member's classes as its parent spells them."""
    if not result.classes:
        raise context.unsupported(context.element, " that combines numbers as if they were classes")
    if result.value.type == context.target.type:
        return result
    texts = [context.build.symbols.spell(each, result.value.type) for each in result.classes]
    classes = [context.target.label(text, context.element) for text in texts]
    return replace(result, value=context.build.cast(result.value, context.target.type), classes=classes)


def probabilities(context: ModelContext, result: Result, classes: Sequence[float]) -> Column:
    """A member's probabilities of the given classes. One that gives none is sure of its prediction."""
    if result.probabilities is None:
        return context.target.one_hot(classes, result.value)
    if list(result.classes) == list(classes):
        return result.probabilities
    own = {label: context.build.pick(result.probabilities, at) for at, label in enumerate(result.classes)}
    zero = context.build.rescale(next(iter(own.values())), 0.0)
    return context.build.stack([own.get(label, zero) for label in classes])
