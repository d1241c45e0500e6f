"""Encoding a table, and training the paper's network on it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pmmlfi
from pmmlfi import rankers
from pmmlfi.errors import DataError
from pmmlfi.networks.encoding import find_encoding


@pytest.fixture
def train_network(keras):
    from pmmlfi.networks.training import train_network

    return train_network


def z_scores(*values):
    return (np.array(values) - np.mean(values)) / np.std(values)


def test_each_kind_of_column_is_encoded_and_standardised():
    frame = pd.DataFrame(
        {
            "size": [1, None, 2, 9, 100],
            "colour": ["red", "blue", None, "red", "green"],
            "day": pd.to_datetime(["2020-01-01", "2020-01-02", None, "2020-01-05", "2021-01-01"]),
            "flag": [True, False, True, True, False],
            "same": 0.1,
        }
    )
    before = frame.copy()
    encoding = find_encoding(frame[:4])
    x = encoding.apply(frame[:4])
    pd.testing.assert_frame_equal(frame, before)
    assert encoding.names == ["size", "colour=(missing)", "colour=blue", "colour=red", "day", "flag", "same"]
    assert encoding.sources == ["size", "colour", "colour", "colour", "day", "flag", "same"]
    one_hot = [(0, 0, 1, 0), (0, 1, 0, 0), (1, 0, 0, 1)]
    expected = [z_scores(1, 2, 2, 9), *one_hot, z_scores(1, 2, 2, 5), z_scores(1, 0, 1, 1), np.zeros(4)]
    assert_allclose(x.T, expected, atol=1e-9)


def test_identifiers_are_left_out_and_rare_values_pooled():
    generator, rows = np.random.default_rng(0), np.arange(300)
    amounts = generator.choice(10**6, 300, replace=False)
    identifiers = {"code": [f"case {row}" for row in rows], "n": generator.permutation(rows) + 1000}
    identifiers |= {"customer_id": amounts, "OrderID": amounts}
    frame = pd.DataFrame(
        {**identifiers, "paid": amounts, "town": [f"New t{row % 70}" for row in rows], "y": rows % 7}
    )
    ranking = pmmlfi.measure(None, frame, "correlation", target="y", features=True)
    assert "Left out 'code', 'n', 'customer_id', 'OrderID'" in ranking.notes[0]
    assert "'town' has 70 values" in ranking.notes[1]
    assert ranking.fields == ["paid", "town"]
    assert len(ranking.frame()) == 1 + 50
    assert {"town=(other)", "town=New t0"} < set(ranking.frame().index)
    with pytest.raises(DataError, match="no column to rank"):
        pmmlfi.measure(None, frame[["code", "y"]], "correlation", target="y")


def test_an_infinite_value_is_named():
    with pytest.raises(DataError, match="'size' has infinite"):
        find_encoding(pd.DataFrame({"size": [1, np.inf]}))


def test_the_network_learns_an_interaction_in_the_targets_units(train_network):
    x, fresh = np.random.default_rng(0).normal(size=(2, 600, 4)) * [1, 1, 1, 0]
    truth, fractions = 5000 + 100 * x[:, :1] * x[:, 1:2], []
    trained = train_network(x, truth, seed=0, progress=fractions.append)

    errors = trained.network(fresh).numpy()[:, 0] - (5000 + 100 * fresh[:, 0] * fresh[:, 1])
    assert np.sqrt(np.mean(errors**2)) < 20
    assert 0.95 < trained.fidelity <= 1
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1
    weight = rankers.weight(trained.network)
    assert min(weight[0], weight[1]) > weight[2] > weight[3] == 0


def test_noise_has_no_fidelity_and_a_seed_repeats(train_network):
    x, noise = np.random.default_rng(0).normal(size=(2, 200, 3))
    first, again, other = (train_network(x, noise, seed=seed) for seed in (0, 0, 1))
    assert first.fidelity < 0.1
    assert first.fidelity == again.fidelity != other.fidelity
    assert_array_equal(first.network(x), again.network(x))


def test_what_cannot_be_trained_on_is_named(train_network, x, y):
    truth = y[:, None]
    for arguments, message in [
        ((x[:10], truth[:10]), "at least 20 rows"),
        ((x, y), r"needs \[rows, columns\]"),
        ((x * np.nan, truth), "missing or infinite"),
        ((x, truth * 0), "same in all held-out rows"),
    ]:
        with pytest.raises(DataError, match=message):
            train_network(*arguments, seed=0)
