"""Whether an input's name may stand for a field that a policy names.

`Gender_Male`, `genderM` and `Gendre` may stand for `Gender`. `Mortgage` and `Wage` do not stand for `Age`.
"""

import re

_WORD = re.compile(r"[^\W\d_]+|\d+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
# A shorter word is too often a part of another, or one letter away from it.
_DISTINCTIVE = 5
# In a name this long, two slips still leave little doubt.
_LONG = 9
_MOST_WORDS = 8


def shares_a_stem(name: str, wanted: str) -> bool:
    """Whether one name is the other with more words, as a dummy column or a category's name is."""
    words, wanted_words = _words(name), _words(wanted)
    whole, stem = "".join(words), "".join(wanted_words)
    if stem in _runs(words) or (len(whole) > 2 and whole in _runs(wanted_words)):
        return True
    return bool(stem) and any(_is_glued(word, stem) for word in words)


def is_near_miss(name: str, wanted: str) -> bool:
    """Whether `wanted` may be a mistyping of the name, or of some words in it."""
    words, stem = _words(name), "".join(_words(wanted))
    parts = {run for run in _runs(words) if len(run) >= _DISTINCTIVE} | {"".join(words)}
    return any(_is_typo(part, stem) for part in parts)


def _words(name: str) -> list[str]:
    return _WORD.findall(_CAMEL_HUMP.sub(" ", name).casefold())


def _runs(words: list[str]) -> set[str]:
    """Every run of neighbouring words, joined."""
    sizes = range(1, _MOST_WORDS + 1)
    return {"".join(words[start : start + size]) for start in range(len(words)) for size in sizes}


def _is_glued(word: str, stem: str) -> bool:
    """R names a dummy `sexmale`, with nothing between the field and its level."""
    has_another_word = len(word) - len(stem) >= 4
    if len(stem) < _DISTINCTIVE:
        return len(stem) > 2 and word.startswith(stem) and has_another_word
    return word.startswith(stem) or (word.endswith(stem) and has_another_word)


def _is_typo(first: str, second: str) -> bool:
    shorter = min(len(first), len(second))
    start = _common_start(first, second)
    end = _common_start(first[start:][::-1], second[start:][::-1])
    # What is left of each, between their common start and their common end.
    one, other = first[start : len(first) - end], second[start : len(second) - end]
    if (one + other).isdigit() or max(len(first), len(second)) < 3:  # `income2019` is not `income2020`
        return False
    if len(one) == 2 and one == other[::-1]:
        return True
    if shorter >= _LONG:
        from difflib import SequenceMatcher

        return SequenceMatcher(None, first, second).ratio() >= 0.82
    # Another first letter makes another word: `Gender` and `Lender`.
    is_added, is_replaced = len(one + other) == 1, len(one) == len(other) == 1
    return start > 0 and (is_added or (is_replaced and shorter >= _DISTINCTIVE))


def _common_start(first: str, second: str) -> int:
    pairs = list(zip(first, second, strict=False))
    return next((at for at, (one, other) in enumerate(pairs) if one != other), len(pairs))
