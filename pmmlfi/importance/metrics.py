"""Which loss to measure a model by, and on which of its results."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.errors import DataError, listing
from pmmlfi.importance import losses
from pmmlfi.importance.sample import Sample

METRICS = ("log_loss", "squared_error", "absolute_error", "accuracy", "roc_auc")
_OTHER_NAMES = {"logloss": "log_loss", "mse": "squared_error", "mae": "absolute_error", "auc": "roc_auc"}


class Metric(NamedTuple):
    name: str
    slot: int  # of the prediction that it reads
    # The loss of each row. None for ROC AUC, which is no mean over rows.
    loss: Callable[[Floats, Floats], Floats] | None

    def arranged(self, sample: Sample, predicted: Floats, *, varied: bool = False) -> Floats:
        """Predictions as the losses take them, with the outputs last."""
        if predicted.ndim == (4 if varied else 2):
            return np.moveaxis(predicted, 0, -1)
        if self.name == "accuracy" or not sample.result.classes:
            return predicted[..., None]
        return np.where(np.isnan(predicted[..., None]), np.nan, predicted[..., None] == sample.result.classes)

    def truth(self, sample: Sample, rows: slice, predicted: Floats) -> Floats:
        """The target of some rows. Where the data has none, the model's own arranged predictions."""
        if sample.truth is not None:
            return sample.truth[rows, None] if self.name == "accuracy" else sample.one_hot(sample.truth[rows])
        if self.name in ("log_loss", "roc_auc"):
            return np.asarray(np.eye(predicted.shape[1])[predicted.argmax(axis=1)])
        return predicted


def choose_metric(sample: Sample, wanted: str | None) -> Metric:
    result, label = sample.result, sample.model.label
    is_label = bool(result.classes) or result.value.type == "string"
    if is_label and result.probabilities is None:
        default = "accuracy"
    else:
        default = "log_loss" if is_label and sample.truth is not None else "squared_error"
    name = _standard_name(wanted or default)
    if name in ("log_loss", "roc_auc") and result.probabilities is None:
        raise DataError(f"{label}: gives no probabilities, which {name} needs. Use --metric {default}.")
    if (name == "accuracy" and not is_label) or (name != "accuracy" and is_label and not result.classes):
        raise DataError(f"{label}: its predictions cannot be measured by {name}. Use --metric {default}.")
    column = result.value if name == "accuracy" else result.probabilities or result.value
    precision = np.finfo(np.float32 if column.type == "float" else np.float64)
    by_name: dict[str, Callable[[Floats, Floats], Floats]] = {
        "log_loss": partial(losses.log_loss, smallest=float(precision.eps)),
        "squared_error": losses.squared_error,
        "absolute_error": losses.absolute_error,
        "accuracy": losses.misclassification,
    }
    return Metric(name, column.slot, by_name.get(name))


def _standard_name(name: str) -> str:
    plain = (
        name.strip().lower().replace("-", "_").replace(" ", "_").removeprefix("neg_").removeprefix("mean_")
    )
    plain = _OTHER_NAMES.get(plain, plain)
    if plain not in METRICS:
        raise DataError(f"There is no metric {name!r}. Choose from {listing(METRICS)}.")
    return plain
