"""A model and a background, ready to explain any rows."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from pmmlfi.errors import Note, check_whole, counted, listing, note
from pmmlfi.importance.additive import as_sums, as_votes
from pmmlfi.importance.contributions.exact import Exact
from pmmlfi.importance.contributions.feature_sampling import FeatureSampler
from pmmlfi.importance.contributions.layout import ColumnLayout
from pmmlfi.importance.contributions.sampling import Budget, Sampler
from pmmlfi.importance.contributions.values import Contributions
from pmmlfi.importance.groups import GroupChoice, chosen_groups, grouped_inputs
from pmmlfi.importance.quantity import Label, Quantity, Scale, choose_quantity
from pmmlfi.importance.sample import Sample
from pmmlfi.importance.study import Study, named_rows
from pmmlfi.scoring.program import Rows
from pmmlfi.tables.source import Data, DataSource
from pmmlfi.threads import in_threads

Done = TypeVar("Done")

# With a background, a row's samples are those of a job of so many rows, however many it comes with.
_NOMINAL_ROWS = 512
_OPERATIONS_PER_SECOND, _LONG_SECONDS = 1e9, 20


class ExplainerSettings(NamedTuple):
    features: bool = False
    background: Data | None = None
    samples: int | None = None
    seed: int = 0
    class_: Label | None = None
    scale: Scale | None = None
    groups: GroupChoice = None


def background_study(study: Study, data: Data, weights: str | None) -> Study:
    """The same model and prediction on another table, whose columns stand for the same fields."""
    rows = named_rows(data, study.data.names if isinstance(study.data, DataSource) else None)
    return replace(study, source=study.model, data=rows, weights=weights, columns=(), rows=None, origin=None)


class Explainer:
    """Exact where what is explained is a sum of trees and terms, and sampled otherwise.

    `background` holds the rows of `settings.background`, or else those that are explained.
    """

    def __init__(self, study: Study, background: Sample, settings: ExplainerSettings) -> None:
        if settings.samples is not None:
            check_whole("`samples=`", settings.samples, least=4)
        model, prediction = background.model, background.prediction
        self.background, self.settings, self._pace = background, settings, study.pace
        self.label, self._weights = model.label, study.weights
        inputs = model.feature_columns if settings.features else model.fields
        self.groups = chosen_groups(settings.groups, background, features=settings.features)
        members = grouped_inputs(model.label, inputs, self.groups)
        self.layout = ColumnLayout(
            members, settings.features, model.summary.fields_of, prediction.fixed_fields
        )
        self.quantity = choose_quantity(model, prediction, settings.class_, settings.scale)
        self.cells = len(members) * len(self.quantity.outputs.parts)  # the contributions of one row

        sums = as_sums(model, self.quantity.outputs) or as_votes(model, self.quantity.outputs)
        if study.is_format_1 and settings.samples:  # format 1 sampled more models, on their value
            sums, self.quantity = None, _as_first_sampled(background, self.quantity)
        self.engine: Exact | Sampler | FeatureSampler
        if sums:
            self.engine = Exact(
                background, sums, self.layout, study.pace.jobs, as_in_format_1=study.is_format_1
            )
        else:
            rows = len(background) if settings.background is None else _NOMINAL_ROWS
            budget = Budget(settings.samples, rows, settings.seed)
            sampler = FeatureSampler if settings.features else Sampler
            self.engine = sampler(background, self.quantity, self.layout, budget)

    @property
    def samples(self) -> int | None:
        """None where contributions are exact."""
        return None if isinstance(self.engine, Exact) else 2 * self.engine.pairs

    @property
    def baseline(self) -> str:
        """In words."""
        background, count = self.background, len(self.background)
        mean = "the mean" if background.weights is None else f"the mean, weighted by {self._weights!r},"
        table = background.dataset.table
        if self.settings.background is None:
            rows = f"the {counted(count, 'row')} of the data itself"
        else:
            rows = f"the {counted(count, 'row')} of {table.name if table.is_file else 'the background'}"
        fixed = self.layout.fixed_fields
        return f"{mean} over {rows}" + (f", with each row's own {listing(fixed)}" if fixed else "")

    def explain(self, rows: Rows) -> Contributions:
        if not len(rows.selected):
            nothing = np.empty((len(self.quantity.outputs.parts), len(self.layout.members), 0))
            return Contributions(nothing, nothing.sum(axis=1), nothing if self.samples else None)
        return Contributions.joined(list(self.map(lambda _, found: replace(found, draws=None), rows)))

    def map(self, function: Callable[[slice, Contributions], Done], rows: Rows) -> Iterator[Done]:
        """A function of each chunk of the rows and its contributions, computed in threads."""
        explain, chunks = self.engine.on(rows), self.engine.chunks(len(rows.selected))
        jobs_each = -(-self._pace.threads // len(chunks))
        return in_threads(
            lambda chunk: function(chunk, explain(chunk, jobs_each)),
            chunks,
            self._pace.jobs,
            self._pace.progress,
        )

    def announce(self, rows: int, *, are_all: bool = True) -> None:
        """Say beforehand that a job will be long, or that it needs no samples."""
        if self.settings.samples and not self.samples:
            note(f"{self.label}: its contributions are exact, so `samples=` is not used.")
        seconds = rows * self.engine.cost / _OPERATIONS_PER_SECOND / self._pace.threads
        if seconds < _LONG_SECONDS:
            return
        time = f"{seconds:.0f} seconds" if seconds < 120 else f"{seconds / 60:,.0f} minutes"
        first = "" if are_all else "the first "
        sentence = f"{self.label}: explaining {first}{counted(rows, 'row')} may take {time}"
        hint = f", at {self.samples} samples each. Fewer rows or `samples=` take less" if self.samples else ""
        # It depends on the machine, so it is no note that results would record.
        warnings.warn(f"{sentence}{hint}.", Note, stacklevel=2)


def _as_first_sampled(background: Sample, quantity: Quantity) -> Quantity:
    prediction = background.prediction
    is_only_a_label = prediction.is_label and prediction.probabilities is None
    return replace(quantity, outputs=prediction.margin if is_only_a_label else prediction.value)
