"""Split counts, which need nothing but the file."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from pmmlfi.errors import UnsupportedError
from pmmlfi.importance.structure.per_tree import PerTree, by_feature
from pmmlfi.importance.study import Study
from pmmlfi.lineage.features import Features
from pmmlfi.lineage.scope import Scope
from pmmlfi.scoring.interpreter import room_to_compile
from pmmlfi.scoring.trees.shape import Shape, read_shapes


def shapes_of(study: Study, trees: Sequence[Scope]) -> list[Shape]:
    """Rows are scored for the fit, so with them the trees are read for both."""
    if study.data is not None:
        with suppress(UnsupportedError):
            return study.top.model.shapes(trees)
    with room_to_compile(trees[0].model.outline.name):
        return list(read_shapes([each.model for each in trees]))


def count_splits(trees: Sequence[Scope], shapes: Sequence[Shape]) -> PerTree:
    totals = {
        tree.model.path: of_features(tree, shape, shape.is_split)
        for tree, shape in zip(trees, shapes, strict=True)
    }
    return PerTree(totals, {"exact": True, "assumed": "A Node with n branches counts as n - 1 splits."})


def of_features(tree: Scope, shape: Shape, values: np.ndarray) -> dict[str, float]:
    """The sum of the tests' values under each feature's name."""
    features = Features(tree)
    names = [
        features.without_casts(each.field) + (f"={each.detail}" if each.kind == "level" else "")
        for each in shape.subjects
    ]
    return by_feature(names, shape.subject_at, values)
