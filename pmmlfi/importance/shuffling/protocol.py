"""What the shuffle loop needs of a model. A compiled PMML model and a Keras network each provide it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from pmmlfi.arrays import Floats, Ints
from pmmlfi.importance.losses.scored import Scored, View


class Trials(NamedTuple):
    """Predictions for rows in which one group of inputs has a donor row's values.

    The three indices say whose each prediction is. A trial that is never listed changed nothing.
    """

    groups: Ints
    repeats: Ints  # or one for all
    rows: Ints  # counted from the start of the chunk
    predicted: Floats  # [outputs, trials]


class TrialBlock(NamedTuple):
    """The trials of some groups in every repeat and row."""

    groups: Ints
    predicted: Floats  # [outputs, groups, repeats, rows]


class Engine(Protocol):
    """Predicts one view of a model with each of some groups of inputs changed."""

    @property
    def chunks(self) -> Sequence[slice]:
        """Slices of the rows, each small enough to be one task."""

    @property
    def most_threads(self) -> int:
        """How many chunks may be worked on at once."""

    def vary(self, chunk: slice, donors: Ints) -> tuple[Floats, Iterator[Trials | TrialBlock]]:
        """The chunk's own [outputs, rows], and its trials.

        `donors` is the row that each row takes its values from, in [groups, repeats, rows]. Where all groups
        have the same donors, the first axis has length 1.
        """


class Shuffleable(Protocol):
    """A model and the rows that it is measured on."""

    @property
    def scored(self) -> Scored: ...

    @property
    def fields_of(self) -> Mapping[str, Sequence[str]]:
        """Each input that can be shuffled, with the fields that it stands for."""

    def engine(self, view: View, groups: Sequence[Sequence[str]], repeats: int) -> Engine:
        """`repeats` is the most that one call of `vary` asks for."""
