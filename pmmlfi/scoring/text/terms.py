"""The steps that give terms' weights. A dataset's documents are counted once, and kept as sparse rows."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.scoring.text.vocabulary import Matching, TermCounter, Vocabulary, spans
from pmmlfi.scoring.values import Symbols
from pmmlfi.threads import check_interrupted

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Documents that are tokenised at a time, which bounds the memory for their words.
_BATCH = 4096
_UNCOUNTED, _ENDLESS = -1, -2
_HASH_BYTES = 128


class _Counts:
    """A dataset's documents as the rows of a CSR matrix, which grows as steps meet new ones.

    Row 0 is empty. Rows never change, so only adding them takes the lock.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.rows = 1
        self.row_starts: Ints = np.zeros(2, np.int32)
        self.columns: Ints = np.zeros(0, np.int32)
        self.counts: Floats = np.zeros(0)
        # For each row, a bit for each of its columns. Columns that are a multiple of 1,024 apart share one.
        self.hashes: Ints = np.zeros(_HASH_BYTES, np.uint8)
        self._counter = TermCounter(vocabulary)
        self._row_of: Ints = np.zeros(0, np.int32)  # by the number of a string
        self._lock = threading.Lock()

    @staticmethod
    def of(symbols: Symbols, vocabulary: Vocabulary) -> _Counts:
        key = (vocabulary, vocabulary.size)
        if key not in symbols.memo:
            symbols.memo.setdefault(key, _Counts(vocabulary))
        counts: _Counts = symbols.memo[key]
        return counts

    def rows_of(self, symbols: Symbols, strings: Ints) -> Ints:
        with self._lock:
            if (lacking := int(strings.max(initial=0)) + 1 - len(self._row_of)) > 0:
                added = np.full(max(lacking, len(self._row_of)), _UNCOUNTED, np.int32)
                self._row_of = np.concatenate([self._row_of, added])
            new = np.unique(strings[self._row_of[strings] == _UNCOUNTED])
            for start in range(0, len(new), _BATCH):
                check_interrupted()
                self._add(symbols, new[start : start + _BATCH])
            return self._row_of[strings]

    def _add(self, symbols: Symbols, strings: Ints) -> None:
        found, is_endless = self._counter.count([symbols.texts[each] for each in strings.tolist()])
        used = int(self.row_starts[self.rows])
        self.columns = _written(self.columns, used, found.indices)
        self.counts = _written(self.counts, used, found.data)
        self.row_starts = _written(self.row_starts, self.rows + 1, used + found.indptr[1:])
        bits = np.zeros((len(strings), 8 * _HASH_BYTES), bool)
        bits[found.tocoo().row, found.indices % bits.shape[1]] = True
        self.hashes = _written(self.hashes, self.rows * _HASH_BYTES, np.packbits(bits, bitorder="little"))
        self._row_of[strings] = np.where(is_endless, _ENDLESS, self.rows + np.arange(len(strings)))
        self.rows += len(strings)


def _written(array: Any, start: int, values: Any) -> Any:
    """The array with values from `start` on. It doubles when it is full."""
    if (end := start + len(values)) > len(array):
        array = np.concatenate([array[:start], np.zeros(2 * end - start, array.dtype)])
    array[start:end] = values
    return array


@dataclass(frozen=True, eq=False)
class Documents:
    """For each text, its row among the dataset's counts. That is the key of a `TermBlock`."""

    vocabulary: Vocabulary
    failed: float

    def __call__(self, symbols: Symbols, texts: Floats) -> Floats:
        rows, is_known = np.full(len(texts), np.nan), ~np.isnan(texts)
        found = _Counts.of(symbols, self.vocabulary).rows_of(symbols, texts[is_known].astype(np.intp))
        rows[is_known] = np.where(found == _ENDLESS, self.failed, found)
        return rows


@dataclass(frozen=True)
class TermBlock:
    """A block with a column for each term of a vocabulary. `weighting` is a `localTermWeights`."""

    vocabulary: Vocabulary
    weighting: str
    missing_is_zero = False

    def matrix(self, symbols: Symbols, keys: Floats, indices: Floats) -> csr_array:
        from scipy.sparse import csr_array

        kept = _Counts.of(symbols, self.vocabulary)
        rows = np.nan_to_num(keys).astype(np.intp)
        starts, lengths = kept.row_starts[rows], kept.row_starts[rows + 1] - kept.row_starts[rows]
        row_starts = np.concatenate([[0], np.cumsum(lengths)])
        cells = spans(starts, lengths)
        weights = _weighted(kept.counts[cells], self.weighting)
        found = csr_array((weights, kept.columns[cells], row_starts), (len(rows), self.vocabulary.size))
        return found[:, indices.astype(np.intp)]


@dataclass(frozen=True)
class TermColumn:
    """One column of a block of terms, times a factor."""

    terms: TermBlock
    column: int
    factor: float

    def __call__(self, symbols: Symbols, keys: Floats) -> Floats:
        from pmmlfi.scoring.text.kernels import read_column

        kept, counts = _Counts.of(symbols, self.terms.vocabulary), np.zeros(len(keys))
        matrix = kept.row_starts, kept.columns, kept.counts, kept.hashes.reshape(-1, _HASH_BYTES)
        read_column(*matrix, np.ascontiguousarray(keys), self.column, counts)
        weights = _weighted(counts, self.terms.weighting)
        weights *= self.factor
        return weights


def weight_of_any_term(
    symbols: Symbols, texts: Floats, terms: Floats, *, matching: Matching, weighting: str, failed: float
) -> Floats:
    """For a term that is no constant, and may differ from row to row."""
    vocabulary, is_known = Vocabulary(matching), ~np.isnan(terms)
    distinct, term_at = np.unique(terms[is_known], return_inverse=True)
    columns = np.array([vocabulary.add(symbols.texts[int(each)]) for each in distinct], dtype=float)
    weights = np.full(len(texts), np.nan)
    keys = Documents(vocabulary, failed)(symbols, texts[is_known])
    matrix = TermBlock(vocabulary, weighting).matrix(symbols, keys, columns)
    del symbols.memo[vocabulary, vocabulary.size]
    if len(keys):
        weights[is_known] = np.where(np.isnan(keys), keys, matrix[np.arange(len(keys)), term_at])
    return weights


def _weighted(counts: Floats, weighting: str) -> Floats:
    if weighting == "binary":
        return np.sign(counts)
    return np.log10(1 + counts) if weighting == "logarithmic" else counts
