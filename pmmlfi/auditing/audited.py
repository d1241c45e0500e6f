"""One model under audit: what it states, read leniently, since faults in it are what is looked for."""

from collections.abc import Sequence
from functools import cached_property

from pmmlfi.auditing.evidence import Evidence
from pmmlfi.document import stated
from pmmlfi.document.provenance import Provenance
from pmmlfi.document.stated import Statement
from pmmlfi.lineage.dependence import Dependence
from pmmlfi.lineage.features import Features, split_equally
from pmmlfi.lineage.scope import Scope


class AuditedModel:
    """The top-level model of a file, or a member of it."""

    def __init__(self, scope: Scope, evidence: Evidence) -> None:
        self.scope, self.model, self.evidence = scope, scope.model, evidence
        self.is_top = scope.parent is None
        # Advice is given once, for the model whose importances stand for the file, not for each member.
        self.is_leading = scope is evidence.leading
        self.features = Features(scope)
        schema = self.model.stated_in
        self.not_numbers: list[Statement] = []
        self.fields = dict(self._numbers(stated.field_statements(schema)))
        row_statements = stated.feature_statements(schema)
        self.rows = self._numbers(row_statements)
        self.has_all_rows = len(self.rows) == len(row_statements)
        self.statistics = stated.statistic_statements(schema)
        self._numbers([*self.statistics, *stated.measure_statements(schema)])

    @property
    def dependence(self) -> Dependence:
        return self.evidence.dependence.at(self.scope)

    @cached_property
    def provenance(self) -> Provenance | None:
        return None if self.not_numbers else self.model.provenance

    @property
    def values(self) -> list[tuple[str, float]]:
        """The most detailed that it states: the rows of its table, or else those of its fields."""
        return self.rows or list(self.fields.items())

    @cached_property
    def row_sums(self) -> dict[str, float]:
        """Of the rows under each name. Zeros are left out."""
        return split_equally(self.rows, lambda name: [name])

    @cached_property
    def shares(self) -> dict[str, float]:
        """Of the inputs only."""
        return dict(stated.named_shares((name, self.fields.get(name, 0.0)) for name in self.model.inputs))

    def _numbers(self, statements: Sequence[Statement]) -> list[tuple[str, float]]:
        """The name and value of each that is a finite number. The others are added to `not_numbers`."""
        numbers = []
        for each in statements:
            if (value := each.value) is None:
                self.not_numbers.append(each)
            else:
                numbers.append((each.name, value))
        return numbers
