"""Split counts, which need nothing but the file."""

from collections.abc import Sequence

import numpy as np

from pmmlfi.importance.structure.per_tree import PerTree
from pmmlfi.lineage.features import Features
from pmmlfi.lineage.scope import Scope
from pmmlfi.scoring.interpreter import room_to_compile
from pmmlfi.scoring.trees.shape import Shape, read_shapes


def shapes_of(trees: Sequence[Scope]) -> list[Shape]:
    with room_to_compile(trees[0].model.outline.name):
        return list(read_shapes([each.model for each in trees]))


def count_splits(trees: Sequence[Scope], shapes: Sequence[Shape]) -> PerTree:
    totals = {
        tree.model.path: by_feature(tree, shape, shape.is_split)
        for tree, shape in zip(trees, shapes, strict=True)
    }
    return PerTree(totals, {"exact": True, "assumed": "A Node with n branches counts as n - 1 splits."})


def by_feature(tree: Scope, shape: Shape, values: np.ndarray) -> dict[str, float]:
    features, found = Features(tree), dict[str, float]()
    for subject, total in zip(
        shape.subjects, np.bincount(shape.subject_at, values, len(shape.subjects)), strict=True
    ):
        name = features.without_casts(subject.field) + (
            f"={subject.detail}" if subject.kind == "level" else ""
        )
        found[name] = found.get(name, 0.0) + float(total)
    return found
