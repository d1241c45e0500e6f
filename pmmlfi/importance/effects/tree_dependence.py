"""One set of trees, laid out for the kernels of partial dependence."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.importance.effects import tree_kernels as kernels
from pmmlfi.importance.effects.response import Response
from pmmlfi.scoring.trees.flat import Trees

# Surrogates lead to one test by many paths. Beyond so many for each test, scoring again is faster.
_MOST_PATHS_PER_TEST = 8


class Questioned(NamedTuple):
    """Trees whose tests are numbered by the distinct question that each asks."""

    tests: Any
    sets: Ints
    roots: Ints
    question_at: Ints
    field_of_column: Ints
    depth: int


class TreeDependence:
    """`steps` are what each leaf adds, by output. A column of several fields counts as a field of its own."""

    def __init__(
        self,
        response: Response,
        trees: Trees,
        steps: Mapping[int, Floats],
        numbers: Mapping[frozenset[str], int],
    ) -> None:
        self.trees, self._count = trees, len(numbers)
        self.fields_of_column = [response.fields_behind[slot] for slot in trees.slots]
        self._field_of_column = np.array([numbers[each] for each in self.fields_of_column])
        self._outputs, self._values = np.array(list(steps)), np.column_stack(list(steps.values()))
        self._depths, paths = self._survey(np.zeros((0, 0), bool))
        self.has_few_paths = paths.sum() <= _MOST_PATHS_PER_TEST * len(paths)

        tests = trees.tests
        order = np.lexsort((tests["threshold"], tests["members"], tests["column"]))
        is_new = np.arange(len(order)) == 0
        for name in ("threshold", "members", "column"):
            is_new[1:] |= tests[name][order[1:]] != tests[name][order[:-1]]
        self._questions = tests[order[is_new]]
        self._first_question = np.searchsorted(self._questions["column"], np.arange(len(trees.slots) + 1))
        question_at = np.empty(len(order), np.intp)
        question_at[order] = np.cumsum(is_new) - 1
        depth = int(self._depths.max(initial=0))
        self._laid_out = Questioned(tests, trees.sets, trees.roots, question_at, self._field_of_column, depth)

    @cached_property
    def combined(self) -> Ints:
        """[pairs, 2]: the numbers of the fields that share a path."""
        shares_a_path = np.zeros((self._count, self._count), bool)
        self._survey(shares_a_path)
        return np.argwhere(shares_a_path)

    @property
    def cost_of_pairs(self) -> float:
        """For each row: at most the pairs on the path to each leaf."""
        fields = np.minimum(self._depths + 1, self._count)
        return float((fields * (fields - 1) / 2).sum()) * len(self._outputs)

    @property
    def questions(self) -> int:
        return len(self._questions)

    def ask(self, response: Response, chunk: slice) -> kernels.Background:
        sample, program = response.sample, response.model.program
        values = program.evaluate_on(program.plan(self.trees.slots), sample.rows, chunk)
        x = np.array([values[slot] for slot in self.trees.slots])
        weights = np.zeros(0) if sample.weights is None else sample.weights[chunk]
        found: kernels.Background = kernels.ask(
            self._questions, self._first_question, self.trees.sets, x, weights
        )
        return found

    def columns_at(self, response: Response, values: Mapping[str, Floats]) -> Floats:
        """[columns, points], where each field takes its own values."""
        x = np.zeros((len(self.trees.slots), max(map(len, values.values()))))
        for field, columns in self._columns_of.items():
            if field in values:
                slots = [self.trees.slots[at] for at in columns]
                computed = response.along(field, values[field], slots)
                x[columns, : len(values[field])] = [computed[slot] for slot in slots]
        return x

    def add(
        self, background: kernels.Background, points: kernels.Points, totals: kernels.DependenceSums
    ) -> None:
        kernels.add_dependence(self._laid_out, self._values, self._outputs, background, points, totals)

    @cached_property
    def _columns_of(self) -> Mapping[str, Sequence[int]]:
        found: dict[str, list[int]] = {}
        for at, fields in enumerate(self.fields_of_column):
            if len(fields) == 1:
                found.setdefault(min(fields), []).append(at)
        return found

    def _survey(self, combined: np.ndarray) -> tuple[Ints, Floats]:
        depths, paths = kernels.survey(
            self.trees.tests, self.trees.first_test, self._field_of_column, combined
        )
        return depths, paths
