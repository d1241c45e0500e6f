"""How strongly each pair of fields interacts.

A pair's interaction is its partial dependence less those of its two fields, at each row's own values. Its
standard deviation is the strength. Friedman's H² is its variance as a share of the pair's.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from pmmlfi.arrays import Floats
from pmmlfi.errors import DataError, check_whole, counted
from pmmlfi.importance.effects.rescoring import Rescoring
from pmmlfi.importance.effects.response import Response
from pmmlfi.importance.effects.screening import likeliest_pairs
from pmmlfi.importance.effects.sums import Pair, PairValues, Sums
from pmmlfi.importance.quantity import Label, Quantity, Scale
from pmmlfi.importance.study import Study

# In trees, the work grows with the rows. These are the operations to spend, and the limits on the sample.
_TREE_BUDGET, _FEWEST_IN_TREES, _MOST_IN_TREES = 6e8, 500, 20_000
# Scoring again, it grows with their square. A small table is worth doing whole.
_BUDGET, _WHOLE_TABLE, _USUAL_ROWS, _FEWEST_ROWS, _FEWEST_PAIRS = 2e10, 500, 300, 50, 10
_MOST_ZEROS_LISTED = 5000
# Of the predictions' size. Anything less is rounding.
_NOISE = 1e-12


@dataclass(frozen=True)
class PairSettings:
    fields: Sequence[str] | None = None
    class_: Label | None = None
    scale: Scale | None = None
    sample: int | None = None  # with this many rows, every pair is measured, whatever that costs
    seed: int = 0
    effort: float = 1.0  # times the usual budget

    def __post_init__(self) -> None:
        check_whole("`sample=`", 2 if self.sample is None else self.sample, 2)
        check_whole("`seed=`", self.seed, 0)


class Strength(NamedTuple):
    """For each output."""

    strength: Floats
    h2: Floats


@dataclass(frozen=True, eq=False)
class Interactions:
    strengths: Mapping[Pair, Strength]
    quantity: Quantity
    remarks: Sequence[str]  # on which rows and pairs were measured

    @staticmethod
    def of(study: Study, settings: PairSettings) -> Interactions:
        response = Response.of(study, settings.class_, settings.scale)
        fields, sums = response.chosen_fields(settings.fields), Sums.of(response)
        if settings.fields is not None and len(fields) < 2:
            raise DataError(f"{response.model.label}: an interaction needs two fields, not {len(fields)}.")
        combined = _combined(response, sums, fields)
        found, remarks = (
            dict[Pair, Strength](),
            [] if len(fields) > 1 else ["The model has no pair of fields."],
        )
        if sums and (quick := [pair for pair in combined if sums.separable.issuperset(pair)]):
            rows = np.clip(
                settings.effort * _TREE_BUDGET / sums.cost_of_pairs, _FEWEST_IN_TREES, _MOST_IN_TREES
            )
            some = response.sampled(settings.sample or int(rows), settings.seed)
            found = _strengths(some, quick, sums.at_rows(some, quick))
            # Where some rows end in a leaf with no prediction, each row's own result is needed.
            found = {pair: each for pair, each in found.items() if np.isfinite(each).all()}
            remarks += [_measured(len(found), some, response)] if found else []
        if slow := [pair for pair in combined if pair not in found]:
            some, picked = _affordable(response, slow, settings)
            found |= _strengths(some, picked, _by_rescoring(some, picked))
            remarks.append(_measured(len(picked), some, response))
            if len(picked) < len(slow):
                remarks.append(
                    f"They were picked as the likeliest of {len(slow):,} by a quick test, and the others are "
                    "not listed. With `sample=`, all are measured."
                )
        if apart := len(fields) * (len(fields) - 1) // 2 - len(combined):
            are_listed, zero = apart <= _MOST_ZEROS_LISTED, Strength(*np.zeros((2, response.outputs)))
            if are_listed:
                known = set(combined)
                found |= {Pair(*pair): zero for pair in combinations(fields, 2) if pair not in known}
            listed = "" if are_listed else ", and not listed"
            remarks.append(f"{counted(apart, 'pair')} that the model never combines: 0{listed}.")
        return Interactions(found, response.quantity, remarks)

    def frame(self) -> pd.DataFrame:
        """The strongest first. Where there are several classes, each has a line for every pair."""
        outputs = len(self.quantity.outputs.parts)
        frame = pd.DataFrame(list(self.strengths) * outputs, columns=["field", "other"], dtype="str")
        values = np.array(list(self.strengths.values())).reshape(-1, 2, outputs)
        frame["strength"], frame["h2"] = values.transpose(1, 2, 0).reshape(2, -1)
        if outputs > 1:
            frame.insert(0, "class", np.repeat(np.array(self.quantity.classes, object), len(self.strengths)))
        frame = frame.sort_values("strength", ascending=False, kind="stable", ignore_index=True)
        frame.attrs = {"scale": self.quantity.scale, "description": self.describe()}
        return frame

    def describe(self) -> str:
        return " ".join([f"Interactions in {self.quantity.words()}.", *self.remarks])


def _combined(response: Response, sums: Sums | None, fields: Sequence[str]) -> list[Pair]:
    """The pairs that can interact, in the order of the fields."""
    used = [name for name in fields if name in response.used_fields]
    if sums is None:
        return [Pair(*pair) for pair in combinations(used, 2)]
    place = {name: at for at, name in enumerate(used)}
    places = sorted(sorted(map(place.__getitem__, pair)) for pair in sums.combined(place))
    return [Pair(used[one], used[other]) for one, other in places]


def _affordable(
    response: Response, pairs: Sequence[Pair], settings: PairSettings
) -> tuple[Response, Sequence[Pair]]:
    """The rows and pairs that can be scored again within the budget."""
    if settings.sample:
        return response.sampled(settings.sample, settings.seed), pairs
    affordable = settings.effort * _BUDGET / Rescoring(response).cost(pairs[0])
    rows = len(response.sample)
    if rows > _WHOLE_TABLE and rows**2 * len(pairs) > affordable:
        rows = _USUAL_ROWS
    fewest_pairs = min(len(pairs), _FEWEST_PAIRS)
    some = response.sampled(
        min(rows, max(int(np.sqrt(affordable / fewest_pairs)), _FEWEST_ROWS)), settings.seed
    )
    count = max(int(affordable / len(some.sample) ** 2), fewest_pairs)
    return some, pairs if count >= len(pairs) else likeliest_pairs(some, pairs, count, settings.seed)


def _by_rescoring(response: Response, pairs: Sequence[Pair]) -> Iterator[PairValues]:
    """Rows with the same values share their partial dependence, which is computed once."""
    values = {name: response.values_of(name) for pair in pairs for name in pair}
    codes = {name: np.unique(each, return_inverse=True)[1] for name, each in values.items()}
    groups = [*((name,) for name in values), *pairs]
    distinct = [
        np.unique([codes[name] for name in group], axis=1, return_index=True, return_inverse=True)[1:]
        for group in groups
    ]
    settings = [
        {name: values[name][rows] for name in group}
        for group, (rows, _) in zip(groups, distinct, strict=True)
    ]
    means = Rescoring(response).means(settings)
    at_rows = {
        group: each[:, at.ravel()] for group, each, (_, at) in zip(groups, means, distinct, strict=True)
    }
    together = np.array([at_rows[pair] for pair in pairs])
    singly = np.array([at_rows[one,] + at_rows[other,] for one, other in pairs])
    yield PairValues(slice(None), together, together - singly)


@np.errstate(all="ignore")
def _strengths(
    response: Response, pairs: Sequence[Pair], parts: Iterable[PairValues]
) -> dict[Pair, Strength]:
    sample, sums, squares, origin = response.sample, np.zeros(1), np.zeros(1), None
    for rows, *both in parts:
        values, weights = np.array(both), sample.weights_at(rows) / sample.total_weight
        origin = values[..., :1].copy() if origin is None else origin  # squares about 0 would lose digits
        values -= origin
        sums, squares = sums + values @ weights, squares + values**2 @ weights
    of_pair, of_interaction = np.maximum(squares - sums**2, 0)
    size = np.abs(response.read(response.quantity)).max()
    is_noise = of_interaction <= (_NOISE * size) ** 2
    strengths, h2 = np.where(is_noise, 0, [np.sqrt(of_interaction), of_interaction / of_pair])
    return dict(zip(pairs, map(Strength, strengths, h2), strict=True))


def _measured(pairs: int, some: Response, whole: Response) -> str:
    rows = f"all {len(whole.sample):,} rows"
    if some is not whole:
        rows = f"a sample of {len(some.sample):,} of the {len(whole.sample):,} rows"
    return f"{counted(pairs, 'pair')} measured on {rows}."
