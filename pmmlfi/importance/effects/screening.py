"""A quick test of which pairs of fields interact, where measuring them all would take too long.

Each row takes two fields' values from another row, singly and together. If the two act apart, the joint
change is the sum of the single ones. The test needs no main effect, so it finds x1 * x2.
"""

from collections.abc import Sequence

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.importance.effects.rescoring import Rescoring
from pmmlfi.importance.effects.response import Response
from pmmlfi.importance.effects.sums import Pair
from pmmlfi.threads import in_threads

# A field whose change hardly moves the prediction cannot interact strongly either.
_MOST_FIELDS = 64


def likeliest_pairs(response: Response, pairs: Sequence[Pair], count: int, seed: int) -> list[Pair]:
    rescoring, everyone = Rescoring(response), slice(None)
    donors = np.random.default_rng(seed).permutation(len(response.sample))
    donated = {name: response.values_of(name)[donors] for pair in pairs for name in pair}
    base = rescoring.base(everyone)
    singly = rescoring.one_at_a_time(base, donated) - rescoring.own(base)[:, None]
    moving = np.sort(np.argsort(-_size(singly), kind="stable")[:_MOST_FIELDS])
    names = [list(donated)[at] for at in moving]

    def with_each_other(name: str) -> Floats:
        changed = rescoring.base(everyone, {name: donated[name]})
        after = rescoring.one_at_a_time(changed, {other: donated[other] for other in names})
        return _size(after - rescoring.own(changed)[:, None] - singly[:, moving])

    sizes = {
        Pair(name, other): size
        for name, own in zip(names, in_threads(with_each_other, names, response.pace.jobs), strict=True)
        for other, size in zip(names, own.tolist(), strict=True)
    }
    return sorted(pairs, key=lambda pair: -sizes.get(pair, -1))[:count]


def _size(changes: Floats) -> Floats:
    """For each field of [outputs, fields, rows]."""
    return np.asarray((np.nan_to_num(changes, posinf=0, neginf=0) ** 2).sum(axis=(0, 2)))
