"""Python's own settings while a model is compiled."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from pmmlfi.errors import UnsupportedError

# Python's frames take no C stack, so this is safe where a recursion stays in Python.
_FRAMES = 50_000


@contextmanager
def room_to_compile(name: str) -> Iterator[None]:
    """Deep trees need deep recursion. Large ones make millions of objects, none of them garbage."""
    limit, was_collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(limit, _FRAMES))
    gc.disable()
    try:
        yield
    except RecursionError:
        raise UnsupportedError(
            f"{name}: its fields are derived from each other too many levels deep."
        ) from None
    finally:
        if limit < _FRAMES:  # else another thread is compiling, and will put it back
            sys.setrecursionlimit(limit)
        if was_collecting:
            gc.enable()
