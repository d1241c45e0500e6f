"""The names of the metrics. Shell completion reads them, so this imports nothing heavy."""

from collections.abc import Callable
from typing import Any, TypeAlias

from pmmlfi.errors import DataError, listing, suggest

# A name, or a function of (y_true, y_pred) as in sklearn.metrics.
MetricChoice: TypeAlias = str | Callable[..., Any]

METRICS = (
    *("log_loss", "brier", "roc_auc", "accuracy", "balanced_accuracy", "f1"),
    *("squared_error", "absolute_error", "r2", "poisson_deviance", "gamma_deviance", "tweedie_deviance"),
)
DEFAULT = "calibrated"
_OTHER_NAMES = {
    "logloss": "log_loss",
    "mse": "squared_error",
    "mae": "absolute_error",
    "auc": "roc_auc",
    "r²": "r2",
    "brier_score_loss": "brier",
    "poisson": "poisson_deviance",
    "gamma": "gamma_deviance",
    "tweedie": "tweedie_deviance",
    "default": DEFAULT,
    "squared_change": DEFAULT,
}


def standard_name(name: str) -> tuple[str, str]:
    """A metric's name, also from scikit-learn's spelling of it, and what follows a colon."""
    plain, _, parameter = name.strip().lower().partition(":")
    plain = plain.replace("-", "_").replace(" ", "_").removeprefix("neg_").removeprefix("mean_")
    plain = _OTHER_NAMES.get(plain, plain.removesuffix("_score"))
    if plain.startswith(DEFAULT):
        return DEFAULT, ""
    if plain not in METRICS or (parameter and plain != "tweedie_deviance"):
        hint = suggest(plain, METRICS) or f" Choose from {listing(METRICS, len(METRICS))}."
        raise DataError(f"There is no metric {name!r}.{hint}")
    return plain, parameter
