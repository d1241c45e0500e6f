"""PMML's built-in functions on numbers and truth values."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.domain import Domain
from pmmlfi.scoring.faults import masked
from pmmlfi.scoring.transforms import logic, texts
from pmmlfi.scoring.transforms.aggregates import AGGREGATES, aggregate
from pmmlfi.scoring.transforms.predicates import COMPARISONS, ordered
from pmmlfi.scoring.values import CLOCKS, DAY, EXACT_INTEGERS, common_type, to_float32, to_seconds, year_start

_MANY = 2**31


class _Numeric(NamedTuple):
    function: Callable[..., Any]
    arguments: int = 1
    gives: str = "double"  # or "same", for the arguments' common type


def special(name: str, *arguments: Floats) -> Floats:
    import scipy.special

    return np.asarray(getattr(scipy.special, name)(*arguments))


def _normal(kind: str, x: Floats, mean: Any = 0.0, spread: Any = 1.0) -> Any:
    if kind == "IDF":
        return mean + spread * special("ndtri", x)
    z = (x - mean) / spread
    return special("ndtr", z) if kind == "CDF" else np.exp(-z * z / 2) / (spread * np.sqrt(2 * np.pi))


def round_half_up(values: Floats) -> Floats:
    return np.asarray(np.floor(values) + (values % 1 >= 0.5))


def _divide_integers(left: Floats, right: Floats) -> Floats:
    return np.where(right == 0, np.nan, np.trunc(left / right))


_REAL = {
    **{name: getattr(np, name) for name in ("log10", "sqrt", "exp", "expm1", "sin", "cos", "tan")},
    **{name: getattr(np, name) for name in ("sinh", "cosh", "tanh")},
    **{"ln": np.log, "ln1p": np.log1p, "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan},
    **{f"stdNormal{kind}": partial(_normal, kind) for kind in ("CDF", "PDF", "IDF")},
    "erf": partial(special, "erf"),
}
_NUMERIC = {
    "+": _Numeric(np.add, 2, "same"),
    "-": _Numeric(np.subtract, 2, "same"),
    "*": _Numeric(np.multiply, 2, "same"),
    "/": _Numeric(np.divide, 2, "same"),
    "modulo": _Numeric(np.mod, 2, "same"),
    "pow": _Numeric(np.power, 2, "same"),
    "hypot": _Numeric(np.hypot, 2),
    "atan2": _Numeric(np.arctan2, 2),
    "threshold": _Numeric(partial(logic.compare, test=np.greater), 2, "same"),
    "abs": _Numeric(np.abs, 1, "same"),
    "floor": _Numeric(np.floor, 1, "integer"),
    "ceil": _Numeric(np.ceil, 1, "integer"),
    "round": _Numeric(round_half_up, 1, "integer"),
    "rint": _Numeric(np.rint),
    **{name: _Numeric(function) for name, function in _REAL.items()},
    **{f"normal{kind}": _Numeric(partial(_normal, kind), 3) for kind in ("CDF", "PDF", "IDF")},
}
_ARGUMENTS = {
    **{name: (each.arguments, each.arguments) for name, each in _NUMERIC.items()},
    **dict.fromkeys([*AGGREGATES, "and", "or"], (1, _MANY)),
    **dict.fromkeys([*COMPARISONS, "dateDaysSinceYear", "dateSecondsSinceYear"], (2, 2)),
    **dict.fromkeys(["not", "isMissing", "isNotMissing", "isValid", "isNotValid"], (1, 1)),
    **dict.fromkeys(["isIn", "isNotIn"], (2, _MANY)),
    **texts.ARGUMENTS,
    "dateSecondsSinceMidnight": (1, 1),
    "if": (2, 3),
}


def call(context: ModelContext, element: Element, arguments: list[Column]) -> Column:
    """A built-in function of columns. Missing arguments give a missing result, except where PMML says not."""
    name, build = context.choice(element, "function", _ARGUMENTS), context.build
    fewest, most = _ARGUMENTS[name]
    if not fewest <= len(arguments) <= most:
        raise context.invalid(element, f"gives {len(arguments)} arguments to {name!r}")
    if name in _NUMERIC:
        return _arithmetic(context, element, name, [build.numeric(each) for each in arguments])
    if name in AGGREGATES:
        return aggregate(build, name, arguments)
    if name in texts.ARGUMENTS:
        return texts.call(context, element, name, arguments)
    if name.startswith("date"):
        return _count_time(context, element, name, arguments)
    if name == "if":
        return _if(context, *arguments)
    return _test(context, element, name, arguments)._replace(type="boolean")


def _arithmetic(context: ModelContext, element: Element, name: str, arguments: list[Column]) -> Column:
    build, (function, _, data_type) = context.build, _NUMERIC[name]
    if data_type == "same":
        data_type = common_type("integer", *(each.type for each in arguments))
    if name == "/" and data_type == "integer":
        function = _divide_integers
    elif name == "pow" and data_type == "integer" and not (arguments[1].constant or 0) > 0:
        data_type = "double"
    slopes = None if function is _divide_integers else _slopes(name, arguments)
    treatments = ("returnInvalid", "asIs", "asMissing")
    treatment = context.choice(element, "invalidValueTreatment", treatments, "returnInvalid")
    fails = treatment == "returnInvalid" and slopes is None
    undefined = build.fault(f"{name!r} at {context.place(element)} has no defined result") if fails else None
    if slopes is not None and (constants := [each.constant for each in arguments]).count(None) == 1:
        # The constant needs no slot. Scalers are of this kind, and so are the weights of terms.
        at = constants.index(None)
        column, constant = arguments[at], constants[1 - at] or 0.0
        offset, slope = slopes[0] + slopes[2 - at] * constant, slopes[1 + at]
        entry = column.entry.times(slope) if column.entry and not offset and data_type != "float" else None
        compute = partial(_with_constant, function, constant, at == 1, data_type == "float")
        return build.apply(compute, column, type=data_type, slopes=[offset, slope], entry=entry)
    compute = partial(_calculate, function, undefined, data_type == "float")
    return build.apply(compute, *arguments, type=data_type, fails=fails, slopes=slopes)


def _with_constant(
    function: Callable[..., Any], constant: float, is_first: bool, is_float32: bool, column: Floats
) -> Floats:
    result = function(constant, column) if is_first else function(column, constant)
    return to_float32(result) if is_float32 else np.asarray(result)


def _calculate(
    function: Callable[..., Any], undefined: float | None, is_float32: bool, *columns: Floats
) -> Floats:
    result = function(*columns)
    if undefined is not None and (gaps := np.isnan(result)).any():
        result = np.where(gaps, undefined, result)
    # IEEE 754 gives pow(NaN, 0) a value.
    result = masked(result, *columns) if undefined is not None or function is np.power else result
    return to_float32(result) if is_float32 else np.asarray(result)


def _slopes(name: str, arguments: Sequence[Column]) -> list[float] | None:
    """A constant and each argument's multiple, if the result is their sum."""
    left, right = arguments[0].constant, arguments[-1].constant
    if name in ("+", "-"):
        return [0, 1, 1 if name == "+" else -1]
    if name in ("*", "/") and right:
        return [0, right if name == "*" else 1 / right, 0]
    return [0, 0, left] if name == "*" and left else None


def _if(context: ModelContext, condition: Column, then: Column, otherwise: Column | None = None) -> Column:
    build = context.build
    branches = [otherwise or build.constant(np.nan), then]
    data_type = common_type(*[each.type for each in branches if not _is_no_value(each)] or ["double"])
    branches = [each if _is_no_value(each) else build.cast(each, data_type) for each in branches]
    return build.apply(logic.choose, build.cast(condition, "boolean"), *branches, type=data_type, lazy=True)


def _is_no_value(column: Column) -> bool:
    return column.constant is not None and math.isnan(column.constant)


def chosen_branch(
    context: ModelContext, condition: Column, then: Column, otherwise: Column | None = None
) -> Column:
    """Missing where the condition of an `if` is, or the branch that it picks. A branch left out is not."""
    build = context.build
    branches = (otherwise or build.constant(0.0), then)
    return build.apply(logic.choose, build.cast(condition, "boolean"), *branches, lazy=True)


def _test(context: ModelContext, element: Element, name: str, arguments: list[Column]) -> Column:
    build, first = context.build, arguments[0]
    if name in ("and", "or", "not"):
        conditions = [build.cast(each, "boolean") for each in arguments]
        if name == "not":
            return build.rescale(conditions[0], -1, 1)
        return build.apply(logic.all_of if name == "and" else logic.any_of, *conditions)
    if name in ("isMissing", "isNotMissing"):
        return build.apply(logic.is_absent, first, invert=name == "isNotMissing")
    if name in ("isValid", "isNotValid"):
        return build.apply(_validity, first, domain=first.domain or Domain(), invalid=name == "isNotValid")
    if name in ("isIn", "isNotIn"):
        matches = [_is_member(context, element, first, each) for each in arguments[1:]]
        found = build.fill(build.apply(logic.any_of, *matches), 0.0)
        return found if name == "isIn" else build.rescale(found, -1, 1)
    return _compare(context, element, name, *arguments)


def _is_member(context: ModelContext, element: Element, column: Column, member: Column) -> Column:
    if _is_no_value(member):
        return context.build.apply(logic.is_absent, column, invert=False)
    return _compare(context, element, "equal", column, member)


def _validity(values: Floats, *, domain: Domain, invalid: bool) -> Floats:
    return np.asarray(~np.isnan(values) & (domain.rejects(values) == invalid), dtype=np.float64)


def _compare(context: ModelContext, element: Element, name: str, left: Column, right: Column) -> Column:
    # A constant is read in the type of what it is compared with.
    typed = [each for each in (left, right) if each.constant is None] or [left, right]
    data_type = common_type(*(each.type for each in typed))
    is_inexact = any(abs(each.constant or 0) >= EXACT_INTEGERS for each in (left, right))
    if data_type == "integer" and is_inexact and name in ("equal", "notEqual"):
        raise context.unsupported(element, " that tells integers past 2^53 from their neighbours")
    if data_type in ("integer", "boolean") and "string" not in (left.type, right.type):
        data_type = "double"
    sides = [context.build.cast(each, data_type) for each in (left, right)]
    if name not in ("equal", "notEqual"):
        domain = next((each.domain for each in typed if each.domain and each.domain.is_ordinal), None)
        if data_type == "string" and domain is None:
            return texts.compare(context, COMPARISONS[name], *sides)
        sides = [ordered(context, each._replace(domain=domain), element) for each in sides]
    return context.build.apply(logic.compare, *sides, test=COMPARISONS[name])


def _count_time(context: ModelContext, element: Element, name: str, arguments: list[Column]) -> Column:
    moment = arguments[0] if arguments[0].type in CLOCKS else context.build.cast(arguments[0], "dateTime")
    year = 1970 if name == "dateSecondsSinceMidnight" else arguments[1].constant
    if year is None or year % 1 != 0:
        raise context.unsupported(element, f" of {name!r} with a year that is not a whole constant")
    return context.build.apply(_elapsed, moment, type="integer", clock=moment.type, name=name, year=int(year))


def _elapsed(moments: Floats, *, clock: str, name: str, year: int) -> Floats:
    seconds = to_seconds(moments, clock) - year_start(year)
    if name == "dateSecondsSinceMidnight":
        return np.asarray(seconds % DAY // 1)
    return np.asarray(seconds // (DAY if name == "dateDaysSinceYear" else 1))
