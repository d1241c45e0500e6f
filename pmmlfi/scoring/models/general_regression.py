"""GeneralRegressionModel."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.faults import masked
from pmmlfi.scoring.models import links
from pmmlfi.scoring.models.regression import power_feature, product_feature, weighted_terms
from pmmlfi.scoring.result import Margin, Result
from pmmlfi.scoring.site import Site

_TYPES = (
    "regression",
    "generalLinear",
    "generalizedLinear",
    "multinomialLogistic",
    "ordinalMultinomial",
    "CoxRegression",
)
_OWN_LINKS = ("identity", "log", "logc", "negbin", "oddspower", "power")


def compile_model(site: Site) -> Result:
    model, build = site.element, site.build
    kind = site.choice(model, "modelType", (*_TYPES, "linearRegression"))
    if not site.is_classifier:
        score = build.pick(_scores(site, [None]), 0)
        if kind == "CoxRegression":
            return _cox(site, score)
        if kind != "generalizedLinear":
            return Result(score)
        value, margin = _linked(site, score)
        if (trials := _fixed_or_field(site, "trials")) is not None:
            slopes = None if trials.constant is None else [0, trials.constant, 0]
            value = build.apply(np.multiply, value, trials, slopes=slopes)
        return Result(value, margin=None if margin.scale == "value" else margin)

    cells = model.findall("ParamMatrix/PCell")
    stated = [site.label(text, cell) for cell in cells if (text := cell.get("targetCategory")) is not None]
    reference = site.optional(model, "targetReferenceCategory", site.target_type)
    classes = site.classes([*stated, *([] if reference is None else [reference])])
    if reference is None:
        reference = next(
            (each for each in reversed(classes) if stated and each not in stated),
            classes[-1] if classes else 0,
        )
    classes = [*(each for each in classes if each != reference), reference]
    if len(classes) < 2:
        raise site.invalid(model, "classifies, but names fewer than two classes")
    if kind == "multinomialLogistic":
        scores = _scores(site, classes if reference in stated else [*classes[:-1], np.nan])
        return links.by_softmax(site, classes, scores, reference=1)
    scores = _scores(site, classes[:-1])
    if kind == "ordinalMultinomial":
        link, _ = links.INVERSE_LINKS[site.choice(model, "cumulativeLink", links.INVERSE_LINKS)]
        shifted = [_with_offset(site, build.pick(scores, at)) for at in range(len(classes) - 1)]
        cumulative = build.apply(link, build.stack(shifted), width=len(shifted))
        return site.classified(classes, build.apply(links.between_thresholds, cumulative, width=len(classes)))
    if kind != "generalizedLinear" or len(classes) > 2:
        raise site.unsupported(model, f" of type {kind} with {len(classes)} classes")
    share, margin = _linked(site, build.pick(scores, 0))
    margin = Margin(margin.columns, margin.scale, classes[:1])
    return site.classified(classes, build.apply(links.first_of_two, share, width=2), margin)


def _scores(site: Site, classes: Sequence[float | None]) -> Column:
    """The linear predictor of each class. NaN stands for a reference class, whose predictor is 0."""
    cells_of: dict[str, list[Element]] = {}
    for cell in site.element.iterfind("PPMatrix/PPCell"):
        cells_of.setdefault(site.text(cell, "parameterName"), []).append(cell)
    predictors = {site.text(each, "name"): each for each in site.element.iterfind("FactorList/Predictor")}
    terms: list[list[tuple[Column, float]]] = [[] for _ in classes]
    intercepts = [0.0 for _ in classes]
    for at, label in enumerate(classes):
        for coefficient in site.element.iterfind("ParamMatrix/PCell"):
            if _applies(site, coefficient, label):
                beta = site.number(coefficient, "beta")
                cells = [
                    each
                    for each in cells_of.get(site.text(coefficient, "parameterName"), [])
                    if _applies(site, each, label)
                ]
                if cells:
                    terms[at].append(
                        (product_feature(site, [_factor(site, each, predictors) for each in cells]), beta)
                    )
                else:
                    intercepts[at] += beta
    return weighted_terms(site, terms, intercepts)


def _applies(site: Site, cell: Element, label: float | None) -> bool:
    if label is None:
        return True
    return label == label and site.optional(cell, "targetCategory", site.target_type) in (None, label)


def _factor(site: Site, cell: Element, factors: dict[str, Element]) -> tuple[str, Column]:
    name, value = site.text(cell, "predictorName"), site.text(cell, "value")
    if name not in factors:
        return power_feature(site, name, site.to_number(value, cell), cell)
    column, contrasts = site.column(name, cell), factors[name].find("Matrix")
    if contrasts is None:
        return site.feature_name(name, value), site.is_level(column, value)
    texts = [site.text(each, "value") for each in factors[name].iterfind("Categories/Category")]
    levels = [site.literal(text, column.type, cell) for text in texts] or list(
        column.domain.valid if column.domain else ()
    )
    level = site.literal(value, column.type, cell)
    rows = site.matrix(contrasts)
    if level not in levels or len(rows) != len(levels) or levels.index(level) >= rows.shape[1]:
        raise site.invalid(contrasts, f"has no contrast for {name}={value}")
    table = dict(zip(levels, rows[:, levels.index(level)].tolist(), strict=True))
    failed = site.build.fault(f"{name!r} has a value that its contrast matrix lacks")
    contrast = site.build.once(
        ("contrast", column.slot, contrasts, level),
        lambda: site.build.lookup(column, table, "double", failed),
    )
    return site.feature_name(name, value), contrast


def _fixed_or_field(site: Site, name: str) -> Column | None:
    if (field := site.element.get(f"{name}Variable")) is not None:
        return site.numeric(site.feature(field, site.element))
    value = site.optional(site.element, f"{name}Value", "double")
    return None if value is None else site.build.constant(value)


def _with_offset(site: Site, score: Column) -> Column:
    offset = _fixed_or_field(site, "offset")
    return score if offset is None else site.build.apply(np.add, score, offset, slopes=[0, 1, 1])


def _linked(site: Site, score: Column) -> tuple[Column, Margin]:
    name = site.choice(site.element, "linkFunction", (*_OWN_LINKS, *links.INVERSE_LINKS))
    score = _with_offset(site, score)
    if name in links.INVERSE_LINKS:
        link, scale = links.INVERSE_LINKS[name]
    else:
        key = {"negbin": "distParameter", "oddspower": "linkParameter", "power": "linkParameter"}.get(name)
        parameter = site.number(site.element, key) if key else 0.0
        if name == "identity" or (name, parameter) == ("power", 1):
            return score, Margin([score], "value")
        link, scale = partial(_inverse_link, name, parameter), name
    return site.build.apply(link, score), Margin([score], scale)


def _inverse_link(name: str, parameter: float, scores: Floats) -> Floats:
    if name == "logc":
        return np.asarray(1 - np.exp(scores))
    if name == "negbin":
        return np.asarray(1 / (parameter * (np.exp(-scores) - 1)))
    if name == "oddspower":
        return 1 / (1 + (1 + parameter * scores) ** (-1 / parameter)) if parameter else links.logistic(scores)
    return np.asarray(scores ** (1 / parameter) if parameter else np.exp(scores))


def _cox(site: Site, score: Column) -> Result:
    """The cumulative hazard at each row's end time."""
    model, build = site.element, site.build
    tables = site.child(model, "BaseCumHazardTables")
    betas = {
        site.text(each, "parameterName"): site.number(each, "beta")
        for each in model.iterfind("ParamMatrix/PCell")
    }
    reference = sum(
        betas.get(site.text(each, "name"), 0) * site.number(each, "referencePoint", 0.0)
        for each in model.iterfind("ParameterList/Parameter")
    )
    time = site.numeric(site.feature(site.text(model, "endTimeVariable"), model))
    baseline = None
    for table in tables.findall("BaselineStratum") or [tables]:
        cells = sorted(
            (site.number(each, "time"), site.number(each, "cumHazard"))
            for each in table.iterfind("BaselineCell")
        )
        times, hazards = np.array([(-np.inf, 0.0), *cells]).T
        own = build.apply(_hazard, time, times=times, hazards=hazards, last=site.number(table, "maxTime"))
        if table is not tables:
            stratum = site.feature(site.text(model, "baselineStrataVariable"), model)
            own = build.where(site.is_level(stratum, site.text(table, "value")), own, baseline)
        baseline = own
    assert baseline is not None
    return Result(
        build.apply(np.multiply, baseline, build.apply(np.exp, build.rescale(score, 1, -reference)))
    )


def _hazard(time: Floats, *, times: Floats, hazards: Floats, last: float) -> Floats:
    return masked(
        np.where(time > last, np.nan, hazards[np.searchsorted(times, time, side="right") - 1]), time
    )
