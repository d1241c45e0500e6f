"""Scorecard."""

from dataclasses import replace

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.faults import masked
from pmmlfi.scoring.markup import first_stating
from pmmlfi.scoring.result import Reason, Result
from pmmlfi.scoring.transforms import logic
from pmmlfi.scoring.transforms.expressions import derived
from pmmlfi.scoring.transforms.predicates import predicate_of


def compile_model(context: ModelContext) -> Result:
    card, build = context.element, context.build
    characteristics = context.one_or_more(card, "Characteristics/Characteristic")
    matches = [_matching_attribute(context, each) for each in characteristics]
    points = [_points(context, each, match) for each, match in zip(characteristics, matches, strict=True)]
    initial = np.array([context.number(card, "initialScore", 0.0)])
    value = context.rounded(build.pick(build.linear(points, np.ones((1, len(points))), initial), 0))
    algorithm = context.choice(card, "reasonCodeAlgorithm", ("pointsAbove", "pointsBelow"), "pointsBelow")
    result = Result(value, higher_is_adverse=algorithm == "pointsAbove")
    texts = dict.fromkeys(text for each in characteristics for text in _codes(each) if text is not None)
    if not (context.flag(card, "useReasonCodes", True) and texts):
        return result

    sign, reasons = 1 if result.higher_is_adverse else -1, []
    for each, match, own in zip(characteristics, matches, points, strict=True):
        baseline = context.number(first_stating("baselineScore", each, card), "baselineScore")
        numbers = [np.nan if text is None else build.symbols.number(text) for text in _codes(each)]
        code = build.lookup(match, dict(enumerate(numbers)), "string")
        reasons.append(Reason(_feature_name(context, each), code, build.rescale(own, sign, -sign * baseline)))
    known = np.array([build.symbols.number(text) for text in texts])
    columns = [*(each.gap for each in reasons), *(each.code for each in reasons)]
    in_order = build.apply(_ranked_reasons, *columns, width=len(known), known=known)
    by_rank = [build.pick(in_order, at, "string") for at in range(len(known))]
    return replace(result, ranked={"reasonCode": by_rank}, reasons=reasons)


def _codes(characteristic: Element) -> list[str | None]:
    """Each Attribute's reason code."""
    shared = characteristic.get("reasonCode")
    return [each.get("reasonCode", shared) for each in characteristic.iterfind("Attribute")]


def _feature_name(context: ModelContext, characteristic: Element) -> str:
    """Its points are a feature, named for the fields that decide them."""
    fields = dict.fromkeys(map(str, characteristic.xpath(".//@field")))
    return ":".join(map(context.features.name, fields)) or "constant(1.0)"


def _matching_attribute(context: ModelContext, characteristic: Element) -> Column:
    attributes, name = context.one_or_more(characteristic, "Attribute"), characteristic.get("name", "")
    conditions = [predicate_of(context, each, context.column) for each in attributes]
    failed = context.build.fault(f"no Attribute of the Characteristic {name!r} matches")
    position = context.build.apply(logic.first_true, *conditions, lazy=True, fails=True)
    return context.build.fill(position, failed)


def _points(context: ModelContext, characteristic: Element, match: Column) -> Column:
    options = [
        context.build.constant(context.number(each, "partialScore"))
        if (formula := each.find("ComplexPartialScore")) is None
        else context.build.numeric(derived(context, formula, context.column))
        for each in characteristic.iterfind("Attribute")
    ]
    points = context.build.apply(logic.choose, match, *options, lazy=True)
    return context.features.add(_feature_name(context, characteristic), points)


def _ranked_reasons(*columns: Floats, known: Floats) -> Floats:
    """Codes by the points that they cost, most first. Ties keep the card's order; gains are no reasons."""
    gaps, codes = np.split(np.array(columns), 2)
    is_given = codes[None] == known[:, None, None]
    totals = np.where(is_given.any(axis=1), (is_given * gaps).sum(axis=1), -np.inf)
    order = np.lexsort((is_given.argmax(axis=1), -totals), axis=0)
    return masked(np.where(np.take_along_axis(totals, order, axis=0) >= 0, known[order], np.nan), gaps)
