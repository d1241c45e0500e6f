"""What a compiled model yields. Only the parts that are asked for are ever computed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pmmlfi.scoring.builder import Column


@dataclass(frozen=True)
class Margin:
    """A model's score before its link function. `classes` says whose each column is."""

    columns: Sequence[Column]
    scale: str
    classes: Sequence[float] = ()


class Reason(NamedTuple):
    """What one Characteristic of a scorecard says of each row."""

    feature: str  # the feature that holds its points
    code: Column  # missing where its Attribute has none, or the row went to another segment
    gap: Column  # from its baseline; 0 or more where the card counts it as a reason


@dataclass(frozen=True)
class Result:
    value: Column
    # For a classifier or a clustering: the values that `value` can take, in the order of the matrices.
    classes: Sequence[float] = ()
    probabilities: Column | None = None
    confidences: Column | None = None
    # 1 for the predicted class and 0 for the others, from a tree that gives no probabilities. Or
    # the shares of an SVM's votes, which PMML also gives out as probabilities.
    votes: Column | None = None
    margin: Margin | None = None
    # Further results by their name in an OutputField, each by rank: `entityId`, `reasonCode` and others.
    ranked: Mapping[str, Sequence[Column]] = field(default_factory=dict)
    # Distances or similarities by the id of their cluster or neighbour.
    affinities: Mapping[str, Column] = field(default_factory=dict)
    # For `selectAll`, in place of a value: the rows where each segment applies, and its value.
    every: Sequence[tuple[Column, Column]] = ()
    # For scorecards.
    reasons: Sequence[Reason] = ()
    higher_is_adverse: bool = False
