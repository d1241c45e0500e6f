"""The score command."""

from contextlib import closing

import click

import pmmlfi
from pmmlfi.errors import note
from pmmlfi.tables.source import DataSource

from . import options
from .data import check_output, data_options, id_option, output_option
from .output import counted, write_frames


@click.command()
@options.one_model
@data_options(required=True)
@click.option("--features", is_flag=True, help="Print the derived features that the estimators see instead.")
@click.option("--probabilities", is_flag=True, help="Add class probabilities that the model's Output omits.")
@id_option
@output_option
@click.option(
    "--seed", type=click.IntRange(0), default=0, metavar="N", help="For --max-rows.", show_default=True
)
@options.jobs
@options.style
def score(
    path: str,
    choice: str | None,
    data: DataSource,
    features: bool,
    probabilities: bool,
    id_column: str | None,
    output: str | None,
    seed: int,
    jobs: int | None,
    style: str,
) -> None:
    """Print a model's predictions, or write them to a file.

    The columns are the target, then the model's output fields. Rows are read and written in batches, so a
    table can be larger than memory.

    \b
    Example:
      pmmlfi score model.pmml --data rows.csv --format csv
      pmmlfi score model.pmml --data parts/ --id customer -o scores.parquet
    """
    from pmmlfi.scoring.headers import has_numbered_inputs

    check_output(output, path, data)
    scorer = pmmlfi.Scorer(pmmlfi.read(path, choice), outputs=not features)
    if data.names is not None and not has_numbered_inputs(scorer.compiled.inputs):
        note(f"{scorer.compiled.label}: its inputs are not x1, x2, and so on, so `names=` does not apply.")
    frames = scorer.batches(data, features=features, probabilities=probabilities, id=id_column, jobs=jobs)
    with closing(counted(frames, "Scoring", output)) as counted_frames:
        write_frames(counted_frames, style, output)
