"""A model and the rows to measure it on. Each is read once, however many methods and members use it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from pmmlfi.document.provenance import Fit, Provenance
from pmmlfi.errors import DataError, UnsupportedError, collected_notes, listing, note, recorded_notes
from pmmlfi.importance.pace import Pace
from pmmlfi.lineage.scope import Scope

# Methods that read only the file, and audits without data, load neither pandas nor numba.
if TYPE_CHECKING:
    from pmmlfi.arrays import Ints
    from pmmlfi.importance.prediction import Prediction
    from pmmlfi.importance.sample import Sample
    from pmmlfi.importance.scored_table import ScoredTable
    from pmmlfi.importance.target import TargetColumn
    from pmmlfi.scoring.compiled import CompiledModel
    from pmmlfi.scoring.dataset import Dataset
    from pmmlfi.tables.source import Data

# A column; `NAME=COLUMN` for one of several targets; or False to measure the model's own predictions.
TargetChoice: TypeAlias = str | Literal[False] | None


class _Noted(NamedTuple):
    sample: Sample
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Study:
    source: Scope | CompiledModel | None  # None where a table or a network is ranked alone
    data: Data | None = None
    target: TargetChoice = None
    weights: str | None = None
    output: str | None = None
    network: Any = None  # a Keras network, or its file, to measure in the model's place
    pace: Pace = field(default_factory=Pace)
    columns: Sequence[str] = ()  # further columns that will be asked for
    rows: Ints | None = None  # the only rows of the table to use
    takes_file_literally: bool = False  # the target's raw value is measured, and offsets are shuffled
    whole: Study | None = None  # the study whose compiled model and dataset this one shares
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
        return [*(self.whole.all_notes if self.whole else ()), *self.notes]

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
        is_on_the_same_rows = self.whole is not None and self.whole.rows is self.rows
        return self.whole.top if self.whole and is_on_the_same_rows else self.but(source=self.scope.top)

    def among(self, rows: Ints) -> Study:
        """The same study on only some rows of its table."""
        return replace(self, rows=rows, whole=self)

    def but(self, *, source: Scope | None = None, pace: Pace | None = None) -> Study:
        return replace(self, source=source or self.source, pace=pace or self.pace, whole=self)

    def as_recorded(self, record: Provenance) -> Study:
        """The study that a record was made in. Columns that this one names replace the recorded ones."""
        settings = record.settings
        output = settings.get("output")
        is_compiled_alike = output == self.output
        if record.version == 1 and "target" not in settings:  # it does not say which of several was measured
            output = self._target_names[0]
        return replace(
            self,
            data=self.data if "dataHash" in settings else None,
            target=(self.target or settings["target"]) if "target" in settings else False,
            weights=(self.weights or settings["weights"]) if "weights" in settings else None,
            output=output,
            takes_file_literally=record.version == 1,
            whole=self if is_compiled_alike else None,
        )

    @cached_property
    def model(self) -> CompiledModel:
        from pmmlfi.scoring.compiled import CompiledModel

        if isinstance(self.source, CompiledModel):
            return self.source
        if self.whole and self.whole.source is self.source:
            return self.whole.model
        outputs = [self.output] if self.output else []
        if self.whole:
            return self._outermost.model.member(self.scope, outputs)
        with recorded_notes(self.notes):
            top = CompiledModel.of(self.scope.top, outputs)
        return top.member(self.scope, outputs)

    @cached_property
    def dataset(self) -> Dataset:
        from pmmlfi.scoring.dataset import read_dataset

        if self.data is None:
            raise DataError(f"{self.label}: this method needs rows. Give them with `data=`.")
        if self.whole:
            return self.whole.dataset
        model = self.model
        others = [each for each in (self._target_names[1], self.weights, *self.columns) if each]
        with recorded_notes(self.notes):
            return read_dataset(model, self.data, others)

    @cached_property
    def prediction(self) -> Prediction:
        from pmmlfi.importance.prediction import Prediction

        name = self._target_names[0]
        if len(self.model.results) > 1 and name is None and self.output not in self.model.results:
            first, column = next(iter(self.model.results)), self._target_names[1] or "COLUMN"
            raise DataError(
                f"{self.label}: predicts {listing(self.model.results)}. Choose one, and name its column, "
                f"as in `target={f'{first}={column}'!r}`."
            )
        if self.takes_file_literally:
            return Prediction.as_written(self.model, name or self.output)
        return Prediction.of(self.model, name, self.output)

    @cached_property
    def table(self) -> ScoredTable:
        from pmmlfi.importance.scored_table import ScoredTable

        if self.whole and self.whole.source is self.source and self.whole._asks_the_same(self):
            return self.whole.table
        dataset = self.dataset
        return ScoredTable.of(self.model, dataset, self.prediction, self.pace.jobs)

    @cached_property
    def sample(self) -> Sample:
        """The rows with their targets. Where a column looks like a target that was not named, it asks."""
        from pmmlfi.importance.target import check_no_target_is_overlooked

        sample, notes = self._labelled
        with recorded_notes(self.notes):
            for message in notes:
                note(message)
            if sample.target is None and self._wants_target and self.model.declarations.is_supervised:
                check_no_target_is_overlooked(self.table, [self.weights, *self.columns])
        return sample

    @cached_property
    def unlabelled(self) -> Sample:
        """The rows for a method that needs no target."""
        with recorded_notes(self.notes):
            return self._sample(None)

    @cached_property
    def fit(self) -> Fit | None:
        """None if there is no target to compare with, or the model cannot be scored."""
        from pmmlfi.importance.losses.fit import fit_of

        if self.data is None or self.source is None or self.network or self.target is False:
            return None
        try:
            return fit_of(self._labelled.sample.scored)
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

    @property
    def _outermost(self) -> Study:
        return self.whole._outermost if self.whole else self

    def _prediction_in_words(self) -> str:
        fixed = self.prediction.fixed_fields
        held = f" {listing(fixed)} stays with its row, as an offset or exposure." if fixed else ""
        return (self.prediction.remark + held).strip()

    def _asks_the_same(self, other: Study) -> bool:
        return (self.target, self.takes_file_literally) == (other.target, other.takes_file_literally)

    @property
    def _wants_target(self) -> bool:
        return self.target is not False and self.model.summary.predicts_target

    @cached_property
    def _target_names(self) -> tuple[str | None, str | None]:
        """The file's name for the chosen target, and the column that the user named."""
        if not self.target:
            return None, None
        for name in self.model.results:
            if self.target.startswith(f"{name}="):
                return name, self.target.removeprefix(f"{name}=")
        return self.target if self.target in self.model.results else None, self.target

    @cached_property
    def _labelled(self) -> _Noted:
        """The sample, and the notes on it, which wait until a method uses it."""
        from pmmlfi.importance.target import read_target

        table, target, column = self.table, None, self._target_names[1]
        with collected_notes() as notes:
            if self._wants_target:
                target = read_target(table, column or self.prediction.target, is_required=bool(column))
            return _Noted(self._sample(target), notes)

    def _sample(self, target: TargetColumn | None) -> Sample:
        from pmmlfi.importance.sample import Sample

        sample = Sample.of(self.table, target, self.weights)
        return sample if self.rows is None else sample.among(self.rows)
