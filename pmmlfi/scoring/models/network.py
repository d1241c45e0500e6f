"""NeuralNetwork."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.context import FirstLayer, ModelContext
from pmmlfi.scoring.markup import first_stating
from pmmlfi.scoring.models import links
from pmmlfi.scoring.models.layers import ACTIVATIONS, Activation, Dense, Network, Radial
from pmmlfi.scoring.models.logits import logits_of
from pmmlfi.scoring.result import Margin, Result
from pmmlfi.scoring.transforms.expressions import named_input
from pmmlfi.scoring.transforms.mappings import interpolate, norm_points

# The number that stands for the inputs among the layers.
_INPUTS = -1
# A large layer with fewer than this share of its Cons is multiplied as a sparse matrix.
_SPARSE_BELOW, _LARGE = 0.05, 10_000


def compile_model(context: ModelContext) -> Result:
    elements = context.one_or_more(context.element, "NeuralLayer")
    inputs = context.one_or_more(context.element, "NeuralInputs/NeuralInput")
    named = [named_input(context, context.child(each, "DerivedField")) for each in inputs]
    columns = [context.features.add(name, column) for name, column in named]
    layers = _Layers(context, inputs)
    for element in elements:
        layers.add(element)
    if layers.first_weights:
        names, slots = [name for name, _ in named], [column.slot for column in columns]
        first = FirstLayer(names, slots, np.vstack(layers.first_weights).T)
        context.compiler.first_layers[context.scope.model.path] = first
    outputs = _outputs(context)
    network, arguments = layers.joined(columns, [neuron for neuron, _ in outputs])

    def step(part: Network) -> Column:
        operations = layers.operations // 8
        return context.build.apply(part, *arguments, width=len(part.outputs), operations=operations)

    result = _result(context, outputs, step(network))
    if (logits := logits_of(network)) is None or not result.classes:
        return result
    scores = step(logits.network)
    if logits.favoured is None:
        return replace(result, margin=links.softmax_margin(context.build, result.classes, scores))
    margin = Margin([context.build.pick(scores, 0)], logits.scale, [result.classes[logits.favoured]])
    return replace(result, margin=margin)


class _Layers:
    """Reads the layers in order. All their weights on the inputs go into one matrix."""

    def __init__(self, context: ModelContext, inputs: Sequence[Element]) -> None:
        self.context = context
        self.first_weights: list[Floats] = []  # of the layers that weigh inputs and nothing else
        self._layers: list[Dense | Radial] = []
        self._widths = {_INPUTS: len(inputs)}
        # Every neuron's number, counted through the inputs and all layers; and where each layer starts.
        self._numbers = {context.text(each, "id"): at for at, each in enumerate(inputs)}
        self._starts = [0, len(inputs)]
        self._input_weights: list[Floats] = []
        self._input_biases: list[Floats] = []
        self.operations = 0

    def add(self, element: Element) -> None:
        context = self.context
        neurons = context.one_or_more(element, "Neuron")
        function = self._choice("activationFunction", (*ACTIVATIONS, "radialBasis"), None, element)
        activation = Activation(
            "identity" if function == "radialBasis" else function,
            self._number("threshold", 0.0, element),
            self._number("leakage", 0.0, element),
            self._choice("normalizationMethod", ("none", "softmax", "simplemax"), "none", element),
            context.is_float32,
        )
        if function == "radialBasis":
            layer: Dense | Radial = self._radial(element, neurons, activation)
        else:
            layer = self._dense(neurons, activation)
        self._widths[len(self._layers)] = len(neurons)
        self._layers.append(layer)
        self._numbers |= {context.text(each, "id"): at for at, each in enumerate(neurons, self._starts[-1])}
        self._starts.append(self._starts[-1] + len(neurons))

    def joined(self, columns: Sequence[Column], outputs: Sequence[Element]) -> tuple[Network, list[Column]]:
        """The network that gives these NeuralOutputs, and its arguments."""
        build, places = self.context.build, []
        for each in outputs:
            number = self._numbers.get(self.context.text(each, "outputNeuron"), 0)
            if number < self._widths[_INPUTS]:
                raise self.context.invalid(each, "names no neuron of the network")
            layer = int(np.searchsorted(self._starts, number, side="right")) - 2
            places.append((layer, number - self._starts[layer + 1]))
        biases = np.concatenate(self._input_biases)
        plain, weights, block_sums = build.split_blocks(columns, np.vstack(self._input_weights))
        widest = max(len(biases), *(self._widths[at] for at in range(len(self._layers))))
        self.operations += weights.size
        return Network(weights, biases, self._layers, places, widest), [*plain, *block_sums]

    def _dense(self, neurons: Sequence[Element], activation: Activation) -> Dense:
        weights = self._weights(neurons, 0.0)
        biases = np.array([self.context.number(neuron, "bias", 0.0) for neuron in neurons])
        entering = None
        if _INPUTS in weights:
            if len(weights) == 1:
                self.first_weights.append(weights[_INPUTS])
            entering = self._enter(weights.pop(_INPUTS), biases)
        self.operations += sum(each.size for each in weights.values())
        compact = {source: _compact(each) for source, each in weights.items()}
        return Dense(entering, compact, biases, activation)

    def _radial(self, element: Element, neurons: Sequence[Element], activation: Activation) -> Radial:
        by_source, inputs = self._weights(neurons, np.nan), self._widths[_INPUTS]
        centres = np.hstack(list(by_source.values()))
        widths = np.array([self._number("width", None, each, element) for each in neurons])
        altitudes = np.array([self._number("altitude", 1.0, each, element) for each in neurons])
        entering = self._enter(np.eye(inputs), np.zeros(inputs)) if _INPUTS in by_source else None
        self.operations += 24 * centres.size
        heights = altitudes ** (~np.isnan(centres)).sum(axis=1)
        sources = [each for each in by_source if each != _INPUTS]
        return Radial(entering, sources, centres, widths, heights, activation)

    def _number(self, name: str, default: float | None, *elements: Element) -> float:
        """A setting that a neuron or layer inherits from the network."""
        return self.context.number(first_stating(name, *elements, self.context.element), name, default)

    def _choice(self, name: str, known: Sequence[str], default: str | None, layer: Element) -> str:
        return self.context.choice(first_stating(name, layer, self.context.element), name, known, default)

    def _enter(self, weights: Floats, biases: Floats) -> slice:
        start = sum(map(len, self._input_biases))
        self._input_weights.append(weights)
        self._input_biases.append(biases)
        return slice(start, start + len(biases))

    def _weights(self, neurons: Sequence[Element], unlinked: float) -> dict[int, Floats]:
        """[neurons, that layer's neurons] for each layer that they read, in order."""
        cons = [self._links(neuron) for neuron in neurons]
        rows = np.repeat(np.arange(len(neurons)), [each.shape[1] for each in cons])
        numbers, weights = np.hstack(cons)
        sources = np.searchsorted(self._starts, numbers, side="right") - 2
        found = {}
        for source in np.unique(sources).tolist() or [_INPUTS]:
            is_own = sources == source
            cells = rows[is_own], numbers[is_own].astype(np.intp) - self._starts[source + 1]
            found[source] = np.full((len(neurons), self._widths[source]), unlinked)
            found[source][cells] = 0
            np.add.at(found[source], cells, weights[is_own])
        return found

    def _links(self, neuron: Element) -> Floats:
        """[2, Cons]: the number of the neuron that each comes from, and its weight."""
        cons = neuron.findall("Con")
        numbers = [self._numbers.get(each.get("from", "")) for each in cons]
        if None in numbers:
            con = cons[numbers.index(None)]
            raise self.context.invalid(con, f"comes from {con.get('from')!r}, which is no earlier neuron")
        return np.array([numbers, [self.context.number(each, "weight") for each in cons]], dtype=float)


def _compact(weights: Floats) -> Any:
    if weights.size < _LARGE or np.count_nonzero(weights) > _SPARSE_BELOW * weights.size:
        return weights
    from scipy.sparse import csr_array

    return csr_array(weights)


def _outputs(context: ModelContext) -> list[tuple[Element, Element]]:
    """The target's NeuralOutputs, each with the expression that encodes the target."""
    outputs = []
    for each in context.element.iterfind("NeuralOutputs/NeuralOutput"):
        encoding = context.first_child(context.child(each, "DerivedField"), "expression")
        # A FieldRef can name a derived field that holds the encoding.
        while encoding.tag == "FieldRef" and (field := context.scope.lookup(context.text(encoding, "field"))):
            if field.kind != "derived" or field.element is None:
                break
            encoding = context.first_child(field.element, "expression")
        if len(context.scope.model.targets) < 2 or encoding.get("field") == context.target.name:
            outputs.append((each, encoding))
    if not outputs:
        raise context.invalid(context.element, "has no NeuralOutput for its target")
    return outputs


def _result(context: ModelContext, outputs: Sequence[tuple[Element, Element]], values: Column) -> Result:
    build = context.build
    if context.target.is_classifier:
        classes = [context.target.label_in(each) for _, each in outputs]
        neurons = [build.symbols.number(context.text(each, "outputNeuron")) for each, _ in outputs]
        result = context.target.classified(classes, values)
        neuron = build.lookup(result.value, dict(zip(classes, neurons, strict=True)), "string")
        return replace(result, ranked={"entityId": [neuron]})
    value, (_, encoding) = build.pick(values, 0), outputs[0]
    if encoding.tag == "NormContinuous":
        original, normalised = norm_points(context, encoding)
        value = build.apply(interpolate, value, x=normalised, y=original)
    elif encoding.tag != "FieldRef":
        raise context.unsupported(encoding, " as a network's output")
    return Result(context.rounded(value))
