"""TensorFlow and Keras, imported without their start-up noise.

Importing this module imports them, so modules that must work without TensorFlow import it late.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from pmmlfi.errors import UnsupportedError

__all__ = ["keras", "tf"]

STDERR = 2


@contextmanager
def _silenced_stderr() -> Iterator[None]:
    """TensorFlow's C++ logs its first lines before it reads any setting, so only redirection stops them."""
    sys.stderr.flush()
    original = os.dup(STDERR)
    try:
        with Path(os.devnull).open("wb") as sink:
            os.dup2(sink.fileno(), STDERR)
        yield
    finally:
        os.dup2(original, STDERR)
        os.close(original)


# A user who has set a log level wants TensorFlow's messages, and one who imported it has had them.
_quiet = "TF_CPP_MIN_LOG_LEVEL" not in os.environ and "tensorflow" not in sys.modules
if _quiet:
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"

with _silenced_stderr() if _quiet else nullcontext():
    try:
        import keras
        import tensorflow as tf
    except ImportError as error:
        raise UnsupportedError(
            f"This needs TensorFlow and Keras, which could not be imported ({error}). "
            'To install them, run pip install ".[tf]" in a clone of pmmlfi.'
        ) from error
    # The search for a GPU, which otherwise waits for the first tensor, logs too.
    tf.config.list_physical_devices()

if keras.backend.backend() != "tensorflow":
    raise UnsupportedError(
        f"Keras is set to run on {keras.backend.backend()}, and the rankers need KERAS_BACKEND=tensorflow."
    )
