"""The audit command."""

import re
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import click

import pmmlfi
from pmmlfi.tables.source import DataSource

from . import options
from .data import data_options
from .options import Command
from .output import finish, progress_bar, tell, write_table

_SHARE = click.FloatRange(0, 1)


def _codes_option(flag: str, help_text: str, *more_words: str) -> Callable[[Command], Command]:
    def complete(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
        """The last entry of a list."""
        from pmmlfi.auditing.rules import rule_words

        before = typed[: typed.rfind(",") + 1]
        return [before + word for word in (*more_words, *rule_words()) if (before + word).startswith(typed)]

    metavar = "|".join([*more_words, "CODES"])
    return click.option(flag, multiple=True, metavar=metavar, shell_complete=complete, help=help_text)


def _directions(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    directions: dict[str, str] = {}
    for text in texts:
        # A comma ends an entry only after its direction, so a field's name may hold one.
        for entry in re.split(r"(?:(?<==up)|(?<==down))\s*,", text, flags=re.IGNORECASE):
            field, _equals, direction = (part.strip() for part in entry.rpartition("="))
            if not field or direction.lower() not in ("up", "down"):
                raise click.BadParameter(f"{entry!r} is not FIELD=up or FIELD=down.")
            if directions.setdefault(field, direction.lower()) != direction.lower():
                raise click.BadParameter(f"{field!r} is given both up and down.")
    return directions


@click.command()
@options.many_models
@data_options(keep=("names",))
@_codes_option("--select", "Run only these rules: E003, W, or a name. Policies always run.")
@_codes_option("--ignore", "Leave these rules out.")
@_codes_option("--fail-on", "What gives status 1 besides errors.", "warning")
@click.option("--forbid", multiple=True, metavar="FIELDS", help="Fail if the model depends on one of them.")
@click.option("--allow", multiple=True, metavar="FIELDS", help="Inputs that only resemble a forbidden field.")
@click.option("--max-share", type=_SHARE, metavar="SHARE", help="Fail if a field has more, such as 0.5.")
@click.option(
    "--monotone",
    multiple=True,
    metavar="FIELD=up|down",
    callback=_directions,
    help="Fail if the prediction ever moves the other way as the field rises.",
)
@click.option("--proxy", multiple=True, metavar="COLUMNS", help="Say how well the inputs stand in for each.")
@click.option(
    "--max-proxy",
    type=_SHARE,
    default=0.5,
    show_default=True,
    metavar="SHARE",
    help="Fail if they explain more of it.",
)
@options.target
@options.weights
@options.output_field
@options.which_model
@options.jobs
@options.style
def audit(
    paths: tuple[str, ...],
    data: DataSource | None,
    choice: str | None,
    select: tuple[str, ...],
    ignore: tuple[str, ...],
    fail_on: tuple[str, ...],
    style: str,
    **given: Any,
) -> None:
    """Check models and their stated importances, over files or folders. Exits with 1 on errors.

    With --data, it measures each model, compares the stated order with the measured one, and looks for the
    method that gives the stated values. Lists take commas, or the option can be repeated.

    \b
    Example:
      pmmlfi audit model.pmml --data training.csv
      pmmlfi audit models/ --forbid Gender,Age --max-share 0.5 --fail-on warning
      pmmlfi audit model.pmml --data rows.csv --monotone income=down --proxy Gender
    """
    from pmmlfi.auditing.findings import RULES, Finding
    from pmmlfi.auditing.rules import Gate

    gate = Gate.of(fail_on, has_data=data is not None)
    skipped = RULES.keys() - gate.codes_to_run(select, ignore)
    with progress_bar("Auditing") if data else nullcontext() as progress:
        findings, failures = pmmlfi.audit_files(
            paths, data, model=choice, ignore=skipped, progress=progress, **given
        )
    if findings or style != "table":
        write_table(Finding._fields, findings, style)
    elif not failures:
        tell("No findings.")
    finish(failures, found_errors=gate.fails(findings))
