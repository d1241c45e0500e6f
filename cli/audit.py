"""The audit command."""

from typing import Any

import click

import pmmlfi

from . import options
from .data import data_options
from .output import finish, tell, write_table


@click.command()
@options.many_models
@data_options()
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
