"""Perturbation equals the slides' loop on the same shuffles, whichever way it is computed."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_limits

from pmmlfi import rankers
from pmmlfi.errors import DataError

FAST = {
    "one layer": lambda k: [k.Dense(1)],
    "relu": lambda k: [k.Dense(40, "relu"), k.Dense(16, "relu"), k.Dense(33, "relu"), k.Dense(1)],
    "no bias": lambda k: [k.Dense(5, "relu", use_bias=False), k.Dense(1, use_bias=False)],
    "tanh": lambda k: [k.Dense(5, "tanh"), k.Dense(1)],
    "mixed": lambda k: [k.Dense(9, "relu"), k.Dense(5, "gelu"), k.Dense(3, "relu"), k.Dense(1, "sigmoid")],
    "dropout": lambda k: [k.Dropout(0.5), k.Dense(9, "relu"), k.Dropout(0.5), k.Dense(1)],
    "later norms": lambda k: [
        k.Dense(5),
        k.BatchNormalization(),
        k.PReLU(),
        k.LayerNormalization(),
        k.Dense(1),
    ],
    "scaled inputs": lambda k: [
        k.Rescaling(2.0, 1.0),
        k.Normalization(mean=[1, 2, 3, 4], variance=[4, 3, 2, 1]),
        k.BatchNormalization(),
        k.Dense(5, "relu"),
        k.Dense(1),
    ],
    "image": lambda k: [k.Reshape((2, 2)), k.Rescaling(0.5), k.BatchNormalization(), k.Flatten(), k.Dense(1)],
}
PLAIN = {
    "layer norm first": lambda k: [k.LayerNormalization(), k.Dense(5, "relu"), k.Dense(1)],
    "activation first": lambda k: [k.Activation("tanh"), k.Dense(1)],
    "convolution": lambda k: [k.Reshape((4, 1)), k.Conv1D(2, 2), k.Flatten(), k.Dense(1)],
}


def takes_fast_path(network, x, y):
    from pmmlfi.networks.examples import read_examples
    from pmmlfi.networks.predictors import FastPredictor
    from pmmlfi.networks.sample import NetworkSample

    return isinstance(NetworkSample.of(network, read_examples(x, y))._predicted.predictor, FastPredictor)


@pytest.mark.parametrize("name", FAST | PLAIN)
def test_stacks_equal_the_loop_on_dense_and_sparse_rows(name, stack, layers, plain_loop, x, y):
    network = stack(*(FAST | PLAIN)[name](layers))
    x[x < -0.3] = 0
    expected = plain_loop(network, x, y, seed=3, repeats=2)
    assert takes_fast_path(network, x, y) == (name in FAST)
    for given in x, sparse.csr_array(x):
        assert_allclose(rankers.perturbation(network, given, y, seed=3, repeats=2), expected, rtol=1e-6)


def test_double_precision_is_kept(stack, layers, plain_loop, x, y):
    dense = layers.Dense(19, "relu", dtype="float64"), layers.Dense(1, dtype="float64")
    network = stack(*dense, dtype="float64")
    assert takes_fast_path(network, x, y)
    expected = plain_loop(lambda rows: dense[1](dense[0](rows)), x, y)
    assert_allclose(rankers.perturbation(network, x, y), expected, rtol=1e-12)


def test_an_outlier_does_not_swamp_the_rest_of_its_row(stack, layers, plain_loop, x, y):
    network = stack(layers.Dense(5, "tanh"), layers.Dense(1))
    x[0, 0] = 1e9
    assert_allclose(rankers.perturbation(network, x, y), plain_loop(network, x, y), rtol=1e-6)


def test_many_blocks_equal_the_loop_on_any_number_of_threads(mlp, plain_loop):
    x = np.random.default_rng(0).normal(size=(3001, 20))
    network = mlp(width=20)
    ranking = rankers.perturbation(network, x, x[:, 0])
    assert_allclose(ranking, plain_loop(network, x, x[:, 0]), rtol=1e-6)
    with threadpool_limits(1):
        assert_array_equal(rankers.perturbation(network, x, x[:, 0]), ranking)


def test_sparse_columns_are_never_made_dense(mlp):
    x = sparse.random_array((5000, 20_000), density=0.0002, format="csr", random_state=0)
    network, y = mlp(width=20_000), x.sum(axis=1)
    rankers.perturbation(network, x[:10], y[:10])  # so that compiling is not counted
    tracemalloc.start()
    try:
        ranking = rankers.hybrid(network, x, y, scaled=True)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert ranking.sum() == pytest.approx(1)
    assert peak < 5000 * 20_000 / 4


def test_a_sparse_input_layer(keras, layers, plain_loop, x, y):
    x[x < 0] = 0
    inputs, left, right = keras.Input((4,), sparse=True), layers.Dense(1), layers.Dense(1, "tanh")
    network = keras.Model(inputs, left(inputs) + right(inputs))
    expected = plain_loop(lambda rows: left(rows) + right(rows), x, y)
    assert_allclose(rankers.perturbation(network, sparse.csr_array(x), y), expected, rtol=1e-6)


def test_a_skip_connection(keras, layers, plain_loop, x, y):
    inputs = keras.Input((4,))
    network = keras.Model(inputs, layers.Dense(1)(layers.Dense(4, "relu")(inputs) + inputs))
    assert_allclose(rankers.perturbation(network, x, y), plain_loop(network, x, y), rtol=1e-6)


def test_a_nested_model(stack, mlp, layers, plain_loop, x, y):
    network = stack(layers.Rescaling(2.0), mlp(3, "relu"), layers.Dense(1))
    assert takes_fast_path(network, x, y)
    assert_allclose(rankers.perturbation(network, x, y), plain_loop(network, x, y), rtol=1e-6)


def test_a_subclassed_model(keras, mlp, plain_loop, x, y):
    class Squared(keras.Model):
        def __init__(self):
            super().__init__()
            self.inner = mlp()

        def call(self, rows):
            return self.inner(rows * rows)

    network = Squared()
    expected = plain_loop(network, x, y)
    assert_allclose(rankers.perturbation(network, x, y), expected, rtol=1e-6)


def test_several_inputs_as_a_list_a_tuple_or_a_subclassed_models_dict(keras, layers, plain_loop, x, y):
    dense, inputs = layers.Dense(1), [keras.Input((3,)), keras.Input((1,))]
    listed = keras.Model(inputs, dense(layers.concatenate(inputs)))

    class Keyed(keras.Model):
        def call(self, rows):
            return dense(keras.ops.concatenate([rows["wide"], rows["last"][:, None]], axis=1))

    keyed, by_key = Keyed(), {"wide": x[:, :3], "last": x[:, 3]}
    keyed(by_key)
    expected = plain_loop(dense, x, y)
    for network, given in [
        (listed, list(by_key.values())),
        (listed, tuple(by_key.values())),
        (keyed, by_key),
    ]:
        assert_allclose(rankers.perturbation(network, given, y), expected, rtol=1e-6)
    with pytest.raises(DataError, match="no key for the network's inputs"):
        rankers.perturbation(listed, by_key, y)
    assert rankers.weight(listed).index.tolist() == [0, 1, 2, 3]


def test_names_choose_among_a_frames_columns(mlp, frame, y):
    network = mlp(width=2)
    expected = rankers.perturbation(network, frame[["c", "a"]], y)
    pd.testing.assert_series_equal(rankers.perturbation(network, frame, y, names=["c", "a"]), expected)


def test_rows_that_are_not_flat(stack, layers, plain_loop, x, y):
    network, steps = stack(layers.SimpleRNN(1, unroll=True), shape=(2, 2)), x.reshape(-1, 2, 2)
    assert_allclose(rankers.perturbation(network, steps, y), plain_loop(network, steps, y), rtol=1e-6)


def test_named_inputs_are_matched_by_name(keras, layers, plain_loop, frame, y):
    inputs = {name: keras.Input((1,), name=name) for name in "cadb"}
    network = keras.Model(inputs, layers.Dense(1)(layers.concatenate(list(inputs.values()))))
    expected = plain_loop(lambda rows: network(dict(zip("abcd", rows.T[..., None], strict=True))), frame, y)
    ranking = rankers.perturbation(network, frame[list("dbca")], y)
    assert_allclose(ranking[list("abcd")], expected, rtol=1e-6)
    with pytest.raises(DataError, match="no column for the network's inputs 'a'"):
        rankers.perturbation(network, frame.rename(columns={"a": "z"}), y)
    by_key = rankers.perturbation(network, {name: frame[name].to_numpy() for name in "dbca"}, y)
    pd.testing.assert_series_equal(by_key, ranking)
    assert_allclose(
        rankers.perturbation(network, frame.to_numpy(), y, names=list("abcd")), expected, rtol=1e-6
    )
    with pytest.raises(DataError, match="takes a dict, whose inputs have no order"):
        rankers.perturbation(network, frame.to_numpy(), y)


def test_a_text_input(keras, layers, plain_loop, x, y):
    size, colour = keras.Input((1,), name="size"), keras.Input((1,), name="colour", dtype="string")
    one_hot = layers.StringLookup(vocabulary=["red", "blue"], output_mode="one_hot")(colour)
    dense = layers.Dense(1)
    network = keras.Model([size, colour], dense(layers.concatenate([size, one_hot])))
    frame = pd.DataFrame({"size": x[:, 0], "colour": np.where(x[:, 1] > 0, "red", "blue")})

    def predict(rows):
        return dense(np.column_stack([rows[:, 0], np.zeros(len(rows)), rows[:, 1] > 0, rows[:, 1] <= 0]))

    assert_allclose(rankers.perturbation(network, frame, y), plain_loop(predict, x[:, :2], y), rtol=1e-6)


def test_a_network_that_predicts_nan_is_refused(mlp, x, y):
    network = mlp()
    network.layers[0].bias.assign(np.full(19, np.nan))
    with pytest.raises(DataError, match="predicts NaN"):
        rankers.perturbation(network, x, y)


def test_only_a_built_keras_model_is_ranked(keras, layers, x, y):
    with pytest.raises(DataError, match="must be a Keras model, not str"):
        rankers.perturbation("network.keras", x, y)
    with pytest.raises(DataError, match="no weights yet"):
        rankers.perturbation(keras.Sequential([layers.Dense(1)]), x, y)


def test_groups_that_are_no_dict_are_refused(mlp, x, y):
    with pytest.raises(DataError, match="`groups=` must be a dict"):
        rankers.permutation(mlp(), x, y, groups="auto")
