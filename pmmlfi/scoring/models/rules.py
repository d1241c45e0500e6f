"""RuleSetModel."""

from collections.abc import Iterator

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.result import Result
from pmmlfi.scoring.transforms import logic
from pmmlfi.scoring.transforms.predicates import predicate_of


def compile_model(context: ModelContext) -> Result:
    build, rule_set = context.build, context.child(context.element, "RuleSet")
    selection = context.child(rule_set, "RuleSelectionMethod")
    criterion = context.choice(selection, "criterion", ("firstHit", "weightedMax", "weightedSum"))
    found = list(_rules(context, rule_set, None))
    rules = [rule for rule, _ in found]
    conditions = [condition for _, condition in found] or [build.constant(0.0)]
    scores = [context.target.label_in(rule, "score") for rule in rules]
    default = context.optional(rule_set, "defaultScore", context.target.type)
    classes = context.target.classes([*scores, default])
    weights = np.array([context.number(rule, "weight", 1.0) for rule in rules] or [0.0])

    decision = build.apply(
        _decide, *conditions, width=2, criterion=criterion, scores=np.array(scores), weights=weights
    )
    deciding = build.pick(decision, 0)

    def of_deciding_rule(values: list[float], data_type: str) -> Column:
        return build.lookup(deciding, dict(enumerate(values)), data_type)

    confidence = of_deciding_rule([context.number(rule, "confidence", 1.0) for rule in rules], "double")
    if criterion == "weightedSum":
        confidence = build.pick(decision, 1)
    ids = [build.symbols.number(rule.get("id") or str(number)) for number, rule in enumerate(rules, 1)]
    ranked = {
        "entityId": [of_deciding_rule(ids, "string")],
        "confidence": [build.fill(confidence, context.optional(rule_set, "defaultConfidence", "double"))],
    }
    value = build.fill(of_deciding_rule(scores, context.target.type), default)
    return Result(value, classes if context.target.is_classifier else (), ranked=ranked)


def _rules(context: ModelContext, holder: Element, outer: Column | None) -> Iterator[tuple[Element, Column]]:
    for rule in holder.iterchildren("SimpleRule", "CompoundRule"):
        condition = predicate_of(context, rule, context.features.field)
        if outer is not None:
            condition = context.build.apply(logic.all_of, outer, condition, lazy=True)
        if rule.tag == "SimpleRule":
            yield rule, condition
        else:
            yield from _rules(context, rule, condition)


def _decide(*conditions: Floats, criterion: str, scores: Floats, weights: Floats) -> Floats:
    """The position of the rule that decides each row, and its class's weight per rule that fired."""
    fires = np.array(conditions) == 1
    strength = np.ones((len(fires), 1)) if criterion == "firstHit" else weights[:, None]
    if criterion == "weightedSum" and len(scores):
        labels, label_of = np.unique(scores, return_inverse=True)
        strength = (((label_of == np.arange(len(labels))[:, None]) * weights) @ fires)[label_of]
    strength = np.where(fires, strength, -np.inf)
    decided = np.array([strength.argmax(axis=0), strength.max(axis=0) / fires.sum(axis=0)])
    return np.where(fires.any(axis=0), decided, np.nan)
