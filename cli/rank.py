"""The rank command."""

from typing import Any

import click

import pmmlfi

from . import options
from .output import progress_bar, tell, write_table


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
