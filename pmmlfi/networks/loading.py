"""Keras models from files."""

import os
import warnings
import zipfile
from pathlib import Path
from typing import Any

from pmmlfi.errors import DataError, UnsupportedError
from pmmlfi.networks.backend import keras
from pmmlfi.networks.forward import keras_cause
from pmmlfi.networks.inputs import Network, check_network


def load_network(path: str | os.PathLike[str]) -> Network:
    """The model in a `.keras` file, loaded in safe mode, which refuses code stored in the file."""
    file = Path(path)
    if not file.is_file():
        raise DataError(f"{file}: there is no such file.")
    # Keras goes by the suffix, and safe mode does not cover all of its older formats.
    if file.suffix != ".keras" or not zipfile.is_zipfile(file):
        raise DataError(f"{file}: not a .keras file. Write one with model.save('name.keras').")
    try:
        return _load(file.absolute())
    # A damaged archive can fail anywhere in Keras, with any type of error.
    except Exception as error:
        if "safe_mode" in str(error) or "unsafe_deserialization" in str(error):
            raise UnsupportedError(
                f"{file}: the network holds Python code, such as a Lambda layer, which safe mode refuses. "
                "If you trust it, load it yourself and pass it to pmmlfi.rankers."
            ) from error
        raise DataError(f"{file}: cannot load the network: {keras_cause(error)}") from error


def opened(given: Any) -> tuple[Network, str]:
    """A Keras model or the one in a file, and how messages name it."""
    is_file = isinstance(given, str | os.PathLike)
    network = load_network(given) if is_file else given
    check_network(network)
    return network, str(given if is_file else network.name)


def _load(file: Path) -> Network:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Skipping variable loading for optimizer")
        try:
            # The loss says whether the outputs are logits.
            return keras.saving.load_model(file, safe_mode=True)
        except (TypeError, ValueError):
            # Predicting does not need the custom loss or metric that may be at fault.
            return keras.saving.load_model(file, compile=False, safe_mode=True)
