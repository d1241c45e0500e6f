"""The early ranker: a moving average of what shuffling costs, which a pilot model starts off."""

from dataclasses import replace

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.networks.sample import NetworkSample
from pmmlfi.rankers.formulas import PaperScores
from pmmlfi.rankers.pilot import pilot_increases

# Each checkpoint draws new shuffles, so the average cancels their noise and a few are enough.
SHUFFLES = 3
# The part of the moving average that the newest checkpoint makes up.
NEWEST = 0.5
# The part of the pilot's weight that is left after each checkpoint.
FADE = 0.75


class EarlyRanker:
    """Call `update` at each checkpoint. The pilot fades, so the answer ends up the network's own."""

    def __init__(self, sample: NetworkSample, seed: int) -> None:
        assert sample.truth is not None
        self._pilot: Floats = np.zeros(len(sample.labels))
        # The pilot knows the columns, and not the levels or terms that a network makes of them.
        if sample.labels == sample.columns.names.tolist():
            self._pilot = pilot_increases(sample.columns.matrix, sample.truth, sample.weights, seed)
        self._seeds = np.random.default_rng(seed)
        self._average: Floats | None = None
        self.follows_network = False  # whether the network has come to outweigh the pilot

    def update(self, current: PaperScores) -> Floats:
        """The raw scores at the network's current weights."""
        scores = replace(current, repeats=SHUFFLES, seed=int(self._seeds.integers(2**32)))
        increases = scores.shuffled.increases.mean(axis=1)
        previous = increases if self._average is None else self._average
        self._average = NEWEST * increases + (1 - NEWEST) * previous
        learnt, forecast = np.maximum(self._average, 0), self._pilot
        self.follows_network = bool(learnt.sum() > forecast.sum())
        self._pilot = forecast * FADE
        return np.asarray(learnt + forecast)
