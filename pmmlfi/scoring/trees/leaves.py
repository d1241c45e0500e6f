"""What the leaves of trees predict, as arrays with a row for each leaf."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.faults import IN_TREE, fault
from pmmlfi.scoring.trees.shape import FAILED_LEAF, Distribution, Leaf


class Leaves:
    """A leaf with no prediction has NaN throughout."""

    def __init__(self, context: ModelContext, by_tree: Sequence[Sequence[Leaf]]) -> None:
        self.context = context
        self.leaves = [leaf for leaves in by_tree for leaf in leaves]
        self._failed = np.cumsum([FAILED_LEAF, *map(len, by_tree[:-1])])
        self._node = context.child(context.element, "Node")
        # Most leaves of a classifier are alike, so each kind is read once.
        kinds: dict[tuple[str | None, Distribution], int] = {}
        self._kind_at = [kinds.setdefault(leaf[:2], len(kinds)) for leaf in self.leaves]
        self._kinds = [(score, [dict(each) for each in distribution]) for score, distribution in kinds]

    @cached_property
    def classes(self) -> list[float]:
        texts = [
            text for score, shares in self._kinds for text in (*(each.get("value") for each in shares), score)
        ]
        return self.context.target.classes(
            self._label(text) for text in dict.fromkeys(texts) if text is not None
        )

    @cached_property
    def has_distributions(self) -> bool:
        return any(shares for _, shares in self._kinds)

    def scores(self) -> Floats:
        """[leaves, 1]: the predicted number or class."""
        if not self.context.target.is_classifier:
            scores = [
                np.nan if score is None else self.context.to_number(score, self._node)
                for score, _ in self._kinds
            ]
        else:
            scores = [self._winner(score, shares) for score, shares in self._kinds]
        return self._per_leaf(np.array(scores)[:, None])

    def probabilities(self) -> Floats:
        return self._per_leaf(np.array([self._probabilities(*kind) for kind in self._kinds]))

    def confidences(self) -> Floats:
        stated = [self._by_class(shares, "confidence") for _, shares in self._kinds]
        return self._per_leaf(
            np.array(
                [
                    self._probabilities(*kind) if each is None else each
                    for kind, each in zip(self._kinds, stated, strict=True)
                ]
            )
        )

    def counts(self) -> Floats:
        stated = [self._by_class(shares, "recordCount") for _, shares in self._kinds]
        return self._per_leaf(
            np.array([np.zeros(len(self.classes)) if each is None else each for each in stated])
        )

    def precedence(self, *, as_votes: bool) -> Floats:
        """How early each leaf names each class: 1 for the first, and 0 for one that it does not name."""
        order = np.zeros((len(self._kinds), len(self.classes)))
        for row, (score, shares) in zip(order, self._kinds, strict=True):
            named = (
                [self._winner(score, shares)]
                if as_votes or not shares
                else [self._label(each["value"]) for each in shares]
            )
            for at, label in enumerate(named):
                row[np.equal(self.classes, label)] = 1 - at / len(self.classes)
        return order[self._kind_at]

    def entities(self) -> Floats:
        ids = [
            self.context.build.symbols.number(str(leaf.entity)) if leaf.entity else np.nan
            for leaf in self.leaves
        ]
        return np.array(ids)[:, None]

    def _per_leaf(self, by_kind: Floats) -> Floats:
        values = by_kind[self._kind_at]
        values[self._failed] = fault(IN_TREE)
        return np.asarray(values)

    def _label(self, text: str) -> float:
        return self.context.target.label(text, self._node)

    def _winner(self, score: str | None, shares: list[dict[str, str]]) -> float:
        if score is not None:
            return self._label(score)
        return self.classes[int(self._probabilities(score, shares).argmax())] if shares else np.nan

    def _probabilities(self, score: str | None, shares: list[dict[str, str]]) -> Floats:
        if (stated := self._by_class(shares, "probability")) is not None:
            return stated
        if (counts := self._by_class(shares, "recordCount")) is not None and counts.sum() > 0:
            return np.asarray(counts / counts.sum())
        if score is None:
            return np.full(len(self.classes), np.nan)
        return np.asarray(np.equal(self.classes, self._label(score)), dtype=np.float64)

    def _by_class(self, shares: list[dict[str, str]], name: str) -> Floats | None:
        if not shares or not all(name in each and "value" in each for each in shares):
            return None
        stated = {
            self._label(each["value"]): self.context.to_number(each[name], self._node) for each in shares
        }
        return np.array([stated.get(each, 0.0) for each in self.classes])
