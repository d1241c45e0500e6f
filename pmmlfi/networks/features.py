"""How a column of categories or text becomes numbers. Nothing here needs Keras."""

import string
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from pmmlfi.arrays import Bools, Floats, Ints
from pmmlfi.networks.matrices import Matrix, dense

Level: TypeAlias = str | int

MISSING, OTHER = "(missing)", "(other)"
UNKNOWN_TERM = "[UNK]"
_PUNCTUATION = string.punctuation.encode()


@dataclass(frozen=True)
class InputField:
    """One of a network's columns, as PMML declares it."""

    name: str
    data_type: str
    replacement: str | None = None  # for a missing value


@dataclass(frozen=True, eq=False)
class InputWeights:
    """The length of each input's weights in a first layer; and with rows, what the layer sees in it."""

    lengths: Floats
    spreads: Floats | None = None
    is_indicator: Bools | None = None  # it holds only 0 and 1
    fidelity: float | None = None  # where the layer is that of a network which mimics the model: its R²


@dataclass(frozen=True, eq=False)
class Categories:
    """Each level of a column stands for a row of numbers: one-hot, or an embedding."""

    column: int
    levels: list[Level]
    table: Matrix  # a row for each level, and a last one for any other value; sparse if one-hot
    takes_others: bool

    @property
    def width(self) -> int:
        return int(self.table.shape[1])

    def names(self, field: str) -> list[str]:
        if not sparse.issparse(self.table):
            return [f"embedding({field}, {number + 1})" for number in range(self.width)]
        labels = [*(MISSING if level == "" else level for level in self.levels), OTHER]
        level_of = dict(zip(*self.table.T.nonzero(), strict=True))
        return [f"{field}={labels[level_of[position]]}" for position in range(self.width)]

    def encode(self, cells: Any) -> Matrix:
        return self.table[pd.Index(self.levels).get_indexer(cells)]


@dataclass(frozen=True)
class KerasTokeniser:
    """Keras's TextVectorization, for which only ASCII has case, punctuation and white space."""

    lowers: bool = True
    strips_punctuation: bool = True
    sizes: tuple[int, ...] = (1,)  # of the n-grams

    def words(self, text: str) -> list[str]:
        content = text.encode().lower() if self.lowers else text.encode()
        if self.strips_punctuation:
            content = content.translate(None, _PUNCTUATION)
        return [word.decode() for word in content.split()]

    def ngrams(self, text: str) -> list[str]:
        words = self.words(text)
        return [" ".join(words[at : at + size]) for size in self.sizes for at in range(len(words) - size + 1)]

    def can_give(self, term: str) -> bool:
        """A vocabulary that was typed in can hold terms that no text matches, such as one in capitals."""
        words = self.words(term)
        return len(words) in self.sizes and " ".join(words) == term


@dataclass(frozen=True, eq=False)
class TextTerms:
    """A text column as a number for each term, and a last one for all other n-grams together."""

    column: int
    terms: list[str]
    tokeniser: KerasTokeniser
    mode: Literal["count", "multi_hot", "tf_idf"]
    weights: Floats  # the inverse document frequencies; all 1 unless the mode is `tf_idf`

    @property
    def width(self) -> int:
        return len(self.terms) + 1

    @property
    def function(self) -> str:
        """What JPMML's exporters call such features."""
        return "tf-idf" if self.mode == "tf_idf" else "tf"

    def names(self, field: str) -> list[str]:
        return [f"{self.function}({field}, {term})" for term in [*self.terms, UNKNOWN_TERM]]

    def encode(self, cells: Sequence[str]) -> Matrix:
        position = {term: at for at, term in enumerate(self.terms)}
        positions: list[int] = []
        counts: list[int] = []
        ends = [0]
        for text in cells:
            found = Counter(position.get(ngram, len(position)) for ngram in self.tokeniser.ngrams(text))
            positions += found
            counts += found.values()
            ends.append(len(positions))
        values = np.ones(len(counts)) if self.mode == "multi_hot" else counts * self.weights[positions]
        return sparse.csr_array((values, positions, ends), (len(cells), self.width))


Encoder: TypeAlias = Categories | TextTerms


@dataclass(frozen=True)
class FeatureSpace:
    """A network's features are numbered: first its columns as they are, then each encoder's numbers."""

    columns: int
    encoders: list[Encoder]

    @property
    def width(self) -> int:
        return self.columns + sum(encoder.width for encoder in self.encoders)

    def add(self, encoder: Encoder) -> Ints:
        """Number an encoder's features."""
        self.encoders.append(encoder)
        return np.arange(self.width - encoder.width, self.width)

    def encoders_of(self, column: int) -> list[Encoder]:
        return [encoder for encoder in self.encoders if encoder.column == column]

    def sources(self) -> Ints:
        """The column that each feature is computed from."""
        encoded = [np.full(encoder.width, encoder.column) for encoder in self.encoders]
        return np.concatenate([np.arange(self.columns), *encoded])

    def labels(self, fields: Sequence[str]) -> list[str]:
        """What each encoder's features are named after: its field, numbered if that is encoded again."""
        seen: Counter[int] = Counter()
        labels = []
        for encoder in self.encoders:
            seen[encoder.column] += 1
            field = fields[encoder.column]
            labels.append(field if seen[encoder.column] == 1 else f"{field}#{seen[encoder.column]}")
        return labels

    def names(self, fields: Sequence[str]) -> list[str]:
        labelled = zip(self.encoders, self.labels(fields), strict=True)
        return [*fields, *(name for encoder, label in labelled for name in encoder.names(label))]

    def encode(self, cells: Matrix, is_text: Bools) -> Matrix:
        """[rows, features]. A text column, which is no number itself, holds zeros in its own place."""
        if not self.encoders and not is_text.any():
            return cells
        cells = dense(cells)
        blocks = [np.where(is_text, 0, cells).astype(np.float64)]
        blocks += [encoder.encode(cells[:, encoder.column]) for encoder in self.encoders]
        return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
