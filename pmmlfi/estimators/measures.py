"""What each kind of estimator holds as its importances, and as its members'."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.errors import DataError, UnsupportedError
from pmmlfi.estimators.boosters import BoostedTree, boosted_trees, total_gains
from pmmlfi.estimators.kinds import class_name, column_count, is_a

_AVERAGING = ("sklearn.BaggingClassifier", "sklearn.BaggingRegressor", "sklearn.OneVsRestClassifier")
# Gives each column's standard deviation. Only coefficients need it.
Spreads = Callable[[], Floats]


class OwnImportances(NamedTuple):
    """A value for each of an estimator's columns."""

    values: Floats
    measure: str
    # Gives the members' values. A booster's trees for one class come before those for the next.
    members: Callable[[], list["OwnImportances"]] | None = None


def own_importances(
    estimator: Any, spreads: Spreads, attribute: str | None, trees_in_file: int | None = None
) -> OwnImportances:
    """`trees_in_file` counts those that split. It tells whether an export ends at the best round."""
    members = partial(_members, estimator, spreads, attribute)
    if attribute is not None:
        return OwnImportances(np.abs(_by_output(estimator, attribute)).mean(axis=0), attribute, members)
    if (trees := boosted_trees(estimator)) is not None:
        return _of_booster(trees, column_count(estimator) or 0, trees_in_file)
    if is_a(estimator, "catboost.CatBoost"):
        return _of_catboost(estimator)._replace(members=members)
    if is_a(estimator, *_AVERAGING):
        each = members()
        mean = np.mean([member.values for member in each], axis=0)
        return OwnImportances(mean, f"the members' mean {each[0].measure}", lambda: each)
    if hasattr(estimator, "coef_"):
        sizes = _sizes(_by_output(estimator, "coef_"), estimator)
        return OwnImportances(sizes * spreads(), "scale-aware coefficients")
    if hasattr(estimator, "feature_importances_"):
        values = _by_output(estimator, "feature_importances_").mean(axis=0)
        return OwnImportances(values, "feature_importances_", members)
    raise UnsupportedError(
        f"{class_name(estimator)} has no importances of its own. To measure them on rows, call annotate with "
        "the result of pmmlfi.measure."
    )


def _of_booster(trees: list[BoostedTree], width: int, trees_in_file: int | None) -> OwnImportances:
    if trees_in_file is None or trees_in_file < sum(len(tree.columns) > 0 for tree in trees):
        trees = [tree for tree in trees if not tree.is_past_best]

    def members() -> list[OwnImportances]:
        by_output = sorted(trees, key=lambda tree: tree.output)
        return [OwnImportances(total_gains([tree], width), "total gain") for tree in by_output]

    return OwnImportances(total_gains(trees, width), "total gain", members)


def _by_output(estimator: Any, attribute: str) -> Floats:
    """[outputs, columns]"""
    values = getattr(estimator, attribute, None)
    if values is None:
        raise DataError(f"{class_name(estimator)} has no {attribute}.")
    try:
        return np.array(values.toarray() if hasattr(values, "toarray") else values, np.float64, ndmin=2)
    except (TypeError, ValueError):
        raise DataError(f"The {attribute} of {class_name(estimator)} is no array of numbers.") from None


def _sizes(coefficients: Floats, estimator: Any) -> Floats:
    """Adding the same to every class changes nothing, so that part is taken out."""
    is_per_class = len(coefficients) > 1 and hasattr(estimator, "classes_")
    if is_per_class and not is_a(estimator, "sklearn.BaseSVC"):  # whose rows are pairs of classes
        coefficients = coefficients - coefficients.mean(axis=0)
    return np.asarray(np.abs(coefficients).mean(axis=0))


def _members(estimator: Any, spreads: Spreads, attribute: str | None) -> list[OwnImportances]:
    if is_a(estimator, "catboost.CatBoost"):
        return [_of_catboost(_one_catboost_tree(estimator, at)) for at in range(estimator.tree_count_)]
    if boosted_trees(estimator) is not None:
        raise DataError(f"The trees of {class_name(estimator)} have no {attribute}. Leave out `attribute=`.")
    members = getattr(estimator, "estimators_", [])
    if is_a(estimator, "sklearn.BaseBagging"):
        pairs = zip(members, estimator.estimators_features_, strict=True)
        return [_of_bagged(*pair, estimator.n_features_in_, spreads, attribute) for pair in pairs]
    if is_a(estimator, "sklearn.BaseGradientBoosting"):
        members = estimator.estimators_.T.ravel()  # from [rounds, classes]
    return [own_importances(member, spreads, attribute) for member in members]


def _of_bagged(
    member: Any, columns: Any, width: int, spreads: Spreads, attribute: str | None
) -> OwnImportances:
    """A member is fitted to a draw of the columns, which may repeat."""
    own = own_importances(member, lambda: spreads()[columns], attribute)
    return OwnImportances(np.bincount(columns, own.values, width).astype(np.float64), own.measure)


def _of_catboost(model: Any) -> OwnImportances:
    """CatBoost keeps no gains."""
    values = np.nan_to_num(model.get_feature_importance(type="PredictionValuesChange"))
    return OwnImportances(values, "PredictionValuesChange")


def _one_catboost_tree(model: Any, number: int) -> Any:
    tree = model.copy()
    tree.shrink(ntree_start=number, ntree_end=number + 1)
    return tree
