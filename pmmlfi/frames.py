"""The public functions that give only the table of another's result, such as `rank` for `measure`."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, ParamSpec, Protocol

if TYPE_CHECKING:
    import pandas as pd

P = ParamSpec("P")


class HasFrame(Protocol):
    def frame(self) -> pd.DataFrame: ...


def giving_a_frame(function: Callable[P, HasFrame], name: str, summary: str) -> Callable[P, pd.DataFrame]:
    """The same arguments, for editors and mypy too. Bind it to `name`, so that it can be pickled."""

    @wraps(function, assigned=("__module__",))
    def framed(*args: P.args, **kwargs: P.kwargs) -> pd.DataFrame:
        return function(*args, **kwargs).frame()

    framed.__name__ = framed.__qualname__ = name
    framed.__doc__ = f"`{function.__name__}(...).frame()`: {summary}"
    return framed
