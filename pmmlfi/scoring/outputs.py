"""What happens to a model's result: its Targets, and its Output."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element
from pmmlfi.lineage.scope import Field
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.faults import fill_missing, masked
from pmmlfi.scoring.result import Result
from pmmlfi.scoring.site import Site
from pmmlfi.scoring.transforms import logic
from pmmlfi.scoring.transforms.expressions import derived
from pmmlfi.scoring.transforms.functions import round_half_up

_CASTS: dict[str, Callable[[Floats], Floats]] = {
    "round": round_half_up,
    "ceiling": np.ceil,
    "floor": np.floor,
}
_SYNONYMS = {"clusterId": "entityId", "clusterAffinity": "affinity", "entityAffinity": "affinity"}
_FEATURES = (
    *("predictedValue", "predictedDisplayValue", "transformedValue", "decision", "probability"),
    *("confidence", "residual", "entityId", "affinity", "reasonCode", *_SYNONYMS),
)


def with_targets(site: Site, result: Result) -> Result:
    build, target = site.build, _target(site)
    if result.classes:
        return result if target is None else _with_priors(site, result, target)
    value = result.value
    if target is not None:
        if (default := target.find("TargetValue[@defaultValue]")) is not None:
            value = build.fill(value, site.number(default, "defaultValue"))
        if "min" in target.attrib or "max" in target.attrib:
            value = build.apply(
                np.clip,
                value,
                min=site.number(target, "min", -np.inf),
                max=site.number(target, "max", np.inf),
            )
        factor, constant = (
            site.number(target, "rescaleFactor", 1.0),
            site.number(target, "rescaleConstant", 0.0),
        )
        if site.is_float32:
            value = site.rounded(build.rescale(value, float(np.float32(factor))))
            value = site.rounded(build.rescale(value, 1, float(np.float32(constant))))
        else:
            value = build.rescale(value, factor, constant)
        if cast := site.choice(target, "castInteger", _CASTS, ""):
            value = build.apply(_CASTS[cast], value, type="integer")
    if site.target_type == "float" and value.type == "double":
        value = build.cast(value, "float")
    return replace(result, value=value)


def output(site: Site, field: Field) -> Column:
    element, build = field.element, site.build
    assert element is not None
    feature = site.choice(element, "feature", _FEATURES, "predictedValue")
    feature = _SYNONYMS.get(feature, feature)
    if feature in ("transformedValue", "decision") and element.get("segmentId") is None:
        return derived(
            site, element, lambda name, at: site.resolved(site.scope.lookup_for(field, name), name, at)
        )
    source, condition = _source(site, element)
    if feature in ("transformedValue", "decision"):
        name = site.text(element, "value")
        column = source.resolved(source.scope.outputs.get(name), name, element)
    else:
        column = _part(source, element, feature, site.compiler.result(source.scope, source.target_name))
    declared = site.data_type(element, column.type)
    # Exporters copy an integer target's type to the output of a regression, whose values have fractions.
    is_fraction = declared == "integer" and column.type in ("float", "double")
    column = column if is_fraction else build.cast(column, declared)
    return column if condition is None else build.where(condition, column)


def _source(site: Site, element: Element) -> tuple[Site, Column | None]:
    """The model whose result an OutputField gives, and the rows where it applies, if not all."""
    compiler, wanted, target = site.compiler, element.get("segmentId"), element.get("targetField")
    if wanted is None:
        return compiler.site(site.scope, target), None
    for member in site.scope.members:
        if compiler.site(member).segment_id == wanted:
            return compiler.site(member, target), compiler.applies(member)
    raise site.invalid(element, f"names the segment {wanted!r}, which the model lacks")


def _part(site: Site, element: Element, feature: str, result: Result) -> Column:
    build, rank, wanted = site.build, int(site.number(element, "rank", 1)), element.get("value")
    if result.every or rank < 1:
        raise site.unsupported(element, " of a list of results, or with a rank below 1")
    site.choice(element, "rankOrder", ("descending",), "descending")
    if feature == "affinity" and wanted is not None and wanted in result.affinities:
        return result.affinities[wanted]
    if feature in result.ranked:
        ranked = result.ranked[feature]
        column = ranked[rank - 1] if rank <= len(ranked) else build.constant(np.nan, ranked[0].type)
        if feature == "confidence" and wanted is not None:
            return build.where(
                build.rescale(site.is_level(result.value, wanted), -1, 1), build.constant(0.0), column
            )
        return column
    value = result.value
    if rank > 1 and result.probabilities is not None:
        value = build.apply(
            _ranked_class, result.probabilities, type=value.type, classes=np.array(result.classes), rank=rank
        )
    elif rank > 1:
        raise site.unsupported(element, f" with rank {rank} of this model's {feature}")
    if feature == "predictedValue":
        return value
    if feature == "predictedDisplayValue":
        return _display_value(site, value)
    if feature == "residual" and site.target is not None:
        return _residual(site, element, result, site.column(site.target.name, element))
    scores = result.confidences if feature == "confidence" else result.probabilities
    if feature not in ("probability", "confidence") or scores is None:
        raise site.unsupported(
            element, f" with feature={feature!r}, which this {site.scope.model.kind} does not give"
        )
    if wanted is None:
        return _of_class(site, result, scores, value)
    label = build.symbols.parse(wanted, value.type)
    if label is None or label not in result.classes:
        return build.rescale(build.pick(scores, 0), 0.0)
    return build.pick(scores, list(result.classes).index(label), scores.type)


def _of_class(site: Site, result: Result, scores: Column, label: Column) -> Column:
    build = site.build
    position = build.lookup(label, {each: at for at, each in enumerate(result.classes)}, "double")
    return build.apply(logic.choose, position, *(build.pick(scores, at) for at in range(len(result.classes))))


def _residual(site: Site, element: Element, result: Result, actual: Column) -> Column:
    if not result.classes:
        return site.build.apply(np.subtract, site.numeric(actual), result.value)
    if result.probabilities is None:
        raise site.unsupported(element, " with the residual of a classifier that gives no probabilities")
    # As in JPMML, it is the residual of the predicted class, whichever class the field names.
    is_right = site.build.apply(logic.compare, actual, result.value, test=np.equal)
    return site.build.apply(
        np.subtract, is_right, _of_class(site, result, result.probabilities, result.value)
    )


def _display_value(site: Site, value: Column) -> Column:
    target, field = _target(site), site.target and site.target.element
    named = [
        each
        for holder in (field, target)
        if holder is not None
        for each in holder.iterfind("*[@displayValue][@value]")
    ]
    table = {
        site.label(site.text(each, "value"), each): site.build.symbols.number(site.text(each, "displayValue"))
        for each in named
    }
    if not table:
        return value
    shown = site.build.lookup(value, table, "string")
    return site.build.apply(logic.first_known, shown, site.build.cast(value, "string"), type="string")


def _target(site: Site) -> Element | None:
    targets = site.element.findall("Targets/Target")
    named = (each for each in targets if each.get("field") == site.target_name)
    return next(named, targets[0] if len(targets) == 1 and len(site.scope.model.targets) < 2 else None)


def _with_priors(site: Site, result: Result, target: Element) -> Result:
    """Where a classifier has no prediction, the classes' prior probabilities stand in."""
    stated = target.findall("TargetValue[@priorProbability]")
    priors = {
        site.label(site.text(each, "value"), each): site.number(each, "priorProbability") for each in stated
    }
    if not priors:
        return result
    value = site.build.fill(result.value, max(priors, key=priors.__getitem__))
    if result.probabilities is None:
        return replace(result, value=value)
    shares = np.array([[priors.get(each, 0.0)] for each in result.classes])
    filled = site.build.apply(
        fill_missing, result.probabilities, width=len(shares), lazy=True, replacement=shares
    )
    return replace(result, value=value, probabilities=filled)


def _ranked_class(probabilities: Floats, *, classes: Floats, rank: int) -> Floats:
    if rank > len(classes):
        return np.full(probabilities.shape[1], np.nan)
    return masked(classes[np.argsort(-probabilities, axis=0, kind="stable")[rank - 1]], probabilities)
