"""What pmmlfi raises and warns. Each message names the file, the place and the cause.

A message names an option as Python spells it, in backticks: `target=`. The commands print its flag instead.
"""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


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


_collected: ContextVar[list[str] | None] = ContextVar("notes", default=None)


def note(message: str) -> None:
    if (notes := _collected.get()) is None:
        warnings.warn(message, Note, stacklevel=3)
    else:
        notes.append(message)


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    """Hold back this thread's notes. `warnings.catch_warnings` would mix up those of all threads."""
    notes: list[str] = []
    token = _collected.set(notes)
    try:
        yield notes
    finally:
        _collected.reset(token)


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
