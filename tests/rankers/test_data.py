"""What the rankers make of awkward x and y."""

import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from support import SHARED, needs_shared

from pmmlfi import rankers
from pmmlfi.errors import DataError, Note


@pytest.fixture(params=["correlation", "perturbation", "hybrid"])
def rank(request):
    """A ranker, as a function of x and y."""
    if request.param == "correlation":
        return rankers.correlation
    network = request.getfixturevalue("mlp")()
    return lambda x, y: getattr(rankers, request.param)(network, x, y)


def dense(values):
    return values.toarray() if sparse.issparse(values) else np.asarray(values)


@pytest.mark.parametrize(
    "container", [np.array, np.float32, pd.DataFrame, sparse.csr_array, sparse.csc_matrix]
)
@pytest.mark.parametrize("gap", [0.0, np.nan])
def test_any_container_gives_the_same_shares_and_is_left_unchanged(rank, container, gap, x, y):
    x[x < -0.5] = 0
    x[3, 1] = y[5] = gap
    given_x, given_y = container(x), y.copy()
    before = copy.deepcopy(given_x)
    ranking = rank(given_x, given_y)
    assert_array_equal(dense(given_x), dense(before))
    assert_array_equal(given_y, y)
    assert ranking.sum() == pytest.approx(1)
    assert_allclose(ranking, rank(x, y), rtol=1e-5)


def test_the_network_is_left_unchanged(stack, layers, x, y):
    network = stack(
        layers.BatchNormalization(), layers.Dense(3, "relu"), layers.Dropout(0.5), layers.Dense(1)
    )
    before = network.get_weights()
    rankers.hybrid(network, x, y, scaled=True)
    for weights, original in zip(network.get_weights(), before, strict=True):
        assert_array_equal(weights, original)


def test_shares_are_named_and_in_column_order(rank, frame, y):
    assert rank(frame, y).index.tolist() == ["a", "b", "c", "d"]


def test_a_missing_value_is_its_columns_median(rank, frame, y):
    frame.loc[::7, "b"] = np.nan
    with pytest.warns(Note, match="'b' were filled"):
        ranking = rank(frame.astype("Float64"), y)
    assert_allclose(ranking, rank(frame.fillna(frame.median()), y))


def test_rows_without_a_target_are_left_out(rank, x, y):
    y[:5] = np.nan
    with pytest.warns(Note, match="5 of 61 rows"):
        ranking = rank(x, y)
    assert_allclose(ranking, rank(x[5:], y[5:]))


@pytest.mark.parametrize("constant", [0.1, np.nan])
def test_a_constant_column_has_no_correlation_and_the_unshuffled_error(constant, mlp, plain_loop, x, y):
    network = mlp()
    x[:, 2] = constant
    assert rankers.correlation(x, y)[2] == 0
    assert rankers.weight(network, x)[2] == 0
    assert_allclose(rankers.perturbation(network, x, y), plain_loop(network, np.nan_to_num(x), y), rtol=1e-5)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_equal_shares_when_every_column_is_constant(container, mlp, y):
    x = container(np.zeros((len(y), 4)))
    assert rankers.correlation(x, y).tolist() == [0.25] * 4
    assert rankers.perturbation(mlp(), x, y).tolist() == [0.25] * 4


def test_equal_correlations_with_a_constant_target(x):
    assert rankers.correlation(x, np.full(len(x), 0.1)).tolist() == [0.25] * 4


def test_correlation_keeps_its_digits_far_from_zero(x, y):
    assert_allclose(rankers.correlation(x + 1e9, y + 1e9), rankers.correlation(x, y), atol=1e-6)


@pytest.mark.parametrize("container", [np.array, list, pd.Series, pd.Categorical])
def test_of_two_labels_the_second_in_sorted_order_is_one(rank, container, x, y):
    assert_allclose(rank(x, container(np.where(y > 0, "yes", "no").tolist())), rank(x, y > 0))


def test_correlation_with_classes_is_the_mean_over_the_classes(frame, y):
    labels = pd.cut(y, 3, labels=["low", "middle", "high"])
    means = sum(frame.corrwith(pd.Series(labels == label)).abs() for label in labels.categories)
    assert_allclose(rankers.correlation(frame, labels), means / means.sum())


@pytest.mark.parametrize(
    "encode",
    [
        lambda classes: classes,
        lambda classes: classes + 1,
        lambda classes: np.eye(3)[classes],
        lambda classes: np.array(["ash", "elm", "oak"])[classes],
        lambda classes: pd.Categorical.from_codes(classes, ["oak", "ash", "elm"]),
    ],
    ids=["numbers", "from 1", "one-hot", "sorted text", "categorical"],
)
def test_multiclass_labels_are_one_hot(encode, mlp, plain_loop, x, y):
    network, classes = mlp(3, "softmax"), np.digitize(y, [-1, 1])
    expected = plain_loop(network, x, np.eye(3)[classes])
    assert_allclose(rankers.perturbation(network, x, encode(classes)), expected, rtol=1e-5)
    one_hot = rankers.hybrid(network, x, np.eye(3)[classes])
    assert_allclose(rankers.hybrid(network, x, encode(classes)), one_hot)


@pytest.mark.parametrize("outputs", [1, 2])
def test_binary_networks_have_one_output_or_two(outputs, mlp, plain_loop, x, y):
    network = mlp(outputs, "sigmoid")
    expected = plain_loop(network, x, np.column_stack([y <= 0, y > 0])[:, -outputs:])
    assert_allclose(rankers.perturbation(network, x, np.where(y > 0, "b", "a")), expected, rtol=1e-5)


def test_logits_become_probabilities(keras, mlp, plain_loop, x, y):
    binary, multiclass, classes = mlp(1), mlp(3), np.digitize(y, [-1, 1])
    binary.compile(loss=keras.losses.BinaryCrossentropy(from_logits=True))
    multiclass.compile(loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    expected = plain_loop(lambda rows: special.expit(binary(rows).numpy()), x, y > 0)
    assert_allclose(rankers.perturbation(binary, x, y > 0), expected, rtol=1e-5)
    expected = plain_loop(lambda rows: special.softmax(multiclass(rows), axis=1), x, np.eye(3)[classes])
    assert_allclose(rankers.perturbation(multiclass, x, classes), expected, rtol=1e-5)


@pytest.mark.parametrize("outputs_as", [list, dict])
def test_several_outputs_take_a_list_a_dict_or_a_frame(outputs_as, keras, layers, plain_loop, x, y):
    inputs = keras.Input((4,))
    hidden = layers.Dense(5, "relu")(inputs)
    size, kind = layers.Dense(1, name="size")(hidden), layers.Dense(3, "softmax", name="kind")(hidden)
    network = keras.Model(inputs, [size, kind] if outputs_as is list else {"size": size, "kind": kind})
    classes = np.digitize(y, [-1, 1])
    truth = np.column_stack([y, np.eye(3)[classes]])
    expected = plain_loop(keras.Model(inputs, layers.concatenate([size, kind])), x, truth)
    targets = [{"kind": classes, "size": y}, pd.DataFrame({"kind": classes, "size": y})]
    for target in targets + ([[y, classes], truth] if outputs_as is list else []):
        assert_allclose(rankers.perturbation(network, x, target), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x, y: (x.assign(b="text"), y), "not numbers: 'b'"),
        (lambda x, y: (x.assign(c=np.inf), y), "infinite values in 'c'"),
        (lambda x, y: (x, y * np.inf), "y has infinite"),
        (lambda x, y: (x, y[1:]), "61 rows and y has 60"),
        (lambda x, y: (x[:0], y[:0]), "empty"),
        (lambda x, y: (x, y * np.nan), "at least 2 rows"),
        (lambda x, y: (x, y.astype(str)), "61 different"),
        (lambda x, y: (None, y), "must be one array"),
    ],
)
def test_bad_data_is_named(rank, spoil, message, frame, y):
    with pytest.raises(DataError, match=message):
        rank(*spoil(frame, y))


def test_data_that_does_not_fit_the_network_is_named(mlp, x, y):
    with pytest.raises(DataError, match="takes 4 columns, and x has 3"):
        rankers.perturbation(mlp(), x[:, :3], y)
    with pytest.raises(DataError, match="gives 1 values a row, and y has 4"):
        rankers.perturbation(mlp(), x, x)
    with pytest.raises(DataError, match="room for 3 classes, and y has 2"):
        rankers.perturbation(mlp(3), x, np.where(y > 0, "a", "b"))


@needs_shared
def test_auto_mpg_has_the_papers_correlation_order():
    cars = pd.read_csv(SHARED / "data" / "auto-mpg.csv")
    x = pd.get_dummies(cars.drop(columns=["mpg", "name"]), columns=["origin"])
    order = " ".join(rankers.correlation(x, cars["mpg"]).sort_values(ascending=False).index)
    assert order == "weight displacement cylinders horsepower year origin_1 origin_3 acceleration origin_2"
