"""The pipelines that differential.py exports. Each gives its target, its steps and the exporter's options."""

import numpy as np
import pandas as pd
from differential_text import documents
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import cluster, ensemble, linear_model, naive_bayes, neighbors, neural_network, svm, tree
from sklearn import preprocessing as scaling
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn2pmml import preprocessing as steps
from sklearn2pmml.decoration import CategoricalDomain, ContinuousDomain, DateDomain
from sklearn2pmml.ensemble import GBDTLRClassifier, SelectFirstClassifier
from sklearn2pmml.feature_extraction.text import Matcher, Splitter
from sklearn2pmml.ruleset import RuleSetClassifier
from xgboost import XGBClassifier, XGBRegressor, XGBRFClassifier

NUMBERS, CATEGORIES = ["a", "b", "c", "count"], ["colour", "size"]
INPUTS = [*NUMBERS, *CATEGORIES, "gappy", "flag", "day", "note", "shop"]


def make_table(seed, rows):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 3)) * [1, 10, 0.1] + [0, 50, 1], columns=NUMBERS[:3])
    table["count"] = random.poisson(4, rows)
    table["gappy"] = np.where(random.random(rows) < 0.2, np.nan, random.normal(size=rows))
    table["colour"] = random.choice(["red", "green", "blue", "dark grey", "pink", "teal"], rows)
    table["size"] = random.choice(["S", "M", "L"], rows)
    table["flag"] = random.random(rows) < 0.4
    table["day"] = (
        pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, rows), "D")
    ).strftime("%Y-%m-%d")
    score = (
        table.a + table.b / 10 + table.a * table["count"] / 4 + (table.colour < "g") + table.gappy.fillna(1)
    )
    table["note"] = documents(random, rows)
    table["shop"] = random.choice([f"shop {number}" for number in range(40)], rows)
    score += table.note.str.count("good") - table.note.str.count("bad") + table.shop.str.endswith("7")
    table["value"] = score + random.normal(0, 0.5, rows)
    table["events"] = random.poisson(np.exp(score / 5).clip(0, 50))
    table["binary"] = (table.value > table.value.median()).astype(int)
    table["grade"] = pd.qcut(table.value, 3, ["low", "mid", "high"]).astype(str)
    return table


def _columns(*transformers):
    return ColumnTransformer(
        [(f"t{at}", step, columns) for at, (step, columns) in enumerate(transformers)], sparse_threshold=0
    )


def _plain():
    return _columns(("passthrough", NUMBERS), (scaling.OneHotEncoder(), CATEGORIES))


def _scaled():
    numbers = make_pipeline(SimpleImputer(), scaling.StandardScaler())
    return _columns(
        (numbers, [*NUMBERS, "gappy"]), (scaling.OneHotEncoder(handle_unknown="ignore"), CATEGORIES)
    )


def _gappy():
    return _columns(("passthrough", [*NUMBERS, "gappy"]), (scaling.OneHotEncoder(), CATEGORIES))


def _native():
    casts = [(steps.CastTransformer("category"), [name]) for name in CATEGORIES]
    return _columns(("passthrough", [*NUMBERS, "gappy"]), *casts).set_output(transform="pandas")


def _decorated():
    treated = {"missing_value_treatment": "as_mean", "missing_value_replacement": 0.5}
    outliers = {"outlier_treatment": "as_extreme_values", "low_value": -1, "high_value": 1}
    unseen = {"invalid_value_treatment": "as_missing", "missing_value_replacement": "red"}
    return _columns(
        (ContinuousDomain(invalid_value_treatment="as_missing", **treated, **outliers), ["a"]),
        (ContinuousDomain(), ["b"]),
        (make_pipeline(CategoricalDomain(**unseen), scaling.OneHotEncoder()), ["colour"]),
    )


def _declared():
    columns = _columns((ContinuousDomain(), ["a", "b"]), (CategoricalDomain(), CATEGORIES))
    return columns.set_params(verbose_feature_names_out=False).set_output(transform="pandas")


def _transformed():
    expression = steps.ExpressionTransformer
    return _columns(
        (expression("numpy.log(X[0]) * X[1] ** 2 if X[0] > 45 else numpy.abs(X[1]) / X[0]"), ["b", "a"]),
        (expression("X[0] % 3 + numpy.floor(X[1]) + (1 if X[2] else 0)"), ["count", "c", "flag"]),
        (expression("1 if (pandas.isnull(X[0]) or X[1] in ['S', 'L']) else 0"), ["gappy", "size"]),
        (scaling.KBinsDiscretizer(4), ["b"]),
        (scaling.PowerTransformer(), ["c"]),
        (scaling.MinMaxScaler(), ["count"]),
        (make_pipeline(scaling.RobustScaler(), PCA(2)), ["a", "b", "c"]),
        (scaling.TargetEncoder(), ["colour"]),
        (steps.MultiLookupTransformer({("S", "red"): 1.0, ("M", "blue"): 2.0}, 5.0), ["size", "colour"]),
        (expression("1 if X[0][0:2].upper() == 'GR' else len(X[0])"), ["colour", "a"]),
        (expression("1 if re.search('e+n$', X[0]) else 0"), ["colour", "a"]),
        (make_pipeline(DateDomain(), steps.DaysSinceYearTransformer(2019)), ["day"]),
    )


def _text(vectoriser, *after, **settings):
    def columns():
        terms = make_pipeline(vectoriser(**settings), *after)
        return _columns((terms, "note"), ("passthrough", ["a"]), (scaling.OneHotEncoder(), ["shop"]))

    return columns


_SPLIT = {"tokenizer": Splitter(), "token_pattern": None, "stop_words": "english", "ngram_range": (1, 2)}
_TF_IDF = _text(TfidfVectorizer, norm=None, **_SPLIT)


def _stack():
    return [("linear", linear_model.LogisticRegression()), ("tree", tree.DecisionTreeClassifier(max_depth=4))]


def _case(target, columns, estimator, **options):
    def build(seed):
        if "random_state" in estimator.get_params(deep=False):
            estimator.set_params(random_state=seed)
        return target, [*([columns()] if columns else []), estimator], options

    return build


_RULES = [
    ("X['a'] > 0.5 and X['size'] != 'S'", "high"),
    ("X['b'] < 45 or X['colour'] in ['red', 'pink']", "low"),
]
_FIRST = [
    ("small", make_pipeline(_plain(), linear_model.LogisticRegression()), "X['count'] < 4"),
    ("rest", make_pipeline(_plain(), tree.DecisionTreeClassifier(max_depth=3)), "True"),
]
PIPELINES = {
    "tree": _case("grade", _gappy, tree.DecisionTreeClassifier(min_samples_leaf=3), allow_missing=True),
    "tree-binary": _case("value", _plain, tree.DecisionTreeRegressor(), compact=False, winner_id=True),
    "tree-flat": _case("binary", _plain, tree.DecisionTreeClassifier(), flat=True),
    "forest": _case("grade", _plain, ensemble.RandomForestClassifier(10)),
    "extra-trees": _case("value", _scaled, ensemble.ExtraTreesRegressor(8)),
    "bagging": _case("binary", _scaled, ensemble.BaggingClassifier(linear_model.LogisticRegression(), 4)),
    "adaboost": _case("value", _plain, ensemble.AdaBoostRegressor(n_estimators=12)),
    "boosting": _case("grade", _plain, ensemble.GradientBoostingClassifier(n_estimators=10)),
    "histogram": _case("binary", _native, ensemble.HistGradientBoostingClassifier(max_iter=15)),
    "isolation": _case(None, _plain, ensemble.IsolationForest(n_estimators=8)),
    "xgboost": _case("value", _gappy, XGBRegressor(n_estimators=20)),
    "xgboost-categories": _case("binary", _native, XGBClassifier(n_estimators=20, enable_categorical=True)),
    "xgboost-binary": _case("binary", _gappy, XGBClassifier(n_estimators=20), compact=False),
    "xgboost-forest": _case("binary", _gappy, XGBRFClassifier(n_estimators=10)),
    "xgboost-poisson": _case("events", _gappy, XGBRegressor(n_estimators=20, objective="count:poisson")),
    "lightgbm": _case("grade", _native, LGBMClassifier(n_estimators=15, min_data_per_group=10, verbose=-1)),
    "lightgbm-binary": _case("value", _native, LGBMRegressor(n_estimators=15, verbose=-1), compact=False),
    "logistic": _case("grade", _scaled, linear_model.LogisticRegression()),
    "one-vs-rest": _case("grade", _scaled, OneVsRestClassifier(linear_model.LogisticRegression())),
    "discriminant": _case("grade", _scaled, LinearDiscriminantAnalysis()),
    "ridge-classifier": _case("binary", _scaled, linear_model.RidgeClassifier()),
    "poisson": _case("events", _scaled, linear_model.PoissonRegressor()),
    "polynomial": _case(
        "value", lambda: _columns((scaling.PolynomialFeatures(3), NUMBERS)), linear_model.Ridge()
    ),
    "log-target": _case("c", _scaled, TransformedTargetRegressor(func=np.log, inverse_func=np.exp)),
    "two-targets": _case(["value", "events"], _scaled, MultiOutputRegressor(linear_model.Ridge())),
    "treatments": _case("value", _decorated, linear_model.Ridge()),
    "transformations": _case("value", _transformed, linear_model.Ridge()),
    "network": _case("grade", _scaled, neural_network.MLPClassifier((8, 5), max_iter=40)),
    "network-tanh": _case(
        "value", _scaled, neural_network.MLPRegressor(hidden_layer_sizes=(6,), activation="tanh", max_iter=40)
    ),
    "svc": _case("grade", _scaled, svm.SVC()),
    "svc-linear": _case("binary", _scaled, svm.LinearSVC()),
    "svr": _case("value", _scaled, svm.SVR(kernel="poly")),
    "one-class": _case(None, _scaled, svm.OneClassSVM(kernel="sigmoid")),
    "bayes": _case("grade", _scaled, naive_bayes.GaussianNB()),
    "neighbours": _case("grade", _scaled, neighbors.KNeighborsClassifier(4)),
    "neighbours-weighted": _case("value", _scaled, neighbors.KNeighborsRegressor(weights="distance", p=1)),
    "k-means": _case(None, _scaled, cluster.KMeans(4)),
    "calibrated": _case("grade", _scaled, CalibratedClassifierCV(svm.LinearSVC(), method="isotonic", cv=2)),
    "soft-vote": _case("grade", _scaled, ensemble.VotingClassifier(_stack(), voting="soft", weights=[2, 1])),
    "hard-vote": _case("grade", _scaled, ensemble.VotingClassifier(_stack())),
    "stacking": _case("grade", _scaled, ensemble.StackingClassifier(_stack(), passthrough=True)),
    "leaves-to-logistic": _case(
        "binary",
        _plain,
        GBDTLRClassifier(ensemble.RandomForestClassifier(3, max_depth=3), linear_model.LogisticRegression()),
    ),
    "text-logistic": _case("grade", _TF_IDF, linear_model.LogisticRegression()),
    "text-counts": _case("value", _text(CountVectorizer, ngram_range=(1, 3)), linear_model.Ridge()),
    "text-binary": _case(
        "binary",
        _text(CountVectorizer, binary=True, lowercase=False, tokenizer=Matcher(), stop_words="english"),
        svm.LinearSVC(),
    ),
    "text-scaled": _case(
        "value", _text(TfidfVectorizer, scaling.MaxAbsScaler(), norm=None), linear_model.Ridge()
    ),
    "text-normalised": _case("value", _text(CountVectorizer, scaling.Normalizer()), linear_model.Ridge()),
    "text-network": _case("grade", _TF_IDF, neural_network.MLPClassifier((8,), max_iter=40)),
    "text-forest": _case("grade", _TF_IDF, ensemble.RandomForestClassifier(10)),
    "text-xgboost": _case("binary", _TF_IDF, XGBClassifier(n_estimators=20)),
    "text-lightgbm": _case("value", _TF_IDF, LGBMRegressor(n_estimators=15, verbose=-1)),
    "select-first": _case("grade", None, SelectFirstClassifier(_FIRST)),
    "rules": _case("grade", _declared, RuleSetClassifier(_RULES, "mid")),
}
