"""Keras's look-up, embedding and text layers, read as encoders of one column."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from pmmlfi.arrays import Floats, Ints
from pmmlfi.networks.features import Categories, KerasTokeniser, Level, TextTerms

NO_CODE = -1


@dataclass(frozen=True)
class Codes:
    """A tensor of integers that number the levels of some columns."""

    columns: Ints
    levels: list[Level]
    codes: Ints  # of each level, and last of any other value
    takes_others: bool

    @staticmethod
    def of_integers(columns: Ints, count: int) -> "Codes":
        """Columns that hold the codes themselves."""
        return Codes(columns, list(range(count)), np.append(np.arange(count), NO_CODE), takes_others=False)

    @staticmethod
    def of_lookup(layer: Any, columns: Ints) -> "Codes":
        """What a StringLookup or IntegerLookup with at most one out-of-vocabulary index gives."""
        levels = np.asarray(layer.get_vocabulary(include_special_tokens=False), dtype=object).tolist()
        levels = [level.item() if isinstance(level, np.generic) else level for level in levels]
        first = layer.vocabulary_size() - len(levels)
        codes = list(range(first, first + len(levels)))
        if layer.mask_token is not None:
            levels.append(layer.mask_token)
            codes.append(0 if layer.output_mode == "int" else NO_CODE)
        codes.append(first - 1 if layer.num_oov_indices else NO_CODE)
        return Codes(columns, levels, np.array(codes), takes_others=bool(layer.num_oov_indices))

    def used(self) -> Ints:
        """The codes that some value has. A one-hot layer can be padded with others."""
        return np.unique(self.codes[self.codes != NO_CODE])

    def one_hot(self) -> list[Categories]:
        """For each column, an indicator of each code that is used."""
        rows = np.flatnonzero(self.codes != NO_CODE)
        cells = rows, np.searchsorted(self.used(), self.codes[rows])
        return self._encoders(sparse.csr_array((np.ones(len(rows)), cells), (len(self.codes), len(rows))))

    def embedded(self, embeddings: Floats) -> list[Categories]:
        return self._encoders(np.where(self.codes[:, None] == NO_CODE, 0, embeddings[self.codes]))

    def _encoders(self, table: Any) -> list[Categories]:
        return [Categories(int(column), self.levels, table, self.takes_others) for column in self.columns]


def lookup_obstacle(layer: Any) -> str | None:
    """Why a StringLookup or IntegerLookup cannot be read, if it cannot."""
    if layer.invert:
        return "turns numbers back into values"
    if layer.num_oov_indices > 1:
        return "hashes unknown values into several indices"
    if layer.output_mode == "tf_idf":
        return "has the output mode 'tf_idf'"
    return None


def text_obstacle(layer: Any) -> str | None:
    """Why a TextVectorization cannot be read, if it cannot."""
    settings = layer.get_config()
    if settings["output_mode"] not in ("count", "multi_hot", "tf_idf"):
        return f"has the output mode {settings['output_mode']!r}, not 'count', 'multi_hot' or 'tf_idf'"
    if callable(settings["standardize"]):
        return "standardises text with Python code"
    if settings["split"] != "whitespace":
        return "does not split text at white space"
    if settings["ngrams"] and np.size(settings["ngrams"]) != len(np.unique(settings["ngrams"])):
        return "lists an n-gram size twice"
    return None


def read_vocabulary(layer: Any, column: int) -> tuple[TextTerms, Ints]:
    """A TextVectorization, and where in its output each of the vocabulary's numbers is."""
    settings = layer.get_config()
    standardize, ngrams = settings["standardize"] or "", settings["ngrams"] or 1
    sizes = range(1, ngrams + 1) if isinstance(ngrams, int) else ngrams
    tokeniser = KerasTokeniser("lower" in standardize, "strip_punctuation" in standardize, tuple(sizes))
    # The out-of-vocabulary token comes first.
    known = enumerate(map(str, layer.get_vocabulary(include_special_tokens=False)), start=1)
    position_of = {term: position for position, term in known if tokeniser.can_give(term)}
    positions = np.array([*position_of.values(), 0])
    weights = np.ones(len(positions))
    if settings["output_mode"] == "tf_idf":
        # Keras has no public view of the weights that `adapt` finds.
        weights = np.asarray(layer._lookup_layer.idf_weights_const, dtype=np.float64)[positions]
    return TextTerms(column, list(position_of), tokeniser, settings["output_mode"], weights), positions
