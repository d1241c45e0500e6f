"""The losses that boosters minimise, with their derivatives as each learner takes them."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.producer import LIGHTGBM, XGBOOST, Learner
from pmmlfi.scoring.models.links import logistic, softmax

Link = Literal["identity", "logistic", "softmax", "log"]

# XGBoost's default `max_delta_step` for counts, and LightGBM's `poisson_max_delta_step`.
_POISSON_STEP = 0.7
# Tweedie's variance powers that are tried. The last is the gamma distribution's.
_POWERS = np.arange(21, 41) / 20


@dataclass(frozen=True)
class Objective:
    link: Link
    power: float = 1.0  # of the variance, under a log link
    hessian_factor: float = 1.0
    largest_step: float = np.inf  # of a leaf, before the learning rate

    @staticmethod
    def default(link: Link, learner: Learner, outputs: int) -> "Objective":
        if link == "softmax" and learner is XGBOOST:
            return Objective(link, hessian_factor=2)
        if link == "softmax" and learner is LIGHTGBM:
            return Objective(link, hessian_factor=outputs / (outputs - 1))
        if link == "log" and learner in (XGBOOST, LIGHTGBM):
            poisson = Objective(link, hessian_factor=np.exp(_POISSON_STEP))
            return replace(poisson, largest_step=_POISSON_STEP) if learner is XGBOOST else poisson
        return Objective(link)

    @property
    def name(self) -> str:
        if self.link != "log":
            return "squared error" if self.link == "identity" else "log loss"
        family = {1.0: "Poisson", 2.0: "gamma"}.get(self.power, f"Tweedie({self.power:g})")
        return f"{family} deviance"

    def alternatives(self) -> list["Objective"]:
        """The other losses that a file with the same link may have been trained on."""
        if self.link == "softmax":
            return [Objective("logistic")]  # each class against the rest
        return [Objective("log", power) for power in _POWERS.tolist()] if self.link == "log" else []

    def derivatives(self, truth: Floats, margins: Floats) -> tuple[Floats, Floats]:
        """The residuals, which are the negative gradients, and the hessians. All are [outputs, rows]."""
        if self.link == "identity":
            return truth - margins, np.ones_like(margins)
        if self.link == "log":
            power = self.power
            observed, expected = truth * np.exp((1 - power) * margins), np.exp((2 - power) * margins)
            hessians = (power - 1) * observed + (2 - power) * expected
            return observed - expected, self.hessian_factor * hessians
        shares = softmax(margins) if self.link == "softmax" else logistic(margins)
        return truth - shares, self.hessian_factor * shares * (1 - shares)

    def margins_of(self, means: Floats) -> Floats:
        if self.link == "identity":
            return means
        means = means.clip(1e-15)
        return np.log(means / (1 - means).clip(1e-15) if self.link == "logistic" else means)
