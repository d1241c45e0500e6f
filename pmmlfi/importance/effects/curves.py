"""The effect of each field: the mean prediction when all rows are given one of its values."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pmmlfi.arrays import Floats
from pmmlfi.errors import DataError, check_whole, listing, note
from pmmlfi.importance.effects.accumulated import accumulated_effects
from pmmlfi.importance.effects.breakpoints import find_jumps
from pmmlfi.importance.effects.grids import Grid, grid_of, is_a_number
from pmmlfi.importance.effects.nearby import Nearby, Outcomes
from pmmlfi.importance.effects.rescoring import Rescoring
from pmmlfi.importance.effects.response import Response
from pmmlfi.importance.effects.sums import Sums
from pmmlfi.importance.quantity import Label, Quantity, Scale
from pmmlfi.importance.study import Study
from pmmlfi.threads import in_threads

# Where rows are scored again: the operations that are spent before they are sampled, and the smallest sample.
_BUDGET, _FEWEST_ROWS = 1e11, 500
_MOST_POINTS = 10_000
_MULTIPLYING_SCALES = ("log", "log-odds", "log hazard ratio")


@dataclass(frozen=True)
class EffectSettings:
    fields: Sequence[str] | None = None
    grid: int = 20
    class_: Label | None = None
    scale: Scale | None = None
    ale: bool = False
    sample: int | None = None  # the most rows to score again
    seed: int = 0

    def __post_init__(self) -> None:
        check_whole("`grid=`", self.grid, 2, _MOST_POINTS)
        check_whole("`sample=`", 2 if self.sample is None else self.sample, 2)
        check_whole("`seed=`", self.seed, 0)


@dataclass(frozen=True, eq=False)
class Curve:
    """One field's lines. All but `values`, `bins` and `rows` are [outputs, lines]."""

    values: Sequence[Any]  # as Python holds them; None for a missing input
    is_ordered: bool
    bins: Sequence[str | None]
    rows: np.ndarray
    effects: Floats
    predicted: Floats
    observed: Floats
    points: Floats  # what the field's own terms add, in a regression or scorecard; else NaN


@dataclass(frozen=True, eq=False)
class Effects:
    curves: Mapping[str, Curve]
    quantity: Quantity
    outcome: Quantity  # what `predicted` and `observed` are of
    rows: int
    sampled_rows: int | None  # where some effects are means over only so many
    is_accumulated: bool

    @staticmethod
    def of(study: Study, settings: EffectSettings) -> Effects:
        response = Response.of(study, settings.class_, settings.scale)
        fields, sums = response.chosen_fields(settings.fields), Sums.of(response)
        if not fields:
            raise DataError(f"{study.label}: there is no field to show the effect of.")
        rated = sums.separable if sums and not sums.has_trees else set()
        grids = _grids(response, fields, rated, settings.grid)
        effects, sampled = _partial_dependence(response, sums, grids, settings)
        if settings.ale:
            effects |= accumulated_effects(response, grids, effects)

        outcomes, curves = Outcomes.of(study, response), {}
        nearby = in_threads(outcomes.near, list(grids.values()), response.pace.jobs)
        for (field, grid), near in zip(grids.items(), nearby, strict=True):
            points = sums.terms(field, grid.values) if sums and field in rated else effects[field] * np.nan
            curves[field] = _curve(response, field, grid, effects[field], near, points)
        rows = len(response.sample)
        return Effects(curves, response.quantity, outcomes.quantity, rows, sampled, settings.ale)

    def frame(self) -> pd.DataFrame:
        """A line for each field and value, and for each class where there are several."""
        curves, classes = self.curves.values(), self.quantity.classes
        outputs = len(self.quantity.outputs.parts)

        def of_lines(cells: Sequence[Any]) -> np.ndarray:
            return np.tile(np.fromiter(cells, object, len(cells)), outputs)

        def of_outputs(name: str) -> Floats:
            return np.hstack([getattr(each, name) for each in curves]).ravel()

        columns = {
            "field": of_lines([name for name, each in self.curves.items() for _ in each.values]),
            "value": pd.Series(of_lines([value for each in curves for value in each.values])).infer_objects(),
            "effect": of_outputs("effects"),
            "rows": np.tile(np.concatenate([each.rows for each in curves]), outputs),
            "predicted": of_outputs("predicted"),
            "observed": of_outputs("observed"),
        }
        if any(bins := [text for each in curves for text in each.bins]):
            columns["bin"] = of_lines(bins)
        if not np.isnan(points := of_outputs("points")).all():
            columns["points"] = points
            if self.quantity.scale in _MULTIPLYING_SCALES:
                with np.errstate(over="ignore"):
                    columns["relativity"] = np.exp(points)
        frame = pd.DataFrame(columns)
        if outputs > 1:
            frame.insert(0, "class", np.repeat(np.array(classes, object), len(frame) // outputs))
        frame.attrs = {"scale": self.quantity.scale, "rows": self.rows, "description": self.describe()}
        return frame

    def describe(self) -> str:
        kind = "Accumulated local effects" if self.is_accumulated else "Partial dependence"
        sentences = [f"{kind} of {self.quantity.words()}, over {self.rows:,} rows."]
        if self.is_accumulated and any(
            not each.is_ordered or None in each.values for each in self.curves.values()
        ):
            sentences.append("Categories and missing values have no order, and show partial dependence.")
        if self.sampled_rows:
            sentences.append(f"Where rows had to be scored again, a sample of {self.sampled_rows:,} was.")
        if self.outcome.scale != self.quantity.scale:
            sentences.append(f"The predicted and observed means are of {self.outcome.words()}.")
        return " ".join(sentences)


def _grids(response: Response, fields: Sequence[str], rated: set[str], size: int) -> dict[str, Grid]:
    """A regression or scorecard that bins a number shows those bins."""

    def work(field: str) -> Grid:
        may_be_binned = field in rated and is_a_number(response, field)
        jumps = find_jumps(response, field, needs_all=True) if may_be_binned else None
        return grid_of(response, field, size, jumps if jumps and len(jumps.below) else None)

    grids = dict(zip(fields, in_threads(work, fields, response.pace.jobs), strict=True))
    if cut := [name for name, grid in grids.items() if grid.left_out]:
        note(f"Only the most frequent values of {listing(cut)} are shown.")
    return grids


def _partial_dependence(
    response: Response, sums: Sums | None, grids: Mapping[str, Grid], settings: EffectSettings
) -> tuple[dict[str, Floats], int | None]:
    """[outputs, values] for each field; and the number of rows, if some are means over a sample."""
    mean = np.average(response.read(response.quantity), axis=1, weights=response.sample.weights)[:, None]
    effects: dict[str, Floats] = {
        name: mean + np.zeros(len(grids[name].values)) for name in grids.keys() - response.used_fields
    }
    if sums and (quick := {name: grids[name].values for name in grids.keys() & sums.separable}):
        # Where some rows end in a leaf with no prediction, each row's own result is needed.
        effects |= {name: mean + each for name, each in sums.shifts(quick).items() if np.isfinite(each).all()}
    if not (slow := [name for name in grids if name not in effects]):
        return effects, None
    rescoring = Rescoring(response)
    cost = sum(len(grids[name].values) * rescoring.cost([name]) for name in slow)
    some = response.sampled(settings.sample or max(int(_BUDGET / cost), _FEWEST_ROWS), settings.seed)
    means = (rescoring if some is response else Rescoring(some)).means(
        [{name: grids[name].values} for name in slow]
    )
    return effects | dict(zip(slow, means, strict=True)), None if some is response else len(some.sample)


def _curve(
    response: Response, field: str, grid: Grid, effects: Floats, near: Nearby, points: Floats
) -> Curve:
    """A line is dropped if no row is near it and the model cannot score it."""
    decode, data_type = response.sample.rows.symbols.decode, response.inputs[field].type
    kept = np.flatnonzero((near.rows > 0) | np.isfinite(effects).all(axis=0))
    return Curve(
        values=[None if math.isnan(each) else decode(each, data_type) for each in grid.values[kept].tolist()],
        is_ordered=grid.is_ordered,
        bins=[grid.bins[at] if at < len(grid.bins) else None for at in kept.tolist()],
        rows=near.rows[kept],
        effects=effects[:, kept],
        predicted=near.predicted[:, kept],
        observed=near.observed[:, kept],
        points=points[:, kept],
    )
