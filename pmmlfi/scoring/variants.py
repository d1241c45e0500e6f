"""Running a program on many variants of the same rows, computing only what each variant changes.

A variant replaces the slots of one group. A step that none of them reaches is computed once. A step's
function can do better than run again on every variant, by offering one of two methods:

- `vary(result, inputs, changed, groups)` is given the rows' own result and inputs, and a `Varied` for the
  position of each input that changed. It gives [..., groups, repeats, rows], or None to be run again.
  `cost_to_vary` can say how many operations one variant then takes.
- `prepare_to_vary(changed, groups)` is told once which groups change each input, and gives such a function.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.scoring.program import Program, Step, Values
from pmmlfi.threads import check_interrupted

Groups: TypeAlias = tuple[int, ...]
# For each slot of a plan: the steps that read it, each with the position that it reads it at.
Readers: TypeAlias = Mapping[int, Sequence[tuple[int, int]]]

# A prepared step shares its work among the groups: one repeat of them all costs about this many runs.
_RUNS_IF_PREPARED = 3


class Varied(NamedTuple):
    """A slot's values, [..., groups, repeats, rows], under the groups that change it."""

    groups: Groups
    values: Floats

    def under(self, groups: Groups, base: Floats) -> Floats:
        """The values under more groups: the others leave the slot as it was."""
        if groups == self.groups:
            return self.values
        values = _repeated(base, len(groups), self.values.shape[-2])
        values[..., np.searchsorted(groups, self.groups), :, :] = self.values
        return values


class _Rerun(NamedTuple):
    """A step that some groups reach."""

    slot: int
    step: Step
    groups: Groups
    changed: dict[int, int]  # by an input's position, the slot that holds its variants
    shortcut: Callable[..., Floats | None] | None

    @property
    def cost(self) -> int:
        if hasattr(self.step.function, "prepare_to_vary"):
            return _RUNS_IF_PREPARED * self.step.cost
        if not self.shortcut:
            return len(self.groups) * self.step.cost
        usual = max(self.step.operations, self.step.width)
        return len(self.groups) * getattr(self.step.function, "cost_to_vary", usual)

    def run(self, base: Values, varied: Mapping[int, Varied]) -> Varied:
        changed = {at: varied[slot] for at, slot in self.changed.items()}
        inputs = list(map(base.__getitem__, self.step.inputs))
        values = self.shortcut(base[self.slot], inputs, changed, self.groups) if self.shortcut else None
        if values is not None:
            return Varied(self.groups, values)
        shape = len(self.groups), *next(iter(changed.values())).values.shape[-2:]
        arguments = [
            changed[at].under(self.groups, own) if at in changed else _repeated(own, *shape[:2])
            for at, own in enumerate(inputs)
        ]
        result = self.step.compute([each.reshape(*each.shape[:-3], -1) for each in arguments], base.symbols)
        return Varied(self.groups, result.reshape(*result.shape[:-1], *shape))


def as_offset(values: Floats) -> Floats:
    """A step that only marks where a model takes an offset or a number of trials."""
    return values


def readers_in(program: Program, plan: Sequence[int], *, keeps_offsets: bool = False) -> Readers:
    """With `keeps_offsets`, no change reaches an offset, even from a field that is a predictor too."""
    readers: dict[int, list[tuple[int, int]]] = {slot: [] for slot in plan}
    for slot in plan:
        if keeps_offsets and program.steps[slot].function is as_offset:
            continue
        for position, source in enumerate(program.steps[slot].inputs):
            readers[source].append((slot, position))
    return readers


class Change:
    """What a batch of groups, each a list of slots, changes in a plan.

    For one row and repeat, `cells` is the most values that it holds at once, and `cost` is roughly the
    operations that it takes.
    """

    def __init__(self, program: Program, readers: Readers, groups: Sequence[Sequence[int]]) -> None:
        self.count = len(groups)
        self.replaced: dict[int, Groups] = {}
        for group, slots in enumerate(groups):
            for slot in dict.fromkeys(slots):
                if slot in readers:
                    self.replaced[slot] = (*self.replaced.get(slot, ()), group)
        self._groups_at = dict(self.replaced)
        self._originals: dict[int, int] = {}  # of the slots that only copy another
        self._reruns: list[_Rerun] = []
        for slot, positions in sorted(self._reached(readers).items()):
            self._add(slot, program.steps[slot], sorted(positions))

        last_reader = {source: each.slot for each in self._reruns for source in each.changed.values()}
        self._spent_by: dict[int, list[int]] = {}
        for source, reader in last_reader.items():
            self._spent_by.setdefault(reader, []).append(source)
        self.cells = self._most_cells(program)
        self.cost = len(self.replaced) + sum(each.cost for each in self._reruns)
        self.calls = len(self.replaced) + len(self._reruns)

    @np.errstate(all="ignore")
    def apply(self, base: Values, replacements: Mapping[int, Floats], output: int) -> Varied | None:
        """The output under the groups that change it, given [repeats, rows] values for each replaced slot."""
        output = self._originals.get(output, output)
        varied = {slot: _for_each(groups, replacements[slot]) for slot, groups in self.replaced.items()}
        for rerun in self._reruns:
            if output in varied:
                break
            check_interrupted()
            varied[rerun.slot] = rerun.run(base, varied)
            for slot in self._spent_by.get(rerun.slot, ()):
                del varied[slot]
        return varied.get(output)

    def _reached(self, readers: Readers) -> dict[int, list[int]]:
        """Each step to run again, and the positions of its inputs that changed."""
        reached: dict[int, list[int]] = {}
        pending = list(self.replaced)
        while pending:
            for reader, position in readers[pending.pop()]:
                if reader in self.replaced:
                    continue
                if reader not in reached:
                    pending.append(reader)
                reached.setdefault(reader, []).append(position)
        return reached

    def _add(self, slot: int, step: Step, positions: Sequence[int]) -> None:
        changed = {at: self._originals.get(step.inputs[at], step.inputs[at]) for at in positions}
        if step.function is np.asarray:
            self._originals[slot] = changed[0]
            return
        by_input = {at: self._groups_at[source] for at, source in changed.items()}
        self._groups_at[slot] = groups = tuple(sorted(set().union(*by_input.values())))
        prepare = getattr(step.function, "prepare_to_vary", None)
        shortcut = prepare(by_input, groups) if prepare else getattr(step.function, "vary", None)
        self._reruns.append(_Rerun(slot, step, groups, changed, shortcut))

    def _most_cells(self, program: Program) -> int:
        most = held = len(self.replaced)
        for slot, step, groups, changed, shortcut in self._reruns:
            # A shortcut gathers the changes, and a step that runs again has every input for every group.
            if shortcut:
                working = sum(len(self._groups_at[source]) for source in changed.values())
            else:
                working = len(groups) * sum(program.steps[source].width for source in step.inputs)
            held += len(groups) * step.width
            most = max(most, held + working)
            spent = (each for each in self._spent_by.get(slot, ()) if each not in self.replaced)
            held -= sum(len(self._groups_at[each]) * program.steps[each].width for each in spent)
        return most


def cells_per_variant(step: Step) -> int:
    """How many values a step works on, for one row of one variant."""
    has_shortcut = hasattr(step.function, "vary") or hasattr(step.function, "prepare_to_vary")
    return step.width + (0 if has_shortcut else len(step.inputs))


def _for_each(groups: Groups, values: Floats) -> Varied:
    if len(groups) == 1:  # the usual case, which broadcasting would slow
        return Varied(groups, values[None])
    return Varied(groups, np.broadcast_to(values, (len(groups), *values.shape)))


def _repeated(base: Floats, groups: int, repeats: int) -> Floats:
    values = np.empty((*base.shape[:-1], groups, repeats, base.shape[-1]))
    values[...] = base[..., None, None, :]
    return values
