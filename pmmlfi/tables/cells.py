"""Numbers, missing values and text as people and spreadsheets spell them."""

import math
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

_MISSING = {"", "?", ".", "-", "\\n", "null", "none", "nil", "nat"}  # \N is MySQL's and PostgreSQL's
_MISSING |= {"na", "n/a", "n.a.", "nan", "-nan", "<na>", "#n/a", "#na"}
_BOOLEANS = {"true": 1.0, "false": 0.0}

# What a spreadsheet would run as a formula, or that text behind the quotes that already guard it.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")
_PLAIN = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)", re.IGNORECASE)
_GROUP_SPACE = re.compile(r"(?<=\d)[ '\u00a0\u202f\u2019](?=\d{3}(?!\d))")
# The true minus, and the full-width signs of East Asian keyboards.
_OTHER_SIGNS = str.maketrans("\u2212\uff0d\uff0b\uff0e\uff05", "--+.%")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d*)?"),
}


class AmbiguousCellError(ValueError):
    """A cell has two readings. The reader that catches this knows the file, column and row."""

    def __init__(self, text: str, cause: str, cell: object = None) -> None:
        super().__init__(f"{text!r} {cause}")
        self.cell = text if cell is None else cell  # as the table holds it


def is_missing(text: str) -> bool:
    return text.strip().casefold() in _MISSING


def is_number(text: str) -> bool:
    """Whether a text is a number in digits, with either decimal mark."""
    return any(map(str.isdigit, text)) and parse_number(text, {"."}) is not None


def plain_category(text: str) -> str:
    """A category without what retyping it changes: outer spaces, case, and how accents are encoded."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def guard(text: str) -> str:
    """Keep text from being run as a formula when a spreadsheet opens it."""
    return f"'{text}" if _FORMULA.match(text) and not _PLAIN.fullmatch(text) else text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The decimal marks that some cell proves: `1,5` and `1.234,5` a comma, but `1,234` nothing."""
    marks: set[str] = set()
    for text in texts:
        if "," in text or ("." in text and ("." not in marks or text.count(".") > 1)):
            readings = [mark for mark in ".," if _read(_tidy(text)[0], mark) is not None]
            marks.update(readings if len(readings) == 1 else ())
    return marks


def has_two_readings(text: str) -> bool:
    """Whether a number's one mark could be a decimal mark or a thousands separator."""
    return _EITHER.fullmatch(_tidy(text)[0]) is not None


def parse_number(text: str, marks: set[str]) -> float | None:
    """A cell's number, NaN if it is missing, or None.

    `marks` are the decimal marks that its column or file has. With both, `1.234` and `1,234` are refused.
    With none, only `1,234` is.
    """
    if _PLAIN.fullmatch(text) and not _EITHER.fullmatch(text):  # as most are
        return float(text)
    if is_missing(text):
        return math.nan
    digits, scale = _tidy(text)
    if either := _EITHER.fullmatch(digits):
        if len(marks) != 1 and (marks or either[1] == ","):
            raise AmbiguousCellError(
                text,
                f"could be {digits.replace(',', '.')} or {digits.replace(either[1], '')}. "
                "Save numbers with no thousands separator, or in CSV with commas and a decimal point.",
            )
        value = _read(digits, next(iter(marks), "."))
    else:
        value = _read(digits, ".")
        value = _read(digits, ",") if value is None else value
    if value is None:
        return _BOOLEANS.get(digits.casefold())
    return value if scale == 1 else float(Decimal(repr(value)) / scale)  # 12.3 / 100 is not 0.123


def _tidy(text: str) -> tuple[str, int]:
    text = _GROUP_SPACE.sub("", text.strip().translate(_OTHER_SIGNS))
    return (text[:-1].rstrip(), 100) if text.endswith("%") else (text, 1)


def _read(digits: str, mark: str) -> float | None:
    grouping = "," if mark == "." else "."
    if _GROUPED[mark].fullmatch(digits):
        digits = digits.replace(grouping, "")
    elif grouping in digits:
        return None
    digits = digits.replace(mark, ".")
    return float(digits) if _PLAIN.fullmatch(digits) else None
