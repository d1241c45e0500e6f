"""The importance of a regression's or a scorecard's terms: how far each moves the score."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pmmlfi.arrays import Floats
from pmmlfi.document.provenance import Measure
from pmmlfi.errors import DataError, UnsupportedError, listing
from pmmlfi.importance.additive import Sum, as_sums
from pmmlfi.importance.measurement import Measurement
from pmmlfi.importance.rollup import rollup, themselves
from pmmlfi.importance.sample import Sample
from pmmlfi.importance.structure.scores import inner_scores
from pmmlfi.importance.study import Study
from pmmlfi.scoring.sparse import FeatureMatrix
from pmmlfi.threads import chunked

_SUMS_OF_TERMS = ("RegressionModel", "GeneralRegressionModel", "Scorecard", "MiningModel")


class _Scores(NamedTuple):
    sums: Sequence[Sum]
    names: Sequence[str]  # of the classes, or the scores' numbers
    scale: str
    are_inner: bool = False  # whether further steps combine them into the prediction


class Terms:
    """The features that a model's margin is a weighted sum of. An offset is none."""

    def __init__(self, study: Study) -> None:
        model, self.scores = study.model, _scores(study)
        fixed, fields_of = set(study.prediction.fixed_fields), model.summary.fields_of
        pairs = [
            (name, column.slot)
            for name, copies in model.feature_columns.items()
            for column in copies
            if not (fields_of[name] and fixed.issuperset(fields_of[name]))
        ]
        self.names = [name for name, _ in pairs]
        self.slots = [slot for _, slot in pairs]
        self.features = list(dict.fromkeys(self.names))
        # [scores, terms]
        self._stated = np.array(
            [[each.features.get(slot, 0.0) for slot in self.slots] for each in self.scores.sums]
        )
        # Adding the same to every class changes nothing, so that part is taken out.
        compete = len(self._stated) > 1 and not self.scores.are_inner
        self.weights: Floats = self._stated - self._stated.mean(axis=0) if compete else self._stated

    def sizes(self) -> dict[str, float]:
        """Each feature's absolute coefficient, averaged over the scores."""
        sizes = np.abs(self._by_feature(self.weights)).mean(axis=0)
        return dict(zip(self.features, sizes.tolist(), strict=True))

    def signed(self) -> dict[str, Mapping[str, float]]:
        """A column of coefficients for each score."""
        names = self.scores.names
        headers = [f"coefficient({name})" for name in names] if len(names) > 1 else ["coefficient"]
        return {
            header: dict(zip(self.features, own.tolist(), strict=True))
            for header, own in zip(headers, self._by_feature(self._stated), strict=True)
        }

    def details(self, assumed: str, *, is_exact: bool) -> dict[str, object]:
        is_a_mean = self.scores.are_inner and len(self.scores.sums) > 1
        if is_a_mean:
            assumed += (
                f" It is the mean over the {len(self.scores.sums)} linear scores that the model combines."
            )
        return {"scale": self.scores.scale, "exact": is_exact and not is_a_mean, "assumed": assumed}

    def _by_feature(self, weights: Floats) -> Floats:
        return np.asarray(rollup(self.names, themselves(self.features), self.features) @ weights.T).T


def coefficients(study: Study, *, features: bool) -> Measurement:
    terms, summary = Terms(study), study.model.summary
    if study.data is None:
        return _from_the_file(study, terms)
    sample, names = study.unlabelled, list(study.model.feature_columns if features else study.model.fields)
    shares = rollup(terms.names, themselves(names) if features else summary.fields_of, names)
    measures = [Measure(*each) for each in zip(names, _spreads(sample, terms, shares).tolist(), strict=True)]
    assumed = "Each value is the standard deviation of what the input adds to these rows' scores."
    details = {**study.details(sample), **terms.details(assumed, is_exact=True)}
    if features:
        return Measurement(measures, "feature", summary.fields_of, details, columns=terms.signed())
    return Measurement(measures, details=details)


def absolute_coefficients(study: Study) -> Measurement:
    """The coefficients as they stand. They rank units, but some files state them."""
    measures = [Measure(*each) for each in Terms(study).sizes().items()]
    return Measurement(measures, "feature", study.model.summary.fields_of, {"exact": True})


def _scores(study: Study) -> _Scores:
    model, prediction = study.model, study.prediction
    outputs, found = prediction.margin, None
    if sums := as_sums(model, outputs):
        names = [model.symbols.spell(each, prediction.result.value.type) for each in outputs.classes]
        found = _Scores(sums, names, outputs.scale)
    elif all(each.model.kind in _SUMS_OF_TERMS for each in study.scope.walk()) and (
        inner := inner_scores(model, prediction)
    ):
        found = _Scores(list(inner.values()), [str(at + 1) for at in range(len(inner))], "margin", True)
    if found is None or any(each.forests for each in found.sums):
        raise UnsupportedError(
            f"{model.label}: is no regression or scorecard, so it has no coefficients. Try permutation."
        )
    return found


def _from_the_file(study: Study, terms: Terms) -> Measurement:
    summary, sizes = study.model.summary, terms.sizes()
    if raw := [name for name, size in sizes.items() if size and summary.scalings[name] != "standardised"]:
        raise DataError(
            f"{study.label}: the file does not standardise {listing(raw, 4)}, so their coefficients are "
            "in different units. Give rows to measure their spread on, with `data=`."
        )
    details = terms.details(
        "The file's scaling gives each feature a standard deviation of 1.", is_exact=False
    )
    measures = [Measure(*each) for each in sizes.items()]
    return Measurement(measures, "feature", summary.fields_of, details, columns=terms.signed())


def _spreads(sample: Sample, terms: Terms, shares: sparse.csr_array) -> Floats:
    """A field's terms are summed before their spread is taken, so its categories' coding does not matter."""
    matrix = FeatureMatrix(sample.model.program, terms.slots)
    totals, moments = [], []
    for chunk in chunked(len(sample), 4 * len(matrix.plan)):
        x, weights = matrix.on(sample.rows, chunk), sample.weights_at(chunk)
        x.data = np.nan_to_num(x.data)
        if weights.any():
            totals.append(weights.sum())
            moments.append([_moments(sparse.csr_array(shares * own) @ x, weights) for own in terms.weights])
    means, squares = np.moveaxis(np.array(moments), 2, 0)  # [chunks, scores, inputs]
    between = np.average((means - np.average(means, axis=0, weights=totals)) ** 2, axis=0, weights=totals)
    return np.asarray(np.sqrt(squares.sum(axis=0) / sum(totals) + between).mean(axis=0))


def _moments(values: sparse.csr_array, weights: Floats) -> tuple[Floats, Floats]:
    """Each row's mean, and its sum of squares about it. Squares about 0 would lose large values' digits."""
    mean, cells = values @ weights / weights.sum(), values.tocoo()
    stored_weights = weights[cells.col]
    stored = np.bincount(cells.row, stored_weights * (cells.data - mean[cells.row]) ** 2, len(mean))
    of_zeros = weights.sum() - np.bincount(cells.row, stored_weights, len(mean))
    has_zeros = np.diff(values.indptr) < len(weights)
    return mean, stored + np.where(has_zeros, of_zeros.clip(0), 0) * mean**2
