"""The gain in each tree of a boosted model, read from the library's own record of it."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.estimators.kinds import is_a


class BoostedTree(NamedTuple):
    """The column and the gain of each of one tree's splits."""

    output: int  # the class that it adds to, or 0
    columns: Ints
    gains: Floats
    # Early stopping keeps some trees after the best round, which predictions leave out.
    is_past_best: bool = False


def total_gains(trees: Sequence[BoostedTree], width: int) -> Floats:
    """For each of the estimator's `width` columns."""
    columns = np.concatenate([tree.columns for tree in trees]).astype(np.intp)
    return np.bincount(columns, np.concatenate([tree.gains for tree in trees]), width).astype(np.float64)


def boosted_trees(estimator: Any) -> list[BoostedTree] | None:
    """None for any estimator but XGBoost's and LightGBM's trees and scikit-learn's histogram boosting."""
    if is_a(estimator, "xgboost.XGBModel", "xgboost.Booster"):
        return _of_xgboost(estimator.get_booster() if hasattr(estimator, "get_booster") else estimator)
    if is_a(estimator, "lightgbm.LGBMModel", "lightgbm.Booster"):
        return _of_lightgbm(getattr(estimator, "booster_", estimator))
    if is_a(estimator, "sklearn.BaseHistGradientBoosting"):
        return _of_histogram_boosting(estimator)
    return None


def _of_xgboost(booster: Any) -> list[BoostedTree] | None:
    """By the JSON schema of a saved model, in which a leaf's left child is -1."""
    saved = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    model = saved.get("gbtree", saved)["model"]  # dart wraps a gbtree
    if "trees" not in model:
        return None
    best = booster.attr("best_iteration")
    kept = len(model["trees"]) if best is None else model["iteration_indptr"][int(best) + 1]
    trees = []
    for number, (tree, output) in enumerate(zip(model["trees"], model["tree_info"], strict=True)):
        is_split = np.array(tree["left_children"]) >= 0
        columns, gains = (np.array(tree[key])[is_split] for key in ("split_indices", "loss_changes"))
        trees.append(BoostedTree(output, columns, gains, number >= kept))
    return trees


def _of_lightgbm(booster: Any) -> list[BoostedTree]:
    dump = booster.dump_model(num_iteration=-1)
    per_round, trees = dump["num_tree_per_iteration"], []
    for number, tree in enumerate(dump["tree_info"]):
        splits, nodes = [], [tree["tree_structure"]]
        while nodes:
            if "split_feature" in (node := nodes.pop()):
                splits.append(node)
                nodes += node["left_child"], node["right_child"]
        columns, gains = (np.array([each[key] for each in splits]) for key in ("split_feature", "split_gain"))
        is_past_best = 0 < booster.best_iteration <= number // per_round
        trees.append(BoostedTree(number % per_round, columns, gains, is_past_best))
    return trees


def _of_histogram_boosting(estimator: Any) -> list[BoostedTree]:
    """It has no public importances. Inside, it moves its categorical columns to the front."""
    width, is_categorical = estimator.n_features_in_, estimator.is_categorical_
    order = np.arange(width) if is_categorical is None else np.argsort(~is_categorical, kind="stable")
    trees = []
    for predictors in estimator._predictors:
        for output, predictor in enumerate(predictors):
            splits = predictor.nodes[predictor.nodes["is_leaf"] == 0]
            trees.append(BoostedTree(output, order[splits["feature_idx"]], splits["gain"]))
    return trees
