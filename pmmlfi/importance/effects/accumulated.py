"""Accumulated local effects (Apley and Zhu, 2020), which never move a row far from its own value.

Each row is scored at the two values of the grid that enclose its own. The mean differences are added up along
the grid. Partial dependence, in contrast, gives every row every value, however unlikely its other fields
make that.
"""

from collections.abc import Mapping

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.importance.effects.grids import Grid
from pmmlfi.importance.effects.rescoring import Rescoring
from pmmlfi.importance.effects.response import Response
from pmmlfi.threads import in_threads


def accumulated_effects(
    response: Response, grids: Mapping[str, Grid], dependence: Mapping[str, Floats]
) -> dict[str, Floats]:
    """For each field of numbers. Its mean is that of the partial dependence, so the two can be compared."""
    sample, rescoring = response.sample, Rescoring(response)
    points = {name: grid.values[~np.isnan(grid.values)] for name, grid in grids.items() if grid.is_ordered}
    points = {name: each for name, each in points.items() if len(each) > 1}
    values = {name: response.values_of(name) for name in points}

    def work(chunk: slice) -> dict[str, Floats]:
        base, weights = rescoring.base(chunk), sample.weights_at(chunk)
        found: dict[str, Floats] = {}
        for name, grid in points.items():
            own = values[name][chunk]
            upper = np.searchsorted(grid, own).clip(1, len(grid) - 1)
            ends = np.hstack(list(rescoring.variants(base, {name: grid[np.array([upper - 1, upper])]})))
            rises = ends[:, 1] - ends[:, 0]
            counts = (grid[0] <= own) & (own <= grid[-1]) & np.isfinite(rises).all(axis=0)
            amounts = np.vstack([weights, rises * weights])[:, counts]
            found[name] = np.array([np.bincount(upper[counts], each, len(grid)) for each in amounts])
        return found

    totals: dict[str, Floats] = {}
    for part in in_threads(work, rescoring.chunks, response.pace.jobs):
        totals = {name: each + totals.get(name, 0) for name, each in part.items()}
    return {
        name: _accumulated(response, grids[name], each, dependence[name]) for name, each in totals.items()
    }


@np.errstate(all="ignore")
def _accumulated(response: Response, grid: Grid, totals: Floats, dependence: Floats) -> Floats:
    """Where no row lies between two values, as beside an empty bin, the partial dependence bridges them."""
    count, effects = totals.shape[1], dependence.copy()
    own = dependence[:, :count]
    rises = np.where(totals[0] > 0, totals[1:] / totals[0], np.diff(own, prepend=own[:, :1]))
    curve = np.nancumsum(rises, axis=1)
    weights = np.bincount(grid.nearest, response.sample.weights, count)[:count]
    level = np.nansum((own - curve) * weights, axis=1, keepdims=True) / weights.sum()
    effects[:, :count] = np.where(np.isnan(own), np.nan, curve + level)
    return effects
