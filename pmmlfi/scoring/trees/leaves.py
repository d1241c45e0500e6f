"""What the leaves of trees predict, as arrays with a row for each leaf."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

import numpy as np

from pmmlfi.arrays import Bools, Floats, Ints
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.faults import IN_TREE, fault
from pmmlfi.scoring.trees.families import FAILED_LEAF
from pmmlfi.scoring.trees.shape import Shape
from pmmlfi.scoring.trees.tags import Texts


class Leaves:
    """A leaf with no prediction has NaN throughout.

    `stated` and `shares` have a table for each tree, as `nodes` reads them. They are large, so they are
    joined only a column at a time. `failed` is the leaf of each tree that stands for a failed input.
    """

    def __init__(
        self,
        context: ModelContext,
        stated: Sequence[np.ndarray],
        shares: Sequence[np.ndarray],
        failed: int | None = None,
    ) -> None:
        self._context, self._stated_tables, self._share_tables = context, stated, shares
        self._root = context.child(context.element, "Node")
        *first_leaf, self._count = accumulate(map(len, stated), initial=0)
        self._failed = [] if failed is None else [first + failed for first in first_leaf]
        self._leaf_of_share = self._shares("node") + np.repeat(first_leaf, list(map(len, shares)))
        self._share_counts = np.bincount(self._leaf_of_share, minlength=self._count)
        self.has_distributions = len(self._leaf_of_share) > 0

    @staticmethod
    def of(context: ModelContext, shapes: Sequence[Shape]) -> "Leaves":
        stated, shares = [each.leaves for each in shapes], [each.shares for each in shapes]
        return Leaves(context, stated, shares, FAILED_LEAF)

    @cached_property
    def classes(self) -> list[float]:
        """The declared ones, then any others in the order that the leaves name them."""
        return self._context.target.classes(self._labels.values())

    def scores(self) -> Floats:
        """[leaves, 1]: the predicted number or class."""
        if self._context.target.is_classifier:
            return self._finished(np.append(self.classes, np.nan)[self._winners, None])
        scores = self._stated("score_number")
        for text in set(self._stated("score")[np.isnan(scores)]) - {None}:
            self._context.to_number(text, self._root)  # refuses any text but NaN
        return self._finished(scores[:, None])

    def probabilities(self) -> Floats:
        return self._finished(self._probabilities)

    def confidences(self) -> Floats:
        confidences, is_stated = self._by_class("confidence")
        return self._finished(np.where(is_stated[:, None], confidences, self._probabilities))

    def counts(self) -> Floats:
        counts, is_stated = self._by_class("record_count")
        return self._finished(np.where(is_stated[:, None], counts, 0))

    def precedence(self, *, as_votes: bool) -> Floats:
        """How early each leaf names each class: 1 for the first, and 0 for one that it does not name."""
        order = np.zeros((self._count, len(self.classes) + 1))
        by_winner = np.flatnonzero(as_votes | (self._share_counts == 0))
        order[by_winner, self._winners[by_winner]] = 1
        if not as_votes:
            leaf = self._leaf_of_share
            rank = np.arange(len(leaf)) - (np.cumsum(self._share_counts) - self._share_counts)[leaf]
            order[leaf, self._class_of_share] = 1 - rank / len(self.classes)
        return order[:, :-1]

    def entities(self) -> Floats:
        """[leaves, 1]: a Node's id, or else its position."""
        number = self._context.build.symbols.number
        names = zip(self._stated("id"), self._stated("position").tolist(), strict=True)
        return np.array([number(name or str(at)) if at else np.nan for name, at in names])[:, None]

    def _stated(self, name: str) -> np.ndarray:
        return np.concatenate([table[name] for table in self._stated_tables])

    def _shares(self, name: str) -> np.ndarray:
        return np.concatenate([table[name] for table in self._share_tables])

    def _finished(self, values: Floats) -> Floats:
        values = values.copy()
        values[self._failed] = fault(IN_TREE)
        return values

    @cached_property
    def _labels(self) -> dict[str, float]:
        # A leaf's score comes after its shares.
        texts = np.insert(self._shares("label"), np.cumsum(self._share_counts), self._stated("score"))
        named = (text for text in dict.fromkeys(texts.tolist()) if text is not None)
        return {text: self._context.target.label(text, self._root) for text in named}

    def _class_numbers(self, texts: Texts) -> Ints:
        """Positions in `classes`, and -1 for None."""
        position = {label: at for at, label in enumerate(self.classes)}
        numbers = {None: -1} | {text: position[label] for text, label in self._labels.items()}
        return np.fromiter(map(numbers.__getitem__, texts.tolist()), np.int32, len(texts))

    @cached_property
    def _class_of_score(self) -> Ints:
        return self._class_numbers(self._stated("score"))

    @cached_property
    def _class_of_share(self) -> Ints:
        return self._class_numbers(self._shares("label"))

    @cached_property
    def _winners(self) -> Ints:
        winners = self._class_of_score.copy()
        if (by_shares := (winners < 0) & (self._share_counts > 0)).any() and self.classes:
            winners[by_shares] = self._probabilities[by_shares].argmax(axis=1)
        return winners

    @cached_property
    def _probabilities(self) -> Floats:
        """As a leaf states them; else its shares of the records; else certainty of its score."""
        is_named = self._class_of_score[:, None] == np.arange(len(self.classes))
        found = np.where(self._class_of_score[:, None] < 0, np.nan, is_named)
        counts, has_counts = self._by_class("record_count")
        totals = counts.sum(axis=1, keepdims=True)
        np.divide(counts, totals, out=found, where=has_counts[:, None] & (totals > 0))
        stated, is_stated = self._by_class("probability")
        return np.where(is_stated[:, None], stated, found)

    def _by_class(self, name: str) -> tuple[Floats, Bools]:
        """[leaves, classes] of one attribute of the shares, and the leaves where all of them have it."""
        leaf, numbers = self._leaf_of_share, self._shares(name)
        is_stated = self._share_counts > 0
        is_stated[leaf[np.isnan(numbers) | (self._class_of_share < 0)]] = False
        table = np.zeros((self._count, len(self.classes) + 1))
        table[leaf, self._class_of_share] = numbers
        return table[:, :-1], is_stated
