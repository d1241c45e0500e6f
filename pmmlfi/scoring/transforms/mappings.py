"""The expressions that map a field's values to others: by a line, by bins or by a table."""

from functools import partial

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.features import Resolver
from pmmlfi.scoring.markup import column_name
from pmmlfi.scoring.transforms.treatments import interval
from pmmlfi.scoring.values import per_distinct


def field_ref(context: ModelContext, element: Element, resolve: Resolver, _: str) -> Column:
    return _or_mapped(context, element, resolve(context.text(element, "field"), element))


def norm_continuous(context: ModelContext, element: Element, resolve: Resolver, _: str) -> Column:
    column = context.build.numeric(resolve(context.text(element, "field"), element))
    outliers = context.choice(element, "outliers", ("asIs", "asMissingValues", "asExtremeValues"), "asIs")
    x, y = norm_points(context, element)
    return _or_mapped(context, element, context.build.apply(interpolate, column, x=x, y=y, outliers=outliers))


def norm_discrete(context: ModelContext, element: Element, resolve: Resolver, _: str) -> Column:
    context.choice(element, "method", ("indicator",), "indicator")
    column = resolve(context.text(element, "field"), element)
    missing_is_other = context.optional(element, "mapMissingTo", "double") == 0
    value = context.text(element, "value")
    level = context.is_level(column, value, element, missing_is_other=missing_is_other)
    return level if missing_is_other else _or_mapped(context, element, level)


def discretize(context: ModelContext, element: Element, resolve: Resolver, wanted: str) -> Column:
    data_type = context.data_type(element, wanted or "string")
    bins = []
    for each in element.iterchildren("DiscretizeBin"):
        low, high = interval(context, context.child(each, "Interval"))
        bins.append((low, high, context.literal(context.text(each, "binValue"), data_type, each)))
    column = context.build.numeric(resolve(context.text(element, "field"), element))
    default = context.value_or(element, "defaultValue", data_type, np.nan)
    missing = context.value_or(element, "mapMissingTo", data_type, np.nan)
    return context.build.apply(_bin, column, type=data_type, bins=bins, default=default, missing=missing)


def _bin(values: Floats, *, bins: list[tuple[float, float, float]], default: float, missing: float) -> Floats:
    result = np.where(np.isnan(values), missing, default)
    for low, high, value in reversed(bins):
        result[(low <= values) & (values <= high)] = value
    return result


def map_values(context: ModelContext, element: Element, resolve: Resolver, wanted: str) -> Column:
    data_type = context.data_type(element, wanted or "string")
    pairs = context.one_or_more(element, "FieldColumnPair")
    columns = [resolve(context.text(pair, "field"), pair) for pair in pairs]
    headers = [column_name(context.text(pair, "column")) for pair in pairs]
    output = column_name(context.text(element, "outputColumn"))
    table: dict[tuple[float | None, ...], float] = {}
    for row in context.table(element):
        if output in row and all(header in row for header in headers):
            cells = zip(headers, columns, strict=True)
            key = tuple(context.category(row[header], column.type, element) for header, column in cells)
            table.setdefault(key, context.literal(row[output], data_type, element))
    default = context.value_or(element, "defaultValue", data_type, np.nan)
    missing = context.value_or(element, "mapMissingTo", data_type, np.nan)
    if len(columns) == 1:
        by_value = {key: value for (key,), value in table.items() if key is not None and key == key}
        found = context.build.lookup(columns[0], by_value, data_type, default)
    else:
        look_up = partial(per_distinct, partial(_entry, table, default))
        found = context.build.apply(look_up, *columns, type=data_type)
    if np.isnan(missing):
        return found
    return context.build.apply(_where_known, found, *columns, type=data_type, missing=missing)


def _entry(table: dict[tuple[float | None, ...], float], default: float, *key: float) -> float:
    return table.get(key, default)


def _where_known(found: Floats, *keys: Floats, missing: float) -> Floats:
    return np.where(np.isnan(keys).any(axis=0), missing, found)


def norm_points(context: ModelContext, element: Element) -> tuple[Floats, Floats]:
    """A NormContinuous' original and normalised values."""
    points = element.findall("LinearNorm")
    if len(points) < 2:
        raise context.invalid(element, "has fewer than two LinearNorm elements")
    original = np.array([context.number(each, "orig") for each in points])
    return original, np.array([context.number(each, "norm") for each in points])


def interpolate(values: Floats, *, x: Floats, y: Floats, outliers: str = "asIs") -> Floats:
    order = np.argsort(x, kind="stable")
    x, y = x[order], y[order]
    if outliers == "asExtremeValues":
        values = np.clip(values, x[0], x[-1])
    elif outliers == "asMissingValues":
        values = np.where((values < x[0]) | (values > x[-1]), np.nan, values)
    piece = np.searchsorted(x[1:-1], values) if len(x) > 2 else 0
    return np.asarray(y[piece] + (values - x[piece]) / (x[piece + 1] - x[piece]) * (y[piece + 1] - y[piece]))


def _or_mapped(context: ModelContext, element: Element, column: Column) -> Column:
    return context.build.fill(column, context.optional(element, "mapMissingTo", column.type))
