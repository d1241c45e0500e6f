from functools import cache
from itertools import combinations
from math import comb
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from markup import (
    call,
    compound,
    ensemble,
    neural_field,
    neuron,
    node,
    outputs,
    read,
    table,
    term_fields,
    tree,
    weighted,
)
from random_trees import FIELDS, RandomTree, random_rows
from scipy.special import expit, softmax
from support import (
    CORPUS,
    EXPORTS,
    FIXTURES,
    SHARED,
    answers,
    derived,
    export_file,
    local,
    model,
    needs_shared,
    tag,
)

import pmmlfi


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
    totals = explanation.values.sum(axis=1) + explanation.bases
    predicted = scorer.predict(data, probabilities=True)
    name, result = scorer.compiled.result(options.get("target"))
    is_scored = ~np.isnan(totals[:, 0])
    assert is_scored.any()
    assert is_scored[predicted[name].notna()].all()
    totals, predicted = totals[is_scored], predicted[is_scored]
    target = predicted[next(iter(scorer.compiled.declarations.final_output), name)]
    if explanation.scale in ("log-odds", "margin"):
        totals = softmax(totals, axis=1) if totals.shape[1] > 1 else expit(totals)
    if explanation.scale == "decision value":
        expected, totals = target == explanation.classes[0], totals[:, 0] >= 0
    elif not explanation.classes:
        expected, totals = target, np.exp(totals[:, 0]) if explanation.scale == "log" else totals[:, 0]
    elif result.probabilities is None:
        expected = np.equal.outer(target.to_numpy(object), np.array(explanation.classes, object))
    else:
        labels = [str(each).lower() if isinstance(each, bool) else each for each in explanation.classes]
        expected = predicted[[f"probability({each})" for each in labels]]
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
    tolerance = 1e-6 if name == "xgboost" else 1e-9  # it computes in float32
    np.testing.assert_allclose(values, expected, atol=tolerance)
    np.testing.assert_allclose(found.bases[0], base, atol=tolerance)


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
    if not path.with_name(f"{stem}.expected.csv").exists():
        pytest.skip("it is not scored")
    scorer = pmmlfi.Scorer(document)
    if b'"selectAll"' in document.outline.content:  # it gives a list, so a member is explained
        scorer = pmmlfi.Scorer(SimpleNamespace(scope=document.scope.members[0]))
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


WORDS = ["good", "bad", "late", "fee", "phone", "price", "very", "not", "slow"]
WEIGHTS = np.random.default_rng(0).normal(size=(3, len(WORDS) + 1))


def text_network():
    dictionary, terms = term_fields(dict.fromkeys(WORDS, 0.5))
    inputs = (tag("NeuralInput", neural_field(name), id=f"i{at}") for at, name in enumerate([*terms, "a"]))
    hidden = (
        neuron(f"h{unit}", **{f"i{at}": weight for at, weight in enumerate(own)})
        for unit, own in enumerate(WEIGHTS)
    )
    body = tag("NeuralInputs", *inputs) + tag("NeuralLayer", *hidden, activationFunction="tanh")
    body += tag("NeuralLayer", neuron("o", h0=1, h1=1, h2=1))
    body += tag("NeuralOutputs", tag("NeuralOutput", neural_field("y"), outputNeuron="o"))
    markup = model("NeuralNetwork", body, ["note", "a"], activationFunction="identity")
    return read(markup, {"note": "string", "a": "double", "y": "double"}, dictionary=dictionary), terms


def test_a_networks_terms_get_their_shapley_values():
    document, terms = text_network()
    notes = ["good good phone very", "bad late fee", "not good", "slow phone fee fee"]
    rows = pd.DataFrame({"note": notes, "a": [1.0, -1.0, 1.0, 0.5]})
    x = np.column_stack([[[note.split().count(word) / 2 for word in WORDS] for note in notes], rows.a])

    @cache
    def worth(known):
        mixed = np.where(np.isin(range(x.shape[1]), list(known)), x[0], x[1:])
        return np.tanh(mixed @ WEIGHTS.T).sum(axis=1).mean()

    options = {"background": rows[1:], "features": True, "samples": 6000}
    found = pmmlfi.contributions(document, rows[:1], **options).iloc[0]
    expected = shapley(lambda known: worth(frozenset(known)), range(x.shape[1]))
    np.testing.assert_allclose(found[[*terms, "a"]].astype(float), expected, atol=0.01)
    assert found[terms[WORDS.index("price")]] == 0
    assert found["base"] == pytest.approx(worth(frozenset()))
    pd.testing.assert_series_equal(found, pmmlfi.contributions(document, rows, jobs=1, **options).iloc[0])


@pytest.mark.parametrize("name", ["network", "logistic", "xgboost"])
def test_sampled_features_start_from_the_backgrounds_mean(name, loans):
    path, options = FIXTURES / f"{name}.pmml", {"background": loans[:8], "scale": "probability"}
    by_field = pmmlfi.explain(path, loans[20:25], **options)
    by_feature = pmmlfi.explain(path, loans[20:25], features=True, samples=64, **options)
    np.testing.assert_allclose(by_feature.bases, by_field.bases, atol=1e-6)
    np.testing.assert_allclose(by_feature.values.sum(axis=1), by_field.values.sum(axis=1), atol=1e-6)


def test_a_sampled_row_is_the_same_alone_and_on_any_threads(loans):
    scorer, options = pmmlfi.Scorer(FIXTURES / "network.pmml"), {"background": loans[100:]}
    together = pmmlfi.contributions(scorer, loans[:30], jobs=3, **options)
    alone = pmmlfi.contributions(scorer, loans[7:8], jobs=1, **options)
    pd.testing.assert_frame_equal(alone, together[7:8], atol=1e-12)


def test_a_row_of_trees_is_the_same_in_any_block_and_on_any_threads(loans, monkeypatch):
    monkeypatch.setattr("pmmlfi.importance.contributions.treeshap._WORTH_THREADS", 0)
    scorer, rows = pmmlfi.Scorer(FIXTURES / "lightgbm.pmml"), pd.concat([loans[:7]] * 501)
    expected = np.tile(pmmlfi.contributions(scorer, loans[:7], background=loans), (501, 1))
    for jobs in (1, 12):
        found = pmmlfi.contributions(scorer, rows, background=loans, jobs=jobs)
        np.testing.assert_array_equal(found, expected)


def test_sampling_takes_strings_from_a_background_that_has_others():
    lengths = derived("size", expression=call("*", call("stringLength", "word"), "a"))
    markup = model(body=local(lengths) + table(size=1), inputs=["word", "a"], normalizationMethod="exp")
    document = read(markup, {"word": "string", "a": "double", "y": "double"})
    background = pd.DataFrame({"word": ["four"], "a": [0.5]})
    found = pmmlfi.contributions(
        document, pd.DataFrame({"word": ["z"], "a": [1]}), background=background, output="y"
    )
    both, word, a, neither = np.exp([1, 0.5, 4, 2])
    expected = [(both - a + word - neither) / 2, (both - word + a - neither) / 2, neither]
    np.testing.assert_allclose(found.iloc[0], expected)


@needs_shared
@pytest.mark.parametrize(
    "name",
    [
        "catboost-classifier-labels",
        "catboost-regressor-complete",
        "ebm-classifier",
        "r2pmml-glm-gamma",
        "rpmml-lm",
    ],
)
def test_producers_own_contributions_are_reproduced(name):
    folder = SHARED / "producers" / name
    expected = pd.read_csv(folder / "own-contributions.csv")
    found = pmmlfi.contributions(folder / "model.pmml", folder / "data.csv")
    np.testing.assert_allclose(found[expected.columns], expected, atol=1e-6)


def stump(field, low, high, **attributes):
    return tree(node(f"{field} < 1", low), node(f"{field} >= 1", high), **attributes)


def test_trees_that_a_chain_adds_with_a_function_are_exact():
    trees = [
        model(
            "TreeModel",
            outputs(**{f"of_{field}": "predictedValue"}) + markup_of((field, 0.5, -1.0, size)),
            target=None,
        )
        for field, size in (("a", 1.0), ("b", 3.0))
    ]
    last = model(body=local(derived("total", "of_a", "of_b")) + table(total=2), inputs=["of_a", "of_b"])
    rows = pd.DataFrame({"a": [0, 1, 0, 1], "b": [0, 0, 1, 1]})
    found = pmmlfi.contributions(read(ensemble("modelChain", *trees, last)), rows)
    assert found.attrs["exact"]
    assert found.iloc[1].tolist() == pytest.approx([2, -4, 2])


def test_a_vote_is_exact_and_adds_up_where_a_tree_abstains():
    settings = {"functionName": "classification"}
    trees = [stump(field, "no", "yes", **settings) for field in "aab"]
    scorer = pmmlfi.Scorer(
        read(ensemble("majorityVote", *trees, **settings), {"a": "double", "b": "double", "y": ["no", "yes"]})
    )
    rows = pd.DataFrame({"a": [0, 1, 0, 1], "b": [0, 0, 1, 1]})
    found = pmmlfi.contributions(scorer, rows)
    assert found.attrs["exact"]
    assert found.iloc[1].tolist() == pytest.approx([1 / 3, -1 / 6, 1 / 2])
    gappy = pd.concat([rows, pd.DataFrame({"a": [1, 1, 0], "b": None})], ignore_index=True)
    assert_adds_up(scorer, gappy)
    assert_adds_up(scorer, gappy, background=rows, class_="no")


def with_surrogate(depth):
    """Each level splits on `a`, or on `b` where that is missing. The leaves count the yeses."""

    def branch(predicate, level, total):
        if level == depth:
            return node(predicate, total)
        sides = (compound("surrogate", f"a {sign} {level}", f"b {sign} {level}") for sign in ("<=", ">"))
        return node(predicate, None, *(branch(each, level + 1, total + at) for at, each in enumerate(sides)))

    return read(tree(root=branch("True", 0, 0)))


@pytest.mark.parametrize("depth", [1, 5])
def test_the_surrogate_that_picks_the_branch_gets_all_the_credit(depth):
    rows = pd.DataFrame({"a": [0, 9, None, 9, None], "b": [9, 0, 0, 9, 9]})
    found = pmmlfi.contributions(with_surrogate(depth), rows) / depth
    np.testing.assert_allclose(found.a, [-0.6, 0.4, 0, 0.4, 0], atol=1e-12)
    np.testing.assert_allclose(found.b, [0, 0, -0.6, 0, 0.4], atol=1e-12)


def test_a_compound_predicate_is_shared_by_its_own_fields():
    root = node("True", None, node("a > 5", 0), node(compound("and", "b > 0", "c > 0"), 4), node("True", 0))
    rows = pd.DataFrame({"a": 0, "b": [1, 1, 0, 0], "c": [1, 0, 1, 0]})
    found = pmmlfi.contributions(read(tree(root=root, inputs="abc"), "abcy"), rows)
    assert found.iloc[0].tolist() == pytest.approx([0, 1.5, 1.5, 1])


@pytest.mark.parametrize("output", [None, "y"], ids=["exact", "sampled"])
def test_an_offset_goes_into_the_base(output):
    parameters = tag("ParameterList", tag("Parameter", name="p")) + tag(
        "CovariateList", tag("Predictor", name="a")
    )
    cells = tag("PPMatrix", tag("PPCell", value=1, predictorName="a", parameterName="p"))
    cells += tag("ParamMatrix", tag("PCell", parameterName="p", beta=2))
    settings = {"modelType": "generalizedLinear", "linkFunction": "log", "offsetVariable": "b"}
    document = read(model("GeneralRegressionModel", parameters + cells, **settings))
    rows = pd.DataFrame({"a": [0.0, 1.0], "b": [-1.0, 3.0]})
    found = pmmlfi.contributions(document, rows, output=output)
    bases = np.exp(rows.b) * (1 + np.exp(2)) / 2 if output else rows.b + 1
    assert found.b.tolist() == [0, 0]
    np.testing.assert_allclose(found.base, bases)
    np.testing.assert_allclose(
        found.sum(axis=1), np.exp(2 * rows.a + rows.b) if output else 2 * rows.a + rows.b
    )
    assert pmmlfi.rank(document, rows, "shap").share.to_dict() == {"a": 1, "b": 0}


def test_terms_stay_sparse_and_agree_with_a_dense_table():
    random = np.random.default_rng(0)
    words, weights = [f"w{number}" for number in range(300)], random.normal(size=300)
    counts = random.poisson(np.linspace(0.005, 0.3, 300) ** 3 * 30, (40, 300))
    rows = pd.DataFrame(
        {"note": [" ".join(["x", *np.repeat(words, each)]) for each in counts], "a": range(40)}
    )
    dictionary, names = term_fields(dict.fromkeys(words, 1.0))
    markup = model(body=weighted({"a": 0.05, **dict(zip(names, weights, strict=True))}), inputs=["note", "a"])
    document = read(markup, {"note": "string", "a": "double", "y": "double"}, dictionary=dictionary)
    expected = pd.DataFrame((counts - counts.mean(axis=0)) * weights, columns=names).assign(
        a=0.05 * (rows.a - 19.5)
    )

    found = pmmlfi.explain(document, rows, features=True, background=rows)
    assert found.contributions.dense.shape == (1, 1, 40)
    np.testing.assert_allclose(found.frame()[expected.columns], expected, atol=1e-12)
    assert found.top(4).field.tolist() == [
        name for _, row in expected.iterrows() for name in row.abs().nlargest(4).index
    ]
    adverse = found.top(2, adverse=True)
    assert adverse.field.tolist() == [
        name for _, row in expected.iterrows() for name in row.nsmallest(2).index
    ]
    values = pd.DataFrame(counts, columns=names).assign(a=rows.a)
    assert adverse.value.tolist() == [values.at[row, name] for row, name in adverse.field.items()]
    np.testing.assert_allclose(
        pmmlfi.contributions(document, rows).note, expected[names].sum(axis=1), atol=1e-12
    )
    ranked = pmmlfi.rank(document, rows, "shap", features=True).importance
    np.testing.assert_allclose(ranked[expected.columns], expected.abs().mean(), atol=1e-12)


def test_shap_importance_is_the_mean_absolute_contribution_after_the_rollup(loans):
    document, groups = pmmlfi.read(FIXTURES / "boosted.pmml"), {"money": ["income", "debt"]}
    table = pmmlfi.contributions(document, loans).drop(columns="base")
    assert pmmlfi.rank(document, loans, "shap").importance.to_dict() == pytest.approx(
        table.abs().mean().to_dict()
    )
    grouped = pmmlfi.measure(document, loans, "shap", groups=groups).measurement.measures[-1]
    assert grouped[:2] == ("money", pytest.approx((table.income + table.debt).abs().mean()))


def test_the_interval_of_shap_importance_covers_the_truth():
    random, scorer = np.random.default_rng(0), pmmlfi.Scorer(read(model(body=table(a=1, b=1))))
    truth, covered = pd.Series({"a": np.sqrt(2 / np.pi), "b": 2 * 0.2 * 0.8}), []
    for _ in range(150):
        rows = pd.DataFrame({"a": random.normal(size=300), "b": random.random(300) < 0.2}, dtype=float)
        found = pmmlfi.rank(scorer, rows, "shap").loc[truth.index]
        covered.append((found.low <= truth) & (truth <= found.high))
    assert pd.DataFrame(covered).mean().between(0.9, 0.99).all()


def test_the_interval_of_a_tree_allows_for_the_rows_that_weigh_its_nodes(loans):
    scorer = pmmlfi.Scorer(FIXTURES / "tree.pmml")
    draws = (loans.sample(400, replace=True, random_state=seed) for seed in range(40))
    found = pd.concat(pmmlfi.rank(scorer, rows, "shap") for rows in draws).query("importance > 0")
    errors = found.importance - found.importance.groupby("field").transform("mean")
    assert 0.92 <= (errors.abs() <= (found.high - found.low) / 2).mean() < 1
