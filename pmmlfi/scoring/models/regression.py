"""RegressionModel."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element, children
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.models import links
from pmmlfi.scoring.result import Margin, Result
from pmmlfi.scoring.transforms.expressions import named_input


class Predictor(NamedTuple):
    """A linear predictor: columns with their coefficients, and an intercept."""

    terms: Sequence[tuple[Column, float]]
    intercept: float


def compile_model(context: ModelContext) -> Result:
    tables = context.one_or_more(context.element, "RegressionTable")
    methods = ("none", "softmax", "simplemax", *links.INVERSE_LINKS)
    method = context.choice(context.element, "normalizationMethod", methods, "none")
    return (_classify if context.target.is_classifier else _regress)(context, tables, method)


def _regress(context: ModelContext, tables: Sequence[Element], method: str) -> Result:
    if len(tables) > 1 or method == "simplemax":
        cause = "predicts a number, but has the tables or method of a classifier"
        raise context.invalid(context.element, cause)
    score = context.build.pick(_scores(context, tables), 0)
    if method == "none":
        return Result(score._replace(type="float" if context.is_float32 else "double"))
    link, scale = links.INVERSE_LINKS["logit" if method == "softmax" else method]
    return Result(context.rounded(context.build.apply(link, score)), margin=Margin([score], scale))


def _classify(context: ModelContext, tables: Sequence[Element], method: str) -> Result:
    build, target, count = context.build, context.target, len(tables)
    classes = [target.label_in(table, "targetCategory") for table in tables]
    if count < 2:
        raise context.invalid(context.element, "classifies, but has one RegressionTable")
    if method == "softmax":
        reference = 0 if children(tables[1]) else 1
        return links.by_softmax(context, classes, _scores(context, tables), reference)
    if method == "simplemax":
        return target.classified(classes, build.normalised(_scores(context, tables)))
    link, scale = links.INVERSE_LINKS.get(method, (np.asarray, "probability"))
    if count == 2:  # the second class gets the rest, whatever its table says
        score = build.pick(_scores(context, tables[:1]), 0)
        shares = build.apply(links.first_of_two, context.rounded(build.apply(link, score)), width=2)
        return target.classified(classes, shares, Margin([score], scale, classes[:1]))
    if target.optype == "ordinal":
        predictors = [_predictor(context, table) for table in tables[:-1]]
        scores = context.rounded(linear_predictors(context, predictors))
        return links.by_thresholds(context, classes, scores, method, is_parallel=are_parallel(predictors))
    if method == "none":
        shares = build.apply(links.with_remainder, _scores(context, tables[:-1]), width=count)
    else:  # Up to PMML 4.3 this meant one class against the rest, as Spark and Nyoka still write it.
        shares = build.normalised(build.apply(link, _scores(context, tables), width=count))
    return target.classified(classes, shares)


def power_feature(context: ModelContext, name: str, exponent: float, element: Element) -> tuple[str, Column]:
    """A field's power, and its name as a feature."""
    column, name_there = context.build.numeric(context.column(name, element)), context.features.name(name)
    if exponent == 1:
        return name_there, column
    power = context.build.once(
        ("power", column.slot, exponent), lambda: context.build.apply(_power, column, exponent=exponent)
    )
    return f"{name_there}^{exponent:g}", power


def product_feature(context: ModelContext, factors: Sequence[tuple[str, Column]]) -> Column:
    names, columns = zip(*factors, strict=True)
    product = columns[0]
    if len(columns) > 1:
        key = ("product", *(column.slot for column in columns))
        product = context.build.once(key, lambda: context.build.apply(_product, *columns))
    return context.features.add(":".join(names), product)


def linear_predictors(context: ModelContext, predictors: Sequence[Predictor]) -> Column:
    """[predictors, rows]."""
    columns = {column.slot: column for each in predictors for column, _ in each.terms}
    position = {slot: at for at, slot in enumerate(columns)}
    weights = np.zeros((len(predictors), len(columns)))
    for row, each in zip(weights, predictors, strict=True):
        for column, coefficient in each.terms:
            row[position[column.slot]] += coefficient
    intercepts = np.array([each.intercept for each in predictors], dtype=float)
    return context.build.linear(list(columns.values()), weights, intercepts)


def are_parallel(predictors: Sequence[Predictor]) -> bool:
    """Whether they differ by their intercepts alone."""
    return len({frozenset((column.slot, slope) for column, slope in each.terms) for each in predictors}) == 1


def _scores(context: ModelContext, tables: Sequence[Element]) -> Column:
    return context.rounded(linear_predictors(context, [_predictor(context, table) for table in tables]))


def _predictor(context: ModelContext, table: Element) -> Predictor:
    terms = [(_term(context, each), context.number(each, "coefficient")) for each in children(table)]
    return Predictor(terms, context.number(table, "intercept"))


def _term(context: ModelContext, element: Element) -> Column:
    if element.tag == "NumericPredictor":
        name, exponent = context.text(element, "name"), context.number(element, "exponent", 1.0)
        return context.features.add(*power_feature(context, name, exponent, element))
    if element.tag == "CategoricalPredictor":
        name, value = context.text(element, "name"), context.text(element, "value")
        return context.features.level(name, value, element, missing_is_other=True)
    if element.tag != "PredictorTerm":
        raise context.unsupported(element)
    factors = context.one_or_more(element, "FieldRef")
    return product_feature(context, [named_input(context, each) for each in factors])


def _power(values: Floats, *, exponent: float) -> Floats:
    return np.where(np.isnan(values), values, values**exponent)


def _product(*factors: Floats) -> Floats:
    return np.asarray(reduce(np.multiply, factors))
