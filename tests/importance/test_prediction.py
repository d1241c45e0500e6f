"""What is measured: the real prediction, against the right column, with offsets left in place."""

import numpy as np
import pandas as pd
import pytest
from markup import call, ensemble, linear, node, outputs, read, table, tree
from scipy.special import expit
from support import FIXTURES, LOANS, document, model, rows_of, run, tag

import pmmlfi
from pmmlfi.errors import DataError, Note
from pmmlfi.importance.prediction import positive_among


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(500, 2)), columns=["a", "b"])
    return frame.assign(y=(random.random(500) < expit(2 * frame.a + frame.b + 1)).astype(int))


def with_outputs(**expressions):
    """2a + b, as the output `raw`, and further outputs that are computed from it."""
    computed = (
        tag("OutputField", each, name=name, feature="transformedValue", dataType="double")
        for name, each in expressions.items()
    )
    return linear(before=tag("Output", tag("OutputField", name="raw"), *computed), a=2, b=1)


def logistic(score):
    return call("/", 1.0, call("+", 1.0, call("exp", call("*", -1.0, score))))


def test_a_later_output_that_finishes_the_prediction_is_measured(rows):
    ranking = pmmlfi.measure(read(with_outputs(link=call("+", "raw", 1.0), chance=logistic("link"))), rows)
    assert "'chance'" in ranking.provenance.describe()
    assert ranking.fit.predicted == pytest.approx(expit(2 * rows.a + rows.b + 1).mean())


@pytest.mark.parametrize("expression", [call("round", "raw"), call("*", "raw", "raw"), call("*", "raw", "b")])
def test_an_output_that_is_no_last_step_is_not(expression, rows):
    assert pmmlfi.measure(read(with_outputs(other=expression)), rows).settings["prediction"] is None


def test_jpmmls_exporters_have_the_whole_prediction_in_the_target(rows):
    markup = document(with_outputs(doubled=call("*", "raw", 2.0))).replace(
        b'<Header copyright=""/>', b'<Header><Application name="SkLearn2PMML package"/></Header>'
    )
    assert pmmlfi.measure(pmmlfi.read(markup), rows).settings["prediction"] is None


def test_output_overrides_the_choice_and_is_recorded(rows, write, tmp_path):
    path = write("model.pmml", document(with_outputs(only_b=call("*", "b", 3.0), chance=logistic("raw"))))
    data, out = write("rows.csv", rows.to_csv(index=False)), tmp_path / "out.pmml"
    assert run("annotate", path, "--data", data, "--output", "only_b", "-o", out).code == 0
    assert pmmlfi.read(out).model.field_importances.to_dict() == {"a": 0, "b": 1}
    assert "confirmed" in run("audit", out, "--data", data).stdout
    assert pmmlfi.measure(path, rows, output="y").fit.predicted is None  # the raw sum is no probability
    assert "Did you mean 'chance'" in run("rank", path, "--data", data, "--output", "chanse").stderr


def test_output_alone_still_names_the_file_to_write(tmp_path):
    assert (
        run("annotate", FIXTURES / "tree.pmml", "--data", LOANS, "--output", tmp_path / "out.pmml").code == 0
    )
    assert pmmlfi.read(tmp_path / "out.pmml").model.provenance.method == "permutation"


def cut_score(above="true", below="false"):
    """As CatBoost writes a classifier: a score, and a tree that turns it into true or false."""
    score = linear(1, outputs(approx={"dataType": "double"}), target=None, a=2, b=1)
    cut = tree(
        node("approx > 0", above),
        node("True", below),
        inputs=["approx"],
        target=None,
        functionName="classification",
    )
    return read(
        ensemble("modelChain", score, cut, functionName="classification"),
        {"a": "double", "b": "double", "y": "boolean"},
    )


@pytest.mark.parametrize("labels", [(0, 1), ("no", "yes"), ("good", "bad"), ("bad", "good"), (1, 2), (-1, 1)])
def test_the_score_behind_a_label_is_measured_against_any_two_labels(labels, rows):
    expected = pmmlfi.measure(read(linear(a=2, b=1)), rows)
    ranking = pmmlfi.measure(cut_score(), rows.assign(y=np.array(labels)[rows.y]))
    assert "score behind" in ranking.provenance.describe()
    assert ranking.fit.auc == pytest.approx(expected.fit.auc)
    np.testing.assert_allclose(ranking.frame()["importance"], expected.frame()["importance"])


def test_the_score_behind_probabilities_of_only_0_and_1_is_measured(rows):
    """As Spark's linear SVM is exported."""
    cut = tag(
        "OutputField",
        call("threshold", "margin", 0.0),
        name="cut",
        feature="transformedValue",
        dataType="double",
    )
    score = linear(1, tag("Output", tag("OutputField", name="margin"), cut), target=None, a=2, b=1)
    last = model(body=table(0, "1", cut=1) + table(0, "0"), inputs=["cut"], functionName="classification")
    markup = ensemble("modelChain", score, last, treatment="returnMissing", functionName="classification")
    found = pmmlfi.rank(read(markup, {"a": "double", "b": "double", "y": ["0", "1"]}), rows)
    np.testing.assert_allclose(found, pmmlfi.rank(read(linear(a=2, b=1)), rows))


def test_a_cut_that_is_the_wrong_way_round_is_named(rows):
    assert pmmlfi.measure(cut_score("false", "true"), rows).fit.is_reversed


@pytest.mark.parametrize(
    ("names", "positive"),
    [(["yes", "no"], "yes"), (["TRUE", "false"], "TRUE"), (["10", "9"], "10"), (["good", "bad"], "good")],
)
def test_the_positive_class_does_not_depend_on_the_order(names, positive):
    assert [each[positive_among(each)] for each in (names, names[::-1])] == [positive, positive]


def poisson_with_offset(offset="t"):
    parameters = tag("ParameterList", tag("Parameter", name="p")) + tag(
        "CovariateList", tag("Predictor", name="a")
    )
    matrices = tag("PPMatrix", tag("PPCell", value=1, predictorName="a", parameterName="p"))
    matrices += tag("ParamMatrix", tag("PCell", parameterName="p", beta=0.5))
    settings = {"modelType": "generalizedLinear", "distribution": "poisson", "linkFunction": "log"}
    return read(
        model("GeneralRegressionModel", parameters + matrices, "at", offsetVariable=offset, **settings), "aty"
    )


@pytest.mark.parametrize("features", [False, True])
def test_an_offset_stays_with_its_row_and_gets_no_share(features):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(500, 2)), columns=["a", "t"])
    ranking = pmmlfi.measure(
        poisson_with_offset(), rows.assign(y=random.poisson(np.exp(rows.a / 2 + rows.t))), features=features
    )
    assert ranking.frame()["share"].to_dict() == {"a": 1, "t": 0}
    assert "'t' stays with its row" in ranking.provenance.describe()


@pytest.mark.parametrize(
    ("name", "column", "recode"),
    [
        ("logistic", "default", lambda labels: labels),
        ("logistic", "default", lambda labels: labels.map({"yes": "bad", "no": "good"})),
        ("xgboost", "grade", lambda labels: labels),
        ("lightgbm", "rate", lambda numbers: numbers),
    ],
)
def test_a_label_under_another_name_is_asked_for(name, column, recode, loans):
    inputs = loans.drop(columns=["default", "grade", "rate"]).assign(
        id=np.random.default_rng(0).permutation(400)
    )
    path = FIXTURES / f"{name}.pmml"
    with pytest.raises(DataError, match="`target='outcome'`"):
        pmmlfi.measure(path, inputs.assign(outcome=recode(loans[column])))
    unlabelled = pmmlfi.measure(path, inputs)
    assert "no target column" in unlabelled.provenance.describe()
    assert unlabelled.fit is None
    assert pmmlfi.rank(path, loans, target=False).equals(unlabelled.frame())


def test_the_command_offers_its_own_flags(loans, write):
    data = write("rows.csv", loans.rename(columns={"default": "went bad"}).to_csv(index=False))
    asked = run("rank", FIXTURES / "tree.pmml", "--data", data)
    assert asked.code == 2
    assert "--target 'went bad'. Or give --no-target" in asked.stderr
    assert "No target is used" in run("rank", FIXTURES / "tree.pmml", "--data", data, "--no-target").stderr
    assert run("rank", FIXTURES / "tree.pmml", "--data", data, "--no-target", "--target", "x").code == 2


def test_a_near_miss_of_the_targets_name_is_pointed_out(loans):
    rows = loans.drop(columns=["default", "grade", "rate"]).assign(rates=1.0)
    with pytest.warns(Note, match="no column for the target 'rate'. Did you mean 'rates'"):
        pmmlfi.measure(FIXTURES / "lightgbm.pmml", rows)


def test_one_of_several_targets_is_named_with_its_column(rows, write, tmp_path):
    members = linear(target="y1", a=1), linear(target="y2", b=1)
    markup = ensemble("multiModelChain", *members, target="y1").replace(
        "<MiningSchema>", '<MiningSchema><MiningField name="y2" usageType="target"/>', 1
    )
    path = write("model.pmml", document(markup, ["a", "b", "y1", "y2"]))
    data = write("rows.csv", rows.assign(r=rows.b + rows.a / 10).to_csv(index=False))
    assert "--target y2=r" in run("rank", path, "--data", data, "--target", "r").stderr
    assert [
        row["share"]
        for row in rows_of("rank", path, "--data", data, "--target", "y2=r")
        if row["field"] == "b"
    ] == [1]
    assert run("annotate", path, "--data", data, "--target", "y2=r", "-o", tmp_path / "out.pmml").code == 0
    assert "confirmed" in run("audit", tmp_path / "out.pmml", "--data", data).stdout


@pytest.mark.parametrize("features", [False, True])
def test_a_predictor_that_is_also_the_offset_is_shuffled_only_as_the_predictor(features):
    random = np.random.default_rng(0)
    a = random.normal(size=500)
    rows = pd.DataFrame({"a": a, "t": a, "y": random.poisson(np.exp(a / 2 + a))})
    both, apart = (pmmlfi.rank(poisson_with_offset(each), rows, features=features) for each in "at")
    assert both.importance["a"] == pytest.approx(apart.importance["a"])
