"""What a Keras model's outputs are called, and what its losses say that they mean."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pmmlfi.arrays import Floats
from pmmlfi.errors import DataError, listing
from pmmlfi.networks.backend import keras
from pmmlfi.networks.inputs import Network

# What makes probabilities of a network's outputs, if they are not so already.
LINKS = {
    "sigmoid": special.expit,
    "softmax": lambda logits: special.softmax(logits, axis=1),
    "clip": lambda estimates: np.clip(estimates, 0, 1),
}
# The losses of numbers, by the names and abbreviations that Keras takes for them.
DISTANCES = re.compile(r"mean(squared|absolute)\w*error|mse|mae|msle|mape|huber|logcosh|poisson")


def in_output_order(network: Network, per_output: Any) -> Any:
    """Targets or losses that are keyed by output name, as a list in the order of the outputs."""
    if not isinstance(per_output, Mapping | pd.DataFrame):
        return per_output
    names = output_names(network)
    if names and all(name in per_output for name in names):
        return [per_output[name] for name in names]
    if isinstance(per_output, pd.DataFrame):
        return per_output
    if len(names) > 1:
        raise DataError(f"The network's outputs are {listing(names)}, not {listing(per_output)}.")
    # Keras orders a subclassed model's dict of outputs by key.
    return [per_output[name] for name in sorted(per_output)]


def probability_link(network: Network, widths: list[int]) -> Callable[[Floats], Floats]:
    """A function that turns the outputs compiled with `from_logits` into probabilities, in place.

    The squared error between a logit and a 0 or 1 would count a confident right answer as a miss.
    """
    ends, links = np.cumsum(widths), logit_links(network, widths)

    def link(outputs: Floats) -> Floats:
        for end, width, name in zip(ends, widths, links, strict=True):
            if name:
                outputs[:, end - width : end] = LINKS[name](outputs[:, end - width : end])
        return outputs

    return link


def logit_links(network: Network, widths: list[int]) -> list[str]:
    """For each output, `sigmoid` or `softmax` if it is compiled with `from_logits`; else empty."""
    links = []
    for width, loss in zip(widths, _losses(network, len(widths)), strict=True):
        # Some losses keep the setting only in their config.
        if not isinstance(loss, keras.Loss) or not loss.get_config().get("from_logits"):
            links.append("")
        else:
            links.append("sigmoid" if width == 1 or type(loss).__name__.startswith("Binary") else "softmax")
    return links


def gives_classes(network: Network) -> bool:
    """Whether its one output has several units, or is a probability that is not fitted as a number."""
    tensors = getattr(network, "outputs", None) or []
    if len(tensors) != 1:
        return False
    is_probability = getattr(network.layers[-1], "activation", None) is keras.activations.sigmoid
    is_probability = is_probability or bool(logit_links(network, [1])[0])
    return bool(tensors[0].shape[-1] != 1 or (is_probability and not is_fitted_by_distance(network)))


def is_fitted_by_distance(network: Network) -> bool:
    """Whether it is compiled with squared error or the like, and so predicts in the target's units."""
    (loss,) = _losses(network, 1)
    name = loss if isinstance(loss, str) else getattr(loss, "__name__", type(loss).__name__)
    return bool(DISTANCES.fullmatch(name.replace("_", "").lower()))


def _losses(network: Network, outputs: int) -> list[Any]:
    losses = getattr(network, "loss", None)
    if isinstance(losses, Mapping) and (names := output_names(network)):
        losses = [losses.get(name) for name in names]
    return list((keras.tree.flatten(losses) or [None]) * outputs)[:outputs]


def output_names(network: Network) -> list[str]:
    if not getattr(network, "output_names", None):
        return []
    if isinstance(network.output, dict):
        keys = {id(tensor): key for key, tensor in network.output.items()}
        return [keys.get(id(tensor), "") for tensor in network.outputs]
    return list(network.output_names)
