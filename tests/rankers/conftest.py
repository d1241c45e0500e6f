import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from pmmlfi.errors import UnsupportedError
from pmmlfi.importance.shuffling.shuffles import draw_shuffles


@pytest.fixture
def keras():
    try:
        from pmmlfi.networks.backend import keras
    except UnsupportedError:
        pytest.skip("the tf extra is not installed")
    keras.utils.set_random_seed(0)
    return keras


@pytest.fixture
def layers(keras):
    return keras.layers


@pytest.fixture
def x():
    return np.random.default_rng(0).normal(size=(61, 4))


@pytest.fixture
def frame(x):
    return pd.DataFrame(x, columns=list("abcd"))


@pytest.fixture
def y(x):
    return 3 * x[:, 0] - x[:, 1]


@pytest.fixture
def stack(keras):
    """A Sequential network whose every weight is random: the defaults of 0 and 1 would hide faults."""

    def build(*layers, shape=(4,), **input_options):
        network = keras.Sequential([keras.Input(shape, **input_options), *layers])
        generator = np.random.default_rng(0)
        for weights in network.weights:
            if weights.name in ("bias", "beta", "gamma", "moving_mean", "moving_variance"):
                weights.assign(generator.uniform(0.1, 0.6, weights.shape))
        return network

    return build


@pytest.fixture
def mlp(stack, layers):
    def build(outputs=1, activation=None, width=4):
        hidden = layers.Dense(19, "relu"), layers.Dense(7, "relu")
        return stack(*hidden, layers.Dense(outputs, activation), shape=(width,))

    return build


@pytest.fixture
def plain_loop():
    """The slides' perturbation loop, with one whole forward pass per column. It gives the shares."""

    def loop(predict, x, truth, seed=0, repeats=1):
        x = x.toarray() if sparse.issparse(x) else np.asarray(x)
        flat, truth = x.reshape(len(x), -1), np.asarray(truth, dtype=float).reshape(len(x), -1)
        errors = np.zeros(flat.shape[1])
        for shuffle in draw_shuffles(len(x), repeats, seed):
            for column in range(len(errors)):
                shuffled = flat.copy()
                shuffled[:, column] = flat[shuffle, column]
                errors[column] += np.mean((np.asarray(predict(shuffled.reshape(x.shape))) - truth) ** 2)
        return errors / errors.sum()

    return loop
