"""From a model to steps of a program. Fields and results are compiled when they are first needed."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element
from pmmlfi.lineage.scope import Field, Scope
from pmmlfi.scoring import outputs
from pmmlfi.scoring.builder import Builder, Column
from pmmlfi.scoring.inputs import Input
from pmmlfi.scoring.models import (
    bayes,
    clustering,
    general_regression,
    mining,
    neighbours,
    network,
    regression,
    rules,
    scorecard,
    svm,
    tree,
)
from pmmlfi.scoring.result import Result
from pmmlfi.scoring.site import Site
from pmmlfi.scoring.transforms.expressions import derived
from pmmlfi.scoring.transforms.treatments import Domain, Treatment, changes_values
from pmmlfi.scoring.trees.forest import Trees
from pmmlfi.scoring.trees.shape import Shape, read_shapes

_MODELS: dict[str, Callable[[Site], Result]] = {
    "TreeModel": tree.compile_model,
    "MiningModel": mining.compile_model,
    "RegressionModel": regression.compile_model,
    "GeneralRegressionModel": general_regression.compile_model,
    "NeuralNetwork": network.compile_model,
    "Scorecard": scorecard.compile_model,
    "RuleSetModel": rules.compile_model,
    "SupportVectorMachineModel": svm.compile_model,
    "NaiveBayesModel": bayes.compile_model,
    "NearestNeighborModel": neighbours.compile_model,
    "ClusteringModel": clustering.compile_model,
}


class Fitted(NamedTuple):
    """Trees and what their leaves predict, before any weight: a number, or each class's probability."""

    trees: Trees
    values: Floats
    classes: Sequence[float]


class Compiler:
    """Compiles the model at `top`. For a member, `outer` supplies the fields from around it."""

    def __init__(self, top: Scope, outer: Compiler | None = None) -> None:
        self.top = top
        self.outer = outer
        self.build: Builder = outer.build if outer else Builder()
        self.inputs: dict[str, Input] = outer.inputs if outer else {}
        # The slots of each feature: one, unless the file derives it in several places or precisions.
        self.features: dict[str, list[Column]] = {}
        self.fitted: list[Fitted] = []
        self.first_layers: dict[str, network.FirstLayer] = {}
        self.calling: list[Element] = []
        self._shapes: dict[Scope, Shape] = outer._shapes if outer else {}
        self._in_ensembles: set[str] = set()
        self._sites: dict[tuple[Scope, str | None], Site] = {}
        self._results: dict[Site, Result] = {}
        self._columns: dict[Field, Column] = {}
        self._features: dict[tuple[str, int], Column] = {}
        self._applies: dict[Scope, Column] = {}

    @cached_property
    def functions(self) -> dict[str | None, Element]:
        defined = self.top.model.outline.root.iterfind("TransformationDictionary/DefineFunction")
        return {each.get("name"): each for each in defined}

    def site(self, scope: Scope, target: str | None = None) -> Site:
        """`target` picks one of a model's several targets."""
        targets = scope.model.targets
        key = (scope, target if target in targets else targets[0] if targets else None)
        if key not in self._sites:
            self._sites[key] = Site(self, *key)
        return self._sites[key]

    def result(self, scope: Scope, target: str | None = None) -> Result:
        site = self.site(scope, target)
        if site not in self._results:
            if scope.model.kind not in _MODELS:
                raise site.unsupported(site.element)
            if not site.flag(site.element, "isScorable", True):
                raise site.unsupported(site.element, ' that is marked isScorable="false"')
            self._results[site] = outputs.with_targets(site, _MODELS[scope.model.kind](site))
        return self._results[site]

    def applies(self, member: Scope) -> Column:
        """1 in the rows that a member's segment applies to."""
        if member not in self._applies:
            self._applies[member] = mining.applies(self.site(member))
        return self._applies[member]

    def shapes(self, scopes: Sequence[Scope]) -> list[Shape]:
        unread = [scope for scope in scopes if scope not in self._shapes]
        self._shapes |= zip(unread, read_shapes([scope.model for scope in unread]), strict=True)
        return [self._shapes[scope] for scope in scopes]

    def add_trees(self, trees: Trees, values: Floats, classes: Sequence[float] = ()) -> None:
        # An output can ask for one tree of an ensemble that was already added whole.
        if trees.paths[0] not in self._in_ensembles:
            self.fitted.append(Fitted(trees, values, classes))
        self._in_ensembles.update(trees.paths if len(trees.paths) > 1 else ())

    def feature(self, name: str, column: Column) -> Column:
        """A column as an estimator's input, in a slot where it can be shuffled apart from its sources."""
        if column.is_predicted:
            return column
        key = (name, column.slot)
        if key not in self._features:
            self._features[key] = self.build.copy(column)
            self.features.setdefault(name, []).append(self._features[key])
        return self._features[key]

    def seen_from(self, user: Scope, field: Field) -> Column:
        """A field as one model sees it. Another model's output is missing where that model does not apply."""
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
            own = (
                self.column(member.outputs[name]) if name in member.outputs else self.handed_on(member, name)
            )
            if own is not None:
                column = self.build.where(
                    self.applies(member), own, column and self.build.cast(column, own.type)
                )
        return column and column._replace(is_predicted=True)

    def column(self, field: Field) -> Column:
        if self.outer and not _is_within(field.scope, self.top):
            return self.outer.column(field)._replace(is_predicted=False)
        if field not in self._columns:
            self._columns[field] = self._compile(field)
        return self._columns[field]

    def _compile(self, field: Field) -> Column:
        site, element = self.site(field.scope), field.element
        if field.kind == "source" or element is None:
            raise site.invalid(
                site.scope.model.schema, f"lacks the field {field.name!r}, which the model reads"
            )
        if field.kind == "derived":
            return derived(site, element, site.column)
        if field.kind == "output":
            return outputs.output(site, field)
        outside = field.scope.lookup_outside(field.name)
        if (
            field.scope.parent is None
            and outside
            and outside.kind == "source"
            and outside.element is not None
        ):
            return self._read_from_data(site, field.name, element, outside.element)
        column = site.resolved(outside, field.name, element)
        if changes_values(element):
            treatment = Treatment.of(site, element, column.domain or Domain(), column.type)
            column = self.build.apply(treatment, column, type=column.type, fails=True)._replace(
                domain=column.domain
            )
        if self.outer and field.scope is self.top:  # a member's own inputs are what is shuffled for it
            return self.build.copy(column)._replace(is_predicted=False)
        return column

    def _read_from_data(self, site: Site, name: str, mining_field: Element, data_field: Element) -> Column:
        self.inputs[name] = found = Input.of(site, name, mining_field, data_field)
        # Rows with a rejected value are set aside when the data is read, so this step need not fail.
        column = self.build.apply(found, Column(found.slot), type=found.type)
        return column._replace(domain=found.treatment.domain)


def _is_within(scope: Scope, top: Scope) -> bool:
    return top.parent is None or f"{scope.model.path}/".startswith(f"{top.model.path}/")
