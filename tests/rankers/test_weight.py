import numpy as np
import pytest
from numpy.testing import assert_allclose

from pmmlfi import rankers
from pmmlfi.errors import Note, UnsupportedError

FRONTS = {
    "nothing": lambda k: [k.Identity()],
    "dropout": lambda k: [k.Dropout(0.5), k.GaussianNoise(1.0)],
    "normalisation": lambda k: [k.Normalization(mean=[1, 2, 3, 4], variance=[1, 4, 9, 16])],
    "batch norm": lambda k: [k.BatchNormalization(), k.Dropout(0.5)],
    "layer norm": lambda k: [k.Rescaling(2.0), k.LayerNormalization()],
    "image": lambda k: [k.Reshape((2, 2)), k.Normalization(mean=[1, 2], variance=[1, 9]), k.Flatten()],
}


def lengths(*dense_layers):
    return np.sqrt(sum((layer.kernel.numpy() ** 2).sum(axis=1) for layer in dense_layers))


def shares(scores):
    return scores / scores.sum()


@pytest.mark.parametrize("name", FRONTS)
def test_the_first_dense_layer_is_found_behind(name, stack, layers, x):
    front, first = stack(*FRONTS[name](layers)), layers.Dense(3, "relu")
    network = stack(front, first, layers.Dense(1))
    assert_allclose(rankers.weight(network), shares(lengths(first)), rtol=1e-6)
    x = x * [1, 10, 100, 0.1]
    seen = front(x).numpy().std(axis=0)
    assert_allclose(rankers.weight(network, x), shares(lengths(first) * seen), rtol=1e-5)


def test_given_x_a_change_of_units_changes_nothing(mlp, x, y):
    network, units = mlp(), np.array([1000, 1, 1, 0.01])
    before = rankers.weight(network, x), rankers.hybrid(network, x, y, scaled=True)
    network.layers[0].kernel.assign(network.layers[0].kernel.numpy() / units[:, None])
    after = rankers.weight(network, x * units), rankers.hybrid(network, x * units, y, scaled=True)
    assert_allclose(after, before, rtol=1e-5)
    assert rankers.weight(network)[3] > 0.9


def test_layers_side_by_side_count_as_one(keras, layers):
    inputs, left, right = keras.Input((4,)), layers.Dense(2), layers.Dense(3)
    network = keras.Model(inputs, layers.Dense(1)(layers.concatenate([left(inputs), right(inputs)])))
    assert_allclose(rankers.weight(network), shares(lengths(left, right)), rtol=1e-6)


def test_named_inputs_keep_their_own_weights(keras, layers):
    a, b, first = keras.Input((1,), name="a"), keras.Input((1,), name="b"), layers.Dense(1)
    network = keras.Model([a, b], first(layers.concatenate([b, a])))
    first.kernel.assign([[3.0], [-1.0]])
    assert rankers.weight(network).to_dict() == {"a": 0.25, "b": 0.75}


def test_zero_weights_give_equal_shares(stack, layers):
    assert rankers.weight(stack(layers.Dense(1, kernel_initializer="zeros"))).tolist() == [0.25] * 4


def test_a_route_past_the_first_layer_is_noted(keras, layers):
    inputs = keras.Input((4,))
    network = keras.Model(inputs, layers.Dense(1)(layers.Dense(4)(inputs) + inputs))
    with pytest.warns(Note, match="skip past"):
        rankers.weight(network)


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda k: [k.Reshape((4, 1)), k.Conv1D(2, 2), k.Flatten(), k.Dense(1)], "starts with Conv1D"),
        (lambda k: [k.Hashing(5), k.Dense(1)], "starts with Hashing"),
        (lambda k: [k.Reshape((2, 2)), k.Dense(1)], "starts with a Dense on rows that are not flat"),
        (lambda k: [k.BatchNormalization()], "has none"),
    ],
)
def test_no_first_dense_layer_is_refused(build, reason, stack, layers):
    with pytest.raises(UnsupportedError, match=f"{reason}. Use perturbation"):
        rankers.weight(stack(*build(layers)))


def test_a_column_that_no_first_layer_reads_is_refused(keras, layers):
    numbers, code = keras.Input((2,)), keras.Input((1,))
    parts = [layers.Dense(2)(numbers), layers.Activation("tanh")(code)]
    with pytest.raises(UnsupportedError, match="none for the columns at 2"):
        rankers.weight(keras.Model([numbers, code], layers.concatenate(parts)))


@pytest.mark.parametrize("with_x", [False, True])
def test_a_subclassed_model_is_refused(with_x, keras, mlp, x):
    class Wrapper(keras.Model):
        def __init__(self):
            super().__init__()
            self.inner = mlp()

        def call(self, rows):
            return self.inner(rows)

    network = Wrapper()
    network(x)
    with pytest.raises(UnsupportedError, match=r"is subclassed.*Use perturbation"):
        rankers.weight(network, x if with_x else None)
