"""Arguments and options that several commands share."""

import csv
import os
from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(readable=False)  # the library explains a bad path, in the same words for Python users


def together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


which_model = click.option(
    "--model", "choice", metavar="N|NAME", help="Which top-level model, where a file has several."
)
one_model = together(click.argument("path", metavar="MODEL", type=FILE), which_model)
many_models = click.argument("paths", metavar="MODEL...", nargs=-1, required=True, type=FILE)
style = click.option(
    "--format",
    "style",
    type=click.Choice(["table", "csv", "json"], case_sensitive=False),
    default="table",
    help="CSV and JSON keep full precision.",
)
segment = click.option(
    "--segment", metavar="PATH", help="A member, by position: /3, or /1/3 inside the first."
)
features = click.option(
    "--features", is_flag=True, help="Per feature (categories, derived fields) instead of per field."
)
plot = click.option("--plot", type=FILE, metavar="FILE", help="Also draw the result, as .png or .svg.")
jobs = click.option("--jobs", type=click.IntRange(-1), metavar="N", help="Cores to use.  [default: all]")
data = click.option("--data", type=FILE, metavar="CSV", help="Rows: CSV, .xlsx or Parquet, gzipped or not.")
required_data = click.option(
    "--data", type=FILE, metavar="CSV", required=True, help="Rows: CSV, .xlsx or Parquet, gzipped or not."
)
method = click.option(
    "--method",
    metavar="M",
    help="permutation (the default), splits, gain, coefficients, shap, correlation, "
    "weight, perturbation or hybrid.",
)
target = click.option(
    "--target", metavar="COLUMN", help="The target's column.  [default: the model's target]"
)
weights = click.option("--weights", metavar="COLUMN", help="A column of row weights.")
seed = click.option(
    "--seed",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="For shuffles and samples.",
    show_default=True,
)
explaining = together(
    click.option(
        "--background", type=FILE, metavar="CSV", help="shap: the rows to compare with.  [default: the data]"
    ),
    click.option(
        "--samples", type=click.IntRange(4), metavar="N", help="shap: samples per row, where it is not exact."
    ),
)
measuring = together(
    target,
    weights,
    click.option(
        "--metric",
        metavar="NAME",
        help="permutation: log_loss, squared_error, absolute_error, accuracy or roc_auc.",
    ),
    click.option(
        "--repeats",
        type=click.IntRange(1),
        metavar="N",
        help="Shuffles of each field.  [default: 5; the paper's rankers 1]",
    ),
    click.option(
        "--group",
        "groups",
        multiple=True,
        metavar="NAME=A,B",
        callback=lambda _, __, texts: {
            name: next(csv.reader([each], skipinitialspace=True))
            for name, each in pairs(texts, "--group").items()
        },
        help="permutation: shuffle these fields together. Repeatable.",
    ),
    click.option(
        "--criterion",
        metavar="NAME",
        help="gain: gini, entropy, squared_error, newton or cover.  [default: the learner's]",
    ),
    click.option(
        "--lambda",
        "reg_lambda",
        type=click.FloatRange(0),
        metavar="X",
        help="gain: the L2 penalty.  [default: found from the leaves]",
    ),
    click.option("--average", is_flag=True, help="gain: per split, instead of in total."),
    explaining,
    seed,
    jobs,
)
network = together(
    click.option(
        "--network", type=FILE, metavar="FILE.keras", help="Rank this Keras network, matched by names."
    ),
    click.option(
        "--names",
        type=FILE,
        metavar="FILE",
        help="Names for a bare array or a network's columns, one a line.",
    ),
)


def check_not_an_input(output: str, *inputs: str | None) -> None:
    for path in filter(None, inputs):
        if os.path.realpath(path) == os.path.realpath(output):
            raise click.UsageError(f"{output} is one of the inputs, and would be overwritten.")


def pairs(texts: tuple[str, ...], option: str) -> dict[str, str]:
    """The values of a repeatable NAME=VALUE option."""
    if malformed := [text for text in texts if "=" not in text]:
        raise click.BadParameter(f"{malformed[0]!r} has no '='.", param_hint=option)
    return dict(text.split("=", 1) for text in texts)
