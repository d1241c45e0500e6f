"""What each kind of estimator holds as its importances, and as its members'."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.errors import DataError, UnsupportedError
from pmmlfi.estimators.boosters import boosted_trees
from pmmlfi.estimators.kinds import class_name, is_a

# Gives each column's standard deviation. Only coefficients need it.
Spreads = Callable[[], Floats]


class OwnImportances(NamedTuple):
    """A value for each of an estimator's columns."""

    values: Floats
    measure: str
    # For each output that has members of its own, as each class has in boosting: the members' values.
    members: Callable[[], list[list["OwnImportances"]]] = list


def own_importances(
    estimator: Any, spreads: Spreads, attribute: str | None, trees_in_file: Callable[[], int] = int
) -> OwnImportances:
    """`trees_in_file` counts those that split. It tells whether an export ends at the best round."""
    if attribute is None and (trees := boosted_trees(estimator)) is not None:
        is_cut = any(tree.is_past_best for tree in trees) and trees_in_file() < sum(
            bool(tree.gains.any()) for tree in trees
        )
        by_output: dict[int, list[OwnImportances]] = {}
        for tree in trees:
            if not (is_cut and tree.is_past_best):
                by_output.setdefault(tree.output, []).append(OwnImportances(tree.gains, "total gain"))
        total = np.sum([tree.values for each in by_output.values() for tree in each], axis=0)
        return OwnImportances(total, "total gain", lambda: list(by_output.values()))

    def members() -> list[list[OwnImportances]]:
        return _members(estimator, spreads, attribute)

    if attribute is not None:
        return OwnImportances(np.abs(_by_output(estimator, attribute)).mean(axis=0), attribute, members)
    if is_a(estimator, "catboost.CatBoost"):
        return _of_catboost(estimator)._replace(members=members)
    if is_a(estimator, "sklearn.BaseBagging", "sklearn.OneVsRestClassifier") and not is_a(
        estimator, "sklearn.IsolationForest"
    ):
        (each,) = members()
        mean = np.mean([member.values for member in each], axis=0)
        return OwnImportances(mean, f"mean of members' {each[0].measure}", lambda: [each])
    if hasattr(estimator, "coef_"):
        return OwnImportances(
            _sizes(_by_output(estimator, "coef_"), estimator) * spreads(), "scale-aware coefficients"
        )
    if hasattr(estimator, "feature_importances_"):
        return OwnImportances(
            _by_output(estimator, "feature_importances_").mean(axis=0), "feature_importances_", members
        )
    raise UnsupportedError(
        f"{class_name(estimator)} has no importances of its own. To measure them on "
        "rows, call annotate with the result of pmmlfi.measure."
    )


def _by_output(estimator: Any, attribute: str) -> Floats:
    """[outputs, columns]"""
    values = getattr(estimator, attribute, None)
    if values is None:
        raise DataError(f"{class_name(estimator)} has no {attribute}.")
    try:
        return np.atleast_2d(
            np.asarray(values.toarray() if hasattr(values, "toarray") else values, np.float64)
        )
    except (TypeError, ValueError):
        raise DataError(f"The {attribute} of {class_name(estimator)} is no array of numbers.") from None


def _sizes(coefficients: Floats, estimator: Any) -> Floats:
    """Adding the same to every class changes nothing, so that part is taken out."""
    is_per_class = len(coefficients) > 1 and hasattr(estimator, "classes_")
    if is_per_class and not is_a(estimator, "sklearn.BaseSVC"):  # whose rows are pairs of classes
        coefficients = coefficients - coefficients.mean(axis=0)
    return np.asarray(np.abs(coefficients).mean(axis=0))


def _members(estimator: Any, spreads: Spreads, attribute: str | None) -> list[list[OwnImportances]]:
    if is_a(estimator, "catboost.CatBoost"):
        return [[_of_catboost(_one_catboost_tree(estimator, at)) for at in range(estimator.tree_count_)]]
    if not hasattr(estimator, "estimators_"):
        if boosted_trees(estimator) is not None:
            raise DataError(
                f"The trees of {class_name(estimator)} have no {attribute}. Leave out `attribute=`."
            )
        return []
    if is_a(estimator, "sklearn.BaseBagging"):
        pairs = zip(estimator.estimators_, estimator.estimators_features_, strict=True)
        return [[_of_bagged(*pair, estimator.n_features_in_, spreads, attribute) for pair in pairs]]
    is_boosting = is_a(estimator, "sklearn.BaseGradientBoosting")
    by_output = estimator.estimators_.T if is_boosting else [estimator.estimators_]
    return [[own_importances(member, spreads, attribute) for member in each] for each in by_output]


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
