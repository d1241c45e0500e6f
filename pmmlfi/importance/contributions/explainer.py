"""Feature impact: how much each field adds to each row's prediction."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.provenance import Measure
from pmmlfi.errors import UnsupportedError
from pmmlfi.importance.additive import as_sums
from pmmlfi.importance.contributions.exact import ExactContributions
from pmmlfi.importance.contributions.sampling import Sampler
from pmmlfi.importance.measurement import Measurement
from pmmlfi.importance.rollup import rollup
from pmmlfi.importance.sample import Sample
from pmmlfi.importance.study import Study
from pmmlfi.tables.source import Data
from pmmlfi.threads import CELLS_PER_CHUNK, chunked, in_threads


class ExplainerSettings(NamedTuple):
    features: bool = False
    background: Data | None = None
    samples: int | None = None
    seed: int = 0


class Block(NamedTuple):
    """The contributions of some rows."""

    rows: slice
    values: Floats  # [outputs, names, rows]
    bases: Floats  # [outputs, rows]
    errors: Floats | None


class Explainer:
    """Exact where the margin is a sum of trees and terms, and sampled otherwise."""

    def __init__(
        self, study: Study, sample: Sample, options: ExplainerSettings, background: Sample | None = None
    ) -> None:
        self.sample, self.options, self.pace = sample, options, study.pace
        model, prediction = sample.model, sample.prediction
        self.background = background or sample
        if options.background is not None:
            self.background = replace(
                study, source=model, data=options.background, weights=None, rows=None, whole=None
            ).unlabelled
        self.outputs = prediction.margin
        is_label = self.outputs.are_labels or (prediction.is_label and not self.outputs.classes)
        sums = None if is_label else as_sums(model, self.outputs)
        self.names = list(model.feature_columns if options.features else model.fields)
        self._exact = None if sums is None else ExactContributions(self.background, sums, self.pace)
        self._sampler = None if self._exact else self._make_sampler(is_label)

    @property
    def is_exact(self) -> bool:
        return self._sampler is None

    def settings(self) -> dict[str, object]:
        """For the provenance."""
        has_own_background = self.background is not self.sample
        weighed = "the background rows" if has_own_background else "these rows"
        return {
            "scale": self.outputs.scale,
            "samples": self._sampler and 2 * self._sampler.pairs,
            "seed": self._sampler and self.options.seed,
            "background": self.background.data_hash if has_own_background else None,
            "exact": self.is_exact,
            "assumed": f"Contributions are measured from the mean over {weighed}.",
        }

    def blocks(self) -> Iterator[Block]:
        model, rows = self.sample.model, self.sample.rows
        shares = rollup(list(model.feature_columns), model.summary.fields_of, list(model.fields))

        def explain(chunk: slice) -> Block:
            if self._sampler:
                values, errors, bases = self._sampler.explain(rows.keeping(chunk))
                return Block(chunk, values, bases, errors)
            assert self._exact is not None
            values = self._exact.explain(rows.keeping(chunk))
            bases = np.repeat(self._exact.bases[:, None], values.shape[2], axis=1)
            return Block(
                chunk,
                values if self.options.features else np.array([shares @ each for each in values]),
                bases,
                None,
            )

        if self._sampler:
            chunks = chunked(
                len(self.sample), max(self._sampler.cells_per_pair * 16, CELLS_PER_CHUNK / 256), fewest=1
            )
        else:
            chunks = chunked(
                len(self.sample), len(self.names) * len(self.outputs.parts), fewest=64, most=1024
            )
        return in_threads(explain, chunks, self.pace.jobs, self.pace.progress)

    def _make_sampler(self, is_label: bool) -> Sampler:
        label, result = self.sample.model.label, self.sample.result
        if self.options.features:
            raise UnsupportedError(
                f"{label}: its contributions are sampled over fields. Leave out --features."
            )
        if is_label and not result.classes:
            raise UnsupportedError(f"{label}: predicts an id, which contributions cannot add up to.")
        if self.sample.prediction.probabilities is not None or not result.classes:
            self.outputs = self.sample.prediction.value
        return Sampler(
            self.background, self.outputs, len(self.sample), self.options.samples, self.options.seed
        )


def mean_contributions(study: Study, options: ExplainerSettings) -> Measurement:
    """The mean absolute contribution, averaged over the classes where there are several."""
    sample = study.unlabelled
    explainer = Explainer(study, sample, options)
    totals, errors = np.zeros((2, len(explainer.names)))
    for block in explainer.blocks():
        weights = sample.weights_at(block.rows) / sample.total_weight
        totals += np.abs(block.values).mean(axis=0) @ weights
        errors += 0 if block.errors is None else block.errors.mean(axis=0) @ weights
    measures = [
        Measure(name, total, None if explainer.is_exact else error)
        for name, total, error in zip(explainer.names, totals.tolist(), errors.tolist(), strict=True)
    ]
    details = {**study.details(sample), **explainer.settings()}
    if options.features:
        return Measurement(measures, "feature", study.model.summary.fields_of, details)
    return Measurement(measures, details=details)
