"""ComparisonMeasure: how near a row is to each cluster or training instance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.xml import Element
from pmmlfi.scoring.builder import Builder, Column
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.faults import masked
from pmmlfi.threads import chunked

_POWERS = {"euclidean": 2.0, "squaredEuclidean": 2.0, "cityBlock": 1.0, "chebychev": 1.0, "minkowski": np.nan}
# The weights of the counts of 11, 10, 01 and 00 pairs, above and below the fraction's bar.
_SIMILARITIES = {
    "simpleMatching": ((1, 0, 0, 1), (1, 1, 1, 1)),
    "jaccard": ((1, 0, 0, 0), (1, 1, 1, 0)),
    "tanimoto": ((1, 0, 0, 1), (1, 2, 2, 1)),
}
_FUNCTIONS = ("absDiff", "gaussSim", "delta", "equal")


@dataclass(frozen=True, eq=False)
class Comparison:
    measure: str
    is_similarity: bool
    power: float
    pair_weights: Floats  # for the similarities of binary fields
    # For each field:
    functions: list[str]
    scales: list[float]
    weights: list[float]
    missing_weights: Floats

    @staticmethod
    def of(context: ModelContext, fields: Sequence[Element]) -> "Comparison":
        element = context.child(context.element, "ComparisonMeasure")
        measure = context.first_child(element, "measure")
        name = str(measure.tag)
        if name == "binarySimilarity":
            pair_weights = [
                [context.number(measure, f"{side}{pair}-parameter") for pair in ("11", "10", "01", "00")]
                for side in "cd"
            ]
        elif name in _SIMILARITIES or name in _POWERS:
            pair_weights = [list(each) for each in _SIMILARITIES.get(name, ())]
        else:
            raise context.unsupported(measure)
        default = context.choice(element, "compareFunction", _FUNCTIONS, "absDiff")
        functions = [context.choice(each, "compareFunction", _FUNCTIONS, default) for each in fields]
        stated = context.element.find("MissingValueWeights")
        return Comparison(
            name,
            context.choice(element, "kind", ("distance", "similarity")) == "similarity",
            context.number(measure, "p-parameter") if name == "minkowski" else _POWERS.get(name, 1.0),
            np.array(pair_weights),
            functions,
            [
                context.number(each, "similarityScale") if function == "gaussSim" else 1.0
                for each, function in zip(fields, functions, strict=True)
            ],
            [context.number(each, "fieldWeight", 1.0) for each in fields],
            np.ones(len(fields)) if stated is None else context.numbers(stated, len(fields)),
        )

    def to(self, points: Floats, x: Floats) -> Floats:
        """[points, rows] from [points, fields] and [fields, rows]. Missing values are left out."""
        if self.measure not in _POWERS:
            pairs = np.array(
                [(points == b).astype(float) @ (x == a) for a, b in ((1, 1), (1, 0), (0, 1), (0, 0))]
            )
            above, below = np.tensordot(self.pair_weights, pairs, 1)
            return np.asarray(above / below)
        total = np.zeros((len(points), x.shape[1]))
        for values, own, function, scale, weight in zip(
            x, points.T, self.functions, self.scales, self.weights, strict=True
        ):
            gaps = _gaps(function, scale, values, own[:, None])
            if self.power != 1:
                gaps **= self.power
            if weight != 1:
                gaps *= weight
            if np.isnan(values).any() or np.isnan(own).any():
                gaps[np.isnan(values) | np.isnan(own[:, None])] = 0
            total = np.maximum(total, gaps) if self.measure == "chebychev" else np.add(total, gaps, out=total)
        known = self.missing_weights @ ~np.isnan(x)
        total *= np.where(known > 0, self.missing_weights.sum() / known, np.nan)
        return total ** (1 / self.power) if self.measure in ("euclidean", "minkowski") else total

    def nearest(self, points: Floats, count: int, *columns: Floats) -> Floats:
        """[2 * count, rows]: the positions of the nearest points, then how near they are."""
        x, parts = np.array(columns), []
        for chunk in chunked(x.shape[1], 64 * len(points), fewest=16):
            nearness = self.to(points, x[:, chunk]).T
            order = _smallest(-nearness if self.is_similarity else nearness, count)
            found = np.take_along_axis(nearness, order, axis=1).T
            parts.append(masked(np.vstack([order.T, found]), found[0]))
        return np.hstack(parts)


def by_rank(build: Builder, nearest: Column, ids: Sequence[float]) -> dict[str, list[Column]]:
    """The ids and affinities in a step of `Comparison.nearest`, as a Result holds them."""
    count, id_at = build.width(nearest) // 2, dict[float, float](enumerate(ids))
    return {
        "entityId": [build.lookup(build.pick(nearest, rank), id_at, "string") for rank in range(count)],
        "affinity": [build.pick(nearest, count + rank) for rank in range(count)],
    }


def _gaps(function: str, scale: float, values: Floats, own: Floats) -> Floats:
    if function in ("delta", "equal"):
        return np.asarray((values == own) == (function == "equal"), dtype=np.float64)
    gaps = np.abs(values - own)
    return np.asarray(np.exp(-np.log(2) * gaps**2 / scale**2) if function == "gaussSim" else gaps)


def _smallest(values: Floats, count: int) -> np.ndarray:
    """The columns of each row's smallest values, in order. Of equal ones, the earlier come first."""
    values = np.where(np.isnan(values), np.inf, values)
    cut = np.partition(values, count - 1, axis=1)[:, count - 1 : count]
    is_below, is_at = values < cut, values == cut
    is_taken = is_below | (is_at & (is_at.cumsum(axis=1) <= count - is_below.sum(axis=1, keepdims=True)))
    taken = np.nonzero(is_taken)[1].reshape(-1, count)
    return np.take_along_axis(
        taken, np.take_along_axis(values, taken, axis=1).argsort(axis=1, kind="stable"), axis=1
    )
