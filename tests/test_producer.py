import pytest
from markup import node, tree
from support import FIXTURES, SHARED, document, model, needs_shared, rows_of, segmentation

import pmmlfi
from pmmlfi.document.producer import Producer


def producer_of(source, path="/"):
    return Producer.of(pmmlfi.read(source).model.segment(path))


@pytest.mark.parametrize(
    ("fixture", "learner"),
    [("forest", "scikit-learn"), ("xgboost", "XGBoost"), ("lightgbm", "LightGBM"), ("logistic", "unknown")],
)
def test_the_fixtures_name_their_learners(fixture, learner):
    producer = producer_of(FIXTURES / f"{fixture}.pmml")
    assert (producer.exporter.name, producer.learner.name) == ("sklearn2pmml", learner)


@needs_shared
@pytest.mark.parametrize(
    ("case", "learner"),
    [
        ("catboost-classifier", "CatBoost"),
        ("flaml-lgbm", "LightGBM"),
        ("nyoka-gbm", "scikit-learn"),
        ("nyoka-lightgbm", "LightGBM"),
        ("nyoka-xgboost", "XGBoost"),
        ("r2pmml-gbm-bernoulli", "gbm"),
        ("r2pmml-randomforest", "randomForest"),
        ("r2pmml-ranger-regression", "ranger"),
        ("r2pmml-rpart-regression", "rpart"),
        ("r2pmml-xgboost", "XGBoost"),
        ("rpmml-gbm-gaussian", "gbm"),
        ("rpmml-randomforest", "randomForest"),
        ("rpmml-rpart-missing", "rpart"),
        ("rpmml-xgboost", "XGBoost"),
        ("spark-gbt", "Spark"),
    ],
)
def test_other_exporters_show_their_learners(case, learner):
    assert producer_of(SHARED / "producers" / case / "model.pmml").learner.name == learner


def test_each_member_of_a_stack_has_its_own_learner():
    members = [tree(node("True", 1), algorithmName=name) for name in ("LightGBM", "sklearn.tree.Tree", None)]
    stack = document(model("MiningModel", segmentation(*members), algorithmName="XGBoost (GBTree)"))
    learners = [producer_of(stack, path).learner.name for path in ("/1", "/2", "/3")]
    assert learners == ["LightGBM", "scikit-learn", "XGBoost"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<MiningModel ", '<MiningModel modelName="xgb lightgbm JPMML" '),
        ("<True/>", "<True/><!-- <SimpleSetPredicate/> xgboost -->"),
        ("<True/>", "<Extension><SimpleSetPredicate/></Extension><True/>"),
    ],
)
def test_names_comments_and_extensions_change_nothing(tmp_path, old, new):
    plain, changed = FIXTURES / "boosted.pmml", tmp_path / "model.pmml"
    changed.write_text(plain.read_text().replace(old, new))
    assert producer_of(changed) == producer_of(plain)
    splits = ("--method", "splits", "--features")
    assert rows_of("rank", changed, *splits) == rows_of("rank", plain, *splits)
