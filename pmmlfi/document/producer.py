"""Who made a model: the exporter that wrote the file, and the learner that fitted the trees.

PMML leaves out much that the measures depend on, such as how trees were grown. This is the one place that
infers it, and only from parsed markup that programs write: the Header's Application, `algorithmName`, and
the form of the model. A `modelName` or a comment is the user's own text, and counts for nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from pmmlfi.document.model import Model


@dataclass(frozen=True)
class Learner:
    """A library that fits trees, and what it does by default."""

    name: str
    # What its own table of importances holds, the default first.
    measures: tuple[Literal["gain", "average gain", "splits", "cover", "permutation", "other"], ...] = ()
    # Whether boosting weighs a split by the loss's second derivatives, and the penalty λ that it adds.
    grows_by_newton: bool = False
    default_lambda: float = 0.0
    # Whether a forest scales each tree's gains to sum to 1 before it averages them.
    normalises_forest_trees: bool = False
    # Whether `field = value` is a set of one category, rather than a test of a one-hot column.
    groups_categories: bool = False


UNKNOWN_LEARNER = Learner("unknown")
SCIKIT_LEARN = Learner("scikit-learn", ("gain",), normalises_forest_trees=True)
HISTOGRAM_BOOSTING = Learner("scikit-learn's histogram boosting", grows_by_newton=True)
XGBOOST = Learner(
    "XGBoost", ("average gain", "gain", "splits", "cover"), grows_by_newton=True, default_lambda=1.0
)
LIGHTGBM = Learner("LightGBM", ("splits", "gain"), grows_by_newton=True, groups_categories=True)
CATBOOST = Learner("CatBoost", ("other",))
SPARK = Learner("Spark", ("gain",), normalises_forest_trees=True)
H2O = Learner("H2O", ("gain",))
R_GBM = Learner("gbm", ("gain",))
R_RANDOM_FOREST = Learner("randomForest", ("gain", "permutation"))
R_RANGER = Learner("ranger", ("gain", "permutation"))
R_RPART = Learner("rpart", ("other",))  # its gains include those of surrogates

# The first word that is part of an `algorithmName`, in lower case, names the learner.
_BY_ALGORITHM = {
    "xgboost": XGBOOST,
    "lightgbm": LIGHTGBM,
    "histgradientboosting": HISTOGRAM_BOOSTING,
    "sklearn.": SCIKIT_LEARN,
    "catboost": CATBOOST,
}
# R's packages, whose names are the whole `algorithmName`.
_R_PACKAGES = {each.name: each for each in (R_GBM, R_RANDOM_FOREST, R_RANGER, R_RPART)}


@dataclass(frozen=True)
class Exporter:
    """A program that writes PMML."""

    name: str
    # The Header's Application has one of these in its name, in lower case.
    signs: tuple[str, ...] = ()
    # Whose trees it writes, where the model does not say.
    learner: Learner = UNKNOWN_LEARNER
    # Whether it folds a split's last branch into the parent Node, which is then a leaf as well.
    compacts_trees: bool = False


UNKNOWN_EXPORTER = Exporter("unknown")
R2PMML = Exporter("r2pmml", ("r2pmml", "jpmml-r"), compacts_trees=True)
R_PMML = Exporter("R's pmml", ("r pmml generator", "rattle/pmml", "r/pmml"))
NYOKA = Exporter("Nyoka", ("nyoka",), SCIKIT_LEARN)
_EXPORTERS = (
    Exporter("sklearn2pmml", ("sklearn2pmml", "jpmml-sklearn"), SCIKIT_LEARN, compacts_trees=True),
    Exporter("JPMML-SparkML", ("jpmml-sparkml", "spark2pmml", "sparklyr2pmml"), SPARK, compacts_trees=True),
    Exporter("JPMML-XGBoost", ("jpmml-xgboost",), XGBOOST, compacts_trees=True),
    Exporter("JPMML-LightGBM", ("jpmml-lightgbm",), LIGHTGBM, compacts_trees=True),
    Exporter("JPMML-H2O", ("jpmml-h2o",), H2O, compacts_trees=True),
    R2PMML,
    Exporter("JPMML", ("jpmml", "2pmml"), compacts_trees=True),
    R_PMML,
    NYOKA,
    Exporter("CatBoost", ("catboost",), CATBOOST),
    Exporter("Spark", ("apache spark",), SPARK),
)


@dataclass(frozen=True)
class Producer:
    """The exporter of a model's file, and the learner of its trees."""

    exporter: Exporter
    learner: Learner

    @staticmethod
    def of(model: Model) -> "Producer":
        """The members of a stack can have different learners. An ensemble's is that of its first tree."""
        application = model.outline.root.find("Header/Application")
        name = "" if application is None else application.get("name", "").lower()
        exporter = next(
            (each for each in _EXPORTERS if any(sign in name for sign in each.signs)), UNKNOWN_EXPORTER
        )
        tree = next((each for each in model.walk() if each.kind == "TreeModel"), None)
        return Producer(exporter, _learner(tree, exporter) if tree else UNKNOWN_LEARNER)


def _algorithms(model: Model | None) -> Iterator[str]:
    while model:
        if name := model.element.get("algorithmName"):
            yield name
        model = model.parent


def _learner(tree: Model, exporter: Exporter) -> Learner:
    for algorithm in _algorithms(tree):
        named = (learner for word, learner in _BY_ALGORITHM.items() if word in algorithm.lower())
        if learner := _R_PACKAGES.get(algorithm) or next(named, None):
            return learner
    if exporter is NYOKA:
        return _learner_behind_nyoka(tree)
    return _learner_behind_r2pmml(tree) if exporter is R2PMML else exporter.learner


def _learner_behind_nyoka(tree: Model) -> Learner:
    """Only XGBoost's and LightGBM's trees fall back on a parent. One tests with `<`, the other with `<=`."""
    if tree.element.get("noTrueChildStrategy") != "returnLastPrediction":
        return SCIKIT_LEARN
    return XGBOOST if "lessThan" in _first_operators(tree) else LIGHTGBM


def _learner_behind_r2pmml(tree: Model) -> Learner:
    if tree.parent is None:
        return R_RPART
    if tree.parent.element.find("Segmentation[@multipleModelMethod='sum']") is not None:
        return R_GBM if "isMissing" in _first_operators(tree) else UNKNOWN_LEARNER
    return R_RANDOM_FOREST if tree.element.get("missingValueStrategy") == "nullPrediction" else R_RANGER


def _first_operators(tree: Model) -> set[str | None]:
    """The operators in the first tree of an ensemble that has any."""
    for member in tree.parent.segments if tree.parent else [tree]:
        if (root := member.element.find("Node")) is not None:
            tests = tree.outline.body(root).iterfind(".//Node/SimplePredicate")
            if operators := {test.get("operator") for test in tests}:
                return operators
    return set()
