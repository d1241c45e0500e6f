"""Export small models that were trained in many ways, and keep the libraries' own importances beside them.

Needs Java and the `peers` extra:  python tests/importance/learners/make.py
"""

import gzip
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
INPUTS = ["age", "income", "debt", "children"]


def rows():
    """The fixtures' loans, with a count, an amount that is often 0, and a rare class."""
    loans = pd.read_csv(HERE.parents[2] / "fixtures" / "loans.csv")
    random = np.random.default_rng(0)
    loans["claims"] = random.poisson(np.exp(0.8 * (loans.rate - loans.rate.mean())))
    loans["cost"] = np.round(loans.claims * random.gamma(2, 1, len(loans)), 2)
    loans["bad"] = (loans.rate > loans.rate.quantile(0.8)).astype(int)
    loans["band"] = loans.grade.map({"A": 0, "B": 1, "C": 2})
    return loans


def cases():
    from lightgbm import LGBMClassifier, LGBMRegressor
    from sklearn import ensemble, tree
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.multiclass import OneVsRestClassifier
    from xgboost import XGBClassifier, XGBRegressor, XGBRFClassifier

    one = {"max_depth": 5, "random_state": 0}
    few = {"n_estimators": 4, "max_depth": 3, "random_state": 0}
    light = {**few, "verbose": -1}
    whole = {"subsample": 1, "colsample_bynode": 0.6}
    boosted = ensemble.GradientBoostingClassifier(**few)
    return {
        "entropy-tree": ("grade", tree.DecisionTreeClassifier(criterion="entropy", **one)),
        "poisson-tree": ("claims", tree.DecisionTreeRegressor(criterion="poisson", **one)),
        "squared-tree": ("claims", tree.DecisionTreeRegressor(min_samples_leaf=7, **one)),
        "weighted-tree": ("grade", tree.DecisionTreeClassifier(class_weight={"A": 1, "B": 2, "C": 5}, **one)),
        "pure-balanced-tree": ("bad", tree.DecisionTreeClassifier(class_weight="balanced", random_state=0)),
        "forest": ("default", ensemble.RandomForestClassifier(bootstrap=False, **few)),
        "extra-trees": ("rate", ensemble.ExtraTreesRegressor(**few)),
        "calibrated": ("grade", CalibratedClassifierCV(boosted, cv=2, ensemble=False)),
        "one-against-all": ("grade", OneVsRestClassifier(ensemble.GradientBoostingClassifier(**few))),
        "histogram": (
            "bad",
            ensemble.HistGradientBoostingClassifier(max_iter=4, max_depth=3, l2_regularization=2),
        ),
        "histogram-squared": (
            "rate",
            ensemble.HistGradientBoostingRegressor(max_iter=4, max_depth=3),
        ),
        "xgboost-classes": ("band", XGBClassifier(**few)),
        "xgboost-poisson": ("claims", XGBRegressor(objective="count:poisson", reg_lambda=3, **few)),
        "xgboost-gamma": ("rate", XGBRegressor(objective="reg:gamma", **few)),
        "xgboost-weighted": ("bad", XGBClassifier(scale_pos_weight=3, **few)),
        "xgboost-forest": ("bad", XGBRFClassifier(**whole, **few)),
        "xgboost-rounds-of-three": ("rate", XGBRegressor(num_parallel_tree=3, **whole, **few)),
        "lightgbm-poisson": ("claims", LGBMRegressor(objective="poisson", **light)),
        "lightgbm-tweedie": ("cost", LGBMRegressor(objective="tweedie", tweedie_variance_power=1.3, **light)),
        "lightgbm-balanced": ("bad", LGBMClassifier(class_weight="balanced", **light)),
        "lightgbm-unbalanced": ("bad", LGBMClassifier(is_unbalance=True, **light)),
    }


def own_measures(estimator, x, y):
    """Fit the estimator. Gains are totals, and shares are scikit-learn's `feature_importances_`."""
    kind = type(estimator).__name__
    if kind.startswith("LGBM"):
        # After training, the booster is read back from its text, which holds six digits of each gain.
        live = []
        estimator.fit(x, y, callbacks=[lambda env: live.append(env.model.feature_importance("gain"))])
        return {"gain": live[-1], "saved gain": estimator.booster_.feature_importance("gain")}
    estimator.fit(x, y)
    if kind.startswith("XGB"):
        scores = {
            each: estimator.get_booster().get_score(importance_type=f"total_{each}")
            for each in ("gain", "cover")
        }
        return {name: [each.get(column, 0) for column in INPUTS] for name, each in scores.items()}
    if kind.startswith("Hist"):
        nodes = np.concatenate([each.nodes for (each,) in estimator._predictors])
        splits = nodes[nodes["is_leaf"] == 0]
        return {"gain": np.bincount(splits["feature_idx"], splits["gain"], len(INPUTS))}
    if kind.startswith("Calibrated"):
        return {"share": estimator.calibrated_classifiers_[0].estimator.feature_importances_}
    if kind.startswith("OneVsRest"):
        trees = [tree.tree_ for each in estimator.estimators_ for (tree,) in each.estimators_]
        return {"gain": len(y) * sum(each.compute_feature_importances(normalize=False) for each in trees)}
    return {"share": estimator.feature_importances_}


def main(names):
    from sklearn2pmml import sklearn2pmml
    from sklearn2pmml.pipeline import PMMLPipeline

    loans, path = rows(), HERE / "answers.json"
    answers = json.loads(path.read_text()) if names else {}
    for name, (target, estimator) in cases().items():
        if name in names or not names:
            measures = own_measures(estimator, loans[INPUTS], loans[target])
            answers[name] = {key: list(map(float, values)) for key, values in measures.items()}
            pipeline = PMMLPipeline([("model", estimator)])
            pipeline.active_fields, pipeline.target_fields = np.array(INPUTS), np.array([target])
            with tempfile.TemporaryDirectory() as folder:
                export = Path(folder, "model.pmml")
                sklearn2pmml(pipeline, str(export), java_opts=["-Djdk.net.hosts.file=/dev/null"])
                (HERE / f"{name}.pmml.gz").write_bytes(gzip.compress(export.read_bytes(), mtime=0))
    lines = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in answers.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(sys.argv[1:])
