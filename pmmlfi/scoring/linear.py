"""The steps that add and pick: sums of weighted columns, and rows of a matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.scoring.variants import Varied


@dataclass(frozen=True, eq=False)
class Linear:
    """[outputs, rows] from columns. One missing column makes every output missing."""

    weights: Floats  # [outputs, columns]
    intercepts: Floats

    def __call__(self, *columns: Floats) -> Floats:
        result: Floats = self.weights @ np.array(columns)
        result += self.intercepts[:, None]
        return result

    def vary(
        self,
        result: Floats,
        columns: Sequence[Floats],
        changed: Mapping[int, Varied],
        groups: tuple[int, ...],
    ) -> Floats | None:
        """Add each changed column's difference, instead of summing all columns again."""
        if not np.isfinite(result).all():
            return None
        repeats, rows = next(iter(changed.values())).values.shape[-2:]
        differences: dict[int, dict[int, Floats]] = {group: {} for group in groups}
        for at, varied in changed.items():
            for group, values in zip(varied.groups, varied.values, strict=True):
                differences[group][at] = values - columns[at]
        varied_result = np.empty((len(result), len(groups), repeats, rows))
        for position, by_column in enumerate(differences.values()):
            stacked = np.array(list(by_column.values())).reshape(len(by_column), -1)
            shift = np.dot(self.weights[:, list(by_column)], stacked)
            np.add(shift.reshape(-1, repeats, rows), result[:, None], out=varied_result[:, position])
        return varied_result


class Total:
    """The sum of matrices of one shape."""

    def __call__(self, *matrices: Floats) -> Floats:
        total = matrices[0] + matrices[1]
        for each in matrices[2:]:
            total += each
        return total


@dataclass(frozen=True)
class Pick:
    """One row of a matrix."""

    row: int

    def __call__(self, matrix: Floats) -> Floats:
        return np.asarray(matrix[self.row])


def stack(*columns: Floats) -> Floats:
    return np.array(columns)


def rescale(values: Floats, *, factor: float, constant: float) -> Floats:
    return values * factor + constant


def shares(matrix: Floats) -> Floats:
    return np.asarray(matrix / matrix.sum(axis=0))
