"""The columns of a table of contributions, and what each of them sums."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class ColumnLayout:
    """Columns are numbered in the order of `members`, and the base comes after the last."""

    members: Mapping[str, Sequence[str]]  # of each column: one field or feature, or those of a group
    by_feature: bool
    fields_of: Mapping[str, Sequence[str]]  # of each feature
    fixed_fields: Collection[str]  # offsets and exposures, whose part belongs to the base

    @property
    def names(self) -> list[str]:
        return list(self.members)

    def is_group(self, name: str) -> bool:
        return self.members[name] != [name]

    def columns_of(self, feature: str) -> list[int]:
        """Those that share its contribution equally."""
        fields = self.fields_of[feature]
        if self.by_feature and not (fields and all(each in self.fixed_fields for each in fields)):
            return [self.column_of[feature]] if feature in self.column_of else []
        return [self.column_of[each] for each in fields]

    @cached_property
    def column_of(self) -> dict[str, int]:
        """For each member, and each fixed field."""
        own = {member: at for at, members in enumerate(self.members.values()) for member in members}
        return own | dict.fromkeys(self.fixed_fields, len(self.members))
