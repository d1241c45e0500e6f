"""The method that averages contributions."""

from dataclasses import dataclass

from pmmlfi.importance.groups import GroupChoice
from pmmlfi.importance.measurement import Measurement
from pmmlfi.importance.study import Study
from pmmlfi.methods.base import Method
from pmmlfi.methods.settings import COUNT, GROUPS, ROWS, SEED, setting
from pmmlfi.tables.source import Data


@dataclass(frozen=True, kw_only=True)
class Shap(Method):
    """The mean absolute contribution of a field to the rows' predictions."""

    name = "shap"

    background: Data | None = setting(None, ROWS)
    samples: int | None = setting(None, COUNT)
    seed: int = setting(0, SEED)
    groups: GroupChoice = setting(None, GROUPS)

    def measure(self, study: Study) -> Measurement:
        from pmmlfi.importance.contributions.explainer import ExplainerSettings
        from pmmlfi.importance.contributions.mean import mean_contributions

        settings = ExplainerSettings(
            self.features, self.background, self.samples, self.seed, groups=self.groups
        )
        return mean_contributions(study, settings)
