"""What the children of each Node amount to: the leaves, the splits, and where a missing value goes."""

from dataclasses import dataclass

import numpy as np

from pmmlfi.arrays import Bools, Ints
from pmmlfi.document.model import Model
from pmmlfi.document.producer import R_PMML, R_RPART, XGBOOST, Producer
from pmmlfi.scoring.markup import Markup
from pmmlfi.scoring.trees.conditions import NEVER, Predicate
from pmmlfi.scoring.trees.nodes import Nodes

# Every tree's first leaves: no prediction, a failed input, and a row to be spread over several Nodes.
NULL_LEAF, FAILED_LEAF, SPREAD_LEAF = range(3)
SPREADING = ("weightedConfidence", "aggregateNodes")
_STRATEGIES = ("none", "lastPrediction", "nullPrediction", "defaultChild", *SPREADING)


@dataclass(frozen=True)
class Conventions:
    """How a tree is to be read, by its own attributes and by who wrote it."""

    strategy: str
    returns_last: bool
    is_binary: bool
    may_be_compacted: bool
    by_level: bool
    copies_for_missing: bool  # the branch for missing values is a copy of one of the other two

    @staticmethod
    def of(model: Model, producer: Producer) -> "Conventions":
        markup, tree = Markup(model.outline), model.element
        endings = ("returnNullPrediction", "returnLastPrediction")
        return Conventions(
            strategy=markup.choice(tree, "missingValueStrategy", _STRATEGIES, "none"),
            returns_last=markup.choice(tree, "noTrueChildStrategy", endings, endings[0]) == endings[1],
            is_binary=tree.get("splitCharacteristic") == "binarySplit",
            may_be_compacted=producer.exporter.compacts_trees and producer.learner is not R_RPART,
            by_level=not (producer.learner.groups_categories or model.outline.trees_test_sets),
            copies_for_missing=producer.exporter is R_PMML and producer.learner is XGBOOST,
        )


class Families:
    """Arrays with an entry for each Node. Leaves are numbered through all the trees."""

    def __init__(self, nodes: Nodes, conventions: Conventions) -> None:
        self.nodes, self.conventions = nodes, conventions
        falls_back = conventions.returns_last or conventions.strategy == "lastPrediction"
        has_leaf = nodes.predicts & (falls_back | (nodes.child_count == 0))
        leaf_counts = np.where(nodes.is_top, SPREAD_LEAF + 1, has_leaf)
        first_leaf = np.cumsum(leaf_counts) - leaf_counts
        self.node_of_leaf: Ints = np.repeat(np.arange(len(nodes)), leaf_counts)
        self.null_leaf: Ints = first_leaf[nodes.tops][nodes.tree]
        self.own_leaf: Ints = np.where(has_leaf, first_leaf, self.null_leaf)
        # Where a row ends if no child takes it.
        self.last_leaf: Ints = np.where(
            conventions.returns_last | (nodes.child_count == 0), self.own_leaf, self.null_leaf
        )
        # Whether training rows ended there too, as they do in a compacted tree.
        self.keeps_rows: Bools = (self.last_leaf != self.null_leaf) & ~self._children_take_all()

        by_default = conventions.strategy == "defaultChild"
        self.default_child: Ints = nodes.default_children() if by_default else np.full(len(nodes), -1)
        self.has_missing_branch: Bools = np.zeros(len(nodes), bool)
        # Which children a row is tested against.
        self.is_tested: Bools = ~nodes.is_top & ~self._per_node([each == NEVER for each in nodes.predicates])
        self._find_missing_branches()

    def leaf_if_unknown(self) -> Ints:
        """Where an unknown predicate ends a row's way, if there is no default child; -1 where it is false."""
        strategy = self.conventions.strategy
        if strategy == "none":
            return np.full(len(self.nodes), -1)
        special = dict.fromkeys(SPREADING, SPREAD_LEAF) | {"defaultChild": FAILED_LEAF}
        leaves = self.own_leaf if strategy == "lastPrediction" else self.null_leaf + special.get(strategy, 0)
        return np.where(self.nodes.is_top, self.null_leaf, leaves)

    def _per_node(self, by_predicate: list[bool] | list[int]) -> np.ndarray:
        return np.array(by_predicate)[self.nodes.predicate_at]

    def _sum_over_children(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.nodes.parent, np.where(self.nodes.is_top, 0, values), len(self.nodes))

    def _children_take_all(self) -> Bools:
        nodes, conventions = self.nodes, self.conventions
        if conventions.is_binary or conventions.may_be_compacted:
            return np.asarray(conventions.is_binary & (nodes.child_count == 2))
        counts = nodes.stated["record_count"]
        in_children = self._sum_over_children(np.where(np.isfinite(counts), counts, 0))
        return np.asarray((nodes.child_count >= 2) & (np.abs(in_children - counts) <= 1e-6 * counts))

    def _find_missing_branches(self) -> None:
        """R gives a split on a field one more child, for where that is missing. It is a default child."""
        nodes = self.nodes
        is_for_missing = self._per_node([_asks_if_missing(each) for each in nodes.predicates])
        if not is_for_missing.any():
            return
        numbers: dict[str | None, int] = {}
        field = self._per_node(
            [numbers.setdefault(_field_of(each), len(numbers)) for each in nodes.predicates]
        )
        missing_child = np.zeros(len(nodes), int)
        missing_child[nodes.parent[is_for_missing]] = np.flatnonzero(is_for_missing)
        needs_value = self._per_node([_needs_value(each) for each in nodes.predicates])
        sides = self._sum_over_children(needs_value & (field == field[missing_child][nodes.parent]))
        found = (missing_child > 0) & (sides >= 2) & (sides == nodes.child_count - 1) & ~self.keeps_rows
        if self.conventions.strategy != "none":  # else an earlier sibling's unknown predicate decides
            found &= missing_child == np.arange(len(nodes)) + 1
        self.has_missing_branch = found
        self.is_tested[missing_child[found]] = False
        self.default_child[found] = missing_child[found]
        if self.conventions.copies_for_missing:
            self._replace_copies()

    def _replace_copies(self) -> None:
        """Make the default child the sibling that it is a copy of, so that its splits count once."""
        nodes, last_below = self.nodes, self.nodes.last_below().tolist()
        predicates = list(zip(nodes.predicate_at.tolist(), nodes.threshold_texts, strict=True))
        contents = list(zip(nodes.child_count.tolist(), nodes.stated["score"], strict=True))

        def subtree(node: int) -> object:
            return predicates[node + 1 : last_below[node] + 1], contents[node : last_below[node] + 1]

        if len(nodes.shares):  # subtrees could differ in these
            return
        for parent in np.flatnonzero(self.has_missing_branch).tolist():
            copy, sibling = subtree(self.default_child[parent]), parent + 1
            while sibling <= last_below[parent]:
                if self.is_tested[sibling] and subtree(sibling) == copy:
                    self.default_child[parent] = sibling
                    break
                sibling = last_below[sibling] + 1


def _field_of(predicate: Predicate) -> str | None:
    subject = predicate[0].subject
    return subject.field if subject else None


def _asks_if_missing(predicate: Predicate) -> bool:
    subject = predicate[0].subject
    return subject is not None and subject.kind == "presence" and predicate[0].is_true_on_yes


def _needs_value(predicate: Predicate) -> bool:
    """Whether it is unknown just where its field is missing."""
    subject = predicate[0].subject
    return len(predicate) == 1 and subject is not None and subject.kind in ("order", "set", "level")
