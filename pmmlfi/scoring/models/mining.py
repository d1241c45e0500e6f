"""MiningModel: which segments apply, and the methods that select or chain them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.faults import masked
from pmmlfi.scoring.models import ensembles
from pmmlfi.scoring.result import Result
from pmmlfi.scoring.site import Site
from pmmlfi.scoring.transforms import logic
from pmmlfi.scoring.transforms.predicates import predicate_of

CHAINS = ("modelChain", "multiModelChain")
_METHODS = ("selectFirst", "selectAll", *CHAINS, *ensembles.METHODS)


def method_of(site: Site) -> str:
    return site.choice(site.child(site.element, "Segmentation"), "multipleModelMethod", _METHODS)


def applies(member: Site) -> Column:
    scope, compiler = member.scope, member.compiler
    assert scope.parent is not None

    def resolve(name: str, element: Element) -> Column:
        column = member.resolved(scope.lookup_outside(name), name, element)
        return compiler.feature(member.feature_name(name), column)

    condition = predicate_of(member, member.segment, resolve)
    if method_of(compiler.site(scope.parent)) != "selectFirst" or scope.model.position == 1:
        return condition
    taken = _is_taken(compiler.site(scope.parent.members[scope.model.position - 2]))
    return member.build.where(taken, member.build.constant(0.0, "boolean"), condition)


def _is_taken(member: Site) -> Column:
    """1 in the rows that this segment or an earlier one is the first to apply to."""

    def make() -> Column:
        scope, own = member.scope, member.compiler.applies(member.scope)
        if scope.parent is None or scope.model.position == 1:
            return own
        earlier = _is_taken(member.compiler.site(scope.parent.members[scope.model.position - 2]))
        return member.build.where(earlier, earlier, own)

    return member.build.once(("taken", member), make)


def compile_model(site: Site) -> Result:
    method, compiler, build = method_of(site), site.compiler, site.build
    segmentation = site.child(site.element, "Segmentation")
    site.child(segmentation, "Segment")
    treatments = ("returnMissing", "skipSegment", "continue")
    treatment = site.choice(segmentation, "missingPredictionTreatment", treatments, "continue")
    conditions = [compiler.applies(member) for member in site.scope.members]
    if method in ensembles.METHODS:
        return ensembles.Ensemble(site, method, treatment, conditions).result()

    members = site.scope.members
    results = [compiler.result(member, site.target_name) for member in members]
    if method == "selectAll":
        parts = [(condition, each.value) for condition, each in zip(conditions, results, strict=True)]
        return Result(build.constant(np.nan), every=parts)
    pairs = list(zip(conditions, results, strict=True))
    if method == "selectFirst":
        selected = _last_that_applies(site, pairs)
        ids = {
            float(at): build.symbols.number(compiler.site(each).segment_id) for at, each in enumerate(members)
        }
        segment = build.lookup(build.apply(logic.first_true, *conditions, lazy=True), ids, "string")
        return replace(selected, ranked={"entityId": [segment], **selected.ranked})

    if method == "multiModelChain" and site.target_name:
        predicting = [
            pair
            for pair, member in zip(pairs, members, strict=True)
            if site.target_name in member.model.targets
        ]
    else:  # earlier models of another kind only hand on their outputs
        kinds = [compiler.site(member).is_classifier for member in members]
        predicting = [pair for pair, kind in zip(pairs, kinds, strict=True) if kind == kinds[-1]]
    if not predicting:
        raise site.invalid(segmentation, f"has no segment that predicts {site.target_name!r}")
    last_targets = members[-1].model.targets
    if method == "modelChain" and len(site.scope.model.targets) > 1 and site.target_name not in last_targets:
        return Result(build.constant(np.nan))  # a chain predicts only what its last segment does
    result = _last_that_applies(site, predicting)
    if treatment != "returnMissing":
        return result
    zero = build.constant(0.0)
    others = [build.where(condition, each.value, zero) for condition, each in pairs if each is not result]
    return _unless_any_missing(site, result, others)


def _last_that_applies(site: Site, pairs: Sequence[tuple[Column, Result]]) -> Result:
    build = site.build
    always = [at for at, (condition, _) in enumerate(pairs) if condition.constant == 1]
    latest_first = pairs[always[-1] if always else 0 :][::-1]
    conditions, results = [each for each, _ in latest_first], [each for _, each in latest_first]
    if conditions[0].constant == 1:
        return results[0]
    position = build.apply(logic.first_true, *conditions, lazy=True)

    def chosen(options: Sequence[Column], data_type: str = "double") -> Column:
        return build.apply(
            logic.choose, position, *options, type=data_type, width=build.width(options[0]), lazy=True
        )

    data_type = site.target_type if site.is_classifier else results[0].value.type
    value = chosen([build.cast(each.value, data_type) for each in results], data_type)
    if not site.is_classifier:
        return Result(value)
    aligned = [ensembles.in_target_type(site, each) for each in results]
    classes = site.classes(label for each in aligned for label in each.classes)
    if not any(each.probabilities for each in aligned):
        return Result(value, classes)
    return Result(value, classes, chosen([ensembles.probabilities(site, each, classes) for each in aligned]))


def _unless_any_missing(site: Site, result: Result, others: Sequence[Column]) -> Result:
    def checked(column: Column) -> Column:
        slopes = [0, 1, *(0 for _ in others)]
        return site.build.apply(
            _if_known, column, *others, type=column.type, width=site.build.width(column), slopes=slopes
        )

    if not others:
        return result
    return replace(
        result,
        value=checked(result.value),
        probabilities=result.probabilities and checked(result.probabilities),
    )


def _if_known(values: Floats, *others: Floats) -> Floats:
    return masked(values, *others)
