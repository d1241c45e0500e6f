"""A TreeModel as binary tests, read from the markup alone.

A Node's ordered children become a chain of tests, so compacted, flattened and binary trees read alike.
A branch is the number of a test, or `~n` for leaf n. Tests are numbered from the leaves up.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Bools, Ints
from pmmlfi.document.model import Model
from pmmlfi.document.outline import finite_number
from pmmlfi.document.producer import Producer
from pmmlfi.document.xml import Element
from pmmlfi.scoring.markup import Markup
from pmmlfi.scoring.trees.conditions import PREDICATES, Bound, Condition, Subject, read_condition

NO, YES, MISSING, FAILED = range(4)
# Every tree's first leaves: no prediction, a failed input, and a row to be spread over several Nodes.
NULL_LEAF, FAILED_LEAF, SPREAD_LEAF = range(3)
SPREADING = ("weightedConfidence", "aggregateNodes")
_STRATEGIES = ("none", "lastPrediction", "nullPrediction", "defaultChild", *SPREADING)
_BYTES_PER_BATCH = 2**18

# Each ScoreDistribution's attributes.
Distribution = tuple[tuple[tuple[str, str], ...], ...]
_Stated = tuple[str | None, Distribution, str | None]


class Leaf(NamedTuple):
    score: str | None = None
    distribution: Distribution = ()
    record_count: str | None = None
    entity: str | int = ""  # its id, or else its position among the Nodes
    has_children: bool = False


@dataclass(frozen=True)
class Shape:
    root: int
    subjects: list[Subject]
    leaves: list[Leaf]
    strategy: str
    # For each test:
    subject_at: Ints
    bounds: Sequence[Bound]
    is_inclusive: Bools
    branches: Ints  # [tests, 3]: NO, YES, MISSING
    # False where a test only confirms what its siblings imply, as a last child's often does.
    is_split: Bools


def read_shapes(models: Sequence[Model]) -> Iterator[Shape]:
    """The next tree is parsed, without the GIL, while this one is read."""
    if not models:
        return
    outline = models[0].outline
    stubs = [Markup(outline).child(model.element, "Node") for model in models]
    size = max(1, len(models) * _BYTES_PER_BATCH // len(outline.content))

    def parse(start: int) -> list[Element]:
        return [outline.body(stub) for stub in stubs[start : start + size]]

    with ThreadPoolExecutor(1) as pool:
        bodies = parse(0)
        for start in range(0, len(models), size):
            ahead = pool.submit(parse, start + size) if start + size < len(models) else None
            for at, body in enumerate(bodies, start):
                yield _Reader(models[at], stubs[at]).read(body)
            bodies = ahead.result() if ahead else []


class _Reader(Markup):
    def __init__(self, model: Model, stub: Element) -> None:
        super().__init__(model.outline, stub)
        tree = model.element
        producer = Producer.of(model)
        self.by_level = not (producer.learner.groups_categories or model.outline.trees_test_sets)
        self.may_be_compacted = producer.exporter.compacts_trees
        self.strategy = self.choice(tree, "missingValueStrategy", _STRATEGIES, "none")
        endings = ("returnNullPrediction", "returnLastPrediction")
        self.returns_last = self.choice(tree, "noTrueChildStrategy", endings, endings[0]) == endings[1]
        self.is_binary = tree.get("splitCharacteristic") == "binarySplit"
        self.nodes = 0
        self.subjects: dict[Subject, int] = {}
        self.leaves = [Leaf()] * 3
        self.alike: dict[_Stated, _Stated] = {}
        self.tests: list[tuple[int, Bound, bool, int, int, int, bool]] = []

    def read(self, body: Element) -> Shape:
        predicate, root = self._enter(body)
        if predicate.tag != "True":
            condition = read_condition(self, predicate, self.by_level)
            root = self._test(condition, root, ~NULL_LEAF, None, is_split=False, follows_sibling=False)
        subject_at, bounds, is_inclusive, *branches, is_split = (
            list(zip(*self.tests, strict=True)) or [()] * 7
        )
        return Shape(
            root,
            list(self.subjects),
            self.leaves,
            self.strategy,
            np.array(subject_at, dtype=np.int32),
            bounds,
            np.array(is_inclusive, dtype=bool),
            np.array(branches, dtype=np.int32).reshape(3, -1).T,
            np.array(is_split, dtype=bool),
        )

    def _enter(self, node: Element) -> tuple[Element, int]:
        """A Node's predicate, and the branch to take where it is true."""
        self.nodes += 1
        number, predicate, below, shares = self.nodes, None, [], []
        for child in node:
            tag = child.tag
            if tag == "Node":
                below.append(child)
            elif tag == "ScoreDistribution":
                shares.append(tuple(child.items()))
            elif tag in PREDICATES:
                predicate = child
            elif isinstance(tag, str) and tag not in ("Extension", "Partition"):
                raise self.unsupported(child, " inside a Node")
        if predicate is None:
            raise self.invalid(node, "has no predicate")
        own = ~NULL_LEAF
        if not below or self.returns_last or self.strategy == "lastPrediction":
            score = node.get("score")
            if score is not None or shares:
                own = ~len(self.leaves)
                # Most leaves of a classifier are alike, so they share their strings.
                stated = score, tuple(shares), node.get("recordCount")
                stated = self.alike.setdefault(stated, stated) if shares else stated
                self.leaves.append(Leaf(*stated, node.get("id") or number, bool(below)))
        return predicate, self._chain(node, below, own) if below else own

    def _chain(self, node: Element, below: list[Element], own: int) -> int:
        entries = [self._enter(child) for child in below]
        missing = self._missing_branch(node, below, entries, own)
        otherwise, follows_sibling = own if self.returns_last else ~NULL_LEAF, False
        is_split = otherwise != ~NULL_LEAF and not self._leaves_nothing(node, below)
        for predicate, branch in reversed(entries):
            tag = predicate.tag
            if tag == "True":
                otherwise, follows_sibling, is_split = branch, False, True
            elif tag != "False":
                condition = read_condition(self, predicate, self.by_level)
                otherwise = self._test(condition, branch, otherwise, missing, is_split, follows_sibling)
                follows_sibling = is_split = True
        return otherwise

    def _missing_branch(
        self, node: Element, below: list[Element], entries: list[tuple[Element, int]], own: int
    ) -> int | None:
        """Where an unknown predicate leads; None if it counts as false."""
        if self.strategy == "none":
            return None
        if self.strategy == "defaultChild":
            default = node.get("defaultChild")
            for child, (_, branch) in zip(below, entries, strict=True):
                if default is not None and child.get("id") == default:
                    return branch
            return ~FAILED_LEAF
        return (
            own
            if self.strategy == "lastPrediction"
            else ~(SPREAD_LEAF if self.strategy in SPREADING else NULL_LEAF)
        )

    def _leaves_nothing(self, node: Element, below: list[Element]) -> bool:
        """Whether the children took all training rows. In a compacted tree the Node is a leaf besides."""
        if len(below) < 2:
            return False
        if self.is_binary or self.may_be_compacted:
            return self.is_binary and len(below) == 2
        total, *counts = (finite_number(each.get("recordCount")) for each in (node, *below))
        return total is not None and abs(sum(filter(None, counts)) - total) <= 1e-6 * total

    def _test(
        self,
        condition: Condition,
        if_true: int,
        if_false: int,
        if_unknown: int | None,
        is_split: bool,
        follows_sibling: bool,
    ) -> int:
        subject, bound, is_inclusive, true_on_yes, when_missing = condition
        at = self.subjects.setdefault(subject, len(self.subjects))
        no, yes = (if_false, if_true) if true_on_yes else (if_true, if_false)
        if when_missing is None:
            missing = if_false if if_unknown is None else if_unknown
        else:
            missing = if_true if when_missing else if_false
        if follows_sibling and (sibling := self.tests[-1])[0] == at:
            if sibling[1:3] == (bound, is_inclusive):  # the two predicates of one binary split
                pairs = zip((no, yes, missing), sibling[3:6], strict=True)
                no, yes, missing = (later if branch == if_false else branch for branch, later in pairs)
                self.tests.pop()
            elif missing == sibling[5] and missing != if_true:  # fewer routes to the same place
                missing = if_false
        self.tests.append((at, bound, is_inclusive, no, yes, missing, is_split))
        return len(self.tests) - 1
