"""A TreeModel as binary tests, read from the markup alone.

A Node's ordered children become a chain of tests, so compacted, flattened and binary trees read alike.
A branch is the number of a test, or `~n` for leaf n. Tests are numbered from the leaves up.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Bools, Floats, Ints
from pmmlfi.document.model import Model
from pmmlfi.document.outline import Outline
from pmmlfi.document.producer import Producer
from pmmlfi.document.xml import Element
from pmmlfi.scoring.markup import Markup
from pmmlfi.scoring.trees.chains import Chains
from pmmlfi.scoring.trees.conditions import TreeSubject
from pmmlfi.scoring.trees.families import Conventions, Families
from pmmlfi.scoring.trees.nodes import Nodes
from pmmlfi.threads import in_threads

# Enough to make numpy's calls worth their while, and few enough for the arrays to stay in the cache.
_BYTES_PER_BATCH = 2**21


@dataclass(frozen=True)
class Shape:
    """One tree."""

    root: int
    strategy: str
    subjects: list[TreeSubject]
    leaves: np.ndarray  # of `nodes.NODE`. The first three are `families.NULL_LEAF` and its like.
    shares: np.ndarray  # of `nodes.SHARE`: the leaves' ScoreDistributions
    regression: Element | None  # a linear model in a Node, which rules out scoring the tree
    # For each test:
    subject_at: Ints
    branches: Ints  # [tests, 3]: NO, YES, MISSING
    # False for a surrogate, and where a test only confirms what its siblings imply, as a last child's can.
    is_split: Bools
    thresholds: Floats  # NaN where it has none that is a number
    threshold_texts: np.ndarray  # not Python's strings, which take four times the memory
    is_inclusive: Bools
    members: np.ndarray  # a tuple of texts where it tests a set, else None


class _Batch(NamedTuple):
    """Trees that are read together."""

    outline: Outline
    conventions: Conventions
    roots: list[Element]


def read_shapes(models: Sequence[Model]) -> list[Shape]:
    """Many trees at once take far less time than each by itself."""
    roots = [Markup(model.outline).child(model.element, "Node") for model in models]
    batches, shapes = _batches(models, roots), dict[Element, Shape]()
    for batch, found in zip(batches, in_threads(_read, batches, jobs=None), strict=True):
        shapes.update(zip(batch.roots, found, strict=True))
    return [shapes[root] for root in roots]


def _batches(models: Sequence[Model], roots: Sequence[Element]) -> list[_Batch]:
    producers: dict[tuple[Model, str | None], Producer] = {}
    batches: dict[tuple[Conventions, int], _Batch] = {}
    bytes_so_far = 0
    for model, root in zip(models, roots, strict=True):
        origin = model.parent or model, model.element.get("algorithmName")
        if origin not in producers:
            producers[origin] = Producer.of(model)
        conventions = Conventions.of(model, producers[origin])
        key = conventions, bytes_so_far // _BYTES_PER_BATCH
        batches.setdefault(key, _Batch(model.outline, conventions, [])).roots.append(root)
        bytes_so_far += len(model.outline.body_markup(root) or b"")
    return list(batches.values())


def _read(batch: _Batch) -> list[Shape]:
    nodes = Nodes(batch.outline, batch.roots, by_level=batch.conventions.by_level)
    families = Families(nodes, batch.conventions)
    chains, trees = Chains(families), np.arange(len(batch.roots) + 1)

    leaves = nodes.stated[families.node_of_leaf]
    first_leaf = np.append(families.null_leaf[nodes.tops], len(leaves))
    shares = nodes.shares[(families.own_leaf != families.null_leaf)[nodes.shares["node"]]]
    first_share = np.searchsorted(nodes.tree[shares["node"]], trees)
    shares["node"] = (families.own_leaf - families.null_leaf)[shares["node"]]

    # Each tree numbers its own leaves, and its own tests from the last one back.
    reached = np.flatnonzero(chains.is_reached)
    first_test = np.searchsorted(chains.tree[reached], trees)
    test_numbers = first_test[chains.tree + 1] - np.cumsum(chains.is_reached)
    leaf_numbers = ~(np.arange(len(leaves)) - families.null_leaf[families.node_of_leaf])
    renumbered = np.concatenate([test_numbers, leaf_numbers[::-1]]).astype(np.int32)

    shapes, regressions = [], nodes.regressions()
    for tree, root in enumerate(renumbered[chains.roots].tolist()):
        tests = reached[first_test[tree] : first_test[tree + 1]][::-1]
        subject_at = chains.subject_at[tests]
        own_subjects = list(dict.fromkeys(subject_at[::-1].tolist()))
        places = np.empty(len(chains.subjects), np.int32)
        places[own_subjects] = range(len(own_subjects))
        shape = Shape(
            root=root,
            strategy=batch.conventions.strategy,
            subjects=[chains.subjects[at] for at in own_subjects],
            leaves=leaves[first_leaf[tree] : first_leaf[tree + 1]],
            shares=shares[first_share[tree] : first_share[tree + 1]],
            regression=regressions.get(tree),
            subject_at=places[subject_at],
            branches=renumbered[chains.branches[tests]],
            is_split=chains.is_split[tests],
            thresholds=chains.thresholds[tests],
            threshold_texts=chains.threshold_texts[tests].astype(np.dtypes.StringDType()),
            is_inclusive=chains.is_inclusive[tests],
            members=chains.members[tests],
        )
        shapes.append(shape)
    return shapes
