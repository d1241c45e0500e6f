"""What a compiled model yields. Only the parts that are asked for are ever computed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pmmlfi.scoring.builder import Column


@dataclass(frozen=True)
class Margin:
    """A model's score before its link function. `classes` says whose each column is."""

    columns: Sequence[Column]
    scale: str
    classes: Sequence[float] = ()


@dataclass(frozen=True)
class Result:
    value: Column
    # For a classifier or a clustering: the values that `value` can take, in the order of the matrices.
    classes: Sequence[float] = ()
    probabilities: Column | None = None
    confidences: Column | None = None
    # 1 for the predicted class and 0 for the others, from a tree that gives no probabilities.
    votes: Column | None = None
    margin: Margin | None = None
    # Further results by their name in an OutputField, each by rank: `entityId`, `reasonCode` and others.
    ranked: Mapping[str, Sequence[Column]] = field(default_factory=dict)
    # Distances or similarities by the id of their cluster or neighbour.
    affinities: Mapping[str, Column] = field(default_factory=dict)
    # For `selectAll`, in place of a value: the rows where each segment applies, and its value.
    every: Sequence[tuple[Column, Column]] = ()
