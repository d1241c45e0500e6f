"""A PMML network under construction: its inputs and layers of neurons, and sums of their outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pmmlfi.arrays import Floats, Ints
from pmmlfi.networks.matrices import Matrix


@dataclass(frozen=True, eq=False)
class Signal:
    """A row of values, each a weighted sum of neurons' outputs. Adding and scaling it takes no neuron."""

    sources: Ints  # the ids of neurons or inputs
    weights: Matrix  # sparse, [sources, values]
    bias: Floats

    @staticmethod
    def of(sources: Ints) -> "Signal":
        return Signal(sources, sparse.eye_array(len(sources), format="csr"), np.zeros(len(sources)))

    @staticmethod
    def side_by_side(parts: Sequence["Signal"]) -> "Signal":
        sources, merged = np.unique(np.concatenate([part.sources for part in parts]), return_inverse=True)
        cells = sparse.block_diag([part.weights for part in parts], format="coo")
        weights = sparse.csr_array(
            (cells.data, (merged[cells.row], cells.col)), (len(sources), cells.shape[1])
        )
        return Signal(sources, weights, np.concatenate([part.bias for part in parts]))

    def __len__(self) -> int:
        return len(self.bias)

    def __getitem__(self, positions: Ints | slice) -> "Signal":
        return Signal(self.sources, self.weights[:, positions], self.bias[positions])

    def through(self, kernel: Matrix) -> "Signal":
        return Signal(self.sources, self.weights @ sparse.csr_array(kernel), self.bias @ kernel)

    def __mul__(self, factor: Floats | float) -> "Signal":
        return self.through(sparse.diags_array(np.ones(len(self)) * factor))

    def __neg__(self) -> "Signal":
        return self * -1.0

    def __add__(self, other: "Signal | Floats | float") -> "Signal":
        if isinstance(other, Signal):
            return Signal.side_by_side([self, other]).summed([1.0, 1.0])
        return Signal(self.sources, self.weights, self.bias + other)

    def __sub__(self, other: "Signal | Floats | float") -> "Signal":
        return self + -other

    def summed(self, factors: Sequence[float] | Floats) -> "Signal":
        """Cut the row into equal parts, and add them up, each times its factor."""
        return self.through(
            sparse.kron(np.reshape(factors, (-1, 1)), sparse.eye_array(len(self) // len(factors)))
        )


class ScaledFeature(NamedTuple):
    """An input of the network: feature * scale + shift."""

    feature: int
    scale: float
    shift: float


@dataclass(frozen=True)
class NeuronLayer:
    ids: Ints
    sums: Signal
    activation: str  # as PMML names it
    normalisation: str | None


@dataclass
class Circuit:
    """Inputs and neurons are numbered together, as they are made."""

    inputs: dict[ScaledFeature, int] = field(default_factory=dict)
    layers: list[NeuronLayer] = field(default_factory=list)
    _count: int = 0

    def read(self, features: Sequence[ScaledFeature]) -> Signal:
        for each in features:
            if each not in self.inputs:
                self._count += 1
                self.inputs[each] = self._count
        return Signal.of(np.array([self.inputs[each] for each in features], dtype=np.intp))

    def neurons(self, activation: str, sums: Signal, normalisation: str | None = None) -> Signal:
        """Add a layer with a neuron for each value, and give its outputs."""
        ids = self._count + 1 + np.arange(len(sums))
        self._count += len(sums)
        self.layers.append(NeuronLayer(ids, Signal.side_by_side([sums]), activation, normalisation))
        return Signal.of(ids)

    def last_layer_if(self, signal: Signal) -> NeuronLayer | None:
        """The last layer, if the signal is just its outputs."""
        if not self.layers or not np.array_equal(signal.sources, self.layers[-1].ids):
            return None
        is_square = len(signal) == len(signal.sources)
        is_unchanged = is_square and not (signal.weights != sparse.eye_array(len(signal))).nnz
        return self.layers[-1] if is_unchanged and not signal.bias.any() else None
