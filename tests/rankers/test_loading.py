"""Loading `.keras` files, and loading TensorFlow itself."""

import os
import subprocess
import sys
import zipfile

import pytest
from numpy.testing import assert_array_equal

from pmmlfi import rankers
from pmmlfi.errors import DataError, UnsupportedError


def python(script):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    command = [sys.executable, "-c", script]
    return subprocess.run(command, capture_output=True, text=True, env=environment, check=True)


def test_a_saved_network_ranks_as_before_and_keeps_its_logits(keras, mlp, x, y, tmp_path):
    network = mlp()
    network.compile(loss=keras.losses.BinaryCrossentropy(from_logits=True))
    network.save(tmp_path / "network.keras")
    loaded = rankers.load_network(tmp_path / "network.keras")
    assert_array_equal(rankers.hybrid(loaded, x, y > 0), rankers.hybrid(network, x, y > 0))


def test_a_custom_loss_does_not_stop_loading(mlp, tmp_path):
    def house_loss(truth, predicted):
        return abs(truth - predicted)

    network = mlp()
    network.compile(loss=house_loss)
    network.save(tmp_path / "network.keras")
    loaded = rankers.load_network(tmp_path / "network.keras")
    assert_array_equal(rankers.weight(loaded), rankers.weight(network))


def test_safe_mode_refuses_stored_code(stack, layers, tmp_path):
    stack(layers.Lambda(lambda rows: rows * 2), layers.Dense(1)).save(tmp_path / "lambda.keras")
    with pytest.raises(UnsupportedError, match=r"lambda\.keras.*safe mode refuses"):
        rankers.load_network(tmp_path / "lambda.keras")


@pytest.mark.usefixtures("keras")
def test_other_files_are_named(write, tmp_path):
    with zipfile.ZipFile(tmp_path / "hollow.keras", "w") as archive:
        archive.writestr("config.json", "{")
    for path, message in [
        (tmp_path / "absent.keras", "no such file"),
        (write("text.keras", "text"), "not a .keras file"),
        (write("old.h5", "text"), "not a .keras file"),
        (tmp_path / "hollow.keras", "cannot load"),
    ]:
        with pytest.raises(DataError, match=f"{path.name}: .*{message}"):
            rankers.load_network(path)


def test_input_names_are_only_those_the_author_gave(keras, layers, mlp):
    from pmmlfi.networks.inputs import input_names

    def joined(*names):
        inputs = [keras.Input((1,), name=name) for name in names]
        return keras.Model(inputs, layers.concatenate(inputs))

    assert input_names(joined("size", "age")) == ["size", "age"]
    assert input_names(joined(None, None)) is None
    assert input_names(mlp()) is None


def test_without_tensorflow_correlation_works_and_the_rest_say_what_to_install():
    lines = python("""
import sys
sys.modules["tensorflow"] = sys.modules["keras"] = None
from pmmlfi import errors, rankers
print(rankers.correlation([[1, 5], [2, 5]], [1, 2]).tolist())
for use in lambda: rankers.weight(None), lambda: rankers.RankingCallback, lambda: rankers.load_network:
    try:
        use()
    except errors.UnsupportedError as error:
        print(error)
""").stdout.splitlines()
    assert lines[0] == "[1.0, 0.0]"
    assert ['pip install ".[tf]"' in line for line in lines[1:]] == [True] * 3


@pytest.mark.usefixtures("keras")
def test_tensorflow_starts_and_trains_in_silence():
    done = python("""
import sys
import numpy as np
from pmmlfi import rankers
from pmmlfi.networks.training import train_network
x = np.random.default_rng(0).normal(size=(20, 2))
rankers.hybrid(train_network(x, x[:, :1], seed=0).network, x, x[:, 0])
print("stderr still works", file=sys.stderr)
""")
    assert (done.stdout, done.stderr) == ("", "stderr still works\n")
