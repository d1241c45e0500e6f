"""A model's prediction as a function of its fields, and the rows to average it over."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.errors import DataError, listing, suggest
from pmmlfi.importance.pace import Pace
from pmmlfi.importance.quantity import Label, Quantity, Scale, choose_quantity
from pmmlfi.importance.sample import Sample
from pmmlfi.importance.study import Study
from pmmlfi.scoring.compiled import CompiledModel
from pmmlfi.scoring.inputs import Input
from pmmlfi.scoring.program import ROW_COUNT, Values

# Stands for any column of the data that is no active field.
_OTHER_DATA = frozenset([""])


@dataclass(frozen=True, eq=False)
class Response:
    """Fields' values are always as the data has them, before the model replaces missing or invalid ones."""

    sample: Sample
    quantity: Quantity
    pace: Pace

    @staticmethod
    def of(study: Study, class_: Label | None = None, scale: Scale | None = None) -> Response:
        quantity = choose_quantity(study.model, study.prediction, class_, scale)
        return Response(study.unlabelled, quantity, study.pace)

    @property
    def model(self) -> CompiledModel:
        return self.sample.model

    @property
    def outputs(self) -> int:
        return len(self.quantity.outputs.parts)

    @cached_property
    def inputs(self) -> Mapping[str, Input]:
        return {each.name: each for each in self.model.inputs if each.name in self.model.fields}

    @cached_property
    def plan(self) -> list[int]:
        """The slots from the fields to the quantity."""
        return self.model.program.plan(
            self.quantity.slots, {each.slot for each in self.model.fields.values()}
        )

    @cached_property
    def fields_behind(self) -> Mapping[int, frozenset[str]]:
        """For each slot of the plan."""
        steps = self.model.program.steps
        found = {column.slot: frozenset([name]) for name, column in self.model.fields.items()}
        found[ROW_COUNT] = frozenset()
        for slot in self.plan:
            if slot not in found:
                sources = [found[each] for each in steps[slot].inputs]
                found[slot] = _OTHER_DATA if steps[slot].function is None else frozenset().union(*sources)
        return found

    @cached_property
    def used_fields(self) -> frozenset[str]:
        return frozenset().union(*(self.fields_behind[slot] for slot in self.quantity.slots))

    def chosen_fields(self, names: str | Sequence[str] | None) -> list[str]:
        """By default all but offsets, which are no drivers."""
        if names is None:
            return [name for name in self.inputs if name not in self.sample.prediction.fixed_fields]
        if isinstance(names, str):
            names = [names]
        if not hasattr(names, "__iter__") or not all(isinstance(name, str) for name in list(names)):
            raise DataError(f"`fields=` must be a list of names, not {names!r}.")
        for name in names:
            if name not in self.inputs:
                hint = suggest(name, self.inputs) or f" Its inputs are {listing(self.inputs)}."
                raise DataError(f"{self.model.label}: has no input {name!r}.{hint}")
        return list(dict.fromkeys(names))

    def values_of(self, field: str) -> Floats:
        """Each row's. A value that the file declares to mean missing is NaN."""
        own = self.inputs[field]
        values = self.sample.rows.columns[own.slot][self.sample.rows.selected]
        codes = own.treatment.domain.missing
        return np.where(np.isin(values, codes), np.nan, values) if codes else values

    def along(self, field: str, values: Floats, slots: Sequence[int]) -> Values:
        """Slots that depend on no other field, where this one has these values."""
        source, program = self.inputs[field].slot, self.model.program
        given = Values(self.sample.rows.symbols, {ROW_COUNT: np.zeros(len(values)), source: values})
        return program.evaluate(program.plan(slots), given)

    def treated(self, field: str, values: Floats) -> Floats:
        """Values of any shape, as the model sees them."""
        slot = self.model.fields[field].slot
        return self.along(field, values.ravel(), [slot])[slot].reshape(values.shape)

    def read(self, quantity: Quantity) -> Floats:
        """[outputs, rows]: the rows' own predictions."""
        table = self.sample.table
        # Scoring the table has mostly computed them.
        known = {
            each.slot: (self.sample.own_rows(table.views[view]) - each.constant) / each.factor
            for view, each in table.readouts.items()
        }
        slots = [slot for slot in quantity.slots if slot not in known]
        computed = self.model.program.run(slots, self.sample.rows, self.pace.jobs) if slots else []
        return quantity.read(known | dict(zip(slots, computed, strict=True)))

    def sampled(self, rows: int, seed: int) -> Response:
        """On at most so many of its rows, drawn at random among those that have weight."""
        if rows >= len(self.sample):
            return self
        weighty = self.sample.rows.selected[self.sample.weights_at(slice(None)) > 0]
        drawn = np.random.default_rng(seed).permutation(weighty)[:rows]
        return replace(self, sample=self.sample.among(drawn))
