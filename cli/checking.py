"""The commands for a reviewer: audit, diff and report."""

from typing import Any

import click

import pmmlfi

from . import options
from .output import finish, progress_bar, tell, write_table


@click.command()
@options.many_models
@options.data
@click.option("--select", multiple=True, metavar="CODES", help="Run only these rules: E003, W, or a name.")
@click.option("--ignore", multiple=True, metavar="CODES", help="Leave these rules out.")
@click.option("--forbid", multiple=True, metavar="FIELD", help="Fail if the model depends on it. Repeatable.")
@click.option(
    "--max-share", type=click.FloatRange(0, 1), metavar="SHARE", help="Fail if a field has more, such as 0.5."
)
@options.target
@options.weights
@options.which_model
@options.jobs
@options.style
def audit(paths: tuple[str, ...], data: str | None, choice: str | None, style: str, **given: Any) -> None:
    """Check stated importances, over files or folders. Exits with 1 on errors.

    With --data, it recomputes them, names the method that they match, and gives a verdict.

    \b
    Example:
      pmmlfi audit model.pmml --data training.csv
      pmmlfi audit models/ --forbid Gender --max-share 0.5
    """
    from pmmlfi.auditing.findings import Finding

    findings, failures = pmmlfi.audit_files(paths, data, model=choice, **given)
    if findings or style != "table":
        write_table(Finding._fields, findings, style)
    elif not failures:
        tell("No findings.")
    finish(failures, found_errors=any(finding.severity == "error" for finding in findings))


@click.command()
@click.argument("old", type=options.FILE)
@click.argument("new", type=options.FILE)
@options.which_model
@options.data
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
    from pmmlfi.measuring import as_options

    documents = pmmlfi.read(old, choice), pmmlfi.read(new, choice)
    with progress_bar("Measuring") as progress:
        found = changes(*documents, data, method, as_options(given | {"progress": progress}))
    write_table(Change._fields, found, style)
    moved = (abs(each.change) for each in found if each.verdict != WITHIN_NOISE)
    finish({}, found_errors=fail_above is not None and max(moved, default=0) > fail_above + 1e-12)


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
