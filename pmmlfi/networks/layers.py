"""What single Keras layers compute outside training. A row's values are taken flat, in NumPy's order."""

from math import prod
from typing import Any

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.networks.backend import keras
from pmmlfi.networks.graph import LayerCall

layers = keras.layers

# These leave a row's values and their order alone.
PASSIVE = (
    layers.ActivityRegularization,
    layers.AlphaDropout,
    layers.Dropout,
    layers.GaussianDropout,
    layers.GaussianNoise,
    layers.Identity,
    layers.Reshape,
)


def weights_of(variable: Any, default: float = 0.0) -> Floats:
    """A layer's weights as float64, or the default of weights that it was built without."""
    return np.asarray(default if variable is None else variable).astype(np.float64)


def kind_of(call: LayerCall) -> str:
    """The name of one of Keras's own classes, which `a + b` shares with the layer Add; else empty."""
    kind = type(call.layer)
    return kind.__name__ if kind.__module__.startswith("keras.") else ""


def is_dense(call: LayerCall) -> bool:
    """Whether the call is activation(row @ kernel + bias), which a subclass or a quantised layer is not."""
    return type(call.layer) is layers.Dense and call.is_vector and not call.layer.quantization_mode


def is_passive(call: LayerCall) -> bool:
    layer = call.layer
    flattens = type(layer) is layers.Flatten and layer.data_format == "channels_last"
    return flattens or type(layer) in PASSIVE


def scale_and_shift(call: LayerCall) -> tuple[Floats, Floats] | None:
    """What a layer multiplies each value by and then adds; None if it does more."""
    layer = call.layer
    if type(layer) is layers.Rescaling and keras.config.image_data_format() == "channels_last":
        scale, shift = weights_of(layer.scale), weights_of(layer.offset)
    elif type(layer) is layers.Normalization:
        mean = weights_of(layer.mean)
        spread = np.maximum(np.sqrt(weights_of(layer.variance)), keras.config.epsilon())
        scale, shift = (spread, mean) if layer.invert else (1 / spread, -mean / spread)
    elif type(layer) is layers.BatchNormalization and layer.axis in (-1, len(call.row_shape)):
        scale = weights_of(layer.gamma, 1) / np.sqrt(weights_of(layer.moving_variance) + layer.epsilon)
        shift = weights_of(layer.beta) - weights_of(layer.moving_mean) * scale
    else:
        return None
    if not call.has_fixed_size:
        return None
    return per_value(scale, call), per_value(shift, call)


def per_value(numbers: Floats, call: LayerCall) -> Floats:
    """Numbers that a layer broadcasts over its output, as one for each value of a row."""
    shape: Any = (1, *call.row_shape)
    return np.broadcast_to(numbers, shape).ravel()


def concatenation_order(call: LayerCall) -> Ints | None:
    """For a Concatenate: where each value of its output is, among its inputs' values side by side."""
    # keras.utils.FeatureSpace joins its features with a layer of its own.
    if kind_of(call) not in ("Concatenate", "TFDConcat") or not call.has_fixed_size:
        return None
    shapes: list[Any] = [(1, *shape) for shape in call.input_shapes]
    if (axis := getattr(call.layer, "axis", -1)) % len(shapes[0]) == 0:
        return None
    ends = np.cumsum([prod(shape) for shape in shapes])
    parts = np.split(np.arange(ends[-1]), ends[:-1])
    return np.concatenate(list(map(np.reshape, parts, shapes)), axis=axis).ravel()
