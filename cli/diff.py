"""The diff command."""

from __future__ import annotations

from os.path import realpath
from typing import TYPE_CHECKING, Any

import click

import pmmlfi
from pmmlfi.errors import DataError
from pmmlfi.files import STANDARD_STREAM
from pmmlfi.flags import with_flags
from pmmlfi.tables.source import DataSource

from . import options
from .data import check_output, data_options, second_table
from .output import finish, progress_bar, tell, write_table
from .provenance import write_json
from .report import write_page

if TYPE_CHECKING:
    from pmmlfi.auditing.comparison import ModelDiff

_SHARE = click.FloatRange(0, 1)
_ROUNDING = 1e-12


@click.command()
@click.argument("old", type=options.FILE)
@click.argument("new", type=options.FILE)
@options.which_model
@data_options()
@options.method
@click.option(
    "--fail-above", type=_SHARE, metavar="SHARE", help="Exit with 1 if a share moves more, beyond noise."
)
@click.option("--cutoff", type=float, metavar="X", help="Decide by this probability or score, not by class.")
@click.option("--max-flips", type=_SHARE, metavar="SHARE", help="Exit with 1 if more of the decisions flip.")
@click.option(
    "--details", type=options.FILE, metavar="FILE", help="Write every figure as JSON; - for stdout."
)
@click.option(
    "-o", "page", type=options.FILE, metavar="FILE.html", help="Also write the comparison as a page."
)
@options.measuring
@options.style
def diff(
    old: str,
    new: str,
    choice: str | None,
    data: DataSource | None,
    method: str | None,
    fail_above: float | None,
    max_flips: float | None,
    details: str | None,
    page: str | None,
    background: str | None,
    style: str,
    **given: Any,
) -> None:
    """Compare two versions of a model: the fields' shares, and with --data how they behave.

    With --data, both are measured by one method on the same rows. It adds the shift in predictions, the share
    of decisions that flip, the change in fit, and how each field's contributions differ.

    \b
    Example:
      pmmlfi diff old.pmml new.pmml --data rows.csv --fail-above 0.1 --max-flips 0.05
    """
    if max_flips is not None and data is None:
        raise click.UsageError("--max-flips goes with --data.")
    if page and details and realpath(page) == realpath(details):
        raise click.UsageError("-o and --details cannot write to the same place.")
    for written in (details, page):
        check_output(written, old, new, data, background)
    documents = pmmlfi.read(old, choice), pmmlfi.read(new, choice)
    with progress_bar("Measuring") as progress:
        found = pmmlfi.compare_models(
            *documents, data, method, background=second_table(background), progress=progress, **given
        )
    for line in found.lines():
        tell(line)
    if details:
        write_json(details, found.as_dict() | {"notes": [with_flags(each) for each in found.notes]})
    if page:
        from pmmlfi.report.diff_page import page_of_diff

        write_page(page, page_of_diff(found, *documents, data))
    if STANDARD_STREAM not in (details, page):
        _write_changes(found, style)
    has_moved = fail_above is not None and any(each.size > fail_above + _ROUNDING for each in found.changes)
    finish({}, found_errors=_flips_too_many(found, max_flips) or has_moved)


def _write_changes(found: ModelDiff, style: str) -> None:
    """Programs read CSV and JSON, so those keep their five columns."""
    from pmmlfi.auditing.shares import ShareChange

    effects = {each.field: each for each in found.behaviour.effects} if found.behaviour else {}
    if style != "table" or not effects:
        write_table(ShareChange._fields, found.changes, style)
        return
    rows = []
    for field, *shares, verdict in found.changes:
        effect = effects.get(field)
        rows.append((field, *shares, effect and effect.difference, effect and effect.correlation, verdict))
    write_table(("field", "old", "new", "change", "difference", "correlation", "verdict"), rows, style)


def _flips_too_many(found: ModelDiff, limit: float | None) -> bool:
    if limit is None:
        return False
    flipped = found.behaviour.flipped_decisions if found.behaviour else None
    if flipped is None:
        raise DataError(
            "--max-flips cannot be checked: the two do not predict the same classes. For a score or a "
            "probability, give the `cutoff=` that decides."
        )
    return flipped > limit + _ROUNDING
