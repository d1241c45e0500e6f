"""The rankers joined to PMML files and tables."""

import numpy as np
import pandas as pd
import pytest
from markup import linear, neural_field, neuron, node, read, table, tree
from support import FIXTURES, LOANS, derived, local, model, rows_of, run, tag

import pmmlfi
from pmmlfi import rankers
from pmmlfi.errors import DataError, UnsupportedError

pytestmark = pytest.mark.usefixtures("keras")

KERNEL = np.array([[3.0, 4.0], [0.6, -0.8]])
ROWS = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["a", "b"]).eval("y = 2 * a + b")


def pmml_network():
    body = tag("NeuralInputs", *(tag("NeuralInput", neural_field(name), id=name) for name in "ab"))
    body += tag("NeuralLayer", *(neuron(name, a=a, b=b) for name, (a, b) in zip("gh", KERNEL.T, strict=True)))
    body += tag("NeuralLayer", neuron("o", g=1, h=1), activationFunction="identity")
    body += tag("NeuralOutputs", tag("NeuralOutput", neural_field("y"), outputNeuron="o"))
    return read(model("NeuralNetwork", body, activationFunction="tanh"))


@pytest.fixture
def twin(keras):
    network = keras.Sequential([keras.Input((2,)), keras.layers.Dense(2, "tanh"), keras.layers.Dense(1)])
    network.set_weights([KERNEL, np.zeros(2), np.ones((2, 1)), np.zeros(1)])
    return network


@pytest.mark.parametrize("method", ["correlation", "weight", "perturbation", "hybrid"])
def test_a_pmml_network_ranks_as_its_keras_twin(method, twin, tmp_path):
    x, y = ROWS[["a", "b"]], ROWS.y
    arguments = {"correlation": (x, y), "weight": (twin,)}.get(method, (twin, x, y))
    expected = getattr(rankers, method)(*arguments).to_numpy()
    np.testing.assert_allclose(
        pmmlfi.rank(pmml_network(), ROWS, method).importance[["a", "b"]], expected, atol=1e-6
    )
    twin.save(tmp_path / "twin.keras")
    document = read(linear(b=1, a=1))
    document.annotate_computed(ROWS, method, network=tmp_path / "twin.keras")
    np.testing.assert_allclose(document.model.field_importances[["a", "b"]], expected, atol=1e-6)


def test_weights_are_no_ranking_of_units(twin):
    rows = ROWS.assign(b=ROWS.b * 1000)
    assert pmmlfi.rank(pmml_network(), rows, "weight").index[0] == "b"
    twin.layers[0].kernel.assign(KERNEL / [[1], [1000]])
    assert pmmlfi.rank(None, rows, "weight", network=twin, target="y").share["b"] == pytest.approx(
        1 / 6, abs=0.01
    )
    with pytest.raises(DataError, match="does not scale 'a', 'b'"):
        pmmlfi.rank(pmml_network(), method="weight")


def test_a_networks_columns_are_named_in_its_order(twin, tmp_path, write):
    twin.save(path := tmp_path / "twin.keras")
    document, wide = (
        read(linear(a=1, b=1)),
        ROWS.rename(columns={"a": "b", "b": "a"})[["a", "b", "y"]].assign(extra=1),
    )
    with pytest.raises(DataError, match=r"takes 2 columns, but there are 3.*`names=`"):
        pmmlfi.rank(document, wide, "weight", network=path)
    found = pmmlfi.rank(document, wide, "weight", network=path, names=write("names.txt", "b\na\n"))
    assert found.share.to_dict() == pytest.approx({"b": 5 / 6, "a": 1 / 6})


def test_a_networks_derived_columns_come_from_the_model_row_for_row(twin, tmp_path, write):
    twin.save(path := tmp_path / "twin.keras")
    markup = model(body=local(derived("total", "a", "b")) + table(total=1, b=1))
    data = write("rows.csv", ROWS.to_csv(index=False).replace("\n", "\n,,\n", 5))
    found = pmmlfi.rank(
        read(markup),
        data,
        "perturbation",
        network=path,
        names=write("names.txt", "total\nb\n"),
        features=True,
    )
    expected = rankers.perturbation(twin, pd.DataFrame({"total": ROWS.a + ROWS.b, "b": ROWS.b}), ROWS.y)
    assert found.importance.to_dict() == pytest.approx(expected.to_dict())


def test_encoded_columns_roll_up_to_fields():
    by_field, by_feature = (
        pd.DataFrame(rows_of("rank", FIXTURES / "network.pmml", "--method", "weight", *extra))
        for extra in ([], ["--features"])
    )
    housing = by_feature[by_feature.name.str.startswith("housing=")]
    assert len(housing) > 1
    assert by_field.set_index("field").importance["housing"] == pytest.approx(housing.importance.sum())


def test_another_model_is_mimicked_and_the_fidelity_recorded():
    document = read(linear(a=5, b=0.01))
    document.annotate_computed(ROWS, "weight")
    assert float(document.model.provenance.settings["fidelity"]) > 0.95
    assert document.model.field_importances.idxmax() == "a"


def test_a_poor_mimic_is_refused():
    stripes = [node(f"a < {bound:.3f}", at % 2) for at, bound in enumerate(np.linspace(-3, 3, 300))]
    with pytest.raises(UnsupportedError, match="mimics it poorly"):
        pmmlfi.rank(read(tree(*stripes, node("True", 0))), ROWS, "hybrid")


def test_a_table_alone_is_ranked_however_it_is_saved(loans, write):
    columns = loans.drop(columns=["default", "grade"])
    clean, odd = (
        write("clean.csv", columns.to_csv(index=False)),
        write("odd.csv", "Loans\n" + columns.to_csv(sep=";", decimal=",")),
    )
    found = rows_of("rank", "--data", clean, "--target", "rate")
    assert {row["field"] for row in found} == set(columns) - {"rate"}
    assert found[0]["field"] in ("debt", "income")
    assert found[-1]["field"] == "children"
    assert rows_of("rank", "--data", odd, "--target", "rate") == found
    assert "--target" in run("rank", "--data", LOANS).stderr


@pytest.mark.parametrize("has_file", [True, False])
def test_permutation_of_a_network_names_related_fields(twin, has_file):
    def notes(rows):
        document = pmml_network() if has_file else None
        return " ".join(pmmlfi.measure(document, rows, "permutation", network=twin, target="y").notes)

    assert "nearly determine" not in notes(ROWS)
    assert "by 'a'" in notes(ROWS.assign(b=ROWS.a + ROWS.b / 10))
