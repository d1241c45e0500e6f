"""Running a program on many variants of the same rows, computing only what each variant changes.

A variant replaces the slots of one group. A step that none of them reaches is computed once. A step's
function can offer `vary`, to do better than run again on every variant.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.scoring.program import Program, Step, Values
from pmmlfi.scoring.values import Symbols

Groups: TypeAlias = tuple[int, ...]


class Varied(NamedTuple):
    """A slot's values, [..., groups, repeats, rows], under the groups that change it."""

    groups: tuple[int, ...]
    values: Floats

    def under(self, groups: tuple[int, ...], base: Floats) -> Floats:
        """The values under more groups: the others leave the slot as it was."""
        if groups == self.groups:
            return self.values
        values = _repeated(base, len(groups), self.values.shape[-2])
        values[..., np.searchsorted(groups, self.groups), :, :] = self.values
        return values


# For each slot of a plan: the steps that read it, each with the position that it reads it at.
Readers: TypeAlias = Mapping[int, Sequence[tuple[int, int]]]


def readers_in(program: Program, plan: Sequence[int]) -> Readers:
    readers: dict[int, list[tuple[int, int]]] = {slot: [] for slot in plan}
    for slot in plan:
        for position, source in enumerate(program.steps[slot].inputs):
            readers[source].append((slot, position))
    return readers


class Change:
    """What a batch of groups changes in a plan."""

    def __init__(self, program: Program, readers: Readers, groups: Sequence[Sequence[int]]) -> None:
        self.program = program
        self.count = len(groups)
        self.replaced: dict[int, tuple[int, ...]] = {}
        for group, slots in enumerate(groups):
            for slot in dict.fromkeys(slots):
                if slot in readers:
                    self.replaced[slot] = (*self.replaced.get(slot, ()), group)

        # Each step to run again, and the positions of its inputs that changed.
        changed: dict[int, list[int]] = {}
        pending = list(self.replaced)
        while pending:
            for reader, position in readers[pending.pop()]:
                if reader not in self.replaced:
                    pending += [] if reader in changed else [reader]
                    changed.setdefault(reader, []).append(position)
        self._reruns = [(slot, sorted(positions)) for slot, positions in sorted(changed.items())]

        self._groups_at = dict(self.replaced)
        self._shortcuts = {}
        self.cells = len(self.replaced)  # how many values one row and repeat need
        for slot, positions in self._reruns:
            step = program.steps[slot]
            reaching = {group for at in positions for group in self._groups_at[step.inputs[at]]}
            self._groups_at[slot] = tuple(sorted(reaching))
            self.cells += len(reaching) * step.width
            if prepare := getattr(step.function, "prepare_to_vary", None):
                by_input = {at: self._groups_at[step.inputs[at]] for at in positions}
                self._shortcuts[slot] = prepare(by_input, self._groups_at[slot])
            else:
                self._shortcuts[slot] = getattr(step.function, "vary", None)

    @np.errstate(all="ignore")
    def apply(self, base: Values, replacements: Mapping[int, Floats], output: int) -> Varied | None:
        """The output under the groups that change it, given [repeats, rows] values for each replaced slot."""
        varied = {
            slot: Varied(
                groups, np.broadcast_to(replacements[slot], (len(groups), *replacements[slot].shape))
            )
            for slot, groups in self.replaced.items()
        }
        for slot, positions in self._reruns:
            step, groups = self.program.steps[slot], self._groups_at[slot]
            changed = {at: varied[step.inputs[at]] for at in positions}
            inputs = [base[each] for each in step.inputs]
            shortcut = self._shortcuts[slot]
            values = shortcut(base[slot], inputs, changed, groups) if shortcut else None
            varied[slot] = Varied(
                groups, _rerun(step, inputs, changed, groups, base.symbols) if values is None else values
            )
        return varied.get(output)


def cells_per_variant(step: Step) -> int:
    """How many values a step works on, for one row of one variant."""
    return step.width + (
        0 if hasattr(step.function, "vary") or hasattr(step.function, "prepare_to_vary") else len(step.inputs)
    )


def _rerun(
    step: Step,
    inputs: Sequence[Floats],
    changed: Mapping[int, Varied],
    groups: tuple[int, ...],
    symbols: Symbols,
) -> Floats:
    repeats, rows = next(iter(changed.values())).values.shape[-2:]
    arguments = [
        changed[at].under(groups, base) if at in changed else _repeated(base, len(groups), repeats)
        for at, base in enumerate(inputs)
    ]
    result = step.compute([each.reshape(*each.shape[:-3], -1) for each in arguments], symbols)
    return result.reshape(*result.shape[:-1], len(groups), repeats, rows)


def _repeated(base: Floats, groups: int, repeats: int) -> Floats:
    values = np.empty((*base.shape[:-1], groups, repeats, base.shape[-1]))
    values[...] = base[..., None, None, :]
    return values
