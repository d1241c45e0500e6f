"""What the rows show of a model. Each thing is measured once, when it is first asked for."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from pmmlfi.document.provenance import Fit, Provenance
from pmmlfi.document.stated import named_shares
from pmmlfi.errors import DataError, InvalidMarkupError, UnsupportedError, collected_notes
from pmmlfi.importance.study import Study
from pmmlfi.lineage.dependence import Dependence
from pmmlfi.lineage.features import split_equally
from pmmlfi.lineage.scope import Scope

# An audit without data does not wait for the methods to load.
if TYPE_CHECKING:
    from pmmlfi.importance.ranking import Ranking
    from pmmlfi.methods.base import Method

# An audit's progress has two halves: measuring the model, and looking for the stated values.
MEASURING, VERIFYING, STEPS = 0, 1, 2


class _Measured(NamedTuple):
    ranking: Ranking | None
    obstacle: str = ""


class Evidence:
    """A model with its rows, if there are any. An audit and a report share one.

    Args:
        study: The model and the rows. Columns that it does not name are those of the file's provenance.
        method: How the model is measured, to compare with what it states. By default, by permutation.
    """

    def __init__(self, study: Study, method: Method | None = None) -> None:
        self.leading = _leading(study.scope)
        self._as_given = study
        self.study = self._with_recorded_columns(study) if study.data is not None else study
        self._method = method
        self.dependence = study.scope.shared(Dependence)

    @cached_property
    def method(self) -> Method:
        from pmmlfi.methods.permutation import Permutation

        return self._method or Permutation()

    @cached_property
    def record(self) -> Provenance | None:
        """How the leading model's importances were measured, if the file says."""
        with suppress(InvalidMarkupError), collected_notes():  # the rules read it too, and say what is amiss
            return self.leading.model.provenance if self.leading else None
        return None

    @property
    def has_data(self) -> bool:
        return self.study.data is not None

    @property
    def measured(self) -> Ranking | None:
        """The whole model's ranking. Where its target cannot be read, that of its own predictions."""
        return self._measured.ranking

    @property
    def obstacle(self) -> str:
        """Why the model could not be measured against its target. Empty if it could, or has none."""
        return self._measured.obstacle

    @property
    def fit(self) -> Fit | None:
        return self.measured.fit if self.measured else None

    @cached_property
    def shares(self) -> dict[str, float]:
        """Each source field's measured share. Empty where there is none, or they would be noise."""
        if self.measured is None or (self.fit and not self.fit.has_skill):
            return {}
        values = [(each.name, max(each.value, 0)) for each in self.measured.by_field()]
        return dict(named_shares(split_equally(values, self.study.scope.source_names).items()))

    @cached_property
    def by_feature(self) -> Ranking | None:
        """The whole model's ranking of its features, where the method can give one."""
        return ranked_quietly(replace(self.method, features=True), self.measurable)

    @cached_property
    def leading_is_whole(self) -> bool:
        """Whether the leading model is all that reads the data, as the trees in a boosted chain are."""
        if self.leading is None:
            return False
        inside = set(self.leading.walk())
        others = (each for each in self.study.scope.walk() if each not in inside and not each.members)
        return not any(field.kind == "source" for each in others for field in self.dependence.at(each).fields)

    def read_data(self) -> None:
        """Data that does not fit the model is bad input, whatever the file states."""
        with suppress(UnsupportedError):
            _ = self.study.dataset
            if self._as_given.output:
                _ = self.study.prediction
            if self._as_given.target:
                _ = self.study.sample

    @cached_property
    def _target_obstacle(self) -> str:
        try:
            _ = self.study.sample
        except (DataError, UnsupportedError) as error:
            return str(error)
        return ""

    @cached_property
    def measurable(self) -> Study:
        """The study, or that of the model's own predictions where its target cannot be read."""
        if not self._target_obstacle:
            return self.study
        return replace(self.study, target=False, weights=self._as_given.weights, origin=self.study)

    @cached_property
    def _measured(self) -> _Measured:
        if not self.has_data:
            return _Measured(None)
        try:
            study = self.measurable.but(pace=self.study.pace.part(MEASURING, STEPS))
            return _Measured(self.method.rank(study), self._target_obstacle)
        except (DataError, UnsupportedError) as error:
            return _Measured(None, str(error))

    def _with_recorded_columns(self, study: Study) -> Study:
        """So that whoever audits an annotated file need not name its target again."""
        settings = self.record.settings if self.record else {}
        recorded = {
            name: settings[name]
            for name in ("target", "weights", "output")
            if name in settings and getattr(study, name) is None
        }
        return replace(study, **recorded)  # type: ignore[arg-type]


def ranked_quietly(method: Method, study: Study) -> Ranking | None:
    """With no notes and no progress. None where the method does not apply."""
    with suppress(DataError, UnsupportedError), collected_notes():
        return method.rank(study.but(pace=study.pace.silent()))
    return None


def _leading(scope: Scope) -> Scope | None:
    """The model whose importances stand for the file: the top one, or else the only member with any."""
    if scope.model.states_importances:
        return scope
    stating = [each for each in scope.members if any(inner.states_importances for inner in each.model.walk())]
    return _leading(stating[0]) if len(stating) == 1 else None
