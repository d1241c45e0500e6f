"""What pmmlfi raises and warns. Each message names the file, the place and the cause.

A message names an option as Python spells it, in backticks: `target=`. The commands print its flag instead.
"""

import math
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from typing import NamedTuple

# Control codes other than a tab, line separators, the marks that reorder text, and undecodable bytes.
_UNPRINTABLE = r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"


class PmmlfiError(ValueError):
    """The base of every error that bad input causes."""


class InvalidMarkupError(PmmlfiError):
    """The file is not XML, not PMML, or contradicts itself."""


class UnsupportedError(PmmlfiError):
    """The input may be valid, but pmmlfi cannot compute what was asked of it."""


class DataError(PmmlfiError):
    """A table, a name or an argument does not fit the model."""


class Note(UserWarning):
    """Something the user should know about a result. The command prints it on stderr."""


class _Listeners(NamedTuple):
    lists: tuple[list[str], ...] = ()
    holds_back: bool = False


# Per thread. `warnings.catch_warnings` would mix up the notes of all threads.
_listeners: ContextVar[_Listeners | None] = ContextVar("listeners", default=None)


def note(message: str) -> None:
    listeners = _listeners.get() or _Listeners()
    for notes in listeners.lists:
        notes.append(message)
    if not listeners.holds_back:
        warnings.warn(message, Note, stacklevel=3)


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    """Hold back the notes of a block, and list them."""
    notes: list[str] = []
    with _listening(_Listeners((notes,), holds_back=True)):
        yield notes


@contextmanager
def recorded_notes(notes: list[str]) -> Iterator[None]:
    """Add the notes of a block to a list. They are given as usual too."""
    outer = _listeners.get() or _Listeners()
    with _listening(outer._replace(lists=(*outer.lists, notes))):
        yield


@contextmanager
def _listening(listeners: _Listeners) -> Iterator[None]:
    token = _listeners.set(listeners)
    try:
        yield
    finally:
        _listeners.reset(token)


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the near matches of `name`, to end a message; empty if there are none."""
    from difflib import get_close_matches

    spelling = {candidate.casefold(): candidate for candidate in known}
    matches = [repr(spelling[match]) for match in get_close_matches(name.casefold()[:200], spelling)]
    return f" Did you mean {' or '.join(matches)}?" if matches else ""


def listing(names: Iterable[object], most: int = 8) -> str:
    """Names for a message, cut short where there are many."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def printable(text: str) -> str:
    """A name in a file must not be able to break a line or steer the terminal."""
    return text if text.isprintable() else re.sub(_UNPRINTABLE, lambda match: repr(match[0])[1:-1], text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def is_whole(value: object, least: int, most: float = math.inf) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= most


def check_whole(name: str, value: object, least: int, most: float = math.inf) -> None:
    if not is_whole(value, least, most):
        limits = f"from {least} to {most:,}" if most < math.inf else f"of {least} or more"
        raise DataError(f"{name} must be a whole number {limits}, not {value!r}.")
