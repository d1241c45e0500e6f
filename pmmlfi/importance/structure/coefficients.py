"""The importance of a regression's or a scorecard's terms: how far each moves the score."""

import numpy as np
from scipy import sparse

from pmmlfi.arrays import Floats
from pmmlfi.document.provenance import Measure
from pmmlfi.errors import DataError, UnsupportedError, listing
from pmmlfi.importance.additive import as_sums
from pmmlfi.importance.measurement import Measurement
from pmmlfi.importance.rollup import rollup, themselves
from pmmlfi.importance.sample import Sample
from pmmlfi.importance.study import Study
from pmmlfi.threads import chunked


class Terms:
    """The features that a model's margin is a weighted sum of."""

    def __init__(self, study: Study) -> None:
        model, outputs = study.model, study.prediction.margin
        sums = as_sums(model, outputs)
        if sums is None or any(each.forests for each in sums):
            raise UnsupportedError(
                f"{model.label}: is no regression or scorecard, so it has no coefficients. Try permutation."
            )
        pairs = [(name, column.slot) for name, copies in model.feature_columns.items() for column in copies]
        self.scale = outputs.scale
        self.names = [name for name, _ in pairs]
        self.slots = [slot for _, slot in pairs]
        # [outputs, terms]. Adding the same to every class changes nothing, so that part is taken out.
        weights = np.array([[each.features.get(slot, 0.0) for slot in self.slots] for each in sums])
        self.weights: Floats = weights - weights.mean(axis=0) if len(weights) > 1 else weights

    def sizes(self) -> dict[str, float]:
        """Each feature's absolute coefficient, averaged over the classes."""
        names = list(dict.fromkeys(self.names))
        merged = rollup(self.names, themselves(names), names) @ self.weights.T
        return dict(zip(names, np.abs(merged).mean(axis=1).tolist(), strict=True))


def coefficients(study: Study, *, features: bool) -> Measurement:
    terms, model = Terms(study), study.model
    summary = model.summary
    if study.data is None:
        if raw := [
            name for name, size in terms.sizes().items() if size and summary.scalings[name] != "standardised"
        ]:
            raise DataError(
                f"{model.label}: the file does not standardise {listing(raw, 4)}, so their coefficients are "
                "in different units. Give rows to measure their spread on, with --data."
            )
        measures = [Measure(*each) for each in terms.sizes().items()]
        assumed = "The file's scaling gives each feature a standard deviation of 1."
        details = {"scale": terms.scale, "exact": False, "assumed": assumed}
        return Measurement(measures, "feature", summary.fields_of, details)

    sample, names = study.unlabelled, list(model.feature_columns if features else model.fields)
    shares = rollup(terms.names, themselves(names) if features else summary.fields_of, names)
    measures = [Measure(*each) for each in zip(names, _spreads(sample, terms, shares).tolist(), strict=True)]
    assumed = "Each value is the standard deviation of what the input adds to these rows' scores."
    details = {**study.details(sample), "scale": terms.scale, "exact": True, "assumed": assumed}
    if features:
        return Measurement(measures, "feature", summary.fields_of, details)
    return Measurement(measures, details=details)


def _spreads(sample: Sample, terms: Terms, shares: sparse.csr_array) -> Floats:
    """A field's terms are summed before their spread is taken, so its categories' coding does not matter."""
    program, plan = sample.model.program, sample.model.program.plan(terms.slots)
    sums = np.zeros((2, len(terms.weights), shares.shape[0]))
    origin = None  # a row to measure from, since squares of large values would lose the digits
    for chunk in chunked(len(sample), len(plan)):
        values = program.evaluate_on(plan, sample.rows, chunk)
        weights = sample.weights_at(chunk)
        x = np.nan_to_num(np.array([values[slot] for slot in terms.slots]).reshape(-1, len(weights)))
        origin = x[:, :1] if origin is None else origin
        for output, own in enumerate(terms.weights):
            added = shares @ (own[:, None] * (x - origin))
            sums[:, output] += added @ weights, added**2 @ weights
    mean, mean_square = sums / sample.total_weight
    return np.asarray(np.sqrt(np.maximum(mean_square - mean**2, 0)).mean(axis=0))


def absolute_coefficients(study: Study) -> Measurement:
    """The coefficients as they stand. They rank units, but some files state them."""
    measures = [Measure(*each) for each in Terms(study).sizes().items()]
    return Measurement(measures, "feature", study.model.summary.fields_of, {"exact": True})
