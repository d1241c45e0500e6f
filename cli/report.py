"""The report command."""

from typing import Any

import click

import pmmlfi

from . import options
from .output import progress_bar, tell


@click.command()
@options.one_model
@click.option("-o", "--output", type=options.FILE, metavar="FILE.html", required=True, help="Where to write.")
@options.data
@options.method
@options.measuring
def report(
    path: str, choice: str | None, output: str, data: str | None, method: str | None, **given: Any
) -> None:
    """Write one self-contained HTML page: rankings, members, impact, lineage, findings and provenance.

    \b
    Example:
      pmmlfi report model.pmml --data rows.csv -o report.html
    """
    from pmmlfi.files import write_atomically

    options.check_not_an_input(output, path, data, given["background"])
    with progress_bar("Measuring") as progress:
        page = pmmlfi.report_page(pmmlfi.read(path, choice), data, method, progress=progress, **given)
    write_atomically(output, [page.encode()])
    tell(f"Wrote {output}.")
