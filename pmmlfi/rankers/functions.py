"""The rankers as functions of a Keras network and its rows. They import TensorFlow when they are called."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from pmmlfi.arrays import Floats
from pmmlfi.errors import DataError
from pmmlfi.importance.groups import grouped_inputs
from pmmlfi.importance.losses.fit import fit_of
from pmmlfi.importance.losses.metrics import choose_metric
from pmmlfi.importance.losses.names import MetricChoice
from pmmlfi.importance.pace import Pace
from pmmlfi.importance.ranking import Ranking
from pmmlfi.importance.shuffling.loop import shuffle_and_score
from pmmlfi.importance.shuffling.permutation import as_measurement
from pmmlfi.importance.shuffling.shuffles import draw_shuffles
from pmmlfi.networks.columns import Names
from pmmlfi.networks.examples import read_examples
from pmmlfi.networks.targets import read_truth
from pmmlfi.rankers.formulas import PaperScores, absolute_correlations, normalised
from pmmlfi.threads import blas_threads

if TYPE_CHECKING:
    from pmmlfi.networks.inputs import Network
    from pmmlfi.networks.sample import NetworkSample


def correlation(
    x: Any, y: Any = None, *, names: Names | None = None, sample_weight: Any = None
) -> pd.Series[float]:
    """Rank columns by the absolute Pearson correlation of each with y. The shares sum to 1."""
    examples = read_examples(x, y, names, sample_weight).with_target()
    truth, known = read_truth(examples.y, examples.columns.rows)
    columns = examples.columns.keeping(known)
    scores = absolute_correlations(columns.numbers(), truth, examples.weights_of(known))
    return _series(normalised(scores), columns.names, "correlation")


def weight(
    network: Network,
    x: Any = None,
    *,
    names: Names | None = None,
    sample_weight: Any = None,
    features: bool = False,
) -> pd.Series[float]:
    """Rank columns by the length of their weights in the first dense layer. The shares sum to 1.

    Alone, that is a ranking of units unless the columns share a scale. Given x, each length is multiplied
    by the standard deviation that the layer sees. A column of text has the sum of its levels or terms, which
    `features=True` ranks themselves.
    """
    from pmmlfi.networks.first_layer import weights_by_column
    from pmmlfi.networks.sample import NetworkSample

    if x is None:
        lengths, labels = weights_by_column(network, names, features=features)
        return _series(normalised(lengths), labels, "weight")
    examples = replace(read_examples(x, None, names, sample_weight), y=None)
    sample = NetworkSample.of(network, examples, features=features)
    return _series(PaperScores(sample, scaled=True).weight, sample.labels, "weight")


def perturbation(
    network: Network,
    x: Any,
    y: Any = None,
    seed: int = 0,
    *,
    repeats: int = 1,
    names: Names | None = None,
    sample_weight: Any = None,
    features: bool = False,
) -> pd.Series[float]:
    """Rank columns by the network's mean squared error with each one shuffled. No baseline is subtracted.

    Args:
        network: A Keras model.
        x: An array, a DataFrame, a sparse matrix, a dict of them by input, or a batched tf.data.Dataset.
        y: The targets, unless the Dataset holds them.
        seed: For the shuffles.
        repeats: How many shuffles to average.
        names: Of the columns: a list in their order, or a dict with a list for each input.
        sample_weight: A weight for each row.
        features: Rank the levels and terms that the network makes of text, instead of its columns.
    """
    sample = _sample(network, x, y, names, sample_weight, features)
    scores = PaperScores(sample, repeats, seed, pace=Pace(blas_threads()))
    return _series(scores.perturbation, sample.labels, "perturbation")


def hybrid(
    network: Network,
    x: Any,
    y: Any = None,
    seed: int = 0,
    *,
    repeats: int = 1,
    scaled: bool = False,
    names: Names | None = None,
    sample_weight: Any = None,
    features: bool = False,
) -> pd.Series[float]:
    """Rank columns by weight + perturbation·d + correlation·(1 − d), d being the spread of perturbation.

    With `scaled`, the weight term is `weight(network, x)`. The other arguments are `perturbation`'s.
    """
    sample = _sample(network, x, y, names, sample_weight, features)
    scores = PaperScores(sample, repeats, seed, scaled, Pace(blas_threads()))
    return _series(scores.hybrid, sample.labels, "hybrid")


def permutation(
    network: Network,
    x: Any,
    y: Any = None,
    seed: int = 0,
    *,
    repeats: int = 5,
    metric: MetricChoice | None = None,
    groups: Mapping[str, Sequence[str]] | None = None,
    names: Names | None = None,
    sample_weight: Any = None,
    features: bool = False,
) -> Ranking:
    """Permutation importance, as `pmmlfi.measure` gives it for the network's PMML: with intervals and a fit.

    `metric` and `groups` are `measure`'s, and the other arguments are `perturbation`'s.
    """
    if not isinstance(groups, Mapping | None):
        raise DataError(f"For a network, `groups=` must be a dict of lists of columns, not {groups!r}.")
    sample = _sample(network, x, y, names, sample_weight, features)
    if sample.scored.truth is None:
        raise DataError(
            f"{sample.label} has several targets. Use perturbation, or a keras.Model with one output."
        )
    members = grouped_inputs(sample.label, sample.fields_of, groups or {})
    loss = choose_metric(sample.scored, metric)
    donors = draw_shuffles(len(sample.scored), repeats, seed)[None]
    shuffled = shuffle_and_score(sample, members, loss, donors, seed, Pace(blas_threads()))
    details = {"network": network.name, "rows": len(sample.scored), "repeats": repeats, "seed": seed}
    measurement = as_measurement(sample, members, loss, shuffled).with_details(details)
    fields = list(dict.fromkeys(field for each in sample.fields_of.values() for field in each))
    measurement = replace(measurement, level="feature" if features else "field")
    return Ranking(
        "permutation", measurement, sample.label, fields, by_feature=features, fit=fit_of(sample.scored)
    )


def _sample(
    network: Network, x: Any, y: Any, names: Names | None, sample_weight: Any, features: bool
) -> NetworkSample:
    from pmmlfi.networks.sample import NetworkSample

    examples = read_examples(x, y, names, sample_weight).with_target()
    return NetworkSample.of(network, examples, features=features)


def _series(shares: Floats, labels: Any, method: str) -> pd.Series[float]:
    return pd.Series(shares, index=labels, name=method, dtype=float)
