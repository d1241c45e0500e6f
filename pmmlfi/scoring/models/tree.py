"""TreeModel."""

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.result import Result
from pmmlfi.scoring.site import Site
from pmmlfi.scoring.trees.binding import Grove
from pmmlfi.scoring.trees.leaves import Leaves
from pmmlfi.scoring.trees.shape import SPREAD_LEAF, SPREADING
from pmmlfi.scoring.trees.spreading import spread_scores


def compile_model(site: Site) -> Result:
    build, grove = site.build, Grove([site])
    (shape,) = grove.shapes
    leaves = Leaves(site, [shape.leaves])

    def column(values: Floats, data_type: str) -> Column:
        return build.pick(grove.add_up(values), 0, data_type)

    has_outputs = site.scope.outputs or (site.scope.parent and site.scope.parent.outputs)
    ranked = {"entityId": [column(leaves.entities(), "string")]} if has_outputs else {}
    scores = leaves.scores()
    if not site.is_classifier:
        scores[SPREAD_LEAF] = build.fault(f"{shape.strategy} cannot predict a number from a missing value")
        site.compiler.add_trees(grove.trees, scores)
        return Result(site.rounded(column(scores, "double")), ranked=ranked)

    value, shares = column(scores, site.target_type), leaves.probabilities()
    site.compiler.add_trees(grove.trees, shares, leaves.classes)
    if not leaves.has_distributions:
        return Result(value, leaves.classes, votes=grove.add_up(shares), ranked=ranked)
    probabilities, confidences = grove.add_up(shares), grove.add_up(leaves.confidences())
    if shape.strategy in SPREADING:
        is_spread = column(np.asarray(np.arange(len(scores)) == SPREAD_LEAF, dtype=float)[:, None], "boolean")
        spread = spread_scores(site, shape.strategy, leaves.classes)
        value = build.where(is_spread, site.winner(leaves.classes, spread), value)
        probabilities = build.where(is_spread, build.normalised(spread), probabilities)
        confidences = build.where(is_spread, spread, confidences)
    is_penalised = site.number(site.element, "missingValuePenalty", 1.0) != 1
    return Result(
        value,
        leaves.classes,
        site.rounded(probabilities),
        None if is_penalised else confidences,
        ranked=ranked,
    )
