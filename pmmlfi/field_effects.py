"""The public functions that show how fields move a prediction."""

from collections.abc import Callable, Sequence

import pandas as pd

from pmmlfi.files import FilePath
from pmmlfi.importance.effects.curves import Effects, EffectSettings
from pmmlfi.importance.effects.pairs import Interactions, PairSettings
from pmmlfi.importance.quantity import Label, Scale
from pmmlfi.importance.study import TargetChoice
from pmmlfi.studies import ModelLike, study_of
from pmmlfi.tables.source import Data


def effects(
    model: ModelLike,
    data: Data,
    fields: Sequence[str] | None = None,
    grid: int = 20,
    *,
    ale: bool = False,
    class_: Label | None = None,
    scale: Scale | None = None,
    output: str | None = None,
    segment: str = "/",
    target: TargetChoice = None,
    weights: str | None = None,
    names: FilePath | Sequence[str] | None = None,
    sample: int | None = None,
    seed: int = 0,
    plot: FilePath | None = None,
    jobs: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> pd.DataFrame:
    """How the prediction moves with each field: `field`, `value`, `effect`, `rows`, `predicted`, `observed`.

    `effect` is the mean prediction when all rows are given `value`. The other three describe the rows
    nearest that value. Regressions and scorecards add `bin`, `points` and `relativity`, where they apply.
    `attrs["description"]` says what was measured.

    Args:
        model: A path, a Document or a Scorer.
        data: The rows: a path, a pandas, Polars or Arrow table, or a DataSource.
        fields: The fields to show. By default all but offsets.
        grid: How many quantiles a number is shown at.
        ale: Give accumulated local effects, which suit correlated fields, instead of partial dependence.
        class_: By default the positive class of two, or each of more.
        scale: `"margin"` or `"probability"`. By default the margin, if the model is a sum there.
        output: An output field to use in place of the model's prediction.
        segment: The path of a member, such as `/1/3`.
        target: The column of outcomes; `NAME=COLUMN` for one of several targets; or False for none.
        weights: A column of row weights.
        names: The columns that the fields `x1`, `x2`, … stand for.
        sample: The most rows to average over, where they must be scored again. By default, as cost allows.
        seed: For that sample.
        plot: A .png or .svg file to draw the effects in.
        jobs: The number of threads. It never changes a result.
        progress: A function that is called with the fraction done.
    """
    settings = EffectSettings(fields, grid, class_, scale, ale, sample, seed)
    study = study_of(model, data, segment, target, weights, output, names, jobs, progress)
    found = Effects.of(study, settings)
    if plot is not None:
        from pmmlfi.plots.figures import save
        from pmmlfi.report import effect_plots

        save(effect_plots.effects_figure(found), plot)
    return found.frame()


def interactions(
    model: ModelLike,
    data: Data,
    fields: Sequence[str] | None = None,
    *,
    class_: Label | None = None,
    scale: Scale | None = None,
    output: str | None = None,
    segment: str = "/",
    target: str | None = None,
    weights: str | None = None,
    names: FilePath | Sequence[str] | None = None,
    sample: int | None = None,
    seed: int = 0,
    plot: FilePath | None = None,
    jobs: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> pd.DataFrame:
    """Pairs of fields, the strongest first: `field`, `other`, `strength` and Friedman's `h2`.

    `strength` is the standard deviation of the pair's partial dependence less its two fields' own.
    `attrs["description"]` says which rows and pairs were measured.

    Args:
        model: A path, a Document or a Scorer.
        data: The rows: a path, a pandas, Polars or Arrow table, or a DataSource.
        fields: The fields to pair. By default all but offsets.
        class_: By default the positive class of two, or each of more.
        scale: `"margin"` or `"probability"`. By default the margin, if the model is a sum there.
        output: An output field to use in place of the model's prediction.
        segment: The path of a member, such as `/1/3`.
        target: Which of a model's several targets to use.
        weights: A column of row weights.
        names: The columns that the fields `x1`, `x2`, … stand for.
        sample: Measure every pair, on this many rows. By default, cost decides the rows and the pairs.
        seed: For that sample.
        plot: A .png or .svg file to draw a heat map in.
        jobs: The number of threads. It never changes a result.
        progress: A function that is called with the fraction done.
    """
    settings = PairSettings(fields, class_, scale, sample, seed)
    study = study_of(model, data, segment, target, weights, output, names, jobs, progress)
    found = Interactions.of(study, settings)
    if plot is not None:
        from pmmlfi.plots.figures import save
        from pmmlfi.report import effect_plots

        save(effect_plots.interactions_figure(found), plot)
    return found.frame()
