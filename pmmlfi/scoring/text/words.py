"""From a document to its words: TextIndexNormalization, then tokenising."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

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


@dataclass(frozen=True)
class Tokeniser:
    """Cuts a text into tokens. `word` is slower than cutting, and is meant for each distinct token."""

    normalisations: tuple[Normalisation, ...]
    # What parts the words, or with `matches_words` what they are. None parts them at white space.
    pattern: Pattern | None
    matches_words: bool
    is_case_sensitive: bool

    def normalised(self, document: str) -> str | None:
        """None if a normalisation does not end."""
        for normalisation in self.normalisations:
            if (rewritten := normalisation.apply(document)) is None:
                return None
            document = rewritten
        return document

    def tokens(self, text: str) -> Sequence[str | bytes]:
        pattern = self.pattern
        if pattern is None:  # `str.split` would also cut at no-break spaces
            return text.encode(errors="surrogatepass").split()
        if not self.matches_words:
            return pattern.split(text)[:: pattern.groups + 1]
        return [each[0] for each in pattern.finditer(text)] if pattern.groups else pattern.findall(text)

    def word(self, token: str | bytes) -> str:
        """The form in which a token is compared. Empty for one that is no word."""
        word = token.decode(errors="surrogatepass") if isinstance(token, bytes) else token
        if not self.matches_words and not word.isalnum():
            word = word.strip("".join(filter(_is_punctuation, word)))
        return word if self.is_case_sensitive else word.lower().replace("ς", "σ")  # noqa: RUF001

    def words(self, text: str) -> list[str]:
        return [word for word in map(self.word, self.tokens(text)) if word]


@cache
def _is_punctuation(character: str) -> bool:
    return unicodedata.category(character).startswith("P")
