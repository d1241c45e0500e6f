"""MiningModel: which segments apply, and the methods that select or chain them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from pmmlfi.document.xml import Element
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.faults import masked
from pmmlfi.scoring.models import ensembles
from pmmlfi.scoring.result import Result
from pmmlfi.scoring.transforms import logic
from pmmlfi.scoring.transforms.predicates import predicate_of

CHAINS = ("modelChain", "multiModelChain")
_METHODS = ("selectFirst", "selectAll", *CHAINS, *ensembles.METHODS)


class _Segment(NamedTuple):
    member: ModelContext
    applies: Column
    result: Result


def method_of(context: ModelContext) -> str:
    """How a model combines its segments. Empty for one whose member stands in no Segment."""
    if context.scope.model.kind != "MiningModel":
        return ""
    return context.choice(context.child(context.element, "Segmentation"), "multipleModelMethod", _METHODS)


def _treatment_of(context: ModelContext) -> str:
    treatments = ("returnMissing", "skipSegment", "continue")
    segmentation = context.child(context.element, "Segmentation")
    return context.choice(segmentation, "missingPredictionTreatment", treatments, "continue")


def applies(member: ModelContext) -> Column:
    """1 in the rows that a member's segment applies to."""
    scope, compiler, build = member.scope, member.compiler, member.build
    assert scope.parent is not None
    parent = compiler.context(scope.parent)
    if not (method := method_of(parent)):
        return build.constant(1.0, "boolean")

    def resolve(name: str, element: Element) -> Column:
        column = member.outside(name, element)
        return member.features.add(member.features.name(name), column)

    condition = predicate_of(member, member.segment, resolve)
    if method != "selectFirst":
        return condition
    never = build.constant(0.0, "boolean")
    if _treatment_of(parent) == "skipSegment":
        predicts = build.apply(logic.is_absent, compiler.result(scope).value, type="boolean", invert=True)
        condition = build.where(condition, predicts, never)
    return _unless_taken(member, never, condition)


def _unless_taken(member: ModelContext, if_taken: Column, otherwise: Column) -> Column:
    """`if_taken` in the rows that an earlier segment is the first to apply to."""
    scope, compiler, build = member.scope, member.compiler, member.build
    if scope.parent is None or scope.model.position == 1:
        return otherwise
    previous = compiler.context(scope.parent.members[scope.model.position - 2])
    is_taken = build.once(
        ("taken", previous),
        lambda: _unless_taken(previous, build.constant(1.0, "boolean"), compiler.applies(previous.scope)),
    )
    return build.where(is_taken, if_taken, otherwise)


def compile_model(context: ModelContext) -> Result:
    method, compiler, members = method_of(context), context.compiler, context.scope.members
    context.child(context.child(context.element, "Segmentation"), "Segment")
    conditions = [compiler.applies(member) for member in members]
    # Trees are read far faster together than one by one.
    compiler.shapes([each for each in members if each.model.kind == "TreeModel"])
    if method in ensembles.METHODS:
        return ensembles.Ensemble(context, method, _treatment_of(context), conditions).result()
    segments = [
        _Segment(compiler.context(member), condition, compiler.result(member, context.target.name))
        for member, condition in zip(members, conditions, strict=True)
    ]
    if method == "selectAll":
        every = [(each.applies, each.result.value) for each in segments]
        return Result(context.build.constant(np.nan), every=every)
    return _first(context, segments) if method == "selectFirst" else _chain(context, method, segments)


def _first(context: ModelContext, segments: Sequence[_Segment]) -> Result:
    build, selected = context.build, _last_that_applies(context, segments)
    ids = {float(at): build.symbols.number(each.member.segment_id) for at, each in enumerate(segments)}
    segment_id = build.lookup(_position_of_first(context, segments), ids, "string")
    return replace(selected, ranked={**selected.ranked, "entityId": [segment_id]})


def _chain(context: ModelContext, method: str, segments: Sequence[_Segment]) -> Result:
    build, target = context.build, context.target.name
    has_several_targets = len(context.scope.model.targets) > 1
    if target and (method == "multiModelChain" or has_several_targets):
        predicting = [each for each in segments if target in each.member.scope.model.targets]
    else:  # earlier models of another kind only hand on their outputs
        classifies = segments[-1].member.target.is_classifier
        predicting = [each for each in segments if each.member.target.is_classifier == classifies]
    if not predicting and method == "modelChain":
        return Result(build.constant(np.nan))
    if not predicting:
        raise context.invalid(context.element, f"has no segment that predicts {target!r}")
    result = _last_that_applies(context, predicting)
    zero, deciding = build.constant(0.0), []
    if method == "modelChain" and has_several_targets:  # it predicts only what its last segment to apply does
        latest_first = segments[::-1]
        predicts = {float(at): 0.0 for at, each in enumerate(latest_first) if each in predicting}
        deciding.append(build.lookup(_position_of_first(context, latest_first), predicts, "double"))
    if _treatment_of(context) == "returnMissing":
        others = [each for each in segments if each.result is not result]
        deciding += [build.where(each.applies, each.result.value, zero) for each in others]
    return _unless_any_missing(context, result, deciding)


def _position_of_first(context: ModelContext, segments: Sequence[_Segment]) -> Column:
    """For each row, the position of the first of these segments that applies to it."""
    return context.build.apply(logic.first_true, *(each.applies for each in segments), lazy=True)


def _last_that_applies(context: ModelContext, segments: Sequence[_Segment]) -> Result:
    build, target = context.build, context.target
    always = [at for at, each in enumerate(segments) if each.applies.constant == 1]
    latest_first = segments[max(always, default=0) :][::-1]
    results = [each.result for each in latest_first]
    if latest_first[0].applies.constant == 1:
        return results[0]
    position = _position_of_first(context, latest_first)

    def chosen(options: Sequence[Column], data_type: str = "double") -> Column:
        width = build.width(options[0])
        return build.apply(logic.choose, position, *options, type=data_type, width=width, lazy=True)

    ranked = {}
    for feature in dict.fromkeys(feature for each in results for feature in each.ranked):
        by_rank = list(zip_longest(*(each.ranked.get(feature, ()) for each in results)))
        ranked[feature] = [
            chosen([each or build.constant(np.nan) for each in options], next(filter(None, options)).type)
            for options in by_rank
        ]
    data_type = target.type if target.is_classifier else results[0].value.type
    value = chosen([build.cast(each.value, data_type) for each in results], data_type)
    if not target.is_classifier:
        reasons = [
            reason._replace(code=build.where(build.is_level(position, at), reason.code))
            for at, each in reversed(list(enumerate(results)))
            for reason in each.reasons
        ]
        is_adverse = any(each.higher_is_adverse for each in results)
        return Result(value, ranked=ranked, reasons=reasons, higher_is_adverse=is_adverse)
    aligned = [ensembles.in_target_type(context, each) for each in results]
    classes = target.classes(label for each in aligned for label in each.classes)
    if not any(each.probabilities for each in aligned):
        return Result(value, classes, ranked=ranked)
    probabilities = chosen([ensembles.probabilities(context, each, classes) for each in aligned])
    votes = probabilities if all(each.votes for each in aligned) else None
    return Result(value, classes, probabilities, votes=votes, ranked=ranked)


def _unless_any_missing(context: ModelContext, result: Result, others: Sequence[Column]) -> Result:
    def checked(column: Column) -> Column:
        slopes = [0, 1, *(0 for _ in others)]
        width = context.build.width(column)
        return context.build.apply(masked, column, *others, type=column.type, width=width, slopes=slopes)

    if not others:
        return result
    probabilities = result.probabilities and checked(result.probabilities)
    return replace(result, value=checked(result.value), probabilities=probabilities)
