"""The four rankers on a network small enough to work out on paper.

h1 = relu(3a − b)    h2 = relu(4a + 2c − 2)    output = h1 − h2 + 1

a b c | y    h1 h2 output
1 0 0 | 2     3  2      2
0 1 0 | 1     0  0      1
2 1 1 | 0     5  8     −2
1 2 1 | 1     1  4     −2
"""

from math import sqrt
from statistics import pstdev

import numpy as np
import pandas as pd
import pytest

from pmmlfi import rankers
from pmmlfi.importance.shuffling.shuffles import draw_shuffles

X = pd.DataFrame({"a": [1, 0, 2, 1], "b": [0, 1, 1, 2], "c": [0, 0, 1, 1]})
Y = [2, 1, 0, 1]


def shares(*scores):
    return [score / sum(scores) for score in scores]


# The centred y is (1, 0, −1, 0). Its product with each centred column is −1; their squares sum to 2, 2, 1.
CORRELATION = shares(1 / sqrt(2 * 2), 1 / sqrt(2 * 2), 1 / sqrt(2 * 1))
WEIGHT = shares(sqrt(3**2 + 4**2), 1, 2)
# Seed 0 takes rows 2, 0, 1, 3. The outputs, and their squared errors:
#   a = 2 1 0 1:   1  1  1 −2    1 + 0 + 1 + 9
#   b = 1 0 1 2:   1  1 −2 −2    1 + 0 + 4 + 9
#   c = 1 0 0 1:   0  1  0 −2    4 + 0 + 0 + 9
PERTURBATION = shares(11 / 4, 14 / 4, 13 / 4)
D = pstdev(PERTURBATION)
HYBRID = shares(*(w + p * D + s * (1 - D) for w, p, s in zip(WEIGHT, PERTURBATION, CORRELATION, strict=True)))


@pytest.fixture(params=["sequential", "functional", "file"])
def network(request, keras, layers, tmp_path):
    hidden, output = layers.Dense(2, "relu"), layers.Dense(1)
    inputs = keras.Input((3,))
    if request.param == "sequential":
        network = keras.Sequential([inputs, hidden, output])
    else:
        network = keras.Model(inputs, output(hidden(inputs)))
    hidden.set_weights([np.array([[3, 4], [-1, 0], [0, 2]]), np.array([0, -2])])
    output.set_weights([np.array([[1], [-1]]), np.array([1])])
    if request.param == "file":
        network.save(tmp_path / "network.keras")
        return rankers.load_network(tmp_path / "network.keras")
    return network


def test_correlation():
    assert rankers.correlation(X, Y).tolist() == pytest.approx(CORRELATION, abs=1e-6)


def test_weight(network):
    assert rankers.weight(network).tolist() == pytest.approx(WEIGHT, abs=1e-6)


def test_perturbation(network):
    assert draw_shuffles(4, 1, seed=0).tolist() == [[2, 0, 1, 3]]
    assert rankers.perturbation(network, X, Y).tolist() == pytest.approx(PERTURBATION, abs=1e-6)


def test_hybrid(network):
    ranking = rankers.hybrid(network, X, Y)
    assert ranking.to_dict() == pytest.approx(dict(zip("abc", HYBRID, strict=True)), abs=1e-6)
