"""Checking that a prediction never moves against one field, in any row.

A grid can step over a narrow dip. So every interval between the field's thresholds and bins is tried, which
settles the question for trees and scorecards. A fine grid is added where the model reads the number itself.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.errors import DataError
from pmmlfi.importance.effects.breakpoints import find_jumps, plainest_between
from pmmlfi.importance.effects.rescoring import Rescoring
from pmmlfi.importance.effects.response import Response
from pmmlfi.importance.study import Study
from pmmlfi.threads import chunked, in_threads

_GRID = 128  # quantiles, and as many evenly spaced values
# Rounding, as a share of the predictions' size.
_NOISE_IN_FLOAT32, _NOISE = 3e-7, 1e-12


@dataclass(frozen=True)
class Break:
    """A row whose prediction moves the wrong way as the field rises from `low` to `high`."""

    field: str
    row: str  # its place in the table
    low: str
    high: str
    at_low: float
    at_high: float
    quantity: str

    def describe(self) -> str:
        way = "rises" if self.at_high > self.at_low else "falls"
        digits = next(
            each for each in range(4, 18) if f"{self.at_low:.{each}g}" != f"{self.at_high:.{each}g}"
        )
        return (
            f"In {self.row}, as {self.field!r} goes from {self.low} to {self.high}, {self.quantity} {way} "
            f"from {self.at_low:.{digits}g} to {self.at_high:.{digits}g}."
        )


def find_break(study: Study, field: str, direction: Literal["up", "down"]) -> Break | None:
    """The largest break in the first batch of rows that has one. None if the direction holds."""
    if direction not in ("up", "down"):
        raise DataError(f"The direction of {field!r} must be 'up' or 'down', not {direction!r}.")
    response = Response.of(study)
    response.chosen_fields([field])
    if response.outputs > 1:
        raise DataError(
            f"{study.label}: predicts more than two classes. Choose one's probability, with `output=`."
        )
    values, rescoring, sample = _values_to_try(response, field), Rescoring(response), response.sample
    noise = _NOISE_IN_FLOAT32 if sample.scored.is_float32 else _NOISE
    sign = 1 if direction == "up" else -1

    def work(chunk: slice) -> Break | None:
        (predicted,) = np.hstack(list(rescoring.variants(rescoring.base(chunk), {field: values[:, None]})))
        rising = sign * np.where(np.isfinite(predicted), predicted, np.nan)
        falls = np.nan_to_num(np.fmax.accumulate(rising) - rising)
        high, row = divmod(int(falls.argmax()), falls.shape[1])
        if falls[high, row] <= noise * np.abs(np.nan_to_num(rising[:, row])).max():
            return None
        low = high - 1 - int(np.nanargmax(rising[:high, row][::-1]))
        spell, data_type = sample.rows.symbols.spell, response.inputs[field].type
        return Break(
            field,
            row=sample.dataset.table.place(int(sample.rows.selected[chunk][row])),
            low=spell(values[low], data_type),
            high=spell(values[high], data_type),
            at_low=float(predicted[low, row]),
            at_high=float(predicted[high, row]),
            quantity=response.quantity.words(),
        )

    cells = max(len(values) * 2, len(response.plan))
    chunks = chunked(len(sample), cells, fewest=64, most=2048)
    return next(filter(None, in_threads(work, chunks, study.pace.jobs, study.pace.progress)), None)


def _values_to_try(response: Response, field: str) -> Floats:
    """In ascending order."""
    own, data = response.inputs[field], response.values_of(field)
    domain = own.treatment.domain
    if own.type == "string" and not (domain.is_ordinal and domain.valid):
        raise DataError(f"{response.model.label}: the values of {field!r} have no order.")
    if own.type == "boolean":
        return np.array([0.0, 1.0])
    if domain.valid:
        return np.array(domain.valid if domain.is_ordinal else sorted(domain.valid))
    is_whole = own.type not in ("double", "float")
    jumps = find_jumps(response, field)
    assert jumps is not None
    lows, highs = np.append(-np.inf, jumps.above), np.append(jumps.below, np.inf)
    if is_whole:
        lows, highs = np.ceil(lows), np.floor(highs)
    values = [plainest_between(low, high) for low, high in zip(lows, highs, strict=True) if low <= high]
    if not jumps.are_all:
        known = np.sort(data[np.isfinite(data)])
        if not len(known):
            raise DataError(f"{response.sample.dataset.table.name}: {field!r} is missing in every row.")
        even = np.linspace(known[0], known[-1], _GRID)
        edges = np.concatenate([lows, highs, values])
        values = [
            *known[np.linspace(0, len(known) - 1, _GRID).astype(int)],
            *(np.round(even) if is_whole else even),
            *edges[(known[0] <= edges) & (edges <= known[-1])],
        ]
    return np.setdiff1d(values, domain.missing)
