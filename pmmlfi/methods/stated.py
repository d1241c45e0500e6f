"""The importances that a file states, as a method, so that they can stand beside measured ones."""

from dataclasses import dataclass

from pmmlfi.document.provenance import Measure
from pmmlfi.errors import DataError
from pmmlfi.importance.measurement import Measurement
from pmmlfi.importance.study import Study
from pmmlfi.lineage.features import split_equally
from pmmlfi.methods.base import Method


@dataclass(frozen=True, kw_only=True)
class Stated(Method):
    """What the file states."""

    name = "stated"
    ignores_unused = False

    def measure(self, study: Study) -> Measurement:
        model = study.scope.model
        if self.features:
            values = split_equally(model.stated_features(), lambda name: [name])  # names can repeat
        else:
            values = {name: value for name, value in model.stated_fields().items() if name in model.inputs}
        if not values:
            raise DataError(f"{model.label}: states no importances of {self.level}s.")
        return Measurement([Measure(*each) for each in values.items()], self.level, is_writable=False)
