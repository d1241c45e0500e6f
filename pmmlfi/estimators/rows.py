"""The columns that an estimator was fitted to, and the user's rows in that form."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pmmlfi.errors import DataError, listing
from pmmlfi.estimators.kinds import class_name, column_count, first_attribute, is_a, library_of, unwrapped
from pmmlfi.lineage.scope import Scope
from pmmlfi.supplied.numbered import check_raw_columns, column_number
from pmmlfi.tables.frames import as_frame
from pmmlfi.tables.names import read_names
from pmmlfi.tables.reading import read_table
from pmmlfi.tables.table import loose

# Where each library keeps the names of the columns: sklearn2pmml, scikit-learn, CatBoost, XGBoost, LightGBM.
_NAME_ATTRIBUTES = ("active_fields", "feature_names_in_", "feature_names_", "feature_names", "feature_name")
# These take a column of categories by its pandas type.
_TYPED_CATEGORIES = ("xgboost", "lightgbm")


class EstimatorInput(NamedTuple):
    """The file's name for each column that an estimator takes, and rows for the estimator and the file."""

    fields: list[str]
    rows: Any = None
    rows_for_file: pd.DataFrame | None = None


def estimator_input(estimator: Any, scope: Scope, data: Any, names: Iterable[str] | None) -> EstimatorInput:
    if isinstance(estimator, type) or not hasattr(type(estimator), "predict"):
        raise DataError(f"Give a fitted estimator or pipeline, not {class_name(estimator)}.")
    if not _is_fitted(estimator):
        raise DataError(f"{class_name(estimator)} is not fitted.")
    estimator = unwrapped(estimator)
    names = None if names is None else [each.name for each in read_names(names)]
    own = _own_names(estimator, scope)
    if own and names:
        raise DataError(f"{class_name(estimator)} knows its columns, {listing(own)}. Leave out `names=`.")
    if names and column_count(estimator) not in (None, len(names)):
        raise DataError(
            f"`names=` has {len(names)} names, where the estimator takes {column_count(estimator)}."
        )
    headers = own or list(names or _stand_ins(estimator, scope))
    fields = headers
    if scope.top.last_column and not (own and scope.top.sources.keys() & own):
        fields = [f"x{number}" for number in range(1, len(headers) + 1)]
        if not _has_transformers(estimator):
            check_raw_columns(scope, f"{class_name(estimator)} comes without its pipeline")
    if data is None:
        return EstimatorInput(fields)
    frame = _as_frame(data, headers)
    if own and fields is headers and is_a(_first_step(estimator), "sklearn.ColumnTransformer"):
        return EstimatorInput(fields, frame, frame)  # it picks its columns, and needs none that it drops
    # LightGBM turns the spaces in its columns' names into underscores.
    respelled = {loose(name): name for name in frame.columns}
    columns = [name if name in frame.columns else respelled.get(loose(name), name) for name in headers]
    if absent := [name for name in columns if name not in frame.columns]:
        advice = "" if own or names else " Say which columns the estimator takes, with `names=`."
        raise DataError(f"The data has no column {listing(absent)} for {class_name(estimator)}.{advice}")
    taken = frame[columns]
    rows = _as_fitted(taken.set_axis(headers, axis=1), estimator, is_named=own is not None)
    return EstimatorInput(fields, rows, frame if fields is headers else taken.set_axis(fields, axis=1))


def _is_fitted(estimator: Any) -> bool:
    for method in ("__sklearn_is_fitted__", "is_fitted"):
        if hasattr(estimator, method):
            return bool(getattr(estimator, method)())
    # scikit-learn's convention. A bare booster has no `fit`, and exists only once it is trained.
    return not hasattr(estimator, "fit") or any(name.endswith("_") for name in vars(estimator))


def _own_names(estimator: Any, scope: Scope) -> list[str] | None:
    """None if it was fitted to an array, even where its library makes up names such as `Column_0`."""
    found = first_attribute(estimator, *_NAME_ATTRIBUTES)
    names = [] if found is None else [str(name) for name in np.atleast_1d(found)]
    is_real = any(column_number(name) is None or name in scope.top.sources for name in names)
    return names if is_real else None


def _stand_ins(estimator: Any, scope: Scope) -> list[str]:
    """Names for an array's columns, where the file shows which field is which."""
    count, inputs = column_count(estimator), scope.top.model.inputs
    if len(inputs) == 1 and count in (None, 1):
        return list(inputs)
    if scope.top.last_column:
        return [f"x{number}" for number in range(1, (count or scope.top.last_column) + 1)]
    by_number = {column_number(name): name for name in inputs}
    if count and None not in by_number:
        return [by_number.get(number, f"f{number}") for number in range(count)]
    raise DataError(
        f"{class_name(estimator)} does not know the names of its columns. Pass the whole fitted pipeline; "
        "or, if it was fitted to an array, name the array's columns with `names=`."
    )


def _has_transformers(estimator: Any) -> bool:
    if is_a(estimator, "sklearn.Pipeline"):
        return len(estimator.steps) > 1 or _has_transformers(unwrapped(estimator.steps[0][1]))
    return is_a(estimator, "sklearn._BaseHeterogeneousEnsemble")


def _as_frame(data: Any, headers: Sequence[str]) -> pd.DataFrame:
    if isinstance(data, np.ndarray | pd.Series | list):
        frame = pd.DataFrame(data)
        if frame.shape[1] != len(headers):
            raise DataError(
                f"The data has {frame.shape[1]} columns, where the estimator takes {len(headers)}."
            )
        return frame.set_axis(list(headers), axis=1).infer_objects()
    if isinstance(data, pd.DataFrame):
        return data.rename(columns=str)
    return as_frame(read_table(data, headers))


def _first_step(estimator: Any) -> Any:
    while is_a(estimator, "sklearn.Pipeline"):
        estimator = unwrapped(estimator.steps[0][1])
    return estimator


def _as_fitted(frame: pd.DataFrame, estimator: Any, *, is_named: bool) -> Any:
    first = _first_step(estimator)
    if is_a(first, "sklearn._VectorizerMixin"):
        return frame.iloc[:, 0]
    if not is_named:
        return frame.to_numpy()
    if library_of(first) in _TYPED_CATEGORIES:
        return frame.astype({name: "category" for name, kind in frame.dtypes.items() if kind.kind == "O"})
    return frame
