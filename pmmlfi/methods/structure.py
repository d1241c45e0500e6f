"""The methods that read a model's trees or terms."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pmmlfi.importance.measurement import Measurement
from pmmlfi.importance.study import Study
from pmmlfi.methods.base import Method
from pmmlfi.methods.settings import FLAG, NUMBER, TEXT, setting

if TYPE_CHECKING:
    from pmmlfi.importance.structure.per_tree import PerTree


@dataclass(frozen=True, kw_only=True)
class TreeMethod(Method):
    """A measure of each tree, taken once, and summed for every model around the trees."""

    @abstractmethod
    def per_tree(self, study: Study) -> PerTree: ...

    def measure(self, study: Study) -> Measurement:
        return self.per_tree(study).measurement(study.scope)

    def measure_members(self, study: Study) -> Iterator[tuple[Study, Measurement]]:
        per_tree = self.per_tree(study)
        for scope in study.scope.walk():
            if any(inner.model.path in per_tree.totals for inner in scope.walk()):
                yield study.but(source=scope), per_tree.measurement(scope)


@dataclass(frozen=True, kw_only=True)
class Splits(TreeMethod):
    """How often a field is split on."""

    name = "splits"
    takes_weights = False

    def per_tree(self, study: Study) -> PerTree:
        from pmmlfi.importance.structure.splits import split_counts

        return split_counts(study)


@dataclass(frozen=True, kw_only=True)
class Gain(TreeMethod):
    """The training loss that a field's splits removed."""

    name = "gain"

    criterion: str | None = setting(None, TEXT)
    reg_lambda: float | None = setting(None, NUMBER, recorded_as="lambda")
    average: bool = setting(False, FLAG)

    def per_tree(self, study: Study) -> PerTree:
        from pmmlfi.importance.structure.criteria import GainSettings
        from pmmlfi.importance.structure.per_tree import trees_under
        from pmmlfi.importance.structure.recorded_gain import recorded_gain
        from pmmlfi.importance.structure.splits import shapes_of

        trees = trees_under(study.scope, self.name)
        settings = GainSettings(self.criterion, self.reg_lambda, self.average)
        if study.data is None:
            gains = recorded_gain(trees, shapes_of(study, trees), settings)
        else:
            from pmmlfi.importance.structure.gain import gain

            gains = gain(study, settings)
        return gains if study.is_format_1 else gains.as_the_learner_combines(trees)


@dataclass(frozen=True, kw_only=True)
class Coefficients(Method):
    """The spread of what a field's terms add to the score."""

    name = "coefficients"

    def measure(self, study: Study) -> Measurement:
        from pmmlfi.importance.structure.coefficients import coefficients

        return coefficients(study, features=self.features)
