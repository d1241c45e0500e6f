"""The losses that a score is calibrated by. Each takes the score on its own scale, as [outputs, ...]."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.importance.losses import formulas


class Family(Protocol):
    @property
    def name(self) -> str:
        """Of its loss."""

    def link(self, mean: Floats) -> Floats:
        """The score that predicts this mean."""

    def losses(self, truth: Floats, score: Floats) -> tuple[Floats, Floats]:
        """Each row's loss, and its derivative by each of the row's scores. It may overwrite `score`."""

    def curvatures(self, score: Floats) -> Floats:
        """The expected second derivatives. For several classes, without the part that ties them together."""


class Normal:
    name = "squared_error"

    def link(self, mean: Floats) -> Floats:
        return mean

    def losses(self, truth: Floats, score: Floats) -> tuple[Floats, Floats]:
        errors = np.subtract(score, truth, out=score)
        return np.square(errors[0]), np.multiply(errors, 2, out=errors)

    def curvatures(self, score: Floats) -> Floats:
        return np.full_like(score, 2.0)


class Binomial:
    name = "log_loss"

    def link(self, mean: Floats) -> Floats:
        return np.asarray(np.log(mean / (1 - mean)))

    def losses(self, truth: Floats, score: Floats) -> tuple[Floats, Floats]:
        np.minimum(score, 700, out=score)
        shares = np.exp(score)
        either = shares + 1
        shares /= either
        shares -= truth
        losses = np.log(either[0], out=either[0])
        losses -= np.multiply(score, truth, out=score)[0]
        return losses, shares

    def curvatures(self, score: Floats) -> Floats:
        return np.asarray(0.25 / np.cosh(score / 2) ** 2)


class Multinomial:
    name = "log_loss"

    def link(self, mean: Floats) -> Floats:
        return np.asarray(np.log(mean))

    def losses(self, truth: Floats, score: Floats) -> tuple[Floats, Floats]:
        score -= score.max(axis=0)
        shares = np.exp(score)
        total = shares.sum(axis=0)
        shares /= total
        shares -= truth
        return np.log(total) - np.multiply(score, truth, out=score).sum(axis=0), shares

    def curvatures(self, score: Floats) -> Floats:
        return self.losses(np.zeros_like(score), score.copy())[1]


@dataclass(frozen=True)
class Tweedie:
    """With a log link, and a power from 1 to 2."""

    power: float

    @property
    def name(self) -> str:
        named = {1.0: "poisson_deviance", 2.0: "gamma_deviance", 1.5: "tweedie_deviance"}
        return named.get(self.power, f"tweedie_deviance:{self.power:g}")

    def link(self, mean: Floats) -> Floats:
        return np.asarray(np.log(mean))

    def losses(self, truth: Floats, score: Floats) -> tuple[Floats, Floats]:
        mean = np.exp(score)
        slopes = 2 * (mean - truth) * np.exp((1 - self.power) * score)
        return formulas.deviance(truth, mean, self.power), slopes

    def curvatures(self, score: Floats) -> Floats:
        return np.asarray(2 * np.exp((2 - self.power) * score))
