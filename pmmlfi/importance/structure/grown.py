"""What a replay finds out about how trees were grown."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.importance.sample import Sample
from pmmlfi.scoring.trees.forest import Trees

# An account of training replaces the learner's default if it leaves at most this share of the leaves' misfit.
MUCH_BETTER = 0.5
_SLIGHT_RATIO = 1.3


@dataclass(frozen=True, eq=False)
class Grown:
    gains: Mapping[Trees, Floats]  # of each test
    criterion: str
    fits_leaves: bool  # whether the rows give every leaf its value, as only the training rows do
    doubt: str  # why the gains may not be the learner's even so
    fitted_to: str = ""  # where that is not the target
    reg_lambda: float | None = None
    class_weights: Floats | None = None


def balanced_weights(sample: Sample) -> Floats:
    """scikit-learn's `class_weight="balanced"`, under which all classes weigh the same."""
    assert sample.truth is not None
    counts = sample.one_hot(sample.truth).sum(axis=0)
    return np.asarray(counts.sum() / np.count_nonzero(counts) / counts.clip(1))


def is_slight(class_weights: Floats | None) -> bool:
    """Whether weights are so alike that the draw of the rows could have suggested them."""
    return class_weights is not None and bool(class_weights.max() < _SLIGHT_RATIO * class_weights.min())
