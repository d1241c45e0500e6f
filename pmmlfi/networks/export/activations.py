"""Keras's activations, built from the few that PMML has.

Most are exact: a bent line is a sum of rectifiers, and a product is a difference of squares. PMML's neurons
have no logarithm and no error function, so softplus and GELU are short sums that are right to 1e-8,
which is finer than the float32 that Keras computes them in.
"""

from collections.abc import Callable

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.networks.export.circuit import Circuit, Signal

# Keras's name, and PMML's.
NATIVE = {
    "linear": "identity",
    "relu": "rectifier",
    "sigmoid": "logistic",
    "tanh": "tanh",
    "exponential": "exponential",
    "softsign": "Elliott",
}
SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805
SOFTPLUS_TERMS = 6
# Beyond this the normal distribution function is 0 or 1, to 1e-9.
GELU_REACH, GELU_TERMS = 6.0, 11

Recipe = Callable[[Circuit, Signal], Signal]


def activate(circuit: Circuit, name: str, sums: Signal) -> Signal:
    """Apply an activation that `can_write`."""
    if name == "softmax":
        return circuit.neurons("identity", sums, "softmax")
    if name in NATIVE:
        return circuit.neurons(NATIVE[name], sums)
    return compose(circuit, RECIPES[name], sums)


def can_write(name: str) -> bool:
    return name == "softmax" or name in NATIVE or name in RECIPES


def compose(circuit: Circuit, recipe: Recipe, sums: Signal) -> Signal:
    """A layer on either side of the recipe keeps the weights around it from being written for each term."""
    return circuit.neurons("identity", recipe(circuit, circuit.neurons("identity", sums)))


def rectified(
    circuit: Circuit,
    x: Signal,
    slope: Floats | float = 0.0,
    most: float | None = None,
    threshold: float = 0.0,
) -> Signal:
    """Keras's general ReLU: x from the threshold up to `most`, and a slope below the threshold."""
    result = _relu(circuit, x - threshold)
    if threshold:
        result += circuit.neurons("threshold", x - threshold) * threshold
    if most is not None:
        result = _relu(circuit, result) - _relu(circuit, result - most)
    return result - _relu(circuit, -x + threshold) * slope if np.any(slope) else result


def elu(circuit: Circuit, x: Signal, alpha: float = 1.0) -> Signal:
    return _relu(circuit, x) + (circuit.neurons("exponential", -_relu(circuit, -x)) - 1) * alpha


def clipped(circuit: Circuit, x: Signal, low: float, high: float) -> Signal:
    return _relu(circuit, x - low) - _relu(circuit, x - high) + low


def _relu(circuit: Circuit, x: Signal) -> Signal:
    return circuit.neurons("rectifier", x)


def _product(circuit: Circuit, a: Signal, b: Signal) -> Signal:
    return circuit.neurons("square", Signal.side_by_side([a + b, a - b])).summed([0.25, -0.25])


def _hard_sigmoid(circuit: Circuit, x: Signal) -> Signal:
    return clipped(circuit, x, -3, 3) * (1 / 6) + 0.5


def _softplus(circuit: Circuit, x: Signal) -> Signal:
    """max(x, 0) + ln(1 + u) for u = exp(−|x|), by Gauss's rule on ln(1 + u) = ∫₀¹ u / (1 + tu) dt."""
    points, weights = np.polynomial.legendre.leggauss(SOFTPLUS_TERMS)
    points, weights = (points + 1) / 2, weights / 2
    positive = _relu(circuit, x)
    minus_size = x - positive * 2
    # u / (1 + tu) = logistic(ln u + ln t) / t
    terms = circuit.neurons("logistic", Signal.side_by_side([minus_size + np.log(t) for t in points]))
    return positive + terms.summed(weights / points)


def _gelu(circuit: Circuit, x: Signal) -> Signal:
    """x·Φ(x). Within reach, Φ is the Fourier series of a square wave that a Gaussian has smoothed."""
    near = circuit.neurons("identity", clipped(circuit, x, -GELU_REACH, GELU_REACH))
    odd = 2 * np.arange(GELU_TERMS) + 1
    frequencies = odd * np.pi / (2 * GELU_REACH)
    waves = circuit.neurons("sine", Signal.side_by_side([near * each for each in frequencies]))
    probability = waves.summed(2 / np.pi * np.exp(-(frequencies**2) / 2) / odd) + 0.5
    return _product(circuit, near, probability) + _relu(circuit, x - GELU_REACH)


def _mish(circuit: Circuit, x: Signal) -> Signal:
    """x·tanh(softplus(x)), where the second factor is 2 / (1 + logistic(−x)²) − 1."""
    squared = circuit.neurons("square", circuit.neurons("logistic", -x))
    return _product(circuit, x, circuit.neurons("reciprocal", squared + 1) * 2 - 1)


def _sparse_plus(circuit: Circuit, x: Signal) -> Signal:
    return circuit.neurons("square", clipped(circuit, x, -1, 1) + 1) * 0.25 + _relu(circuit, x - 1)


def _hard_shrink(circuit: Circuit, x: Signal) -> Signal:
    return rectified(circuit, x, threshold=0.5) - rectified(circuit, -x, threshold=0.5)


# Each with the defaults that it has when Keras is given its name.
RECIPES: dict[str, Recipe] = {
    "celu": elu,
    "elu": elu,
    "gelu": _gelu,
    "hard_shrink": _hard_shrink,
    "hard_sigmoid": _hard_sigmoid,
    "hard_silu": lambda circuit, x: _product(circuit, x, _hard_sigmoid(circuit, x)),
    "hard_tanh": lambda circuit, x: clipped(circuit, x, -1, 1),
    "leaky_relu": lambda circuit, x: rectified(circuit, x, slope=0.2),
    "log_sigmoid": lambda circuit, x: -_softplus(circuit, -x),
    "mish": _mish,
    "relu6": lambda circuit, x: clipped(circuit, x, 0, 6),
    "selu": lambda circuit, x: elu(circuit, x, SELU_ALPHA) * SELU_SCALE,
    "silu": lambda circuit, x: _product(circuit, x, circuit.neurons("logistic", x)),
    "soft_shrink": lambda circuit, x: x - clipped(circuit, x, -0.5, 0.5),
    "softplus": _softplus,
    "sparse_plus": _sparse_plus,
    "sparse_sigmoid": lambda circuit, x: clipped(circuit, x, -1, 1) * 0.5 + 0.5,
    "tanh_shrink": lambda circuit, x: x - circuit.neurons("tanh", x),
}
