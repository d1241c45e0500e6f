"""What the measures of importance need to know of a compiled model, without its XML."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from pmmlfi.document.outline import finite_number
from pmmlfi.document.xml import Element, children
from pmmlfi.lineage.features import Features
from pmmlfi.lineage.roles import predicts_target
from pmmlfi.scoring.compiler import Compiler
from pmmlfi.scoring.context import FirstLayer, Fitted

_OTHER_SCALER = re.compile(r"(minMax|maxAbs|robust)Scaler\(", re.IGNORECASE)


@dataclass(frozen=True)
class Summary:
    path: str
    # Whether the model predicts the document's target, as a forest's member does and a boosted tree does not.
    predicts_target: bool
    # The model's active fields that each feature is computed from.
    fields_of: Mapping[str, Sequence[str]]
    # How the file scales a feature, if it does: `standardised`, `bounded` or `indicator`.
    scalings: Mapping[str, str]
    fitted: Sequence[Fitted]
    first_layer: FirstLayer | None

    @staticmethod
    def of(compiler: Compiler, names: Iterable[str]) -> Summary:
        scope, features = compiler.top, Features(compiler.top)
        first_layer = compiler.first_layers.get(scope.model.path)
        scalings = {name: _scaling(features, name) for name in names}
        for name, element in zip(
            first_layer.names if first_layer else (),
            scope.model.element.iterfind("NeuralInputs/*/DerivedField"),
            strict=False,
        ):
            scalings[name] = scalings.get(name) or _scaling_of(element)
        return Summary(
            scope.model.path,
            predicts_target(scope),
            {name: features.inputs(name) or [] for name in names},
            scalings,
            list(compiler.fitted),
            first_layer,
        )


def _scaling(features: Features, name: str) -> str:
    definitions = features.scope.definitions(name)
    while definitions and definitions[0].kind == "input":
        definitions = definitions[0].scope.parts(definitions[0])
    if not definitions:
        terms = features.terms(name)
        return "indicator" if terms and all(term.category is not None for term in terms) else ""
    element = definitions[0].element
    if definitions[0].kind != "derived" or element is None:
        return ""
    return "bounded" if _OTHER_SCALER.match(name) else _scaling_of(element)


def _scaling_of(field: Element) -> str:
    expression = next(iter(children(field)), field)
    if expression.tag == "NormDiscrete":
        return "indicator"
    if expression.tag == "NormContinuous":  # the specification writes a z-score as (0, -m/s) and (m, 0)
        points = expression.findall("LinearNorm")
        ends = [finite_number(points[0].get("orig")), finite_number(points[-1].get("norm"))]
        return "standardised" if len(points) == 2 and ends == [0, 0] else "bounded"
    parts = children(expression)
    if expression.get("function") != "/" or len(parts) != 2 or parts[1].tag != "Constant":
        return ""
    is_centred = parts[0].get("function") == "-" and children(parts[0])[-1].tag == "Constant"
    return "standardised" if is_centred or field.get("name", "").startswith("standardScaler(") else ""
