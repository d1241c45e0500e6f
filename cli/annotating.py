"""The command that writes a file: annotate."""

import click

import pmmlfi

from . import options
from .output import tell


@click.command()
@options.one_model
@click.option("-o", "--output", type=options.FILE, metavar="OUT", help="Where to write. OUT.gz is gzipped.")
@click.option("--in-place", is_flag=True, help="Replace MODEL.")
@click.option(
    "--from", "table", type=options.FILE, metavar="TABLE", help="Importances: CSV, JSON, .xlsx, .npy."
)
@click.option("--names", type=options.FILE, metavar="FILE", help="Names for a bare array, one a line.")
@click.option("--normalize", is_flag=True, help="Scale supplied importances to sum to 1.")
@options.segment
def annotate(
    path: str,
    choice: str | None,
    output: str | None,
    in_place: bool,
    table: str,
    names: str | None,
    normalize: bool,
    segment: str | None,
) -> None:
    """Write importances into a model. No byte outside its MiningSchema changes.

    \b
    Example:
      pmmlfi annotate model.pmml --from importances.csv --in-place
    """
    if in_place == (output is not None):
        raise click.UsageError("Give either -o OUT or --in-place.")
    document = pmmlfi.read(path, choice)
    segments = document.annotate_from(table, segment, names=names, normalize=normalize)
    document.write(output or path)
    tell(f"Wrote {output or path}, with importances in {len(segments)} model{'s' * (len(segments) > 1)}.")
