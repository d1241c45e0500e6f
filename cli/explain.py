"""The explain command."""

from typing import Any

import click

import pmmlfi

from . import options
from .data import data_options
from .output import progress_bar, tell, write_frame

# What is explained. The command gets `class_`, `scale` and `output`.
quantity_options = options.together(
    click.option("--class", "class_", metavar="NAME", help="The class.  [default: the positive one, or all]"),
    click.option(
        "--scale",
        type=click.Choice(["margin", "probability"], case_sensitive=False),
        help="[default: the margin, if the model is a sum there]",
    ),
    options.output_field,
)


@click.command()
@options.one_model
@data_options(required=True)
@options.features
@click.option("--top", type=click.IntRange(1), metavar="K", help="List each row's K main reasons, in words.")
@click.option("--standard-errors", is_flag=True, help="Print those of sampled contributions instead.")
@options.explaining
@options.target
@options.output_field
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
    write_frame(explanation.top(top) if top else explanation.frame(standard_errors=standard_errors), style)
