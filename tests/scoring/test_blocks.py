"""Sums of terms and levels skip their features' slots. Each measure must come out as if they did not."""

import numpy as np
import pandas as pd
import pytest
from markup import call, ensemble, neural_field, neuron, node, read, term_fields, tree, weighted
from support import derived, model, tag

import pmmlfi
from pmmlfi.scoring import builder
from pmmlfi.scoring.dataset import read_dataset
from pmmlfi.scoring.linear import Linear, Total
from pmmlfi.scoring.models.layers import Network
from pmmlfi.scoring.sparse import FeatureMatrix

WORDS = [f"w{number}" for number in range(30)]
SHOPS = [f"s{number}" for number in range(20)]
FIELDS = {"note": "string", "shop": SHOPS, "a": "double", "y": "double"}
INPUTS = ["note", "shop", "a"]
DICTIONARY, TERMS = term_fields({word: 1 + at / 7 for at, word in enumerate([*WORDS, "w1 w2"])})


def rows(with_gaps=False):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"note": [" ".join(random.choice(WORDS, 5)) for _ in range(120)]})
    table = table.assign(shop=random.choice(SHOPS, 120), a=random.normal(size=120))
    table["y"] = table.a + table.note.str.count("w3") + (table.shop == "s4")
    return table.assign(shop=table.shop.mask(table.a > 1), note=table.note.mask(with_gaps & (table.a < -1)))


def regression(seed=0, **others):
    random = np.random.default_rng(seed)
    levels = (
        tag("CategoricalPredictor", name="shop", value=each, coefficient=random.normal()) for each in SHOPS
    )
    return model(
        body=weighted({name: random.normal() for name in [*TERMS, "a"]} | others, *levels), inputs=INPUTS
    )


def network():
    random = np.random.default_rng(0)
    levels = (tag("NormDiscrete", field="shop", value=each, mapMissingTo=0) for each in SHOPS)
    fields = [*map(neural_field, [*TERMS, "a"]), *(tag("DerivedField", each) for each in levels)]
    body = tag("NeuralInputs", *(tag("NeuralInput", each, id=f"i{at}") for at, each in enumerate(fields)))
    hidden = (
        neuron(f"h{unit}", 0.1, **{f"i{at}": random.normal() for at in range(len(fields))})
        for unit in range(3)
    )
    body += tag("NeuralLayer", *hidden, activationFunction="tanh")
    body += tag("NeuralLayer", neuron("o", 0, h0=1, h1=-2, h2=0.5, i3=1))
    body += tag("NeuralOutputs", tag("NeuralOutput", neural_field("y"), outputNeuron="o"))
    return model("NeuralNetwork", body, INPUTS, activationFunction="identity")


TERM_TREE = tree(
    node(tag("SimplePredicate", field=TERMS[3], operator="greaterThan", value=0), 2),
    node("True", 0),
    inputs=INPUTS,
)
MODELS = {
    "regression": regression(),
    "network": network(),
    "two regressions": ensemble("average", regression(), regression(1), inputs=INPUTS),
    "regression and tree": ensemble("sum", regression(), TERM_TREE, inputs=INPUTS),
    "sum of terms": regression(total=0.5),
    "missing texts": ensemble("selectFirst", regression(), TERM_TREE, inputs=INPUTS, treatment="skipSegment"),
}


def both_ways(name, monkeypatch):
    """The model with its blocks summed from their keys, and with a column for each term and level."""
    document = read(
        MODELS[name], FIELDS, dictionary=DICTIONARY + derived("total", expression=call("sum", *TERMS))
    )
    sparse = pmmlfi.Scorer(document)
    monkeypatch.setattr(builder, "_FEWEST_IN_BLOCK", 1000)
    assert any(step.expanded for step in sparse.compiled.program.steps)
    return sparse, pmmlfi.Scorer(document)


def assert_same_ranking(scorers, table, **settings):
    found, expected = (pmmlfi.measure(each, table, **settings).frame() for each in scorers)
    assert (expected.importance != 0).mean() > 0.5
    values = found.columns.intersection(["importance", "std", "low", "high"])
    pd.testing.assert_frame_equal(found.loc[expected.index, values], expected[values], atol=1e-10)


@pytest.mark.parametrize("name", MODELS)
def test_scores_and_permutation(name, monkeypatch):
    scorers, table = both_ways(name, monkeypatch), rows(with_gaps=name == "missing texts")
    pd.testing.assert_frame_equal(*(each.predict(table) for each in scorers), atol=1e-12)
    assert_same_ranking(scorers, table)
    assert_same_ranking(scorers, table, features=True)
    groups = {
        "two terms": TERMS[:2],
        "term and level": [TERMS[2], "shop=s1"],
        "term and field": [TERMS[5], "a"],
    }
    assert_same_ranking(scorers, table, features=True, groups=groups)


@pytest.mark.parametrize("features", [False, True])
@pytest.mark.parametrize("method", ["coefficients", "shap"])
def test_other_methods(method, features, monkeypatch):
    assert_same_ranking(both_ways("regression", monkeypatch), rows(), method=method, features=features)


def test_the_sparse_matrix_holds_the_features(monkeypatch):
    scorer, _ = both_ways("regression", monkeypatch)
    compiled, table = scorer.compiled, rows()
    dataset = read_dataset(compiled, table)
    matrix = FeatureMatrix(compiled.program, [each.slot for each in compiled.feature_values.values()])
    assert len(matrix.plan) < 12
    np.testing.assert_array_equal(
        matrix.on(dataset.rows(dataset.records)).toarray().T, scorer.features(table)
    )


@pytest.mark.parametrize("name", ["regression", "network"])
def test_shifting_sums_equals_computing_them_again(name, monkeypatch):
    scorer, _ = both_ways(name, monkeypatch)
    found = pmmlfi.measure(scorer, rows()).frame()
    for step in (Linear, Total, Network):
        monkeypatch.delattr(step, "vary")
    pd.testing.assert_frame_equal(found, pmmlfi.measure(scorer, rows()).frame(), atol=1e-10)
