"""From a linear score to a value or to probabilities."""

from collections.abc import Callable, Sequence

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.result import Margin, Result
from pmmlfi.scoring.transforms.functions import special


def logistic(scores: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-scores)))


def softmax(scores: Floats) -> Floats:
    powers = np.exp(scores - scores.max(axis=0))
    return np.asarray(powers / powers.sum(axis=0))


def _probit(scores: Floats) -> Floats:
    return special("ndtr", scores)


def _cloglog(scores: Floats) -> Floats:
    return np.asarray(1 - np.exp(-np.exp(scores)))


def _loglog(scores: Floats) -> Floats:
    return np.asarray(np.exp(-np.exp(-scores)))


def _cauchit(scores: Floats) -> Floats:
    return np.asarray(0.5 + np.arctan(scores) / np.pi)


# Each inverse link, and the name of the scale that it starts from.
INVERSE_LINKS: dict[str, tuple[Callable[[Floats], Floats], str]] = {
    "logit": (logistic, "log-odds"),
    "probit": (_probit, "probit"),
    "cloglog": (_cloglog, "complementary log-log"),
    "loglog": (_loglog, "log-log"),
    "cauchit": (_cauchit, "cauchit"),
    "exp": (np.exp, "log"),
}


def by_softmax(context: ModelContext, classes: Sequence[float], scores: Column, reference: int = 0) -> Result:
    """Of two classes, the margin is the log-odds against the `reference`."""
    build = context.build
    columns = [build.pick(scores, at) for at in range(len(classes))]
    margin = Margin(columns, "log-odds", classes)
    if len(classes) == 2:
        odds = build.apply(np.subtract, columns[1 - reference], columns[reference], slopes=[0, 1, -1])
        margin = Margin([odds], "log-odds", [classes[1 - reference]])
    return context.target.classified(classes, build.apply(softmax, scores, width=len(classes)), margin)


def with_remainder(shares: Floats) -> Floats:
    """The last class gets what the others leave."""
    return np.vstack([shares, 1 - shares.sum(axis=0)])


def first_of_two(share: Floats) -> Floats:
    return with_remainder(np.clip(share, 0, 1)[None])


def between_thresholds(cumulative: Floats) -> Floats:
    """Ordered classes' probabilities, from the cumulative ones of all but the last."""
    return np.diff(cumulative, axis=0, prepend=0, append=1)
