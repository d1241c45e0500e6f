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
from pmmlfi.scoring.trees.conditions import TreeSubject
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
    return PerTree(
        totals, {"exact": True, "assumed": "Surrogates and branches for missing values are no splits."}
    )


def of_features(tree: Scope, shape: Shape, values: np.ndarray) -> dict[str, float]:
    """The sum of the tests' values under each feature's name."""
    features = Features(tree)
    return by_feature([feature_name(features, each) for each in shape.subjects], shape.subject_at, values)


def feature_name(features: Features, subject: TreeSubject) -> str:
    return features.name(subject.field, subject.detail if isinstance(subject.detail, str) else None)
