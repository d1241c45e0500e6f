"""The early ranker: a moving average of what shuffling costs, which a pilot model starts off."""

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.rankers.pilot import pilot_increases
from pmmlfi.rankers.shuffling import Shuffler

# Each checkpoint draws new shuffles, so the average cancels their noise and a few are enough.
SHUFFLES = 3
# The part of the moving average that the newest checkpoint makes up.
NEWEST = 0.5
# The part of the pilot's weight that is left after each checkpoint.
FADE = 0.75


class EarlyRanker:
    """Call `update` at each checkpoint. The pilot fades, so the answer ends up the network's own."""

    def __init__(self, shuffler: Shuffler, seed: int) -> None:
        self._shuffler = shuffler
        self._pilot = pilot_increases(shuffler.columns, shuffler.truth, seed)
        self._seeds = np.random.default_rng(seed)
        self._average: Floats | None = None
        self.follows_network = False  # whether the network has come to outweigh the pilot

    def update(self) -> Floats:
        """The raw scores at the network's current weights."""
        increases = self._shuffler.measure(SHUFFLES, int(self._seeds.integers(2**32))).increases
        previous = increases if self._average is None else self._average
        self._average = NEWEST * increases + (1 - NEWEST) * previous
        learnt, forecast = np.maximum(self._average, 0), self._pilot
        self.follows_network = bool(learnt.sum() > forecast.sum())
        self._pilot = forecast * FADE
        return np.asarray(learnt + forecast)
