"""The benchmarks' models. Each is built once, into benchmarks/work/, which needs Java and the `peers` extra.

python benchmarks/workloads.py [NAME]...
"""

import pickle
import shutil
import sys
import tempfile
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.compose import ColumnTransformer
from sklearn.datasets import make_classification, make_regression
from sklearn.ensemble import RandomForestClassifier, StackingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn2pmml import sklearn2pmml
from sklearn2pmml.decoration import Alias
from sklearn2pmml.pipeline import PMMLPipeline
from sklearn2pmml.preprocessing import CastTransformer, ExpressionTransformer
from timing import WORK
from xgboost import XGBClassifier

TARGET = "y"
ROWS = 30_000  # two thirds train, and one third evaluates
NUMBERS = [f"n{number}" for number in range(1, 21)]
LEVELS = {"c1": 3, "c2": 5, "c3": 8, "c4": 12, "c5": 20, "c6": 40}


@dataclass(frozen=True)
class Workload:
    """`original` is the fitted object that was exported. It takes `x_test` as it is."""

    name: str
    pmml: Path
    train_csv: Path
    test_csv: Path
    target: str = TARGET

    @cached_property
    def original(self):
        return pickle.loads(self.pmml.with_name("original.pickle").read_bytes())

    @cached_property
    def train(self):
        return pd.read_csv(self.train_csv)

    @cached_property
    def test(self):
        return pd.read_csv(self.test_csv)

    @property
    def x_test(self):
        return self.test.drop(columns=TARGET)

    @property
    def y_test(self):
        return self.test[TARGET]


def load(name):
    folder = WORK / name
    if not folder.exists():
        WORK.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=WORK) as draft:  # a build that stops leaves nothing behind
            _build(name, Path(draft))
            shutil.copytree(draft, folder)
    return Workload(name, folder / "model.pmml", folder / "train.csv", folder / "test.csv")


def _build(name, folder):
    table, steps = RECIPES[name]()
    cut = len(table) * 2 // 3
    table[:cut].to_csv(folder / "train.csv", index=False)
    table[cut:].to_csv(folder / "test.csv", index=False)
    pipeline = PMMLPipeline([(f"step{number}", step) for number, step in enumerate(steps)])
    pipeline.fit(table[:cut].drop(columns=TARGET), table[:cut][TARGET])
    original = make_pipeline(*steps) if len(steps) > 1 else steps[0]
    (folder / "original.pickle").write_bytes(pickle.dumps(original))
    if isinstance(original, RandomForestClassifier):
        for each in [original, *original.estimators_]:
            each.pmml_feature_importances_ = each.feature_importances_
    with redirect_stdout(StringIO()):
        # The exporter posts a failed export to its maker, unless Java knows no hosts.
        sklearn2pmml(pipeline, str(folder / "model.pmml"), java_opts=["-Djdk.net.hosts.file=/dev/null"])


def _table(x, y):
    return pd.DataFrame(x, columns=[f"x{number + 1}" for number in range(x.shape[1])]).assign(y=y)


def _dense(classes=2):
    return _table(
        *make_classification(ROWS, 50, n_informative=20, n_redundant=5, n_classes=classes, random_state=0)
    )


def _mixed(*, classes=True):
    """Twenty numbers, five of them with missing cells, and six categories."""
    x, y = make_regression(ROWS, len(NUMBERS), n_informative=12, noise=20, random_state=0)
    random = np.random.default_rng(0)
    table = pd.DataFrame(x, columns=NUMBERS)
    y = y / y.std() + 0.5 * table.n6 * table.n7
    for name, count in LEVELS.items():
        codes = random.integers(count, size=ROWS)
        table[name] = [f"v{code}" for code in codes]
        y += random.normal(0, 0.4, count)[codes]
    for name in NUMBERS[:5]:
        table.loc[random.random(ROWS) < 0.1, name] = np.nan
    return table.assign(y=(y > y.median()).astype(int) if classes else y)


def _one_hot(numeric, *derived):
    categories = ("categories", OneHotEncoder(sparse_output=False), list(LEVELS))
    return ColumnTransformer([("numbers", numeric, NUMBERS), *derived, categories])


def _scaled():
    return _one_hot(make_pipeline(SimpleImputer(), StandardScaler()))


def _derived(name, expression, *fields):
    return name, Alias(ExpressionTransformer(expression, dtype=float), name), list(fields)


def _pipeline():
    product = _derived("product", "X[0] * X[1]", "n6", "n7")
    blend = _derived("blend", "X[0] + X[1] - X[2]", "n8", "n9", "n10")
    return _mixed(), [_one_hot("passthrough", product, blend), XGBClassifier(n_estimators=200, max_depth=6)]


def _lightgbm_categories():
    casts = [(name, CastTransformer("category"), [name]) for name in LEVELS]
    columns = ColumnTransformer([("numbers", "passthrough", NUMBERS), *casts]).set_output(transform="pandas")
    return _mixed(classes=False), [columns, LGBMRegressor(n_estimators=300, random_state=0, verbose=-1)]


def _chain():
    """Sixty trees, each of which hands its prediction on to a final regression."""
    trees = [(f"t{n}", DecisionTreeRegressor(max_depth=6, max_features=8, random_state=n)) for n in range(60)]
    table = _table(*make_regression(ROWS, 30, n_informative=15, noise=10, random_state=0))
    return table, [StackingRegressor(trees, Ridge(), cv=2, passthrough=True)]


# Each gives the table and the steps of the pipeline.
RECIPES = {
    "boosted": lambda: (_dense(), [XGBClassifier(n_estimators=300, max_depth=6, random_state=0)]),
    "forest": lambda: (_dense(), [RandomForestClassifier(100, random_state=0)]),
    "large-forest": lambda: (_dense(), [RandomForestClassifier(153, random_state=0)]),
    "pipeline": _pipeline,
    "linear": lambda: (_mixed(), [_scaled(), LogisticRegression(max_iter=500)]),
    "network": lambda: (_mixed(), [_scaled(), MLPClassifier((100, 50), max_iter=15, random_state=0)]),
    "lightgbm-categories": _lightgbm_categories,
    "multiclass": lambda: (_dense(classes=5), [XGBClassifier(n_estimators=100, max_depth=5, random_state=0)]),
    "shallow": lambda: (_dense(), [XGBClassifier(n_estimators=2000, max_depth=2, random_state=0)]),
    "wide": lambda: (_table(*make_regression(6000, 2000, n_informative=200, random_state=0)), [Ridge()]),
    "chain": _chain,
}
SHAPES = [name for name in RECIPES if name != "large-forest"]

if __name__ == "__main__":
    for each in sys.argv[1:] or RECIPES:
        print(f"{each}: {load(each).pmml.stat().st_size / 1e6:.1f} MB", flush=True)
