"""Scorecard."""

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.faults import masked
from pmmlfi.scoring.result import Result
from pmmlfi.scoring.site import Site
from pmmlfi.scoring.transforms import logic
from pmmlfi.scoring.transforms.expressions import derived
from pmmlfi.scoring.transforms.predicates import predicate_of


def compile_model(site: Site) -> Result:
    card, build = site.element, site.build
    site.child(card, "Characteristics/Characteristic")
    characteristics = card.findall("Characteristics/Characteristic")
    matches = [_matching_attribute(site, each) for each in characteristics]
    points = [_points(site, each, match) for each, match in zip(characteristics, matches, strict=True)]
    total = build.linear(
        points, np.ones((1, len(points))), np.array([site.number(card, "initialScore", 0.0)])
    )
    value = site.rounded(build.pick(total, 0))
    has_codes = card.find("Characteristics//*[@reasonCode]") is not None
    if not (site.flag(card, "useReasonCodes", True) and has_codes):
        return Result(value)

    sign = (
        1
        if site.choice(card, "reasonCodeAlgorithm", ("pointsAbove", "pointsBelow"), "pointsBelow")
        == "pointsAbove"
        else -1
    )
    gaps, codes, known = [], [], dict[float, None]()
    for each, match, own in zip(characteristics, matches, points, strict=True):
        baseline = site.number(each if "baselineScore" in each.attrib else card, "baselineScore")
        texts = [option.get("reasonCode", each.get("reasonCode")) for option in each.iterfind("Attribute")]
        numbers = [np.nan if text is None else build.symbols.number(text) for text in texts]
        known |= dict.fromkeys(number for number in numbers if number == number)
        gaps.append(build.rescale(own, sign, -sign * baseline))
        codes.append(build.lookup(match, dict(enumerate(numbers)), "string"))
    reasons = build.apply(_ranked_reasons, *gaps, *codes, width=len(known), known=np.array(list(known)))
    return Result(
        value, ranked={"reasonCode": [build.pick(reasons, at, "string") for at in range(len(known))]}
    )


def _matching_attribute(site: Site, characteristic: Element) -> Column:
    site.child(characteristic, "Attribute")
    conditions = [predicate_of(site, each, site.column) for each in characteristic.iterfind("Attribute")]
    failed = site.build.fault(
        f"no Attribute of the Characteristic {characteristic.get('name', '')!r} matches"
    )
    position = site.build.apply(logic.first_true, *conditions, lazy=True, fails=True)
    return site.build.fill(position, failed)


def _points(site: Site, characteristic: Element, match: Column) -> Column:
    """A characteristic's points. They are a feature, named for the fields that decide them."""
    options = [
        site.build.constant(site.number(each, "partialScore"))
        if (formula := each.find("ComplexPartialScore")) is None
        else site.numeric(derived(site, formula, site.column))
        for each in characteristic.iterfind("Attribute")
    ]
    points = site.build.apply(logic.choose, match, *options, lazy=True)
    fields = dict.fromkeys(
        name for each in characteristic.iter("*") if (name := each.get("field")) is not None
    )
    return site.compiler.feature(":".join(map(site.feature_name, fields)) or "constant(1.0)", points)


def _ranked_reasons(*columns: Floats, known: Floats) -> Floats:
    """Codes by the points that they cost, most first. Ties keep the card's order; gains are no reasons."""
    gaps, codes = np.split(np.array(columns), 2)
    is_given = codes[None] == known[:, None, None]
    totals = np.where(is_given.any(axis=1), (is_given * gaps).sum(axis=1), -np.inf)
    order = np.lexsort((is_given.argmax(axis=1), -totals), axis=0)
    return masked(np.where(np.take_along_axis(totals, order, axis=0) >= 0, known[order], np.nan), gaps)
