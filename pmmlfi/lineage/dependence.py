"""Which fields a model's result can depend on. Where the markup leaves doubt, it can."""

from __future__ import annotations

from functools import cached_property

from pmmlfi.document.xml import Element, children
from pmmlfi.lineage.features import Features
from pmmlfi.lineage.scope import Field, Scope, is_computed

# The parts through which a model names the fields that it reads. A model with none may read every input.
_READING_PARTS = (
    *("Node", "RegressionTable", "PPMatrix", "NeuralInputs", "Characteristics", "RuleSet"),
    *("VectorDictionary", "BayesInputs", "KNNInputs", "ClusteringField"),
)
# These describe a model or declare fields, and compute nothing by themselves.
_DESCRIBING_PARTS = (
    *("MiningSchema", "Output", "LocalTransformations", "Targets", "ModelStats", "ModelExplanation"),
    *("ModelVerification", "Segmentation", "NeuralOutputs", "TrainingInstances"),
)
_REFERENCES = " | ".join(
    (
        *(".//@field", ".//@textField", ".//@predictorName", "self::BayesInputs//@fieldName"),
        *(".//NumericPredictor/@name", ".//CategoricalPredictor/@name"),
    )
)


class Dependence:
    """What one model reads. Build it for a top-level model; `at` gives that of a member."""

    def __init__(self, scope: Scope, parent: Dependence | None = None) -> None:
        self.scope = scope
        # This scan only saves parsing the trees: a comment or a field's name can hold the word too.
        self._may_have_regressions: bool = (
            parent._may_have_regressions if parent else scope.model.outline.bodies_mention("Regression")
        )
        self.members = [Dependence(member, self) for member in scope.members]

    def at(self, scope: Scope) -> Dependence:
        return self.at(scope.parent).members[scope.model.position - 1] if scope.parent else self

    @cached_property
    def fields(self) -> set[Field]:
        """Every definition that the model or a member of it reads, however indirectly."""
        scope, reached = self.scope, set[Field]()
        pending = [field for field in scope.outputs.values() if not _is_result(field)]
        pending += filter(None, map(scope.lookup, self.own_names))
        for member in self.members:
            reached |= member.fields
            pending += filter(None, map(member.scope.lookup_outside, _names_beside(member.scope)))
        while pending:
            field = pending.pop()
            # What a model's own result depends on is found from that model, not from its list of inputs.
            if field not in reached and not _is_result(field):
                reached.add(field)
                pending += field.scope.parts(field)
        return reached

    @property
    def unused_inputs(self) -> list[str]:
        used = {field.name for field in self.fields}
        return [name for name in self.scope.model.inputs if name not in used]

    @cached_property
    def read_names(self) -> set[str]:
        """The names that the model or a member reads directly, with and without their casts."""
        features = Features(self.scope)
        own = {*self.own_names, *map(features.without_casts, self.own_names)}
        return own.union(*(member.read_names for member in self.members))

    @cached_property
    def own_names(self) -> list[str]:
        """The names that the model itself reads: not through a derived field, and not in a member."""
        model = self.scope.model
        members = {member.element for member in model.segments}
        parts = [part for part in children(model.element) if part not in members]
        if not members and not any(part.tag in _READING_PARTS for part in parts):
            return model.inputs
        names = [name for key, name in model.element.items() if key.endswith("Variable")]
        for part in parts:
            if part.tag == "Node":
                names += model.outline.tested_fields(part)
                names += model.inputs if self._has_regressions_in_nodes(part) else ()
            elif part.tag not in _DESCRIBING_PARTS:
                names += part.xpath(_REFERENCES)
        return names

    def _has_regressions_in_nodes(self, root: Element) -> bool:
        is_parsed = len(root) > 0
        if not (is_parsed or self._may_have_regressions):
            return False
        return self.scope.model.outline.body(root).find(".//Regression") is not None


def _is_result(field: Field) -> bool:
    return field.kind == "output" and field.element is not None and not is_computed(field.element)


def _names_beside(member: Scope) -> list[str]:
    """The names that a member's Segment reads, in its predicate or its weight."""
    segment = member.model.element.getparent()
    if segment is None or segment.tag != "Segment":
        return []
    beside = [each for each in children(segment) if each is not member.model.element]
    return [name for each in beside for name in each.xpath(".//@field")]
