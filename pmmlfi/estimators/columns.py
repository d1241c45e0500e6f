"""Following a table's columns through fitted transformers, to name those that the estimator sees."""

from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pmmlfi.errors import UnsupportedError, listing
from pmmlfi.estimators.kinds import class_name, is_a, library_of, unwrapped
from pmmlfi.lineage.scope import Scope
from pmmlfi.supplied.wrappers import wrappers_of

# sklearn2pmml's transformers that make one column of several. Its others change each column alone.
_COMBINING = (
    *("sklearn2pmml.ExpressionTransformer", "sklearn2pmml.AggregateTransformer", "sklearn2pmml.Aggregator"),
    *("sklearn2pmml.ConcatTransformer", "sklearn2pmml.MultiLookupTransformer"),
    "sklearn2pmml.SelectFirstTransformer",
)


class FittedColumn(NamedTuple):
    """A column inside a pipeline."""

    name: str
    # The pipeline's input columns that it may be computed from.
    made_from: frozenset[str]
    # The class of the last transformer that changed it; empty if none did.
    transformer: str = ""
    # Its standard deviation over the training rows, where a scaler has fixed that.
    spread: float | None = None


def columns_after(step: Any, columns: list[FittedColumn], scope: Scope) -> list[FittedColumn]:
    """The columns that a fitted transformer makes of the given ones."""
    step = unwrapped(step)
    if step is None or isinstance(step, str):
        return [] if step == "drop" else columns
    if is_a(step, "sklearn.Pipeline"):
        for _, each in step.steps:
            columns = columns_after(each, columns, scope)
        return columns
    if is_a(step, "sklearn.FeatureUnion"):
        parts = {name: columns_after(each, columns, scope) for name, each in step.transformer_list}
        return _side_by_side(parts, step.transformer_weights)
    if is_a(step, "sklearn.ColumnTransformer"):
        return _after_column_transformer(step, columns, scope)
    if hasattr(step, "get_support"):
        return [columns[at] for at in step.get_support(indices=True)]
    is_identity = is_a(step, "sklearn.FunctionTransformer") and step.func is None
    return columns if is_identity or hasattr(step, "fit_resample") else _transformed(step, columns, scope)


def _after_column_transformer(step: Any, columns: list[FittedColumn], scope: Scope) -> list[FittedColumn]:
    parts = {}
    for name, transformer, selection in step.transformers_:
        chosen = [columns[at] for at in _positions(selection, step, len(columns))]
        parts[name] = columns_after(transformer, chosen, scope) if chosen else []
        width = step.output_indices_[name]
        if len(parts[name]) != width.stop - width.start:
            raise _cannot_name(transformer, chosen)
    return _side_by_side(parts, step.transformer_weights)


def _positions(selection: Any, step: Any, count: int) -> list[int]:
    """The columns that a name, a number, a slice, a mask or a list picks."""
    positions = pd.Series(range(count), getattr(step, "feature_names_in_", None))
    keys = [selection.start, selection.stop] if isinstance(selection, slice) else np.atleast_1d(selection)
    is_by_name = any(isinstance(key, str) for key in keys)
    chosen = selection if isinstance(selection, slice) else list(keys)
    return list((positions.loc if is_by_name else positions.iloc)[chosen])


def _side_by_side(
    parts: dict[str, list[FittedColumn]], weights: dict[str, float] | None
) -> list[FittedColumn]:
    return [
        column._replace(spread=None) if name in (weights or ()) else column
        for name, columns in parts.items()
        for column in columns
    ]


def _transformed(step: Any, columns: list[FittedColumn], scope: Scope) -> list[FittedColumn]:
    made_from = frozenset(name for column in columns for name in column.made_from)
    names = _names_out(step, [column.name for column in columns]) or _guessed_names(step, columns, scope)
    is_one_to_one = names == [column.name for column in columns]
    sources = [made_from] * len(names)
    if is_one_to_one:
        names = [_name_in_file(step, name, scope) for name in names]
        sources = [column.made_from for column in columns]
    spreads: Sequence[float | None] = [None] * len(names)
    if is_a(step, "sklearn.StandardScaler") and step.with_std:
        spreads = (np.sqrt(step.var_) / step.scale_).tolist()  # 1, or 0 for a constant column
    return [
        FittedColumn(name, origin, class_name(step), spread)
        for name, origin, spread in zip(names, sources, spreads, strict=True)
    ]


def _name_in_file(step: Any, name: str, scope: Scope) -> str:
    """`minMaxScaler(a)` for what a MinMaxScaler made of `a`, which other steps may have transformed too."""
    function = getattr(getattr(step, "func", None), "__name__", "")
    called = f"{class_name(step)} {function}".casefold()
    own = (each for each in wrappers_of(name, scope) if each.partition("(")[0].casefold() in called)
    return next(own, name)


def _names_out(step: Any, names: list[str]) -> list[str] | None:
    if not hasattr(step, "get_feature_names_out"):
        return None
    # A transformer refuses other names than it was fitted with, and those have scikit-learn's prefixes.
    step = copy(step)
    vars(step).pop("feature_names_in_", None)
    if is_a(step, "sklearn.OneHotEncoder"):
        step.feature_name_combiner = "{}={}".format
    try:
        return [str(name) for name in step.get_feature_names_out(np.array(names, dtype=object))]
    except (AttributeError, TypeError, ValueError):
        return None


def _guessed_names(step: Any, columns: list[FittedColumn], scope: Scope) -> list[str]:
    """Names for the transformers that exporters know, but that do not name their columns."""
    names = [column.name for column in columns]
    if is_a(step, "sklearn2pmml.ExpressionTransformer") and scope.definitions(f"eval({step.expr})"):
        return [f"eval({step.expr})"]
    if is_a(step, "sklearn2pmml.PMMLLabelBinarizer"):
        return [f"{names[0]}={category}" for category in step.classes_]
    if is_a(step, "sklearn2pmml.PowerFunctionTransformer"):
        return [f"{name}^{step.power}" for name in names]
    if len(columns) == 1 or is_a(step, "sklearn.FunctionTransformer"):
        return names
    if library_of(step) != "sklearn2pmml":
        raise _cannot_name(step, columns)
    if not is_a(step, *_COMBINING):
        return names
    sources = {source for each in columns for name in each.made_from for source in scope.source_names(name)}
    derived = [name for name in scope.known_names() if set(scope.source_names(name)) == sources]
    if is_a(step, "sklearn2pmml.ExpressionTransformer") and not derived:  # unused, so the file left it out
        return [f"eval({step.expr})"]
    return derived if len(derived) == 1 else [":".join(names)]


def _cannot_name(step: Any, columns: Sequence[FittedColumn]) -> UnsupportedError:
    return UnsupportedError(
        f"{class_name(step)} does not say what it makes of {listing(each.name for each in columns)}. Give it "
        "a get_feature_names_out, or call annotate with the values and their names."
    )
