"""Each Node's ordered children as a chain of binary tests.

There is first a test for every condition of every child, in document order. A true one leads to the child's
own chain or leaf, a false one to the next sibling, and an unknown one to the next surrogate. Then the tests
whose answer is already known are bypassed. A branch is the number of a test, or `~n` for leaf n.
"""

import numpy as np

from pmmlfi.arrays import Bools, Floats, Ints
from pmmlfi.scoring.trees.conditions import TreeSubject
from pmmlfi.scoring.trees.families import Families
from pmmlfi.scoring.trees.tags import Texts
from pmmlfi.scoring.values import read_number

# A test's answers.
NO, YES, MISSING, FAILED = range(4)
_CONSTANT = -1


class Chains:
    """The arrays have an entry for each test. Every branch leads to a later one."""

    def __init__(self, families: Families) -> None:
        self._families, nodes = families, families.nodes
        children = np.flatnonzero(families.is_tested)
        children = children[np.argsort(nodes.parent[children], kind="stable")]
        sizes = np.array([len(each) for each in nodes.predicates])
        counts = sizes[nodes.predicate_at[children]]
        self._child = np.repeat(children, counts)
        self._parent = nodes.parent[self._child]
        self._first = np.repeat(np.cumsum(counts) - counts, counts)  # the first test of the same child
        self._next = self._first + np.repeat(counts, counts)  # and that of the child after it
        self._rank = np.arange(len(self._child)) - self._first  # 0, unless it is a surrogate
        self._has_sibling = np.append(self._parent, -1)[self._next] == self._parent
        self._describe((np.cumsum(sizes) - sizes)[nodes.predicate_at[self._child]] + self._rank)

        self.tree: Ints = nodes.tree[self._child]
        # False where a test stands in for another, or only confirms what its siblings imply.
        self.is_split: Bools = (self._rank == 0) & (self._has_sibling | families.keeps_rows[self._parent])
        self._link()
        self._bypass_constants()
        self._merge_sides()
        self.is_reached: Bools = self._reached()

    def _describe(self, condition_at: Ints) -> None:
        nodes = self._families.nodes
        conditions = [condition for predicate in nodes.predicates for condition in predicate]
        subjects: dict[TreeSubject, int] = {}
        numbers = [
            subjects.setdefault(e.subject, len(subjects)) if e.subject else _CONSTANT for e in conditions
        ]
        self.subjects = list(subjects)
        self.subject_at: Ints = np.array(numbers)[condition_at]
        self.is_inclusive: Bools = np.array([each.is_inclusive for each in conditions])[condition_at]
        self.members = np.fromiter((each.members for each in conditions), object)[condition_at]
        self._is_true_on_yes = np.array([each.is_true_on_yes for each in conditions])[condition_at]
        self.threshold_texts: Texts = nodes.threshold_texts[self._child]
        self.thresholds: Floats = nodes.thresholds[self._child]
        in_compounds = np.array([each.threshold is not None for each in conditions])[condition_at]
        for test in np.flatnonzero(in_compounds):
            self.threshold_texts[test] = text = conditions[condition_at[test]].threshold or ""
            self.thresholds[test] = np.nan if (number := read_number(text)) is None else number

    def _link(self) -> None:
        families, parent, tests = self._families, self._parent, np.arange(len(self._child))
        entry = ~families.last_leaf  # the branch to take once a Node's predicate is true
        is_eldest = np.diff(parent, prepend=-1) != 0
        entry[parent[is_eldest]] = tests[is_eldest]
        self.roots: Ints = entry[families.nodes.tops]

        if_true = entry[self._child]
        self._sibling = self._next + self._known_missing()
        if_false = np.where(self._has_sibling, self._sibling, ~families.last_leaf[parent])
        leaf, default = families.leaf_if_unknown()[parent], families.default_child[parent]
        if_unknown = np.select(
            [tests + 1 < self._next, default >= 0, leaf >= 0], [tests + 1, entry[default], ~leaf], if_false
        )
        yes = self._is_true_on_yes
        sides = np.where(yes, if_false, if_true), np.where(yes, if_true, if_false)
        self.branches: Ints = np.column_stack([*sides, if_unknown])

    def _known_missing(self) -> Ints:
        """How many of the next sibling's tests a surrogate can skip: it stands in for their subjects."""
        skipped = np.zeros(len(self._child), int)
        surrogates = np.flatnonzero(self._has_sibling & (self._rank > 0))
        for rank in range(1, self._rank.max(initial=0) + 1):
            tests = surrogates[self._rank[surrogates] == rank]
            sibling = self._next[tests]
            theirs = sibling + skipped[tests - 1]
            is_same = (skipped[tests - 1] == rank - 1) & (
                self.subject_at[tests - 1] == self.subject_at[theirs]
            )
            skipped[tests] = skipped[tests - 1] + (is_same & (theirs + 1 < self._next[sibling]))
        return skipped

    def _bypass_constants(self) -> None:
        is_constant = np.append(self.subject_at == _CONSTANT, False)
        for branches in (self.branches.reshape(-1), self.roots):
            pending = np.flatnonzero(is_constant[np.maximum(branches, -1)])
            while len(pending):
                branches[pending] = self.branches[branches[pending], YES]
                pending = pending[is_constant[np.maximum(branches[pending], -1)]]

    def _merge_sides(self) -> None:
        """Where the next sibling asks the same question, as in a binary split, one test answers for both."""
        tests = np.flatnonzero(self._has_sibling & (self.subject_at != _CONSTANT))
        tests = tests[self.subject_at[tests] == self.subject_at[self._sibling[tests]]]
        siblings = self._sibling[tests]
        is_same = self.is_inclusive[tests] == self.is_inclusive[siblings]
        is_same &= self.threshold_texts[tests] == self.threshold_texts[siblings]
        is_same &= self.members[tests] == self.members[siblings]
        ours, theirs = self.branches[tests], self.branches[siblings]
        ours = np.where(is_same[:, None] & (ours == siblings[:, None]), theirs, ours)

        # A missing value that the sibling would send to the same place goes by way of it, with its side.
        if_true = np.where(self._is_true_on_yes[tests], ours[:, YES], ours[:, NO])
        goes_along = ~is_same & (ours[:, MISSING] == theirs[:, MISSING]) & (ours[:, MISSING] != if_true)
        goes_along &= ~self._families.has_missing_branch[self._parent[tests]]
        ours[goes_along, MISSING] = siblings[goes_along]
        self.branches[tests] = ours

    def _reached(self) -> Bools:
        """Drop the tests that no branch leads to, then those that only they led to, and so on."""
        branches = np.append(self.branches, self.roots)
        ways_in = np.bincount(branches[branches >= 0], minlength=len(self.branches))
        dropped = np.flatnonzero(ways_in == 0)
        while len(dropped):
            branches = self.branches[dropped]
            tests, lost = np.unique(branches[branches >= 0], return_counts=True)
            ways_in[tests] -= lost
            dropped = tests[ways_in[tests] == 0]
        return np.asarray(ways_in > 0)
