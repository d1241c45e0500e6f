"""Arguments and options that several commands share."""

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


def pairs(texts: tuple[str, ...], option: str) -> dict[str, str]:
    """The values of a repeatable NAME=VALUE option."""
    if malformed := [text for text in texts if "=" not in text]:
        raise click.BadParameter(f"{malformed[0]!r} has no '='.", param_hint=option)
    return dict(text.split("=", 1) for text in texts)
