"""Scoring rows again with other values in some fields. It works for every model."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.importance.effects.response import Response
from pmmlfi.scoring.program import Program, Step, Values
from pmmlfi.scoring.trees.joining import with_trees_joined
from pmmlfi.scoring.variants import Change, readers_in
from pmmlfi.threads import check_interrupted, chunked, in_threads

_CELLS_AT_ONCE, _MOST_ROWS, _MANY_TASKS = 2**21, 8192, 16
_FIELDS_AT_ONCE = 16
# What a variant costs besides its steps, in the same rough operations.
_COST_OF_A_VARIANT = 100


class Rescoring:
    def __init__(self, response: Response) -> None:
        self.response = response
        quantity, fields = response.quantity, response.model.fields
        slots = quantity.slots
        self._slot_of = {name: column.slot for name, column in fields.items()}

        def read(*columns: Floats) -> Floats:
            return quantity.read(dict(zip(slots, columns, strict=True)))

        # A last step gives all of the quantity's outputs as one matrix.
        own = response.model.program
        program = Program([*own.steps, Step(read, tuple(slots), response.outputs)], own.causes)
        kept = set(self._slot_of.values())
        self._program, self._output = with_trees_joined(program, len(program.steps) - 1, kept)
        self._plan = self._program.plan([self._output])
        self._readers = readers_in(self._program, self._plan)
        self._changes: dict[tuple[tuple[str, ...], ...], Change] = {}

    @cached_property
    def chunks(self) -> list[slice]:
        cells = sum(self._program.steps[slot].width for slot in self._plan)
        return chunked(len(self.response.sample), cells, most=_MOST_ROWS, parts=2)

    def cost(self, fields: Sequence[str]) -> int:
        """Roughly the operations for one row with other values in these fields."""
        return self._change([fields]).cost + _COST_OF_A_VARIANT

    def base(self, chunk: slice, replaced: Mapping[str, Floats] | None = None) -> Values:
        """Every slot for some rows, perhaps with other values in some fields."""
        values = self.response.sample.rows.chunk(chunk, self._plan)
        for name, own in (replaced or {}).items():
            values[self._slot_of[name]] = self.response.treated(name, own)
        return self._program.evaluate(self._plan, values)

    def own(self, base: Values) -> Floats:
        """[outputs, rows]"""
        return base[self._output]

    def variants(self, base: Values, values: Mapping[str, Floats]) -> Iterator[Floats]:
        """[outputs, variants, rows], a few at a time. Each field has [variants, 1 or rows] values."""
        change, own = self._change([list(values)]), self.own(base)
        treated = {self._slot_of[name]: self.response.treated(name, each) for name, each in values.items()}
        count, rows = len(next(iter(values.values()))), own.shape[1]
        size = max(_CELLS_AT_ONCE // (rows * max(change.cells, len(own))), 1)
        for start in range(0, count, size):
            check_interrupted()
            shape = min(size, count - start), rows
            some = {
                slot: np.broadcast_to(each[start : start + size], shape) for slot, each in treated.items()
            }
            varied = change.apply(base, some, self._output)
            yield np.broadcast_to(own[:, None], (len(own), *shape)) if varied is None else varied.values[:, 0]

    def one_at_a_time(self, base: Values, values: Mapping[str, Floats]) -> Floats:
        """[outputs, fields, rows]: the prediction with each field alone set to its [rows] values."""
        names, found = list(values), []
        for start in range(0, len(names), _FIELDS_AT_ONCE):
            some = names[start : start + _FIELDS_AT_ONCE]
            treated = {self._slot_of[name]: self.response.treated(name, values[name][None]) for name in some}
            varied = self._change([[name] for name in some]).apply(base, treated, self._output)
            assert varied is not None, "only fields that the model uses are asked for"
            found.append(varied.under(tuple(range(len(some))), self.own(base))[:, :, 0])
        return np.concatenate(found, axis=1)

    @np.errstate(all="ignore")
    def means(self, settings: Sequence[Mapping[str, Floats]]) -> list[Floats]:
        """Partial dependence in [outputs, values], for each setting of some fields to [values].

        Rows that cannot be scored with a value are left out of its mean.
        """
        sample, pace = self.response.sample, self.response.pace
        # Each task scores its rows once as they are, which pays only if it has a few settings.
        count = min(_MANY_TASKS // len(self.chunks), len(settings) // 2)
        batches = np.array_split(range(len(settings)), max(count, 1))
        tasks = [(chunk, batch.tolist()) for batch in batches for chunk in self.chunks]

        def work(task: tuple[slice, list[int]]) -> dict[int, Floats]:
            chunk, batch = task
            base, weights = self.base(chunk), sample.weights_at(chunk)
            return {at: self._sums(base, settings[at], weights) for at in batch}

        totals: dict[int, Floats] = {}
        for part in in_threads(work, tasks, pace.jobs, pace.progress):
            totals |= {at: sums + totals.get(at, 0) for at, sums in part.items()}
        return [np.divide(*totals[at]) for at in range(len(settings))]

    def _sums(self, base: Values, setting: Mapping[str, Floats], weights: Floats) -> Floats:
        """The weighted sums of the predictions, and the weights of the rows that have one."""
        parts = []
        for predicted in self.variants(base, {name: each[:, None] for name, each in setting.items()}):
            sums = predicted @ weights
            if np.isfinite(sums).all():
                parts.append([sums, np.full_like(sums, weights.sum())])
            else:
                is_known = np.isfinite(predicted)
                parts.append([np.where(is_known, predicted, 0) @ weights, is_known @ weights])
        return np.concatenate(parts, axis=-1)

    def _change(self, groups: Sequence[Sequence[str]]) -> Change:
        key = tuple(map(tuple, groups))
        if key not in self._changes:
            slots = [[self._slot_of[name] for name in group] for group in groups]
            self._changes[key] = Change(self._program, self._readers, slots)
        return self._changes[key]
