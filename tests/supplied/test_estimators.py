"""A fitted estimator's own importances, written into its export."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    BaggingRegressor,
    GradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    StackingRegressor,
    VotingRegressor,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from support import (
    FIXTURES,
    LOANS,
    SHARED,
    answers,
    derived,
    document,
    export_file,
    local,
    model,
    needs_shared,
    segmentation,
    tag,
)

import pmmlfi
from pmmlfi import PmmlfiError

NUMBERS, CATEGORIES = ["age", "income", "debt", "children"], ["purpose", "housing"]
INPUTS = [*NUMBERS, "tenure", *CATEGORIES]
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(200, 3)) * [1, 10, 100], columns=list("abc"))
Y = 3 * X.a - 0.2 * X.b + 0.01 * X.c


def ratio(name, function):
    return FunctionTransformer(lambda x: function(x).to_frame(), feature_names_out=lambda *_: [name])


def as_in_fixtures(estimator, *, imputed=True, scaled=False):
    """The pipeline of fixtures/make.py, with none of the exporter's classes."""

    def numeric(*steps):
        return make_pipeline(*steps, StandardScaler() if scaled else "passthrough")

    columns = make_column_transformer(
        (numeric(), NUMBERS),
        (numeric(SimpleImputer() if imputed else "passthrough"), ["tenure"]),
        (numeric(ratio("debt_ratio", lambda x: x.debt / x.income)), ["debt", "income"]),
        (OneHotEncoder(sparse_output=False), CATEGORIES),
    )
    return make_pipeline(columns, estimator)


def annotated(source, estimator, *data, **options):
    """As it is read again."""
    file = pmmlfi.read(FIXTURES / f"{source}.pmml" if isinstance(source, str) else source)
    file.annotate_estimator(estimator, *data, **options)
    return pmmlfi.read(file.to_bytes())


@pytest.fixture
def forest(loans):
    estimator = RandomForestClassifier(7, max_depth=4, random_state=0)
    return as_in_fixtures(estimator).fit(loans[INPUTS], loans.default)


def test_a_forest_and_its_members_state_what_jpmml_writes(forest):
    file, reference = annotated("forest", forest, LOANS, members=True), pmmlfi.read(FIXTURES / "forest.pmml")
    for own, theirs in zip(file.model.walk(), reference.model.walk(), strict=True):
        assert own.stated_fields() == pytest.approx(theirs.stated_fields())
        assert dict(own.stated_features()) == pytest.approx(dict(theirs.stated_features()))


def test_the_record_names_the_estimator_and_is_valid(forest, loans):
    file = annotated("forest", forest, members=True)
    assert "sklearn.RandomForestClassifier" in file.model.provenance.describe()
    assert file.validate() == []
    for data in (None, loans):
        assert [each for each in pmmlfi.audit(file, data) if each.severity == "error"] == []


def test_a_search_gives_its_best_estimator(loans):
    pipeline = as_in_fixtures(DecisionTreeClassifier(random_state=0))
    search = GridSearchCV(pipeline, {"decisiontreeclassifier__max_depth": [5]}, cv=2)
    file = annotated("tree", search.fit(loans[INPUTS], loans.default), loans)
    assert file.model.stated_fields() == pytest.approx(
        pmmlfi.read(FIXTURES / "tree.pmml").model.stated_fields()
    )


def test_xgboost_gives_total_gain_and_each_class_its_own_trees(loans):
    xgboost = pytest.importorskip("xgboost")
    pipeline = as_in_fixtures(xgboost.XGBClassifier(n_estimators=6, max_depth=3, n_jobs=1), imputed=False)
    pipeline.fit(loans[INPUTS], loans.grade.map("ABC".index))
    file, known = annotated("xgboost", pipeline, loans, members=True), answers("xgboost")
    expected = dict(zip(known["features"], known["importances"]["total_gain"], strict=True))
    assert dict(file.model.stated_features()) == pytest.approx(expected, rel=1e-5)
    gains = (
        pipeline[-1].get_booster().trees_to_dataframe().query("Feature != 'Leaf'").groupby("Tree").Gain.sum()
    )
    assert file.model.segment("/2/3").field_importances.sum() == pytest.approx(gains[2 * 3 + 1], rel=1e-5)
    as_it_stands = annotated("xgboost", pipeline, attribute="feature_importances_")
    assert as_it_stands.model.feature_importances.tolist() == pipeline[-1].feature_importances_.tolist()


def test_lightgbm_and_its_booster_give_total_gain(loans):
    lightgbm = pytest.importorskip("lightgbm")
    estimator = lightgbm.LGBMRegressor(
        n_estimators=15, num_leaves=8, min_data_per_group=10, verbose=-1, n_jobs=1
    )
    estimator.fit(loans[INPUTS].astype(dict.fromkeys(CATEGORIES, "category")), loans.rate)
    known = answers("lightgbm")
    for each in (estimator, estimator.booster_):
        file = annotated("lightgbm", each, LOANS, members=True)
        expected = dict(zip(known["features"], known["importances"]["gain"], strict=True))
        assert dict(file.model.stated_features()) == pytest.approx(expected, rel=1e-5)
        total = sum(tree.feature_importances for tree in file.model.segments)
        assert total.to_dict() == pytest.approx(expected, rel=1e-5)


def trees(count, inputs="abc"):
    tests = "".join(tag("Node", tag("SimplePredicate", field=name)) for name in inputs)
    members = [model("TreeModel", tag("Node", tests), inputs)] * count
    return document(model("MiningModel", segmentation(*members, method="sum"), inputs), inputs)


def test_trees_after_the_best_round_count_only_if_they_were_exported():
    xgboost = pytest.importorskip("xgboost")
    estimator = xgboost.XGBRegressor(n_estimators=9, early_stopping_rounds=2, n_jobs=1)
    booster = estimator.fit(X, Y, eval_set=[(X, -Y)], verbose=False).get_booster()
    for exported in (booster[:1], booster):
        file = annotated(trees(exported.num_boosted_rounds()), estimator, members=True)
        stated = {name: value for name, value in file.model.stated_fields().items() if value}
        assert stated == pytest.approx(exported.get_score(importance_type="total_gain"), rel=1e-5)


def test_catboost(tmp_path):
    catboost = pytest.importorskip("catboost")
    estimator = catboost.CatBoostClassifier(4, depth=3, verbose=0, thread_count=1, allow_writing_files=False)
    estimator.fit(X, Y > 0).save_model(str(tmp_path / "m.pmml"), format="pmml")
    file = annotated(tmp_path / "m.pmml", estimator, X, members=True)
    assert file.model.field_importances.tolist() == pytest.approx(estimator.feature_importances_)
    assert file.model.segment("/1/4").field_importances.sum() == pytest.approx(100)


def test_histogram_boosting_credits_the_columns_that_it_reorders():
    x = X.assign(c=pd.Categorical(X.c > 0))
    target = 5.0 * (X.c > 0)
    estimator = HistGradientBoostingRegressor(max_iter=1).fit(x, target)
    expected = {"a": 0, "b": 0, "c": ((target - target.mean()) ** 2).sum()}
    assert annotated(trees(1), estimator).model.stated_fields() == pytest.approx(expected, abs=1e-3)


def test_a_bagged_member_sees_a_draw_of_the_columns():
    estimator = BaggingRegressor(DecisionTreeRegressor(), 3, max_features=1, random_state=0).fit(X, Y)
    file = annotated(trees(3), estimator, members=True)
    drawn = [X.columns[columns[0]] for columns in estimator.estimators_features_]
    assert [member.field_importances.idxmax() for member in file.model.segments] == drawn
    assert file.model.stated_fields() == pytest.approx({name: drawn.count(name) / 3 for name in "abc"})


def linear(**coefficients):
    terms = (tag("NumericPredictor", name=name, coefficient=value) for name, value in coefficients.items())
    table = tag("RegressionTable", *terms, intercept=0)
    return document(model(body=table, inputs=list(coefficients)), [*coefficients, "y"])


SIZES = (np.abs([3, 0.2, 0.01]) * X.std(ddof=0)).to_dict()


def test_coefficients_are_scaled_by_rows_or_by_the_pipelines_scaler():
    content, plain = linear(a=3, b=-0.2, c=0.01), LinearRegression().fit(X, Y)
    assert annotated(content, plain, X).model.stated_fields() == pytest.approx(SIZES)
    scaled = make_pipeline(StandardScaler(), SelectKBest(f_regression, k=3), LinearRegression()).fit(X, Y)
    assert annotated(content, scaled).model.stated_fields() == pytest.approx(SIZES)
    with pytest.raises(PmmlfiError, match=r"not standardised.*`data=`"):
        annotated(content, plain)


def test_a_logistic_regression_states_what_its_file_gives(loans):
    pipeline = as_in_fixtures(LogisticRegression(), scaled=True).fit(loans[INPUTS], loans.default)
    file = annotated("logistic", pipeline, loans)
    measured = pmmlfi.rank(file, loans, "coefficients", features=True).importance.to_dict()
    assert dict(file.model.stated_features()) == pytest.approx(measured, rel=1e-3)


def test_an_unnamed_array_is_followed_through_a_transformer_that_reorders_it():
    content = linear(x3=0.01, x1=3, x2=-0.2)
    columns = ColumnTransformer([("first", "passthrough", [2])], remainder="passthrough")
    pipeline = make_pipeline(columns, LinearRegression()).fit(X.to_numpy(), Y)
    expected = dict(zip(["x1", "x2", "x3"], SIZES.values(), strict=True))
    assert annotated(content, pipeline, X.to_numpy()).model.stated_fields() == pytest.approx(expected)
    assert annotated(content, pipeline, X[list("cba")], names=list("abc")).model.stated_fields() == (
        pytest.approx(expected)
    )
    with pytest.raises(PmmlfiError, match="without its pipeline"):
        annotated(content, pipeline[-1])


def test_the_pipeline_tells_words_from_columns_and_one_decomposition_from_another():
    x = X.assign(note=RANDOM.choice(["aa", "aa aa", "zz"], len(X)), aa=RANDOM.normal(size=len(X)))
    steps = [("p", PCA(1), ["b", "c"]), ("q", PCA(1), ["a"]), ("r", CountVectorizer(), "note")]
    tree = DecisionTreeRegressor(random_state=0)
    pipeline = make_pipeline(ColumnTransformer([*steps, ("s", StandardScaler(), ["aa"])]), tree)
    bc, a, first, second, aa = pipeline.fit(x, Y + x.aa + x.note.str.len())[-1].feature_importances_
    words = (
        derived(w * 2, expression=tag("TextIndex", tag("Constant", w), textField="note"))
        for w in ("aa", "zz")
    )
    body = local(derived("pca(a)[0]", "a"), derived("pca(b, c)[0]", "b", "c"), *words)
    file = annotated(document(model(body=body, inputs=list(x)), list(x)), pipeline)
    expected = {"a": a, "b": bc / 2, "c": bc / 2, "note": first + second, "aa": aa}
    assert file.model.stated_fields() == pytest.approx(expected)


def test_a_column_that_is_transformed_in_several_ways_has_a_name_for_each():
    steps = [MinMaxScaler(), FunctionTransformer(np.exp), "passthrough", StandardScaler()]
    columns = make_column_transformer(*((step, ["a"]) for step in steps))
    pipeline = make_pipeline(columns, DecisionTreeRegressor(max_depth=2)).fit(X, Y)
    body = local(*(derived(f"{each}(a)", "a") for each in ("standardScaler", "exp", "minMaxScaler")))
    stated = annotated(document(model(body=body)), pipeline).model.stated_features()
    assert [name for name, _ in stated] == ["minMaxScaler(a)", "exp(a)", "a", "standardScaler(a)"]


def test_the_transformers_of_sklearn2pmml_are_followed():
    decoration = pytest.importorskip("sklearn2pmml.decoration")
    preprocessing = pytest.importorskip("sklearn2pmml.preprocessing")
    columns = make_column_transformer(
        (decoration.MultiDomain([decoration.ContinuousDomain(), None]), ["b", "a"]),
        (preprocessing.PowerFunctionTransformer(2), ["a", "b"]),
        (preprocessing.AggregateTransformer("max"), ["a", "b"]),
        (preprocessing.PMMLLabelBinarizer(), ["c"]),
    )
    x = X.assign(c=np.where(X.c > 0, "up", "down"))
    pipeline = make_pipeline(columns, DecisionTreeRegressor()).fit(x, Y)
    fields = {"a": "double", "b": "double", "c": ["up", "down"]}
    content = document(model(body=local(derived("max(a, b)", "a", "b")), inputs="abc"), fields)
    names = [name for name, _ in annotated(content, pipeline).model.stated_features()]
    assert names == ["b", "a", "a^2", "b^2", "max(a, b)", "c=down", "c=up"]


def on(column, estimator):
    return make_pipeline(make_column_transformer(("passthrough", [column])), estimator)


def test_a_stack_states_its_final_estimator_and_a_vote_only_its_members():
    firsts = [("one", on("b", DecisionTreeRegressor(max_depth=2))), ("two", on("a", KNeighborsRegressor()))]
    links = [
        model(body=tag("Output", tag("OutputField", name=f"predict({number})")), inputs=name)
        for number, name in enumerate("ba")
    ]
    last = model("TreeModel", inputs=["predict(0)", "predict(1)"])
    stack = StackingRegressor(firsts, DecisionTreeRegressor(max_depth=3), cv=2).fit(X, Y)
    file = annotated(
        document(model("MiningModel", segmentation(*links, last, method="modelChain"))), stack, members=True
    )
    b, a = stack.final_estimator_.feature_importances_
    expected = [{"a": a, "b": b}, {"b": 1}, {}, {"predict(0)": b, "predict(1)": a}]
    assert [each.stated_fields() for each in file.model.walk()] == expected

    content, vote = document(model("MiningModel", segmentation(*links))), VotingRegressor(firsts).fit(X, Y)
    assert [each.stated_fields() for each in annotated(content, vote, members=True).model.walk()] == [
        {},
        {"b": 1},
        {},
    ]
    with pytest.raises(PmmlfiError, match="`members=True`"):
        annotated(content, vote)


def test_the_export_of_another_estimator_is_refused_and_left_alone(loans):
    other = as_in_fixtures(RandomForestClassifier(6, max_depth=4)).fit(loans[INPUTS], loans.default)
    file = pmmlfi.read(FIXTURES / "forest.pmml")
    with pytest.raises(PmmlfiError, match="predicts otherwise"):
        file.annotate_estimator(other, loans)
    with pytest.raises(PmmlfiError, match="has 7 members where RandomForestClassifier has 6"):
        file.annotate_estimator(other, members=True)
    assert file.to_bytes() == (FIXTURES / "forest.pmml").read_bytes()


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (None, {}, "fitted estimator"),
        ("model.pkl", {}, "fitted estimator"),
        (LinearRegression(), {}, "not fitted"),
        (make_pipeline(StandardScaler(), LinearRegression()), {}, "not fitted"),
        (KNeighborsRegressor().fit(X, Y), {}, "no importances of its own"),
        (LinearRegression().fit(X.to_numpy(), Y), {}, "`names=`"),
        (LinearRegression().fit(X.to_numpy(), Y), {"names": ["a"]}, "has 1 names"),
        (LinearRegression().fit(X, Y), {"data": X[["a"]]}, "no column 'b', 'c'"),
        (LinearRegression().fit(X, Y), {"attribute": "weights_"}, "has no weights_"),
        (DecisionTreeRegressor().fit(X.rename(columns={"a": "z"}), Y), {}, "no feature 'z'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_does_not_fit_is_refused(estimator, options, message):
    with pytest.raises(PmmlfiError, match=message):
        annotated(linear(a=3, b=-0.2, c=0.01), estimator, **options)


def test_no_library_of_estimators_is_imported():
    code = (
        "import sys, pmmlfi.estimators.annotating; print({'sklearn', 'xgboost', 'lightgbm'} & {*sys.modules})"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@needs_shared
@pytest.mark.parametrize(
    ("export", "estimator"),
    [
        ("decision-tree-audit", DecisionTreeClassifier(random_state=13)),
        ("random-forest-audit", RandomForestClassifier(31, random_state=13)),
        ("gradient-boosting-audit", GradientBoostingClassifier(n_estimators=31, random_state=13)),
    ],
)
def test_the_references_values(export, estimator):
    rows = pd.read_csv(SHARED / "exports" / export / "data.csv")
    columns = make_column_transformer(
        ("passthrough", ["Age", "Hours", "Income"]),
        (ratio("Hourly_Income", lambda x: x.Income / (x.Hours * 52)), ["Income", "Hours"]),
        (OneHotEncoder(sparse_output=False), list(rows.columns[:5])),
    )
    pipeline = make_pipeline(columns, estimator).fit(rows.drop(columns="Adjusted"), rows.Adjusted)
    file = annotated(export_file(export), pipeline, rows, members=True)
    for own, theirs in zip(
        file.model.walk(), pmmlfi.read(export_file(export, "reference")).model.walk(), strict=True
    ):
        assert own.stated_fields() == pytest.approx(theirs.stated_fields(), abs=1e-12)
        assert dict(own.stated_features()) == pytest.approx(dict(theirs.stated_features()), abs=1e-12)


@needs_shared
def test_the_references_of_boosters_hold_their_feature_importances():
    xgboost, lightgbm = pytest.importorskip("xgboost"), pytest.importorskip("lightgbm")
    columns = make_column_transformer(
        (StandardScaler(), ["Age", "Hours", "Income"]),
        (ratio("Hourly_Income", lambda x: x.Income / (x.Hours * 52)), ["Income", "Hours"]),
        (OneHotEncoder(sparse_output=False), ["Education", "Employment", "Gender", "Marital", "Occupation"]),
    )
    boosted = make_pipeline(columns, xgboost.XGBClassifier(n_estimators=31, max_depth=4, n_jobs=1))
    for export, target, estimator in [
        ("xgboost-audit", "Adjusted", boosted),
        ("lightgbm-auto-missing", "mpg", lightgbm.LGBMRegressor(n_estimators=31, verbose=-1, n_jobs=1)),
    ]:
        rows = pd.read_csv(SHARED / "exports" / export / "data.csv")
        estimator.fit(rows.drop(columns=target), rows[target])
        file = annotated(export_file(export), estimator, rows, attribute="feature_importances_")
        expected = dict(pmmlfi.read(export_file(export, "reference")).model.stated_features())
        assert dict(file.model.stated_features()) == pytest.approx(expected, abs=1e-7)
