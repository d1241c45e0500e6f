"""The diff command."""

from typing import Any

import click

import pmmlfi

from . import options
from .data import data_options
from .output import finish, progress_bar, write_table


@click.command()
@click.argument("old", type=options.FILE)
@click.argument("new", type=options.FILE)
@options.which_model
@data_options()
@options.method
@click.option(
    "--fail-above",
    type=click.FloatRange(0, 1),
    metavar="SHARE",
    help="Exit with 1 if a share moves more, beyond noise.",
)
@options.measuring
@options.style
def diff(
    old: str,
    new: str,
    choice: str | None,
    data: str | None,
    method: str | None,
    fail_above: float | None,
    style: str,
    **given: Any,
) -> None:
    """Compare the fields' shares in two versions of a model.

    With --data, both are measured by one method on the same shuffles.

    \b
    Example:
      pmmlfi diff old.pmml new.pmml --data rows.csv --fail-above 0.1
    """
    from pmmlfi.auditing.comparison import WITHIN_NOISE, Change, changes

    documents = pmmlfi.read(old, choice), pmmlfi.read(new, choice)
    with progress_bar("Measuring") as progress:
        found = changes(*documents, data, method, given | {"progress": progress})
    write_table(Change._fields, found, style)
    moved = (abs(each.change) for each in found if each.verdict != WITHIN_NOISE)
    finish({}, found_errors=fail_above is not None and max(moved, default=0) > fail_above + 1e-12)
