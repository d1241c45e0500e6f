"""What a user requires of a model. A policy always runs, and one that cannot be checked is an error."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Literal, TypeAlias

from pmmlfi.auditing.findings import declare
from pmmlfi.errors import DataError
from pmmlfi.files import FilePath

Direction: TypeAlias = Literal["up", "down"]
Names: TypeAlias = str | Iterable[str]

DEFAULT_MAX_PROXY = 0.5

UNCHECKED = declare(
    "P003",
    "policy-not-checked",
    "error",
    "A policy cannot be checked, so the model does not pass it.",
    "`--forbid Gender`, and the inputs are `Gender_Male`, or `x1` to `x47` with no `--names`.",
)


class Policy:
    """The arguments of `pmmlfi.audit` that have these names, once they are checked."""

    def __init__(
        self,
        forbid: Names = (),
        allow: Names = (),
        max_share: float | None = None,
        monotone: Mapping[str, Direction] | None = None,
        proxy: Names = (),
        max_proxy: float = DEFAULT_MAX_PROXY,
        names: FilePath | Sequence[str] | None = None,
    ) -> None:
        self.forbid, self.allow = entries("forbid", forbid), entries("allow", allow)
        self.max_share, self.monotone = max_share, monotone or {}
        self.proxy, self.max_proxy = split_at_commas(entries("proxy", proxy)), max_proxy
        for name, limit in (("max_share", 1 if max_share is None else max_share), ("max_proxy", max_proxy)):
            if not (isinstance(limit, Real) and 0 <= limit <= 1):
                raise DataError(f"`{name}=` must be a number from 0 to 1, not {limit!r}.")
        if max_proxy != DEFAULT_MAX_PROXY and not self.proxy:
            raise DataError("`max_proxy=` goes with `proxy=`.")
        if self.allow and not self.forbid:
            raise DataError("`allow=` goes with `forbid=`.")
        if not isinstance(self.monotone, Mapping):
            raise DataError(f"`monotone=` must be a dict such as {{'income': 'down'}}, not {monotone!r}.")
        for name, direction in self.monotone.items():
            if direction not in ("up", "down"):
                raise DataError(f"`monotone=` takes 'up' or 'down' for {name!r}, not {direction!r}.")
        self.names: list[str] = []
        if names is not None and self.forbid:
            from pmmlfi.tables.names import read_names

            self.names = [each.name for each in read_names(names)]


def entries(option: str, given: Names) -> list[str]:
    """One text or several. An empty one is refused: it is mostly a script's variable that was never set."""
    if not isinstance(given, Iterable):
        raise DataError(f"`{option}=` must be a name or a list of names, not {type(given).__name__}.")
    found = [given] if isinstance(given, str) else list(given)
    for each in found:
        if not (isinstance(each, str) and each.strip(", ")):
            raise DataError(f"`{option}=` must hold names, and {each!r} is none.")
    return found


def split_at_commas(texts: Iterable[str], known: Iterable[str] = ()) -> list[str]:
    """Each text is a list of names, unless it is itself a known name, as `max(a, b)` can be."""
    whole = set(known)
    parts = (
        part for text in texts for part in ([text] if text in whole else map(str.strip, text.split(",")))
    )
    return list(dict.fromkeys(filter(None, parts)))
