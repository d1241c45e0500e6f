"""A Node's predicate as questions about columns: is one above a threshold, or in a set?"""

from typing import NamedTuple, TypeAlias

from pmmlfi.document.xml import Element, children
from pmmlfi.scoring.markup import Markup, array_items

PREDICATES = ("True", "False", "SimplePredicate", "SimpleSetPredicate", "CompoundPredicate")
ORDERS = ("greaterThan", "lessOrEqual", "greaterOrEqual", "lessThan")


class TreeSubject(NamedTuple):
    """A column that tests read. `detail` is the category of a `level`, and the predicate of a `compound`."""

    kind: str  # order, set, presence, level or compound
    field: str
    detail: str | Element | None = None


class Condition(NamedTuple):
    """A question about a subject. Those that are no order or set are themselves 1 for yes and 0 for no."""

    subject: TreeSubject | None  # None for a constant, whose answer is yes
    is_true_on_yes: bool = True
    threshold: str | None = None
    is_inclusive: bool = False  # whether the threshold itself is a yes
    members: tuple[str, ...] | None = None


# The first of its conditions whose subject is not missing decides a predicate. The later ones are surrogates.
Predicate: TypeAlias = tuple[Condition, ...]
ALWAYS: Predicate = (Condition(None, is_true_on_yes=True),)
NEVER: Predicate = (Condition(None, is_true_on_yes=False),)


def ordering(field: str, operator: str, threshold: str | None = None) -> Condition:
    return Condition(
        TreeSubject("order", field),
        is_true_on_yes=operator.startswith("greater"),
        threshold=threshold,
        is_inclusive=operator in ("greaterOrEqual", "lessThan"),
    )


def read_predicate(markup: Markup, element: Element, by_level: bool) -> Predicate:
    """`by_level` says that `field = value` tests a one-hot column, rather than a set of one category."""
    if element.tag in ("True", "False"):
        return ALWAYS if element.tag == "True" else NEVER
    if element.tag == "SimplePredicate":
        return (_simple(markup, element, by_level),)
    if element.tag == "SimpleSetPredicate":
        is_in = markup.choice(element, "booleanOperator", ("isIn", "isNotIn")) == "isIn"
        members = tuple(array_items(markup.child(element, "Array")))
        return (Condition(TreeSubject("set", markup.text(element, "field")), is_in, members=members),)
    parts = children(element)
    if parts and element.get("booleanOperator") == "surrogate":
        return tuple(each for part in parts for each in read_predicate(markup, part, by_level))
    compound = Condition(TreeSubject("compound", ":".join(_tested_fields(element)), element))
    return _with_missing_settled(markup, element, by_level) or (compound,)


def _simple(markup: Markup, element: Element, by_level: bool) -> Condition:
    operator = markup.choice(element, "operator", (*ORDERS, "equal", "notEqual", "isMissing", "isNotMissing"))
    field = markup.text(element, "field")
    if operator in ("isMissing", "isNotMissing"):
        return Condition(TreeSubject("presence", field), operator == "isMissing")
    value = markup.text(element, "value")
    if operator in ORDERS:
        return ordering(field, operator, value)
    if by_level:
        return Condition(TreeSubject("level", field, value), operator == "equal")
    return Condition(TreeSubject("set", field), operator == "equal", members=(value,))


def _tested_fields(predicate: Element) -> list[str]:
    """The fields that decide a predicate. Surrogates only stand in for the first."""
    if predicate.tag != "CompoundPredicate":
        return [name] if (name := predicate.get("field")) is not None else []
    parts = children(predicate)[: 1 if predicate.get("booleanOperator") == "surrogate" else None]
    return list(dict.fromkeys(name for part in parts for name in _tested_fields(part)))


def _with_missing_settled(markup: Markup, compound: Element, by_level: bool) -> Predicate | None:
    """`a is missing or a < 1`, as exporters of boosted trees write, is `a < 1` with the surrogate True."""
    parts, connective = children(compound), compound.get("booleanOperator")
    if len(parts) != 2:
        return None
    for test, other in (parts, parts[::-1]):
        presence = other.get("operator") if other.get("field") == test.get("field") else None
        is_settling = (connective, presence) in (("or", "isMissing"), ("and", "isNotMissing"))
        if is_settling and test.tag in ("SimplePredicate", "SimpleSetPredicate"):
            (condition,) = read_predicate(markup, test, by_level)
            if condition.subject and condition.subject.kind != "presence":
                return (condition, *(ALWAYS if connective == "or" else NEVER))
    return None
