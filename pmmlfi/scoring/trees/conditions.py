"""A Node's predicate as a question about one column: is it above a bound, or in a set?"""

from functools import lru_cache
from typing import NamedTuple, TypeAlias

from pmmlfi.document.xml import Element, children
from pmmlfi.scoring.markup import Markup, array_items

PREDICATES = frozenset(("True", "False", "SimplePredicate", "SimpleSetPredicate", "CompoundPredicate"))

# A threshold as written, a set's members, or None where the subject is itself 1 or 0.
Bound: TypeAlias = str | tuple[str, ...] | None

# Whether the bound itself is a yes, and whether the predicate is true on a yes.
_ORDERS = {
    "greaterThan": (False, True),
    "lessOrEqual": (False, False),
    "greaterOrEqual": (True, True),
    "lessThan": (True, False),
}


class Subject(NamedTuple):
    """A column that tests read. `detail` is the category of a `level`, and the predicate of a `compound`."""

    kind: str  # order, set, presence, level or compound
    field: str
    detail: str | Element | None = None


# The subject and bound; whether the bound is a yes; whether the predicate is true on a yes; and whether
# it is true of a missing value, or None if it is then unknown. A plain tuple, since there are millions.
Condition: TypeAlias = tuple[Subject, Bound, bool, bool, bool | None]


def read_condition(markup: Markup, predicate: Element, by_level: bool) -> Condition:
    operator, field, value = predicate.get("operator"), predicate.get("field"), predicate.get("value")
    if operator in _ORDERS and field is not None and value is not None:
        return _ordered(field), value, *_ORDERS[operator], None
    if predicate.tag == "SimpleSetPredicate":
        is_in = markup.choice(predicate, "booleanOperator", ("isIn", "isNotIn")) == "isIn"
        members = tuple(array_items(markup.child(predicate, "Array")))
        return Subject("set", markup.text(predicate, "field")), members, False, is_in, None
    if predicate.tag != "SimplePredicate":
        simple = _with_missing_settled(markup, predicate, by_level)
        return simple or (
            Subject("compound", ":".join(tested_fields(predicate)), predicate),
            None,
            False,
            True,
            None,
        )
    operator = markup.choice(
        predicate, "operator", (*_ORDERS, "equal", "notEqual", "isMissing", "isNotMissing")
    )
    field = markup.text(predicate, "field")
    if operator in ("isMissing", "isNotMissing"):
        return Subject("presence", field), None, False, operator == "isMissing", None
    value = markup.text(predicate, "value")
    if by_level:
        return Subject("level", field, value), None, False, operator == "equal", None
    return Subject("set", field), (value,), False, operator == "equal", None


@lru_cache(2**15)
def _ordered(field: str) -> Subject:
    return Subject("order", field)


def tested_fields(predicate: Element) -> list[str]:
    """The fields that decide a predicate. Surrogates only stand in for the first."""
    if predicate.tag != "CompoundPredicate":
        return [name] if (name := predicate.get("field")) is not None else []
    parts = children(predicate)[: 1 if predicate.get("booleanOperator") == "surrogate" else None]
    return list(dict.fromkeys(name for part in parts for name in tested_fields(part)))


def _with_missing_settled(markup: Markup, compound: Element, by_level: bool) -> Condition | None:
    """A compound that is one test and where missing values go, as exporters of boosted trees write."""
    parts, connective = children(compound), compound.get("booleanOperator")
    if len(parts) != 2:
        return None
    for test, other in (parts, parts[::-1]):
        if test.tag not in ("SimplePredicate", "SimpleSetPredicate"):
            continue
        presence = other.get("operator") if other.get("field") == test.get("field") else None
        is_constant = connective == "surrogate" and other is parts[1] and other.tag in ("True", "False")
        if is_constant or (connective, presence) in (("or", "isMissing"), ("and", "isNotMissing")):
            subject, bound, is_inclusive, true_on_yes, _ = read_condition(markup, test, by_level)
            if subject.kind != "presence":
                return subject, bound, is_inclusive, true_on_yes, other.tag == "True" or connective == "or"
    return None
