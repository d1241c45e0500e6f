"""Dates and times as people spell them. The whole column decides between 03/04 and 04/03."""

import re
from collections.abc import Iterable
from datetime import datetime

from dateutil import parser

from pmmlfi.tables.cells import AmbiguousCellError

EPOCH = datetime(1970, 1, 1)
_YEAR_LAST = re.compile(r"\s*(?P<first>\d{1,2})(?P<mark>[/.-])(?P<second>\d{1,2})(?P=mark)\d{2,4}(?!\d)")
_OTHER_DAY = datetime(1972, 3, 3)
_MONTHS = 12


class _NoCenturyError(Exception):
    pass


class _WholeYears(parser.parserinfo):
    """dateutil would put a year of two digits within 50 years of today."""

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        if year < 100:
            raise _NoCenturyError
        return year


_PARSER = parser.parser(_WholeYears())


def has_two_orders(text: str) -> bool:
    """Whether a date could be day/month or month/day, and that makes a difference."""
    if not (match := _YEAR_LAST.match(text)):
        return False
    first, second = int(match["first"]), int(match["second"])
    return first != second and max(first, second) <= _MONTHS


def is_day_first(texts: Iterable[str]) -> bool | None:
    """The order that a column's dates prove; None if they prove neither, or both."""
    day_first = month_first = False
    for match in filter(None, map(_YEAR_LAST.match, texts)):
        day_first |= int(match["first"]) > _MONTHS or match["mark"] == "."
        month_first |= int(match["second"]) > _MONTHS
    return None if day_first == month_first else day_first


def parse_moment(text: str, day_first: bool | None = None, *, needs_date: bool = True) -> datetime | None:
    """A text's date and time, or None. A time zone is dropped, since PMML's types have none."""
    puts_day_first = bool(day_first and _YEAR_LAST.match(text))
    try:
        moment, other = (
            _PARSER.parse(text, default=default, dayfirst=puts_day_first, ignoretz=True)
            for default in (EPOCH, _OTHER_DAY)
        )
    except _NoCenturyError:
        if len(re.findall(r"\d+|[^\W\d]+", text)) < 3:  # a number, or a part of a date
            return None
        raise AmbiguousCellError(text, "has a year of two digits. Save dates as YYYY-MM-DD.") from None
    except (ValueError, ArithmeticError):
        return None
    if day_first is None and has_two_orders(text):
        raise AmbiguousCellError(text, "could be day/month or month/day. Save dates as YYYY-MM-DD.")
    # dateutil fills in what a text leaves out; only a whole date is the same under two defaults.
    return moment if moment == other or (not needs_date and ":" in text) else None
