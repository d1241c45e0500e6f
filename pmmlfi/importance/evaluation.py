"""A model run on a table: compiled, read, scored and set beside its target, each when it is first needed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from pmmlfi.errors import DataError, collected_notes, listing, recorded_notes
from pmmlfi.lineage.scope import Scope

# Methods that only compile the model load neither pandas nor numba.
if TYPE_CHECKING:
    from pmmlfi.importance.prediction import Prediction
    from pmmlfi.importance.sample import Sample
    from pmmlfi.importance.scored_table import ScoredTable
    from pmmlfi.scoring.compiled import CompiledModel
    from pmmlfi.scoring.dataset import Dataset
    from pmmlfi.tables.source import Data


class NotedSample(NamedTuple):
    sample: Sample
    notes: list[str]  # held back, as they matter only to a method that uses the target


class TargetNames(NamedTuple):
    in_file: str | None = None
    column: str | None = None


class Subject(NamedTuple):
    """Studies of one table that have the same subject share one evaluation."""

    source: Scope | CompiledModel
    target: str | Literal[False] | None
    weights: str | None
    output: str | None
    is_format_1: bool


@dataclass(frozen=True, eq=False)
class Evaluation:
    subject: Subject
    label: str
    data: Data | None
    columns: Sequence[str]
    jobs: int | None
    notes: list[str]  # is given those from compiling and reading
    first: Evaluation | None  # of the same document and table: its compiled steps and dataset are used

    @cached_property
    def model(self) -> CompiledModel:
        from pmmlfi.scoring.compiled import CompiledModel

        source, output = self.subject.source, self.subject.output
        if isinstance(source, CompiledModel):
            return source
        outputs = [output] if output else []
        if self.first:
            return self.first.model.member(source, outputs)
        with recorded_notes(self.notes):
            return CompiledModel.of(source.top, outputs).member(source, outputs)

    @cached_property
    def dataset(self) -> Dataset:
        from pmmlfi.scoring.dataset import read_dataset

        if self.data is None:
            raise DataError(f"{self.label}: this method needs rows. Give them with `data=`.")
        if self.first:
            return self.first.dataset
        model = self.model
        others = [each for each in (self.target_names.column, self.subject.weights, *self.columns) if each]
        with recorded_notes(self.notes):
            return read_dataset(model, self.data, others)

    @cached_property
    def prediction(self) -> Prediction:
        from pmmlfi.importance.prediction import Prediction

        model, output = self.model, self.subject.output
        name, column = self.target_names
        if len(model.results) > 1 and name is None and output not in model.results:
            example = f"{next(iter(model.results))}={column or 'COLUMN'}"
            raise DataError(
                f"{model.label}: predicts {listing(model.results)}. Choose one, and name its column, "
                f"as in `target={example!r}`."
            )
        if self.subject.is_format_1:
            return Prediction.as_written(model, name or output)
        return Prediction.of(model, name, output)

    @cached_property
    def table(self) -> ScoredTable:
        from pmmlfi.importance.scored_table import ScoredTable

        dataset = self.dataset  # first, so that a lack of rows is told without compiling
        return ScoredTable.of(self.model, dataset, self.prediction, self.jobs)

    @property
    def wants_target(self) -> bool:
        return self.subject.target is not False and self.model.summary.predicts_target

    @cached_property
    def with_target(self) -> NotedSample:
        """All usable rows, with their targets if the table has them."""
        from pmmlfi.importance.sample import Sample
        from pmmlfi.importance.target import read_target, without_placeholders

        table, target, column = self.table, None, self.target_names.column
        with collected_notes() as notes:
            if self.wants_target:
                target = read_target(table, column or self.prediction.target, is_required=bool(column))
            if target and not self.subject.is_format_1:
                target = without_placeholders(table, target)
            return NotedSample(Sample.of(table, target, self.subject.weights), notes)

    @cached_property
    def target_names(self) -> TargetNames:
        if not (target := self.subject.target):
            return TargetNames()
        for name in self.model.results:
            if target.startswith(f"{name}="):
                return TargetNames(name, target.removeprefix(f"{name}="))
        return TargetNames(target if target in self.model.results else None, target)
