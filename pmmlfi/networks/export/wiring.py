"""A Keras graph, layer by layer, as PMML's neurons."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from pmmlfi.arrays import Floats
from pmmlfi.errors import UnsupportedError
from pmmlfi.networks.backend import keras, tf
from pmmlfi.networks.export import activations
from pmmlfi.networks.export.circuit import Circuit, ScaledFeature, Signal
from pmmlfi.networks.graph import LayerCall
from pmmlfi.networks.layers import (
    concatenation_order,
    is_passive,
    kind_of,
    per_value,
    scale_and_shift,
    weights_of,
)
from pmmlfi.networks.preprocessing import ROW_NORMALISERS, Preprocessing, View

layers = keras.layers

SUMS: dict[str, Callable[[int], Floats]] = {
    "Add": lambda count: np.ones(count),
    "Average": lambda count: np.ones(count) / count,
    "Subtract": lambda _: np.array([1.0, -1.0]),
}


@dataclass(frozen=True)
class WiredNetwork:
    circuit: Circuit
    outputs: Signal  # all of the network's outputs, side by side
    activation: str  # the one that they end with, as Keras names it


def wire(front: Preprocessing) -> WiredNetwork:
    for call in front.graph.calls:
        _check(call)
    wiring = _Wiring(front)
    for call in front.rest:
        wiring.add(call)
    outputs = Signal.side_by_side([wiring.signal(tensor) for tensor in front.graph.outputs])
    endings = {wiring.endings.get(tensor, "linear") for tensor in front.graph.outputs}
    # Of several outputs, a softmax is the one that matters: it makes the network a classifier.
    return WiredNetwork(wiring.circuit, outputs, "softmax" if "softmax" in endings else min(endings))


def _refusal(call: LayerCall, reason: str = "") -> UnsupportedError:
    what = "layer" if isinstance(call.layer, keras.Layer) else "operation"
    return UnsupportedError(
        f"The {what} {call.layer.name!r} ({type(call.layer).__name__}) cannot be written as PMML"
        + (f": it {reason}." if reason else ".")
    )


def _check(call: LayerCall) -> None:
    layer = call.layer
    if type(layer) in ROW_NORMALISERS:
        raise _refusal(call)
    if getattr(layer, "quantization_mode", None):
        raise _refusal(call, "is quantised")
    if getattr(layer, "compute_dtype", None) in ("float16", "bfloat16"):
        raise _refusal(call, f"computes in {layer.compute_dtype}")
    if call.is_training:
        raise _refusal(call, "is always called with training=True")


class _Wiring:
    def __init__(self, front: Preprocessing) -> None:
        self.circuit = Circuit()
        self.endings: dict[int, str] = {}  # the activation that a tensor comes straight from
        self._front = front
        self._signals: dict[int, Signal] = {}

    def signal(self, tensor: int) -> Signal:
        if tensor not in self._signals:
            if tensor not in self._front.views:
                raise UnsupportedError("The network gives text or a look-up's codes, and no prediction.")
            self._signals[tensor] = self._inputs(self._front.views[tensor])
        return self._signals[tensor]

    def add(self, call: LayerCall) -> None:
        known = self._signals.keys() | self._front.views.keys()
        if obstacle := self._front.obstacles.get(call.outputs[0]):
            raise _refusal(call, obstacle)
        if not known.issuperset(call.inputs):
            raise _refusal(call, "reads text or codes in a way that PMML has no markup for")
        if not call.has_fixed_size:
            raise _refusal(call, "has no fixed size")
        self._signals[call.outputs[0]] = self._after(call, [self.signal(tensor) for tensor in call.inputs])

    def _inputs(self, view: View) -> Signal:
        """Scaling stays with the inputs, so that the first layer's weights are those that Keras has."""
        live = np.flatnonzero(view.scale)
        # Encoded features are mostly zero, and are scored faster while they stay so.
        is_centred = (view.features < self._front.space.columns) & (view.scale != 0)
        kept = np.where(is_centred, view.shift, 0.0)
        parts = (each[live].tolist() for each in (view.features, view.scale, kept))
        inputs = self.circuit.read(list(map(ScaledFeature, *parts)))
        return inputs.through(sparse.eye_array(len(view.scale), format="csr")[live]) + (view.shift - kept)

    def _after(self, call: LayerCall, read: list[Signal]) -> Signal:
        layer, x = call.layer, read[0]
        if is_passive(call):
            self.endings[call.outputs[0]] = self.endings.get(call.inputs[0], "linear")
            return x
        if affine := scale_and_shift(call):
            return x * affine[0] + affine[1]
        if (order := concatenation_order(call)) is not None:
            return Signal.side_by_side(read)[order]
        if kind_of(call) in SUMS and len(read) > 1 and len(set(call.input_shapes)) == 1:
            return Signal.side_by_side(read).summed(SUMS[kind_of(call)](len(read)))
        if type(layer) is layers.Dense:
            kernel = weights_of(layer.kernel)
            # On a row of several vectors, such as one embedding for each column, it is applied to each.
            kernels = sparse.block_diag([sparse.csr_array(kernel)] * (len(x) // len(kernel)))
            return self._activated(
                call, layer.activation, x.through(kernels) + per_value(weights_of(layer.bias), call)
            )
        return self._activated(call, layer, x)

    def _activated(self, call: LayerCall, activation: Any, x: Signal) -> Signal:
        """`activation` is one of Keras's functions, or a layer."""
        if type(activation) is layers.Activation:
            return self._activated(call, activation.activation, x)
        name = _name_of(activation)
        self.endings[call.outputs[0]] = name
        if name == "softmax" and not call.is_vector:
            raise _refusal(call, "takes a softmax over part of a row")
        if activations.can_write(name):
            return activations.activate(self.circuit, name, x)
        if recipe := _recipe_of(activation, call):
            return activations.compose(self.circuit, recipe, x)
        if activation is call.layer:
            raise _refusal(call)
        raise _refusal(
            call, f"has the activation {getattr(activation, '__name__', type(activation).__name__)!r}"
        )


def _name_of(activation: Any) -> str:
    """The name of a function of Keras or TensorFlow, or of a layer that is the same as one; else empty."""
    if type(activation) is layers.Softmax and activation.axis in (-1, [-1]):
        return "softmax"
    if type(activation) is layers.ReLU:
        is_plain = activation.max_value is None and not activation.negative_slope and not activation.threshold
        return "relu" if is_plain else ""
    name = getattr(activation, "__name__", "").removesuffix("_v2")
    return name if any(getattr(each, name, None) is activation for each in (keras.activations, tf.nn)) else ""


def _recipe_of(layer: Any, call: LayerCall) -> activations.Recipe | None:
    if type(layer) is layers.ReLU:
        return partial(
            activations.rectified, slope=layer.negative_slope, most=layer.max_value, threshold=layer.threshold
        )
    if type(layer) is layers.LeakyReLU:
        return partial(activations.rectified, slope=layer.negative_slope)
    if type(layer) is layers.PReLU:
        return partial(activations.rectified, slope=per_value(weights_of(layer.alpha), call))
    if type(layer) is layers.ELU:
        return partial(activations.elu, alpha=layer.alpha)
    return None
