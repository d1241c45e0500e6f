"""The steps that add and pick: sums of weighted columns, and rows of a matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.scoring.variants import Varied

_FEW_OUTPUTS = 16


@dataclass(frozen=True, eq=False)
class Linear:
    """[outputs, rows] from columns. One missing column makes every output missing."""

    weights: Floats  # [outputs, columns]
    intercepts: Floats

    def __call__(self, *columns: Floats) -> Floats:
        x = np.array(columns)
        result = self.weights @ x if len(self.weights) > _FEW_OUTPUTS else _summed_in_order(self.weights, x)
        result += self.intercepts[:, None]
        return result

    @property
    def cost_to_vary(self) -> int:
        return 3 * len(self.weights)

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
        if sum(len(each.groups) for each in changed.values()) == len(groups):
            return self._vary_one_each(result, columns, changed)
        repeats, rows = next(iter(changed.values())).values.shape[-2:]
        varied_result = np.empty((len(result), len(groups), repeats, rows))
        for position, by_column in enumerate(differences_by_group(columns, changed, groups)):
            stacked = np.array(list(by_column.values())).reshape(len(by_column), -1)
            shift = np.dot(self.weights[:, list(by_column)], stacked)
            np.add(shift.reshape(-1, repeats, rows), result[:, None], out=varied_result[:, position])
        return varied_result

    def _vary_one_each(
        self, result: Floats, columns: Sequence[Floats], changed: Mapping[int, Varied]
    ) -> Floats:
        """Where each group changes one column, all of them are done at once."""
        positions = [at for at, varied in changed.items() for _ in varied.groups]
        order = np.argsort([group for varied in changed.values() for group in varied.groups])
        differences = np.concatenate([varied.values for varied in changed.values()])
        differences -= np.concatenate([columns[at] for at in positions]).reshape(len(positions), 1, -1)
        shifts = self.weights[:, positions, None, None] * differences
        shifts += result[:, None, None]
        return np.asarray(shifts if (np.diff(order) > 0).all() else shifts[:, order])


def _summed_in_order(weights: Floats, x: Floats) -> Floats:
    """As `weights @ x`, whose last digit would depend on where a row stands among the others."""
    if x.shape[1] == 1:  # numpy would add one row's terms in pairs
        return _summed_in_order(weights, np.repeat(x, 2, axis=1))[:, :1]
    products = x if len(weights) == 1 else np.empty_like(x)
    return np.array([np.multiply(x, each[:, None], out=products).sum(axis=0) for each in weights])


def differences_by_group(
    inputs: Sequence[Floats], changed: Mapping[int, Varied], groups: tuple[int, ...]
) -> list[dict[int, Floats]]:
    """For each group, what its variants add to each input that they change: [..., repeats, rows]."""
    differences: dict[int, dict[int, Floats]] = {group: {} for group in groups}
    for at, varied in changed.items():
        added = varied.values - inputs[at][..., None, None, :]
        for position, group in enumerate(varied.groups):
            differences[group][at] = added[..., position, :, :]
    return list(differences.values())


class Total:
    """The sum of matrices of one shape."""

    def __call__(self, *matrices: Floats) -> Floats:
        total = matrices[0] + matrices[1]
        for each in matrices[2:]:
            total += each
        return total

    def vary(
        self,
        result: Floats,
        matrices: Sequence[Floats],
        changed: Mapping[int, Varied],
        groups: tuple[int, ...],
    ) -> Floats | None:
        if not np.isfinite(result).all():
            return None
        by_group = differences_by_group(matrices, changed, groups)
        return np.stack([sum(each.values(), result[:, None]) for each in by_group], axis=1)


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
