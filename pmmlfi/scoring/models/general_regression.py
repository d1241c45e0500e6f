"""GeneralRegressionModel."""

from functools import partial

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.models import links, regression
from pmmlfi.scoring.models.regression import Predictor, linear_predictors
from pmmlfi.scoring.result import Margin, Result
from pmmlfi.scoring.variants import as_offset

_LINEAR_TYPES = ("regression", "linearRegression", "generalLinear")
_TYPES = (*_LINEAR_TYPES, "generalizedLinear", "multinomialLogistic", "ordinalMultinomial", "CoxRegression")
_OWN_LINKS = ("identity", "log", "logc", "negbin", "oddspower", "power")


def compile_model(context: ModelContext) -> Result:
    kind = context.choice(context.element, "modelType", _TYPES)
    return _classify(context, kind) if context.target.is_classifier else _regress(context, kind)


def _regress(context: ModelContext, kind: str) -> Result:
    score = context.build.pick(linear_predictors(context, [_predictor(context, None)]), 0)
    if kind == "CoxRegression":
        return _cox(context, score)
    if kind != "generalizedLinear":
        return Result(score)
    value, margin = _linked(context, score)
    if (trials := _fixed_or_field(context, "trials")) is not None:
        slopes = None if trials.constant is None else [0, trials.constant, 0]
        value = context.build.apply(np.multiply, value, trials, slopes=slopes)
    return Result(value, margin=None if margin.scale == "value" else margin)


def _classify(context: ModelContext, kind: str) -> Result:
    """The reference class comes last."""
    model, build, target = context.element, context.build, context.target
    cells = model.iterfind("ParamMatrix/PCell[@targetCategory]")
    stated = [target.label_in(cell, "targetCategory") for cell in cells]
    reference = context.optional(model, "targetReferenceCategory", target.type)
    classes = target.classes([*stated, reference])
    if len(classes) < 2:
        raise context.invalid(model, "classifies, but names fewer than two classes")
    if reference is None:
        reference = ([each for each in classes if each not in stated] or classes)[-1]
    classes = [*(each for each in classes if each != reference), reference]
    predictors = [_predictor(context, each) for each in classes[:-1]]
    if kind == "multinomialLogistic":
        predictors.append(_predictor(context, reference) if reference in stated else Predictor([], 0.0))
        return links.by_softmax(context, classes, linear_predictors(context, predictors), reference=1)
    scores = linear_predictors(context, predictors)
    if kind == "ordinalMultinomial":
        link = context.choice(model, "cumulativeLink", links.INVERSE_LINKS)
        shifted = [_with_offset(context, build.pick(scores, at)) for at in range(len(predictors))]
        is_parallel = regression.are_parallel(predictors)
        return links.by_thresholds(context, classes, build.stack(shifted), link, is_parallel=is_parallel)
    if kind != "generalizedLinear" or len(classes) > 2:
        raise context.unsupported(model, f" of type {kind} with {len(classes)} classes")
    share, margin = _linked(context, build.pick(scores, 0))
    margin = Margin(margin.columns, margin.scale, classes[:1])
    return target.classified(classes, build.apply(links.first_of_two, share, width=2), margin)


def _predictor(context: ModelContext, label: float | None) -> Predictor:
    """The linear predictor of a class, or with None that of a number."""
    model = context.element
    cells_of: dict[tuple[str, float | None], list[Element]] = {}
    for cell in model.iterfind("PPMatrix/PPCell"):
        cells_of.setdefault((context.text(cell, "parameterName"), _class_of(context, cell)), []).append(cell)
    factors = {context.text(each, "name"): each for each in model.iterfind("FactorList/Predictor")}
    terms, intercept = [], 0.0
    for coefficient in model.iterfind("ParamMatrix/PCell"):
        if _class_of(context, coefficient) not in (None, label):
            continue
        name, beta = context.text(coefficient, "parameterName"), context.number(coefficient, "beta")
        # A class's own cells for a parameter replace those that all classes share.
        if cells := cells_of.get((name, label)) or cells_of.get((name, None)):
            product = regression.product_feature(context, [_factor(context, each, factors) for each in cells])
            terms.append((product, beta))
        else:
            intercept += beta
    return Predictor(terms, intercept)


def _class_of(context: ModelContext, cell: Element) -> float | None:
    """The class that a cell is for. None if it is for all, or if the model predicts a number."""
    if not context.target.is_classifier:
        return None
    return context.optional(cell, "targetCategory", context.target.type)


def _factor(context: ModelContext, cell: Element, factors: dict[str, Element]) -> tuple[str, Column]:
    name, value = context.text(cell, "predictorName"), context.text(cell, "value")
    if name not in factors:
        return regression.power_feature(context, name, context.to_number(value, cell), cell)
    column, contrasts = context.column(name, cell), factors[name].find("Matrix")
    if contrasts is None:
        return context.features.name(name, value), context.is_level(column, value, cell)
    texts = [context.text(each, "value") for each in factors[name].iterfind("Categories/Category")]
    declared = column.domain.valid if column.domain else ()
    levels = [context.literal(text, column.type, cell) for text in texts] or declared
    level = context.literal(value, column.type, cell)
    rows = context.matrix(contrasts)
    if level not in levels or len(rows) != len(levels) or levels.index(level) >= rows.shape[1]:
        raise context.invalid(contrasts, f"has no contrast for {name}={value}")
    table = dict(zip(levels, rows[:, levels.index(level)].tolist(), strict=True))
    failed = context.build.fault(f"{name!r} has a value that its contrast matrix lacks")
    key = ("contrast", column.slot, contrasts, level)
    contrast = context.build.once(key, lambda: context.build.lookup(column, table, "double", failed))
    return context.features.name(name, value), contrast


def _fixed_or_field(context: ModelContext, name: str) -> Column | None:
    if (field := context.element.get(f"{name}Variable")) is not None:
        column = context.build.numeric(context.features.field(field, context.element))
        return context.build.apply(as_offset, column, slopes=[0, 1])
    value = context.optional(context.element, f"{name}Value", "double")
    return None if value is None else context.build.constant(value)


def _with_offset(context: ModelContext, score: Column) -> Column:
    offset = _fixed_or_field(context, "offset")
    return score if offset is None else context.build.apply(np.add, score, offset, slopes=[0, 1, 1])


def _linked(context: ModelContext, score: Column) -> tuple[Column, Margin]:
    name = context.choice(context.element, "linkFunction", (*_OWN_LINKS, *links.INVERSE_LINKS))
    score = _with_offset(context, score)
    if name in links.INVERSE_LINKS:
        link, scale = links.INVERSE_LINKS[name]
    else:
        key = {"negbin": "distParameter", "oddspower": "linkParameter", "power": "linkParameter"}.get(name)
        parameter = context.number(context.element, key) if key else 0.0
        if name == "identity" or (name, parameter) == ("power", 1):
            return score, Margin([score], "value")
        link, scale = partial(_inverse_link, name, parameter), name
    return context.build.apply(link, score), Margin([score], scale)


def _inverse_link(name: str, parameter: float, scores: Floats) -> Floats:
    if name == "logc":
        return np.asarray(1 - np.exp(scores))
    if name == "negbin":
        return np.asarray(1 / (parameter * (np.exp(-scores) - 1)))
    if name == "oddspower":
        return 1 / (1 + (1 + parameter * scores) ** (-1 / parameter)) if parameter else links.logistic(scores)
    return np.asarray(scores ** (1 / parameter) if parameter else np.exp(scores))


def _cox(context: ModelContext, score: Column) -> Result:
    """The cumulative hazard at each row's end time."""
    model, build = context.element, context.build
    tables = context.child(model, "BaseCumHazardTables")
    betas = {
        context.text(each, "parameterName"): context.number(each, "beta")
        for each in model.iterfind("ParamMatrix/PCell")
    }
    reference = sum(
        betas.get(context.text(each, "name"), 0) * context.number(each, "referencePoint", 0.0)
        for each in model.iterfind("ParameterList/Parameter")
    )
    time = context.build.numeric(context.features.field(context.text(model, "endTimeVariable"), model))
    baseline = None
    for table in tables.findall("BaselineStratum") or [tables]:
        cells = sorted(
            (context.number(each, "time"), context.number(each, "cumHazard"))
            for each in table.iterfind("BaselineCell")
        )
        times, hazards = np.array([(-np.inf, 0.0), *cells]).T
        own = build.apply(_hazard, time, times=times, hazards=hazards, last=context.number(table, "maxTime"))
        if table is not tables:
            stratum = context.features.field(context.text(model, "baselineStrataVariable"), model)
            own = build.where(context.is_level(stratum, context.text(table, "value"), table), own, baseline)
        baseline = own
    assert baseline is not None
    relative = build.rescale(score, 1, -reference)
    hazard = build.apply(np.multiply, baseline, build.apply(np.exp, relative))
    return Result(hazard, margin=Margin([relative], "log hazard ratio"))


def _hazard(time: Floats, *, times: Floats, hazards: Floats, last: float) -> Floats:
    hazard = hazards[np.searchsorted(times, time, side="right") - 1]
    return np.where(time <= last, hazard, np.nan)
