"""Recognising the objects of libraries that may not be installed."""

import sys
from typing import Any

# Objects that only hold the estimator that predicts, and the attribute that they hold it in.
_HOLDERS = {
    "sklearn.TransformedTargetRegressor": "regressor_",
    "sklearn.BaseThresholdClassifier": "estimator_",
    "sklearn.FrozenEstimator": "estimator",
}


def is_a(value: object, *classes: str) -> bool:
    """`isinstance` by a class's library and name, such as `sklearn.Pipeline`."""
    return any(f"{_library(each)}.{each.__name__}" in classes for each in type(value).__mro__)


def library_of(value: object) -> str:
    return _library(type(value))


def library_version(value: object) -> str:
    return str(getattr(sys.modules.get(library_of(value)), "__version__", ""))


def class_name(value: object) -> str:
    return type(value).__name__


def first_attribute(estimator: Any, *names: str) -> Any:
    """The first of some attributes that an estimator has, called if it is a method; else None."""
    for name in names:
        if (value := getattr(estimator, name, None)) is not None:
            return value() if callable(value) else value
    return None


def column_count(estimator: Any) -> int | None:
    """How many columns an estimator takes, if it says."""
    count = first_attribute(estimator, "n_features_in_", "num_features", "num_feature")
    return int(count) if count else None


def unwrapped(estimator: Any) -> Any:
    """The best estimator of a search, and the like."""
    for kind, attribute in _HOLDERS.items():
        if is_a(estimator, kind) and attribute in vars(estimator):
            return unwrapped(getattr(estimator, attribute))
    # Any library's search follows scikit-learn's.
    best = getattr(estimator, "__dict__", {}).get("best_estimator_")
    return estimator if best is None else unwrapped(best)


def _library(cls: type) -> str:
    return cls.__module__.partition(".")[0]
