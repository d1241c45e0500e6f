"""Expressions as columns."""

from collections.abc import Callable
from functools import partial

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element, children
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.faults import is_missing, masked
from pmmlfi.scoring.site import Site
from pmmlfi.scoring.transforms import functions
from pmmlfi.scoring.transforms.predicates import Resolver
from pmmlfi.scoring.transforms.treatments import Domain, interval
from pmmlfi.scoring.values import per_distinct

_BESIDE_EXPRESSIONS = ("Value", "Interval", "ParameterField", "Decisions")


def derived(site: Site, field: Element, resolve: Resolver) -> Column:
    """The expression in a DerivedField or the like, in the type that it declares."""
    parts = [each for each in children(field) if each.tag not in _BESIDE_EXPRESSIONS]
    if not parts:
        raise site.invalid(field, "has no expression")
    declared = site.data_type(field, "")
    column = expression(site, parts[0], resolve, declared)
    column = site.build.cast(column, declared or column.type)
    if field.find("Value") is not None:
        column = column._replace(domain=Domain.of(site, field, column.type))
    return column


def expression(site: Site, element: Element, resolve: Resolver, wanted: str = "") -> Column:
    """`wanted` is the type for an expression that declares none and whose results are only text."""
    if element.tag not in _EXPRESSIONS:
        raise site.unsupported(element)
    return _EXPRESSIONS[str(element.tag)](site, element, resolve, wanted)


def norm_points(site: Site, element: Element) -> tuple[Floats, Floats]:
    """A NormContinuous' original and normalised values."""
    points = [
        (site.number(each, "orig"), site.number(each, "norm")) for each in element.iterfind("LinearNorm")
    ]
    if len(points) < 2:
        raise site.invalid(element, "has fewer than two LinearNorm elements")
    original, normalised = np.array(points).T
    return original, normalised


def interpolate(values: Floats, *, x: Floats, y: Floats, outliers: str = "asIs") -> Floats:
    order = np.argsort(x, kind="stable")
    x, y = x[order], y[order]
    if outliers == "asExtremeValues":
        values = np.clip(values, x[0], x[-1])
    elif outliers == "asMissingValues":
        values = np.where((values < x[0]) | (values > x[-1]), np.nan, values)
    piece = np.searchsorted(x[1:-1], values) if len(x) > 2 else 0
    return np.asarray(y[piece] + (values - x[piece]) / (x[piece + 1] - x[piece]) * (y[piece + 1] - y[piece]))


def _constant(site: Site, element: Element, _: Resolver, wanted: str) -> Column:
    text = element.text or ""
    data_type = site.data_type(element, "string" if wanted == "string" else _type_of(text))
    if site.flag(element, "missing") or (not text.strip() and element.get("dataType") != "string"):
        return site.build.constant(np.nan, site.data_type(element, wanted or "boolean"))
    return site.build.constant(site.literal(text, data_type, element), data_type)


def _type_of(text: str) -> str:
    try:
        float(text)
    except ValueError:
        return "string"
    return "integer" if text.strip().lstrip("+-").isdigit() else "double"


def _field_ref(site: Site, element: Element, resolve: Resolver, _: str) -> Column:
    return _or_mapped(site, element, resolve(site.text(element, "field"), element))


def _norm_continuous(site: Site, element: Element, resolve: Resolver, _: str) -> Column:
    column = site.numeric(resolve(site.text(element, "field"), element))
    outliers = site.choice(element, "outliers", ("asIs", "asMissingValues", "asExtremeValues"), "asIs")
    x, y = norm_points(site, element)
    return _or_mapped(site, element, site.build.apply(interpolate, column, x=x, y=y, outliers=outliers))


def _norm_discrete(site: Site, element: Element, resolve: Resolver, _: str) -> Column:
    site.choice(element, "method", ("indicator",), "indicator")
    column = resolve(site.text(element, "field"), element)
    return _or_mapped(site, element, site.is_level(column, site.text(element, "value")))


def _discretize(site: Site, element: Element, resolve: Resolver, wanted: str) -> Column:
    data_type = site.data_type(element, wanted or "string")
    bins = [
        (
            *interval(site, site.child(each, "Interval")),
            site.literal(site.text(each, "binValue"), data_type, each),
        )
        for each in element.iterchildren("DiscretizeBin")
    ]
    column = site.numeric(resolve(site.text(element, "field"), element))
    default, missing = _fallbacks(site, element, data_type)
    return site.build.apply(_bin, column, type=data_type, bins=bins, default=default, missing=missing)


def _bin(values: Floats, *, bins: list[tuple[float, float, float]], default: float, missing: float) -> Floats:
    result = np.where(np.isnan(values), missing, default)
    for low, high, value in reversed(bins):
        result[(low <= values) & (values <= high)] = value
    return result


def _map_values(site: Site, element: Element, resolve: Resolver, wanted: str) -> Column:
    data_type = site.data_type(element, wanted or "string")
    site.child(element, "FieldColumnPair")
    pairs = element.findall("FieldColumnPair")
    columns = [resolve(site.text(pair, "field"), pair) for pair in pairs]
    headers = [site.text(pair, "column").rpartition(":")[2] for pair in pairs]
    output = site.text(element, "outputColumn").rpartition(":")[2]
    table: dict[tuple[float | None, ...], float] = {}
    for row in site.table(element):
        if output in row and all(header in row for header in headers):
            cells = zip(headers, columns, strict=True)
            key = tuple(site.build.symbols.parse(row[header], column.type) for header, column in cells)
            table.setdefault(key, site.literal(row[output], data_type, element))
    default, missing = _fallbacks(site, element, data_type)
    if len(columns) == 1:
        by_value = {key: value for (key,), value in table.items() if key is not None and key == key}
        found = site.build.lookup(columns[0], by_value, data_type, default)
    else:
        found = site.build.apply(
            partial(per_distinct, partial(_entry, table, default)), *columns, type=data_type
        )
    if missing != missing:
        return found
    return site.build.apply(_where_known, found, *columns, type=data_type, missing=missing)


def _entry(table: dict[tuple[float | None, ...], float], default: float, *key: float) -> float:
    return table.get(key, default)


def _where_known(found: Floats, *keys: Floats, missing: float) -> Floats:
    return np.where(np.isnan(masked(np.zeros(len(found)), *keys)), missing, found)


def _apply(site: Site, element: Element, resolve: Resolver, wanted: str) -> Column:
    name = site.text(element, "function")
    arguments = [expression(site, each, resolve) for each in children(element)]
    definition = site.compiler.functions.get(name)
    if definition is None:
        result = functions.call(site, element, arguments)
    else:
        result = _call_defined(site, element, definition, arguments)
    # Both replace a result, so they are read in its type unless that would lose their fraction.
    texts = [element.get(key, "0") for key in ("mapMissingTo", "defaultValue")]
    if result.type in ("integer", "boolean") and "double" in map(_type_of, texts):
        result = site.build.cast(result, "double")
    result = site.build.fill(result, site.optional(element, "defaultValue", result.type))
    if (missing := site.optional(element, "mapMissingTo", result.type)) is not None:
        deciding = arguments[:1] if name == "if" else arguments
        result = site.build.apply(
            _unless_missing, result, *deciding, type=result.type, lazy=True, missing=missing
        )
    return result


def _unless_missing(result: Floats, *arguments: Floats, missing: float) -> Floats:
    return np.where(np.any([is_missing(each) for each in arguments], axis=0), missing, result)


def _call_defined(site: Site, call: Element, definition: Element, arguments: list[Column]) -> Column:
    parameters = definition.findall("ParameterField")
    if len(parameters) != len(arguments):
        raise site.invalid(call, f"gives {len(arguments)} arguments to a function of {len(parameters)}")
    if definition in site.compiler.calling:
        raise site.unsupported(call, f" of {definition.get('name')!r}, a function that calls itself")
    bound = {
        site.text(parameter, "name"): site.build.cast(argument, site.data_type(parameter, argument.type))
        for parameter, argument in zip(parameters, arguments, strict=True)
    }

    def resolve(name: str, element: Element) -> Column:
        if name not in bound:
            raise site.invalid(element, f"refers to {name!r}, which is not a parameter of its function")
        return bound[name]

    site.compiler.calling.append(definition)
    try:
        key = (definition, *(column[:2] for column in bound.values()))
        return site.build.once(key, lambda: derived(site, definition, resolve))
    finally:
        site.compiler.calling.pop()


def _or_mapped(site: Site, element: Element, column: Column) -> Column:
    return site.build.fill(column, site.optional(element, "mapMissingTo", column.type))


def _fallbacks(site: Site, element: Element, data_type: str) -> tuple[float, float]:
    default, missing = (site.optional(element, name, data_type) for name in ("defaultValue", "mapMissingTo"))
    return np.nan if default is None else default, np.nan if missing is None else missing


_EXPRESSIONS: dict[str, Callable[[Site, Element, Resolver, str], Column]] = {
    "Constant": _constant,
    "FieldRef": _field_ref,
    "NormContinuous": _norm_continuous,
    "NormDiscrete": _norm_discrete,
    "Discretize": _discretize,
    "MapValues": _map_values,
    "Apply": _apply,
}
