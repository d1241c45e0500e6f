"""How far a shuffled importance could be from that of all rows like these.

A row enters an importance twice: it is scored, and it donates its value to other rows. The rows are dealt
into folds at random, and a fold's influence is how far its rows moved the importance, in both roles. The
squares of the influences add up to the variance. Two models that are measured on the same rows have the same
folds, so the variance of their difference follows too.
"""

import numpy as np

from pmmlfi.arrays import Floats, Ints

# Student's t at 97.5%, from 200 degrees of freedom. Importing SciPy for it would slow a small job.
_T_OF_MANY = 1.97


def deal_folds(rows: int, most: int, seed: int) -> Ints:
    """Each row's fold."""
    return np.random.default_rng([seed, 1]).permutation(rows) % min(rows, most)


def without_double_count(influences: Floats, increases: Floats) -> Floats:
    """[groups, folds] of influences, scaled so that their squares add up to the variance.

    The luck of one pairing shows in two folds, the scored row's and the donor's, so it was counted twice.
    The spread of the [groups, repeats] of increases says how much of it there is.
    """
    folds, repeats = influences.shape[1], increases.shape[1]
    squares = (influences**2).sum(axis=1)
    counted = squares * folds / max(folds - 1, 1)
    luck = increases.var(axis=1, ddof=1) / repeats if repeats > 1 else 0
    variances = np.maximum(counted - luck, counted / 2)
    return np.asarray(influences * np.sqrt(variances / np.where(squares > 0, squares, 1))[:, None])


def half_widths(influences: Floats) -> Floats:
    """Of 95% intervals, from influences whose last axis is the folds."""
    freedom = influences.shape[-1] - 1
    if freedom >= 200:
        quantile = _T_OF_MANY
    else:
        from scipy.special import stdtrit

        quantile = stdtrit(freedom, 0.975)
    return np.asarray(quantile * np.sqrt((influences**2).sum(axis=-1)))


def influences_on_shares(values: Floats, influences: Floats) -> Floats:
    """From the influences on values, those on their shares of the positive values' total."""
    is_positive = values > 0
    total = values[is_positive].sum()
    if not total:
        return np.full_like(influences, np.nan)
    shares = np.where(is_positive, values, 0) / total
    return np.asarray((influences - shares[:, None] * influences[is_positive].sum(axis=0)) / total)
