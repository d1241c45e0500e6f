"""Split counts, gain and coefficients."""

import re

import numpy as np
import pandas as pd
import pytest
from markup import call, ensemble, linear, node, read, table, tree
from support import FIXTURES, SHARED, answers, derived, export_file, local, model, needs_shared, tag

import pmmlfi
from pmmlfi.errors import DataError, UnsupportedError


def by_feature(document, data, method, **options):
    return pmmlfi.rank(document, data, method, features=True, **options)


def assert_matches(found, expected, tolerance):
    expected = expected.groupby(level=0).first()
    assert set(found.index) <= set(expected.index)
    np.testing.assert_allclose(
        found.reindex(expected.index, fill_value=0), expected, rtol=tolerance, atol=tolerance
    )


@pytest.mark.parametrize(
    ("name", "method", "reference", "column", "tolerance"),
    [
        ("tree", "gain", "feature_importances_", "share", 1e-9),
        ("boosted", "gain", "feature_importances_", "share", 1e-9),
        ("xgboost", "gain", "total_gain", "importance", 1e-6),
        ("xgboost", "splits", "weight", "importance", 0),
        ("lightgbm", "splits", "split", "importance", 0),
    ],
)
def test_the_libraries_own_measures_are_reproduced(name, method, reference, column, tolerance, loans):
    found = by_feature(pmmlfi.read(FIXTURES / f"{name}.pmml"), loans if method == "gain" else None, method)
    assert_matches(
        found[column],
        pd.Series(answers(name)["importances"][reference], answers(name)["features"]),
        tolerance,
    )
    assert found.attrs["exact"]


@needs_shared
@pytest.mark.parametrize(
    ("name", "method", "options", "tolerance"),
    [
        ("decision-tree-audit", "gain", {}, 1e-9),
        ("gradient-boosting-audit", "gain", {}, 1e-9),
        ("xgboost-audit", "gain", {"average": True}, 1e-6),
        ("lightgbm-auto-missing", "splits", {}, 0),
    ],
)
def test_the_references_are_reproduced(name, method, options, tolerance):
    folder = SHARED / "exports" / name
    stated, document = pd.read_csv(folder / "features.csv"), pmmlfi.read(export_file(name))
    for segment, rows in stated.groupby("segment"):
        if segment.count("/") < 2 or segment.endswith("7"):
            found = by_feature(document, folder / "data.csv", method, segment=segment, **options)
            assert_matches(
                found["share" if method == "gain" else "importance"],
                rows.set_index("name").importance,
                tolerance,
            )


@pytest.mark.parametrize("name", ["tree", "boosted", "xgboost", "lightgbm"])
def test_gain_on_other_rows_is_called_an_estimate(name, loans):
    assert not pmmlfi.rank(pmmlfi.read(FIXTURES / f"{name}.pmml"), loans[:300], "gain").attrs["exact"]


def test_lambda_is_found_from_the_leaves_and_can_be_given(loans):
    document = pmmlfi.read(FIXTURES / "xgboost.pmml")
    found, given = pmmlfi.rank(document, loans, "gain"), pmmlfi.rank(document, loans, "gain", reg_lambda=20)
    assert (found.attrs["lambda"], given.attrs["lambda"], given.attrs["exact"]) == (1, 20, False)
    assert given.importance.sum() < found.importance.sum()


LAST = {"noTrueChildStrategy": "returnLastPrediction"}
SAME_TREE = {
    "binary": tree(
        node("a <= 2", 0, node("a <= 1", 1), node("a > 1", 2)),
        node("a > 2", 0, node("b < 1", 3), node("b >= 1", 4)),
        score=0,
        **LAST,
    ),
    "compacted": tree(node("a <= 2", 2, node("a <= 1", 1)), node("b < 1", 3), score=4, **LAST),
    "flattened": tree(node("a <= 1", 1), node("a <= 2", 2), node("b < 1", 3), node("True", 4)),
}


@pytest.mark.parametrize("form", SAME_TREE)
def test_every_form_of_a_tree_gives_the_same_measures(form):
    rows, document = (
        pd.DataFrame({"a": [1, 2, 3, 3, 3], "b": [0, 0, 0, 1, 1], "y": [1, 2, 3, 4, 4]}),
        read(SAME_TREE[form]),
    )
    assert pmmlfi.rank(document, method="splits").importance.to_dict() == {"a": 2, "b": 1}
    assert pmmlfi.rank(document, rows, "gain").importance.to_dict() == pytest.approx(
        {"a": 6.8 - 2 / 3, "b": 2 / 3}
    )
    np.testing.assert_allclose(pmmlfi.contributions(document, rows).iloc[0], [-1.6, -0.2, 2.8])


def counted_tree(left, right):
    below = (
        node("a < 1", "p", counts=dict(zip("pq", left, strict=True))),
        node("a >= 1", "q", counts=dict(zip("pq", right, strict=True))),
    )
    return read(tree(*below, functionName="classification"), {"a": "double", "b": "double", "y": ["p", "q"]})


def test_real_record_counts_give_gain_without_data():
    gini = pmmlfi.rank(counted_tree((3, 1), (0, 6)), method="gain").importance
    assert gini.to_dict() == pytest.approx({"a": 10 * 0.42 - 4 * 0.375, "b": 0})
    entropy = pmmlfi.rank(counted_tree((4, 0), (0, 12)), method="gain", criterion="entropy").importance
    assert entropy["a"] == pytest.approx(4 * 2 + 12 * np.log2(4 / 3))


@pytest.mark.parametrize(
    ("left", "right"), [((1, 0), (0, 1)), ((0.75, 0.25), (0.5, 0.5)), ((75, 25), (0, 100))]
)
def test_record_counts_that_are_not_counts_are_not_trusted(left, right):
    with pytest.raises(DataError, match=r"not counts of rows.*data="):
        pmmlfi.rank(counted_tree(left, right), method="gain")


def test_counts_at_odds_with_their_probabilities_are_not_trusted():
    def leaf(predicate, size, share):
        pairs = (("p", share), ("q", 1 - share))
        shares = (
            tag("ScoreDistribution", value=label, recordCount=size, probability=each) for label, each in pairs
        )
        return node(predicate, "p", *shares)

    markup = tree(leaf("a < 1", 50, 1), leaf("a >= 1", 100, 0.5), functionName="classification")
    with pytest.raises(DataError, match="not counts of rows"):
        pmmlfi.rank(read(markup, {"a": "double", "b": "double", "y": ["p", "q"]}), method="gain")


def test_a_binary_splits_second_set_gains_nothing_more():
    """Uncompacted, a split on categories is two tests, and LightGBM's penalty must not count twice."""
    fields = {"c": list("pqrs"), "y": "double"}
    rows = pd.DataFrame({"c": list("pqrs") * 5, "y": [1, 1, 5, 5] * 5})
    gains = [
        pmmlfi.rank(
            read(ensemble("sum", member, inputs="c", algorithmName="LightGBM"), fields), rows, "gain"
        ).importance["c"]
        for member in (
            tree(node("c in p q", 2), node(second, 4), inputs="c") for second in ("True", "c in r s")
        )
    ]
    assert gains == pytest.approx([2 * 20**2 / (10 + 10)] * 2)


@pytest.mark.parametrize("name", ["tree", "forest", "boosted", "lightgbm"])
def test_todays_exports_need_data_for_gain(name):
    with pytest.raises(DataError, match="data="):
        pmmlfi.rank(pmmlfi.read(FIXTURES / f"{name}.pmml"), method="gain")


def test_trees_beside_another_kind_of_model_are_not_passed_off_as_the_whole():
    document = read(ensemble("average", SAME_TREE["flattened"], linear(b=9)))
    with pytest.raises(UnsupportedError, match="RegressionModel at /2 reads fields too"):
        pmmlfi.rank(document, method="splits")
    assert pmmlfi.rank(document, method="splits", segment="/1").importance.sum() == 3


def test_coefficients_are_scale_aware_and_blind_to_the_reference_category():
    rows = pd.DataFrame({"a": [0, 1000, 2000, 3000], "c": list("xxyz")})
    for levels in ({"x": 0, "y": 1, "z": 3}, {"x": -3, "y": -2}):
        terms = [
            tag("CategoricalPredictor", name="c", value=level, coefficient=value)
            for level, value in levels.items()
        ]
        markup = model(
            body=tag(
                "RegressionTable", tag("NumericPredictor", name="a", coefficient=-0.002), *terms, intercept=0
            ),
            inputs="ac",
        )
        found = pmmlfi.rank(
            read(markup, {"a": "double", "c": list("xyz"), "y": "double"}), rows, "coefficients"
        )
        assert found.importance.to_dict() == pytest.approx(
            {"a": np.std([0, 2, 4, 6]), "c": np.std([0, 0, 1, 3])}
        )


def test_coefficients_need_data_unless_the_file_standardises():
    scaled = [
        derived(f"standardScaler({name})", expression=call("/", call("-", name, 5.0), 2.0)) for name in "ab"
    ]
    standardised = read(
        model(body=local(*scaled) + table(**{"standardScaler(a)": -3, "standardScaler(b)": 1}))
    )
    found = pmmlfi.rank(standardised, method="coefficients")
    assert (found.share.to_dict(), found.attrs["exact"]) == ({"a": 0.75, "b": 0.25}, False)
    with pytest.raises(DataError, match=r"does not standardise 'a', 'b'.*data="):
        pmmlfi.rank(read(linear(a=1, b=2)), method="coefficients")


@pytest.mark.parametrize(
    ("name", "method"),
    [("tree", "coefficients"), ("network", "coefficients"), ("logistic", "splits"), ("logistic", "gain")],
)
def test_a_measure_that_the_model_lacks_is_refused(name, method, loans):
    with pytest.raises(UnsupportedError, match="Try permutation"):
        pmmlfi.rank(pmmlfi.read(FIXTURES / f"{name}.pmml"), loans, method)


def test_gain_is_refused_where_the_trees_do_not_reach_the_prediction(loans):
    markup = re.sub(rb"<NumericPredictor [^>]*/>", b"", (FIXTURES / "boosted.pmml").read_bytes())
    with pytest.raises(UnsupportedError, match="cannot be retraced"):
        pmmlfi.rank(pmmlfi.read(markup), loans, "gain")


def test_features_show_their_signed_coefficients():
    rows = pd.DataFrame({"a": [0, 2], "b": [0, 20]})
    found = by_feature(read(linear(a=-3, b=0.5)), rows, "coefficients")
    assert found[["importance", "coefficient"]].T.to_dict("list") == {"b": [5, 0.5], "a": [3, -3]}


def test_large_values_keep_their_spread():
    rows = pd.DataFrame({"a": 1e12 + np.arange(3000) % 2, "b": np.arange(3000) % 3 // 2})
    found = pmmlfi.rank(read(linear(a=1, b=1)), rows, "coefficients").importance
    assert found.to_dict() == pytest.approx(rows.std(ddof=0).to_dict())


def test_an_offset_has_no_coefficient():
    body = tag(
        "RegressionTable",
        *(tag("NumericPredictor", name=n, coefficient=1) for n in ("a", "offset(e)")),
        intercept=0,
    )
    document = read(model(body=body, inputs=["a", "offset(e)"]), ["a", "offset(e)", "y"])
    rows = pd.DataFrame({"a": [0, 2], "offset(e)": [0, 50]})
    assert pmmlfi.rank(document, rows, "coefficients").importance.to_dict() == {"a": 1, "offset(e)": 0}


@needs_shared
@pytest.mark.parametrize(
    ("case", "method", "target"),
    [
        ("rpmml-xgboost", "gain", None),
        ("catboost-classifier", "gain", "bad"),
        ("sklearn-calibrated-isotonic", "gain", None),
        ("sklearn-multioutput-regressor", "gain", "rate"),
        ("sklearn-calibrated-sigmoid", "coefficients", None),
        ("sklego-ordinal", "coefficients", None),
        ("r2pmml-polr", "coefficients", None),
        ("rpmml-coxph", "coefficients", None),
        ("sklearn-multitarget-linear", "coefficients", "rate"),
        ("spark-linearsvc", "coefficients", None),
    ],
)
def test_sums_inside_other_steps_are_found(case, method, target):
    folder = SHARED / "producers" / case
    found = pmmlfi.rank(folder / "model.pmml", folder / "data.csv", method, target=target)
    assert set(found.index[:2]) <= {"income", "debt", "purpose"}
