"""The score command."""

import click

import pmmlfi

from . import options
from .output import progress_bar, write_frame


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
    write_frame(frame, style)
