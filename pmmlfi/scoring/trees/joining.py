"""Rewriting a weighted sum of single trees as one forest.

In a stack or a chain each tree is a step of its own, and would give a whole array for every variant.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pmmlfi.scoring.linear import Linear, Pick
from pmmlfi.scoring.lines import line_of
from pmmlfi.scoring.program import Program, Step
from pmmlfi.scoring.trees.flat import Trees
from pmmlfi.scoring.trees.forest import Forest
from pmmlfi.scoring.values import to_float32

_FEWEST_TREES = 3
# A slot, and the row of it if it is a matrix.
_Part = tuple[int, int | None]


@dataclass
class _Sum:
    """The weight of each part. One of 0 still counts, since a missing part makes the sum missing."""

    constant: float = 0.0
    trees: dict[_Part, float] = field(default_factory=dict)
    others: dict[_Part, float] = field(default_factory=dict)


def with_trees_joined(program: Program, output: int, kept: Collection[int]) -> tuple[Program, int]:
    """A longer program, and the slot in it that equals `output`. The `kept` slots are still read."""
    plan, sums, needed = program.plan([output], kept), dict[int, _Sum](), {output}
    if sum(_is_one_tree(program.steps[slot]) for slot in plan) < _FEWEST_TREES:
        return program, output
    for slot in reversed(plan):
        if slot in needed and slot not in kept:
            found = _sum_at(program, slot, kept)
            if len(found.trees) >= _FEWEST_TREES:
                sums[slot] = found
                needed.update(source for source, _ in found.others)
                needed.update(source for tree, _ in found.trees for source in program.steps[tree].inputs)
            else:
                needed.update(program.steps[slot].inputs)

    rewriter = _Rewriter(program)
    for slot in sorted(needed - set(kept)):
        if slot in sums:
            rewriter.replace_by_sum(slot, sums[slot])
        elif not rewriter.moved.keys().isdisjoint(program.steps[slot].inputs):
            rewriter.moved[slot] = rewriter.add(program.steps[slot])
    return rewriter.program, rewriter.moved.get(output, output)


def _is_one_tree(step: Step) -> bool:
    return isinstance(step.function, Forest) and len(step.function.trees.roots) == 1


def _sum_at(program: Program, top: int, kept: Collection[int]) -> _Sum:
    """Empty unless the slot is one number for each row, and the result of a linear model or a pick."""
    step = first = program.steps[top]
    while step.slopes is not None:
        step = program.steps[step.inputs[0]]
    is_linear = isinstance(first.function, Linear) and first.width == 1
    found, pending = _Sum(), dict[_Part, float]()
    if is_linear or isinstance(step.function, Pick):
        pending[top, 0 if is_linear else None] = 1.0
    while pending:  # later slots first, so that each is reached once
        part = max(pending, key=lambda each: each[0])
        step, weight = program.steps[part[0]], pending.pop(part)
        line = line_of(step, part[1] or 0)
        if line is None or part[0] in kept or not _can_be_joined(program, step, part[1]):
            (found.trees if _is_one_tree(step) else found.others)[part] = weight
            continue
        found.constant += weight * line.constant
        for term in line.terms:
            # A step with slopes keeps its inputs' shape, and only a pick reads a matrix otherwise.
            keeps_row = isinstance(step.function, Pick) or (step.slopes is not None and part[1] is not None)
            source = term.slot, term.row if keeps_row else None
            pending[source] = pending.get(source, 0.0) + weight * term.factor
    return found


def _can_be_joined(program: Program, step: Step, row: int | None) -> bool:
    """Rounding must stay, and an input with no slope can be a column beside a matrix."""
    if step.slopes is None:
        return row is not None or isinstance(step.function, Pick)
    if step.function is to_float32 or (row is not None and 0 in step.slopes[1:]):
        return False
    return all(program.steps[source].width == step.width for source in step.inputs)


class _Rewriter:
    def __init__(self, program: Program) -> None:
        self.program = Program(list(program.steps), program.causes)
        self.moved: dict[int, int] = {}

    def add(self, step: Step) -> int:
        self.program.steps.append(step._replace(inputs=tuple(self.moved.get(at, at) for at in step.inputs)))
        return len(self.program.steps) - 1

    def replace_by_sum(self, slot: int, found: _Sum) -> None:
        steps = self.program.steps
        columns = [self._column(part) for part in [(self._forest(found.trees), 0), *found.others]]
        linear = Linear(np.array([[1.0, *found.others.values()]]), np.array([found.constant]))
        total = self.add(Step(linear, tuple(columns), can_fail=True, carries=tuple(range(len(columns)))))
        self.moved[slot] = total if isinstance(steps[slot].function, Linear) else self._column((total, 0))

    def _column(self, part: _Part) -> int:
        slot, row = part
        return slot if row is None else self.add(Step(Pick(row), (slot,), can_fail=True))

    def _forest(self, weights: Mapping[_Part, float]) -> int:
        steps, forests, values = self.program.steps, list[Trees](), []
        for (slot, row), weight in weights.items():
            forest = steps[slot].function
            assert isinstance(forest, Forest)
            forests.append(forest.trees)
            values.append(forest.values[:, row] * weight)
        trees = _joined(forests)
        operations = sum(steps[slot].operations for slot, _ in weights)
        forest = Forest(trees, np.concatenate(values)[:, None])
        return self.add(Step(forest, tuple(trees.slots), can_fail=True, operations=operations))


def _joined(singles: Sequence[Trees]) -> Trees:
    features = {slot: name for each in singles for slot, name in zip(each.slots, each.features, strict=True)}
    column_of = {slot: column for column, slot in enumerate(features)}
    first_test = np.cumsum([0, *(len(each.tests) for each in singles)])
    first_leaf = np.cumsum([0, *(each.first_leaf[-1] for each in singles)])
    first_flag = np.cumsum([0, *(len(each.sets) for each in singles)])
    tests, roots = np.concatenate([each.tests for each in singles]), np.zeros(len(singles), np.int32)
    categories = np.zeros(len(features), np.int32)
    for at, each in enumerate(singles):
        own, columns = tests[first_test[at] : first_test[at + 1]], [column_of[slot] for slot in each.slots]
        own["column"], categories[columns] = np.take(columns, own["column"]), each.categories
        own["members"] += np.where(own["members"] < 0, 0, first_flag[at])
        own["branches"] += np.where(own["branches"] < 0, -first_leaf[at], first_test[at])
        roots[at] = each.roots[0] + (-first_leaf[at] if each.roots[0] < 0 else first_test[at])
    return replace(
        singles[0],
        paths=[each.paths[0] for each in singles],
        roots=roots,
        first_test=first_test,
        first_leaf=first_leaf,
        tests=tests,
        is_split=np.concatenate([each.is_split for each in singles]),
        sets=np.concatenate([each.sets for each in singles]),
        slots=list(features),
        features=list(features.values()),
        categories=categories,
        reads_predictions=any(each.reads_predictions for each in singles),
        dtype=np.result_type(*(each.dtype for each in singles)).type,
        are_small=all(each.are_small for each in singles),
    )
