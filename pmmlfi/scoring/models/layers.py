"""A network's layers as one step. It works on a few rows at a time, so that they stay in the cache."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.scoring.linear import differences_by_group, shares
from pmmlfi.scoring.models import links
from pmmlfi.scoring.program import batches
from pmmlfi.scoring.values import to_float32
from pmmlfi.scoring.variants import Varied

# Each may overwrite its argument.
ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "identity": np.asarray,
    "threshold": lambda z: np.heaviside(z, 0),
    "rectifier": lambda z: z.clip(0, np.inf, out=z),  # three times as fast as `maximum`
    "logistic": links.logistic,
    "tanh": lambda z: np.tanh(z, out=z),
    "exponential": np.exp,
    "reciprocal": np.reciprocal,
    "square": np.square,
    "Gauss": lambda z: np.exp(-z * z),
    "sine": np.sin,
    "cosine": np.cos,
    "Elliott": lambda z: z / (1 + np.abs(z)),
    "arctan": lambda z: 2 * np.arctan(z) / np.pi,
}


class Activation(NamedTuple):
    function: str
    threshold: float
    leakage: float
    normalisation: str
    is_float32: bool

    def apply(self, sums: Floats) -> Floats:
        if self.function == "rectifier" and self.leakage:
            sums = np.where(sums < 0, sums * self.leakage, sums)
        else:
            sums = ACTIVATIONS[self.function](sums - self.threshold if self.function == "threshold" else sums)
        if self.normalisation != "none":
            sums = links.softmax(sums) if self.normalisation == "softmax" else shares(sums)
        return to_float32(sums) if self.is_float32 else sums


class Dense(NamedTuple):
    """A layer of weighted sums."""

    # Its rows among the weighted sums of the inputs, which hold its biases too. None if it reads no input.
    entering: slice | None
    weights: Mapping[int, Any]  # [neurons, that layer's neurons] for each layer that it reads; may be sparse
    biases: Floats
    activation: Activation

    def outputs(self, entering: Floats, layers: Sequence[Floats]) -> Floats:
        sums = None if self.entering is None else entering[self.entering]
        for source, weights in self.weights.items():
            part = weights @ layers[source]
            sums = np.add(part, self.biases[:, None] if sums is None else sums, out=part)
        assert sums is not None
        return self.activation.apply(sums)


class Radial(NamedTuple):
    """A layer of radial basis functions."""

    entering: slice | None  # where the inputs themselves are, if it reads them
    sources: Sequence[int]
    centres: Floats  # [neurons, the inputs and then the sources' neurons]; NaN where there is no Con
    widths: Floats
    heights: Floats
    activation: Activation

    def outputs(self, entering: Floats, layers: Sequence[Floats]) -> Floats:
        own = [] if self.entering is None else [entering[self.entering]]
        x = np.vstack([*own, *(layers[each] for each in self.sources)])
        distances = np.empty((len(self.centres), x.shape[1]))
        for neuron, centre in enumerate(self.centres):
            is_linked = ~np.isnan(centre)
            distances[neuron] = ((x[is_linked] - centre[is_linked, None]) ** 2).sum(axis=0)
        bells = np.exp(-distances / (2 * self.widths[:, None] ** 2))
        return self.activation.apply(self.heights[:, None] * bells)


@dataclass(frozen=True, eq=False)
class Network:
    """[outputs, rows]. Its arguments are columns, then the sums that blocks of terms or levels enter with."""

    weights: Floats  # [entering sums, columns]
    biases: Floats
    layers: Sequence[Dense | Radial]
    outputs: Sequence[tuple[int, int]]  # each one's layer and neuron
    widest: int

    def __call__(self, *arguments: Floats) -> Floats:
        rows = arguments[0].shape[-1]
        result = np.empty((len(self.outputs), rows))
        for batch, entering in self._entering(arguments):
            result[:, batch] = self._forward(entering)
        return result

    def vary(
        self,
        result: Floats,
        arguments: Sequence[Floats],
        changed: Mapping[int, Varied],
        groups: tuple[int, ...],
    ) -> Floats | None:
        """Shift the entering sums by what each variant changes, instead of weighing all inputs again."""
        if not np.isfinite(result).all():
            return None
        repeats, rows = next(iter(changed.values())).values.shape[-2:]
        varied = np.empty((len(result), len(groups), repeats, rows))
        shifts = [_Shift(self.weights, each) for each in differences_by_group(arguments, changed, groups)]
        for batch, entering in self._entering(arguments):
            for group, shift in enumerate(shifts):
                for repeat in range(repeats):
                    varied[:, group, repeat, batch] = self._forward(shift.added_to(entering, repeat, batch))
        return varied

    def _entering(self, arguments: Sequence[Floats]) -> Iterator[tuple[slice, Floats]]:
        count = self.weights.shape[1]
        columns = np.array(arguments[:count])
        for batch in batches(columns.shape[1], self.widest):
            entering = self.weights @ columns[:, batch]
            entering += self.biases[:, None]
            for block_sums in arguments[count:]:
                entering += block_sums[:, batch]
            yield batch, entering

    def _forward(self, entering: Floats) -> list[Floats]:
        layers: list[Floats] = []
        for layer in self.layers:
            layers.append(layer.outputs(entering, layers))
        return [layers[layer][neuron] for layer, neuron in self.outputs]


class _Shift:
    """What one group's variants add to the entering sums."""

    def __init__(self, weights: Floats, differences: Mapping[int, Floats]) -> None:
        columns = [at for at in differences if at < weights.shape[1]]
        self._of_blocks = [each for at, each in differences.items() if at >= weights.shape[1]]
        self._weights, self._of_columns = weights[:, columns], np.array([differences[at] for at in columns])
        self._halves = np.repeat(self._weights / 2, 2, axis=1) if len(columns) == 1 else None

    def added_to(self, entering: Floats, repeat: int, batch: slice) -> Floats:
        if len(self._of_columns):
            changes = self._of_columns[:, repeat, batch]
            # Not np.dot, which holds the GIL while it zeroes its result.
            if self._halves is None:
                shifted: Floats = self._weights @ changes
            else:  # a product over one column is four times as slow as one over two
                shifted = self._halves @ changes.repeat(2, axis=0)
            shifted += entering
        else:
            shifted = entering.copy()
        for each in self._of_blocks:
            shifted += each[:, repeat, batch]
        return shifted
