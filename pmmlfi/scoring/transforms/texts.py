"""PMML's built-in functions on strings. Each runs once per distinct row of arguments."""

import re
from collections.abc import Callable, Sequence
from datetime import date
from decimal import ROUND_HALF_UP, Decimal
from functools import partial
from typing import Any

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.text.index import read_pattern
from pmmlfi.scoring.text.patterns import compile_pattern, template_of
from pmmlfi.scoring.values import CALENDAR_TYPES, Symbols, per_distinct

_NUMBER_FORMAT = re.compile(r"%[-+ 0#]*\d*(?:\.(\d+))?([a-zA-Z])")


def _substring(text: str, start: int, length: int) -> str:
    if start < 1 or length < 0:
        raise ValueError(start, length)
    return text[start - 1 : start - 1 + length]


def _concat(*texts: str) -> str:
    return "".join(texts)


def _matches(text: str, pattern: str) -> bool:
    return compile_pattern(pattern).search(text) is not None


def _replace(text: str, pattern: str, replacement: str) -> str:
    compiled = compile_pattern(pattern)
    return compiled.sub(template_of(replacement, compiled), text)


def _format_number(number: float, pattern: str) -> str:
    conversion = _NUMBER_FORMAT.search(pattern)
    if conversion and conversion[2] == "f":  # evaluators round the decimal digits half up; C does not
        step = Decimal(1).scaleb(-int(conversion[1] or 6))
        number = float(Decimal(repr(number)).quantize(step, ROUND_HALF_UP))
    return pattern % number


def _format_moment(moment: date, pattern: str) -> str:
    return moment.strftime(pattern)


# Each function, the types of its arguments (the last repeats; "" takes any), and the type of its result.
_FUNCTIONS: dict[str, tuple[Callable[..., Any], Sequence[str], str]] = {
    "uppercase": (str.upper, ["string"], "string"),
    "lowercase": (str.lower, ["string"], "string"),
    "trimBlanks": (str.strip, ["string"], "string"),
    "stringLength": (len, ["string"], "integer"),
    "substring": (_substring, ["string", "integer", "integer"], "string"),
    "concat": (_concat, ["string"], "string"),
    "matches": (_matches, ["string", "string"], "boolean"),
    "replace": (_replace, ["string", "string", "string"], "string"),
    "formatNumber": (_format_number, ["", "string"], "string"),
    "formatDatetime": (_format_moment, ["", "string"], "string"),
}
ARGUMENTS = {name: (len(types), len(types)) for name, (_, types, _) in _FUNCTIONS.items()}
ARGUMENTS["concat"] = (1, 2**31)


def call(context: ModelContext, element: Element, name: str, arguments: list[Column]) -> Column:
    function, types, gives = _FUNCTIONS[name]
    build = context.build
    columns = [
        build.cast(each, types[min(at, len(types) - 1)] or each.type) for at, each in enumerate(arguments)
    ]
    if name == "concat":  # it skips missing arguments
        columns = [build.fill(each, build.symbols.number("")) for each in columns]
    elif name == "formatDatetime" and columns[0].type not in CALENDAR_TYPES:
        columns[0] = build.cast(columns[0], "dateTime")
    elif name in ("matches", "replace"):
        pattern = columns[1].constant
        if pattern is not None and not np.isnan(pattern):  # refuse a wrong one before any row is scored
            read_pattern(context, element, build.symbols.decode(pattern, "string"))
    failed = build.fault(f"{name!r} at {context.place(element)} cannot use its arguments")
    return _apply(context, function, columns, gives, failed)


def compare(context: ModelContext, test: np.ufunc, left: Column, right: Column) -> Column:
    return _apply(context, test, [left, right], "boolean", np.nan)


def _apply(
    context: ModelContext, function: Callable[..., Any], columns: list[Column], gives: str, failed: float
) -> Column:
    compute = partial(_on_columns, function=function, types=[each.type for each in columns], failed=failed)
    return context.build.apply(compute, *columns, type=gives, fails=True, reads_strings=True)


def _on_columns(
    symbols: Symbols, *columns: Floats, function: Callable[..., Any], types: Sequence[str], failed: float
) -> Floats:
    def on_row(*values: float) -> float:
        try:
            result = function(*map(symbols.decode, values, types))
        except (ArithmeticError, IndexError, TypeError, ValueError):
            return failed
        return symbols.number(result) if isinstance(result, str) else float(result)

    return per_distinct(on_row, *columns)
