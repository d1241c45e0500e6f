"""A network and its exported file rank alike, and a network is only ranked on its own columns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special
from support import SHARED, needs_shared, rows_of, run

import pmmlfi
from pmmlfi import rankers
from pmmlfi.errors import DataError, Note
from pmmlfi.exporting import from_keras, from_table

WORDS = ["good", "bad", "phone", "very", "slow"]


@pytest.fixture
def mixed(keras, layers):
    """A network on a number, two categories and text; rows; and a target drawn from its predictions."""

    def build(units=1, activation=None, side_by_side=False):
        kinds = {"size": "float32", "colour": "string", "zip": "string", "note": "string"}
        inputs = {name: keras.Input((1,), dtype=kind, name=name) for name, kind in kinds.items()}
        embedding = layers.Embedding(3, 2, embeddings_initializer="glorot_uniform")
        parts = [
            layers.Normalization(mean=50, variance=100)(inputs["size"]),
            layers.StringLookup(vocabulary=["red", "blue"], output_mode="one_hot")(inputs["colour"]),
            embedding(layers.StringLookup(vocabulary=["01", "02"])(inputs["zip"])),
            layers.TextVectorization(vocabulary=[*WORDS[:4], "very good"], ngrams=2, output_mode="count")(
                inputs["note"]
            ),
        ]
        parts = [layers.Flatten()(part) for part in parts]
        joined = layers.concatenate(
            [layers.Dense(3, "tanh")(part) for part in parts] if side_by_side else parts
        )
        hidden = layers.Rescaling(4.0)(layers.Dense(6, "relu")(joined))
        network = keras.Model(inputs, layers.Dense(units, activation)(hidden))

        generator = np.random.default_rng(0)
        x = pd.DataFrame({"size": generator.normal(50, 10, 300).round(1)})
        x["colour"], x["zip"] = (
            generator.choice(["red", "blue", "pink"], 300),
            generator.choice(["01", "02"], 300),
        )
        x["note"] = [" ".join(generator.choice(WORDS, 3)) for _ in range(300)]
        outputs = network(
            {name: keras.ops.convert_to_tensor(x[[name]].to_numpy().tolist()) for name in x}
        ).numpy()
        if activation is None:
            return network, x, outputs[:, 0] + generator.normal(0, 0.3, 300)
        chances = outputs if units > 1 else np.hstack([1 - outputs, outputs])
        return network, x, (chances.cumsum(axis=1)[:, :-1] < generator.random((300, 1))).sum(axis=1)

    return build


def assert_same(found, expected):
    assert sorted(found.index) == sorted(expected.index)
    assert_allclose(found.loc[expected.index], expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(("units", "activation"), [(1, None), (1, "sigmoid"), (3, "softmax")])
def test_permutation_is_the_same_with_weights_groups_and_metrics(units, activation, mixed):
    network, x, y = mixed(units, activation)
    weights = np.random.default_rng(1).uniform(0, 2, len(x))
    document, rows = from_keras(network), x.assign(y=y, w=weights)
    metrics = ["r2", "absolute_error"] if activation is None else ["roc_auc", "accuracy"]
    for options in [
        {},
        {"features": True},
        {"groups": {"both": ["size", "note"]}},
        *({"metric": m} for m in metrics),
    ]:
        expected = pmmlfi.measure(document, rows, weights="w", seed=3, **options)
        found = rankers.permutation(network, x, y, seed=3, sample_weight=weights, **options)
        assert_same(found.frame(), expected.frame())
        assert found.fit.loss == pytest.approx(expected.fit.loss, rel=1e-4)


@pytest.mark.parametrize("side_by_side", [False, True])
@pytest.mark.parametrize("method", ["correlation", "weight", "perturbation", "hybrid"])
def test_the_papers_rankers_are_the_same_on_levels_and_terms(method, side_by_side, mixed, write):
    network, x, y = mixed(side_by_side=side_by_side)
    rows = x.assign(y=y, w=np.random.default_rng(1).uniform(0, 2, len(x)))
    data, options = (
        write("rows.csv", rows.to_csv(index=False)),
        {"target": "y", "weights": "w", "features": True},
    )
    expected = pmmlfi.rank(from_keras(network), data, method, **options).share
    assert "tf(note, very good)" in expected
    assert_same(pmmlfi.rank(None, data, method, network=network, **options).share, expected)
    if method == "hybrid":
        assert_same(rankers.hybrid(network, x, y, scaled=True, sample_weight=rows.w, features=True), expected)


def test_a_string_inputs_weight_is_the_sum_of_its_levels(keras, layers):
    size, colour = keras.Input((1,), name="size"), keras.Input((1,), name="colour", dtype="string")
    one_hot, dense = layers.StringLookup(vocabulary=["red", "blue"], output_mode="one_hot"), layers.Dense(2)
    network = keras.Model([size, colour], dense(layers.concatenate([size, one_hot(colour)])))
    dense.kernel.assign([[3.0, 4.0], [0.0, 1.0], [6.0, 8.0], [4.0, 0.0]])
    assert rankers.weight(network).to_dict() == {"size": 0.25, "colour": 0.75}
    by_level = {"size": 0.25, "colour=(other)": 0.05, "colour=red": 0.5, "colour=blue": 0.2}
    assert rankers.weight(network, features=True).to_dict() == pytest.approx(by_level)
    x = pd.DataFrame({"size": [0, 2], "colour": ["red", "blue"]})
    assert rankers.weight(network, x).to_dict() == pytest.approx({"size": 5 / 12, "colour": 7 / 12})
    with pytest.raises(DataError, match="takes text in 'colour', and x has numbers"):
        rankers.weight(network, x.assign(colour=1))


def test_a_dataset_and_a_dict_rank_as_the_frame(mixed):
    from pmmlfi.networks.backend import tf

    network, x, y = mixed()
    x.loc[0, "note"], weights = "très good", np.random.default_rng(1).uniform(0, 2, len(x))
    expected = rankers.hybrid(network, x, y, sample_weight=weights)
    assert expected.index.tolist() == x.columns.tolist()
    arrays = {name: x[name].to_numpy() for name in x}
    assert_same(rankers.hybrid(network, arrays, y, sample_weight=weights), expected)
    dataset = tf.data.Dataset.from_tensor_slices((arrays, y, weights))
    assert_same(rankers.hybrid(network, dataset.batch(64)), expected)
    assert_same(
        rankers.weight(network, dataset.shuffle(300).batch(7)),
        rankers.weight(network, x, sample_weight=weights),
    )
    for wrong, message in [(dataset, "Call `batch"), (dataset.batch(9).repeat(), "repeats for ever")]:
        with pytest.raises(DataError, match=message):
            rankers.hybrid(network, wrong)


def test_a_whole_weight_counts_as_repeated_rows(mlp, x, y):
    counts = np.random.default_rng(0).integers(4, size=len(x))
    again = np.repeat(np.arange(len(x)), counts)
    assert_allclose(rankers.correlation(x, y, sample_weight=counts), rankers.correlation(x[again], y[again]))
    network = mlp()
    assert_allclose(rankers.weight(network, x, sample_weight=counts), rankers.weight(network, x[again]))


def test_the_callback_ranks_terms_while_an_embedding_trains(keras, mixed):
    network, x, y = mixed()
    callback = rankers.RankingCallback(x, y, ["hybrid", "early"], features=True)
    network.compile(keras.optimizers.Adam(0.05), "mse")
    fed = {name: keras.ops.convert_to_tensor(x[[name]].to_numpy().tolist()) for name in x}
    network.fit(fed, y, epochs=2, verbose=0, callbacks=[callback])
    assert_same(callback.ranking, rankers.hybrid(network, x, y, features=True))


@pytest.mark.usefixtures("keras")
def test_the_callback_checks_its_rows_when_it_is_made(x, y):
    for arguments, options, message in [
        ((x, y[1:]), {}, "61 rows and y has 60"),
        ((x * np.inf, y), {}, "infinite"),
        ((x,), {}, "Give the targets"),
        ((x, y), {"names": ["a"]}, "1 names for 4 columns"),
        ((x, y), {"sample_weight": -np.ones(61)}, "not negative"),
    ]:
        with pytest.raises(DataError, match=message):
            rankers.RankingCallback(*arguments, **options)


@pytest.fixture
def scaled(stack, layers, tmp_path):
    """A network that takes z-scores, the same behind a Normalization, and raw rows."""
    z = np.random.default_rng(0).normal(size=(500, 3))
    dense = layers.Dense(1, "sigmoid")
    bare = stack(dense, shape=(3,))
    dense.set_weights([np.array([[3.0], [-1.5], [0.0]]), np.zeros(1)])
    whole = stack(layers.Normalization(mean=[40, 5e4, 0], variance=[100, 1e8, 1e10]), dense, shape=(3,))
    rows = pd.DataFrame(z * [10, 1e4, 1e5] + [40, 5e4, 0], columns=["age", "income", "noise"])
    rows["label"] = np.where(bare(z).numpy()[:, 0] > np.random.default_rng(1).random(500), "bad", "good")
    rows.to_csv(tmp_path / "rows.csv", index=False)
    bare.save(tmp_path / "bare.keras")
    whole.save(tmp_path / "whole.keras")
    return bare, whole, rows


def test_raw_columns_are_not_fed_to_a_network_trained_on_scaled_ones(scaled):
    bare, whole, rows = scaled
    rows = rows.assign(label=rows.label == "bad")
    with pytest.raises(DataError, match="trained on scaled columns"):
        pmmlfi.rank(None, rows, "weight", network=bare, target="label")
    with pytest.raises(DataError, match="worse than a constant"):
        pmmlfi.rank(None, rows, network=whole, target="label", names=["income", "age", "noise"])
    # With the file that scales them, it is given the file's features.
    document = from_keras(whole, rows.columns[:3], "label")
    expected = pmmlfi.rank(document, rows, "weight").share
    assert_same(pmmlfi.rank(document, rows, "weight", network=whole).share, expected)
    assert_same(pmmlfi.rank(document, rows, "weight", network=bare).share, expected)


@needs_shared
@pytest.mark.usefixtures("keras")
@pytest.mark.parametrize("method", ["weight", "permutation"])
def test_a_network_is_given_the_columns_that_its_file_derives(method):
    folder = SHARED / "faults" / "keras-network-raw"
    arguments = folder / "model.pmml", folder / "rows.csv", method
    with pytest.warns(Note, match="standardScaler"):
        found = pmmlfi.rank(*arguments, network=folder / "net.keras")
    assert_same(found.share, pmmlfi.rank(*arguments).share)


def test_export_annotates_and_finds_the_order_of_the_classes(scaled, tmp_path):
    data, file = tmp_path / "rows.csv", tmp_path / "model.pmml"
    done = run("export", tmp_path / "whole.keras", "--data", data, "--target", "label", "-o", file)
    assert "in the order 'good', 'bad'" in done.stderr
    assert pmmlfi.read(file).model.field_importances.sort_values().index.tolist() == [
        "noise",
        "income",
        "age",
    ]
    assert run("audit", file, "--data", data).code == 0
    by_network = rows_of(
        "rank",
        "--network",
        tmp_path / "whole.keras",
        "--data",
        data,
        "--target",
        "label",
        "--method",
        "permutation",
    )
    by_file = rows_of("rank", file, "--data", data)
    assert_same(*(pd.DataFrame(each).set_index("field") for each in (by_network, by_file)))

    refused = run(
        "export",
        tmp_path / "bare.keras",
        "--data",
        data,
        "--target",
        "label",
        "--classes",
        "good,bad",
        "-o",
        tmp_path / "no.pmml",
    )
    assert refused.code == 2
    assert "trained on scaled columns" in refused.stderr
    assert not (tmp_path / "no.pmml").exists()


def test_export_without_labels_ranks_the_networks_own_predictions(scaled, write, tmp_path):
    data = write("unlabelled.csv", scaled[2].drop(columns="label").to_csv(index=False))
    done = run("export", tmp_path / "whole.keras", "--data", data, "-o", tmp_path / "model.pmml")
    assert "own predictions" in done.stderr
    assert pmmlfi.read(tmp_path / "model.pmml").model.field_importances["age"] == pytest.approx(0.8, abs=0.05)


def test_export_takes_names_by_input(keras, layers, write, tmp_path):
    inputs = {"second": keras.Input((2,), name="second"), "first": keras.Input((1,), name="first")}
    keras.Model(inputs, layers.Dense(2, "softmax")(layers.concatenate(list(inputs.values())))).save(
        tmp_path / "n.keras"
    )
    names = write("names.txt", "second:a\nsecond:b\nfirst:c\n")
    assert (
        run(
            "export", tmp_path / "n.keras", "--names", names, "--classes", "1,2", "-o", tmp_path / "m.pmml"
        ).code
        == 0
    )
    document = pmmlfi.read(tmp_path / "m.pmml")
    assert document.model.inputs == ["c", "a", "b"]
    assert document.xpath("//DataField[@name='y' and @dataType='integer']/Value/@value") == ["1", "2"]


@pytest.mark.usefixtures("keras")
def test_a_table_with_every_kind_of_column_is_trained_on_and_its_words_are_found(write):
    generator = np.random.default_rng(0)
    filler = [f"word{number}" for number in range(40)]
    planted = generator.choice(["Refund!", "", ""], 800)
    rows = pd.DataFrame(
        {"id": np.arange(800), "price": generator.normal(40, 10, 800), "flag": generator.random(800) < 0.5}
    )
    rows["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(generator.integers(300, size=800), "D")
    rows["moment"] = rows.day + pd.to_timedelta(generator.integers(80_000, size=800), "s")
    rows["region"] = generator.choice(["east", "west", None], 800)
    rows["note"] = [" ".join([*generator.choice(filler, 5), word]) for word in planted]
    rows["leaves"] = np.where(
        5 * (planted != "") + rows.price / 10 - 6 + generator.logistic(size=800) > 0, "yes", "no"
    )
    rows.loc[::9, ["price", "day"]] = None
    for data in rows, write("rows.csv", rows.to_csv(index=False)):
        document = from_table(data, "leaves")
        assert document.model.inputs == ["price", "flag", "day", "moment", "region", "note"]
        assert pmmlfi.Scorer(document).predict(data).leaves.notna().all()
    found = rows_of(
        "rank", "--data", data, "--target", "leaves", "--features", "-o", data.with_suffix(".pmml")
    )
    assert [row["name"] for row in found[:2]] == ["tf(note, refund)", "price"]
    assert pmmlfi.read(data.with_suffix(".pmml")).model.field_importances.idxmax() == "note"
    assert run("audit", data.with_suffix(".pmml"), "--data", data).code == 0
    with pytest.raises(DataError, match="no better than chance"):
        from_table(rows.assign(leaves=generator.random(800)), "leaves")


@pytest.mark.usefixtures("keras")
def test_meaningless_text_is_not_learnt_by_heart():
    generator = np.random.default_rng(0)
    words = generator.zipf(1.3, (500, 25)) % 3000
    rows = pd.DataFrame(
        {"price": generator.normal(size=500), "note": [" w".join(map(str, each)) for each in words]}
    )
    ranking = pmmlfi.measure(
        None, rows.assign(y=rows.price + generator.normal(size=500)), target="y", retain=0.95
    )
    assert ranking.frame().share["note"] < 0.03
    assert ranking.retention.kept == ["price"]


def test_the_papers_perturbation_takes_a_text_as_one_input(mixed):
    network, x, y = mixed()
    rows, expected = x.assign(y=y), rankers.perturbation(network, x, y)
    assert_same(pmmlfi.rank(None, rows, "perturbation", network=network, target="y").share, expected)
    document = from_keras(network)
    document.annotate(pmmlfi.measure(document, rows, "perturbation"))
    assert "V001" in {finding.code for finding in pmmlfi.audit(document, rows)}
    of_file = document.model.field_importances
    assert of_file["note"] / of_file["size"] == pytest.approx(expected["note"] / expected["size"], rel=1e-3)


@pytest.mark.parametrize("from_logits", [False, True])
def test_a_sigmoid_that_was_fitted_to_fractions_predicts_a_number(from_logits, keras, mlp, frame, tmp_path):
    network, saved, file = (
        mlp(1, None if from_logits else "sigmoid"),
        tmp_path / "n.keras",
        tmp_path / "m.pmml",
    )
    network.compile(loss=keras.losses.BinaryCrossentropy(from_logits))
    network.save(saved)
    outputs = network(frame.to_numpy()).numpy()[:, 0]
    rows = frame.assign(rate=special.expit(outputs) if from_logits else outputs)
    rows.to_csv(data := tmp_path / "rows.csv", index=False)
    (names := tmp_path / "names.txt").write_text("\n".join(frame))
    for options in ["--data", data], ["--classes", "none"], ["--classes", "none", "--data", data]:
        assert run("export", saved, "--names", names, "--target", "rate", "-o", file, *options).code == 0
        assert_allclose(pmmlfi.Scorer(file).predict(frame).rate, rows.rate, rtol=1e-5)


@pytest.mark.parametrize("loss", ["mse", "msle", "mean_absolute_percentage_error", "poisson"])
def test_a_sigmoid_with_a_loss_for_numbers_predicts_a_number(loss, mlp):
    network = mlp(1, "sigmoid")
    network.compile(loss=loss)
    assert from_keras(network).xpath("//NeuralNetwork/@functionName") == ["regression"]


@pytest.mark.usefixtures("keras")
def test_a_trained_network_is_ranked_on_the_rows_that_it_has_not_seen(write, tmp_path):
    from pmmlfi.networks.training import split_rows

    generator = np.random.default_rng(0)
    rows = pd.DataFrame({"signal": generator.normal(size=1000), "half": ["p", "q"] * 500})
    rows["noise"] = [f"c{number}" for number in generator.integers(45, size=1000)]
    rows["y"] = rows.signal + generator.normal(size=1000)
    rows.loc[::20, "y"] = None
    held_out = rows.dropna().iloc[np.sort(split_rows(950, seed=0)[0])]
    data, file = write("rows.csv", rows.to_csv(index=False)), tmp_path / "trained.pmml"
    assert run("rank", "--data", data, "--target", "y", "-o", file).code == 0

    expected = pmmlfi.measure(file, held_out, retain=0.9)
    assert expected.frame().low["noise"] < 0 < pmmlfi.rank(file, rows.drop(held_out.index)).low["noise"]
    for model in None, file:
        found = pmmlfi.measure(model, data, target="y", retain=0.9)
        assert_same(found.frame(), expected.frame())
        assert found.fit.r2 == pytest.approx(expected.fit.r2)
        assert found.retention.cost_of_all == pytest.approx(expected.retention.cost_of_all)
        assert "held out" in found.settings["assumed"]
    assert_same(pmmlfi.read(file).model.field_importances, expected.frame().share)
    assert any(each.message.startswith("confirmed") for each in pmmlfi.audit(file, data))
    assert (
        sum(each.settings["rows"] for each in pmmlfi.compare(file, data, by="half").rankings.values()) == 190
    )
    assert pmmlfi.measure(file, data, "perturbation").settings["rows"] == 950
    assert pmmlfi.read(file).validate() == []
