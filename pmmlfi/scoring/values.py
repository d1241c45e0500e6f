"""PMML's data types, all held as float64: strings by number, dates as a count from an epoch."""

import math
import threading
from collections.abc import Callable, Hashable
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np

from pmmlfi.arrays import Floats, Ints

NUMBERS = ("boolean", "integer", "float", "double")  # from the narrowest
DAY = 86400
# Each type of moment: its unit in seconds, and the year that it counts from.
CLOCKS = {
    "date": (DAY, 1970),
    "dateTime": (1, 1970),
    "time": (1, 1970),
    "timeSeconds": (1, 1970),
    **{f"dateDaysSince[{year}]": (DAY, year) for year in (0, 1960, 1970, 1980)},
    **{f"dateTimeSecondsSince[{year}]": (1, year) for year in (0, 1960, 1970, 1980)},
}
CALENDAR_TYPES = ("date", "dateTime", "time")
TYPES = ("string", *NUMBERS, *CLOCKS)

# A float64 holds every integer below this.
EXACT_INTEGERS = 2**53

_EPOCH = datetime(1970, 1, 1)
_BOOLEANS = {"true": 1.0, "false": 0.0}
_ADDING_SYMBOL = threading.Lock()


class Symbols:
    """Strings, each with its number.

    A model's table is complete once the model is compiled. Each dataset numbers its own strings, and those
    that steps make of them, in a copy, so that the model neither grows nor keeps users' values.
    """

    def __init__(self, model: "Symbols | None" = None) -> None:
        self.texts: list[str] = model.texts.copy() if model else []
        self.from_model = len(self.texts)  # in a dataset's table, how many came from the model
        self._numbers: dict[str, float] = model._numbers.copy() if model else {}
        # What steps have worked out from these strings and will need again, such as documents' terms.
        self.memo: dict[Hashable, Any] = {}

    def for_data(self) -> "Symbols":
        """The table in which a dataset's strings are numbered."""
        return Symbols(self)

    def __contains__(self, text: str) -> bool:
        return text in self._numbers

    def number(self, text: str) -> float:
        if text not in self._numbers:
            with _ADDING_SYMBOL:
                if text not in self._numbers:
                    self.texts.append(text)
                    self._numbers[text] = float(len(self.texts) - 1)
        return self._numbers[text]

    def parse(self, text: str, data_type: str) -> float | None:
        """A value as PMML spells it; None if it is not of that type."""
        if data_type == "string":
            return self.number(text)
        value = read_number(text)
        if value is None:
            value = _BOOLEANS.get(text.strip().lower())
        if value is None:
            return _parse_moment(text, data_type) if data_type in CLOCKS else None
        if data_type in CALENDAR_TYPES or (data_type == "boolean" and value not in (0, 1)):
            return None
        return float(to_float32(np.array(value))) if data_type == "float" else value

    def decode(self, value: float, data_type: str) -> Any:
        """A value that is not missing, as Python holds it."""
        if data_type == "string":
            return self.texts[int(value)]
        if data_type in CALENDAR_TYPES:
            moment = _EPOCH + timedelta(seconds=to_seconds(value, data_type))
            return moment.date() if data_type == "date" else moment.time() if data_type == "time" else moment
        if data_type in ("float", "double") or not math.isfinite(value) or value % 1:
            return value
        return bool(value) if data_type == "boolean" else int(value)

    def spell(self, value: float, data_type: str) -> str:
        decoded = self.decode(value, data_type)
        if isinstance(decoded, date | time):
            return decoded.isoformat()
        if isinstance(decoded, float):
            return _spell_number(np.float32(value) if data_type == "float" else np.float64(value))
        return str(decoded).lower() if data_type == "boolean" else str(decoded)


def read_number(text: str) -> float | None:
    """As `float`, which would also read `18_25` and the digits of other scripts."""
    try:
        return float(text) if text.isascii() and "_" not in text else None
    except ValueError:
        return None


def common_type(*data_types: str) -> str:
    """The type that holds values of all these types."""
    if len(set(data_types)) == 1:
        return data_types[0]
    if "string" in data_types:
        return "string"
    if all(each in ("date", "dateTime") for each in data_types):
        return "dateTime"
    return max((each if each in NUMBERS else "integer" for each in data_types), key=NUMBERS.index)


def to_seconds(values: Any, data_type: str) -> Any:
    unit, year = CLOCKS[data_type]
    return values * unit + year_start(year)


def from_seconds(seconds: Any, data_type: str) -> Any:
    if data_type in ("time", "timeSeconds"):
        return seconds % DAY
    unit, year = CLOCKS[data_type]
    return seconds if data_type == "dateTime" else (seconds - year_start(year)) // unit


def from_moment(moment: datetime, data_type: str) -> float:
    return float(from_seconds((moment.replace(tzinfo=None) - _EPOCH).total_seconds(), data_type))


def year_start(year: int) -> int:
    return int(np.datetime64(year - 1970, "Y").astype("datetime64[s]").astype(np.int64))


@np.errstate(over="ignore")
def to_float32(values: Floats) -> Floats:
    return values.astype(np.float32).astype(np.float64)


def positions_in(values: Floats, keys: Floats) -> Ints:
    """Where each value stands among sorted keys; `len(keys)` if it is not one of them."""
    if not len(keys):
        return np.zeros(values.shape, dtype=np.intp)
    if keys[-1] - keys[0] < values.size and abs(keys[0]) < 2**31 and not (keys % 1).any():
        # Strings' numbers are close together, so a table can stand in for the search.
        table = np.full(int(keys[-1] - keys[0]) + 1, len(keys))
        table[(keys - keys[0]).astype(np.intp)] = np.arange(len(keys))
        with np.errstate(invalid="ignore"):
            whole = values.astype(np.intp)
        offsets = whole - int(keys[0])
        is_in_table = (whole == values) & (offsets.view(np.uintp) < len(table))
        return np.where(is_in_table, table.take(offsets, mode="clip"), len(keys))
    found = np.minimum(np.searchsorted(keys, values), len(keys) - 1)
    return np.where(keys[found] == values, found, len(keys))


def per_distinct(function: Callable[..., float], *columns: Floats) -> Floats:
    """Call a Python function once for each distinct row. A row with a missing value gives a missing one."""
    result = np.full(len(columns[0]), np.nan)
    known = ~np.isnan(columns).any(axis=0)
    table = np.stack(columns)[:, known]
    row_ids = np.zeros(table.shape[1], dtype=np.int64)
    for column in table:
        distinct, inverse = np.unique(column, return_inverse=True)
        _, first, row_ids = np.unique(
            row_ids * len(distinct) + inverse, return_index=True, return_inverse=True
        )
    result[known] = np.array([function(*row) for row in table[:, first].T.tolist()])[row_ids]
    return result


def _spell_number(number: Any) -> str:
    """As Java does, since a file's tables of strings were written for evaluators that run on it."""
    if number == 0 or 1e-3 <= abs(number) < 1e7 or not math.isfinite(number):
        return np.format_float_positional(number, trim="0").replace("inf", "Infinity")
    return np.format_float_scientific(number, trim="0", exp_digits=1).replace("e+", "e").replace("e", "E")


def _parse_moment(text: str, data_type: str) -> float | None:
    is_time = data_type in ("time", "timeSeconds")
    try:
        return from_moment(datetime.fromisoformat("1970-01-01T" * is_time + text.strip()), data_type)
    except ValueError:
        return None
