"""The record of how importances were computed, which is written into the file beside them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

VERSION = 2
# Format 2 adds the fit and intervals. Format 1 also measured otherwise, as `Study.as_recorded` allows for.
READABLE_VERSIONS = ("1", "2")


class Measure(NamedTuple):
    """A value as it was measured, before it became a share. `low` to `high` is its 95% interval."""

    name: str
    value: float
    std: float | None = None
    low: float | None = None
    high: float | None = None


class Fit(NamedTuple):
    """How well a model predicts its target on some rows. A figure that does not apply is None.

    Attributes:
        metric: The name of the loss.
        loss: The model's loss. For a score that is no probability, this is after calibration.
        constant_loss: The loss of the best constant prediction.
        calibrated_loss: The model's loss once its predictions are mapped to the target.
        auc: The area under the ROC curve. For many classes, the mean of each against the rest.
        r2: The share of the target's variance that is explained.
        predicted: The mean prediction. For two classes, the mean probability of the positive one.
        observed: The target's mean, or the positive class's share of the rows.
        has_skill: Whether the predictions follow the target more closely than chance would.
        is_reversed: Whether they run against the target, as when an export swaps the classes.
        remark: What is amiss, in words, if anything is.
    """

    metric: str
    loss: float
    constant_loss: float
    calibrated_loss: float
    auc: float | None = None
    r2: float | None = None
    predicted: float | None = None
    observed: float | None = None
    has_skill: bool = True
    is_reversed: bool = False
    remark: str = ""

    def describe(self) -> str:
        parts = [] if self.auc is None else [f"AUC {self.auc:.3f}"]
        if self.r2 is not None:
            parts.append(f"R² {self.r2:.3f}")
        loss = f"{in_words(self.metric)} {self.loss:.4g}"
        if self.loss - self.calibrated_loss > 0.25 * (self.constant_loss - self.calibrated_loss) > 0:
            loss += f" ({self.calibrated_loss:.4g} once calibrated)"
        parts.append(f"{loss}, a constant's {self.constant_loss:.4g}")
        if self.predicted is not None and self.observed is not None:
            parts.append(f"mean predicted {self.predicted:.4g}, observed {self.observed:.4g}")
        return f"Fit: {'; '.join(parts)}. {self.remark}".strip()


class Provenance(NamedTuple):
    """How importances were computed: enough to compute them again."""

    method: str
    settings: Mapping[str, str]
    measures: Sequence[Measure]
    fit: Fit | None = None
    version: int = VERSION

    def describe(self) -> str:
        """What was measured, in a sentence or two. `as_dict` has every setting."""
        settings = self.settings
        summary = f"Method: {self.method}"
        if basis := settings.get("metric") or settings.get("criterion") or settings.get("measure"):
            summary += f", by {in_words(basis)}"
        if "rows" in settings:
            summary += f", on {settings['rows']} rows"
        if "exact" in settings:
            summary += " (exact)" if settings["exact"] == "true" else " (an estimate)"
        sentences = [f"{summary}.", settings.get("prediction"), settings.get("assumed")]
        return " ".join(filter(None, sentences))

    def lines(self) -> list[str]:
        """The description, and the fit if there is one."""
        return [self.describe(), *([self.fit.describe()] if self.fit else [])]

    def as_dict(self) -> dict[str, Any]:
        """All of the record, ready for JSON."""
        return {
            "version": self.version,
            "method": self.method,
            "settings": dict(self.settings),
            "fit": self.fit and self.fit._asdict(),
            "measures": [each._asdict() for each in self.measures],
        }


def spelled(values: Mapping[str, object]) -> dict[str, str]:
    """Values as the text of attributes. None is left out."""
    return {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in values.items()
        if value is not None
    }


def in_words(name: str) -> str:
    return name.replace("_", " ").replace("poisson", "Poisson").replace("tweedie", "Tweedie")
