"""From a document to its words: TextIndexNormalization, then tokenising.

Most patterns never look across white space. Documents are then cut at white space first, which is fast, and
the patterns run on each distinct piece once, instead of on all the text.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from pmmlfi.scoring.text.patterns import Pattern

# A recursive table that still changes a text after so many rounds, or lengthens it so, never ends.
_MOST_ROUNDS, _MOST_GROWTH = 1000, 100


class Rewrite(NamedTuple):
    """A row of a TextIndexNormalization."""

    pattern: Pattern
    template: str


class Normalisation(NamedTuple):
    rewrites: tuple[Rewrite, ...]
    is_recursive: bool

    def apply(self, text: str) -> str | None:
        """None if the rewriting does not end."""
        longest = _MOST_GROWTH * (len(text) + 100)
        for _ in range(_MOST_ROUNDS):
            before = text
            for pattern, template in self.rewrites:
                text = pattern.sub(template, text)
            if not self.is_recursive or text == before:
                return text
            if len(text) > longest:
                break
        return None


class Tokeniser(NamedTuple):
    """Cuts documents into pieces, and each distinct piece into words."""

    on_documents: tuple[Normalisation, ...]
    on_pieces: tuple[Normalisation, ...]  # these come after the others
    pattern: Pattern  # what parts the words, or with `matches_words` what they are
    matches_words: bool
    cuts_at_spaces: bool  # if not, the pattern cuts the documents, and each piece is one token
    is_case_sensitive: bool

    def normalised(self, document: str) -> str | None:
        """None if a normalisation does not end."""
        return _normalised(self.on_documents, document)

    def pieces(self, documents: Sequence[str]) -> Any:
        """An Arrow array of a list for each document."""
        import pyarrow as pa
        import pyarrow.compute as pc

        texts = pa.array([each.encode(errors="replace") for each in documents], pa.large_string())
        if self.cuts_at_spaces:
            return pc.ascii_split_whitespace(texts)
        return pa.array([self._tokens(each) for each in texts.to_pylist()], pa.list_(pa.large_string()))

    def words_of(self, pieces: Sequence[str]) -> Iterator[list[str] | None]:
        """Each piece's words; None where a normalisation does not end."""
        if not self.cuts_at_spaces:
            return (self._words([piece]) for piece in pieces)
        joined = _normalised(self.on_pieces, "\n".join(pieces))
        if joined is None:  # find the pieces that are to blame
            texts = [_normalised(self.on_pieces, each) for each in pieces]
        else:
            texts = [*joined.split("\n")]
        return (None if text is None else self._words(self._tokens(text)) for text in texts[: len(pieces)])

    def words(self, text: str) -> list[str]:
        """The words of a term, or of a text that is already normalised."""
        return self._words(self._tokens(text))

    def _tokens(self, text: str) -> list[str]:
        pattern = self.pattern
        if not self.matches_words:
            return pattern.split(text)[:: pattern.groups + 1]
        return [each[0] for each in pattern.finditer(text)] if pattern.groups else pattern.findall(text)

    def _words(self, tokens: list[str]) -> list[str]:
        """Tokens in the form in which they are compared."""
        words = []
        for word in tokens:
            if not (self.matches_words or word.isalnum()):
                word = word.strip("".join(filter(_is_punctuation, word)))
            if word:
                words.append(word if self.is_case_sensitive else word.lower().replace("ς", "σ"))  # noqa: RUF001
        return words


def _normalised(normalisations: Sequence[Normalisation], text: str) -> str | None:
    for normalisation in normalisations:
        if (rewritten := normalisation.apply(text)) is None:
            return None
        text = rewritten
    return text


@cache
def _is_punctuation(character: str) -> bool:
    return unicodedata.category(character).startswith("P")
