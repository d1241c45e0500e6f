"""Joining trees' shapes to the program's columns."""

from collections.abc import Sequence

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.document.xml import Element
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.faults import masked
from pmmlfi.scoring.transforms import logic, predicates
from pmmlfi.scoring.trees.chains import FAILED
from pmmlfi.scoring.trees.conditions import TreeSubject
from pmmlfi.scoring.trees.families import FAILED_LEAF
from pmmlfi.scoring.trees.flat import TEST, Trees, steps_per_row
from pmmlfi.scoring.trees.forest import Forest
from pmmlfi.scoring.trees.leaves import Leaves
from pmmlfi.scoring.trees.shape import Shape
from pmmlfi.scoring.values import NUMBERS, positions_in

# Vector instructions put about this many thresholds to a row in the time of one step along its path.
_SWEPT_PER_STEP = 16


class BoundTrees:
    """Trees that are walked together, with the columns that they test. `add_up` makes a step of them."""

    def __init__(self, contexts: Sequence[ModelContext]) -> None:
        self._contexts, self._build = contexts, contexts[0].build
        self.shapes = contexts[0].compiler.shapes([context.scope for context in contexts])
        self.columns: list[Column] = []
        self._subjects: list[TreeSubject] = []  # for each column, the first that it was made for
        self._features: list[str] = []
        self._by_slot: dict[tuple[int, bool], int] = {}
        self._by_origin: dict[tuple[TreeSubject, int | None], int] = {}
        self.trees = self._joined()
        self.leaves = Leaves.of(contexts[0], self.shapes)

    def add_up(self, values: Floats, *, in_float32: bool = False) -> Column:
        """[outputs, rows] from values of [leaves, outputs]."""
        return self._build.apply(
            Forest(self.trees, np.ascontiguousarray(values), in_float32),
            *self.columns,
            width=values.shape[1],
            fails=True,
            lazy=True,
            operations=steps_per_row(self.trees.first_test) // (3 if self.trees.are_small else 1),
        )

    def _joined(self) -> Trees:
        shapes = self.shapes
        first_test = np.cumsum([0, *(len(shape.branches) for shape in shapes)])
        first_leaf = np.cumsum([0, *(len(shape.leaves) for shape in shapes)])
        tree_at = np.repeat(np.arange(len(shapes)), np.diff(first_test))
        tests = np.zeros(len(tree_at), TEST)
        branches = np.concatenate([shape.branches for shape in shapes])
        branches += np.where(branches < 0, -first_leaf[tree_at, None], first_test[tree_at, None])
        tests["branches"][:, :FAILED] = branches
        tests["branches"][:, FAILED] = ~(first_leaf[tree_at] + FAILED_LEAF)
        roots = np.array([shape.root for shape in shapes], np.int32)
        roots += np.where(roots < 0, -first_leaf[:-1], first_test[:-1])

        tests["column"] = np.concatenate(list(map(self._columns_of_tests, self._contexts, shapes)))
        tests["threshold"] = self._thresholds(tests["column"], tree_at, first_test)
        fit_float32 = all(map(_fits_float32, self.columns, self._subjects))
        sets, categories = self._tabulate_sets(tests)
        self.columns = self.columns or [self._build.constant(0.0)]
        return Trees(
            paths=[context.scope.model.path for context in self._contexts],
            roots=roots,
            first_test=first_test,
            first_leaf=first_leaf,
            tests=tests,
            is_split=np.concatenate([shape.is_split for shape in shapes]),
            sets=sets,
            slots=[column.slot for column in self.columns],
            features=self._features or [""],
            categories=categories,
            reads_predictions=any(column.is_predicted for column in self.columns),
            dtype=np.float32 if fit_float32 else np.float64,
            are_small=len(tests) / _SWEPT_PER_STEP + (tests["members"] >= 0).sum()
            < steps_per_row(first_test),
        )

    def _columns_of_tests(self, context: ModelContext, shape: Shape) -> Ints:
        if shape.regression is not None:
            raise context.unsupported(shape.regression, " inside a Node")
        positions = [self._position(context, subject) for subject in shape.subjects]
        return np.array(positions, np.uint32)[shape.subject_at]

    def _position(self, context: ModelContext, subject: TreeSubject) -> int:
        # Most trees of an ensemble test the same few columns.
        source = None if subject.kind == "compound" else context.column(subject.field, context.element).slot
        if (subject, source) not in self._by_origin:
            column = _column(context, subject, context.element)
            position = self._by_slot.setdefault((column.slot, subject.kind == "set"), len(self.columns))
            if position == len(self.columns):
                category = subject.detail if isinstance(subject.detail, str) else None
                self.columns.append(column)
                self._subjects.append(subject)
                self._features.append(context.features.name(subject.field, category))
            self._by_origin[subject, source] = position
        return self._by_origin[subject, source]

    def _thresholds(self, column_at: Ints, tree_at: Ints, first_test: Ints) -> Floats:
        """What a column must exceed for a yes."""
        is_ordered = np.array([subject.kind == "order" for subject in self._subjects], bool)[column_at]
        is_number = np.array([_compares_as_written(column) for column in self.columns], bool)[column_at]
        thresholds = np.where(is_ordered, np.concatenate([shape.thresholds for shape in self.shapes]), 0.5)
        for test in np.flatnonzero(is_ordered & (~is_number | np.isnan(thresholds))).tolist():
            tree = tree_at[test]
            thresholds[test] = _threshold(self._contexts[tree], self.shapes[tree], test - first_test[tree])
        is_float32 = np.array([column.type == "float" for column in self.columns], bool)[column_at]
        with np.errstate(over="ignore"):
            in_float32 = thresholds.astype(np.float32)
        is_inclusive = np.concatenate([shape.is_inclusive for shape in self.shapes])
        for each in (thresholds, in_float32):
            np.nextafter(each, -np.inf, out=each, where=is_inclusive)
        return np.where(is_float32, in_float32, thresholds)

    def _tabulate_sets(self, tests: np.ndarray) -> tuple[Ints, Ints]:
        """Turn each column of categories into their numbers, and each set into a flag for every number."""
        tests["members"] = -1
        flags, size = [np.zeros(0, np.uint8)], 0
        categories = np.zeros(max(len(self.columns), 1), np.int32)
        for position, sets in self._sets_by_column(tests["column"]).items():
            column = self.columns[position]
            members = [np.array(predicates.set_members(self._contexts[0], column, texts)) for texts in sets]
            members = [values[~np.isnan(values)] for values in members]
            known = np.unique(np.concatenate(members))
            categories[position] = max(len(known), len(column.domain.valid) if column.domain else 0)
            self.columns[position] = self._build.apply(_category_numbers, column, known=known)
            for values, users in zip(members, sets.values(), strict=True):
                flags.append(np.zeros(len(known) + 1, np.uint8))
                flags[-1][np.searchsorted(known, values)] = 1
                tests["members"][users] = size
                size += len(known) + 1
        return np.concatenate(flags), categories

    def _sets_by_column(self, column_at: Ints) -> dict[int, dict[tuple[str, ...], list[int]]]:
        """For each column of categories: each set that it is tested against, and the tests that do so."""
        found: dict[int, dict[tuple[str, ...], list[int]]] = {}
        tests = np.flatnonzero(np.array([each.kind == "set" for each in self._subjects], bool)[column_at])
        if len(tests):
            members = np.concatenate([shape.members for shape in self.shapes])[tests]
            for test, column, texts in zip(tests.tolist(), column_at[tests].tolist(), members, strict=True):
                found.setdefault(column, {}).setdefault(texts, []).append(test)
        return found


def _column(context: ModelContext, subject: TreeSubject, tree: Element) -> Column:
    if isinstance(subject.detail, str):
        return context.features.level(subject.field, subject.detail, tree)
    if subject.detail is not None:
        return predicates.predicate(context, subject.detail, context.features.field)
    feature = context.features.field(subject.field, tree)
    if subject.kind == "presence":
        key = ("absent", feature.slot)
        return context.build.once(key, lambda: context.build.apply(logic.is_absent, feature, invert=False))
    if subject.kind == "set":
        return feature
    return predicates.ordered(context, feature, tree)._replace(domain=feature.domain)


def _fits_float32(column: Column, subject: TreeSubject) -> bool:
    """Columns that are not ordered hold 0 and 1, or the numbers of categories."""
    return subject.kind != "order" or column.type == "float"


def _compares_as_written(column: Column) -> bool:
    return column.type in NUMBERS[1:] and not (column.domain and column.domain.is_ordinal)


def _threshold(context: ModelContext, shape: Shape, test: int) -> float:
    """A threshold that is a date, a truth value or a category, or that is wrongly written."""
    root, text = context.child(context.element, "Node"), shape.threshold_texts[test]
    column = context.column(shape.subjects[shape.subject_at[test]].field, root)
    if _compares_as_written(column):
        return context.to_number(text, root)
    return predicates.threshold(context, column, text, root)


def _category_numbers(values: Floats, *, known: Floats) -> Floats:
    return masked(positions_in(values, known), values)
