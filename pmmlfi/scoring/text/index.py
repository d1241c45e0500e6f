"""Compiling a TextIndex."""

import re
from functools import partial
from typing import NamedTuple

import numpy as np

from pmmlfi.document.xml import Element
from pmmlfi.scoring.blocks import Entry
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.markup import ModelMarkup, attribute
from pmmlfi.scoring.text.patterns import Pattern, compile_pattern, template_of
from pmmlfi.scoring.text.terms import Documents, Terms, weight_of_any_term
from pmmlfi.scoring.text.vocabulary import Matching, Vocabulary
from pmmlfi.scoring.text.words import Normalisation, Rewrite, Tokeniser

# Each `localTermWeights`, and the type of its values.
_WEIGHTINGS = {
    "termFrequency": "integer",
    "binary": "integer",
    "logarithmic": "double",
    "augmentedNormalizedTermFrequency": "double",
}


class _Index(NamedTuple):
    """What a TextIndex says, apart from its text and its term."""

    terms: Terms
    failed: float


def term_weight(markup: ModelMarkup, element: Element, text: Column, term: Column) -> Column:
    """A term's weight in a text. All the constant terms that are sought in one way share one block."""
    build = markup.build
    terms, failed = build.once(element, lambda: _read_index(markup, element))
    text, data_type = build.cast(text, "string"), _WEIGHTINGS[terms.weighting]
    build.texts.add(text.slot)
    if term.constant is None or np.isnan(term.constant):
        matching = terms.vocabulary.matching
        weigh = partial(weight_of_any_term, matching=matching, weighting=terms.weighting, failed=failed)
        term = build.cast(term, "string")
        return build.apply(weigh, text, term, type=data_type, fails=True, reads_strings=True)

    def count_documents() -> Column:
        return build.apply(Documents(terms.vocabulary, failed), text, fails=True, reads_strings=True)

    documents = build.once((terms.vocabulary, text.slot), count_documents)
    index = terms.vocabulary.add(build.symbols.spell(term.constant, term.type))
    entry = Entry(terms, documents.slot, index)
    return build.apply(terms.column, documents, type=data_type, reads_strings=True, entry=entry, index=index)


def _read_index(markup: ModelMarkup, element: Element) -> _Index:
    if not markup.flag(element, "tokenize", True):
        raise markup.unsupported(element, ' with tokenize="false"')
    weighting = markup.choice(element, "localTermWeights", _WEIGHTINGS, "termFrequency")
    most_edits = markup.number(element, "maxLevenshteinDistance", 0)
    if not (most_edits >= 0 and most_edits % 1 == 0):
        raise markup.invalid(element, "has a maxLevenshteinDistance that is not a whole number of 0 or more")
    matching = Matching(
        _tokeniser(markup, element),
        int(most_edits),
        best_hits_only=markup.choice(element, "countHits", ("allHits", "bestHits"), "allHits") == "bestHits",
        is_augmented=weighting == "augmentedNormalizedTermFrequency",
    )

    def first_of_its_kind() -> tuple[Vocabulary, float]:
        cause = f"a recursive TextIndexNormalization at {markup.place(element)} never ends"
        return Vocabulary(matching), markup.build.fault(cause)

    vocabulary, failed = markup.build.once(matching, first_of_its_kind)
    return _Index(Terms(vocabulary, weighting), failed)


def _tokeniser(markup: ModelMarkup, element: Element) -> Tokeniser:
    is_case_sensitive = markup.flag(element, "isCaseSensitive")
    normalisations = tuple(
        _normalisation(markup, each, markup.flag(each, "isCaseSensitive", is_case_sensitive))
        for each in element.iterchildren("TextIndexNormalization")
    )
    words, separators = attribute(element, "wordRE"), element.get("wordSeparatorCharacterRE", r"\s+")
    pattern = None
    if words is not None or separators not in (r"\s", r"\s+"):
        pattern = read_pattern(markup, element, separators if words is None else words)
    return Tokeniser(normalisations, pattern, words is not None, is_case_sensitive)


def _normalisation(markup: ModelMarkup, element: Element, is_case_sensitive: bool) -> Normalisation:
    sought, replacement, is_regex = (
        element.get(name, default).rpartition(":")[2]
        for name, default in (("inField", "string"), ("outField", "stem"), ("regexField", "regex"))
    )
    rewrites = []
    for row in markup.table(element):
        if sought not in row or replacement not in row:
            raise markup.invalid(element, f"has a row that lacks {sought!r} or {replacement!r}")
        # As in JPMML, a plain string is replaced wherever it stands, within a word too.
        text = row[sought] if row.get(is_regex, "").strip().lower() == "true" else re.escape(row[sought])
        pattern = read_pattern(markup, element, text, ignore_case=not is_case_sensitive)
        try:
            rewrites.append(Rewrite(pattern, template_of(row[replacement], pattern)))
        except ValueError:
            raise markup.invalid(
                element, f"has {row[replacement]!r}, which names no group of {text!r}"
            ) from None
    return Normalisation(tuple(rewrites), markup.flag(element, "recursive"))


def read_pattern(
    markup: ModelMarkup, element: Element, pattern: str, *, ignore_case: bool = False
) -> Pattern:
    try:
        return compile_pattern(pattern, ignore_case)
    except ValueError:
        raise markup.unsupported(element, f" with the regular expression {pattern[:200]!r}") from None
