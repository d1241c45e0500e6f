r"""Regular expressions as PMML's evaluators read them, which is as Java does.

There `\w`, `\d`, `\s` and such classes as `\p{Punct}` hold ASCII only, while `\b` knows all letters.
"""

import re
import string
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import TypeAlias, cast

Pattern: TypeAlias = re.Pattern[str]

_WHITE_SPACE = " \t\n\x0b\f\r"
_LINE_ENDS = r"\n\r\x85\u2028\u2029"
_AT_END = rf"(?=(?:\r\n|[{_LINE_ENDS}])?\Z)"
_CLASSES = {
    **{"w": "a-zA-Z0-9_", "d": "0-9", "s": r" \t\n\x0b\f\r", "v": rf"\x0b\f{_LINE_ENDS}"},
    "h": r" \t\xa0\u1680\u180e\u2000-\u200a\u202f\u205f\u3000",
    **{"Lower": "a-z", "Upper": "A-Z", "Alpha": "a-zA-Z", "Digit": "0-9", "Alnum": "a-zA-Z0-9"},
    **{"ASCII": r"\x00-\x7f", "Cntrl": r"\x00-\x1f\x7f", "Graph": "!-~", "Print": " -~"},
    **{"Blank": r" \t", "Space": r" \t\n\x0b\f\r", "XDigit": "0-9a-fA-F"},
    "Punct": "".join(f"\\{each}" for each in string.punctuation),
}
_TOKEN = re.compile(
    r"""\\Q(?P<quoted>.*?)(?:\\E|\Z)
    | \\[pP]\{(?P<named_class>[^}]*)\} | \\(?P<short_class>[wWdDsShHvV])
    | \\k<(?P<reference>\w+)> | \\x\{(?P<code>[0-9a-fA-F]+)\}
    | \(\?(?P<flags>[a-zA-Z-]+)[:)]
    | \((?:\?:)?(?P<words>[\w' ]+(?:\|[\w' ]+){7,})\)
    | \(\?<(?=[a-zA-Z]) | \[\^?\]? | && | \\. | .""",
    re.VERBOSE | re.DOTALL,
)
_ANCHORS = ("^", "$", r"\A", r"\z", r"\Z", r"\G")
_IN_REPLACEMENT = re.compile(r"\\(.)|\$(\$)|\$(\d+)|\$\{(\w+)\}|(.)", re.DOTALL)


@lru_cache(maxsize=256)
def compile_pattern(pattern: str, ignore_case: bool = False) -> Pattern:
    """Raises ValueError for a pattern that is wrong, or whose meaning is in doubt."""
    if re.search(r"\[:\^?[a-z]+:\]", pattern):  # a POSIX class to PMML's text, and plain letters to Java
        raise ValueError(pattern)
    translated, has_nested_classes = _translated(pattern)
    if not has_nested_classes:
        try:
            return re.compile(translated, re.IGNORECASE if ignore_case else 0)
        except re.error:
            pass
    import regex  # It knows more syntax than `re`, and is slower.

    try:
        options = regex.VERSION1 | (regex.IGNORECASE if ignore_case else 0)
        return cast(Pattern, regex.compile(f"(?-f){translated}", options))
    except regex.error as error:
        raise ValueError(pattern) from error


def template_of(replacement: str, pattern: Pattern) -> str:
    """A replacement as `Pattern.sub` takes it. A group is `$1`, and a dollar sign `$$`."""

    def translate(part: re.Match[str]) -> str:
        escaped, dollar, digits, name, plain = part.groups()
        if digits:  # as many digits as name a group
            length = max(n for n in range(1, len(digits) + 1) if n == 1 or int(digits[:n]) <= pattern.groups)
            if int(digits[:length]) > pattern.groups:
                raise ValueError(replacement)
            return rf"\g<{digits[:length]}>{digits[length:]}"
        if name and name not in pattern.groupindex:
            raise ValueError(replacement)
        return rf"\g<{name}>" if name else str(escaped or dollar or plain).replace("\\", "\\\\")

    return _IN_REPLACEMENT.sub(translate, replacement)


def stays_within_pieces(pattern: str) -> bool:
    """Whether a pattern is sure to find the same in a text as in each of its pieces between white space."""
    atoms = _atoms(pattern)
    if any(each in _ANCHORS or each.startswith((r"\Q", r"\0", r"\x", r"\u")) for each in atoms):
        return False
    try:
        characters = [each for each in atoms if each[0] in "[\\." or each.isspace()]
        return not any(compile_pattern(each).search(_WHITE_SPACE) for each in [*characters, pattern])
    except ValueError:  # such as a reference to a group
        return False


def parts_at_all_spaces(separator: str) -> bool:
    """Whether a pattern is one class, or a run of it, that holds all white space."""
    first, *rest = _atoms(separator) or [""]
    return rest in ([], ["+"]) and all(map(compile_pattern(first).fullmatch, _WHITE_SPACE))


def _atoms(pattern: str) -> list[str]:
    """A pattern's tokens, with each class as one."""
    atoms: list[str] = []
    depth = 0
    for token in _TOKEN.finditer(pattern):
        if depth:
            atoms[-1] += token[0]
        else:
            atoms += re.findall(".", token[0]) if token["words"] else [token[0]]
        depth += token[0].startswith("[") - (depth > 0 and token[0] == "]")
    return atoms


def _translated(pattern: str) -> tuple[str, bool]:
    """The pattern in Python's syntax, and whether it has a class within a class."""
    parts: list[str] = []
    depth, is_nested, flags = 0, False, ""
    for token in _TOKEN.finditer(pattern):
        text, name = token[0], token["named_class"] or (token["short_class"] or "").lower()
        if token["quoted"] is not None:
            text = re.escape(token["quoted"])
        elif token["code"]:
            text = re.escape(chr(int(token["code"], 16)))
        elif name in _CLASSES and "U" not in flags:
            is_negated = text[1].isupper()
            is_nested |= is_negated and depth > 0
            if is_negated:
                text = f"[^{_CLASSES[name]}]"
            else:
                text = _CLASSES[name] if depth else f"[{_CLASSES[name]}]"
        elif text.startswith("["):
            is_nested |= depth > 0
            depth += 1
        elif depth:
            is_nested |= text == "&&"
            depth -= text == "]"
            text = f"\\{text}" if text in ("|", "~") else text
        else:
            flags += (token["flags"] or "").partition("-")[0]
            text = _outside_classes(token, flags)
        parts.append(text)
    return "".join(parts), is_nested


def _outside_classes(token: re.Match[str], flags: str) -> str:
    text = token[0]
    if token["flags"]:
        kept = re.sub("[uUd]", "", token["flags"]).rstrip("-")
        return f"(?{kept}{text[-1]}" if kept or text.endswith(":") else ""
    if token["reference"]:
        return f"(?P={token['reference']})"
    if token["words"] and "x" not in flags and token["words"].islower():
        return text.replace(token["words"], _by_prefix(token["words"].split("|")))
    if text == "." and "s" not in flags:
        return f"[^{_LINE_ENDS}]"
    if text == r"\Z" or (text == "$" and "m" not in flags):
        return _AT_END
    return {"(?<": "(?P<", r"\z": r"\Z", r"\e": r"\x1b"}.get(text, text)


def _by_prefix(words: Sequence[str]) -> str:
    """Alternatives that share their first letters, so that a list of stop words is not tried one by one.

    Words that start differently never compete, so only the place of an empty one must be kept.
    """
    branches = []
    for is_filled, run in groupby(words, bool):
        if not is_filled:
            branches.append("")
            continue
        for letter, alike in groupby(sorted(run, key=lambda word: word[0]), lambda word: word[0]):
            rests = [word[1:] for word in alike]
            branches.append(letter + (rests[0] if len(rests) == 1 else f"(?:{_by_prefix(rests)})"))
    return "|".join(branches)
