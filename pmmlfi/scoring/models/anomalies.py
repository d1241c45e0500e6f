"""AnomalyDetectionModel: a score that is made from the prediction of the model inside it."""

import math

import numpy as np

from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.result import Margin, Result

_ALGORITHMS = ("iforest", "ocsvm", "clusterMeanDist", "other")
# As the specification rounds it.
_EULER = 0.57721566


def compile_model(context: ModelContext) -> Result:
    algorithm = context.choice(context.element, "algorithmType", _ALGORITHMS)
    if not context.scope.members:
        raise context.invalid(context.element, "holds no model")
    inner = context.compiler.result(context.scope.members[0])
    if algorithm == "iforest":
        return _by_path_length(context, inner)
    if algorithm == "clusterMeanDist":
        return _by_cluster_distance(context, inner)
    return inner


def _by_path_length(context: ModelContext, forest: Result) -> Result:
    """2 ** -(a row's mean path length, over that of any row in a tree of the training sample)."""
    size = context.number(context.element, "sampleDataSize")
    if not size >= 2:
        raise context.invalid(context.element, "has a sampleDataSize below 2")
    usual_length = 2 * (math.log(size - 1) + _EULER) - 2 * (size - 1) / size
    exponent = context.build.rescale(context.build.numeric(forest.value), -1 / usual_length)
    margin = Margin([exponent], "log2 of the anomaly score")
    return Result(context.build.apply(np.exp2, exponent), margin=margin)


def _by_cluster_distance(context: ModelContext, clustering: Result) -> Result:
    """The distance to the nearest cluster, over the mean distance of that cluster's own rows."""
    if "affinity" not in clustering.ranked or not clustering.classes:
        raise context.invalid(context.element, "of type clusterMeanDist holds no ClusteringModel")
    means = context.numbers(context.child(context.element, "MeanClusterDistances"), len(clustering.classes))
    by_cluster = dict(zip(clustering.classes, means.tolist(), strict=True))
    mean = context.build.lookup(clustering.value, by_cluster, "double")
    return Result(context.build.apply(np.divide, clustering.ranked["affinity"][0], mean))
