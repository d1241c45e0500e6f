"""Split counts, which need nothing but the file."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby

import numpy as np

from pmmlfi.document.outline import finite_number
from pmmlfi.document.producer import Producer
from pmmlfi.document.xml import Element, children
from pmmlfi.errors import UnsupportedError
from pmmlfi.importance.structure.per_tree import PerTree, by_feature, trees_under
from pmmlfi.importance.study import Study
from pmmlfi.lineage.features import Features
from pmmlfi.lineage.scope import Scope
from pmmlfi.scoring.interpreter import room_to_compile
from pmmlfi.scoring.markup import Markup
from pmmlfi.scoring.trees.conditions import PREDICATES, TreeSubject, read_predicate
from pmmlfi.scoring.trees.families import Conventions
from pmmlfi.scoring.trees.shape import Shape, read_shapes


def split_counts(study: Study) -> PerTree:
    trees = trees_under(study.scope, "splits")
    if study.is_format_1:
        return _count_tested_children(trees)
    assumed = "Surrogates and branches for missing values are no splits."
    return PerTree(count_splits(trees, shapes_of(study, trees)), {"exact": True, "assumed": assumed})


def shapes_of(study: Study, trees: Sequence[Scope]) -> list[Shape]:
    """Rows are scored for the fit, so with them the trees are read for both."""
    if study.data is not None:
        with suppress(UnsupportedError):
            return study.top.model.shapes(trees)
    with room_to_compile(trees[0].model.outline.name):
        return list(read_shapes([each.model for each in trees]))


def count_splits(trees: Sequence[Scope], shapes: Sequence[Shape]) -> dict[str, dict[str, float]]:
    pairs = zip(trees, shapes, strict=True)
    return {tree.model.path: of_features(tree, shape, shape.is_split) for tree, shape in pairs}


def of_features(tree: Scope, shape: Shape, values: np.ndarray) -> dict[str, float]:
    """The sum of the tests' values under each feature's name."""
    features = Features(tree)
    return by_feature([_feature_name(features, each) for each in shape.subjects], shape.subject_at, values)


def _feature_name(features: Features, subject: TreeSubject) -> str:
    return features.name(subject.field, subject.detail if isinstance(subject.detail, str) else None)


def _count_tested_children(trees: Sequence[Scope]) -> PerTree:
    """As records in provenance format 1 did: each child that a Node tests, even one for missing values."""
    totals, producer = {}, Producer.of(trees[0].model)
    for tree in trees:
        model, features = tree.model, Features(tree)
        markup, conventions = Markup(model.outline), Conventions.of(model, producer)
        totals[model.path] = counts = Counter[str]()
        for node in model.outline.body(markup.child(model.element, "Node")).iter("Node"):
            predicates = _counted(node, conventions, producer.exporter.compacts_trees)
            conditions = (read_predicate(markup, each, conventions.by_level)[0] for each in predicates)
            # The two predicates of a binary split ask one question.
            questions = groupby(each._replace(is_true_on_yes=True) for each in conditions)
            counts.update(_feature_name(features, each.subject) for each, _ in questions if each.subject)
    return PerTree(totals, {"exact": True})


def _counted(node: Element, conventions: Conventions, may_be_compacted: bool) -> Iterator[Element]:
    """The last child's predicate counts only if some rows stay at the Node."""
    below = node.findall("Node")
    if len(below) < 2:
        takes_all = False
    elif conventions.is_binary or may_be_compacted:
        takes_all = conventions.is_binary and len(below) == 2
    else:
        total, *counts = (finite_number(each.get("recordCount")) for each in (node, *below))
        takes_all = total is not None and abs(sum(filter(None, counts)) - total) <= 1e-6 * total
    predicts = "score" in node.attrib or node.find("ScoreDistribution") is not None
    for child in below if conventions.returns_last and predicts and not takes_all else below[:-1]:
        yield from (each for each in children(child) if each.tag in PREDICATES)
