import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import sparse

from pmmlfi import rankers
from pmmlfi.errors import DataError, UnsupportedError

ALL = ["perturbation", "correlation", "weight", "hybrid", "early"]


@pytest.fixture
def fit(keras):
    def train(network, x, y, *callbacks, epochs=1, batch_size=16, rate=0.01, **compiling):
        network.compile(keras.optimizers.Adam(rate), "mse", **compiling)
        network.fit(x, y, batch_size, epochs, verbose=0, callbacks=list(callbacks))
        return network

    return train


@pytest.fixture
def linear(stack, layers):
    return stack(layers.Dense(1, kernel_initializer="zeros"))


def test_checkpoints_hold_what_the_rankers_give_at_that_step(keras, fit, mlp, frame, y):
    network, expected = mlp(), {name: [] for name in ALL[:4]}

    def rank_directly(epoch, logs):
        expected["perturbation"].append(rankers.perturbation(network, frame, y, seed=7))
        expected["correlation"].append(rankers.correlation(frame, y))
        expected["weight"].append(rankers.weight(network))
        expected["hybrid"].append(rankers.hybrid(network, frame, y, seed=7))

    callback = rankers.RankingCallback(frame, y, ALL, seed=7)
    fit(network, frame, y, callback, keras.callbacks.LambdaCallback(on_epoch_end=rank_directly), epochs=3)

    history = callback.history
    assert history.columns.tolist() == ["step", "method", "column", "importance", "rank", "diff"]
    assert history["column"].tolist() == list("abcd") * 3 * 5
    checkpoints = history.groupby(["method", "step"])["importance"]
    assert_allclose(checkpoints.sum(), 1)
    assert_allclose(history["rank"], checkpoints.rank(ascending=False, method="first"))
    for name, rankings in expected.items():
        rows = history[history["method"] == name]
        distances = np.sqrt(((np.array(rankings) - expected["perturbation"][-1].to_numpy()) ** 2).sum(axis=1))
        assert rows["step"].unique().tolist() == [4, 8, 12]
        assert_allclose(rows["importance"], np.ravel(rankings))
        assert_allclose(rows["diff"], distances.repeat(4), atol=1e-12)
    assert_allclose(callback.ranking, expected["perturbation"][-1])


def test_the_table_and_the_plot_show_rank_by_step(fit, linear, frame, y):
    callback = rankers.RankingCallback(frame, y, "perturbation")
    fit(linear, frame, y, callback, epochs=3, rate=0.3)

    table = callback.table(top=2)
    assert table.columns.tolist() == ["diff", 1, 2]
    assert table.loc[12].tolist() == [0, "a", "b"]
    assert str(callback).splitlines()[-1].split()[:4] == ["12", "0.00", "a", "b"]

    lines = callback.plot(top=2, ax=Figure().subplots()).get_lines()
    ranks = callback.history.pivot(index="step", columns="column", values="rank")
    assert [line.get_label() for line in lines] == ["a", "b"]
    for line in lines:
        assert line.get_xydata().tolist() == ranks[line.get_label()].reset_index().to_numpy().tolist()


@pytest.mark.parametrize(("per_execution", "steps"), [(1, [3, 6, 8]), (3, [3, 7, 8])])
def test_every_counts_steps_across_epochs_and_a_new_fit_starts_again(per_execution, steps, fit, linear, x, y):
    callback = rankers.RankingCallback(x, y, "weight", every=3)
    fit(linear, x, y, callback, epochs=2, steps_per_execution=per_execution)
    assert callback.shares().index.tolist() == steps
    linear.fit(x, y, 16, verbose=0, callbacks=[callback])
    assert callback.shares().index.tolist() == [3, 4]


def test_training_stops_once_the_top_has_settled(fit, linear, x, y):
    callback = rankers.RankingCallback(x, y, "correlation", every=2, stop_when_top=2, patience=4)
    fit(linear, x, y, callback, epochs=50)
    assert callback.stopped_step == int(linear.optimizer.iterations) == 2 * (1 + 4)


def test_training_goes_on_while_the_top_changes(keras, fit, linear, x, y):
    leaders = iter([0, 0, 1, 1, 0, 2, 2, 2, 2, 2])

    def lead(epoch, logs):
        linear.layers[0].kernel.assign(np.eye(4)[:, [next(leaders)]])

    callback = rankers.RankingCallback(x, y, "weight", stop_when_top=1, patience=2)
    fit(linear, x, y, keras.callbacks.LambdaCallback(on_epoch_end=lead), callback, epochs=10)
    assert callback.stopped_step == 8 * 4


def test_the_pilot_alone_never_stops_training(fit, linear, x, y):
    callback = rankers.RankingCallback(x, y, stop_when_top=1, patience=1)
    fit(linear, x, y, callback, epochs=6, rate=0.0)
    assert callback.ranking.idxmax() == 0
    assert callback.stopped_step is None
    fit(linear, x, y, callback, epochs=50, rate=0.2)
    assert callback.stopped_step < 50 * 4


def test_the_early_ranker_ends_with_the_networks_answer(fit, linear, x, y):
    linear.layers[0].kernel.assign([[0.0], [1.0], [0.0], [0.0]])
    callback = rankers.RankingCallback(x, 3 * x[:, 0] + x[:, 1], every=1)
    fit(linear, x, y, callback, epochs=8, rate=0.0)
    assert callback.shares().iloc[0].idxmax() == 0
    assert callback.ranking[1] > 0.99


@pytest.mark.parametrize("seed", [0, 1])
def test_the_early_ranker_sees_through_a_decoy_that_fools_the_hybrid(seed, fit):
    from pmmlfi.networks.training import paper_network

    x1, x2, noise, unused = np.random.default_rng(seed).normal(size=(4, 800))
    y = x1 * x2
    x = pd.DataFrame({"decoy": (y + noise) / np.sqrt(2), "unused": unused, "x1": x1, "x2": x2})
    callback = rankers.RankingCallback(x, y, ["early", "hybrid"], seed=seed)
    fit(paper_network(4, 1, seed), x, y, callback, epochs=6, batch_size=32)
    assert callback.table()[[3, 4]].to_numpy().tolist() == [["decoy", "unused"]] * 6
    assert callback.table("hybrid")[1].tolist() == ["decoy"] * 6


def test_the_early_ranker_works_without_a_pilot_or_an_input_layer(keras, layers, fit, x, y):
    callback = rankers.RankingCallback(sparse.csr_array(x), y)
    fit(keras.Sequential([layers.Dense(1)]), x, y, callback, epochs=10, rate=0.2)
    assert callback.table().iloc[-1][[1, 2]].tolist() == [0, 1]


def test_the_callback_does_not_change_training(keras, fit, stack, layers, x, y):
    def trained(*callbacks):
        keras.utils.set_random_seed(1)
        network = stack(layers.Dropout(0.2), layers.BatchNormalization(), layers.Dense(1))
        return np.concatenate(fit(network, x, y, *callbacks, epochs=2).get_weights(), axis=None)

    assert trained(rankers.RankingCallback(x, y, ALL, every=1)).tolist() == trained().tolist()


def test_a_network_that_cannot_be_ranked_is_refused_before_training(fit, stack, layers, x, y):
    network = stack(layers.Activation("tanh"), layers.Dense(1))
    with pytest.raises(UnsupportedError, match="starts with Activation"):
        fit(network, x, y, rankers.RankingCallback(x, y, "hybrid"))
    assert int(network.optimizer.iterations) == 0


@pytest.mark.usefixtures("keras")
def test_misuse_is_named(x, y):
    with pytest.raises(DataError, match="Did you mean 'hybrid'"):
        rankers.RankingCallback(x, y, "hybird")
    with pytest.raises(DataError, match="`every=` must be a whole number"):
        rankers.RankingCallback(x, y, every=0)
    callback = rankers.RankingCallback(x, y)
    assert callback.history.empty
    with pytest.raises(DataError, match="no checkpoint yet"):
        callback.table()
    with pytest.raises(DataError, match="records 'early', not 'weight'"):
        callback.table("weight")
