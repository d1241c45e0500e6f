"""The shuffle loop: how much a loss grows when each group of inputs takes other rows' values.

A row that a shuffle makes unscorable is left out of both sides of that shuffle's comparison.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from pmmlfi.arrays import Ints
from pmmlfi.errors import DataError, listing, note
from pmmlfi.importance.losses.metrics import Metric, PooledMetric
from pmmlfi.importance.pace import Pace
from pmmlfi.importance.shuffling.by_rows import by_rows
from pmmlfi.importance.shuffling.pooled import pooled
from pmmlfi.importance.shuffling.protocol import Shuffleable
from pmmlfi.importance.shuffling.tasks import Shuffled


def shuffle_and_score(
    model: Shuffleable,
    groups: Mapping[str, Sequence[str]],
    metric: Metric,
    donors: Ints,
    seed: int,
    pace: Pace,
    *,
    intervals: bool = True,
) -> Shuffled:
    """`donors` is [groups, repeats, rows], or [1, repeats, rows] where all groups have the same."""
    members = list(groups.values())
    if isinstance(metric, PooledMetric):
        shuffled, lost = pooled(model, members, metric, donors, seed, pace)
    else:
        shuffled, lost = by_rows(model, members, metric, donors, seed, pace, intervals=intervals)
    names, label = np.array(list(groups), dtype=object), model.scored.label
    if (is_undefined := ~np.isfinite(shuffled.increases).all(axis=1)).any():
        raise DataError(
            f"{label}: {metric.name} is undefined with {listing(names[is_undefined])} shuffled: "
            "too few rows or classes can be scored."
        )
    if lost.any():
        note(
            f"{label}: shuffling {listing(names[lost.any(axis=1)])} left up to {lost.max():.0f} rows "
            "without a prediction. Each shuffle is compared on the rows that it left scorable."
        )
    return shuffled
