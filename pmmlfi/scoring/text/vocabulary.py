"""The terms that a model looks for, and how often each occurs in documents."""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pmmlfi.arrays import Bools, Ints
from pmmlfi.scoring.text.words import Tokeniser
from pmmlfi.threads import check_interrupted

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Among words' numbers: a piece whose normalisation never ends, and the end of a document.
_ENDLESS, _END = -1, -2
# A phrase is found by its start and its last word, joined in one integer.
_SHIFT = 32


class Matching(NamedTuple):
    """What counts as an occurrence of a term."""

    tokeniser: Tokeniser
    most_edits: int = 0
    best_hits_only: bool = False
    # For augmentedNormalizedTermFrequency, which needs the count of the document's commonest word.
    is_augmented: bool = False


class Vocabulary:
    """Numbers each term, each of its words, and each phrase that it starts with. Those are the columns."""

    def __init__(self, matching: Matching) -> None:
        self.matching = matching
        self.size = 1  # column 0 is for terms that have no word, and so never occur
        self.words: dict[str, int] = {}
        self.phrases: dict[int, int] = {}
        self.terms: dict[int, list[str]] = {}
        self.longest = 0

    def add(self, term: str) -> int:
        """The term's column."""
        words, column = self.matching.tokeniser.words(term), 0
        for word in words:
            own = self.words.setdefault(word, self.size)
            self.size += own == self.size
            column = self.phrases.setdefault(column << _SHIFT | own, self.size) if column else own
            self.size += column == self.size
        if words:
            self.terms[column] = words
            self.longest = max(self.longest, len(words))
        return column


class TermCounter:
    """Counts a vocabulary's terms in the documents of one dataset."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._tokeniser = vocabulary.matching.tokeniser
        self._phrase_keys = np.fromiter(vocabulary.phrases, np.int64)
        self._phrase_columns = np.array([*vocabulary.phrases.values(), 0])
        # Other words get numbers past the vocabulary's.
        self._numbers = defaultdict(count(vocabulary.size).__next__, vocabulary.words)
        # Each piece's number, its words' numbers in one array, and where they start. Piece 0 ends a document.
        self._pieces: dict[str, int] = {}
        self._words, self._starts = array("q", [_END]), array("q", [0, 1])

    def count(self, documents: Sequence[str]) -> tuple[csr_array, Bools]:
        """[documents, columns], and for each document whether its normalisation never ends."""
        normalised = [self._tokeniser.normalised(each) for each in documents]
        words, document_at = self._numbered([each or "" for each in normalised])
        is_endless = np.array([each is None for each in normalised])
        is_endless[document_at[words == _ENDLESS]] = True
        matching = self.vocabulary.matching
        found = self._near_hits(words, document_at) if matching.most_edits else self._exact_hits(words)
        starts, columns = np.concatenate([np.zeros((2, 0), np.int64), *found], axis=1)
        counts = _tallied(document_at[starts], columns, (len(documents), self.vocabulary.size))
        if matching.is_augmented:
            is_word = words >= 0
            by_word = _tallied(
                document_at[is_word], words[is_word], (len(documents), words.max(initial=0) + 1)
            )
            commonest = by_word.max(axis=1).toarray().ravel()
            counts.data = 0.5 * (1 + counts.data / np.repeat(commonest, np.diff(counts.indptr)))
        return counts, is_endless

    def _numbered(self, documents: Sequence[str]) -> tuple[Ints, Ints]:
        """All the documents' words in a row, with `_END` after each document; and whose each word is."""
        by_document = self._tokeniser.pieces(documents)
        encoded = by_document.flatten().dictionary_encode()
        distinct = encoded.dictionary.to_pylist()
        self._learn([piece for piece in distinct if piece not in self._pieces])
        numbers = np.fromiter(map(self._pieces.__getitem__, distinct), np.intp)
        pieces = np.insert(numbers[encoded.indices.to_numpy()], by_document.offsets.to_numpy()[1:], 0)
        starts = np.asarray(self._starts)
        words = np.asarray(self._words)[spans(starts[pieces], starts[pieces + 1] - starts[pieces])]
        return words, np.cumsum(words == _END)

    def _learn(self, pieces: Sequence[str]) -> None:
        self._pieces.update(zip(pieces, count(len(self._pieces) + 1)))
        for words in self._tokeniser.words_of(pieces):
            self._words.extend([_ENDLESS] if words is None else map(self._numbers.__getitem__, words))
            self._starts.append(len(self._words))

    def _exact_hits(self, words: Ints) -> Iterator[Ints]:
        """[2, hits] for each length of term: where each hit starts, and its column."""
        import pyarrow as pa
        import pyarrow.compute as pc

        vocabulary = self.vocabulary
        starts = np.flatnonzero((words >= 0) & (words < vocabulary.size))
        columns = words[starts]
        yield np.array([starts, columns])
        for length in range(1, vocabulary.longest):
            following = words[starts + length]
            goes_on = (following >= 0) & (following < vocabulary.size)
            keys = columns[goes_on] << _SHIFT | following[goes_on]
            found = pc.index_in(keys, value_set=pa.array(self._phrase_keys)).fill_null(-1)
            columns = self._phrase_columns[found.to_numpy()]
            starts, columns = starts[goes_on][columns > 0], columns[columns > 0]
            yield np.array([starts, columns])

    def _near_hits(self, words: Ints, document_at: Ints) -> Iterator[Ints]:
        """As `_exact_hits`, for each term. Its words share the edits that are allowed."""
        from rapidfuzz.distance import Levenshtein
        from rapidfuzz.process import cdist

        vocabulary, matching = self.vocabulary, self.vocabulary.matching
        spelling = {number: word for word, number in self._numbers.items()}
        distinct, position = np.unique(words, return_inverse=True)
        seen = [spelling.get(number, "") for number in distinct.tolist()]
        for column, term in vocabulary.terms.items():
            check_interrupted()
            distances = cdist(term, seen, scorer=Levenshtein.distance, score_cutoff=matching.most_edits)
            distances[:, distinct < 0] = matching.most_edits + 1
            places = max(len(words) - len(term) + 1, 0)
            edits = np.sum([each[position[at : at + places]] for at, each in enumerate(distances)], axis=0)
            starts = np.flatnonzero(edits <= matching.most_edits)
            if matching.best_hits_only:
                fewest = np.full(len(words), matching.most_edits, edits.dtype)
                np.minimum.at(fewest, document_at[starts], edits[starts])
                starts = starts[edits[starts] == fewest[document_at[starts]]]
            yield np.array([starts, np.full(len(starts), column)])


def spans(starts: Ints, lengths: Ints) -> Ints:
    """The integers of several ranges, one range after another."""
    ends = np.cumsum(lengths)
    return np.asarray(np.repeat(starts - ends + lengths, lengths) + np.arange(lengths.sum()))


def _tallied(rows: Ints, columns: Ints, shape: tuple[int, int]) -> csr_array:
    from scipy.sparse import csr_array

    cells, counts = np.unique(rows * shape[1] + columns, return_counts=True)
    row_starts = np.searchsorted(cells, np.arange(shape[0] + 1) * shape[1])
    return csr_array((counts.astype(np.float64), cells % shape[1], row_starts), shape=shape)
