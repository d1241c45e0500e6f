"""The report command."""

from typing import Any

import click

import pmmlfi

from . import options
from .data import check_output, data_options
from .output import progress_bar, tell


@click.command()
@options.one_model
@click.option("-o", "file", type=options.FILE, metavar="FILE.html", help="Where to write.")
@data_options()
@options.method
@options.measuring
def report(
    path: str,
    choice: str | None,
    file: str | None,
    output: str | None,
    data: str | None,
    method: str | None,
    **given: Any,
) -> None:
    """Write one self-contained HTML page: rankings, members, impact, lineage, findings and provenance.

    \b
    Example:
      pmmlfi report model.pmml --data rows.csv -o report.html
    """
    from pmmlfi.files import write_atomically

    file, output = options.file_and_field(file, output)
    if file is None:
        raise click.UsageError("Give -o FILE.html.")
    check_output(file, path, data, given["background"])
    with progress_bar("Measuring") as progress:
        page = pmmlfi.report_page(
            pmmlfi.read(path, choice), data, method, output=output, progress=progress, **given
        )
    write_atomically(file, [page.encode()])
    tell(f"Wrote {file}.")
