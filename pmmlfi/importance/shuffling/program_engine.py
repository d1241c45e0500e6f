"""Shuffling the inputs of a compiled PMML model. Only the steps that a shuffled input reaches run again."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.importance.losses.scored import Scored, View
from pmmlfi.importance.sample import Sample
from pmmlfi.importance.scored_table import Readout
from pmmlfi.importance.shuffling.protocol import Engine, TrialBlock
from pmmlfi.scoring.inputs import Input
from pmmlfi.scoring.lines import Part, unscaled
from pmmlfi.scoring.program import Program, Rows, Values
from pmmlfi.scoring.trees.forest import Forest
from pmmlfi.scoring.trees.joining import with_trees_joined
from pmmlfi.scoring.trees.stacking import with_levels_stacked
from pmmlfi.scoring.variants import Change, cells_per_variant, readers_in
from pmmlfi.threads import chunks_for, most_threads

# A batch has this many variants, or fewer if its widest step would take more cells for a row.
_MOST_VARIANTS, _CELLS_PER_ROW = 320, 4096
# What the loss adds: the arrays and operations for each prediction, and the calls for each batch.
_CELLS_PER_LOSS, _COST_OF_LOSS, _CALLS_PER_LOSS = 5, 20, 40
# A larger table is not held a second time.
_MOST_TREATED_CELLS = 2**24


@dataclass(frozen=True)
class ShuffledProgram:
    """A sample's model, with either its fields or its features as the inputs."""

    sample: Sample
    features: bool = False
    jobs: int | None = 1

    @property
    def scored(self) -> Scored:
        return self.sample.scored

    @cached_property
    def fields_of(self) -> Mapping[str, Sequence[str]]:
        model = self.sample.model
        if self.features:
            return {name: model.summary.fields_of[name] for name in model.feature_columns}
        return {name: [name] for name in model.fields}

    def engine(self, view: View, groups: Sequence[Sequence[str]], repeats: int) -> Engine:
        slots = [[slot for name in group for slot in self._slots(name)] for group in groups]

        def make_plain(program: Program, own: Sequence[Sequence[int]]) -> Engine:
            output, keeps_offsets = self.sample.table.readouts[view], self.sample.prediction.keeps_offsets
            return ProgramEngine(
                program, self._treated_rows, self._costly, output, own, repeats, keeps_offsets
            )

        if self.features:
            from pmmlfi.importance.shuffling.block_engine import feature_engine  # SciPy is slow to import

            return feature_engine(self.sample, view, slots, make_plain)
        return make_plain(self.sample.model.program, slots)

    @cached_property
    def _field_slots(self) -> dict[str, int]:
        """A field that is not treated is shuffled in the data, since rounding it may then be left out."""
        model = self.sample.model
        steps = {name: model.program.steps[column.slot] for name, column in model.fields.items()}
        untreated = {
            name: step.inputs[0]
            for name, step in steps.items()
            if isinstance(step.function, Input) and step.function.treatment.keeps_values
        }
        return {name: column.slot for name, column in model.fields.items()} | untreated

    @cached_property
    def _treated_rows(self) -> Rows:
        """The rows with the other fields as the model sees them, so that no donor's is treated again."""
        rows, count = self.sample.rows, len(self.sample.dataset.table)
        slots = [slot for slot in self._field_slots.values() if slot not in rows.columns]
        if not slots or len(slots) * count > _MOST_TREATED_CELLS:
            return rows
        treated = self.sample.model.program.run(slots, rows._replace(selected=np.arange(count)), self.jobs)
        return rows._replace(columns={**rows.columns, **dict(zip(slots, treated, strict=True))})

    @cached_property
    def _costly(self) -> Rows:
        """What need not be computed again for the rows as they are."""
        return self.sample.rows._replace(columns=self.sample.table.costly, selected=self.sample.positions)

    def _slots(self, name: str) -> list[int]:
        """An offset has none, so that it stays with its row."""
        fields = self.fields_of[name]
        if fields and all(each in self.sample.prediction.fixed_fields for each in fields):
            return []
        if self.features:
            return [column.slot for column in self.sample.model.feature_columns[name]]
        return [self._field_slots[name]]


class ProgramEngine:
    """`known` holds slots of the same rows that are already computed."""

    def __init__(
        self,
        program: Program,
        rows: Rows,
        known: Rows,
        output: Readout,
        groups: Sequence[Sequence[int]],
        repeats: int,
        keeps_offsets: bool,
    ) -> None:
        shuffled = {slot for group in groups for slot in group}
        output = _from_forest(program, output, shuffled)
        program, slot = with_trees_joined(program, output.slot, shuffled)
        program = program.shortened(program.plan([slot]), shuffled | set(rows.columns))
        plan = program.plan([slot], rows.columns)
        widest = max(cells_per_variant(program.steps[slot]) for slot in plan)
        program = with_levels_stacked(program, plan, shuffled | set(rows.columns))
        self._program, self._rows, self._known, self._groups = program, rows, known, groups
        self._output = output._replace(slot=slot)
        self._plan = program.plan([slot], rows.columns)
        size = max(1, min(_MOST_VARIANTS, _CELLS_PER_ROW // widest) // repeats)
        readers = readers_in(program, program.plan([slot]), keeps_offsets=keeps_offsets)
        # Each batch of groups, by the position of its first.
        self._changes = {
            first: Change(program, readers, groups[first : first + size])
            for first in range(0, len(groups), size)
        }
        self._sources = {
            first: program.plan(change.replaced, rows.columns) for first, change in self._changes.items()
        }

        changes = self._changes.values()
        cells_per_row = sum(program.steps[slot].width for slot in self._plan)
        for_loss = min(size, len(groups)) * program.steps[slot].width * _CELLS_PER_LOSS
        cells_per_row += repeats * max([for_loss, *(change.cells for change in changes)])
        calls = len(self._plan) + sum(change.calls + _CALLS_PER_LOSS for change in changes)
        cost = repeats * (sum(change.cost for change in changes) + len(groups) * _COST_OF_LOSS)
        self.chunks = chunks_for(len(rows.selected), cells_per_row, cost + program.cost(self._plan), calls)
        self.most_threads = most_threads(cells_per_row * self.chunks[0].stop)

    def vary(self, chunk: slice, donors: Ints) -> tuple[Floats, Iterator[TrialBlock]]:
        own = self._rows.chunk(chunk, self._plan)
        own |= self._known.chunk(chunk, self._plan)
        self._program.evaluate(self._plan, own)
        return self._output.arranged(own[self._output.slot]), self._trials(own, donors)

    def _trials(self, own: Values, donors: Ints) -> Iterator[TrialBlock]:
        for first, change in self._changes.items():
            varied = change.apply(own, self._replacements(first, donors), self._output.slot)
            if varied is not None:
                yield TrialBlock(np.add(first, varied.groups), self._output.arranged(varied.values))

    def _replacements(self, first: int, donors: Ints) -> dict[int, Floats]:
        change = self._changes[first]
        if len(donors) == 1:
            return self._donated(self._sources[first], change.replaced, donors[0])
        found: dict[int, Floats] = {}
        for group in range(first, first + change.count):
            slots = self._groups[group]
            found |= self._donated(self._program.plan(slots, self._rows.columns), slots, donors[group])
        return found

    def _donated(self, plan: Sequence[int], slots: Collection[int], donors: Ints) -> dict[int, Floats]:
        values = self._program.evaluate_on(plan, self._rows.keeping(donors.ravel()))
        return {slot: values[slot].reshape(donors.shape) for slot in slots}


def _from_forest(program: Program, output: Readout, shuffled: Collection[int]) -> Readout:
    """Read a booster's score from its trees' sum, where the later steps only round and rescale that.

    Each of them would give a whole array for every shuffle, to change no more than its seventh digit.
    """
    part = unscaled(program, Part(output.slot, 0, output.factor, output.constant))
    first, last = program.steps[part.slot], program.steps[output.slot]
    if not (isinstance(first.function, Forest) and first.width == last.width == 1):
        return output
    between = program.plan([output.slot], {part.slot})
    if any(slot in shuffled or program.steps[slot].function is None for slot in between):
        return output
    return Readout(part.slot, True, part.factor, part.constant)
