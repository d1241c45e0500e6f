"""A compiled model: a list of steps, each of which computes one slot from earlier ones.

A slot holds [rows] values, or [width, rows] for such things as class probabilities. Steps never write
to their inputs, so chunks of rows can run on several threads.
"""

from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Floats, Ints, Progress
from pmmlfi.scoring.blocks import Entry
from pmmlfi.scoring.faults import COMMON_CAUSES, carry
from pmmlfi.scoring.values import Symbols, to_float32
from pmmlfi.threads import check_interrupted, chunks_for, in_threads

# The slot that tells a constant how many rows there are.
ROW_COUNT = 0
_CELLS_IN_CACHE = 2**17
_OPERATIONS_WORTH_KEEPING, _MOST_KEPT = 100, 16


class Values(dict[int, Floats]):
    """The slots that are computed for some rows, and the table that their strings are numbered in."""

    def __init__(self, symbols: Symbols, slots: Mapping[int, Floats]) -> None:
        super().__init__(slots)
        self.symbols = symbols


class Step(NamedTuple):
    function: Callable[..., Floats] | None  # None for a column of the data
    inputs: tuple[int, ...] = ()
    width: int = 1
    can_fail: bool = False
    # The positions of the inputs whose failure is the step's failure.
    carries: tuple[int, ...] = ()
    # Where the step is a constant plus a multiple of each input: the constant, then the multiples.
    slopes: tuple[float, ...] | None = None
    # Whether the function takes the data's `Symbols` before its inputs.
    reads_strings: bool = False
    # The arithmetic operations for one row, where they far outnumber its inputs and outputs.
    operations: int = 0
    # Where the step gives a column of a block.
    entry: Entry | None = None
    # Where the step sums a block from its key: the same sum from the block's columns.
    expanded: "Step | None" = None

    @property
    def cost(self) -> int:
        """Roughly the operations that one row takes."""
        return max(self.operations, self.width + len(self.inputs))

    def compute(self, arguments: Sequence[Floats], symbols: Symbols) -> Floats:
        assert self.function is not None
        result = self.function(symbols, *arguments) if self.reads_strings else self.function(*arguments)
        return carry(result, (arguments[at] for at in self.carries)) if self.carries else result


class Rows(NamedTuple):
    """Data in its slots. `selected` picks rows without copying the columns."""

    columns: Mapping[int, Floats]
    selected: Ints
    symbols: Symbols  # the model's strings, and those of this data

    def chunk(self, rows: slice, plan: Iterable[int]) -> Values:
        """Some rows of the columns that a plan reads."""
        picked = self.selected[rows]
        is_run = (
            len(picked) and picked[-1] - picked[0] == len(picked) - 1 and (picked[1:] > picked[:-1]).all()
        )
        wanted = {slot: self.columns[slot] for slot in plan if slot in self.columns}
        if is_run:
            run = slice(picked[0], picked[-1] + 1)
            values = {slot: column[..., run] for slot, column in wanted.items()}
        else:
            values = {slot: _gathered(column, picked) for slot, column in wanted.items()}
        return Values(self.symbols, values | {ROW_COUNT: np.zeros(len(picked))})

    def keeping(self, rows: np.ndarray | slice) -> "Rows":
        return self._replace(selected=self.selected[rows])


class Size(NamedTuple):
    steps: int
    causes: int


@dataclass(eq=False, repr=False)
class Program:
    steps: list[Step] = field(default_factory=lambda: [Step(None)])
    # Why rows fail, by number. 0 is no failure.
    causes: list[str] = field(default_factory=lambda: list(COMMON_CAUSES))

    @property
    def size(self) -> Size:
        return Size(len(self.steps), len(self.causes))

    def cut_to(self, size: Size) -> "Program":
        """The program as it was at an earlier size."""
        return Program(self.steps[: size.steps], self.causes[: size.causes])

    @property
    def expanded(self) -> "Program":
        """The same slots, with each sum of terms or levels computed from its features, one by one.

        Those sums skip their features' slots, so use this program to replace a feature or to trace one.
        """
        return Program([step.expanded or step for step in self.steps], self.causes)

    def shortened(self, plan: Iterable[int], kept: Container[int] = ()) -> "Program":
        """The same slots, but the plan's steps read past those that only copy, and that are not `kept`.

        A step's function can say what it `amounts_to`, and that it `rounds_inputs` to float32 by itself.
        """
        steps, originals, unrounded = list(self.steps), dict[int, int](), dict[int, int]()
        for slot in plan:
            step = self.steps[slot]
            inputs = [originals.get(each, each) for each in step.inputs]
            if getattr(step.function, "rounds_inputs", False):
                inputs = [unrounded.get(each, each) for each in inputs]
            function = getattr(step.function, "amounts_to", step.function)
            if function is np.asarray and slot not in kept:
                originals[slot] = inputs[0]
            elif function is to_float32 and slot not in kept:
                unrounded[slot] = inputs[0]
            if function is not step.function or tuple(inputs) != step.inputs:
                steps[slot] = Step(function, tuple(inputs), *step[2:])
        return Program(steps, self.causes)

    def plan(self, outputs: Iterable[int], known: Collection[int] = ()) -> list[int]:
        """The slots that the outputs are computed from, in an order to compute them in."""
        needed: set[int] = set()
        pending = list(outputs)
        while pending:
            if (slot := pending.pop()) not in needed:
                needed.add(slot)
                pending += () if slot in known else self.steps[slot].inputs
        return sorted(needed)

    def cost(self, plan: Iterable[int]) -> int:
        """Roughly the operations that one row takes. A core does up to a billion a second."""
        return sum(self.steps[slot].cost for slot in plan)

    def costly(self, plan: Iterable[int]) -> list[int]:
        """The slots that are worth keeping for every row: narrow, and slow to compute, as a forest's is."""
        steps = self.steps
        slots = [
            slot for slot in plan if steps[slot].operations >= _OPERATIONS_WORTH_KEEPING * steps[slot].width
        ]
        return slots if sum(steps[slot].width for slot in slots) <= _MOST_KEPT else []

    def chunks(self, plan: Sequence[int], rows: int) -> list[slice]:
        return chunks_for(rows, sum(self.steps[slot].width for slot in plan), self.cost(plan), len(plan))

    @np.errstate(all="ignore")
    def evaluate(
        self, plan: Iterable[int], values: Values, spent: Mapping[int, Sequence[int]] | None = None
    ) -> Values:
        """Fill in the plan's slots. After each, those in `spent` are dropped, to reuse their memory."""
        for slot in plan:
            if slot not in values:
                check_interrupted()
                step = self.steps[slot]
                values[slot] = step.compute([values[each] for each in step.inputs], values.symbols)
                for each in spent.get(slot, ()) if spent else ():
                    del values[each]
        return values

    def evaluate_on(self, plan: Sequence[int], rows: Rows, chunk: slice = slice(None)) -> Values:
        """All the plan's slots, for some rows of the data."""
        return self.evaluate(plan, rows.chunk(chunk, plan))

    def run(
        self, outputs: Sequence[int], rows: Rows, jobs: int | None = None, progress: Progress | None = None
    ) -> list[Floats]:
        """The outputs for all rows, computed a chunk at a time."""
        program = self.shortened(self.plan(outputs))
        plan = program.plan(outputs)
        chunks = program.chunks(plan, len(rows.selected))

        last_reader = {source: slot for slot in plan for source in program.steps[slot].inputs}
        spent: dict[int, list[int]] = {}
        for source in last_reader.keys() - set(outputs):
            spent.setdefault(last_reader[source], []).append(source)

        def compute(chunk: slice) -> list[Floats]:
            values = program.evaluate(plan, rows.chunk(chunk, plan), spent)
            return [values[slot] for slot in outputs]

        results: list[Floats] = []
        for chunk, pieces in zip(chunks, in_threads(compute, chunks, jobs, progress), strict=True):
            results = results or [np.empty((*part.shape[:-1], len(rows.selected))) for part in pieces]
            for result, part in zip(results, pieces, strict=True):
                result[..., chunk] = part
        return results


def _gathered(column: Floats, rows: Ints) -> Floats:
    """`take` is the faster, but would first copy a whole column that is not contiguous."""
    return column.take(rows, axis=-1) if column.flags.c_contiguous else column[..., rows]


def batches(rows: int, cells_per_row: int) -> Iterator[slice]:
    """Slices for a step that makes many values of each row. They fit in the cache, and let Ctrl-C in."""
    size = max(_CELLS_IN_CACHE // max(cells_per_row, 1), 8)
    for start in range(0, rows, size):
        check_interrupted()
        yield slice(start, start + size)
