"""What a file says of its prediction besides how to compute it: later steps, offsets, a distribution."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from pmmlfi.document.outline import finite_number
from pmmlfi.document.producer import Learner, Producer
from pmmlfi.document.xml import Element
from pmmlfi.lineage.scope import Scope, is_computed, referenced_names
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.compiler import Compiler

# Functions with no steps or corners, so that a few values show what they do everywhere.
_SMOOTH_FUNCTIONS = ("+", "-", "*", "/", "exp", "expm1", "ln", "ln1p", "log10", "pow", "sqrt")
_FIXED_ROLES = ("offsetVariable", "trialsVariable", "endTimeVariable", "startTimeVariable")
_VARIANCE_POWERS = {"normal": 0.0, "poisson": 1.0, "negbin": 1.0, "gamma": 2.0, "igauss": 2.0}
_OUTLIER_DETECTOR = re.compile("isolation|oneclass|iforest|ocsvm", re.IGNORECASE)


@dataclass(frozen=True)
class Declarations:
    kind: str  # the model's element
    learner: Learner
    # False for clusterings and detectors of outliers, which were trained without a target.
    is_supervised: bool
    # The inputs that are an offset, an exposure or a number of trials, and no predictor.
    fixed_fields: Collection[str]
    # The p for which the target's variance grows as its mean to the power p, if the file says.
    variance_power: float | None
    outputs: Collection[str]  # the names of all, compiled or not
    # The outputs that are smooth functions of the model's own result, and of nothing else.
    smooth_outputs: Collection[str]
    # The last of them, where the target's value may be only a step towards it.
    final_output: Mapping[str, Column]

    @staticmethod
    def of(compiler: Compiler) -> Declarations:
        scope = compiler.top
        smooth = _smooth_outputs(scope)
        last = smooth[-1:] if _may_stop_short(scope) else []
        return Declarations(
            kind=scope.model.kind,
            learner=Producer.of(scope.model).learner,
            is_supervised=_is_supervised(scope),
            fixed_fields=_fixed_fields(scope),
            variance_power=_variance_power(scope),
            outputs=list(scope.outputs),
            smooth_outputs=smooth,
            final_output={name: compiler.column(scope.outputs[name]) for name in last},
        )


def _may_stop_short(scope: Scope) -> bool:
    """JPMML's exporters put the whole prediction in the target, if there is one. R's pmml does not."""
    model = scope.model
    if scope.parent or model.element.get("functionName") != "regression" or len(model.targets) > 1:
        return False
    return not model.targets or not Producer.of(model).exporter.compacts_trees


def _smooth_outputs(scope: Scope) -> list[str]:
    own: set[str] = set()
    smooth: list[str] = []
    for name, field in scope.outputs.items():
        if field.element is None or "segmentId" in field.element.attrib:
            continue
        if not is_computed(field.element):
            if field.element.get("feature", "predictedValue") in ("predictedValue", "probability"):
                own.add(name)
        elif _is_smooth(field.element, {*own, *smooth}):
            smooth.append(name)
    return smooth


def _is_smooth(output: Element, known: set[str]) -> bool:
    names = referenced_names(output)
    functions = (each.get("function", "").removeprefix("x-") for each in output.iter("Apply"))
    return (
        bool(names)
        and known.issuperset(names)
        and output.get("dataType", "double") in ("double", "float")
        and all(each.tag in ("Apply", "Constant", "FieldRef") for each in output.iterdescendants("*"))
        and all(each in _SMOOTH_FUNCTIONS for each in functions)
    )


def _is_supervised(scope: Scope) -> bool:
    model = scope.top.model
    if model.kind == "AnomalyDetectionModel" or model.element.get("functionName") == "clustering":
        return False
    return bool(model.targets) or not _OUTLIER_DETECTOR.search(model.element.get("algorithmName", ""))


def _fixed_fields(scope: Scope) -> list[str]:
    fixed: set[str] = set()
    predictors: set[str] = set()
    for each in _general_regressions(scope):
        element = each.model.element
        variables = filter(None, map(element.get, _FIXED_ROLES))
        fixed.update(source for name in variables for source in each.source_names(name))
        names = set(element.xpath("PPMatrix/PPCell/@predictorName"))
        predictors.update(source for name in names for source in each.source_names(name))
    fixed -= predictors
    # R names the column of a formula's offset after its call.
    return [name for name in scope.model.inputs if name in fixed or name.startswith("offset(")]


def _variance_power(scope: Scope) -> float | None:
    for each in reversed(_general_regressions(scope)):
        distribution = each.model.element.get("distribution", "")
        if distribution == "tweedie":
            return finite_number(each.model.element.get("distParameter"))
        if distribution in _VARIANCE_POWERS:
            return _VARIANCE_POWERS[distribution]
    return None


def _general_regressions(scope: Scope) -> list[Scope]:
    return [each for each in scope.walk() if each.model.kind == "GeneralRegressionModel"]
