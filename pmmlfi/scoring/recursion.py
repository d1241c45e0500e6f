"""Room for the recursive readers. XML's depth limit keeps them finite."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from pmmlfi.errors import UnsupportedError

# Python's own frames take no C stack, so this is safe where a recursion stays in Python.
_FRAMES = 50_000


@contextmanager
def deep_recursion(name: str) -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _FRAMES))
    try:
        yield
    except RecursionError:
        raise UnsupportedError(
            f"{name}: its fields are derived from each other too many levels deep."
        ) from None
    finally:
        sys.setrecursionlimit(limit)
