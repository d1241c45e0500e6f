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
    build = context.build
    context.child(context.element, "RegressionTable")
    tables = context.element.findall("RegressionTable")
    methods = ("none", "softmax", "simplemax", *links.INVERSE_LINKS)
    method = context.choice(context.element, "normalizationMethod", methods, "none")
    if not context.target.is_classifier:
        if len(tables) > 1 or method == "simplemax":
            raise context.invalid(
                context.element, "predicts a number, but has the tables or method of a classifier"
            )
        score = build.pick(_scores(context, tables), 0)
        if method == "none":
            return Result(score._replace(type="float" if context.is_float32 else "double"))
        link, scale = links.INVERSE_LINKS["logit" if method == "softmax" else method]
        return Result(context.rounded(build.apply(link, score)), margin=Margin([score], scale))

    classes = [context.target.label(context.text(table, "targetCategory"), table) for table in tables]
    count = len(classes)
    if count < 2:
        raise context.invalid(context.element, "classifies, but has one RegressionTable")
    if method == "softmax":
        return links.by_softmax(
            context, classes, _scores(context, tables), reference=int(not children(tables[1]))
        )
    if method == "simplemax":
        return context.target.classified(classes, build.normalised(_scores(context, tables)))
    link, scale = links.INVERSE_LINKS.get(method, (np.asarray, "probability"))
    if count == 2:  # the second class gets the rest, whatever its table says
        score = build.pick(_scores(context, tables[:1]), 0)
        shares = build.apply(links.first_of_two, context.rounded(build.apply(link, score)), width=2)
        return context.target.classified(classes, shares, Margin([score], scale, classes[:1]))
    if context.target.optype == "ordinal":
        predictors = [_predictor(context, table) for table in tables[:-1]]
        scores = context.rounded(linear_predictors(context, predictors))
        return links.by_thresholds(context, classes, scores, method, is_parallel=are_parallel(predictors))
    if method == "none":
        return context.target.classified(
            classes, build.apply(links.with_remainder, _scores(context, tables[:-1]), width=count)
        )
    # Up to PMML 4.3 this meant one class against the rest, as Spark and Nyoka still write it.
    return context.target.classified(
        classes, build.normalised(build.apply(link, _scores(context, tables), width=count))
    )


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
        exponent = context.number(element, "exponent", 1.0)
        return product_feature(
            context, [power_feature(context, context.text(element, "name"), exponent, element)]
        )
    if element.tag == "CategoricalPredictor":
        return context.features.level(
            context.text(element, "name"), context.text(element, "value"), element, missing_is_other=True
        )
    if element.tag != "PredictorTerm":
        raise context.unsupported(element)
    context.child(element, "FieldRef")
    return product_feature(context, [named_input(context, each) for each in element.iterfind("FieldRef")])


def _power(values: Floats, *, exponent: float) -> Floats:
    return np.where(np.isnan(values), values, values**exponent)


def _product(*factors: Floats) -> Floats:
    return np.asarray(reduce(np.multiply, factors))
