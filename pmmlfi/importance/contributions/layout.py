"""The columns of a table of contributions, and what each of them sums."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from scipy import sparse

from pmmlfi.importance.rollup import rollup, themselves

# Stands for the base among the columns' names. XML cannot spell it.
_BASE = "\0"


@dataclass(frozen=True)
class ColumnLayout:
    members: Mapping[str, Sequence[str]]  # of each column: one field or feature, or those of a group
    by_feature: bool
    fields_of: Mapping[str, Sequence[str]]  # of each feature
    fixed_fields: Collection[str]  # offsets and exposures, whose part belongs to the base

    @property
    def names(self) -> list[str]:
        return list(self.members)

    def is_group(self, name: str) -> bool:
        return self.members[name] != [name]

    def of_fields(self, fields: Sequence[str]) -> sparse.csr_array:
        """[columns and then the base, fields]: where each field's contribution goes."""
        return self._shares(themselves(fields))

    def of_features(self) -> sparse.csr_array:
        """[columns and then the base, features]. A feature is split equally among its fields."""
        if not self.by_feature:
            return self._shares(self.fields_of)
        fixed = set(self.fixed_fields)
        return self._shares(
            {name: [_BASE if own and fixed.issuperset(own) else name] for name, own in self.fields_of.items()}
        )

    def _shares(self, parts: Mapping[str, Sequence[str]]) -> sparse.csr_array:
        column_of = {member: name for name, members in self.members.items() for member in members}
        column_of |= dict.fromkeys([*self.fixed_fields, _BASE], _BASE)
        columns = {name: [column_of[each] for each in own] for name, own in parts.items()}
        return rollup(list(parts), columns, [*self.members, _BASE])
