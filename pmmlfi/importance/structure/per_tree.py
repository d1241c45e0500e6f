"""Measures that are taken tree by tree, and summed for any model around the trees."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from pmmlfi.document.provenance import Measure
from pmmlfi.errors import UnsupportedError
from pmmlfi.importance.measurement import Measurement
from pmmlfi.lineage.features import Features
from pmmlfi.lineage.scope import Field, Scope


@dataclass(frozen=True)
class PerTree:
    """A measure of each tree's features, from which that of any model around the trees is summed."""

    totals: Mapping[str, Mapping[str, float]]  # by segment path, then by feature
    settings: Mapping[str, object]
    # What to divide each total by, for an average.
    counts: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    def measurement(self, scope: Scope) -> Measurement:
        totals: Counter[str] = Counter()
        counts: Counter[str] = Counter()
        for member in scope.walk():
            totals.update(self.totals.get(member.model.path, {}))
            counts.update(self.counts.get(member.model.path, {}))
        features = Features(scope)
        measures = [Measure(name, total / (counts[name] or 1)) for name, total in totals.items()]
        fields_of = {name: features.inputs(name) or [] for name in totals}
        return Measurement(measures, "feature", fields_of, self.settings)


def trees_under(scope: Scope, method: str) -> list[Scope]:
    """Refuses a model that also reads its fields elsewhere, since the trees alone would misrank them."""
    trees = [each for each in scope.walk() if each.model.kind == "TreeModel"]
    if not trees:
        raise UnsupportedError(f"{scope.model.label}: has no trees, which {method} needs. Try permutation.")
    for other in scope.walk():
        is_constant = (
            other.model.kind == "RegressionModel" and other.model.element.find("RegressionTable/*") is None
        )
        if not (
            other.members
            or other.model.kind == "TreeModel"
            or is_constant
            or all(map(_is_output, other.input_fields()))
        ):
            raise UnsupportedError(
                f"{scope.model.label}: the {other.model.kind} at {other.model.path} reads fields too, and "
                f"{method} measures only trees. Try permutation, or one member with --segment."
            )
    return trees


def _is_output(field: Field) -> bool:
    parts = [] if field.kind == "output" else field.scope.parts(field)
    return field.kind == "output" or (bool(parts) and all(map(_is_output, parts)))
