"""NeuralNetwork."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.context import FirstLayer, ModelContext
from pmmlfi.scoring.models import links
from pmmlfi.scoring.result import Result
from pmmlfi.scoring.transforms.expressions import interpolate, named_input, norm_points


def compile_model(context: ModelContext) -> Result:
    build = context.build
    context.child(context.element, "NeuralLayer")
    context.child(context.element, "NeuralInputs/NeuralInput")
    inputs = context.element.findall("NeuralInputs/NeuralInput")
    named = [named_input(context, context.child(each, "DerivedField")) for each in inputs]
    columns = [context.features.add(name, column) for name, column in named]
    # Where each neuron's output is: its layer (0 for the inputs) and its place in it.
    places = {context.text(each, "id"): (0, at) for at, each in enumerate(inputs)}
    layers = [build.stack(columns)]
    for layer in context.element.iterchildren("NeuralLayer"):
        context.child(layer, "Neuron")
        neurons = layer.findall("Neuron")
        sources, weights, is_linked = _connections(
            context, neurons, places, [build.width(each) for each in layers]
        )
        activation = _setting(context, layer, "activationFunction", (*_ACTIVATIONS, "radialBasis"))
        biases = np.array([context.number(neuron, "bias", 0.0) for neuron in neurons])
        if len(layers) == 1 and activation != "radialBasis":
            context.compiler.first_layers[context.scope.model.path] = FirstLayer(
                [name for name, _ in named], [column.slot for column in columns], weights.T
            )
            sums = build.linear(columns, weights, biases)
        else:
            function = (
                _radial(context, layer, weights, is_linked)
                if activation == "radialBasis"
                else _Dense(weights, biases)
            )
            sums = build.apply(
                function,
                *(layers[source] for source in sources),
                width=len(neurons),
                heavy=weights.size > 1000,
            )
        places |= {context.text(neuron, "id"): (len(layers), at) for at, neuron in enumerate(neurons)}
        layers.append(_activated(context, layer, activation, sums))
    return _result(context, places, layers)


def _connections(
    context: ModelContext,
    neurons: Sequence[Element],
    places: dict[str, tuple[int, int]],
    widths: Sequence[int],
) -> tuple[list[int], Floats, Floats]:
    """The layers that feed these neurons; [neurons, their outputs] of weights; and where there is one."""
    found = []
    for at, neuron in enumerate(neurons):
        for each in neuron.iterchildren("Con"):
            if (place := places.get(each.get("from", ""))) is None:
                raise context.invalid(each, f"comes from {each.get('from')!r}, which is no earlier neuron")
            found.append((at, *place, context.number(each, "weight")))
    sources = sorted({layer for _, layer, _, _ in found}) or [0]
    starts = dict(zip(sources, np.cumsum([0, *(widths[each] for each in sources)]).tolist(), strict=False))
    weights, is_linked = np.zeros((2, len(neurons), sum(widths[each] for each in sources)))
    for at, layer, neuron_at, weight in found:
        weights[at, starts[layer] + neuron_at] += weight
        is_linked[at, starts[layer] + neuron_at] = 1
    return sources, weights, is_linked


def _setting(
    context: ModelContext, layer: Element, name: str, known: Sequence[str], default: str | None = None
) -> str:
    return context.choice(layer if name in layer.attrib else context.element, name, known, default)


def _inherited(context: ModelContext, name: str, default: float | None, *elements: Element) -> float:
    owner = next(
        (each for each in elements if name in each.attrib or f"x-{name}" in each.attrib), context.element
    )
    return context.number(owner, name, default)


def _activated(context: ModelContext, layer: Element, activation: str, sums: Column) -> Column:
    build, width = context.build, context.build.width(sums)
    if activation not in ("identity", "radialBasis"):
        threshold, leakage = (_inherited(context, name, 0.0, layer) for name in ("threshold", "leakage"))
        sums = build.apply(partial(_activate, activation, threshold, leakage), sums, width=width)
    method = _setting(context, layer, "normalizationMethod", ("none", "softmax", "simplemax"), "none")
    if method == "softmax":
        sums = build.apply(links.softmax, sums, width=width)
    return context.rounded(build.normalised(sums) if method == "simplemax" else sums)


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


def _radial(
    context: ModelContext, layer: Element, centres: Floats, is_linked: Floats
) -> Callable[..., Floats]:
    neurons = layer.findall("Neuron")
    widths = np.array([_inherited(context, "width", None, neuron, layer) for neuron in neurons])
    altitudes = np.array([_inherited(context, "altitude", 1.0, neuron, layer) for neuron in neurons])
    return partial(_bells, centres, is_linked, widths, altitudes ** is_linked.sum(axis=1))


def _bells(centres: Floats, is_linked: Floats, widths: Floats, heights: Floats, *layers: Floats) -> Floats:
    x = np.vstack(layers)
    distances = np.array(
        [linked @ (x - centre[:, None]) ** 2 for centre, linked in zip(centres, is_linked, strict=True)]
    )
    return np.asarray(heights[:, None] * np.exp(-distances / (2 * widths[:, None] ** 2)))


def _result(context: ModelContext, places: dict[str, tuple[int, int]], layers: Sequence[Column]) -> Result:
    build, outputs, neurons = context.build, [], []
    for each in context.element.iterfind("NeuralOutputs/NeuralOutput"):
        if (place := places.get(context.text(each, "outputNeuron"))) is None:
            raise context.invalid(each, "names no neuron of the network")
        encoding = context.first_child(context.child(each, "DerivedField"), "expression")
        # A FieldRef can name a derived field that holds the encoding.
        while encoding.tag == "FieldRef" and (field := context.scope.lookup(context.text(encoding, "field"))):
            if field.kind != "derived" or field.element is None:
                break
            encoding = context.first_child(field.element, "expression")
        if len(context.scope.model.targets) < 2 or encoding.get("field") == context.target.name:
            outputs.append((encoding, build.pick(layers[place[0]], place[1])))
            neurons.append(build.symbols.number(context.text(each, "outputNeuron")))
    if not outputs:
        raise context.invalid(context.element, "has no NeuralOutput for its target")
    encoding, value = outputs[0]
    if context.target.is_classifier:
        classes = [context.target.label(context.text(each, "value"), each) for each, _ in outputs]
        result = context.target.classified(classes, build.stack([column for _, column in outputs]))
        neuron = build.lookup(result.value, dict(zip(classes, neurons, strict=True)), "string")
        return replace(result, ranked={"entityId": [neuron]})
    if encoding.tag == "NormContinuous":
        original, normalised = norm_points(context, encoding)
        value = build.apply(interpolate, value, x=normalised, y=original)
    elif encoding.tag != "FieldRef":
        raise context.unsupported(encoding, " as a network's output")
    return Result(context.rounded(value))
