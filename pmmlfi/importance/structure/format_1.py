"""Split counts as records in provenance format 1 hold them, so that an audit can confirm those.

They count each child that a Node tests, a branch for missing values among them.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from pmmlfi.document.outline import finite_number
from pmmlfi.document.producer import Producer
from pmmlfi.document.xml import Element, children
from pmmlfi.importance.structure.per_tree import PerTree
from pmmlfi.importance.structure.splits import feature_name
from pmmlfi.lineage.features import Features
from pmmlfi.lineage.scope import Scope
from pmmlfi.scoring.markup import Markup
from pmmlfi.scoring.trees.conditions import PREDICATES, read_predicate
from pmmlfi.scoring.trees.families import Conventions


def count_tested_children(trees: Sequence[Scope]) -> PerTree:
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
            counts.update(feature_name(features, each.subject) for each, _ in questions if each.subject)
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
