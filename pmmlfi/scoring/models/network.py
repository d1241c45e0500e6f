"""NeuralNetwork."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.models import links
from pmmlfi.scoring.result import Result
from pmmlfi.scoring.site import Site
from pmmlfi.scoring.transforms.expressions import interpolate, norm_points


class FirstLayer(NamedTuple):
    """What the weight ranker reads."""

    names: list[str]
    slots: list[int]
    weights: Floats  # [inputs, neurons]


def compile_model(site: Site) -> Result:
    build = site.build
    site.child(site.element, "NeuralLayer")
    site.child(site.element, "NeuralInputs/NeuralInput")
    inputs = site.element.findall("NeuralInputs/NeuralInput")
    named = [site.input(site.child(each, "DerivedField")) for each in inputs]
    columns = [site.compiler.feature(name, column) for name, column in named]
    # Where each neuron's output is: its layer (0 for the inputs) and its place in it.
    places = {site.text(each, "id"): (0, at) for at, each in enumerate(inputs)}
    layers = [build.stack(columns)]
    for layer in site.element.iterchildren("NeuralLayer"):
        site.child(layer, "Neuron")
        neurons = layer.findall("Neuron")
        sources, weights, is_linked = _connections(
            site, neurons, places, [build.width(each) for each in layers]
        )
        activation = _setting(site, layer, "activationFunction", (*_ACTIVATIONS, "radialBasis"))
        biases = np.array([site.number(neuron, "bias", 0.0) for neuron in neurons])
        if len(layers) == 1 and activation != "radialBasis":
            site.compiler.first_layers[site.scope.model.path] = FirstLayer(
                [name for name, _ in named], [column.slot for column in columns], weights.T
            )
            sums = build.linear(columns, weights, biases)
        else:
            function = (
                _radial(site, layer, weights, is_linked)
                if activation == "radialBasis"
                else _Dense(weights, biases)
            )
            sums = build.apply(
                function,
                *(layers[source] for source in sources),
                width=len(neurons),
                heavy=weights.size > 1000,
            )
        places |= {site.text(neuron, "id"): (len(layers), at) for at, neuron in enumerate(neurons)}
        layers.append(_activated(site, layer, activation, sums))
    return _result(site, places, layers)


def _connections(
    site: Site, neurons: Sequence[Element], places: dict[str, tuple[int, int]], widths: Sequence[int]
) -> tuple[list[int], Floats, Floats]:
    """The layers that feed these neurons; [neurons, their outputs] of weights; and where there is one."""
    found = []
    for at, neuron in enumerate(neurons):
        for each in neuron.iterchildren("Con"):
            if (place := places.get(each.get("from", ""))) is None:
                raise site.invalid(each, f"comes from {each.get('from')!r}, which is no earlier neuron")
            found.append((at, *place, site.number(each, "weight")))
    sources = sorted({layer for _, layer, _, _ in found}) or [0]
    starts = dict(zip(sources, np.cumsum([0, *(widths[each] for each in sources)]).tolist(), strict=False))
    weights, is_linked = np.zeros((2, len(neurons), sum(widths[each] for each in sources)))
    for at, layer, neuron_at, weight in found:
        weights[at, starts[layer] + neuron_at] += weight
        is_linked[at, starts[layer] + neuron_at] = 1
    return sources, weights, is_linked


def _setting(site: Site, layer: Element, name: str, known: Sequence[str], default: str | None = None) -> str:
    return site.choice(layer if name in layer.attrib else site.element, name, known, default)


def _inherited(site: Site, name: str, default: float | None, *elements: Element) -> float:
    owner = next(
        (each for each in elements if name in each.attrib or f"x-{name}" in each.attrib), site.element
    )
    return site.number(owner, name, default)


def _activated(site: Site, layer: Element, activation: str, sums: Column) -> Column:
    build, width = site.build, site.build.width(sums)
    if activation not in ("identity", "radialBasis"):
        threshold, leakage = (_inherited(site, name, 0.0, layer) for name in ("threshold", "leakage"))
        sums = build.apply(partial(_activate, activation, threshold, leakage), sums, width=width)
    # The network's own normalisation is for the output layer.
    is_last = next(layer.itersiblings("NeuralLayer"), None) is None
    owner = layer if "normalizationMethod" in layer.attrib or not is_last else site.element
    method = site.choice(owner, "normalizationMethod", ("none", "softmax", "simplemax"), "none")
    if method == "softmax":
        sums = build.apply(links.softmax, sums, width=width)
    return site.rounded(build.normalised(sums) if method == "simplemax" else sums)


_ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "identity": np.asarray,
    "threshold": lambda z: np.heaviside(z, 0),
    "rectifier": lambda z: np.maximum(z, 0),
    "logistic": links.logistic,
    "tanh": np.tanh,
    "exponential": np.exp,
    "reciprocal": np.reciprocal,
    "square": np.square,
    "Gauss": lambda z: np.exp(-z * z),
    "sine": np.sin,
    "cosine": np.cos,
    "Elliott": lambda z: z / (1 + np.abs(z)),
    "arctan": lambda z: 2 * np.arctan(z) / np.pi,
}


def _activate(name: str, threshold: float, leakage: float, sums: Floats) -> Floats:
    if name == "rectifier" and leakage:
        return np.where(sums < 0, sums * leakage, sums)
    return _ACTIVATIONS[name](sums - threshold if name == "threshold" else sums)


@dataclass(frozen=True, eq=False)
class _Dense:
    weights: Floats
    biases: Floats

    def __call__(self, *layers: Floats) -> Floats:
        sums = self.weights @ (layers[0] if len(layers) == 1 else np.vstack(layers))
        sums += self.biases[:, None]
        return sums


def _radial(site: Site, layer: Element, centres: Floats, is_linked: Floats) -> Callable[..., Floats]:
    neurons = layer.findall("Neuron")
    widths = np.array([_inherited(site, "width", None, neuron, layer) for neuron in neurons])
    altitudes = np.array([_inherited(site, "altitude", 1.0, neuron, layer) for neuron in neurons])
    return partial(_bells, centres, is_linked, widths, altitudes ** is_linked.sum(axis=1))


def _bells(centres: Floats, is_linked: Floats, widths: Floats, heights: Floats, *layers: Floats) -> Floats:
    x = np.vstack(layers)
    distances = np.array(
        [linked @ (x - centre[:, None]) ** 2 for centre, linked in zip(centres, is_linked, strict=True)]
    )
    return np.asarray(heights[:, None] * np.exp(-distances / (2 * widths[:, None] ** 2)))


def _result(site: Site, places: dict[str, tuple[int, int]], layers: Sequence[Column]) -> Result:
    build, outputs, neurons = site.build, [], []
    for each in site.element.iterfind("NeuralOutputs/NeuralOutput"):
        if (place := places.get(site.text(each, "outputNeuron"))) is None:
            raise site.invalid(each, "names no neuron of the network")
        encoding = site.first_child(site.child(each, "DerivedField"), "expression")
        # A FieldRef can name a derived field that holds the encoding.
        while encoding.tag == "FieldRef" and (field := site.scope.lookup(site.text(encoding, "field"))):
            if field.kind != "derived" or field.element is None:
                break
            encoding = site.first_child(field.element, "expression")
        if len(site.scope.model.targets) < 2 or encoding.get("field") == site.target_name:
            outputs.append((encoding, build.pick(layers[place[0]], place[1])))
            neurons.append(build.symbols.number(site.text(each, "outputNeuron")))
    if not outputs:
        raise site.invalid(site.element, "has no NeuralOutput for its target")
    encoding, value = outputs[0]
    if site.is_classifier:
        classes = [site.label(site.text(each, "value"), each) for each, _ in outputs]
        result = site.classified(classes, build.stack([column for _, column in outputs]))
        neuron = build.lookup(result.value, dict(zip(classes, neurons, strict=True)), "string")
        return replace(result, ranked={"entityId": [neuron]})
    if encoding.tag == "NormContinuous":
        original, normalised = norm_points(site, encoding)
        value = build.apply(interpolate, value, x=normalised, y=original)
    elif encoding.tag != "FieldRef":
        raise site.unsupported(encoding, " as a network's output")
    return Result(site.rounded(value))
