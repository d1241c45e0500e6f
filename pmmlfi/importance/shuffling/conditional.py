"""Conditional importance: what a field adds beyond what the other fields already tell of it.

It is permutation with other donors. A row takes its value from a row that the other fields make look alike,
so values stay real, and a field that the others determine hardly changes.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from pmmlfi.arrays import Ints
from pmmlfi.importance.losses.metrics import Metric
from pmmlfi.importance.pace import Pace
from pmmlfi.importance.related.basis import Variables
from pmmlfi.importance.related.fields import some_rows
from pmmlfi.importance.related.relations import Relation, Relations
from pmmlfi.importance.shuffling.loop import shuffle_and_score
from pmmlfi.importance.shuffling.protocol import Shuffleable
from pmmlfi.importance.shuffling.shuffles import draw_shuffles
from pmmlfi.importance.shuffling.tasks import Shuffled
from pmmlfi.threads import in_threads, one_blas_thread

_ROWS_FITTED, _DONORS_AT_ONCE = 5000, 2**24


def shuffle_conditionally(
    model: Shuffleable,
    variables: Variables,
    groups: Mapping[str, Sequence[str]],
    metric: Metric,
    repeats: int,
    seed: int,
    pace: Pace,
) -> Shuffled:
    rows = len(model.scored)
    shuffles, fitted = draw_shuffles(rows, repeats, seed), some_rows(rows, _ROWS_FITTED)
    with one_blas_thread():
        relations = Relations({name: each.at(fitted) for name, each in variables.items()})
        related = {name: found for name, members in groups.items() if (found := relations.of(members))}

    def donors_for(relation: Relation) -> Ints:
        return _within_blocks(relations.blocks(relation, variables, seed), shuffles)

    # A group that the others tell nothing of gets plain permutation's shuffles, and so its value.
    size, names = max(1, _DONORS_AT_ONCE // shuffles.size), list(related)
    batches = [[name for name in groups if name not in related]] if len(related) < len(groups) else []
    batches += [names[first : first + size] for first in range(0, len(names), size)]
    parts = []
    for position, batch in enumerate(batches):
        own = [related[name] for name in batch if name in related]
        donors = np.array(list(in_threads(donors_for, own, pace.jobs))) if own else shuffles[None]
        members = {name: groups[name] for name in batch}
        parts.append(
            shuffle_and_score(model, members, metric, donors, seed, pace.part(position, len(batches)))
        )

    position_of = {name: at for at, name in enumerate(name for batch in batches for name in batch)}
    order = [position_of[name] for name in groups]
    increases = np.concatenate([each.increases for each in parts])[order]
    return Shuffled(parts[0].baseline, increases, np.concatenate([each.influences for each in parts])[order])


def _within_blocks(block: Ints, shuffles: Ints) -> Ints:
    """[repeats, rows] of donors. A block's rows stand in a shuffled ring, and each takes from the next."""
    ends = np.bincount(block).cumsum()
    following = np.arange(1, len(block) + 1)
    following[ends - 1] = np.concatenate([[0], ends[:-1]])
    block = block.astype(np.min_scalar_type(len(ends)))  # NumPy sorts small integers by radix
    donors = np.empty_like(shuffles)
    for own, shuffle in zip(donors, shuffles, strict=True):
        ring = shuffle[np.argsort(block[shuffle], kind="stable")]
        own[ring] = ring[following]
    return donors
