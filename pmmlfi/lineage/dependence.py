"""Which fields a model's result can depend on. Where the markup leaves doubt, it can."""

from functools import cached_property

from pmmlfi.document.xml import Element, children
from pmmlfi.lineage.scope import Field, Scope, is_computed

_KNOWN_MODELS = (
    *("TreeModel", "MiningModel", "RegressionModel", "GeneralRegressionModel", "NeuralNetwork", "Scorecard"),
    *(
        "RuleSetModel",
        "SupportVectorMachineModel",
        "NaiveBayesModel",
        "NearestNeighborModel",
        "ClusteringModel",
    ),
)
# These describe a model or declare fields, and compute nothing by themselves.
_NOT_THE_MODEL = (
    *("MiningSchema", "Output", "LocalTransformations", "Targets", "ModelStats", "ModelExplanation"),
    *("ModelVerification", "Segmentation", "Node", "NeuralOutputs", "TrainingInstances"),
)
_REFERENCES = " | ".join(
    (
        *(".//@field", ".//@textField", ".//@predictorName", "self::BayesInputs//@fieldName"),
        *(".//NumericPredictor/@name", ".//CategoricalPredictor/@name"),
    )
)


class Dependence:
    def __init__(self, scope: Scope, parent: "Dependence | None" = None) -> None:
        self.scope = scope
        outline = scope.model.outline
        self._has_regressions_in_nodes: bool = (
            parent._has_regressions_in_nodes
            if parent
            else outline.bodies_mention("Predictor") or outline.root.find(".//Node/Regression") is not None
        )
        self.members = [Dependence(member, self) for member in scope.members]

    def at(self, scope: Scope) -> "Dependence":
        return self.at(scope.parent).members[scope.model.position - 1] if scope.parent else self

    @cached_property
    def fields(self) -> set[Field]:
        """Every definition that the model or a member of it reads, however indirectly."""
        scope, reached = self.scope, set[Field]()
        pending = [
            field
            for field in scope.outputs.values()
            if field.element is not None and is_computed(field.element)
        ]
        pending += filter(None, map(scope.lookup, self._own_names()))
        for member in self.members:
            reached |= member.fields
            segment = member.scope.model.element.getparent()
            beside = [] if segment is None or segment.tag != "Segment" else children(segment)
            names = (
                name
                for each in beside
                if each is not member.scope.model.element
                for name in each.xpath(".//@field")
            )
            pending += filter(None, map(member.scope.lookup_outside, names))
        while pending:
            field = pending.pop()
            # What a model's own result depends on is found from that model, not from its list of inputs.
            is_result = (
                field.kind == "output" and field.element is not None and not is_computed(field.element)
            )
            if field not in reached and not is_result:
                reached.add(field)
                pending += field.scope.parts(field)
        return reached

    @property
    def unused_inputs(self) -> list[str]:
        used = {field.name for field in self.fields}
        return [name for name in self.scope.model.inputs if name not in used]

    def _own_names(self) -> list[str]:
        model = self.scope.model
        if model.kind not in _KNOWN_MODELS or (model.kind == "MiningModel" and not model.segments):
            return model.inputs
        element: Element = model.element
        names = [name for key, name in element.items() if key.endswith("Variable")]
        for part in children(element):
            if part.tag == "Node":
                names += model.outline.tested_fields(part)
                names += model.inputs if self._has_regressions_in_nodes else ()
            elif part.tag not in _NOT_THE_MODEL:
                names += part.xpath(_REFERENCES)
        return names
