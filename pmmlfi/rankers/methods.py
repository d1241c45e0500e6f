"""The slides' four rankers. Each returns shares in column order that sum to 1.

Those that take a network import TensorFlow when they are called.
"""

from typing import TYPE_CHECKING, Any

import pandas as pd

from pmmlfi.arrays import Floats
from pmmlfi.rankers.columns import read_columns
from pmmlfi.rankers.formulas import absolute_correlations, hybrid_scores, normalised
from pmmlfi.rankers.targets import read_truth

if TYPE_CHECKING:
    from pmmlfi.rankers.inputs import Network


def correlation(x: Any, y: Any) -> "pd.Series[float]":
    """Rank columns by the absolute Pearson correlation of each with y."""
    columns = read_columns(x)
    truth, known = read_truth(y, columns.rows)
    scores = absolute_correlations(columns.keeping(known).numbers(), truth)
    return shares(scores, columns.names, "correlation")


def weight(network: "Network", x: Any = None) -> "pd.Series[float]":
    """Rank columns by the length of their weights in the first dense layer.

    Alone, that is a ranking of units unless the columns share a scale. Given x, each length is multiplied
    by the standard deviation that the layer sees in the column.
    """
    from pmmlfi.rankers.first_layer import first_layer_norms
    from pmmlfi.rankers.inputs import check_network, input_names

    check_network(network)
    columns = None if x is None else read_columns(x)
    norms = first_layer_norms(network, columns, scaled=x is not None)
    names = columns.names if columns else pd.Index(input_names(network) or range(len(norms)))
    return shares(norms, names, "weight")


def perturbation(
    network: "Network", x: Any, y: Any, seed: int = 0, *, repeats: int = 1
) -> "pd.Series[float]":
    """Rank columns by the network's mean squared error with each one shuffled. No baseline is subtracted."""
    from pmmlfi.rankers.shuffling import Shuffler

    shuffler = Shuffler(network, x, y)
    return shares(shuffler.measure(repeats, seed).totals, shuffler.columns.names, "perturbation")


def hybrid(
    network: "Network", x: Any, y: Any, seed: int = 0, *, repeats: int = 1, scaled: bool = False
) -> "pd.Series[float]":
    """Rank columns by weight + perturbation·d + correlation·(1 − d), d being the spread of perturbation.

    With `scaled`, the weight term is `weight(network, x)`.
    """
    from pmmlfi.rankers.first_layer import first_layer_norms
    from pmmlfi.rankers.shuffling import Shuffler

    shuffler = Shuffler(network, x, y)
    w = first_layer_norms(network, shuffler.columns, scaled)
    p = shuffler.measure(repeats, seed).totals
    s = absolute_correlations(shuffler.columns.numbers(), shuffler.truth)
    return shares(hybrid_scores(w, p, s), shuffler.columns.names, "hybrid")


def shares(scores: Floats, names: pd.Index, method: str) -> "pd.Series[float]":
    return pd.Series(normalised(scores), index=names, name=method, dtype=float)
