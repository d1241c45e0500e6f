"""The fewest fields that carry a share, checked by shuffling all the others at once."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate

from pmmlfi.document.provenance import Measure
from pmmlfi.importance.measurement import Retention


def retain(
    share: float,
    ranked: Sequence[tuple[str, float]],
    together: Callable[[Sequence[str]], Measure],
) -> Retention:
    """`ranked` is names and shares, the largest first. `together` measures some names as one group.

    Two fields that stand in for each other can both look weak alone. So more are kept until the rest
    together cost no more than their part of what all cost, as far as these rows can tell.
    """
    names = [name for name, _ in ranked]
    totals = list(accumulate(part for _, part in ranked))
    fewest = min(bisect_left(totals, share * totals[-1] - 1e-12) + 1, len(names))

    cost_of_all = together(names).value
    # Losses do not add up exactly, so only twice the part that was given up counts as too much.
    allowance = 2 * (1 - share) * cost_of_all

    @cache
    def cost_of_rest(kept: int) -> Measure:
        return together(names[kept:]) if kept < len(names) else Measure("", 0.0, 0.0, 0.0, 0.0)

    def is_enough(kept: int) -> bool:
        cost = cost_of_rest(kept)
        return (cost.value if cost.low is None else cost.low) <= allowance

    kept = fewest if is_enough(fewest) else bisect_left(range(len(names) + 1), True, fewest, key=is_enough)
    return Retention(
        kept=names[:kept],
        dropped=names[kept:],
        share=totals[kept - 1],
        cost=cost_of_rest(kept),
        cost_of_all=cost_of_all,
        added=names[fewest:kept],
    )
