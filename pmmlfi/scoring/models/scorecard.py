"""Scorecard."""

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.faults import masked
from pmmlfi.scoring.result import Result
from pmmlfi.scoring.transforms import logic
from pmmlfi.scoring.transforms.expressions import derived
from pmmlfi.scoring.transforms.predicates import predicate_of


def compile_model(context: ModelContext) -> Result:
    card, build = context.element, context.build
    context.child(card, "Characteristics/Characteristic")
    characteristics = card.findall("Characteristics/Characteristic")
    matches = [_matching_attribute(context, each) for each in characteristics]
    points = [_points(context, each, match) for each, match in zip(characteristics, matches, strict=True)]
    total = build.linear(
        points, np.ones((1, len(points))), np.array([context.number(card, "initialScore", 0.0)])
    )
    value = context.rounded(build.pick(total, 0))
    has_codes = card.find("Characteristics//*[@reasonCode]") is not None
    if not (context.flag(card, "useReasonCodes", True) and has_codes):
        return Result(value)

    sign = (
        1
        if context.choice(card, "reasonCodeAlgorithm", ("pointsAbove", "pointsBelow"), "pointsBelow")
        == "pointsAbove"
        else -1
    )
    gaps, codes, known = [], [], dict[float, None]()
    for each, match, own in zip(characteristics, matches, points, strict=True):
        baseline = context.number(each if "baselineScore" in each.attrib else card, "baselineScore")
        texts = [option.get("reasonCode", each.get("reasonCode")) for option in each.iterfind("Attribute")]
        numbers = [np.nan if text is None else build.symbols.number(text) for text in texts]
        known |= dict.fromkeys(number for number in numbers if number == number)
        gaps.append(build.rescale(own, sign, -sign * baseline))
        codes.append(build.lookup(match, dict(enumerate(numbers)), "string"))
    reasons = build.apply(_ranked_reasons, *gaps, *codes, width=len(known), known=np.array(list(known)))
    return Result(
        value, ranked={"reasonCode": [build.pick(reasons, at, "string") for at in range(len(known))]}
    )


def _matching_attribute(context: ModelContext, characteristic: Element) -> Column:
    context.child(characteristic, "Attribute")
    conditions = [
        predicate_of(context, each, context.column) for each in characteristic.iterfind("Attribute")
    ]
    failed = context.build.fault(
        f"no Attribute of the Characteristic {characteristic.get('name', '')!r} matches"
    )
    position = context.build.apply(logic.first_true, *conditions, lazy=True, fails=True)
    return context.build.fill(position, failed)


def _points(context: ModelContext, characteristic: Element, match: Column) -> Column:
    """A characteristic's points. They are a feature, named for the fields that decide them."""
    options = [
        context.build.constant(context.number(each, "partialScore"))
        if (formula := each.find("ComplexPartialScore")) is None
        else context.build.numeric(derived(context, formula, context.column))
        for each in characteristic.iterfind("Attribute")
    ]
    points = context.build.apply(logic.choose, match, *options, lazy=True)
    fields = dict.fromkeys(
        name for each in characteristic.iter("*") if (name := each.get("field")) is not None
    )
    return context.features.add(":".join(map(context.features.name, fields)) or "constant(1.0)", points)


def _ranked_reasons(*columns: Floats, known: Floats) -> Floats:
    """Codes by the points that they cost, most first. Ties keep the card's order; gains are no reasons."""
    gaps, codes = np.split(np.array(columns), 2)
    is_given = codes[None] == known[:, None, None]
    totals = np.where(is_given.any(axis=1), (is_given * gaps).sum(axis=1), -np.inf)
    order = np.lexsort((is_given.argmax(axis=1), -totals), axis=0)
    return masked(np.where(np.take_along_axis(totals, order, axis=0) >= 0, known[order], np.nan), gaps)
