"""The effects and interactions commands."""

from typing import Any

import click

import pmmlfi
from pmmlfi.tables.source import DataSource

from . import options
from .data import check_output, data_options
from .explain import quantity_options
from .output import progress_bar, tell, write_frame

_fields = click.option(
    "--field", "fields", multiple=True, metavar="NAME", help="Only this field. Repeatable.  [default: all]"
)
_how = options.together(
    options.segment, options.weights, options.seed, options.jobs, options.plot, options.style
)


@click.command()
@options.one_model
@data_options(required=True)
@_fields
@click.option(
    "--grid",
    type=click.IntRange(2),
    default=20,
    metavar="N",
    show_default=True,
    help="Quantiles of a number.",
)
@click.option("--ale", is_flag=True, help="Accumulated local effects, which suit correlated fields.")
@quantity_options
@click.option(
    "--target", metavar="[NAME=]COLUMN", help="The outcomes' column. NAME picks one of several targets."
)
@click.option(
    "--sample", type=click.IntRange(2), metavar="N", help="The most rows to score again.  [default: by cost]"
)
@_how
def effects(**given: Any) -> None:
    """Print how the prediction moves with each field.

    The effect is the mean prediction when all rows are given the value. The last columns describe the rows
    nearest that value.

    \b
    Example:
      pmmlfi effects model.pmml --data rows.csv --plot effects.png
      pmmlfi effects model.pmml --data rows.csv --field income --scale probability
    """
    _run("effects", **given)


@click.command()
@options.one_model
@data_options(required=True)
@_fields
@quantity_options
@click.option("--target", metavar="NAME", help="Which of a model's several targets to use.")
@click.option(
    "--sample", type=click.IntRange(2), metavar="N", help="Measure every pair, on N rows.  [default: by cost]"
)
@_how
def interactions(**given: Any) -> None:
    """Print the pairs of fields that interact, strongest first.

    \b
    Example:
      pmmlfi interactions model.pmml --data rows.csv --plot pairs.png
    """
    _run("interactions", **given)


def _run(
    name: str,
    path: str,
    choice: str | None,
    data: DataSource,
    fields: tuple[str, ...],
    segment: str | None,
    style: str,
    **given: Any,
) -> None:
    check_output(given["plot"], path, data)
    with progress_bar("Measuring") as progress:
        frame = getattr(pmmlfi, name)(
            pmmlfi.read(path, choice),
            data,
            fields or None,
            segment=segment or "/",
            progress=progress,
            **given,
        )
    tell(frame.attrs["description"])
    write_frame(frame, style)
