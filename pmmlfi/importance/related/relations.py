"""Predicting a column from the others, and sorting the rows into blocks that agree on that prediction.

Predictors are added one at a time while they help beyond chance, so an unrelated column has none. Within a
block the others say about the same of the column, and what varies there is the column's own.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.importance.related.basis import Basis, Variables, inverse_root

ROWS_PER_BLOCK = 30
_MOST_PREDICTORS, _MOST_DIRECTIONS, _WEAKEST_DIRECTION = 12, 4, 0.01
# A predictor's columns take this many rows each to estimate.
_ROWS_PER_COLUMN = 5


@dataclass(frozen=True, eq=False)
class Relation:
    predictors: Sequence[str]  # in the order that they were chosen
    main_predictors: Sequence[str]  # the first of them, which give nine tenths of the strength
    weights: Floats  # [directions, the predictors' columns]
    closeness: float  # the squared correlation along the direction that is predicted best


class Relations:
    """The relations among some columns, fitted on all the rows that they are given with."""

    def __init__(self, variables: Variables) -> None:
        bases = {name: Basis(each) for name, each in variables.items()}
        self._bases = {name: each for name, each in bases.items() if len(each.fitted)}
        self._names = list(self._bases)
        self._rows = max((len(each.values) for each in variables.values()), default=0)
        self._widths = np.array([len(each.fitted) for each in self._bases.values()], dtype=int)
        self._starts = self._widths.cumsum() - self._widths
        self._position = {name: at for at, name in enumerate(self._names)}
        self._spans = {
            name: self._starts[at] + np.arange(self._widths[at]) for name, at in self._position.items()
        }
        columns = np.vstack([np.zeros((0, self._rows)), *(each.fitted for each in self._bases.values())])
        self._covariance = columns @ columns.T / max(self._rows, 1)

    def of(self, names: Sequence[str], among: Collection[str] | None = None) -> Relation | None:
        """How the named columns follow from the others, or from those `among`. None if they do not."""
        own = self._columns([name for name in names if name in self._bases])
        if not len(own):
            return None
        whitening = inverse_root(self._covariance[np.ix_(own, own)])
        with_own = self._covariance[:, own] @ whitening.T  # [all columns, own directions]
        is_open = np.array([name not in names and (among is None or name in among) for name in self._names])
        chosen: list[str] = []
        closeness: list[float] = []
        slopes, explained = np.zeros((0, len(whitening))), np.zeros((len(whitening), len(whitening)))
        while len(chosen) < _MOST_PREDICTORS and is_open.any():
            # The others' covariance with what is still unexplained, on the scale of that remainder.
            remainder = inverse_root(np.eye(len(explained)) * 1.001 - explained)
            left = (with_own - self._covariance[:, self._columns(chosen)] @ slopes) @ remainder.T
            best = self._most_helpful(left, is_open)
            if best is None or len(self._columns([*chosen, best])) * _ROWS_PER_COLUMN > self._rows:
                break
            chosen.append(best)
            is_open[self._position[best]] = False
            used = self._columns(chosen)
            slopes = np.linalg.solve(
                self._covariance[np.ix_(used, used)] + 1e-9 * np.eye(len(used)), with_own[used]
            )
            explained = with_own[used].T @ slopes
            closeness.append(float(np.linalg.eigvalsh(explained)[-1]))
        if not chosen:
            return None
        strengths, directions = (
            each[..., ::-1][..., :_MOST_DIRECTIONS] for each in np.linalg.eigh(explained)
        )
        is_kept = strengths >= min(_WEAKEST_DIRECTION, strengths[0])
        main = 1 + int(np.argmax(np.array(closeness) >= 0.9 * closeness[-1]))
        return Relation(chosen, chosen[:main], (slopes @ directions[:, is_kept]).T, closeness[-1])

    def blocks(self, relation: Relation, variables: Variables, seed: int = 0) -> Ints:
        """Each row's block, for any rows. Blocks are halved along the prediction that varies most in them."""
        columns = np.vstack(
            [self._bases[name].expand(variables[name].values) for name in relation.predictors]
        )
        predicted = relation.weights @ columns
        # Rows with equal predictions are parted at random, not by their order in the table.
        order: Ints = np.random.default_rng([seed, 2]).permutation(predicted.shape[1])
        halvings = max(0, round(np.log2(len(order) / ROWS_PER_BLOCK)))
        if len(predicted) == 1:
            order = order[np.argsort(predicted[0, order], kind="stable")]
        else:
            for level in range(halvings):
                order = _sorted_within_parts(predicted, order, 2**level)
        block = np.empty(len(order), dtype=np.intp)
        block[order] = np.arange(len(order)) * 2**halvings // len(order)
        return block

    def strength(self, name: str, relation: Relation, variables: Variables) -> float:
        """The share of a column's variance that its predictors account for, on these rows: from 0 to 1."""
        block = self.blocks(relation, variables)
        plain = self._bases[name].plain(variables[name].values)
        plain = plain - plain.mean(axis=1, keepdims=True)
        sizes, total = np.bincount(block), float((plain**2).sum())
        between = sum(np.bincount(block, column) ** 2 @ (1 / sizes) for column in plain)
        unexplained = (
            (total - between) / (len(block) - len(sizes)) / (total / (len(block) - 1)) if total else 1
        )
        return float(np.clip(1 - unexplained, 0, 1))

    def _columns(self, names: Sequence[str]) -> Ints:
        return np.concatenate([np.zeros(0, dtype=int), *map(self._spans.__getitem__, names)])

    def _most_helpful(self, covariances: Floats, is_open: np.ndarray) -> str | None:
        """By a chi-squared test, which allows for the number of candidates."""
        gains = self._rows * np.add.reduceat((covariances**2).sum(axis=1), self._starts)
        freedom, surprise = self._widths * covariances.shape[1], np.log(20 * len(self._names))
        by_chance = freedom + 2 * np.sqrt(freedom * surprise) + 2 * surprise  # Laurent and Massart's bound
        best = int(np.where(is_open, gains - by_chance, -np.inf).argmax())
        return self._names[best] if gains[best] > by_chance[best] else None


def _sorted_within_parts(predicted: Floats, order: Ints, parts: int) -> Ints:
    """Cut an order into equal parts, and sort each by the direction that varies most in it."""
    part = np.arange(len(order)) * parts // len(order)
    starts, values = np.searchsorted(part, np.arange(parts)), predicted[:, order]
    sums, squares = (np.add.reduceat(each, starts, axis=1) for each in (values, values**2))
    widest = (squares - sums**2 / np.bincount(part)).argmax(axis=0)
    return np.asarray(order[np.lexsort((values[widest[part], np.arange(len(order))], part))])
