from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from markup import call, ensemble, node, outputs, read, table, tree, when
from random_trees import FIELDS, RandomTree, random_rows
from scipy.special import expit, softmax
from support import (
    CORPUS,
    EXPORTS,
    FIXTURES,
    LOANS,
    SHARED,
    answers,
    derived,
    export_file,
    local,
    model,
    needs_shared,
    rows_of,
    run,
    tag,
)

import pmmlfi
from pmmlfi.errors import UnsupportedError


def shapley(worth, players):
    """By the definition: the mean gain over all coalitions."""
    return [
        sum(
            (worth({*others, player}) - worth(set(others))) / (len(players) * comb(len(players) - 1, size))
            for size in range(len(players))
            for others in combinations([each for each in players if each != player], size)
        )
        for player in players
    ]


def assert_adds_up(scorer, data, **options):
    explanation = pmmlfi.explain(scorer, data, **options)
    totals, predicted = (
        explanation.values.sum(axis=1) + explanation.bases,
        scorer.predict(data, probabilities=True),
    )
    target = predicted[scorer.compiled.result(options.get("target"))[0]]
    is_scored = ~np.isnan(totals[:, 0])
    assert is_scored.any()
    assert is_scored[target.notna()].all()
    totals, predicted, target = totals[is_scored], predicted[is_scored], target[is_scored]
    if explanation.scale == "log-odds":
        totals = softmax(totals, axis=1) if totals.shape[1] > 1 else expit(totals)
    if explanation.scale == "decision value":
        expected, totals = target == explanation.classes[0], totals[:, 0] >= 0
    elif not explanation.classes:
        expected, totals = target, np.exp(totals[:, 0]) if explanation.scale == "log" else totals[:, 0]
    elif scorer.compiled.result()[1].probabilities is None:
        expected = np.equal.outer(target.to_numpy(object), np.array(explanation.classes, object))
    else:
        expected = predicted[
            [
                f"probability({str(each).lower() if isinstance(each, bool) else each})"
                for each in explanation.classes
            ]
        ]
    np.testing.assert_allclose(totals, np.array(expected, float), rtol=2e-6, atol=2e-6)


@pytest.mark.parametrize("name", ["tree", "boosted", "xgboost", "lightgbm"])
def test_trees_agree_with_their_libraries_shap(name, loans):
    reference = answers(name)
    expected, base = np.array(reference["shap"]["values"]), np.array(reference["shap"]["base"])
    if name == "tree":
        expected, base = expected[:, 1:], base[1:]
    found = pmmlfi.explain(
        pmmlfi.read(FIXTURES / f"{name}.pmml"), loans[:20], background=loans, features=True
    )
    by_name = dict(zip(found.inputs.columns, found.values.transpose(1, 0, 2), strict=True))
    values = np.stack(
        [by_name.get(each, np.zeros(expected.shape[:2])) for each in reference["features"]], axis=2
    )
    # XGBoost weighs its nodes by hessian, where rows are counted here.
    np.testing.assert_allclose(values, expected, atol=0.15 if name == "xgboost" else 1e-9)
    np.testing.assert_allclose(found.bases[0], base, atol=0.15 if name == "xgboost" else 1e-9)


@needs_shared
def test_the_reference_of_lightgbm_is_reproduced():
    folder = SHARED / "exports" / "lightgbm-auto-missing"
    expected = pd.read_csv(folder / "contributions.csv")
    found = pmmlfi.contributions(pmmlfi.read(export_file(folder)), folder / "data.csv")
    np.testing.assert_allclose(found[expected.columns], expected, atol=1e-9)


def random_binary_tree(random, depth):
    if not depth or random.random() < 0.15:
        return round(random.normal(), 3)
    return (
        random.choice(list("abcd")),
        round(random.normal(), 1),
        random_binary_tree(random, depth - 1),
        random_binary_tree(random, depth - 1),
    )


def markup_of(branch, predicate="True"):
    if isinstance(branch, float):
        return node(predicate, branch)
    field, bound, low, high = branch
    return node(predicate, None, markup_of(low, f"{field} <= {bound}"), markup_of(high, f"{field} > {bound}"))


def expected_value(branch, row, known, background):
    if isinstance(branch, float):
        return branch
    field, bound, low, high = branch
    goes_low = background[:, "abcd".index(field)] <= bound
    share = float(row[field] <= bound) if field in known else goes_low.mean() if len(background) else 0.5
    return share * expected_value(low, row, known, background[goes_low]) + (1 - share) * expected_value(
        high, row, known, background[~goes_low]
    )


def test_trees_agree_with_brute_force_even_where_no_background_row_goes():
    random = np.random.default_rng(0)
    for _ in range(8):
        branch, background = random_binary_tree(random, 6), random.normal(size=(12, 4))
        rows = pd.DataFrame(2 * random.normal(size=(3, 4)), columns=list("abcd"))
        document = read(tree(root=markup_of(branch), inputs="abcd"), "abcdy")
        found = pmmlfi.contributions(
            document, rows, background=pd.DataFrame(background, columns=list("abcd"))
        )
        for at, row in enumerate(rows.to_dict("records")):
            expected = shapley(
                lambda known, b=branch, r=row, g=background: expected_value(b, r, known, g), "abcd"
            )
            np.testing.assert_allclose(found.iloc[at, :4], expected, atol=1e-12)


@pytest.mark.parametrize("strategy", ["none", "nullPrediction", "lastPrediction", "defaultChild"])
@pytest.mark.parametrize("ending", ["returnLastPrediction", "returnNullPrediction"])
def test_random_ensembles_add_up(strategy, ending):
    random = np.random.default_rng(2)
    for _ in range(10):
        members = [(RandomTree(random, strategy, ending).markup, "True", weight) for weight in (1, 3)]
        scorer = pmmlfi.Scorer(read(ensemble("weightedAverage", *members, inputs="abc"), FIELDS))
        rows, background = random_rows(random, 60), random_rows(random, 25)
        if scorer.predict(rows).y.notna().any() and scorer.predict(background).y.notna().any():
            assert_adds_up(scorer, rows, background=background)


@pytest.mark.parametrize("export", EXPORTS)
def test_exports_add_up(export):
    assert_adds_up(
        pmmlfi.Scorer(pmmlfi.read(export_file(export))), pd.read_csv(export / "data.csv")[:60], samples=8
    )


@pytest.mark.parametrize("path", CORPUS)
def test_the_corpus_adds_up(path):
    stem = path.name.removesuffix(".gz").removesuffix(".pmml")
    document = pmmlfi.read(path)
    if not path.with_name(f"{stem}.expected.csv").exists() or b"TextIndex" in document.outline.content:
        pytest.skip("it is not scored")
    scorer = pmmlfi.Scorer(document)
    if b'"selectAll"' in document.outline.content:
        pytest.skip("it gives a list")
    targets = {"target": document.model.targets[-1]} if len(document.model.targets) > 1 else {}
    for rows in path.parent.glob(f"{stem}.*input.csv"):
        assert_adds_up(scorer, rows, samples=4, **targets)


def test_a_term_contributes_its_distance_from_the_background_mean_split_among_its_sources():
    document = read(
        model(body=local(derived("product", expression=call("*", "a", "b"))) + table(5, a=2, product=1))
    )
    rows = pd.DataFrame({"a": [1, 3], "b": [0, 4]}, index=["first", "second"])
    found = pmmlfi.contributions(document, rows)
    assert found.loc["second"].to_dict() == pytest.approx({"a": 2 + 3, "b": 3, "base": 15})
    assert (found.attrs["scale"], found.attrs["exact"]) == ("value", True)


def test_sampling_approaches_brute_force_and_knows_its_error(loans):
    scorer, background, row = (
        pmmlfi.Scorer(pmmlfi.read(FIXTURES / "network.pmml")),
        loans[:8],
        loans.iloc[[20]],
    )
    worths = {}

    def worth(known):
        key = frozenset(known)
        if key not in worths:
            worths[key] = scorer.predict(background.assign(**{name: row[name].iloc[0] for name in known}))[
                "probability(yes)"
            ].mean()
        return worths[key]

    found = pmmlfi.explain(scorer, row, background=background)
    errors = found.standard_errors[0, :, 0]
    assert np.all(np.abs(found.values[0, :, 0] - shapley(worth, list(scorer.compiled.fields))) <= 4 * errors)
    assert 0 < errors.max() < 0.01
    assert found.bases[0, 0] == pytest.approx(worth(()))
    assert "estimate" in found.describe()
    np.testing.assert_array_equal(
        found.values, pmmlfi.explain(scorer, row, background=background, jobs=1).values
    )
    with pytest.raises(UnsupportedError, match="sampled over fields"):
        pmmlfi.explain(scorer, row, features=True)


def test_a_scorecard_gives_its_own_reason_codes():
    options = tag("Attribute", when("a < 1"), partialScore=2, reasonCode="LOW") + tag(
        "Attribute", when("True"), partialScore=10, reasonCode="FINE"
    )
    card = model(
        "Scorecard",
        outputs(score="predictedValue")
        + tag("Characteristics", tag("Characteristic", options, name="c", baselineScore=8)),
    )
    top = pmmlfi.explain(read(card), pd.DataFrame({"a": [0, 5], "b": 0})).top(1)
    assert top.reason.tolist() == [
        "a = 0 lowers the predicted value by 4",
        "a = 5 raises the predicted value by 4",
    ]
    assert top.reason_code.fillna("").tolist() == ["LOW", ""]


def test_the_command_prints_classes_first_and_names_the_scale(loans):
    rows = rows_of("explain", FIXTURES / "xgboost.pmml", "--data", LOANS)
    assert list(rows[0]) == ["class", *pmmlfi.read(FIXTURES / "xgboost.pmml").model.inputs, "base"]
    assert [row["class"] for row in rows] == ["A", "B", "C"] * len(loans)
    assert (
        "the log-odds of 'yes'. They are exact."
        in run("explain", FIXTURES / "boosted.pmml", "--data", LOANS).stderr
    )


def test_the_arguments_for_the_shap_package_line_up(loans):
    explanation = pmmlfi.explain(pmmlfi.read(FIXTURES / "boosted.pmml"), loans)
    given, frame = explanation.for_shap(), explanation.frame()
    np.testing.assert_array_equal(given["values"], frame[given["feature_names"]])
    np.testing.assert_array_equal(given["base_values"], frame["base"])
    at = given["feature_names"].index("housing")
    assert given["display_data"][:, at].tolist() == loans.housing.tolist()
    assert len(set(given["data"][:, at])) == loans.housing.nunique()


def test_shap_importance_is_the_mean_absolute_contribution_after_the_rollup(loans):
    document = pmmlfi.read(FIXTURES / "boosted.pmml")
    expected = pmmlfi.contributions(document, loans).drop(columns="base").abs().mean()
    assert pmmlfi.rank(document, loans, "shap").importance.to_dict() == pytest.approx(expected.to_dict())


@pytest.mark.parametrize(
    ("extra", "words"), [([], "contribution to the log-odds"), (["--row", 3], "From the base")]
)
def test_plots(extra, words, tmp_path):
    assert (
        run(
            "explain", FIXTURES / "boosted.pmml", "--data", LOANS, "--plot", tmp_path / "plot.svg", *extra
        ).code
        == 0
    )
    assert words in (tmp_path / "plot.svg").read_text()
