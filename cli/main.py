"""The command group, and the one place where errors become exit codes.

Only the file of the command that runs is loaded, and that imports the library inside its functions.
"""

import atexit
import gc
import signal
import threading
import warnings
from collections.abc import Iterator, Mapping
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

# The file in this folder that defines each command.
_FILES = {
    "annotate": "annotate",
    "audit": "audit",
    "diff": "diff",
    "effects": "effects",
    "explain": "explain",
    "export": "export",
    "interactions": "effects",
    "lineage": "reading",
    "query": "reading",
    "rank": "rank",
    "report": "report",
    "score": "score",
    "show": "reading",
    "validate": "reading",
}


class _LazyCommands(Mapping[str, click.Command]):
    def __getitem__(self, name: str) -> click.Command:
        command: click.Command = getattr(import_module(f".{_FILES[name]}", __package__), name)
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(_FILES)

    def __len__(self) -> int:
        return len(_FILES)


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
    commands=_LazyCommands(),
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
