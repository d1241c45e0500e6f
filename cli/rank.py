"""The rank command."""

from typing import Any

import click

import pmmlfi
from pmmlfi.tables.source import DataSource

from . import options
from .data import check_output, data_options, second_table
from .output import progress_bar, tell, write_table
from .provenance import as_json, write_json


@click.command()
@click.argument("path", metavar="[MODEL]", type=options.FILE, required=False)
@options.which_model
@data_options()
@options.method
@options.segment
@options.features
@options.measuring
@options.network
@options.provenance
@options.plot
@options.style
def rank(
    path: str | None,
    choice: str | None,
    data: DataSource | None,
    method: str | None,
    segment: str | None,
    background: str | None,
    provenance: str | None,
    plot: str | None,
    style: str,
    **given: Any,
) -> None:
    """Compute importances and print them.

    With no MODEL, it ranks a table's columns by a network trained on it.

    \b
    Example:
      pmmlfi rank model.pmml --data rows.csv --plot ranking.png
      pmmlfi rank model.pmml --method splits --features
      pmmlfi rank --data rows.csv --target y
    """
    check_output(provenance, path, data, background)
    document = None if path is None else pmmlfi.read(path, choice)
    with progress_bar("Ranking") as progress:
        ranking = pmmlfi.measure(
            document,
            data,
            method,
            segment or "/",
            background=second_table(background),
            progress=progress,
            **given,
        )
    for line in ranking.provenance.lines():
        tell(line)
    if provenance:
        write_json(provenance, as_json(ranking.provenance, ranking.notes))
    if plot:
        ranking.plot(plot)
    write_table(ranking.columns, ranking.rows(), style, bar="share")
