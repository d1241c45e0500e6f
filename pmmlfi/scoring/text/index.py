"""Compiling a TextIndex."""

import re
from functools import partial
from typing import NamedTuple

import numpy as np

from pmmlfi.document.xml import Element
from pmmlfi.scoring.blocks import Entry
from pmmlfi.scoring.builder import Column
from pmmlfi.scoring.markup import ModelMarkup, attribute, column_name
from pmmlfi.scoring.text.patterns import (
    Pattern,
    compile_pattern,
    parts_at_all_spaces,
    stays_within_pieces,
    template_of,
)
from pmmlfi.scoring.text.terms import Documents, TermBlock, TermColumn, weight_of_any_term
from pmmlfi.scoring.text.vocabulary import Matching, Vocabulary
from pmmlfi.scoring.text.words import Normalisation, Rewrite, Tokeniser

# Each `localTermWeights`, and the type of its values.
_WEIGHTINGS = {
    "termFrequency": "integer",
    "binary": "integer",
    "logarithmic": "double",
    "augmentedNormalizedTermFrequency": "double",
}
# How sklearn2pmml removes stop words where white space parts the words.
_STOP_WORDS = re.compile(r"\(\^\|\\s\+\)(\\p\{Punct\}\*\([^()]*\)\\p\{Punct\}\*)\(\\s\+\|\$\)")


class _Row(NamedTuple):
    """A row of a TextIndexNormalization, as the file spells it."""

    pattern: str
    replacement: str


class _Index(NamedTuple):
    """What a TextIndex says, apart from its text and its term."""

    terms: TermBlock
    failed: float


def term_weight(markup: ModelMarkup, element: Element, text: Column, term: Column) -> Column:
    """A term's weight in a text."""
    if term.constant is not None and not np.isnan(term.constant):
        return constant_term(markup, element, text, markup.build.symbols.spell(term.constant, term.type))
    build = markup.build
    terms, failed = build.once(element, lambda: _read_index(markup, element))
    text, term = build.cast(text, "string"), build.cast(term, "string")
    build.texts.add(text.slot)
    matching = terms.vocabulary.matching
    weigh = partial(weight_of_any_term, matching=matching, weighting=terms.weighting, failed=failed)
    return build.apply(weigh, text, term, type=_WEIGHTINGS[terms.weighting], fails=True, reads_strings=True)


def constant_term(
    markup: ModelMarkup, element: Element, text: Column, term: str, factor: float | None = None
) -> Column:
    """A term's weight in a text, times a factor. All terms that are sought in one way share one block."""
    build = markup.build
    terms, failed = build.once(element, lambda: _read_index(markup, element))

    def count_documents() -> Column:
        strings, tokeniser = build.cast(text, "string"), terms.vocabulary.matching.tokeniser
        build.texts.add(strings.slot)
        fails = any(each.is_recursive for each in (*tokeniser.on_documents, *tokeniser.on_pieces))
        return build.apply(Documents(terms.vocabulary, failed), strings, fails=fails, reads_strings=True)

    documents = build.once((terms.vocabulary, text.slot), count_documents)
    entry = Entry(terms, documents.slot, terms.vocabulary.add(term), 1.0 if factor is None else factor)
    if not entry.position and any(map(str.isalpha, term)):
        build.once(("wordless", terms.vocabulary), lambda: _note_wordless(markup, element, term))
    data_type = _WEIGHTINGS[terms.weighting] if factor is None else "double"
    column = TermColumn(terms, int(entry.position), entry.scale)
    return build.apply(column, documents, type=data_type, reads_strings=True, entry=entry)


def _note_wordless(markup: ModelMarkup, element: Element, term: str) -> None:
    markup.build.notes.append(
        f"{markup.place(element)}: the TextIndex finds no word in some of its own terms, such as {term!r}, "
        r"so they never count. In a pattern, \w holds only ASCII letters, unless (?U) stands before it."
    )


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
    return _Index(TermBlock(vocabulary, weighting), failed)


def _tokeniser(markup: ModelMarkup, element: Element) -> Tokeniser:
    is_case_sensitive = markup.flag(element, "isCaseSensitive")
    words, separator = attribute(element, "wordRE"), element.get("wordSeparatorCharacterRE", r"\s+")
    pattern = read_pattern(markup, element, separator if words is None else words)
    cuts_at_spaces = parts_at_all_spaces(separator) if words is None else stays_within_pieces(words)
    on_documents: list[Normalisation] = []
    on_pieces: list[Normalisation] = []
    for each in reversed(element.findall("TextIndexNormalization")):
        rows, is_recursive = _rows(markup, each), markup.flag(each, "recursive")
        narrowed = [_as_whole_pieces(rows[0])] if is_recursive and len(rows) == 1 else rows
        stage = on_documents
        if cuts_at_spaces and not on_documents and all(map(_fits_pieces, narrowed)):
            stage, rows = on_pieces, narrowed
        ignore_case = not markup.flag(each, "isCaseSensitive", is_case_sensitive)
        rewrites = tuple(_rewrite(markup, each, row, ignore_case) for row in rows)
        stage.insert(0, Normalisation(rewrites, is_recursive))
    return Tokeniser(
        tuple(on_documents), tuple(on_pieces), pattern, words is not None, cuts_at_spaces, is_case_sensitive
    )


def _rows(markup: ModelMarkup, normalisation: Element) -> list[_Row]:
    sought = column_name(normalisation.get("inField", "string"))
    replacement = column_name(normalisation.get("outField", "stem"))
    is_regex = column_name(normalisation.get("regexField", "regex"))
    rows = []
    for row in markup.table(normalisation):
        if sought not in row or replacement not in row:
            raise markup.invalid(normalisation, f"has a row that lacks {sought!r} or {replacement!r}")
        # As in JPMML, a plain string is replaced wherever it stands, within a word too.
        is_plain = row.get(is_regex, "").strip().lower() != "true"
        rows.append(_Row(re.escape(row[sought]) if is_plain else row[sought], row[replacement]))
    return rows


def _as_whole_pieces(row: _Row) -> _Row:
    """A recursive row of stop words, in a form that removes the same words but takes no white space along."""
    stop_words = _STOP_WORDS.fullmatch(row.pattern)
    return _Row(rf"(?<!\S){stop_words[1]}(?!\S)", " ") if stop_words and row.replacement == " " else row


def _fits_pieces(row: _Row) -> bool:
    """Whether the row can be applied to pieces of text alone. They are kept apart by line breaks."""
    return "\n" not in row.replacement and stays_within_pieces(row.pattern)


def _rewrite(markup: ModelMarkup, element: Element, row: _Row, ignore_case: bool) -> Rewrite:
    pattern = read_pattern(markup, element, row.pattern, ignore_case=ignore_case)
    try:
        return Rewrite(pattern, template_of(row.replacement, pattern))
    except ValueError:
        cause = f"has {row.replacement!r}, which names no group of its pattern"
        raise markup.invalid(element, cause) from None


def read_pattern(
    markup: ModelMarkup, element: Element, pattern: str, *, ignore_case: bool = False
) -> Pattern:
    try:
        return compile_pattern(pattern, ignore_case)
    except ValueError:
        raise markup.unsupported(element, f" with the regular expression {pattern[:200]!r}") from None
