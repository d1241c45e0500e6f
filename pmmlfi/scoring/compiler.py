"""From a model to steps of a program. Fields and results are compiled when they are first needed."""

from __future__ import annotations

import math
from importlib import import_module

from pmmlfi.document.xml import Element
from pmmlfi.lineage.scope import Field, Scope, trace
from pmmlfi.scoring import outputs
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.context import Compilation, ModelContext
from pmmlfi.scoring.domain import Domain
from pmmlfi.scoring.inputs import Input
from pmmlfi.scoring.models import mining
from pmmlfi.scoring.result import Result
from pmmlfi.scoring.transforms.expressions import derived
from pmmlfi.scoring.transforms.treatments import Treatment, changes_values

# The file of `models/` whose `compile_model` reads each kind. Only those that are met are loaded.
_MODELS = {
    "TreeModel": "tree",
    "MiningModel": "mining",
    "RegressionModel": "regression",
    "GeneralRegressionModel": "general_regression",
    "NeuralNetwork": "network",
    "Scorecard": "scorecard",
    "RuleSetModel": "rules",
    "SupportVectorMachineModel": "svm",
    "NaiveBayesModel": "bayes",
    "NearestNeighborModel": "neighbours",
    "ClusteringModel": "clustering",
    "AnomalyDetectionModel": "anomalies",
}


class Compiler(Compilation):
    """Compiles the model at `top`. For a member, `outer` supplies the fields from around it."""

    def __init__(self, top: Scope, outer: Compiler | None = None) -> None:
        super().__init__(top, outer)
        self.outer = outer
        self._results: dict[ModelContext, Result] = {}
        self._columns: dict[Field, Column] = {}
        self._applies: dict[Scope, Column] = {}
        self._changed: dict[Scope, set[str]] = {}

    def result(self, scope: Scope, target: str | None = None) -> Result:
        context = self.context(scope, target)
        if context not in self._results:
            if scope.model.kind not in _MODELS:
                raise context.unsupported(context.element)
            if not context.flag(context.element, "isScorable", True):
                raise context.unsupported(context.element, ' that is marked isScorable="false"')
            reader = import_module(f"pmmlfi.scoring.models.{_MODELS[scope.model.kind]}")
            self._results[context] = outputs.with_targets(context, reader.compile_model(context))
        return self._results[context]

    def applies(self, member: Scope) -> Column:
        """1 in the rows that a member's segment applies to."""
        if member not in self._applies:
            self._applies[member] = mining.applies(self.context(member))
        return self._applies[member]

    def seen_from(self, user: Scope, field: Field) -> Column:
        """A field as one model sees it. Another model's output is missing where that model does not apply."""
        if field.kind == "derived" and self.top.top.dictionary.get(field.name) is field:
            return self.column(field._replace(scope=self._deriving_scope(user, field)))
        if field.kind != "output" or field.scope is user:
            return self.column(field)
        above, before = user, len(user.members) + 1
        while not _is_within(field.scope, above) and above.parent:
            above, before = above.parent, above.model.position
        compiler = self if self.outer is None or _is_within(above, self.top) else self.outer
        return compiler.handed_on(above, field.name, before) or compiler.column(field)

    def handed_on(self, scope: Scope, name: str, before: float = math.inf) -> Column | None:
        """The output of this name from the last member that has one and applies."""
        column = None
        for position in dict.fromkeys(at for at, _ in scope.member_outputs.get(name, ()) if at < before):
            member = scope.members[position - 1]
            field = member.outputs.get(name)
            own = self.column(field) if field else self.handed_on(member, name)
            if own is not None:
                earlier = column and self.build.cast(column, own.type)
                column = self.build.where(self.applies(member), own, earlier)
        return column and column._replace(is_predicted=True)

    def column(self, field: Field) -> Column:
        if self.outer and not _is_within(field.scope, self.top):
            return self.outer.column(field)._replace(is_predicted=False)
        if field not in self._columns:
            self._columns[field] = self._compile(field)
        return self._columns[field]

    def _deriving_scope(self, user: Scope, field: Field) -> Scope:
        """Where a dictionary's field is computed: in the innermost member that changes what it is made of."""
        while user.parent is not None:
            if user not in self._changed:
                has_own_inputs = user is self.top  # see `_input`
                mining_fields = user.model.mining_fields.items()
                self._changed[user] = {
                    name for name, each in mining_fields if has_own_inputs or changes_values(each)
                }
            changed = self._changed[user]
            if changed and changed.intersection(trace([field], changed)):
                break
            user = user.parent
        return user

    def _compile(self, field: Field) -> Column:
        context, element = self.context(field.scope), field.element
        if field.kind == "source" or element is None:
            schema = context.scope.model.schema
            raise context.invalid(schema, f"lacks the field {field.name!r}, which the model reads")
        if field.kind == "derived":
            return derived(context, element, context.column)
        if field.kind == "output":
            return outputs.output(context, field)
        return self._input(context, field.name, element)

    def _input(self, context: ModelContext, name: str, mining_field: Element) -> Column:
        scope = context.scope
        outside = None if scope.parent else scope.lookup_outside(name)
        if outside and outside.kind == "source" and outside.element is not None:
            self.inputs[name] = found = Input.of(context, name, mining_field, outside.element)
            # Rows with a rejected value are set aside when the data is read, so this step need not fail.
            column = self.build.apply(found, Column(found.slot), type=found.type)
            return _with_optype(column._replace(domain=found.treatment.domain), mining_field)
        column = context.outside(name, mining_field)
        if changes_values(mining_field):
            treatment = Treatment.of(context, mining_field, column.domain or Domain(), column.type)
            treated = self.build.apply(treatment, column, type=column.type, fails=True)
            column = treated._replace(domain=column.domain)
        if self.outer and scope is self.top:  # a member's own inputs are what is shuffled for it
            column = self.build.copy(column)._replace(is_predicted=False)
        return _with_optype(column, mining_field)


def _with_optype(column: Column, mining_field: Element) -> Column:
    """A MiningField's optype overrides that of the field that it reads."""
    optype = mining_field.get("optype")
    if optype is None or column.domain is None or column.domain.is_ordinal == (optype == "ordinal"):
        return column
    return column._replace(domain=column.domain.with_order(optype == "ordinal"))


def _is_within(scope: Scope, top: Scope) -> bool:
    return top.parent is None or f"{scope.model.path}/".startswith(f"{top.model.path}/")
