"""NaiveBayesModel."""

from collections.abc import Sequence

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.models import links
from pmmlfi.scoring.result import Result
from pmmlfi.scoring.site import Site
from pmmlfi.scoring.transforms.expressions import derived
from pmmlfi.scoring.transforms.functions import special
from pmmlfi.scoring.values import positions_in


def compile_model(site: Site) -> Result:
    priors = _counts(site, site.child(site.element, "BayesOutput"))
    classes, threshold = list(priors), site.number(site.element, "threshold")
    inputs = site.element.findall("BayesInputs/BayesInput")
    if not (inputs and classes):
        raise site.invalid(site.element, "has no BayesInput or no class")
    likelihoods = [
        (_categorical if each.find("TargetValueStats") is None else _continuous)(
            site, each, classes, threshold
        )
        for each in inputs
    ]
    with np.errstate(divide="ignore"):
        log_priors = np.log(list(priors.values()))
    scores = site.build.apply(_log_posteriors, *likelihoods, width=len(classes), log_priors=log_priors)
    return site.classified(classes, site.build.apply(links.softmax, scores, width=len(classes)))


def _counts(site: Site, holder: Element) -> dict[float, float]:
    counts = holder.iterfind("TargetValueCounts/TargetValueCount")
    return {site.label(site.text(each, "value"), each): site.number(each, "count") for each in counts}


def _categorical(site: Site, element: Element, classes: Sequence[float], threshold: float) -> Column:
    column = site.feature(site.text(element, "fieldName"), element)
    if (binning := element.find("DerivedField")) is not None:
        column = derived(site, binning, site.feature)
    pairs = {
        value: _counts(site, each)
        for each in element.iterfind("PairCounts")
        if (value := site.build.symbols.parse(site.text(each, "value"), column.type)) is not None
    }
    keys = sorted(pairs)
    counts = np.array([[pairs[key].get(label, 0.0) for key in keys] for label in classes]).reshape(
        len(classes), -1
    )
    with np.errstate(all="ignore"):
        table = np.log(np.where(counts > 0, counts / counts.sum(axis=1, keepdims=True), threshold))
    # A value that the model never saw says as little as a missing one.
    table = np.column_stack([table, np.zeros(len(classes))])
    return site.build.apply(_from_table, column, width=len(classes), keys=np.array(keys), table=table)


def _continuous(site: Site, element: Element, classes: Sequence[float], threshold: float) -> Column:
    stats = element.iterfind("TargetValueStats/TargetValueStat")
    by_class = {
        site.label(site.text(each, "value"), each): site.first_child(each, "distribution") for each in stats
    }
    if not by_class.keys() >= set(classes):
        raise site.invalid(element, "lacks a distribution for one of the classes")
    for each in by_class.values():
        if each.tag not in ("GaussianDistribution", "PoissonDistribution"):
            raise site.unsupported(each)
    distributions = [by_class[label] for label in classes]
    means = np.array([[site.number(each, "mean")] for each in distributions])
    variances = np.array(
        [
            [site.number(each, "variance") if each.tag == "GaussianDistribution" else np.nan]
            for each in distributions
        ]
    )
    column = site.numeric(site.feature(site.text(element, "fieldName"), element))
    return site.build.apply(
        _densities, column, width=len(classes), means=means, variances=variances, threshold=threshold
    )


def _from_table(values: Floats, *, keys: Floats, table: Floats) -> Floats:
    return table[:, positions_in(values, keys)]


def _densities(values: Floats, *, means: Floats, variances: Floats, threshold: float) -> Floats:
    """Log densities, no lower than the threshold's. A class with no variance has a Poisson distribution."""
    logs = -((values - means) ** 2) / (2 * variances) - np.log(2 * np.pi * variances) / 2
    if np.isnan(variances).any():
        logs = np.where(
            np.isnan(variances), values * np.log(means) - means - special("gammaln", values + 1), logs
        )
    return np.where(np.isnan(values), 0.0, np.fmax(logs, np.log(threshold)))


def _log_posteriors(*likelihoods: Floats, log_priors: Floats) -> Floats:
    return np.asarray(sum(likelihoods, log_priors[:, None]))
