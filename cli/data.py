"""The options that say which rows to read, and how."""

import functools
import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import click

from pmmlfi.files import STANDARD_STREAM
from pmmlfi.tables.source import DataSource

from .options import FILE, together

Command = Callable[..., Any]

_HOW_TO_READ = ("encoding", "sheet", "names", "max_rows")

id_option = click.option("--id", "id_column", metavar="COLUMN", help="Copy this column to the output.")
output_option = click.option(
    "-o", "--output", type=FILE, metavar="FILE", help="Write the rows to a .csv, .parquet or .json file."
)


def data_options(*, required: bool = False, keep: Collection[str] = ()) -> Callable[[Command], Command]:
    """Add --data and its options. The command gets them as one argument, `data: DataSource | None`.

    It also gets those that `keep` names, such as "names", because it has a use for them without --data.
    """
    with_options = together(
        click.option(
            "--data",
            type=FILE,
            metavar="TABLE",
            required=required,
            help="Rows: CSV, Parquet, .xlsx, JSON or Feather, a folder of parts, or - for stdin.",
        ),
        click.option("--encoding", metavar="NAME", help="Of text that is not UTF-8, UTF-16 or Windows-1252."),
        click.option("--sheet", metavar="NAME", help="Of a workbook in which several sheets would fit."),
        click.option(
            "--names",
            type=FILE,
            metavar="FILE",
            help="Column names in order, one a line: for fields x1 to xN, an array or a network.",
        ),
        click.option(
            "--max-rows", type=click.IntRange(1), metavar="N", help="Use a seeded sample of N rows."
        ),
    )

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_source(*, data: str | None, **given: Any) -> Any:
            _check_one_stdin(click.get_current_context())
            how = {name: given[name] if name in keep else given.pop(name) for name in _HOW_TO_READ}
            if data is not None:
                return command(data=DataSource(data, **how, seed=given.get("seed") or 0), **given)
            for name, value in how.items():
                if value is not None and name not in keep:
                    raise click.UsageError(f"--{name.replace('_', '-')} goes with --data.")
            return command(data=None, **given)

        return with_options(with_source)

    return decorate


def second_table(path: str | None) -> DataSource | None:
    """Another table of the running command, such as --background, read as --data is but for --max-rows."""
    given = click.get_current_context().params
    return None if path is None else DataSource(path, given["encoding"], given["sheet"], given["names"])


def check_output(output: str | None, *inputs: str | DataSource | None) -> None:
    """Refuse an output file that is one of the inputs, or would become a part of one."""
    if output is None or output == STANDARD_STREAM:
        return
    target = Path(os.path.realpath(output))
    sources = [each for each in inputs if isinstance(each, DataSource)]
    for path in [*inputs, *(each.data for each in sources), *(each.names for each in sources)]:
        if isinstance(path, str) and path != STANDARD_STREAM:
            if target == Path(os.path.realpath(path)):
                raise click.UsageError(f"{output} is one of the inputs, and would be overwritten.")
            if Path(os.path.realpath(path)) in target.parents:
                raise click.UsageError(f"{output} is inside {path}, and would become one of its parts.")


def _check_one_stdin(context: click.Context) -> None:
    inputs = (each for each in context.command.params if isinstance(each.type, click.Path))
    values = [context.params.get(str(each.name)) for each in inputs if "-o" not in each.opts]
    paths = [path for value in values for path in (value if isinstance(value, tuple) else [value])]
    if paths.count(STANDARD_STREAM) > 1:
        raise click.UsageError("Only one input can be read from stdin.")
