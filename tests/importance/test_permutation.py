from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markup import call, ensemble, linear, node, read, table, tree
from random_trees import FIELDS, RandomTree, random_rows
from scipy.special import logit
from sklearn import metrics
from support import (
    EXPORTS,
    FIXTURE_NAMES,
    FIXTURES,
    LOANS,
    answers,
    derived,
    export_file,
    local,
    model,
    rows_of,
    run,
)

import pmmlfi
from pmmlfi.errors import DataError, Note
from pmmlfi.importance.shuffling.shuffles import draw_shuffles
from pmmlfi.scoring.trees import forest


@pytest.fixture(autouse=True)
def small_jobs_take_the_fast_path_too(monkeypatch):
    monkeypatch.setattr(forest, "_TESTS_WORTH_VARYING", 0)


def rescored(scorer, rows, loss, groups=None, repeats=2):
    """Plain shuffle-and-rescore, on the rows that are scorable before and after."""
    before = scorer.predict(rows, probabilities=True)
    usable = before.iloc[:, 0].notna()
    rows, before = rows[usable].reset_index(drop=True), before[usable].reset_index(drop=True)
    found = {}
    for name, fields in (groups or {name: [name] for name in scorer.compiled.fields}).items():
        increases = []
        for shuffle in draw_shuffles(len(rows), repeats, 0):
            after = scorer.predict(
                rows.assign(**{each: rows[each].to_numpy()[shuffle] for each in fields}), probabilities=True
            )
            kept = after.iloc[:, 0].notna()
            increases.append(loss(rows[kept], after[kept]) - loss(rows[kept], before[kept]))
        found[name] = np.mean(increases), np.std(increases)
    return pd.DataFrame(found, index=["importance", "std"]).T


def assert_equals_rescoring(scorer, rows, loss, tolerance=1e-10, **options):
    found = pmmlfi.permutation_importance(scorer, rows, repeats=2, **options)
    expected = rescored(scorer, rows, loss, options.get("groups"))
    np.testing.assert_allclose(found.loc[expected.index, ["importance", "std"]], expected, atol=tolerance)


def probabilities(predicted):
    return predicted.filter(like="probability(").sort_index(axis=1)


def scikit_loss(metric, target, weights=None):
    positive = {"pos_label": "yes"} if target == "default" else {}

    def loss(rows, predicted):
        truth, shares, extra = (
            rows[target],
            probabilities(predicted),
            {"sample_weight": weights and rows[weights]},
        )
        if metric == "log_loss":
            return metrics.log_loss(truth, shares / shares.sum(axis=1).to_numpy()[:, None], **extra)
        if metric == "roc_auc":
            scores = shares.round(12) if shares.shape[1] > 2 else shares.iloc[:, 1].round(12)
            return -metrics.roc_auc_score(truth, scores, multi_class="ovr", **extra)
        if metric == "brier":
            shares = shares / shares.sum(axis=1).to_numpy()[:, None]
            return metrics.brier_score_loss(truth, shares, **extra, **positive)
        if metric == "f1":
            return -metrics.f1_score(truth, predicted[target], **extra, **(positive or {"average": "macro"}))
        if metric in ("accuracy", "balanced_accuracy", "r2"):
            return -getattr(metrics, f"{metric}_score")(truth, predicted[target], **extra)
        name, _, power = metric.partition(":")
        return getattr(metrics, f"mean_{name}")(
            truth, predicted[target], **extra, **({"power": float(power)} if power else {})
        )

    return loss


def scorer_of(name):
    return pmmlfi.Scorer(pmmlfi.read(FIXTURES / f"{name}.pmml"))


@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_each_fast_path_equals_plain_rescoring(name, loans):
    metric = "log_loss" if "classes" in answers(name) else "squared_error"
    loss = scikit_loss(metric, answers(name)["target"])
    assert_equals_rescoring(scorer_of(name), loans, loss, 1e-6 if name == "xgboost" else 1e-10, metric=metric)


@pytest.mark.parametrize(
    ("path", "tolerance"),
    [(FIXTURES / "boosted.pmml", 1e-10), (Path(__file__).parent / "learners/xgboost-weighted.pmml.gz", 1e-6)],
)
def test_a_boosters_margin_equals_plain_rescoring(path, tolerance, loans):
    """It is read from the trees' sum, past the steps that round and rescale that."""
    scorer = pmmlfi.Scorer(path)
    own = logit(probabilities(scorer.predict(loans, probabilities=True)).iloc[:, 1])

    def squared_change(rows, predicted):
        return ((logit(probabilities(predicted).iloc[:, 1]) - own) ** 2).mean()

    assert_equals_rescoring(scorer, loans, squared_change, tolerance, target=False)


@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("forest", "accuracy"),
        ("forest", "roc_auc"),
        ("logistic", "roc_auc"),
        ("lightgbm", "absolute_error"),
        ("boosted", "log_loss"),
        ("boosted", "brier"),
        ("boosted", "f1"),
        ("tree", "balanced_accuracy"),
        ("xgboost", "f1"),
        ("xgboost", "balanced_accuracy"),
        ("lightgbm", "r2"),
        ("lightgbm", "poisson_deviance"),
        ("lightgbm", "gamma_deviance"),
        ("lightgbm", "tweedie_deviance:1.3"),
    ],
)
def test_each_metric_equals_scikit_learns_with_weights_staying_on_their_rows(name, metric, loans):
    rows = loans.assign(weight=np.random.default_rng(0).exponential(size=len(loans)))
    loss = scikit_loss(metric, answers(name)["target"], "weight")
    assert_equals_rescoring(scorer_of(name), rows, loss, metric=metric, weights="weight")


def test_a_group_is_shuffled_together(loans):
    groups = {"money": ["debt", "income"], "age": ["age"]}
    assert_equals_rescoring(
        scorer_of("boosted"), loans, scikit_loss("log_loss", "default"), groups=groups, metric="log_loss"
    )


@pytest.mark.parametrize("method", ["sum", "median"])
@pytest.mark.parametrize("treatment", ["returnMissing", "skipSegment"])
def test_random_ensembles_with_missing_values_equal_plain_rescoring(method, treatment):
    random = np.random.default_rng(1)
    for strategy in ("none", "defaultChild", "nullPrediction"):
        members = [RandomTree(random, strategy, "returnLastPrediction").markup for _ in range(5)]
        scorer = pmmlfi.Scorer(read(ensemble(method, *members, inputs="abc", treatment=treatment), FIELDS))
        assert_equals_rescoring(
            scorer, random_rows(random, 700), scikit_loss("squared_error", "y"), metric="mse"
        )


def test_a_tree_with_no_prediction_can_still_be_shuffled_into_one():
    first = tree(node("a < 1", 5), node("a < 3", 1), target=None).replace(
        "<Node", '<Output><OutputField name="o" dataType="double"/></Output><Node', 1
    )
    last = linear(o=1).replace('name="o"/>', 'name="o" missingValueReplacement="9"/>', 1)
    scorer = pmmlfi.Scorer(read(ensemble("modelChain", first, last)))
    assert_equals_rescoring(
        scorer, random_rows(np.random.default_rng(0), 99), scikit_loss("squared_error", "y"), metric="mse"
    )


def test_rows_that_a_shuffle_makes_unscorable_do_not_bias_it():
    """The rows that are lost have the largest errors. Comparing with all rows would show a gain."""
    markup = tree(node("a < 1", 0), node("b < 1", 0), noTrueChildStrategy="returnNullPrediction")
    rows = pd.DataFrame({"a": [0, 1] * 50, "b": [1, 0] * 50, "y": [100, 0] * 50})
    with pytest.warns(Note, match="left up to .* rows without a prediction"):
        assert pmmlfi.permutation_importance(read(markup), rows, metric="mse")["importance"].tolist() == [
            0,
            0,
        ]


def test_features_are_shuffled_apart_from_their_sources():
    markup = model(body=local(derived("gap", expression=call("-", "a", "b"))) + table(gap=2, a=1))
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=["a", "b"])
    found = pmmlfi.permutation_importance(read(markup), rows, repeats=1, features=True)["importance"]
    (shuffle,), gap = draw_shuffles(50, 1, 0), (rows.a - rows.b).to_numpy()
    expected = {
        "gap": np.mean((2 * (gap[shuffle] - gap)) ** 2),
        "a": np.mean((rows.a.to_numpy()[shuffle] - rows.a) ** 2),
    }
    assert found.to_dict() == pytest.approx(expected)
    document = read(markup)
    document.annotate_computed(rows, repeats=1, features=True)
    assert document.model.field_importances["b"] == pytest.approx(
        expected["gap"] / 2 / sum(expected.values())
    )


@pytest.mark.parametrize("export", EXPORTS)
def test_exports_agree_with_scikit_learn_within_sampling_error(export):
    expected = pd.read_csv(export / "permutation.csv", index_col="field")
    document = pmmlfi.read(export_file(export))
    metric = "log_loss" if document.model.element.get("functionName") == "classification" else "squared_error"
    found = pmmlfi.permutation_importance(document, export / "data.csv", repeats=50, metric=metric)
    found = found.reindex(expected.index, fill_value=0.0)
    error = np.hypot(found["std"], expected["std"]) / np.sqrt(50)
    assert ((found.importance - expected.importance).abs() <= 4 * error + 1e-9).all()


def test_threads_do_not_change_the_answer_and_seeds_do(loans):
    scorer, rows = scorer_of("xgboost"), pd.concat([loans] * 8)
    one, many, reseeded = (
        pmmlfi.permutation_importance(scorer, rows, **each)
        for each in ({"jobs": 1}, {"jobs": 5}, {"seed": 1})
    )
    pd.testing.assert_frame_equal(one, many, check_exact=True)
    assert not one.equals(reseeded)


@pytest.mark.parametrize(
    ("name", "function", "metric"),
    [
        ("lightgbm", metrics.mean_absolute_error, "absolute_error"),
        ("lightgbm", metrics.r2_score, "r2"),
        ("logistic", metrics.brier_score_loss, "brier"),
    ],
)
def test_a_function_is_a_loss_or_a_score_as_it_behaves(name, function, metric, loans):
    given, named = (
        pmmlfi.permutation_importance(scorer_of(name), loans[:80], repeats=1, metric=each)
        for each in (function, metric)
    )
    np.testing.assert_allclose(given[["importance", "std"]], named[["importance", "std"]], atol=1e-12)
    assert given.attrs["metric"] == f"function:{function.__name__}"


def test_it_says_when_no_shuffle_changes_a_class():
    markup = model(
        body=table(50, "1", a=1) + table(0, "0"),
        inputs="a",
        functionName="classification",
        normalizationMethod="logit",
    )
    rows = pd.DataFrame({"a": np.linspace(-1, 1, 20), "y": [0, 1] * 10})
    with pytest.warns(Note, match="no shuffle changed a prediction's class"):
        pmmlfi.measure(read(markup, {"a": "double", "y": ["0", "1"]}), rows, metric="accuracy")


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (
            {"default": "maybe"},
            {},
            "data row 1: the target 'default' is 'maybe', but the model's classes are 'no', 'yes'",
        ),
        ({}, {"target": "defualt"}, "no column 'defualt'. Did you mean 'default'"),
        ({"w": -1}, {"weights": "w"}, "the weight '-1' is not"),
        ({}, {"metric": "f2"}, "no metric 'f2'"),
        ({}, {"metric": "r2"}, "cannot be measured by r2, as it predicts a class"),
        ({}, {"metric": 3}, "`metric=` must be a name or a function"),
        ({}, {"repeats": 2.5}, "`repeats=` must be a whole number"),
        ({}, {"metric": len}, r"must be a function of \(y_true, y_pred\)"),
        (
            {},
            {"groups": {"g": ["age", "incom"]}},
            "'incom', in the group 'g', is not an input. Did you mean 'income'",
        ),
        ({"default": "no"}, {"metric": "roc_auc"}, "roc_auc is undefined"),
    ],
)
def test_bad_requests_are_refused(change, options, words, loans):
    with pytest.raises(DataError, match=words):
        pmmlfi.permutation_importance(scorer_of("tree"), loans.assign(**change), **options)


def test_annotate_writes_shares_and_their_record(tmp_path):
    out, again = tmp_path / "out.pmml", tmp_path / "again.pmml"
    arguments = ["--data", LOANS, "--repeats", 3, "--seed", 7]
    assert run("annotate", FIXTURES / "logistic.pmml", *arguments, "-o", out).code == 0
    assert run("annotate", out, *arguments, "-o", again).code == 0
    assert out.read_bytes() == again.read_bytes()
    ranked, stated = rows_of("rank", FIXTURES / "logistic.pmml", *arguments), pmmlfi.read(out).model
    assert stated.field_importances.to_dict() == {row["field"]: row["share"] for row in ranked}
    assert stated.field_importances.sum() == pytest.approx(1)
    assert sorted(stated.provenance.measures) == sorted(
        (row["field"], row["importance"], row["std"], row["low"], row["high"]) for row in ranked
    )
    settings = stated.provenance.settings
    assert [settings[name] for name in ("metric", "repeats", "seed", "rows")] == [
        "calibrated_log_loss",
        "3",
        "7",
        "400",
    ]
    assert stated.provenance.fit == pmmlfi.measure(out, LOANS).fit
    shown = run("show", out).stderr
    assert "permutation" in shown
    assert "AUC" in shown
    assert "sha256" not in shown
    assert pmmlfi.read(out).validate() == []


def test_a_negative_increase_is_a_share_of_zero():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    document = read(linear(a=3, b=0.5))
    document.annotate_computed(rows.assign(y=rows.a - rows.b))
    assert document.model.field_importances.to_dict() == {"a": 1, "b": 0}
    assert document.model.provenance.measures[1].value < 0


@pytest.mark.parametrize(("name", "has_target"), [("forest", True), ("boosted", False)])
def test_members_are_measured_on_their_own_inputs(name, has_target, loans):
    document = pmmlfi.read(FIXTURES / f"{name}.pmml")
    written = document.annotate_computed(loans, members=True, repeats=1, metric="log_loss")
    assert written == [each.path for each in document.model.walk()]
    member = next(
        each for each in document.model.walk() if each.kind == "TreeModel" and "debt_ratio" in each.inputs
    )
    assert member.field_importances.sum() == pytest.approx(1)
    assert member.field_importances["debt_ratio"] > 0
    assert ("target" in member.provenance.settings) == has_target


@pytest.mark.parametrize("strategy", ["none", "defaultChild", "nullPrediction"])
@pytest.mark.parametrize("groups", [None, {"ac": ["a", "c"], "b": ["b"], "d": ["d"]}])
def test_trees_on_one_hot_columns_equal_plain_rescoring(strategy, groups):
    """Each category's columns are read as one matrix, though the trees test them in a mixed order."""
    random = np.random.default_rng(2)
    tests = ["c == p", "d == v", "a < 2", "c == r", "d == u", "b < 1", "c == q"]

    def branch(test, depth):
        score, own = round(random.normal(), 3), f"{depth}-{random.integers(10**9)}"
        if not depth:
            return node(test, score, id=own), own
        (first, first_id), (second, _) = branch(random.choice(tests), depth - 1), branch("True", depth - 1)
        return node(test, score, first, second, id=own, defaultChild=first_id), own

    members = [
        tree(root=branch("True", 3)[0], inputs="abcd", missingValueStrategy=strategy) for _ in range(6)
    ]
    scorer = pmmlfi.Scorer(read(ensemble("sum", *members, inputs="abcd"), FIELDS | {"d": list("uvw")}))
    rows = random_rows(random, 500, missing=0.05).assign(d=random.choice(list("uvw"), 500))
    assert_equals_rescoring(scorer, rows, scikit_loss("squared_error", "y"), metric="mse", groups=groups)
