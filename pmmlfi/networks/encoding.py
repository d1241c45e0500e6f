"""A table of any column types as the matrix that the paper's network is trained on."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from pmmlfi.arrays import Floats, Ints
from pmmlfi.errors import DataError, note
from pmmlfi.networks.columns import is_number
from pmmlfi.networks.features import (
    Categories,
    Encoder,
    FeatureSpace,
    InputField,
    KerasTokeniser,
    Level,
    TextTerms,
)
from pmmlfi.networks.matrices import Matrix, dense, rescaled
from pmmlfi.networks.targets import is_identifier

MOST_LEVELS = 50
MOST_TERMS = 20_000
# A term in fewer texts than this only helps a network to remember those rows.
FEWEST_TEXTS = 5
WORDS_AND_PAIRS = KerasTokeniser(sizes=(1, 2))
IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|key|index|row|no|nr|number)$|^id[\W_])|[a-z](Id|ID)$")
_TEXTS_TO_JUDGE_BY = 1000
EPOCH = pd.Timestamp(1970, 1, 1)

# From [rows, terms], the positions of the terms to keep.
TermChoice: TypeAlias = Callable[[Matrix], Ints]


@dataclass(frozen=True)
class TableEncoding:
    """The network's inputs are some features of a space, each times its scale plus its shift."""

    fields: list[InputField]
    medians: list[float]  # for each field that is a number
    space: FeatureSpace
    features: Ints
    scale: Floats
    shift: Floats

    @property
    def names(self) -> list[str]:
        """Of the inputs: `age`, `colour=red` or `tf(review, good phone)`."""
        names = self.space.names([field.name for field in self.fields])
        return [names[at] for at in self.features]

    @property
    def sources(self) -> list[str]:
        """The table's column behind each input."""
        return [self.fields[at].name for at in self.space.sources()[self.features]]

    def apply(self, frame: pd.DataFrame) -> Matrix:
        """The inputs for some rows. They are sparse if there is text."""
        frame = frame.rename(columns=str)
        is_text = np.array([field.data_type == "string" for field in self.fields])
        cells = np.empty((len(frame), len(self.fields)), dtype=object if is_text.any() else np.float64)
        for at, field in enumerate(self.fields):
            column, median = frame[field.name], self.medians[at]
            cells[:, at] = _texts(column) if is_text[at] else _numbers(column, field.data_type, median)
        values = self.space.encode(cells, is_text)[:, self.features]
        has_text = any(isinstance(each, TextTerms) for each in self.space.encoders)
        return rescaled(values if has_text else dense(values), self.scale, self.shift)


def find_encoding(frame: pd.DataFrame, choose_terms: TermChoice | None = None) -> TableEncoding:
    """Numbers and dates are median-filled and z-scored, categories are one-hot, and free text is n-grams."""
    fields, medians, encoders = [], [], []
    for position, (label, column) in enumerate(frame.infer_objects().items()):
        field, median = _field(str(label), column)
        fields.append(field)
        medians.append(median)
        if is_free_text(column):
            encoders.append(_vocabulary(column, position, choose_terms))
        elif field.data_type == "string":
            encoders.append(_categories(column, position))
    space = FeatureSpace(len(fields), encoders)
    numbers = [at for at, field in enumerate(fields) if field.data_type != "string"]
    # Levels and terms stay 0 or 1: a z-score would make the rarest the loudest.
    scale, shift = np.ones(space.width), np.zeros(space.width)
    for at in numbers:
        values = _numbers(frame.iloc[:, at], fields[at].data_type, medians[at])
        scale[at] = 1 / values.std() if np.ptp(values) else 1
        shift[at] = -values.mean() * scale[at]
    features = np.array([*numbers, *range(space.columns, space.width)], dtype=np.intp)
    features = features[np.argsort(space.sources()[features], kind="stable")]
    return TableEncoding(fields, medians, space, features, scale[features], shift[features])


def names_rows(name: str, column: "pd.Series[Any]") -> bool:
    """Whether a column is an identifier. Whole numbers must also be called one, or count the rows."""
    if column.dtype.kind == "M" or not is_identifier(column):
        return False
    if not is_number(column.dtype):
        return True
    values = column.dropna().to_numpy(np.float64)
    if not np.array_equal(values, np.round(values)):
        return False
    counts_rows = len(np.unique(values)) == len(values) and np.ptp(values) < 1.25 * len(values)
    return bool(counts_rows or IDENTIFIER_NAME.search(name))


def is_free_text(column: "pd.Series[Any]") -> bool:
    """Many different values of several words, which recur as those of `case 17` do not."""
    is_text = column.infer_objects().dtype.kind == "O"
    if not (is_text and (is_identifier(column) or column.nunique() > MOST_LEVELS)):
        return False
    texts = [WORDS_AND_PAIRS.words(text) for text in _texts(column.dropna()).unique()[:_TEXTS_TO_JUDGE_BY]]
    counts = np.array(list(Counter(word for words in texts for word in set(words)).values()))
    recurring = counts[(counts > 1) & (counts < len(texts))]
    return bool(recurring.sum() >= len(texts) * (1 if is_identifier(column) else 3))


def _field(name: str, column: "pd.Series[Any]") -> tuple[InputField, float]:
    """A column as a field, with the number that stands in where it is missing."""
    if column.dtype.kind == "M":
        moments = column.dropna().dt.tz_localize(None)
        data_type = "date" if (moments == moments.dt.normalize()).all() else "dateTime"
    elif is_number(column.dtype):
        data_type = "boolean" if column.dtype.kind == "b" else "double"
    else:
        return InputField(name, "string"), np.nan
    values = _numbers(column, data_type)
    if np.isinf(values).any():
        raise DataError(f"The column {name!r} has infinite values.")
    median = 0.0 if np.isnan(values).all() else float(np.nanmedian(values))
    if data_type == "double":
        return InputField(name, data_type, repr(median)), median
    whole = round(median)
    if data_type == "boolean":
        return InputField(name, data_type, "true" if whole else "false"), whole
    if data_type == "date":
        return InputField(name, data_type, (EPOCH + pd.Timedelta(days=whole)).date().isoformat()), whole
    return InputField(name, data_type, (EPOCH + pd.Timedelta(seconds=whole)).isoformat()), whole


def _numbers(column: "pd.Series[Any]", data_type: str, missing: float = np.nan) -> Floats:
    """Dates are days from 1970, and other times whole seconds, as PMML counts them."""
    column = column.infer_objects()
    if column.dtype.kind == "M":
        unit = pd.Timedelta(days=1) if data_type == "date" else pd.Timedelta(seconds=1)
        column = (column.dt.tz_localize(None) - EPOCH) // unit
    values = column.to_numpy(np.float64, na_value=np.nan)
    return np.where(np.isnan(values), missing, values)


def _texts(column: "pd.Series[Any]") -> "pd.Series[str]":
    return column.astype(object).astype("string").fillna("")


def _categories(column: "pd.Series[Any]", position: int) -> Encoder:
    """One-hot, with the rarest values pooled so that there are at most MOST_LEVELS."""
    counts = _texts(column).value_counts()
    is_pooled = len(counts) > MOST_LEVELS
    if is_pooled:
        note(
            f"{column.name!r} has {len(counts)} values. All but the {MOST_LEVELS - 1} commonest were pooled."
        )
    levels: list[Level] = sorted(counts.index[: MOST_LEVELS - is_pooled])
    table = sparse.eye_array(len(levels) + 1, len(levels) + is_pooled, format="csr")
    return Categories(position, levels, table, takes_others=True)


def _vocabulary(column: "pd.Series[Any]", position: int, choose_terms: TermChoice | None) -> Encoder:
    """The commonest words and pairs of words."""
    counts = Counter(term for text in _texts(column) for term in dict.fromkeys(WORDS_AND_PAIRS.ngrams(text)))
    usable = (term for term, count in counts.most_common() if FEWEST_TEXTS <= count < len(column))
    terms = [term for term in usable if term.isprintable()][:MOST_TERMS]
    vocabulary = TextTerms(position, terms, WORDS_AND_PAIRS, "multi_hot", np.ones(len(terms) + 1))
    if choose_terms is None or not terms:
        return vocabulary
    chosen = choose_terms(vocabulary.encode(_texts(column).tolist())[:, :-1])
    return replace(vocabulary, terms=[terms[at] for at in chosen], weights=np.ones(len(chosen) + 1))
