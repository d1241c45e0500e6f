"""The public functions that measure importances."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from pmmlfi.files import FilePath
from pmmlfi.frames import giving_a_frame
from pmmlfi.importance.groups import GroupChoice
from pmmlfi.importance.losses.names import MetricChoice
from pmmlfi.importance.ranking import Ranking
from pmmlfi.importance.study import TargetChoice
from pmmlfi.methods.base import Method
from pmmlfi.methods.registry import choose_method
from pmmlfi.methods.retaining import ranked_with_retention
from pmmlfi.studies import ModelLike, study_of
from pmmlfi.tables.source import Data

if TYPE_CHECKING:
    import pandas as pd


def measure(
    model: ModelLike | None,
    data: Data | None = None,
    method: str | Method | None = None,
    segment: str = "/",
    *,
    features: bool = False,
    target: TargetChoice = None,
    weights: str | None = None,
    output: str | None = None,
    metric: MetricChoice | None = None,
    repeats: int | None = None,
    groups: GroupChoice = None,
    criterion: str | None = None,
    reg_lambda: float | None = None,
    average: bool = False,
    background: Data | None = None,
    samples: int | None = None,
    network: object = None,
    names: FilePath | Sequence[str] | None = None,
    retain: float | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Ranking:
    """Measure a model's importances. `Document.annotate` writes the result, with its provenance.

    Args:
        model: A path, a Document or a Scorer. With None, a network is trained on the data and ranked.
        data: The rows: a path, a pandas, Polars or Arrow table, or a DataSource.
        method: The name of a method. The default is permutation.
        segment: The path of a member, such as `/1/3`.
        features: Measure categories, terms and derived fields, instead of fields.
        target: The target's column; `NAME=COLUMN` for one of several targets; or False to measure the change
            in the model's own predictions.
        weights: A column of row weights.
        output: An output field to measure in place of the model's prediction.
        metric: For permutation, the name of a loss, or a function as in sklearn.metrics.
        repeats: How often each field is shuffled.
        groups: Fields to shuffle together, by the name of their group; or `"auto"` for related ones.
        criterion: For gain, what the trees were grown by.
        reg_lambda: For gain, the L2 penalty.
        average: For gain, give it per split instead of in total.
        background: For shap, the rows to compare with.
        samples: For shap, the samples per row where it is not exact.
        network: A Keras model, or a `.keras` file, to rank in the model's place.
        names: The columns that the fields `x1`, `x2`, … or a network's inputs stand for.
        retain: Also find the fewest fields that carry this share, as the result's `retention`.
        seed: For shuffles and samples.
        jobs: The number of threads. It never changes a result.
        progress: A function that is called with the fraction done.
    """
    study = study_of(model, data, segment, target, weights, output, names, jobs, progress, network=network)
    chosen = choose_method(
        method,
        study,
        features=features,
        metric=metric,
        repeats=repeats,
        groups=groups,
        criterion=criterion,
        reg_lambda=reg_lambda,
        average=average,
        background=background,
        samples=samples,
        seed=seed,
    )
    return chosen.rank(study) if retain is None else ranked_with_retention(chosen, study, retain)


rank = giving_a_frame(measure, "rank", "the table that the `rank` command prints. `attrs` has the settings.")


def permutation_importance(
    model: ModelLike,
    data: Data,
    *,
    features: bool = False,
    target: TargetChoice = None,
    weights: str | None = None,
    output: str | None = None,
    metric: MetricChoice | None = None,
    repeats: int | None = None,
    groups: GroupChoice = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> pd.DataFrame:
    """`rank` by permutation: how much the loss grows when each field is shuffled."""
    study = study_of(model, data, target=target, weights=weights, output=output, jobs=jobs, progress=progress)
    method = choose_method(
        None, study, features=features, metric=metric, repeats=repeats, groups=groups, seed=seed
    )
    return method.rank(study).frame()
