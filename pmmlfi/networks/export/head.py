"""What a network's outputs predict: numbers, or the probabilities of classes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.errors import DataError, UnsupportedError, listing
from pmmlfi.networks.export import activations
from pmmlfi.networks.export.circuit import Circuit, Signal
from pmmlfi.networks.inputs import Network
from pmmlfi.networks.outputs import LINKS, is_fitted_by_distance, logit_links, output_names

PROBABILITIES = ("sigmoid", "hard_sigmoid", "sparse_sigmoid", "softmax")


@dataclass(frozen=True)
class Head:
    """A classifier has one target and its classes. A regression has a target for each output unit."""

    targets: list[str]
    classes: list[str]
    class_type: str
    link: str

    def attach(self, circuit: Circuit, outputs: Signal) -> Signal:
        """The last layer of neurons: one for each class or target."""
        if self.link == "clip":
            outputs = activations.clipped(circuit, outputs, 0, 1)
        elif self.link:
            outputs = activations.activate(circuit, self.link, outputs)
        if self.classes and len(outputs) == 1:
            return circuit.neurons("identity", Signal.side_by_side([-outputs + 1, outputs]))
        last = circuit.last_layer_if(outputs)
        if self.classes and not (last and last.normalisation):
            return circuit.neurons("identity", outputs, "simplemax")
        return outputs if last else circuit.neurons("identity", outputs)

    def predictions(self, outputs: Floats) -> dict[str, Floats]:
        """What the file must give for the network's outputs, by field. A lone unit is the second class."""
        values = LINKS[self.link](outputs) if self.link else outputs
        if not self.classes:
            return dict(zip(self.targets, values.T, strict=True))
        if values.shape[1] > 1:
            values = values / values.sum(axis=1, keepdims=True)
        return dict(zip(self.probability_fields[-values.shape[1] :], values.T, strict=True))

    @property
    def probability_fields(self) -> list[str]:
        return [f"probability({label})" for label in self.classes]


def read_head(
    network: Network, activation: str, target: str | Sequence[str], classes: Iterable[object] | None
) -> Head:
    """With `classes=None`, a network is a classifier if it ends in a softmax, a lone sigmoid, or logits."""
    widths = [prod(tensor.shape[1:]) for tensor in network.outputs]
    units, links = sum(widths), set(logit_links(network, widths))
    if len(links) > 1:
        raise UnsupportedError(f"Only some outputs of the network {network.name!r} are logits.")
    link = "" if activation in PROBABILITIES and len(widths) == 1 else links.pop()
    ending, is_by_distance = link or activation, is_fitted_by_distance(network)
    if classes is None:
        is_classifier = ending == "softmax" or (ending == "sigmoid" and units == 1 and not is_by_distance)
        classes = range(max(units, 2)) if is_classifier else ()
    labels, class_type = _labels(classes)
    if not labels:
        return Head(_targets(network, target, units), [], "", link)
    if len(widths) > 1:
        raise UnsupportedError(
            f"The network {network.name!r} has several outputs, which can only be written if all are "
            "numbers. Export a keras.Model with one of them."
        )
    if len(labels) != max(units, 2):
        raise DataError(
            f"The network tells {max(units, 2)} classes apart, and `classes=` has {listing(labels)}."
        )
    if ending == "linear" and is_by_distance:
        link = "clip"
    elif ending == "linear":
        link = "sigmoid" if units == 1 else "softmax"
    elif ending not in PROBABILITIES:
        raise DataError("The network gives neither probabilities nor logits, so it takes no `classes=`.")
    return Head(_targets(network, target, 1), labels, class_type, link)


def _targets(network: Network, target: str | Sequence[str], count: int) -> list[str]:
    if isinstance(target, str) and count > 1:
        is_named = len(output_names(network)) == count
        return output_names(network) if is_named else [f"{target}{number + 1}" for number in range(count)]
    if not isinstance(target, Iterable):
        raise DataError(f"`target=` takes a name, or one for each output, not {target!r}.")
    targets = [target] if isinstance(target, str) else list(map(str, target))
    if len(targets) != count:
        raise DataError(f"The network has {count} targets, and `target=` has {listing(targets)}.")
    return targets


def _labels(classes: Iterable[object]) -> tuple[list[str], str]:
    """The classes as PMML spells them, and their data type."""
    if isinstance(classes, str) or not isinstance(classes, Iterable):
        raise DataError(f"`classes=` takes a list, in the order of the output units, not {classes!r}.")
    values = list(classes)
    if all(isinstance(value, bool | np.bool_) for value in values):
        labels, class_type = [str(value).lower() for value in values], "boolean"
    elif all(isinstance(value, int | float | np.number) and float(value).is_integer() for value in values):
        labels, class_type = [str(int(float(str(value)))) for value in values], "integer"
    else:
        labels, class_type = list(map(str, values)), "string"
    if len(set(labels)) < len(labels):
        raise DataError(f"`classes=` has a class twice: {listing(labels)}.")
    return labels, class_type
