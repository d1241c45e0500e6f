"""Dates and times as people spell them. The whole column decides between 03/04 and 04/03."""

import re
from collections.abc import Sequence
from datetime import datetime

from dateutil import parser

from pmmlfi.tables.cells import AmbiguousCellError

EPOCH = datetime(1970, 1, 1)
_YEAR_LAST = re.compile(r"\s*(\d{1,2})([/.-])(\d{1,2})\2\d{2,4}(?!\d)")
_OTHER_DAY = datetime(1972, 3, 3)


def parse_moments(texts: Sequence[str], *, needs_date: bool) -> list[datetime | None]:
    """Each text's date and time, or None. A time zone is dropped, since PMML's types have none."""
    day_first = _is_day_first(texts)
    return [_parse(text, day_first and bool(_YEAR_LAST.match(text)), needs_date) for text in texts]


def _is_day_first(texts: Sequence[str]) -> bool:
    dates = [(text, match) for text in texts if (match := _YEAR_LAST.match(text))]
    day_first = any(int(match[1]) > 12 or match[2] == "." for _, match in dates)
    month_first = any(int(match[3]) > 12 for _, match in dates)
    if day_first == month_first:
        for text, match in dates:
            if int(match[1]) != int(match[3]) and max(int(match[1]), int(match[3])) <= 12:
                raise AmbiguousCellError(text, "could be day/month or month/day. Save dates as YYYY-MM-DD.")
    return day_first


def _parse(text: str, day_first: bool, needs_date: bool) -> datetime | None:
    try:
        moment = parser.parse(text, default=EPOCH, dayfirst=day_first, ignoretz=True)
        # dateutil fills in what a text leaves out; only a whole date is the same under two defaults.
        is_whole = moment == parser.parse(text, default=_OTHER_DAY, dayfirst=day_first, ignoretz=True)
    except (ValueError, OverflowError):
        return None
    return moment if is_whole or (not needs_date and ":" in text) else None
