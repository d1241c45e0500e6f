"""The public functions that explain predictions."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from pmmlfi.importance.contributions.explainer import ExplainerSettings
from pmmlfi.importance.contributions.explanation import Explanation
from pmmlfi.importance.sample import Sample
from pmmlfi.studies import ModelLike, study_of
from pmmlfi.tables.source import Data


def explain(
    model: ModelLike,
    data: Data,
    *,
    segment: str = "/",
    features: bool = False,
    target: str | None = None,
    weights: str | None = None,
    output: str | None = None,
    background: Data | None = None,
    samples: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Explanation:
    """Each field's contribution to each row's prediction, with all that is needed to show it."""
    study = study_of(
        model,
        data,
        segment=segment,
        target=target,
        weights=weights,
        output=output,
        jobs=jobs,
        progress=progress,
    )
    sample = Sample.of(study.table, weights=weights, with_blank_rows=True)
    return Explanation.of(study, sample, ExplainerSettings(features, background, samples, seed))


def contributions(model: ModelLike, data: Data, **options: Any) -> pd.DataFrame:
    """`explain` as a table: a column per field, then `base`. `attrs` names the scale."""
    return explain(model, data, **options).frame()
