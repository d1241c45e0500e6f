"""A model and the rows to measure it on. Each is read once, however many methods and members use it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from pmmlfi.document.provenance import Fit, Provenance
from pmmlfi.errors import DataError, UnsupportedError, listing, note, recorded_notes
from pmmlfi.files import FilePath
from pmmlfi.importance.pace import Pace
from pmmlfi.lineage.scope import Scope
from pmmlfi.tables.source import Data, DataSource

# Methods that read only the file, and audits without data, load neither pandas nor numba.
if TYPE_CHECKING:
    from pmmlfi.arrays import Ints
    from pmmlfi.importance.evaluation import Evaluation
    from pmmlfi.importance.prediction import Prediction
    from pmmlfi.importance.sample import Sample
    from pmmlfi.importance.scored_table import ScoredTable
    from pmmlfi.scoring.compiled import CompiledModel
    from pmmlfi.scoring.dataset import Dataset

# A column; `NAME=COLUMN` for one of several targets; or False to measure the model's own predictions.
TargetChoice: TypeAlias = str | Literal[False] | None


def named_rows(data: Data | None, names: FilePath | Sequence[str] | None) -> DataSource | None:
    """A user's table, with the columns that the fields `x1`, `x2`, … stand for."""
    if data is None:
        return None
    rows = DataSource.of(data)
    return rows if names is None or names is rows.names else replace(rows, names=names)


@dataclass(frozen=True, eq=False)
class Study:
    """What a method is asked to measure: a model or a member, on some rows of a table."""

    source: Scope | CompiledModel | None  # None where a table or a network is ranked alone
    data: Data | None = None
    target: TargetChoice = None
    weights: str | None = None
    output: str | None = None
    network: Any = None  # a Keras network, or its file, to measure in the model's place
    pace: Pace = field(default_factory=Pace)
    columns: Sequence[str] = ()  # further columns that will be asked for
    rows: Ints | None = None  # the only rows of the table to use
    is_format_1: bool = False  # as provenance format 1 measured: the target's raw value, and offsets shuffled
    origin: Study | None = None  # the study that this was made from, whose reading it shares
    # Those given while reading, which hold for every result.
    notes: list[str] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        for name in ("target", "weights", "output"):
            value = getattr(self, name)
            if not (isinstance(value, str | None) or (name == "target" and value is False)):
                raise DataError(f"`{name}=` must be a name, not {type(value).__name__}.")

    @property
    def scope(self) -> Scope:
        if self.source is None:
            raise DataError("This needs a model, and none was given.")
        return self.source if isinstance(self.source, Scope) else self.source.scope

    @property
    def label(self) -> str:
        """How messages name what is measured."""
        if self.source is None:
            return str(getattr(self.network, "name", self.network) or "The network")
        return self.source.model.label if isinstance(self.source, Scope) else self.source.label

    @property
    def fields(self) -> list[str]:
        if self.source is None:
            return []
        return list(self.source.model.inputs if isinstance(self.source, Scope) else self.source.fields)

    @property
    def segment(self) -> str:
        return self.source.model.path if isinstance(self.source, Scope) else "/"

    @property
    def all_notes(self) -> list[str]:
        return [*(self.origin.all_notes if self.origin else ()), *self.notes]

    def member(self, path: str) -> Study:
        """The study of the model at a segment path, on the same rows."""
        if not str(path).strip("/ "):
            return self
        scope = self.scope.at(self.scope.top.model.segment(path))
        return self if scope is self.scope else self.but(source=scope)

    @property
    def top(self) -> Study:
        """The study of the document's whole model."""
        if self.scope.parent is None:
            return self
        is_on_the_same_rows = self.origin is not None and self.origin.rows is self.rows
        return self.origin.top if self.origin and is_on_the_same_rows else self.but(source=self.scope.top)

    def among(self, rows: Ints) -> Study:
        """The same study on only some rows of its table."""
        return replace(self, rows=rows, origin=self)

    def but(self, *, source: Scope | None = None, pace: Pace | None = None) -> Study:
        """The same study of another model in the document, or at another pace."""
        return replace(self, source=source or self.source, pace=pace or self.pace, origin=self)

    def as_recorded(self, record: Provenance) -> Study:
        """The study that a record was made in. Columns that this one names replace the recorded ones."""
        settings = record.settings
        output = settings.get("output")
        is_compiled_alike = output == self.output
        if record.version == 1 and "target" not in settings:  # it does not say which of several was measured
            output = self._evaluation.target_names.in_file
        return replace(
            self,
            data=self.data if "dataHash" in settings else None,
            target=(self.target or settings["target"]) if "target" in settings else False,
            weights=(self.weights or settings["weights"]) if "weights" in settings else None,
            output=output,
            is_format_1=record.version == 1,
            origin=self if is_compiled_alike else None,
        )

    @property
    def model(self) -> CompiledModel:
        return self._evaluation.model

    @property
    def dataset(self) -> Dataset:
        return self._evaluation.dataset

    @property
    def prediction(self) -> Prediction:
        return self._evaluation.prediction

    @property
    def table(self) -> ScoredTable:
        return self._evaluation.table

    @cached_property
    def sample(self) -> Sample:
        """The rows with their targets. Where a column looks like a target that was not named, it asks."""
        from pmmlfi.importance.target import check_no_target_is_overlooked

        evaluation, sample = self._evaluation, self._with_target
        with recorded_notes(self.notes):
            for message in evaluation.with_target.notes:
                note(message)
            if sample.target is None and evaluation.wants_target and self.model.declarations.is_supervised:
                check_no_target_is_overlooked(self.table, [self.weights, *self.columns])
        return sample

    @cached_property
    def unlabelled(self) -> Sample:
        """The rows for a method that needs no target."""
        from pmmlfi.importance.sample import Sample

        table = self.table
        with recorded_notes(self.notes):
            return self._own_rows(Sample.of(table, None, self.weights))

    @cached_property
    def fit(self) -> Fit | None:
        """None if there is no target to compare with, or the model cannot be scored."""
        from pmmlfi.importance.losses.fit import fit_of

        if self.data is None or self.source is None or self.network or self.target is False:
            return None
        try:
            return fit_of(self._with_target.scored)
        except UnsupportedError:
            return None
        except DataError as error:
            if self.target:
                raise
            note(f"The model's fit is unknown. {error}")
            return None

    def details(self, sample: Sample) -> dict[str, object]:
        """What a provenance says of the rows that a measure was taken on."""
        several = len(self.model.results) > 1
        name = self.prediction.target
        target = sample.target and (f"{name}={sample.target.column}" if several else sample.target.column)
        return {
            "rows": len(sample),
            "target": target,
            "weights": self.weights,
            "output": self.output or (name if several and not target else None),
            "prediction": self._prediction_in_words() or None,
            "dataHash": sample.data_hash,
        }

    def without_target(self) -> str | None:
        """Why the model's own predictions are measured, if they are."""
        if self.sample.target is not None:
            return None
        if not self.model.summary.predicts_target:
            return (
                "This member does not predict the target, so this measures the change in its own predictions."
            )
        why = "No target is used" if self.target is False else "The data has no target column"
        return f"{why}, so this measures the change in the model's own predictions."

    def _prediction_in_words(self) -> str:
        fixed = self.prediction.fixed_fields
        held = f" {listing(fixed)} stays with its row, as an offset or exposure." if fixed else ""
        return (self.prediction.remark + held).strip()

    @cached_property
    def _evaluation(self) -> Evaluation:
        from pmmlfi.importance.evaluation import Evaluation, Subject

        subject = Subject(self.source or self.scope, self.target, self.weights, self.output, self.is_format_1)
        earlier = self.origin._evaluation if self.origin else None
        if earlier and earlier.subject == subject:
            return earlier
        first = earlier and (earlier.first or earlier)
        return Evaluation(subject, self.label, self.data, self.columns, self.pace.jobs, self.notes, first)

    @cached_property
    def _with_target(self) -> Sample:
        return self._own_rows(self._evaluation.with_target.sample)

    def _own_rows(self, sample: Sample) -> Sample:
        return sample if self.rows is None else sample.among(self.rows)
