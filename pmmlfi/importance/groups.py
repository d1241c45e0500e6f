"""Inputs that the user wants measured or explained as one."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, TypeAlias

from pmmlfi.errors import DataError, UnsupportedError, suggest

if TYPE_CHECKING:
    from pmmlfi.importance.sample import Sample

# The members of each group, by its name.
Groups: TypeAlias = Mapping[str, Sequence[str]]
GroupChoice: TypeAlias = Groups | Literal["auto"] | None


def chosen_groups(choice: GroupChoice, sample: Sample, *, features: bool = False) -> Groups:
    """With `auto`, the fields that are related in the sample."""
    if not isinstance(choice, str):
        return choice or {}
    if features:
        raise UnsupportedError("`groups='auto'` groups fields, so it does not go with `features=True`.")
    from pmmlfi.importance.related.fields import related_groups

    return related_groups(sample)


def grouped_inputs(label: str, inputs: Collection[str], groups: Groups) -> dict[str, list[str]]:
    """Each input by itself, but for those that the user's groups put together."""
    found = {name: [name] for name in inputs}
    for name, members in groups.items():
        members = list(dict.fromkeys([members] if isinstance(members, str) else members))
        for member in members:
            if member not in inputs:
                hint = suggest(member, inputs)
                raise DataError(f"{label}: {member!r}, in the group {name!r}, is not an input.{hint}")
            if found.pop(member, None) != [member]:
                raise DataError(f"{label}: {member!r}, in the group {name!r}, is in two groups.")
        if name in found or not members:
            raise DataError(f"{label}: the group {name!r} is empty, or has the name of another input.")
        found[name] = members
    return found
