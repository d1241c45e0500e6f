"""The annotate command."""

from typing import Any

import click

import pmmlfi

from . import options
from .output import progress_bar, tell


@click.command()
@options.one_model
@click.option("-o", "--output", type=options.FILE, metavar="OUT", help="Where to write. OUT.gz is gzipped.")
@click.option("--in-place", is_flag=True, help="Replace MODEL.")
@click.option(
    "--from", "table", type=options.FILE, metavar="TABLE", help="Importances: CSV, JSON, .xlsx, .npy."
)
@click.option("--normalize", is_flag=True, help="Scale supplied importances to sum to 1.")
@options.data
@options.method
@options.segment
@click.option("--members", is_flag=True, help="Compute and write each member's importances too.")
@options.features
@options.measuring
@options.network
def annotate(
    path: str,
    choice: str | None,
    output: str | None,
    in_place: bool,
    table: str | None,
    normalize: bool,
    data: str | None,
    method: str | None,
    segment: str | None,
    members: bool,
    **given: Any,
) -> None:
    """Write importances into a model: computed from --data, or supplied with --from.

    No byte outside the model's MiningSchema changes.

    \b
    Example:
      pmmlfi annotate model.pmml --data rows.csv -o annotated.pmml
      pmmlfi annotate model.pmml --from importances.csv --in-place
    """
    if in_place == (output is not None):
        raise click.UsageError("Give either -o OUT or --in-place.")
    if (table is None) == (data is None and method is None) or (table and (members or given["network"])):
        raise click.UsageError(
            "Either supply importances with --from, or compute them with --data or --method."
        )
    options.check_not_an_input(
        output or path, table, data, given["names"], given["background"], given["network"]
    )
    document = pmmlfi.read(path, choice)
    if table is not None:
        segments = document.annotate_from(table, segment, names=given["names"], normalize=normalize)
    else:
        with progress_bar("Measuring") as progress:
            segments = document.annotate_computed(
                data, method, segment or "/", members=members, progress=progress, **given
            )
        if record := document.model.segment(segments[0]).provenance:
            tell(record.describe())
    document.write(output or path)
    tell(f"Wrote {output or path}, with importances in {len(segments)} model{'s' * (len(segments) > 1)}.")
