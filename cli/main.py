"""The command group, and the one place where errors become exit codes.

Only the file of the command that runs is loaded, and that imports the library inside its functions.
"""

import atexit
import gc
import signal
import threading
import warnings
from collections import UserDict
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

import pmmlfi
from pmmlfi.errors import Note, PmmlfiError

from .output import BAD_INPUT, tell

# As a shell reports a command that a signal ended.
INTERRUPTED = 128 + signal.SIGINT
TERMINATED = 128 + signal.SIGTERM

_IN_OWN_FILES = ("annotate", "audit", "diff", "effects", "explain", "export", "rank", "report", "score")
_IN_SHARED_FILES = dict.fromkeys(("lineage", "query", "show", "validate"), "reading")
_IN_SHARED_FILES["interactions"] = "effects"


class _LazyCommands(UserDict[str, Any]):
    """Holds the name of each command's file in this folder, and gives the command."""

    def __getitem__(self, name: str) -> Any:
        return getattr(import_module(f".{self.data[name]}", __package__), name)


class _Terminated(KeyboardInterrupt):
    """SIGTERM. It unwinds as Ctrl-C does, so workers are stopped and half-written files removed."""


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    def unwind(*_: object) -> None:
        raise _Terminated

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        # Importing makes millions of objects that all stay, and each collection would visit them again.
        gc.set_threshold(1_000_000)
        atexit.register(gc.freeze)
        with warnings.catch_warnings(), _unwinding_on_sigterm():
            warnings.simplefilter("ignore")
            warnings.simplefilter("default", Note)
            warnings.showwarning = lambda message, *_, **__: tell(str(message))
            try:
                return super().invoke(ctx)
            except PmmlfiError as error:
                tell(f"Error: {error}")
            except MemoryError:
                tell("Error: out of memory. No file was changed.")
            except _Terminated:
                raise click.exceptions.Exit(TERMINATED) from None
            except KeyboardInterrupt:
                raise click.exceptions.Exit(INTERRUPTED) from None
            raise click.exceptions.Exit(BAD_INPUT)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Each summary whole, on its own line. click would cut it off at the terminal's width."""
        width = max(map(len, self.commands))
        with formatter.section("Commands"):
            for name in self.list_commands(ctx):
                formatter.write(f"  {name:{width}}  {self.commands[name].get_short_help_str(limit=1000)}\n")


@click.group(
    cls=_Group,
    commands=_LazyCommands({name: name for name in _IN_OWN_FILES} | _IN_SHARED_FILES),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(pmmlfi.__version__, prog_name="pmmlfi")
def main() -> None:
    """Annotate, audit and query the feature importances of PMML files.

    \b
    Example:
      pmmlfi annotate model.pmml --data rows.csv -o annotated.pmml
      pmmlfi show annotated.pmml
    """
