"""Joining trees' shapes to the program's columns."""

from collections.abc import Sequence

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.faults import masked
from pmmlfi.scoring.transforms import logic, predicates
from pmmlfi.scoring.trees.conditions import Subject
from pmmlfi.scoring.trees.forest import TEST, Forest, Trees
from pmmlfi.scoring.trees.shape import FAILED, FAILED_LEAF, Shape
from pmmlfi.scoring.values import NUMBERS, positions_in, to_float32


class Grove:
    """Trees that are walked together. `add_up` makes a step of them."""

    def __init__(self, contexts: Sequence[ModelContext]) -> None:
        self.contexts = contexts
        self.build = contexts[0].build
        self.shapes = contexts[0].compiler.shapes([context.scope for context in contexts])
        self.columns: list[Column] = []
        self._features: list[str] = []
        self._positions: dict[tuple[int, bool], int] = {}
        self._by_origin: dict[tuple[Subject, int | None], int] = {}
        # For each column of categories: each set that it is tested against, and the tests that do so.
        self._sets: dict[int, dict[tuple[str, ...], list[int]]] = {}

        first_test = np.cumsum([0, *(len(shape.bounds) for shape in self.shapes)])
        first_leaf = np.cumsum([0, *(len(shape.leaves) for shape in self.shapes)])
        tests, roots = np.zeros(first_test[-1], TEST), np.zeros(len(contexts), np.int32)
        tests["members"] = -1
        for tree, (context, shape) in enumerate(zip(contexts, self.shapes, strict=True)):
            start, leaf = int(first_test[tree]), int(first_leaf[tree])
            own = tests[start : first_test[tree + 1]]
            own["branches"][:, :FAILED] = shape.branches + np.where(shape.branches < 0, -leaf, start)
            own["branches"][:, FAILED] = ~(leaf + FAILED_LEAF)
            roots[tree] = shape.root + (start if shape.root >= 0 else -leaf)
            self._bind(context, shape, own, start)
        categories = np.zeros(max(len(self.columns), 1), np.int32)
        sets = self._tabulate_sets(tests, categories)
        self.columns = self.columns or [self.build.constant(0.0)]
        paths, slots = (
            [context.scope.model.path for context in contexts],
            [column.slot for column in self.columns],
        )
        features, reads_predictions = self._features or [""], any(each.is_predicted for each in self.columns)
        is_split = np.concatenate([shape.is_split for shape in self.shapes])
        self.trees = Trees(
            paths,
            roots,
            first_test,
            first_leaf,
            tests,
            is_split,
            sets,
            slots,
            features,
            categories,
            reads_predictions,
        )

    def add_up(self, values: Floats, *, in_float32: bool = False) -> Column:
        """[outputs, rows] from values of [leaves, outputs]."""
        forest = Forest(self.trees, np.ascontiguousarray(values), in_float32)
        return self.build.apply(
            forest, *self.columns, width=values.shape[1], fails=True, lazy=True, heavy=len(self.contexts) > 20
        )

    def _bind(self, context: ModelContext, shape: Shape, tests: np.ndarray, start: int) -> None:
        positions = [self._position(context, subject) for subject in shape.subjects]
        columns = [self.columns[position] for position in positions]
        is_plain = [
            column.type in NUMBERS[1:] and not (column.domain and column.domain.is_ordinal)
            for column in columns
        ]
        node = context.child(context.element, "Node")
        thresholds = []
        for test, (at, bound) in enumerate(zip(shape.subject_at.tolist(), shape.bounds, strict=True)):
            if not isinstance(bound, str):
                thresholds.append(0.5)
                if bound is not None:
                    self._sets[positions[at]].setdefault(bound, []).append(start + test)
            elif is_plain[at]:
                thresholds.append(context.to_number(bound, node))
            else:
                field = context.column(shape.subjects[at].field, node)
                thresholds.append(predicates.threshold(context, field, bound, node))
        exact = np.array(thresholds)
        is_float32 = np.array([column.type == "float" for column in columns], dtype=bool)[shape.subject_at]
        exact = np.where(is_float32, to_float32(exact), exact)
        tests["threshold"] = np.where(shape.is_inclusive, np.nextafter(exact, -np.inf), exact)
        tests["column"] = np.array(positions, dtype=np.uint32)[shape.subject_at]

    def _position(self, context: ModelContext, subject: Subject) -> int:
        # Most trees of an ensemble test the same few columns.
        origin = (
            subject,
            None if subject.kind == "compound" else context.column(subject.field, context.element).slot,
        )
        if origin not in self._by_origin:
            self._by_origin[origin] = self._add_column(context, subject)
        return self._by_origin[origin]

    def _add_column(self, context: ModelContext, subject: Subject) -> int:
        name = context.features.name(
            subject.field, subject.detail if isinstance(subject.detail, str) else None
        )
        column = _column(context, subject, context.element)
        key = (column.slot, subject.kind == "set")
        if key not in self._positions:
            self._positions[key] = len(self.columns)
            if subject.kind == "set":
                self._sets[len(self.columns)] = {}
            self.columns.append(column)
            self._features.append(name)
        return self._positions[key]

    def _tabulate_sets(self, tests: np.ndarray, categories: np.ndarray) -> np.ndarray:
        """Turn each column of categories into their numbers, and each set into a flag for every number."""
        tables, size = [np.zeros(0, np.uint8)], 0
        for position, sets in self._sets.items():
            column = self.columns[position]
            members = [predicates.set_members(self.contexts[0], column, texts) for texts in sets]
            known = np.unique([value for each in members for value in each if value == value])
            categories[position] = max(len(known), len(column.domain.valid) if column.domain else 0)
            self.columns[position] = self.build.apply(_category_numbers, column, known=known)
            for values, users in zip(members, sets.values(), strict=True):
                tables.append(np.zeros(len(known) + 1, np.uint8))
                tables[-1][np.searchsorted(known, [value for value in values if value == value])] = 1
                tests["members"][users] = size
                size += len(known) + 1
        return np.concatenate(tables)


def _column(context: ModelContext, subject: Subject, tree: Element) -> Column:
    if isinstance(subject.detail, str):
        return context.features.level(subject.field, subject.detail, tree)
    if subject.detail is not None:
        return predicates.predicate(context, subject.detail, context.features.field)
    feature = context.features.field(subject.field, tree)
    if subject.kind == "presence":
        key = ("absent", feature.slot)
        return context.build.once(key, lambda: context.build.apply(logic.is_absent, feature, invert=False))
    return (
        feature
        if subject.kind == "set"
        else predicates.ordered(context, feature, tree)._replace(domain=feature.domain)
    )


def _category_numbers(values: Floats, *, known: Floats) -> Floats:
    return masked(positions_in(values, known), values)
