"""Exact partial dependence without scoring again, where the prediction is a sum of terms and trees.

It covers the fields that are separable: no term or column is computed from one of them and another field.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.importance.additive import Sum, as_sums
from pmmlfi.importance.effects.response import Response
from pmmlfi.importance.effects.tree_dependence import TreeDependence
from pmmlfi.importance.effects.tree_kernels import DependenceSums, Points
from pmmlfi.scoring.sparse import FeatureMatrix
from pmmlfi.scoring.trees.flat import Trees
from pmmlfi.threads import CELLS_PER_CHUNK, chunked, in_threads

_NO_PAIRS = np.zeros((0, 0), np.int32)


class Pair(NamedTuple):
    field: str
    other: str


class PairValues(NamedTuple):
    """[pairs, outputs, rows] at some rows' own values. Each is known but for a constant."""

    rows: slice
    together: Floats  # the pair's partial dependence
    interaction: Floats  # that, less its two fields' own


class Sums:
    def __init__(self, response: Response, sums: Sequence[Sum]) -> None:
        model, self._response = response.model, response
        fields_of = {
            column.slot: frozenset(model.summary.fields_of[name])
            for name, copies in model.feature_columns.items()
            for column in copies
        }
        self._sums = sums
        self._terms: dict[frozenset[str], list[int]] = {}
        for slot in dict.fromkeys(slot for each in sums for slot in each.features):
            self._terms.setdefault(fields_of[slot], []).append(slot)

        steps: dict[Trees, dict[int, Floats]] = {}
        for output, each in enumerate(sums):
            for forest, own in each.forests:
                by_output = steps.setdefault(forest.trees, {})
                by_output[output] = own + by_output.get(output, 0)
        columns = [response.fields_behind[slot] for trees in steps for slot in trees.slots]
        self._numbers = {fields: at for at, fields in enumerate(dict.fromkeys(columns))}
        self._forests = [TreeDependence(response, *each, self._numbers) for each in steps.items()]

        entangled = [fields for fields in (*self._terms, *self._numbers) if len(fields) > 1]
        entangled += [
            fields for each in self._forests if not each.has_few_paths for fields in each.fields_of_column
        ]
        self.separable = set(response.inputs).difference(*entangled)

    @staticmethod
    def of(response: Response) -> Sums | None:
        sums = as_sums(response.model, response.quantity.outputs)
        return None if sums is None else Sums(response, sums)

    @property
    def has_trees(self) -> bool:
        return bool(self._forests)

    @property
    def cost_of_pairs(self) -> float:
        return sum(each.cost_of_pairs for each in self._forests)

    def combined(self, fields: Collection[str]) -> set[frozenset[str]]:
        """The pairs of these fields that meet in a term or on a path. No other pair can interact."""
        groups = [each.intersection(fields) for each in self._numbers]
        pairs = [
            pair for each in (*self._terms, *groups) for pair in combinations(each.intersection(fields), 2)
        ]
        for one, other in {tuple(pair) for each in self._forests for pair in each.combined.tolist()}:
            pairs += product(groups[one], groups[other])
        return {frozenset(pair) for pair in pairs if pair[0] != pair[1]}

    def terms(self, field: str, values: Floats) -> Floats:
        """[outputs, values]: what a separable field's terms add to the sum."""
        slots = self._terms.get(frozenset([field]))
        if not slots:
            return np.zeros((len(self._sums), len(values)))
        matrix = FeatureMatrix(self._response.model.program, slots)
        weights = np.array([[each.features.get(slot, 0.0) for slot in slots] for each in self._sums])
        parts = (values[chunk] for chunk in chunked(len(values), len(matrix.plan), parts=1))
        return np.hstack(
            [weights @ matrix.of(self._response.along(field, each, matrix.plan)) for each in parts]
        )

    def shifts(self, values: Mapping[str, Floats]) -> dict[str, Floats]:
        """For separable fields, the partial dependence less the mean prediction, in [outputs, values]."""
        response, sample = self._response, self._response.sample
        points = self._points(values, _NO_PAIRS)

        def work(chunk: slice) -> Floats:
            totals = self._no_totals(max(map(len, values.values())), 0)
            for forest, own in zip(self._forests, points, strict=True):
                forest.add(forest.ask(response, chunk), own, totals)
            return np.asarray(totals.shifts)

        cells = max((each.questions / 64 + len(each.trees.slots) for each in self._forests), default=0)
        chunks = chunked(len(sample), cells, fewest=2048, most=8192, parts=2) if self._forests else []
        of_trees = sum(in_threads(work, chunks, response.pace.jobs, response.pace.progress), np.zeros(1))
        found = {}
        for field, own in values.items():
            found[field] = self.terms(field, own)
            if frozenset([field]) in self._terms:
                at_rows = self.terms(field, response.values_of(field))
                found[field] -= np.average(at_rows, axis=1, weights=sample.weights)[:, None]
            if (number := self._numbers.get(frozenset([field]))) is not None:
                found[field] += of_trees[number, :, : len(own)] / sample.total_weight
        return found

    def at_rows(self, response: Response, pairs: Sequence[Pair]) -> Iterator[PairValues]:
        """For combined pairs of separable fields. The response's rows are the background and the points."""
        sample, values = response.sample, {name: response.values_of(name) for name in set().union(*pairs)}
        first, second = np.array([[self._numbers[frozenset([name])] for name in pair] for pair in pairs]).T
        pair_at = np.full((len(self._numbers),) * 2, -1, np.int32)
        pair_at[first, second] = pair_at[second, first] = np.arange(len(pairs))
        backgrounds = [each.ask(response, slice(None)) for each in self._forests]

        def work(rows: slice) -> PairValues:
            own = {name: each[rows] for name, each in values.items()}
            totals = self._no_totals(len(sample.weights_at(rows)), len(pairs))
            for forest, background, points in zip(
                self._forests, backgrounds, self._points(own, pair_at), strict=True
            ):
                forest.add(background, points, totals)
            shifts, interactions = (each / sample.total_weight for each in totals)
            for name, each in own.items():
                shifts[self._numbers[frozenset([name])]] += self.terms(name, each)
            return PairValues(rows, interactions + shifts[first] + shifts[second], interactions)

        cells = len(pairs) * response.outputs
        chunks = chunked(len(sample), cells, fewest=min(256, CELLS_PER_CHUNK // cells + 16), most=512)
        return in_threads(work, chunks, response.pace.jobs, response.pace.progress)

    def _points(self, values: Mapping[str, Floats], pair_at: np.ndarray) -> list[Points]:
        counts = np.array([len(values.get(min(each), ())) if len(each) == 1 else 0 for each in self._numbers])
        return [Points(each.columns_at(self._response, values), counts, pair_at) for each in self._forests]

    def _no_totals(self, points: int, pairs: int) -> DependenceSums:
        shape = self._response.outputs, points
        return DependenceSums(np.zeros((len(self._numbers), *shape)), np.zeros((pairs, *shape)))
