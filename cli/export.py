"""The export command."""

import csv
import re
from pathlib import Path
from typing import Literal

import click

from pmmlfi.tables.source import DataSource

from . import options
from .data import check_output, data_options
from .output import progress_bar, tell


def _classes(text: str | None) -> list[object] | None:
    if text is None:
        return None
    if text.lower() == "none":
        return []
    labels = next(csv.reader([text], skipinitialspace=True), [])
    are_integers = all(re.fullmatch(r"0|-?[1-9]\d*", label) for label in labels)
    return [int(label) if are_integers else label for label in labels]


@click.command()
@click.argument("path", metavar="NETWORK.keras", type=options.FILE)
@click.option(
    "-o",
    "--output",
    "file",
    type=options.FILE,
    metavar="MODEL",
    required=True,
    help="Where to write. MODEL.gz is gzipped.",
)
@options.target
@click.option(
    "--classes",
    metavar="A,B",
    callback=lambda _, __, text: _classes(text),
    help="The classes, in the order of the output units, or 'none' if a sigmoid predicts a number.  "
    "[default: the data's, or 0,1,...]",
)
@data_options(keep=("names",))
@options.weights
@options.seed
@options.jobs
def export(
    path: str,
    file: str,
    target: str | Literal[False] | None,
    classes: list[object] | None,
    data: DataSource | None,
    names: str | None,
    weights: str | None,
    seed: int,
    jobs: int | None,
) -> None:
    """Write a Keras network as PMML, annotated if there is --data.

    --target also names the prediction, which is y by default.

    \b
    Example:
      pmmlfi export network.keras -o model.pmml --names columns.txt
      pmmlfi export network.keras -o model.pmml --data rows.csv --target churn
    """
    from pmmlfi.exporting import export_annotated, from_keras
    from pmmlfi.studies import study_of

    check_output(file, path, data, names)
    if weights and data is None:
        raise click.UsageError("--weights goes with --data.")
    if data is None:
        document = from_keras(path, Path(names) if names else None, target or "y", classes)
    else:
        with progress_bar("Exporting") as progress:
            study = study_of(
                None, data, target=target, weights=weights, network=path, jobs=jobs, progress=progress
            )
            document = export_annotated(study, classes, seed)
    if record := document.model.provenance:
        for line in record.lines():
            tell(line)
    document.write(file)
    tell(f"Wrote {file}{'' if data is None else ', with importances'}. It agrees with the network.")
