"""The commands that run a model on data: score, rank and explain."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import pmmlfi

from . import options
from .output import progress_bar, tell, write_table

if TYPE_CHECKING:
    import pandas as pd


@click.command()
@options.one_model
@options.required_data
@click.option("--features", is_flag=True, help="Print the derived features that the estimators see instead.")
@click.option("--probabilities", is_flag=True, help="Add class probabilities that the model's Output omits.")
@options.jobs
@options.style
def score(
    path: str,
    choice: str | None,
    data: str,
    features: bool,
    probabilities: bool,
    jobs: int | None,
    style: str,
) -> None:
    """Print a model's predictions: the target, then its output fields.

    \b
    Example:
      pmmlfi score model.pmml --data rows.csv --format csv
    """
    scorer = pmmlfi.Scorer(pmmlfi.read(path, choice), outputs=not features)
    with progress_bar("Scoring") as progress:
        if features:
            frame = scorer.features(data, jobs=jobs, progress=progress)
        else:
            frame = scorer.predict(data, probabilities=probabilities, jobs=jobs, progress=progress)
    _write_frame(frame, style)


@click.command()
@click.argument("path", metavar="[MODEL]", type=options.FILE, required=False)
@options.which_model
@options.data
@options.method
@options.segment
@options.features
@options.measuring
@options.network
@options.plot
@options.style
def rank(
    path: str | None,
    choice: str | None,
    data: str | None,
    method: str | None,
    segment: str | None,
    plot: str | None,
    style: str,
    **given: Any,
) -> None:
    """Compute importances and print them. Nothing is written.

    With no MODEL, it ranks a table's columns by a network trained on it.

    \b
    Example:
      pmmlfi rank model.pmml --data rows.csv --plot ranking.png
      pmmlfi rank model.pmml --method splits --features
      pmmlfi rank --data rows.csv --target y
    """
    from pmmlfi.measuring import as_options, ranking

    document = None if path is None else pmmlfi.read(path, choice)
    with progress_bar("Ranking") as progress:
        found = ranking(document, data, method, segment or "/", as_options(given | {"progress": progress}))
    rows = found.ranked(features=given["features"])
    tell(found.provenance().describe())
    if plot:
        from pmmlfi.report.plots import ranking_figure, save

        save(ranking_figure(rows, f"importance, by {found.method}"), plot)
    columns = ["name" if given["features"] else "field", "importance", "share", "std"]
    write_table(columns, [(row.name, row.importance, row.share, row.std) for row in rows], style, bar="share")


@click.command()
@options.one_model
@options.required_data
@options.features
@click.option("--top", type=click.IntRange(1), metavar="K", help="List each row's K main reasons, in words.")
@click.option("--standard-errors", is_flag=True, help="Print those of sampled contributions instead.")
@options.explaining
@options.target
@options.weights
@options.seed
@options.jobs
@options.plot
@click.option("--row", type=click.IntRange(1), metavar="N", help="Plot this row's waterfall, not a beeswarm.")
@options.style
def explain(
    path: str,
    choice: str | None,
    data: str,
    top: int | None,
    standard_errors: bool,
    plot: str | None,
    row: int | None,
    style: str,
    **given: Any,
) -> None:
    """Print how much each field adds to each row's prediction.

    \b
    Example:
      pmmlfi explain model.pmml --data rows.csv --top 3
      pmmlfi explain model.pmml --data one.csv --background rows.csv --plot waterfall.png
    """
    if row and not plot:
        raise click.UsageError("--row goes with --plot.")
    with progress_bar("Explaining") as progress:
        explanation = pmmlfi.explain(pmmlfi.read(path, choice), data, progress=progress, **given)
    tell(explanation.describe())
    if plot:
        from pmmlfi.report.impact_plots import impact_figure, waterfall
        from pmmlfi.report.plots import save

        save(waterfall(explanation, row - 1) if row else impact_figure(explanation), plot)
    _write_frame(explanation.top(top) if top else explanation.frame(standard_errors=standard_errors), style)


def _write_frame(frame: pd.DataFrame, style: str) -> None:
    def rows() -> Any:
        for start in range(0, len(frame), 2**14):  # as Python objects, all rows at once would be large
            chunk = frame.iloc[start : start + 2**14]
            columns = [
                each if each.dtype == float else each.astype(object).where(each.notna(), None)
                for _, each in chunk.items()
            ]
            yield from zip(*(each.tolist() for each in columns), strict=True)

    write_table(list(frame.columns), rows(), style)
