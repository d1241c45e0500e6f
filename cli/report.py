"""The report command."""

from typing import Any

import click

import pmmlfi
from pmmlfi.files import STANDARD_STREAM, write_atomically
from pmmlfi.tables.source import DataSource

from . import options
from .data import check_output, data_options, second_table
from .output import progress_bar, tell


@click.command()
@options.one_model
@click.option("-o", "file", type=options.FILE, metavar="FILE.html", help="Where to write; - for stdout.")
@data_options()
@options.method
@click.option(
    "--class",
    "class_",
    metavar="NAME",
    help="The class that the figures show.  [default: the positive one, or all]",
)
@click.option(
    "--scale",
    type=click.Choice(["margin", "probability"], case_sensitive=False),
    help="Of the figures.  [default: the margin, if the model is a sum there]",
)
@options.measuring
def report(
    path: str,
    choice: str | None,
    file: str | None,
    output: str | None,
    data: DataSource | None,
    method: str | None,
    background: str | None,
    **given: Any,
) -> None:
    """Write a report on a model, as one HTML page to file.

    It starts with what the model is, how well it fits, what drives it, whether its stated importances hold,
    and what needs attention. Without --data it has what the file alone tells.

    \b
    Example:
      pmmlfi report model.pmml --data rows.csv -o report.html
    """
    file, output = options.file_and_field(file, output)
    if file is None:
        raise click.UsageError("Give -o FILE.html.")
    check_output(file, path, data, background)
    document = pmmlfi.read(path, choice)
    with progress_bar("Measuring") as progress:
        page = pmmlfi.report_page(
            document,
            data,
            method,
            output=output,
            background=second_table(background),
            progress=progress,
            **given,
        )
    write_page(file, page)


def write_page(file: str, page: str) -> None:
    write_atomically(file, [page.encode(errors="replace")])  # a file's name need not be valid Unicode
    if file != STANDARD_STREAM:
        tell(f"Wrote {file}.")
