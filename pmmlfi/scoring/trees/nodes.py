"""The Nodes of some trees as arrays, in document order."""

import re
from collections.abc import Sequence

import numpy as np

from pmmlfi.arrays import Bools, Floats, Ints
from pmmlfi.document.outline import Outline
from pmmlfi.document.xml import Element
from pmmlfi.scoring.trees.conditions import ALWAYS, ORDERS, PREDICATES, Predicate, ordering, read_predicate
from pmmlfi.scoring.trees.tags import Tags, Texts

# What a Node states. An absent text is None, and an absent number is NaN.
NODE = np.dtype(
    [
        ("score", object),
        ("score_number", float),
        ("record_count", float),
        ("id", object),
        ("position", np.int32),  # among its tree's Nodes, from 1
        ("has_children", bool),
    ]
)
# A ScoreDistribution. `node` is its Node's position in the table of Nodes that goes with it.
SHARE = np.dtype(
    [
        ("node", np.int32),
        ("label", object),
        ("record_count", float),
        ("probability", float),
        ("confidence", float),
    ]
)

_IGNORED = ("Extension", "Partition")
_INDENTATION = re.compile(rb">\s+(?=<|$)")


class Nodes:
    """Before each tree's root comes a Node that states nothing, its top. It stands for the TreeModel."""

    def __init__(self, outline: Outline, roots: Sequence[Element], *, by_level: bool) -> None:
        self._tags = tags = Tags(outline, roots)
        is_node = tags.named("Node")
        while (is_node & ~is_node[tags.parent]).any():  # one inside an Extension is no part of the tree
            is_node &= is_node[tags.parent]
        self._tag_at, self._node_at = np.flatnonzero(is_node), np.cumsum(is_node) - 1
        self._is_in_node = tags.is_start & is_node[tags.parent] & ~is_node

        self.tops: Ints = self._node_at[tags.tops]
        self.tree: Ints = np.repeat(np.arange(len(roots)), np.diff(self.tops, append=len(self)))
        self.parent: Ints = self._node_at[tags.parent[self._tag_at]]
        self.is_top: Bools = self.parent == np.arange(len(self))
        self.child_count: Ints = np.bincount(self.parent[~self.is_top], minlength=len(self))
        self._refuse_other_elements()
        self.stated = self._read_stated()
        self.shares = self._read_shares()
        self._read_predicates(by_level)

    def __len__(self) -> int:
        return len(self._tag_at)

    def last_below(self) -> Ints:
        """For each Node, the last Node of its subtree."""
        return self._node_at[self._tags.last[self._tag_at]]

    def default_children(self) -> Ints:
        """The child that each Node's `defaultChild` names, or -1."""
        named = self._tags.attribute("defaultChild", self._tag_at)
        is_named = (named.codes >= 0)[self.parent] & (named.texts()[self.parent] == self.stated["id"])
        children = np.flatnonzero(is_named)[::-1]  # the first of several wins
        found = np.full(len(self), -1)
        found[self.parent[children]] = children
        return found

    def element(self, node: int) -> Element:
        return self._tags.element(self._tag_at[node])[1]

    def regressions(self) -> dict[int, Element]:
        """For each tree that has linear models in its Nodes, the first of them."""
        tags, nodes = self._inside("Regression")
        trees, firsts = np.unique(self.tree[nodes], return_index=True)
        return {
            tree: self._tags.element(tags[at])[1] for tree, at in zip(trees.tolist(), firsts, strict=True)
        }

    def _inside(self, *names: str) -> tuple[Ints, Ints]:
        """The tags of these names that stand directly in a Node, and their Nodes."""
        tags = np.flatnonzero(self._is_in_node & self._tags.named(*names))
        return tags, self._node_at[self._tags.parent[tags]]

    def _refuse_other_elements(self) -> None:
        is_known = self._tags.named("ScoreDistribution", "Regression", *PREDICATES, *_IGNORED)
        for tag in np.flatnonzero(self._is_in_node & ~is_known).tolist():
            markup, element = self._tags.element(tag)
            raise markup.unsupported(element, " inside a Node")

    def _read_stated(self) -> np.ndarray:
        stated, score = np.zeros(len(self), NODE), self._tags.attribute("score", self._tag_at)
        stated["score"], stated["score_number"] = score.texts(), score.numbers()
        stated["record_count"] = self._tags.attribute("recordCount", self._tag_at).numbers()
        stated["id"] = self._tags.attribute("id", self._tag_at).texts()
        stated["position"] = np.arange(len(self)) - self.tops[self.tree]
        stated["has_children"] = (self.child_count > 0) & ~self.is_top
        self.predicts: Bools = score.codes >= 0
        return stated

    def _read_shares(self) -> np.ndarray:
        tags, nodes = self._inside("ScoreDistribution")
        order = np.argsort(nodes, kind="stable")
        tags, shares = tags[order], np.zeros(len(tags), SHARE)
        shares["node"], shares["label"] = nodes[order], self._tags.attribute("value", tags).texts()
        shares["record_count"] = self._numbers("recordCount", tags)
        shares["probability"] = self._numbers("probability", tags)
        shares["confidence"] = self._numbers("confidence", tags)
        self.predicts[nodes] = True
        return shares

    def _numbers(self, name: str, tags: Ints) -> Floats:
        attribute = self._tags.attribute(name, tags)
        numbers = attribute.numbers()
        for tag in tags[np.isnan(numbers) & (attribute.codes >= 0)]:
            markup, element = self._tags.element(tag)
            markup.number(element, name)  # refuses any text but NaN
        return numbers

    def _read_predicates(self, by_level: bool) -> None:
        """Each distinct predicate is read once. Orderings count as one whatever their threshold."""
        tag_at = np.full(len(self), -1)
        tags, nodes = self._inside(*PREDICATES)
        tag_at[nodes] = tags
        for node in np.flatnonzero((tag_at < 0) & ~self.is_top):
            markup, element = self._tags.element(self._tag_at[node])
            raise markup.invalid(element, "has no predicate")

        self._numbered: dict[Predicate, int] = {ALWAYS: 0}
        self.predicate_at: Ints = np.zeros(len(self), int)
        is_ordering = self._read_orderings(tag_at)
        others = np.flatnonzero(~(is_ordering | self.is_top | self._tags.named("True")[tag_at]))
        self.predicate_at[others] = self._read_others(tag_at[others], by_level)
        self.predicates = list(self._numbered)

    def _read_orderings(self, tag_at: Ints) -> Bools:
        field, operator, value = (self._tags.attribute(key, tag_at) for key in ("field", "operator", "value"))
        fields, operators = field.distinct(), operator.distinct()
        is_ordering = np.array([each in ORDERS for each in operators])[operator.codes]
        is_ordering &= (field.codes >= 0) & (value.codes >= 0) & self._tags.named("SimplePredicate")[tag_at]
        pairs = (field.codes * len(operators) + operator.codes)[is_ordering]
        numbers = np.bincount(pairs)
        for pair in np.flatnonzero(numbers):
            condition = ordering(fields[pair // len(operators)], operators[pair % len(operators)])
            numbers[pair] = self._number((condition,))
        self.predicate_at[is_ordering] = numbers[pairs]
        value = value._replace(codes=np.where(is_ordering, value.codes, -1))
        self.threshold_texts: Texts = value.texts()
        self.thresholds: Floats = value.numbers()
        return np.asarray(is_ordering)

    def _read_others(self, tags: Ints, by_level: bool) -> list[int]:
        numbers, known = [], dict[bytes, int]()
        for tag, source in zip(tags.tolist(), self._tags.sources(tags), strict=True):
            number = known.get(source) or known.get(unindented := _INDENTATION.sub(b">", source))
            if number is None:
                predicate = read_predicate(*self._tags.element(tag), by_level)
                number = self._number(predicate)
                # A compound is compiled from its own element, in its own tree.
                if all(each.subject is None or each.subject.kind != "compound" for each in predicate):
                    known[source] = known[unindented] = number
            numbers.append(number)
        return numbers

    def _number(self, predicate: Predicate) -> int:
        return self._numbered.setdefault(predicate, len(self._numbered))
