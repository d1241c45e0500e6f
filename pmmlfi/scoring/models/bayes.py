"""NaiveBayesModel."""

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.models import links
from pmmlfi.scoring.result import Result
from pmmlfi.scoring.transforms.expressions import derived
from pmmlfi.scoring.transforms.functions import special
from pmmlfi.scoring.values import positions_in


def compile_model(context: ModelContext) -> Result:
    priors = _counts(context, context.child(context.element, "BayesOutput"))
    classes, threshold = list(priors), context.number(context.element, "threshold")
    inputs = context.element.findall("BayesInputs/BayesInput")
    if not (inputs and classes):
        raise context.invalid(context.element, "has no BayesInput or no class")
    likelihoods = []
    for each in inputs:
        read = _categorical if each.find("TargetValueStats") is None else _continuous
        likelihoods.append(read(context, each, classes, threshold))
    with np.errstate(divide="ignore"):
        log_priors = np.log(list(priors.values()))
    scores = context.build.apply(_log_posteriors, *likelihoods, width=len(classes), log_priors=log_priors)
    return context.target.classified(classes, context.build.apply(links.softmax, scores, width=len(classes)))


def _counts(context: ModelContext, holder: Element) -> dict[float, float]:
    counts = holder.iterfind("TargetValueCounts/TargetValueCount")
    return {context.target.label_in(each): context.number(each, "count") for each in counts}


def _categorical(context: ModelContext, element: Element, classes: list[float], threshold: float) -> Column:
    column = context.features.field(context.text(element, "fieldName"), element)
    if (binning := element.find("DerivedField")) is not None:
        column = derived(context, binning, context.features.field)
    pairs = {
        value: _counts(context, each)
        for each in element.iterfind("PairCounts")
        if (value := context.category(context.text(each, "value"), column.type, each)) is not None
    }
    keys = sorted(pairs)
    counts = np.array([[pairs[key].get(label, 0.0) for key in keys] for label in classes])
    with np.errstate(all="ignore"):
        table = np.log(np.where(counts > 0, counts / counts.sum(axis=1, keepdims=True), threshold))
    # A value that the model never saw says as little as a missing one.
    table = np.column_stack([table, np.zeros(len(classes))])
    return context.build.apply(_from_table, column, width=len(classes), keys=np.array(keys), table=table)


def _continuous(context: ModelContext, element: Element, classes: list[float], threshold: float) -> Column:
    stats = element.iterfind("TargetValueStats/TargetValueStat")
    by_class = {context.target.label_in(each): context.first_child(each, "distribution") for each in stats}
    if not by_class.keys() >= set(classes):
        raise context.invalid(element, "lacks a distribution for one of the classes")
    distributions = [by_class[label] for label in classes]
    variances = np.array([[_variance(context, each)] for each in distributions])
    means = np.array([[context.number(each, "mean")] for each in distributions])
    column = context.build.numeric(context.features.field(context.text(element, "fieldName"), element))
    return context.build.apply(
        _densities, column, width=len(classes), means=means, variances=variances, threshold=threshold
    )


def _variance(context: ModelContext, distribution: Element) -> float:
    """NaN for a Poisson distribution."""
    if distribution.tag not in ("GaussianDistribution", "PoissonDistribution"):
        raise context.unsupported(distribution)
    return context.number(distribution, "variance") if distribution.tag == "GaussianDistribution" else np.nan


def _from_table(values: Floats, *, keys: Floats, table: Floats) -> Floats:
    return table[:, positions_in(values, keys)]


def _densities(values: Floats, *, means: Floats, variances: Floats, threshold: float) -> Floats:
    """Log densities, no lower than the threshold's. A class with no variance has a Poisson distribution."""
    logs = -((values - means) ** 2) / (2 * variances) - np.log(2 * np.pi * variances) / 2
    if np.isnan(variances).any():
        poisson = values * np.log(means) - means - special("gammaln", values + 1)
        logs = np.where(np.isnan(variances), poisson, logs)
    return np.where(np.isnan(values), 0.0, np.fmax(logs, np.log(threshold)))


def _log_posteriors(*likelihoods: Floats, log_priors: Floats) -> Floats:
    return np.asarray(sum(likelihoods, log_priors[:, None]))
