"""The two missing-value strategies that send a row down several branches at once."""

from dataclasses import dataclass

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.transforms.predicates import predicate_of
from pmmlfi.scoring.trees.leaves import Leaves
from pmmlfi.scoring.trees.nodes import Nodes


def spread_scores(context: ModelContext, strategy: str, classes: list[float]) -> Column:
    """[classes, rows]: confidences weighted by the Nodes' records, or the shares of their summed records."""
    nodes = Nodes(context.outline, [context.child(context.element, "Node")], by_level=False)
    elements = [nodes.element(node) for node in range(1, len(nodes))]  # without the top
    families: list[list[int]] = [[] for _ in elements]
    for child, parent in enumerate(nodes.parent[2:].tolist(), 1):
        families[parent - 1].append(child)
    leaves = Leaves(context, [nodes.stated], [nodes.shares])
    by_confidence = strategy == "weightedConfidence"
    values = np.nan_to_num((leaves.confidences() if by_confidence else leaves.counts())[1:])
    columns = [leaves.classes.index(each) for each in classes]
    spread = _Spread(
        families,
        np.array([context.number(node, "recordCount", 1.0) for node in elements]) if by_confidence else None,
        values[:, columns],
        returns_last=context.element.get("noTrueChildStrategy") == "returnLastPrediction",
    )
    conditions = [predicate_of(context, node, context.features.field) for node in elements]
    return context.build.apply(spread, *conditions, width=len(columns))


@dataclass(frozen=True, eq=False)
class _Spread:
    families: list[list[int]]  # each Node's children
    records: Floats | None  # None where children are not weighted
    values: Floats  # [nodes, classes]
    returns_last: bool

    def __call__(self, *conditions: Floats) -> Floats:
        rows = len(conditions[0])
        arriving, scores = {0: np.ones(rows)}, np.zeros((self.values.shape[1], rows))
        for node, family in enumerate(self.families):
            weight = arriving.pop(node)
            is_settled, is_spread, taken = np.zeros(rows, bool), np.zeros(rows, bool), []
            for child in family:
                follows = ~is_settled & (conditions[child] != 0)
                is_spread |= follows & np.isnan(conditions[child])
                is_settled |= follows & ~is_spread
                taken.append(follows * (1.0 if self.records is None else max(self.records[child], 1e-300)))
            total = sum(taken, np.zeros(rows))
            divisor = 1 if self.records is None else np.where(total > 0, total, 1)
            arriving |= {child: weight * part / divisor for child, part in zip(family, taken, strict=True)}
            if self.returns_last or not family:
                scores += self.values[node][:, None] * (weight * (total == 0))
        total = scores.sum(axis=0)
        return np.asarray(scores / total if self.records is None else np.where(total > 0, scores, np.nan))
