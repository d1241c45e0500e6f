"""One cell as text, for CSV, for JSON or for the eye."""

import json
import math
import re
from typing import Any

from pmmlfi.tables.cells import guard

_NEEDS_QUOTES = re.compile(r'^ |[",\r\n]')
_JSON = json.JSONEncoder(ensure_ascii=False, default=str)


def spelled(value: Any) -> str:
    if isinstance(value, bool | list):
        return _JSON.encode(value)
    return "" if value is None or value != value else str(value)


def csv_cell(value: Any) -> str:
    """Not by the csv module, which leaves a carriage return and a leading space unquoted."""
    text = spelled(value)
    if isinstance(value, int | float):
        return text
    text = guard(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def json_cell(value: Any) -> str:
    return _JSON.encode(None if isinstance(value, float) and not math.isfinite(value) else value)
