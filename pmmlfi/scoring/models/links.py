"""From a linear score to a value or to probabilities."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.scoring.builder import Builder, Column
from pmmlfi.scoring.context import ModelContext
from pmmlfi.scoring.result import Margin, Result
from pmmlfi.scoring.transforms.functions import special


def logistic(scores: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-scores)))


def softmax(scores: Floats) -> Floats:
    powers = np.exp(scores - scores.max(axis=0))
    return np.asarray(powers / powers.sum(axis=0))


def _cloglog(scores: Floats) -> Floats:
    return np.asarray(1 - np.exp(-np.exp(scores)))


def _loglog(scores: Floats) -> Floats:
    return np.asarray(np.exp(-np.exp(-scores)))


def _cauchit(scores: Floats) -> Floats:
    return np.asarray(0.5 + np.arctan(scores) / np.pi)


# Each inverse link, and the name of the scale that it starts from.
INVERSE_LINKS: dict[str, tuple[Callable[[Floats], Floats], str]] = {
    "logit": (logistic, "log-odds"),
    "probit": (partial(special, "ndtr"), "probit"),
    "cloglog": (_cloglog, "complementary log-log"),
    "loglog": (_loglog, "log-log"),
    "cauchit": (_cauchit, "cauchit"),
    "exp": (np.exp, "log"),
}
# The link that gives 1 - p from minus the score. The others are symmetric.
_MIRRORED = {"cloglog": "loglog", "loglog": "cloglog"}


def by_softmax(context: ModelContext, classes: Sequence[float], scores: Column, reference: int = 0) -> Result:
    probabilities = context.build.apply(softmax, scores, width=len(classes))
    margin = softmax_margin(context.build, classes, scores, reference)
    return context.target.classified(classes, probabilities, margin)


def softmax_margin(build: Builder, classes: Sequence[float], scores: Column, reference: int = 0) -> Margin:
    """Of two classes, it is the log-odds against the `reference`."""
    columns = [build.pick(scores, at) for at in range(len(classes))]
    if len(classes) != 2:
        return Margin(columns, "margin", classes)
    odds = build.apply(np.subtract, columns[1 - reference], columns[reference], slopes=[0, 1, -1])
    return Margin([odds], "log-odds", [classes[1 - reference]])


def with_remainder(shares: Floats) -> Floats:
    """The last class gets what the others leave."""
    return np.vstack([shares, 1 - shares.sum(axis=0)])


def first_of_two(share: Floats) -> Floats:
    return with_remainder(np.clip(share, 0, 1)[None])


def by_thresholds(
    context: ModelContext, classes: Sequence[float], scores: Column, link: str, *, is_parallel: bool
) -> Result:
    """Ordered classes, from a score for each but the last, which says how likely it or a lower one is.

    Where the scores differ only by their intercepts, the margin is that of the highest class.
    """
    build, function = context.build, INVERSE_LINKS[link][0] if link in INVERSE_LINKS else np.asarray
    cumulative = build.apply(function, scores, width=len(classes) - 1)
    margin = None
    if is_parallel and link not in ("none", "exp"):  # those two have no mirror
        highest = build.rescale(build.pick(scores, len(classes) - 2), -1)
        margin = Margin([highest], INVERSE_LINKS[_MIRRORED.get(link, link)][1], classes[-1:])
    return context.target.classified(classes, build.apply(_between, cumulative, width=len(classes)), margin)


def _between(cumulative: Floats) -> Floats:
    return np.diff(cumulative, axis=0, prepend=0, append=1)
