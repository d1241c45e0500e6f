"""What happens to a model's result: its Targets, and its Output."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element
from pmmlfi.lineage.scope import Field
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.faults import fill_missing, masked
from pmmlfi.scoring.result import Result
from pmmlfi.scoring.transforms import logic
from pmmlfi.scoring.transforms.expressions import derived
from pmmlfi.scoring.transforms.functions import round_half_up

_CASTS: dict[str, Callable[..., Floats]] = {"round": round_half_up, "ceiling": np.ceil, "floor": np.floor}
_SYNONYMS = {"clusterId": "entityId", "clusterAffinity": "affinity", "entityAffinity": "affinity"}
_FEATURES = (
    *("predictedValue", "predictedDisplayValue", "transformedValue", "decision", "probability"),
    *("confidence", "residual", "entityId", "affinity", "reasonCode", *_SYNONYMS),
)


def with_targets(context: ModelContext, result: Result) -> Result:
    target = context.target.adjustments
    if result.classes:
        return result if target is None else _with_priors(context, result, target)
    value = result.value if target is None else _adjusted(context, result.value, target)
    if context.target.type == "float" and value.type == "double":
        value = context.build.cast(value, "float")
    return replace(result, value=value)


def _adjusted(context: ModelContext, value: Column, target: Element) -> Column:
    build = context.build
    if (default := target.find("TargetValue[@defaultValue]")) is not None:
        value = build.fill(value, context.number(default, "defaultValue"))
    if "min" in target.attrib or "max" in target.attrib:
        low, high = context.number(target, "min", -np.inf), context.number(target, "max", np.inf)
        value = build.apply(np.clip, value, min=low, max=high)
    factor = context.number(target, "rescaleFactor", 1.0)
    constant = context.number(target, "rescaleConstant", 0.0)
    if context.is_float32:
        value = context.rounded(build.rescale(value, float(np.float32(factor))))
        value = context.rounded(build.rescale(value, 1, float(np.float32(constant))))
    else:
        value = build.rescale(value, factor, constant)
    cast = context.choice(target, "castInteger", _CASTS, "")
    return build.apply(_CASTS[cast], value, type="integer") if cast else value


def output(context: ModelContext, field: Field) -> Column:
    element, build = field.element, context.build
    assert element is not None
    feature = context.choice(element, "feature", _FEATURES, "predictedValue")
    feature = _SYNONYMS.get(feature, feature)
    is_expression = feature in ("transformedValue", "decision")

    def resolve(name: str, reference: Element) -> Column:
        return context.resolved(context.scope.lookup_for(field, name), name, reference)

    if is_expression and element.get("segmentId") is None:
        return derived(context, element, resolve)
    source, condition = _source(context, element)
    if is_expression:
        name = context.text(element, "value")
        column = source.resolved(source.scope.outputs.get(name), name, element)
    else:
        column = _part(source, element, feature, context.compiler.result(source.scope, source.target.name))
    declared = context.data_type(element, column.type)
    # Exporters copy an integer target's type to the output of a regression, whose values have fractions.
    is_fraction = declared == "integer" and column.type in ("float", "double")
    column = column if is_fraction else build.cast(column, declared)
    return column if condition is None else build.where(condition, column)


def _source(context: ModelContext, element: Element) -> tuple[ModelContext, Column | None]:
    """The model whose result an OutputField gives, and the rows where it applies, if not all."""
    compiler, wanted, target = context.compiler, element.get("segmentId"), element.get("targetField")
    if wanted is None:
        return compiler.context(context.scope, target), None
    for member in context.scope.members:
        if compiler.context(member).segment_id == wanted:
            return compiler.context(member, target), compiler.applies(member)
    raise context.invalid(element, f"names the segment {wanted!r}, which the model lacks")


def _part(context: ModelContext, element: Element, feature: str, result: Result) -> Column:
    build, rank, wanted = context.build, int(context.number(element, "rank", 1)), element.get("value")
    if result.every or rank < 1:
        raise context.unsupported(element, " of a list of results, or with a rank below 1")
    context.choice(element, "rankOrder", ("descending",), "descending")
    if feature == "affinity" and wanted is not None and wanted in result.affinities:
        return result.affinities[wanted]
    if feature in result.ranked:
        ranked = result.ranked[feature]
        column = ranked[rank - 1] if rank <= len(ranked) else build.constant(np.nan, ranked[0].type)
        if feature == "confidence" and wanted is not None:
            is_other = build.rescale(context.is_level(result.value, wanted, element), -1, 1)
            return build.where(is_other, build.constant(0.0), column)
        return column
    value = result.value
    if rank > 1 and result.probabilities is not None:
        classes = np.array(result.classes)
        value = build.apply(_ranked_class, result.probabilities, type=value.type, classes=classes, rank=rank)
    elif rank > 1:
        raise context.unsupported(element, f" with rank {rank} of this model's {feature}")
    if feature == "predictedValue":
        return value
    if feature == "predictedDisplayValue":
        return _display_value(context, value)
    if feature == "residual" and context.target.field is not None:
        actual = _actual(context, context.target.field.name, element, result)
        return _residual(context, element, result, actual)
    scores = result.confidences if feature == "confidence" else result.probabilities
    if feature not in ("probability", "confidence") or scores is None:
        kind = context.scope.model.kind
        raise context.unsupported(element, f" with feature={feature!r}, which this {kind} does not give")
    if wanted is None:
        return _of_class(context, result, scores, value)
    label = build.symbols.parse(wanted, value.type)
    if label is None or label not in result.classes:
        return build.rescale(build.pick(scores, 0), 0.0)
    return build.pick(scores, list(result.classes).index(label), scores.type)


def _of_class(context: ModelContext, result: Result, scores: Column, label: Column) -> Column:
    build = context.build
    position = build.lookup(label, {each: at for at, each in enumerate(result.classes)}, "double")
    return build.apply(logic.choose, position, *(build.pick(scores, at) for at in range(len(result.classes))))


def _actual(context: ModelContext, name: str, element: Element, result: Result) -> Column:
    """The target's column in the data, which may spell the classes otherwise than the model."""
    column, inputs = context.column(name, element), context.compiler.inputs
    if result.classes and name in inputs and not inputs[name].treatment.domain.valid:
        inputs[name] = inputs[name].with_categories(result.classes)
    spellings = {
        context.target.label(spelling, each): context.target.label_in(each)
        for each in _values_with("rawDataValue", context.target.adjustments)
        for spelling in (context.text(each, "rawDataValue"), context.text(each, "rawDataValue").strip())
    }
    return _respelled(context, column, spellings, column.type)


def _residual(context: ModelContext, element: Element, result: Result, actual: Column) -> Column:
    build = context.build
    if not result.classes:
        return build.apply(np.subtract, build.numeric(actual), result.value)
    if result.probabilities is None:
        raise context.unsupported(element, " with the residual of a classifier that gives no probabilities")
    # As in JPMML, it is the residual of the predicted class, whichever class the field names.
    is_right = build.apply(logic.compare, actual, result.value, test=np.equal)
    return build.apply(np.subtract, is_right, _of_class(context, result, result.probabilities, result.value))


def _display_value(context: ModelContext, value: Column) -> Column:
    target = context.target
    spellings = {
        target.label_in(each): context.build.symbols.number(context.text(each, "displayValue"))
        for each in _values_with("displayValue", target.element, target.adjustments)
    }
    return _respelled(context, value, spellings, "string")


def _values_with(name: str, *holders: Element | None) -> list[Element]:
    """The Values or TargetValues that have an attribute."""
    path = f"*[@{name}][@value]"
    return [each for holder in holders if holder is not None for each in holder.iterfind(path)]


def _respelled(context: ModelContext, column: Column, spellings: dict[float, float], type: str) -> Column:
    """Values that have no other spelling keep their own."""
    if not spellings:
        return column
    respelled = context.build.lookup(column, spellings, type)
    return context.build.apply(logic.first_known, respelled, context.build.cast(column, type), type=type)


def _with_priors(context: ModelContext, result: Result, target: Element) -> Result:
    """Where a classifier has no prediction, the classes' prior probabilities stand in."""
    stated = target.findall("TargetValue[@priorProbability]")
    priors = {context.target.label_in(each): context.number(each, "priorProbability") for each in stated}
    if not priors:
        return result
    value = context.build.fill(result.value, max(priors, key=priors.__getitem__))
    if result.probabilities is None:
        return replace(result, value=value)
    shares = np.array([[priors.get(each, 0.0)] for each in result.classes])
    filled = context.build.apply(
        fill_missing, result.probabilities, width=len(shares), lazy=True, replacement=shares
    )
    return replace(result, value=value, probabilities=filled)


def _ranked_class(probabilities: Floats, *, classes: Floats, rank: int) -> Floats:
    if rank > len(classes):
        return np.full(probabilities.shape[1], np.nan)
    return masked(classes[np.argsort(-probabilities, axis=0, kind="stable")[rank - 1]], probabilities)
