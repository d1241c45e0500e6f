"""RegressionModel."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element, children
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.models import links
from pmmlfi.scoring.result import Margin, Result
from pmmlfi.scoring.site import Site


def compile_model(site: Site) -> Result:
    build = site.build
    site.child(site.element, "RegressionTable")
    tables = site.element.findall("RegressionTable")
    methods = ("none", "softmax", "simplemax", *links.INVERSE_LINKS)
    method = site.choice(site.element, "normalizationMethod", methods, "none")
    if not site.is_classifier:
        if len(tables) > 1 or method == "simplemax":
            raise site.invalid(
                site.element, "predicts a number, but has the tables or method of a classifier"
            )
        score = build.pick(_scores(site, tables), 0)
        if method == "none":
            return Result(score._replace(type="float" if site.is_float32 else "double"))
        link, scale = links.INVERSE_LINKS["logit" if method == "softmax" else method]
        return Result(site.rounded(build.apply(link, score)), margin=Margin([score], scale))

    classes = [site.label(site.text(table, "targetCategory"), table) for table in tables]
    count = len(classes)
    if count < 2:
        raise site.invalid(site.element, "classifies, but has one RegressionTable")
    if method == "softmax":
        return links.by_softmax(site, classes, _scores(site, tables), reference=int(not children(tables[1])))
    if method == "simplemax":
        return site.classified(classes, build.normalised(_scores(site, tables)))
    link, scale = links.INVERSE_LINKS.get(method, (np.asarray, "probability"))
    if count == 2:  # the second class gets the rest, whatever its table says
        score = build.pick(_scores(site, tables[:1]), 0)
        shares = build.apply(links.first_of_two, site.rounded(build.apply(link, score)), width=2)
        return site.classified(classes, shares, Margin([score], scale, classes[:1]))
    target = site.target and site.target.element
    if target is not None and target.get("optype") == "ordinal":
        cumulative = build.apply(link, _scores(site, tables[:-1]), width=count - 1)
        return site.classified(classes, build.apply(links.between_thresholds, cumulative, width=count))
    if method == "none":
        return site.classified(
            classes, build.apply(links.with_remainder, _scores(site, tables[:-1]), width=count)
        )
    # Up to PMML 4.3 this meant one class against the rest, as Spark and Nyoka still write it.
    return site.classified(classes, build.normalised(build.apply(link, _scores(site, tables), width=count)))


def power_feature(site: Site, name: str, exponent: float, element: Element) -> tuple[str, Column]:
    """A field's power, and its name as a feature."""
    column, name_there = site.numeric(site.column(name, element)), site.feature_name(name)
    if exponent == 1:
        return name_there, column
    power = site.build.once(
        ("power", column.slot, exponent), lambda: site.build.apply(_power, column, exponent=exponent)
    )
    return f"{name_there}^{exponent:g}", power


def product_feature(site: Site, factors: Sequence[tuple[str, Column]]) -> Column:
    names, columns = zip(*factors, strict=True)
    product = columns[0]
    if len(columns) > 1:
        key = ("product", *(column.slot for column in columns))
        product = site.build.once(key, lambda: site.build.apply(_product, *columns))
    return site.compiler.feature(":".join(names), product)


def weighted_terms(
    site: Site, terms: Sequence[Sequence[tuple[Column, float]]], intercepts: Sequence[float]
) -> Column:
    """[outputs, rows], from each output's columns and their coefficients."""
    columns = {column.slot: column for each in terms for column, _ in each}
    position = {slot: at for at, slot in enumerate(columns)}
    weights = np.zeros((len(terms), len(columns)))
    for output, each in enumerate(terms):
        for column, coefficient in each:
            weights[output, position[column.slot]] += coefficient
    return site.build.linear(list(columns.values()), weights, np.array(intercepts, dtype=float))


def _scores(site: Site, tables: Sequence[Element]) -> Column:
    terms = [
        [(_term(site, each), site.number(each, "coefficient")) for each in children(table)]
        for table in tables
    ]
    return site.rounded(weighted_terms(site, terms, [site.number(table, "intercept") for table in tables]))


def _term(site: Site, element: Element) -> Column:
    if element.tag == "NumericPredictor":
        exponent = site.number(element, "exponent", 1.0)
        return product_feature(site, [power_feature(site, site.text(element, "name"), exponent, element)])
    if element.tag == "CategoricalPredictor":
        return site.level_feature(
            site.text(element, "name"), site.text(element, "value"), element, missing_is_other=True
        )
    if element.tag != "PredictorTerm":
        raise site.unsupported(element)
    site.child(element, "FieldRef")
    return product_feature(site, [site.input(each) for each in element.iterfind("FieldRef")])


def _power(values: Floats, *, exponent: float) -> Floats:
    return np.where(np.isnan(values), values, values**exponent)


def _product(*factors: Floats) -> Floats:
    return np.asarray(reduce(np.multiply, factors))
