"""The PMML document of a wired network."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from lxml import etree

from pmmlfi.arrays import Ints
from pmmlfi.document.xml import Element
from pmmlfi.errors import DataError, listing
from pmmlfi.networks.export.circuit import Circuit, NeuronLayer
from pmmlfi.networks.export.elements import NUMBER, derived_number, element, field_ref
from pmmlfi.networks.export.fields import FieldMarkup
from pmmlfi.networks.export.head import Head
from pmmlfi.networks.features import FeatureSpace, InputField
from pmmlfi.version import __version__

NAMESPACE = "http://www.dmg.org/PMML-4_4"
INDENT = "  "
END_OF_MODEL = f"{INDENT}</NeuralNetwork>".encode()


@dataclass(frozen=True)
class Blueprint:
    """All that the file says."""

    name: str
    fields: Sequence[InputField]
    space: FeatureSpace
    circuit: Circuit
    head: Head
    output_neurons: Ints


def write_document(blueprint: Blueprint) -> bytes:
    circuit, head = blueprint.circuit, blueprint.head
    _check_names(blueprint)
    fields = FieldMarkup(blueprint.fields, blueprint.space, list(circuit.inputs))
    inputs = [
        element("NeuralInput", derived_number(None, fields.expression(scaled)), id=number)
        for scaled, number in circuit.inputs.items()
    ]
    targets = [element("MiningField", name=name, usageType="target") for name in head.targets]
    model = element(
        "NeuralNetwork",
        element("MiningSchema", *targets, *fields.mining_fields()),
        *_if_any("Output", _probability_fields(head)),
        *_if_any("LocalTransformations", fields.derived),
        element("NeuralInputs", *inputs),
        element("NeuralLayer"),
        element("NeuralOutputs", *_neural_outputs(head, blueprint.output_neurons)),
        modelName=blueprint.name,
        functionName="classification" if head.classes else "regression",
        algorithmName="keras",
        activationFunction="identity",
    )
    root = element(
        "PMML",
        element("Header", element("Application", name="pmmlfi", version=__version__)),
        element("DataDictionary", *_target_fields(head), *fields.data_fields()),
        *_if_any("TransformationDictionary", fields.functions),
        model,
        xmlns=NAMESPACE,
        version="4.4",
    )
    frame = etree.tostring(root, xml_declaration=True, encoding="UTF-8", pretty_print=True)
    # There can be millions of connections, which take far less time and memory as text than as elements.
    before, after = frame.split(f"{INDENT * 2}<NeuralLayer/>\n".encode())
    any_input = next(iter(circuit.inputs.values()))
    layers = (piece.encode() for layer in circuit.layers for piece in _layer(layer, any_input))
    return b"".join([before, *layers, after])


def appended(content: bytes, child: Element) -> bytes:
    """The document with an element at the end of its model."""
    etree.indent(child, INDENT, level=2)
    text = f"{INDENT * 2}{etree.tostring(child, encoding='unicode')}\n"
    before, end, after = content.rpartition(END_OF_MODEL)
    return b"".join([before, text.encode(), end, after])


def _check_names(blueprint: Blueprint) -> None:
    head = blueprint.head
    names = [*head.targets, *head.probability_fields, *(field.name for field in blueprint.fields)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"{listing(repeated)} would name two fields. Change `names=` or `target=`.")


def _if_any(tag: str, children: list[Element]) -> list[Element]:
    return [element(tag, *children)] if children else []


def _target_fields(head: Head) -> list[Element]:
    if not head.classes:
        return [element("DataField", name=name, **NUMBER) for name in head.targets]
    values = [element("Value", value=label) for label in head.classes]
    return [
        element("DataField", *values, name=head.targets[0], optype="categorical", dataType=head.class_type)
    ]


def _probability_fields(head: Head) -> list[Element]:
    return [
        element("OutputField", name=name, **NUMBER, feature="probability", value=label)
        for name, label in zip(head.probability_fields, head.classes, strict=True)
    ]


def _neural_outputs(head: Head, neurons: Ints) -> list[Element]:
    by_class = [element("NormDiscrete", field=head.targets[0], value=label) for label in head.classes]
    return [
        element("NeuralOutput", derived_number(None, meaning), outputNeuron=neuron)
        for meaning, neuron in zip(by_class or map(field_ref, head.targets), neurons, strict=True)
    ]


def _layer(layer: NeuronLayer, any_input: int) -> Iterator[str]:
    normalisation = f' normalizationMethod="{layer.normalisation}"' if layer.normalisation else ""
    yield f'{INDENT * 2}<NeuralLayer activationFunction="{layer.activation}"{normalisation}>\n'
    weights = layer.sums.weights.tocsc()
    weights.eliminate_zeros()
    ends = weights.indptr[1:-1]
    by_neuron = np.split(layer.sums.sources[weights.indices], ends), np.split(weights.data, ends)
    for neuron, bias, sources, values in zip(layer.ids, layer.sums.bias.tolist(), *by_neuron, strict=True):
        # The schema asks for at least one connection.
        connections = list(zip(sources.tolist(), values.tolist(), strict=True)) or [(any_input, 0.0)]
        yield f'{INDENT * 3}<Neuron id="{neuron}" bias="{bias}">\n'
        yield "".join(
            f'{INDENT * 4}<Con from="{source}" weight="{weight}"/>\n' for source, weight in connections
        )
        yield f"{INDENT * 3}</Neuron>\n"
    yield f"{INDENT * 2}</NeuralLayer>\n"
