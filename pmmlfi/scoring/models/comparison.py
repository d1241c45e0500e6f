"""ComparisonMeasure: how near a row is to each cluster or training instance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.document.xml import Element
from pmmlfi.scoring.builder import Builder, Column
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.faults import masked
from pmmlfi.scoring.program import batches

_POWERS = {"euclidean": 2.0, "squaredEuclidean": 2.0, "cityBlock": 1.0, "chebychev": 1.0, "minkowski": np.nan}
# The weights of the counts of 11, 10, 01 and 00 pairs, above and below the fraction's bar.
_SIMILARITIES = {
    "simpleMatching": ((1, 0, 0, 1), (1, 1, 1, 1)),
    "jaccard": ((1, 0, 0, 0), (1, 1, 1, 0)),
    "tanimoto": ((1, 0, 0, 1), (1, 2, 2, 1)),
}
# In the order of their numbers in `distances`.
_FUNCTIONS = ("absDiff", "gaussSim", "delta", "equal")


@dataclass(frozen=True, eq=False)
class Comparison:
    measure: str
    is_similarity: bool
    power: float
    pair_weights: Floats  # for the similarities of binary fields
    # For each field:
    functions: Ints
    scales: Floats
    weights: Floats
    missing_weights: Floats

    @staticmethod
    def of(context: ModelContext, fields: Sequence[Element]) -> "Comparison":
        element = context.child(context.element, "ComparisonMeasure")
        measure = context.first_child(element, "measure")
        name = str(measure.tag)
        if name not in (*_POWERS, *_SIMILARITIES, "binarySimilarity"):
            raise context.unsupported(measure)
        pair_weights: Sequence[Sequence[float]] = _SIMILARITIES.get(name, ())
        if name == "binarySimilarity":
            pairs = ("11", "10", "01", "00")
            pair_weights = [[context.number(measure, f"{side}{p}-parameter") for p in pairs] for side in "cd"]
        default = context.choice(element, "compareFunction", _FUNCTIONS, "absDiff")
        functions = [context.choice(each, "compareFunction", _FUNCTIONS, default) for each in fields]
        scales = [
            context.number(each, "similarityScale") if function == "gaussSim" else 1.0
            for each, function in zip(fields, functions, strict=True)
        ]
        stated = context.element.find("MissingValueWeights")
        return Comparison(
            name,
            context.choice(element, "kind", ("distance", "similarity")) == "similarity",
            context.number(measure, "p-parameter") if name == "minkowski" else _POWERS.get(name, 1.0),
            np.array(pair_weights),
            np.array([_FUNCTIONS.index(each) for each in functions]),
            np.array(scales),
            np.array([context.number(each, "fieldWeight", 1.0) for each in fields]),
            np.ones(len(fields)) if stated is None else context.numbers(stated, len(fields)),
        )

    def to(self, points: Floats, x: Floats) -> Floats:
        """[points, rows] from [fields, points] and [fields, rows]. Missing values are left out."""
        return self._finished(self._totals(points, x).T, x)

    def nearest(self, points: Floats, count: int, *columns: Floats) -> Floats:
        """[2 * count, rows]: the positions of the nearest points, then how near they are."""
        from pmmlfi.scoring.models.distances import smallest

        x = np.array(columns)
        result = np.empty((2 * count, x.shape[1]))
        for batch in batches(x.shape[1], points.shape[1]):
            totals = self._totals(points, np.ascontiguousarray(x[:, batch]))
            order = smallest(-totals if self.is_similarity else totals, count)
            result[:count, batch] = order.T
            result[count:, batch] = np.take_along_axis(totals, order, axis=1).T
        result[count:] = self._finished(result[count:], x)
        return masked(result, result[count])

    def _totals(self, points: Floats, x: Floats) -> Floats:
        """[rows, points], in the order of their nearness, but before any root is taken."""
        from pmmlfi.scoring.models.distances import summed_gaps

        if self.measure in _POWERS:
            is_max = self.measure == "chebychev"
            arguments = self.functions, self.scales, self.weights, self.power, is_max
            return np.asarray(summed_gaps(x, points, *arguments))
        pairs = [np.equal(x.T, a).astype(float) @ (points == b) for a, b in ((1, 1), (1, 0), (0, 1), (0, 0))]
        above, below = np.tensordot(self.pair_weights, pairs, 1)
        return np.asarray(above / below)

    def _finished(self, totals: Floats, x: Floats) -> Floats:
        """Totals in [points, rows], scaled up for the fields that a row lacks."""
        if self.measure not in _POWERS:
            return totals
        known = self.missing_weights @ ~np.isnan(x)
        totals = totals * np.where(known > 0, self.missing_weights.sum() / known, np.nan)
        return totals ** (1 / self.power) if self.measure in ("euclidean", "minkowski") else totals


def by_rank(build: Builder, nearest: Column, ids: Sequence[float]) -> dict[str, list[Column]]:
    """The ids and affinities in a step of `Comparison.nearest`, as a Result holds them."""
    count, id_at = build.width(nearest) // 2, dict[float, float](enumerate(ids))
    return {
        "entityId": [build.lookup(build.pick(nearest, rank), id_at, "string") for rank in range(count)],
        "affinity": [build.pick(nearest, count + rank) for rank in range(count)],
    }
