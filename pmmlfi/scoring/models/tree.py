"""TreeModel."""

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.result import Result
from pmmlfi.scoring.trees.binding import BoundTrees
from pmmlfi.scoring.trees.families import SPREAD_LEAF, SPREADING
from pmmlfi.scoring.trees.spreading import spread_scores


def compile_model(context: ModelContext) -> Result:
    build, bound = context.build, BoundTrees([context])
    (shape,) = bound.shapes
    leaves = bound.leaves

    def column(values: Floats, data_type: str) -> Column:
        return build.pick(bound.add_up(values), 0, data_type)

    around = None if context.scope is context.compiler.top else context.scope.parent
    has_outputs = context.scope.outputs or (around and around.outputs)
    ranked = {"entityId": [column(leaves.entities(), "string")]} if has_outputs else {}
    scores = leaves.scores()
    if not context.target.is_classifier:
        scores[SPREAD_LEAF] = build.fault(f"{shape.strategy} cannot predict a number from a missing value")
        context.compiler.add_trees(bound.trees, scores)
        return Result(context.rounded(column(scores, "double")), ranked=ranked)

    value, shares = column(scores, context.target.type), leaves.probabilities()
    context.compiler.add_trees(bound.trees, shares, leaves.classes)
    if not leaves.has_distributions:
        return Result(value, leaves.classes, votes=bound.add_up(shares), ranked=ranked)
    probabilities, confidences = bound.add_up(shares), bound.add_up(leaves.confidences())
    if shape.strategy in SPREADING:
        is_spread = column(np.asarray(np.arange(len(scores)) == SPREAD_LEAF, dtype=float)[:, None], "boolean")
        spread = spread_scores(context, shape.strategy, leaves.classes)
        value = build.where(is_spread, context.target.winner(leaves.classes, spread), value)
        probabilities = build.where(is_spread, build.normalised(spread), probabilities)
        confidences = build.where(is_spread, spread, confidences)
    is_penalised = context.number(context.element, "missingValuePenalty", 1.0) != 1
    return Result(
        value,
        leaves.classes,
        context.rounded(probabilities),
        None if is_penalised else confidences,
        ranked=ranked,
    )
