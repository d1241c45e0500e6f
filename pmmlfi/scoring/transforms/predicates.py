"""Predicates as columns of 1, 0 and unknown."""

import numpy as np

from pmmlfi.document.xml import Element, children
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.features import Resolver
from pmmlfi.scoring.markup import array_items
from pmmlfi.scoring.transforms import logic

COMPARISONS = {
    "equal": np.equal,
    "notEqual": np.not_equal,
    "lessThan": np.less,
    "lessOrEqual": np.less_equal,
    "greaterThan": np.greater,
    "greaterOrEqual": np.greater_equal,
}
_CONNECTIVES = {
    "and": logic.all_of,
    "or": logic.any_of,
    "xor": logic.odd_number_of,
    "surrogate": logic.first_known,
}


def predicate_of(context: ModelContext, holder: Element, resolve: Resolver) -> Column:
    return predicate(context, context.first_child(holder, "predicate"), resolve)


def predicate(context: ModelContext, element: Element, resolve: Resolver) -> Column:
    build = context.build
    if element.tag in ("True", "False"):
        return build.once(element.tag, lambda: build.constant(float(element.tag == "True"), "boolean"))
    if element.tag == "CompoundPredicate":
        connective = _CONNECTIVES[context.choice(element, "booleanOperator", _CONNECTIVES)]
        context.first_child(element, "predicate")
        parts = [predicate(context, each, resolve) for each in children(element)]
        return build.apply(connective, *parts, type="boolean", lazy=True)
    if element.tag not in ("SimplePredicate", "SimpleSetPredicate"):
        raise context.unsupported(element, " as a predicate")

    column = resolve(context.text(element, "field"), element)

    def is_among(texts: list[str], *, invert: bool) -> Column:
        members = np.array(set_members(context, column, texts))
        return build.apply(logic.is_among, column, type="boolean", members=members, invert=invert)

    if element.tag == "SimpleSetPredicate":
        invert = context.choice(element, "booleanOperator", ("isIn", "isNotIn")) == "isNotIn"
        return is_among(array_items(context.child(element, "Array")), invert=invert)
    operator = context.choice(element, "operator", (*COMPARISONS, "isMissing", "isNotMissing"))
    if operator not in COMPARISONS:
        return build.apply(logic.is_absent, column, type="boolean", invert=operator == "isNotMissing")
    text = context.text(element, "value")
    if operator in ("equal", "notEqual"):
        return is_among([text], invert=operator == "notEqual")
    bound, ranked = threshold(context, column, text, element), ordered(context, column, element)
    return build.apply(logic.compare, ranked, type="boolean", other=bound, test=COMPARISONS[operator])


def set_members(context: ModelContext, column: Column, texts: list[str] | tuple[str, ...]) -> list[float]:
    """The values that a column could equal. A text of another type equals none of them."""
    parsed = (context.category(text, column.type, context.element) for text in texts)
    return [value for value in parsed if value is not None]


def ordered(context: ModelContext, column: Column, element: Element) -> Column:
    """The column as numbers that compare as its values do."""
    if (ranks := _ranks(column)) is not None:
        failed = context.build.fault("an ordinal field has a value that its order does not list")
        key = ("rank", column.slot, *ranks)
        return context.build.once(key, lambda: context.build.lookup(column, ranks, "double", failed))
    if column.type == "string":
        raise context.unsupported(element, " that orders strings, unless the field is ordinal and lists them")
    return column


def threshold(context: ModelContext, column: Column, text: str, element: Element) -> float:
    """A value on the scale of `ordered`."""
    is_number = column.type == "boolean" and text[:1].isdigit()
    value = context.literal(text, "double" if is_number else column.type, element)
    if (ranks := _ranks(column)) is None:
        return value
    if value not in ranks:
        raise context.invalid(element, f"compares an ordinal field with {text!r}, which it does not list")
    return ranks[value]


def _ranks(column: Column) -> dict[float, float] | None:
    domain = column.domain
    if domain is None or not (domain.is_ordinal and domain.valid):
        return None
    if column.type != "string" and list(domain.valid) == sorted(domain.valid):
        return None
    return {value: float(rank) for rank, value in enumerate(domain.valid)}
