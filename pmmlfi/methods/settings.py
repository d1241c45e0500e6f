"""The kinds of setting that a method can have: what Python may give, and how a provenance spells it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import Field, dataclass, field
from numbers import Real
from typing import Any, TypeVar

from pmmlfi.errors import is_whole

Value = TypeVar("Value")


@dataclass(frozen=True)
class Kind:
    description: str
    accepts: Callable[[Any], bool]
    parse: Callable[[str], Any] | None = None  # None if a record cannot hold it
    spell: Callable[[Any], object] = lambda value: value


def _spell_groups(groups: Any) -> str:
    if isinstance(groups, str):
        return json.dumps(groups)
    return json.dumps(
        {name: [each] if isinstance(each, str) else list(each) for name, each in groups.items()}
    )


def _are_groups(value: object) -> bool:
    if isinstance(value, Mapping):
        return all(isinstance(name, str) and hasattr(each, "__iter__") for name, each in value.items())
    return isinstance(value, str) and value == "auto"


COUNT = Kind("a whole number of 1 or more", lambda value: is_whole(value, 1), int)
SEED = Kind("a whole number of 0 or more", lambda value: is_whole(value, 0), int)
NUMBER = Kind("a number of 0 or more", lambda value: isinstance(value, Real) and float(value) >= 0, float)
FLAG = Kind(
    "True or False", lambda value: isinstance(value, bool), "true".__eq__, lambda value: value or None
)
TEXT = Kind("a name", lambda value: isinstance(value, str), str)
METRIC = Kind("a name or a function", lambda value: isinstance(value, str) or callable(value), str)
GROUPS = Kind("a dict of lists of fields, or 'auto'", _are_groups, json.loads, _spell_groups)
ROWS = Kind("a table", lambda _: True)


def setting(default: Value, kind: Kind, recorded_as: str | None = None) -> Value:
    """Declares a field of a method. A provenance has it under its own name, or `recorded_as`."""
    return field(default=default, metadata={"kind": kind, "recorded_as": recorded_as})


def kind_of(declared: Field[Any]) -> Kind:
    kind: Kind = declared.metadata["kind"]
    return kind


def recorded_name(declared: Field[Any]) -> str:
    return str(declared.metadata["recorded_as"] or declared.name)
