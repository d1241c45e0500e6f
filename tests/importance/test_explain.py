"""What `explain` says it explains: classes, scales, reasons, ids, batches and plots."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from markup import call, linear, node, outputs, read, table, tree, when
from support import FIXTURES, LOANS, model, rows_of, run, tag

import pmmlfi
from pmmlfi.errors import DataError, Note

BOOSTED, NETWORK, CLASSES = (FIXTURES / f"{name}.pmml" for name in ("boosted", "network", "xgboost"))
ROWS = pd.DataFrame({"a": [0.0, 1, 2, 5], "b": [3.0, -1, 0, 2]})


def logistic(classes, before="", target="y"):
    """The log-odds of the first class are a - b."""
    body = before + table(category=classes[0], a=1, b=-1) + table(category=classes[1])
    markup = model(body=body, target=target, functionName="classification", normalizationMethod="logit")
    return read(markup, {"a": "double", "b": "double", target: list(classes)})


def scorecard(**attributes):
    def characteristic(field, points):
        low = tag("Attribute", when(f"{field} < 1"), partialScore=0, reasonCode=f"{field}_low")
        high = tag("Attribute", when("True"), partialScore=points, reasonCode=f"{field}_high")
        return tag("Characteristic", low, high, name=field, baselineScore=points / 2)

    body = tag("Characteristics", characteristic("a", 8), characteristic("b", 40))
    return read(model("Scorecard", body, **attributes))


@pytest.mark.parametrize(
    ("classes", "positive"), [(("yes", "no"), "yes"), (("no", "yes"), "yes"), (("0", "1"), "1")]
)
def test_the_positive_class_is_explained_wherever_the_file_puts_it(classes, positive):
    found = pmmlfi.contributions(logistic(classes), ROWS)
    assert found.attrs["classes"] == [positive]
    np.testing.assert_allclose(found.sum(axis=1), (ROWS.a - ROWS.b) * (1 if classes[0] == positive else -1))


@pytest.mark.parametrize(("path", "label"), [(BOOSTED, "no"), (BOOSTED, "YES"), (CLASSES, "B")])
def test_any_class_adds_up_to_its_probability(path, label, loans):
    found = pmmlfi.explain(path, loans[:5], background=loans, class_=label, scale="probability", samples=8)
    (name,) = found.classes
    assert (name.upper(), found.quantity()) == (label.upper(), f"the probability of {name!r}")
    expected = pmmlfi.Scorer(path).predict(loans[:5])[f"probability({name})"]
    np.testing.assert_allclose(found.frame().sum(axis=1), expected, atol=1e-6)


def test_a_named_output_is_explained_on_its_own_scale():
    points = call("-", 600, call("*", 50, call("ln", call("/", "p", call("-", 1, "p")))))
    fields = outputs(p={"feature": "probability", "value": "yes"}).replace(
        "</Output>", tag("OutputField", points, name="points", feature="transformedValue") + "</Output>"
    )
    document = logistic(("yes", "no"), fields)
    found = pmmlfi.explain(document, ROWS, output="points")
    assert "add up to the output 'points'. They are exact." in found.describe()
    np.testing.assert_allclose(found.frame().a, -50 * (ROWS.a - 2))
    with pytest.raises(DataError, match="give `output='points'`"):
        pmmlfi.explain(document, ROWS, target="points")
    with pytest.raises(DataError, match="'points' is no probability"):
        pmmlfi.explain(document, ROWS, output="points", scale="probability")


def test_the_votes_of_an_svm_are_no_probability():
    def machine(first, second, field):
        coefficients = tag("Coefficients", *(tag("Coefficient", value=int(each == field)) for each in "ab"))
        return tag("SupportVectorMachine", coefficients, targetCategory=first, alternateTargetCategory=second)

    fields = tag("VectorFields", *(tag("FieldRef", field=each) for each in "ab"))
    body = tag("LinearKernelType") + tag("VectorDictionary", fields)
    body += machine("p", "q", "a") + machine("p", "r", "b") + machine("q", "r", "b")
    settings = {"functionName": "classification", "svmRepresentation": "Coefficients"}
    document = read(
        model("SupportVectorMachineModel", body, **settings), {"a": "double", "b": "double", "y": list("pqr")}
    )
    found = pmmlfi.explain(document, ROWS, samples=8)
    assert "probab" not in found.describe() + found.top(1).to_string()
    with pytest.raises(DataError, match="no probabilities"):
        pmmlfi.explain(document, ROWS, scale="probability")


@pytest.mark.parametrize(
    "arguments",
    [
        {"class_": "maybe"},
        {"scale": "odds"},
        {"samples": 2},
        {"samples": "many"},
        {"seed": -1},
        {"row": 0},
        {"row": 401},
        {"id": "nobody"},
        {"id": 3},
        {"features": "yes"},
        {"groups": ["age"]},
        {"groups": {"g": 3}},
        {"groups": {"g": ["wage"]}},
        {"background": 1},
        {"data": None},
        {"model": None},
    ],
    ids=str,
)
def test_a_wrong_argument_gets_a_clear_error(arguments):
    with pytest.raises(pmmlfi.PmmlfiError):
        pmmlfi.explain(**{"model": BOOSTED, "data": LOANS, **arguments})


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ("--samples 8", 0, "--samples is not used"),
        ("--seed 3", 0, "--seed is not used"),
        ("--target grade", 0, "--target grade is not used"),
        ("--adverse", 2, "goes with --top"),
        ("--top 1 --adverse", 2, "needs --background"),
        ("--top 1 --adverse-when higher", 2, "goes with --adverse"),
        ("--top 1 --standard-errors", 2, "either"),
        ("--output rows.csv", 2, "give -o rows.csv"),
    ],
)
def test_no_option_is_silently_ignored(options, code, words):
    result = run("explain", BOOSTED, "--data", LOANS, *options.split())
    assert (result.code, words in result.stderr) == (code, True)


def test_adverse_reasons_push_towards_the_class_and_the_strongest_is_first(loans):
    for label in ("yes", "no"):
        found = pmmlfi.explain(BOOSTED, loans[:50], background=loans, class_=label)
        table = found.frame().drop(columns="base")
        expected = [name for _, row in table.iterrows() for name in row[row > 0].nlargest(3).index]
        assert found.top(3, adverse=True).field.tolist() == expected
    with pytest.raises(DataError, match="needs `background=`"):
        pmmlfi.explain(BOOSTED, loans).top(3, adverse=True)


@pytest.mark.parametrize(
    ("document", "when", "sign"),
    [
        (scorecard(), None, -1),
        (scorecard(reasonCodeAlgorithm="pointsAbove"), None, 1),
        (read(linear(a=1, b=1)), None, -1),
        (read(linear(a=1, b=1)), "higher", 1),
        (read(model(body=table(a=1, b=1), normalizationMethod="logit")), None, 1),
    ],
)
def test_which_way_is_adverse_for_a_number(document, when, sign):
    reasons = pmmlfi.explain(document, ROWS, background=ROWS).top(2, adverse=True, adverse_when=when)
    assert set(np.sign(reasons.contribution)) == {sign}


@pytest.mark.parametrize(
    "document", [logistic(("left", "stayed")), logistic(("yes", "no"), target="approved")]
)
def test_an_adverse_class_is_not_guessed(document):
    with pytest.raises(DataError, match="which class"):
        pmmlfi.explain(document, ROWS, background=ROWS).top(1, adverse=True)


@pytest.mark.parametrize(
    ("classes", "first_is_adverse"), [(("Bad", "Good"), True), (("accepted", "rejected"), False)]
)
def test_a_class_that_is_plainly_adverse_need_not_be_named(classes, first_is_adverse):
    reasons = pmmlfi.explain(logistic(classes), ROWS, background=ROWS).top(2, adverse=True)
    assert reasons.value[reasons.field == "a"].tolist() == ([5] if first_is_adverse else [0, 1])


def test_catboosts_false_and_true_are_not_taken_for_good_and_bad():
    """It writes them for any two labels, so `true` is 'good' if the other is 'bad'."""
    sides = node("a < 1", "false"), node("a >= 1", "true")
    markup = tree(*sides, functionName="classification", algorithmName="catboost")
    document = read(markup, {"a": "double", "b": "double", "y": ["false", "true"]})
    with pytest.raises(DataError, match="`class_='false'` if that sorts first"):
        pmmlfi.explain(document, ROWS, background=ROWS).top(1, adverse=True)
    reasons = pmmlfi.explain(document, ROWS, background=ROWS, class_="false").top(1, adverse=True)
    assert reasons.value.tolist() == [0]


def test_the_score_inside_a_classifier_is_not_taken_for_points(loans):
    whole, inner = (pmmlfi.explain(BOOSTED, loans[:20], background=loans, segment=at) for at in ("/", "/1"))
    with pytest.raises(DataError, match="only a step towards the prediction"):
        inner.top(2, adverse=True)
    expected = whole.top(2, adverse=True).field
    assert inner.top(2, adverse=True, adverse_when="higher").field.equals(expected)


def test_the_names_of_numbered_inputs_hold_for_the_background():
    document = read(model(body=table(x1=1, x2=2), inputs=["x1", "x2"]), ["x1", "x2", "y"])
    found = pmmlfi.rank(document, ROWS, "shap", background=ROWS[:1], names=["a", "b"])
    assert found.importance.to_dict() == {"x1": 2, "x2": 4}


def test_adverse_reasons_lower_a_prediction_that_falls_with_its_margin():
    parameters = tag("ParameterList", tag("Parameter", name="p0"), tag("Parameter", name="p1"))
    cells = tag("PPMatrix", tag("PPCell", value=1, predictorName="a", parameterName="p1"))
    betas = tag("ParamMatrix", *(tag("PCell", parameterName=name, beta=1) for name in ("p0", "p1")))
    body = parameters + tag("CovariateList", tag("Predictor", name="a")) + cells + betas
    link = {"modelType": "generalizedLinear", "linkFunction": "power", "linkParameter": -1}
    found = pmmlfi.explain(read(model("GeneralRegressionModel", body, **link)), ROWS, background=ROWS)
    assert found.top(1, adverse=True).value.tolist() == [5]  # 1 / (1 + a) is lowest there
    assert found.top(1, adverse=True, adverse_when="higher").value.tolist() == [0, 1]
    assert "falls as that rises" in found.describe()


@pytest.mark.parametrize(("label", "values"), [("low", [0]), ("mid", [0]), ("high", [2, 3, 5])])
def test_among_many_classes_an_adverse_reason_makes_its_class_more_likely(label, values, write):
    """`a` raises the margin of 'mid' and lowers its probability. The margin of 'low' never moves."""
    body = table(category="low") + table(category="mid", a=0.2) + table(category="high", a=2)
    markup = model(body=body, functionName="classification", normalizationMethod="softmax")
    written = read(markup, {"a": "double", "b": "double", "y": ["low", "mid", "high"]})
    path, rows = write("m.pmml", written.to_bytes()), write("rows.csv", "a,b\n0,0\n2,0\n3,0\n5,0\n")
    command = ("explain", path, "--data", rows, "--background", rows, "--top", 1, "--adverse")
    command += ("--class", label)
    assert [each["value"] for each in rows_of(*command)] == values
    assert run(*command, "--scale", "margin").code == 2


def test_a_sampled_reason_is_adverse_only_beyond_its_error(loans):
    found = pmmlfi.explain(NETWORK, loans[:40], background=loans, samples=8)
    reasons, errors = found.top(6, adverse=True), found.frame(standard_errors=True)
    assert 0 < len(reasons) < (found.values > 0).sum()
    assert (reasons.contribution > [2 * errors.at[row, name] for row, name in reasons.field.items()]).all()


def test_a_reason_code_stands_beside_its_own_field():
    rows = pd.DataFrame({"a": [0, 0, 5, 5], "b": [5, 0, 0, 5]})
    top = pmmlfi.explain(scorecard(), rows).top(2)
    assert top.reason[:2].tolist() == [
        "b = 5 raises the predicted value by 20",
        "a = 0 lowers the predicted value by 4",
    ]
    assert top.reason_code.fillna("").tolist() == ["", "a_low", "b_low", "a_low", "b_low", "", "", ""]
    assert top.prediction.tolist() == [40, 40, 0, 0, 8, 8, 48, 48]
    grouped = pmmlfi.explain(scorecard(), rows, groups={"both": ["a", "b"]}).top(1).iloc[1]
    assert grouped.reason == "both (a = 0, b = 0) lowers the predicted value by 24"
    assert grouped.reason_code == "a_low, b_low"


def test_results_keep_the_index_and_the_id_around_a_row_with_no_prediction():
    rows = ROWS.assign(a=[0, None, 2, 5], case=["007", "x", "y", "z"]).set_axis(list("klmn"))
    with pytest.warns(Note, match="have no contributions"):
        found = pmmlfi.explain(logistic(("yes", "no")), rows, background=ROWS, id="case")
    frame, top = found.frame(), found.top(1)
    assert frame.case.to_dict() == rows.case.to_dict()
    assert frame.base.isna().tolist() == [False, True, False, False]
    assert top[["case", "row", "prediction"]].T.to_dict("list") == {
        "k": ["007", 1, "no"],
        "m": ["y", 3, "yes"],
        "n": ["z", 4, "yes"],
    }
    np.testing.assert_allclose(top.probability, 1 / (1 + np.exp([3, -2, -3])))
    assert "4 rows of the background" in frame.attrs["baseline"]
    assert found.describe() in repr(found)
    assert "<table" in found._repr_html_()


def test_weights_weigh_the_background():
    found = pmmlfi.contributions(read(linear(a=1)), ROWS, background=ROWS.assign(w=[0, 0, 1, 2]), weights="w")
    assert found.base.tolist() == [4] * 4


@pytest.mark.parametrize("path", [CLASSES, NETWORK])
def test_one_row_is_printed_alone_as_it_is_among_all(path):
    options = ("explain", path, "--data", LOANS, "--samples", 8, "--top", 2)
    (first, second), among = rows_of(*options, "--row", 3), rows_of(*options)[4:6]
    assert (first, second) == (pytest.approx(among[0]), pytest.approx(among[1]))


def test_the_command_prints_classes_first_and_names_the_scale(loans):
    rows = rows_of("explain", CLASSES, "--data", LOANS)
    assert list(rows[0]) == ["class", *pmmlfi.read(CLASSES).model.inputs, "base"]
    assert [row["class"] for row in rows] == ["A", "B", "C"] * len(loans)
    told = run("explain", BOOSTED, "--data", LOANS).stderr
    assert "the log-odds of 'yes'. They are exact. The base is the mean over the 400 rows" in told


def test_the_score_of_one_of_many_classes_is_a_margin_and_no_log_odds(loans):
    found = pmmlfi.explain(CLASSES, loans[:3], background=loans, class_="B")
    assert (found.scale, found.quantity()) == ("margin", "the margin of 'B'")
    probabilities = pmmlfi.Scorer(CLASSES).predict(loans[:3])["probability(B)"]
    assert not np.allclose(found.frame().sum(axis=1), np.log(probabilities / (1 - probabilities)), atol=0.1)


@pytest.mark.parametrize("path", [BOOSTED, NETWORK])
def test_batches_give_what_the_whole_table_does(path, loans, tmp_path, monkeypatch):
    monkeypatch.setattr("pmmlfi.tables.batches.BATCH_BYTES", 2**12)
    loans.assign(case=range(400)).to_csv(tmp_path / "rows.csv", index=False)
    options = ["--data", tmp_path / "rows.csv", "--background", LOANS, "--id", "case", "--samples", 8]
    with warnings.catch_warnings(action="ignore"):
        whole = pmmlfi.explain(path, tmp_path / "rows.csv", background=LOANS, samples=8)

    assert run("explain", path, *options, "-o", tmp_path / "all.csv").code == 0
    written = pd.read_csv(tmp_path / "all.csv", index_col="case")
    np.testing.assert_allclose(written, whole.frame(), atol=1e-12)
    assert written.index.tolist() == list(range(400))
    assert run("explain", path, *options, "--top", 2, "-o", tmp_path / "top.parquet").code == 0
    columns = ["row", "rank", "reason"]
    assert pd.read_parquet(tmp_path / "top.parquet")[columns].equals(
        whole.top(2)[columns].reset_index(drop=True)
    )


@pytest.mark.parametrize("path", [BOOSTED, NETWORK, CLASSES])
def test_a_worker_needs_only_pickles_and_may_get_no_rows(path, loans):
    scorer = pmmlfi.Scorer(path)
    contributions, copy = pickle.loads(pickle.dumps((pmmlfi.contributions, scorer)))
    expected = pmmlfi.contributions(scorer, loans[:3], background=loans)
    pd.testing.assert_frame_equal(contributions(copy, loans[:3], background=loans), expected)
    pd.testing.assert_frame_equal(contributions(copy, loans[:0], background=loans), expected[:0])
    assert pmmlfi.explain(copy, loans[:0], background=loans).top(2).empty


def test_a_long_job_is_announced_before_it_starts(loans):
    with warnings.catch_warnings(action="error", category=Note), pytest.raises(Note, match="may take"):
        pmmlfi.explain(NETWORK, pd.concat([loans] * 100), samples=10**5, jobs=1)


def test_the_arguments_for_the_shap_package_line_up(loans):
    explanation = pmmlfi.explain(BOOSTED, loans)
    given, frame = explanation.for_shap(), explanation.frame()
    np.testing.assert_array_equal(given["values"], frame[given["feature_names"]])
    np.testing.assert_array_equal(given["base_values"], frame["base"])
    at = given["feature_names"].index("housing")
    assert given["display_data"][:, at].tolist() == loans.housing.tolist()
    assert len(set(given["data"][:, at])) == loans.housing.nunique()


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ([], ["contribution to the log-odds", ">rent<", ">study<"]),
        (["--row", 3], ["From the base", "400 rows"]),
    ],
)
def test_plots(extra, words, tmp_path):
    assert run("explain", BOOSTED, "--data", LOANS, "--plot", tmp_path / "plot.svg", *extra).code == 0
    assert [each for each in words if each not in (tmp_path / "plot.svg").read_text()] == []
