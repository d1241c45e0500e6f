"""Rewriting forests to read all the levels of a category as one matrix.

Each one-hot column is a step of its own, and so many small steps would keep threads waiting for the GIL.
"""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pmmlfi.scoring.blocks import Entry, Levels
from pmmlfi.scoring.program import Program, Step
from pmmlfi.scoring.trees.forest import Forest


def with_levels_stacked(program: Program, plan: Sequence[int], kept: Container[int]) -> Program:
    """The forests' slots hold the same. A matrix takes the slot of its first level, unless that is `kept`."""
    steps = list(program.steps)
    readers = Counter(source for slot in plan for source in steps[slot].inputs)
    for slot in plan:
        forest, inputs = steps[slot].function, steps[slot].inputs
        if not isinstance(forest, Forest):
            continue
        columns_of: dict[object, list[int]] = {}
        for column, source in enumerate(inputs):
            level = _level_of(steps[source]) if readers[source] == 1 and source not in kept else None
            columns_of.setdefault((level.block, level.key_slot) if level else column, []).append(column)
        if len(columns_of) == len(inputs):
            continue
        for columns in columns_of.values():
            if len(columns) > 1:
                steps[inputs[columns[0]]] = _matrix_of([steps[inputs[column]] for column in columns])
        sources = tuple(inputs[columns[0]] for columns in columns_of.values())
        steps[slot] = steps[slot]._replace(
            function=_regrouped(forest, [*columns_of.values()]), inputs=sources
        )
    return Program(steps, program.causes)


def _level_of(step: Step) -> Entry | None:
    """Where the step itself compares a key with a level, and is no copy or multiple of one that does."""
    entry, function = step.entry, step.function
    if entry and isinstance(entry.block, Levels) and isinstance(function, partial):
        return entry if function.func == entry.block.column else None
    return None


def _matrix_of(levels: Sequence[Step]) -> Step:
    first, values = levels[0], np.array([[each.entry.position] for each in levels if each.entry])
    assert first.function is not None
    return first._replace(function=partial(first.function, value=values), width=len(levels), entry=None)


def _regrouped(forest: Forest, columns_of_inputs: Sequence[Sequence[int]]) -> Forest:
    trees, order = forest.trees, np.concatenate(columns_of_inputs)
    tests = trees.tests.copy()
    tests["column"] = np.argsort(order)[tests["column"]]
    slots, features = [trees.slots[at] for at in order], [trees.features[at] for at in order]
    trees = replace(trees, tests=tests, slots=slots, features=features, categories=trees.categories[order])
    return replace(forest, trees=trees, widths=tuple(map(len, columns_of_inputs)))
