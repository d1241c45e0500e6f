"""Finding the scores that a classifying network turns into probabilities."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pmmlfi.scoring.models.layers import Activation, Dense, Network


class Logits(NamedTuple):
    network: Network  # it gives a score for each output, or one score for two outputs
    scale: str = "log-odds"
    favoured: int | None = None  # the output that a single score speaks for


def logits_of(network: Network) -> Logits | None:
    """None unless the network ends in a softmax, or in one logistic neuron that feeds two outputs."""
    last = network.outputs[0][0]
    layer, neurons = network.layers[last], [neuron for at, neuron in network.outputs if at == last]
    if not isinstance(layer, Dense) or sorted(neurons) != list(range(len(layer.biases))):
        return None
    if len(neurons) != len(network.outputs):
        return None
    if layer.activation.normalisation == "softmax":
        return Logits(_ending_at(network, last, layer.activation._replace(normalisation="none"), neurons))
    reads_one_layer = not layer.entering and len(layer.weights) == 1
    if len(neurons) != 2 or not reads_one_layer or layer.activation.normalisation != "none":
        return None
    ((source, weights),) = layer.weights.items()
    deciding = network.layers[source]
    is_logistic = deciding.activation.function == "logistic" and deciding.activation.normalisation == "none"
    if not (is_logistic and isinstance(deciding, Dense) and len(deciding.biases) == 1):
        return None
    # One output is the neuron's value, and the other 1 minus it. R's pmml rounds both to 0 or 1.
    slopes = weights[neurons, 0]
    is_pair = sorted(slopes) == [-1, 1] and np.array_equal(layer.biases[neurons], slopes < 0)
    scale = {"identity": "log-odds", "threshold": "decision value"}.get(layer.activation.function)
    if not (is_pair and scale):
        return None
    sums = _ending_at(network, source, deciding.activation._replace(function="identity"), [0])
    return Logits(sums, scale, int(slopes.argmax()))


def _ending_at(network: Network, last: int, activation: Activation, neurons: list[int]) -> Network:
    layers = [*network.layers[:last], network.layers[last]._replace(activation=activation)]
    return replace(network, layers=layers, outputs=[(last, neuron) for neuron in neurons])
