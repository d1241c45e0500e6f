"""The terms that a model looks for, and how often each occurs in documents."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pmmlfi.arrays import Ints
from pmmlfi.scoring.text.words import Tokeniser

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A token that is no word, and the end of a document.
_DROPPED, _END = -1, -2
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


class TermCounter(dict[str | bytes, int]):
    """Counts a vocabulary's terms in documents. It keeps the number of each token that it has seen."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._tokeniser = vocabulary.matching.tokeniser
        self._other_words: dict[str, int] = {}

    def __missing__(self, token: str | bytes) -> int:
        word = self._tokeniser.word(token)
        number = self.vocabulary.words.get(word) if word else _DROPPED
        if number is None:
            number = self._other_words.setdefault(word, self.vocabulary.size + len(self._other_words))
        self[token] = number
        return number

    def count(self, documents: Sequence[str]) -> csr_array:
        """[documents, columns], for documents that are already normalised."""
        words, document_at = self._numbered(documents)
        matching = self.vocabulary.matching
        found = self._near_hits(words, document_at) if matching.most_edits else self._exact_hits(words)
        starts, columns = np.concatenate([np.zeros((2, 0), np.int64), *found], axis=1)
        counts = _tallied(document_at[starts], columns, (len(documents), self.vocabulary.size))
        if matching.is_augmented:
            is_word = words != _END
            by_word = _tallied(
                document_at[is_word], words[is_word], (len(documents), words.max(initial=0) + 1)
            )
            commonest = by_word.max(axis=1).toarray().ravel()
            counts.data = 0.5 * (1 + counts.data / np.repeat(commonest, np.diff(counts.indptr)))
        return counts

    def _numbered(self, documents: Sequence[str]) -> tuple[Ints, Ints]:
        """All the documents' words in a row, with `_END` after each document; and whose each word is."""
        number_of, tokens = self.__getitem__, self._tokeniser.tokens
        numbers = chain.from_iterable(chain(map(number_of, tokens(each)), (_END,)) for each in documents)
        words = np.fromiter(numbers, np.int64)
        words = words[words != _DROPPED]
        return words, np.cumsum(words == _END)

    def _exact_hits(self, words: Ints) -> Iterator[Ints]:
        """[2, hits] for each length of term: where each hit starts, and its column."""
        vocabulary = self.vocabulary
        starts = np.flatnonzero((words >= 0) & (words < vocabulary.size))
        columns = words[starts]
        yield np.array([starts, columns])
        for length in range(1, vocabulary.longest):
            following = words[starts + length]
            goes_on = (following >= 0) & (following < vocabulary.size)
            keys = (columns[goes_on] << _SHIFT | following[goes_on]).tolist()
            columns = np.fromiter(map(vocabulary.phrases.get, keys, repeat(0)), np.int64, len(keys))
            starts, columns = starts[goes_on][columns > 0], columns[columns > 0]
            yield np.array([starts, columns])

    def _near_hits(self, words: Ints, document_at: Ints) -> Iterator[Ints]:
        """As `_exact_hits`, for each term. Its words share the edits that are allowed."""
        from rapidfuzz.distance import Levenshtein
        from rapidfuzz.process import cdist

        vocabulary, matching = self.vocabulary, self.vocabulary.matching
        spelling = {number: word for word, number in (vocabulary.words | self._other_words).items()}
        distinct, position = np.unique(words, return_inverse=True)
        seen = [spelling.get(number, "") for number in distinct.tolist()]
        for column, term in vocabulary.terms.items():
            distances = cdist(term, seen, scorer=Levenshtein.distance, score_cutoff=matching.most_edits)
            distances[:, distinct == _END] = matching.most_edits + 1
            places = max(len(words) - len(term) + 1, 0)
            edits = np.sum([each[position[at : at + places]] for at, each in enumerate(distances)], axis=0)
            starts = np.flatnonzero(edits <= matching.most_edits)
            if matching.best_hits_only:
                fewest = np.full(len(words), matching.most_edits, edits.dtype)
                np.minimum.at(fewest, document_at[starts], edits[starts])
                starts = starts[edits[starts] == fewest[document_at[starts]]]
            yield np.array([starts, np.full(len(starts), column)])


def _tallied(rows: Ints, columns: Ints, shape: tuple[int, int]) -> csr_array:
    from scipy.sparse import csr_array

    cells, counts = np.unique(rows * shape[1] + columns, return_counts=True)
    row_starts = np.searchsorted(cells, np.arange(shape[0] + 1) * shape[1])
    return csr_array((counts.astype(np.float64), cells % shape[1], row_starts), shape=shape)
