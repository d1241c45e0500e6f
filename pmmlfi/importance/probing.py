"""Finding out what the last steps of a model do to its score, by running them on chosen values."""

from collections.abc import Callable
from itertools import dropwhile, takewhile

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.importance.additive import Outputs
from pmmlfi.scoring.compiled import CompiledModel
from pmmlfi.scoring.linear import Pick
from pmmlfi.scoring.lines import Part
from pmmlfi.scoring.program import ROW_COUNT, Step, Values

# Each scale that an output can be a straight line on, and the function that takes it there.
_LINKS: dict[str, Callable[[Floats], Floats]] = {
    "value": np.asarray,
    "log-odds": lambda probability: np.log(probability / (1 - probability)),
    "log": np.log,
}


def along(model: CompiledModel, source: int, slot: int, values: Floats) -> Floats | None:
    """What `slot` holds when `source` holds these values. None if it depends on more than that."""
    program = model.program
    plan = program.plan([slot], {source})
    reads_data = any(program.steps[each].function is None for each in set(plan) - {source, ROW_COUNT})
    if reads_data or program.steps[source].width > 1:
        return None
    given = Values(model.symbols.for_data(), {ROW_COUNT: np.zeros(len(values)), source: values})
    return program.evaluate(plan, given)[slot]


def score_behind(model: CompiledModel, slot: int) -> int | None:
    """The one number that a slot is a function of: a sum of trees or terms, with its scale and intercept."""
    steps = model.program.steps
    from_the_sum = list(
        dropwhile(lambda each: not isinstance(steps[each].function, Pick), _bottlenecks(model, slot))
    )
    rescaled = list(takewhile(lambda each: steps[each].slopes is not None, from_the_sum[1:]))
    return from_the_sum[len(rescaled)] if from_the_sum else None


@np.errstate(all="ignore")
def as_multiple_of(model: CompiledModel, source: int, slot: int, probes: Floats) -> Outputs | None:
    """`slot` as a multiple of `source` plus a constant, perhaps behind a link, if that is what it is."""
    values = along(model, source, slot, probes)
    for scale, link in _LINKS.items() if values is not None else ():
        line = link(np.asarray(values))
        if np.isfinite(line).all():
            factor, constant = np.polyfit(probes, line, 1).tolist()
            if np.abs(factor * probes + constant - line).max() < 1e-5 * np.ptp(line):
                return Outputs([Part(source, 0, factor, constant)], scale, [])
    return None


def _bottlenecks(model: CompiledModel, slot: int) -> list[int]:
    """The slots that every path from a feature to this one passes through, the earliest first."""
    steps = model.program.steps
    features = {column.slot for copies in model.feature_columns.values() for column in copies}
    plan = model.program.plan([slot], features)
    varying: set[int] = set()
    for each in plan:
        is_data = steps[each].function is None and each != ROW_COUNT
        if each in features or is_data or not varying.isdisjoint(steps[each].inputs):
            varying.add(each)
    found, needed = [], {slot}
    for each in reversed(plan):
        if each in needed and each not in features and steps[each].function is not None:
            if len(needed) == 1:
                found.append(each)
            needed.remove(each)
            needed.update(varying.intersection(_moved_by(steps[each])))
    return found[::-1]


def _moved_by(step: Step) -> list[int]:
    """Its inputs, but for those that it only checks for missing values."""
    if step.slopes is None:
        return list(step.inputs)
    return [each for each, slope in zip(step.inputs, step.slopes[1:], strict=True) if slope]
