import math
from datetime import datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pmmlfi.errors import DataError
from pmmlfi.tables.cells import AmbiguousCellError, decimal_marks, guard, parse_number, unguard
from pmmlfi.tables.columns import moments
from pmmlfi.tables.reading import read_table


def numbers(*texts):
    return [parse_number(text, decimal_marks(texts)) for text in texts]


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1,5", "1,234", "1.234,5"], [1.5, 1.234, 1234.5]),
        (["1.5", "1,234", "1,234,567"], [1.5, 1234, 1234567]),
        (["1.234"], [1.234]),
        (["1 234,5", "−2", "1E-3", "1,5e2"], [1234.5, -2, 0.001, 150]),
        (["12.3%", "0.7 %", "1e1%"], [0.123, 0.007, 0.1]),
        (["\uff13\uff0e\uff15", "\uff0d\uff12", "5\uff05"], [3.5, -2, 0.05]),
        (["TRUE", "false"], [1, 0]),
        (["high", "1_000", "1.2.3", "0x1"], [None] * 4),
    ],
)
def test_numbers(texts, values):
    assert numbers(*texts) == values


@pytest.mark.parametrize("texts", [["1,234"], ["1.234", "1,5", "2.5"]])
def test_an_ambiguous_number_is_refused(texts):
    with pytest.raises(AmbiguousCellError, match=r"1\.234 or 1234"):
        numbers(*texts)


def test_missing_values():
    assert all(map(math.isnan, numbers("", " ", "NA", "n/a", "NULL", "#N/A", "nan", "?")))


@given(st.floats(allow_nan=False))
def test_every_float_reads_back_exactly(value):
    assert numbers(repr(value)) == [value]


@given(st.text("'=+-@ \t1a"))
def test_guarded_text_reads_back_and_is_no_formula(text):
    assert unguard(guard(text)) == text
    assert not guard(text).lstrip().startswith(("=", "@"))


def dates(*texts):
    return moments(read_table(pd.DataFrame({"day": texts})), 0, list(texts))


def test_the_column_decides_between_day_and_month():
    assert dates("03/04/2026", "25/04/2026")[0] == datetime(2026, 4, 3)
    assert dates("03/04/2026", "04/25/2026")[0] == datetime(2026, 3, 4)
    assert dates("2026-04-03", "April", "55") == [datetime(2026, 4, 3), None, None]
    with pytest.raises(DataError, match="day/month or month/day"):
        dates("03/04/2026")


@pytest.mark.parametrize("text", ["03-APR-55", "13/04/68", "4/13/26 10:00", "3.4.26", "April 3, 99"])
def test_a_year_of_two_digits_is_refused(text):
    with pytest.raises(DataError, match=r"data row 2, column 'day': .* has a year of two digits"):
        dates("2026-04-03", text)


@pytest.mark.parametrize("title", ["", "Loans\n\n", '"Loans,\nall"\n'])
@pytest.mark.parametrize("separator", [",", ";", ", "])
def test_a_large_table_reads_as_pandas_reads_it(title, separator, loans, write):
    large = pd.concat([loans] * 40, ignore_index=True)
    path = write("large.csv", title + large.to_csv(index=False).replace(",", separator))
    table = read_table(path, list(large))
    assert table.header == list(large)
    assert list(map(float, table.cells(table.require("income")))) == large.income.tolist()
    assert table.cells(table.require("housing")) == large.housing.tolist()
    last_line = title.count("\n") + 1 + len(large)
    assert table.place(len(large) - 1) == f"{path}, line {last_line}"
