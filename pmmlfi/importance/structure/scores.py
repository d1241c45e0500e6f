"""The sums of terms or of trees inside a model that is not itself a sum, such as a calibrated one."""

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.importance.additive import Outputs, Sum, as_sums
from pmmlfi.importance.prediction import Prediction
from pmmlfi.importance.sample import Sample
from pmmlfi.scoring.compiled import CompiledModel
from pmmlfi.scoring.linear import Pick
from pmmlfi.scoring.lines import Part
from pmmlfi.scoring.program import ROW_COUNT


def inner_scores(model: CompiledModel, prediction: Prediction) -> dict[Part, Sum] | None:
    """The last sums before the prediction, in the file's order. None if a field also takes another way."""
    steps = model.program.steps
    features = {column.slot for copies in model.feature_columns.values() for column in copies}
    fixed = {model.fields[name].slot for name in prediction.fixed_fields}
    handed_on = _scores_handed_on(model)
    found: dict[Part, Sum] = {}
    pending = [Part(part.slot, part.row) for part in prediction.value.parts]
    seen: set[Part] = set()
    while pending:
        part = pending.pop()
        if part in seen or part.slot in (ROW_COUNT, *fixed):
            continue
        seen.add(part)
        step = steps[part.slot]
        if part.slot in features or step.function is None:
            return None
        if sums := as_sums(model, Outputs([part], "value", [])):
            # A calibration rescales a member's score before it bends it. The member's own is wanted.
            sources = handed_on.intersection(model.program.plan([part.slot]))
            if len(sources) == 1 and part.slot not in sources:
                pending.append(Part(*sources))
            else:
                found[part] = sums[0]
        elif isinstance(step.function, Pick):
            pending.append(Part(step.inputs[0], step.function.row))
        else:
            pending += [Part(slot, row) for slot in step.inputs for row in range(steps[slot].width)]
    return {part: found[part] for part in sorted(found) if found[part].features or found[part].forests}


def _scores_handed_on(model: CompiledModel) -> set[int]:
    """The slots of the numbers that the members of chains predict."""
    members = [member for each in model.scope.walk() if each.is_chain for member in each.members[:-1]]
    assert model.compiler is not None
    results = (model.compiler.result(each) for each in members if len(each.model.targets) < 2)
    return {each.value.slot for each in results if not each.classes and each.margin is None}


def classes_predicted_by(sample: Sample, probabilities: Floats) -> list[float]:
    """The classes that a two-class member says yes to, as one of an ordinal or one-against-all model does.

    They are those that it finds the most probable, and as many as make its mean probability true.
    """
    assert sample.truth is not None
    classes = np.array(sample.result.classes)
    is_of_class = sample.one_hot(sample.truth)
    counts = is_of_class.sum(axis=0)
    order = np.argsort(-(probabilities @ is_of_class) / np.maximum(counts, 1))
    prevalences = np.cumsum(counts[order])[:-1] / counts.sum()
    return list(classes[order[: np.abs(prevalences - probabilities.mean()).argmin() + 1]])
