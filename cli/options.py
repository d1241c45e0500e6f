"""Arguments and options that several commands share."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click

from pmmlfi.importance.losses.names import METRICS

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


def completing(names: Callable[[], Iterable[str]]) -> Callable[..., list[str]]:
    """Shell completion from a list that is only loaded when it is asked for."""
    return lambda _, __, start: [name for name in names() if name.startswith(start)]


def _method_names() -> Iterable[str]:
    from pmmlfi.methods.registry import METHODS

    return METHODS


def _target_or_none(context: click.Context, _: click.Parameter, column: str | None) -> str | bool | None:
    if not context.meta.get("no_target"):
        return column
    if column is not None:
        raise click.UsageError("Give either --target or --no-target.")
    return False


def parse_groups(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, list[str]] | str:
    import csv

    if texts == ("auto",):
        return "auto"
    listed = pairs(texts, "--group").items()
    return {name: next(csv.reader([fields], skipinitialspace=True), []) for name, fields in listed}


def method_option(*, multiple: bool = False) -> Callable[[Command], Command]:
    return click.option(
        "--method",
        metavar="NAME",
        multiple=multiple,
        shell_complete=completing(_method_names),
        help="permutation (the default), conditional, shap, gain, splits, coefficients, correlation, weight, "
        "perturbation or hybrid." + (" Repeat it, also with stated, to compare them." if multiple else ""),
    )


def metric_option(*, multiple: bool = False) -> Callable[[Command], Command]:
    return click.option(
        "--metric",
        metavar="NAME",
        multiple=multiple,
        shell_complete=completing(lambda: METRICS),
        help=f"permutation: {', '.join(METRICS)}.{' Repeatable.' if multiple else ''}  "
        "[default: a calibrated loss]",
    )


method = method_option()
target = together(
    click.option(
        "--target",
        metavar="[NAME=]COLUMN",
        callback=_target_or_none,
        help="The target's column. NAME picks one of several targets.  [default: the model's target]",
    ),
    click.option(
        "--no-target",
        is_flag=True,
        is_eager=True,
        expose_value=False,
        callback=lambda context, _, value: context.meta.update(no_target=value),
        help="Measure the change in the model's own predictions.",
    ),
)
output_field = click.option("--output", metavar="FIELD", help="Use this output field as the prediction.")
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
# All of a method's settings but --metric, which `rank` lets users repeat.
settings = together(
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
        callback=parse_groups,
        help="permutation, shap: take these fields together. Repeatable. `auto` groups related fields.",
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
measuring = together(target, weights, output_field, metric_option(), settings)
network = click.option(
    "--network", type=FILE, metavar="FILE.keras", help="Rank this Keras network, matched by names."
)
provenance = click.option(
    "--provenance", type=FILE, metavar="FILE", help="Write all settings, the fit and the notes, as JSON."
)


def file_and_field(
    file: str | None, output: str | None, *, in_place: bool = False
) -> tuple[str | None, str | None]:
    """On a command that writes a file, --output names that file unless -o or --in-place does."""
    return (file, output) if file is not None or in_place else (output, None)


def pairs(texts: tuple[str, ...], option: str) -> dict[str, str]:
    """The values of a repeatable NAME=VALUE option."""
    if malformed := [text for text in texts if "=" not in text]:
        raise click.BadParameter(f"{malformed[0]!r} has no '='.", param_hint=option)
    return dict(text.split("=", 1) for text in texts)
