"""Printed and written tables."""

import csv
import io
import json

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from pmmlfi.cli.aligned import aligned_lines
from support import run

from pmmlfi.tables.cells import guard
from pmmlfi.tables.writing import write_to


def written(frame, form):
    write_to(stream := io.BytesIO(), [frame[:1], frame[1:]], form)
    return stream.getvalue().decode()


@given(
    st.lists(
        st.tuples(st.floats(), st.text("a=+-@ \t\r\n\",é1\\'") | st.none(), st.integers(-9, 9) | st.none()),
        min_size=1,
    )
)
def test_every_cell_reads_back_exactly_and_no_text_is_a_formula(rows):
    frame = pd.DataFrame(rows, columns=["=x", "text", "count"]).astype({"text": "string", "count": "Int64"})
    header, *body = csv.reader(io.StringIO(written(frame, "csv"), newline=""))
    assert header == ["'=x", "text", "count"]
    for (number, text, count), cells in zip(rows, body, strict=True):
        assert repr(float(cells[0] or "nan")) == repr(number)
        assert cells[1:] == [guard(text or ""), "" if count is None else str(count)]
    expected = [[number if np.isfinite(number) else None, text, count] for number, text, count in rows]
    assert [list(row.values()) for row in json.loads(written(frame, "json"))] == expected


def test_a_column_keeps_its_kind():
    frame = pd.DataFrame({"f": [1.0, -2.0], "i": [1, 2], "b": [True, False], "l": [["a", None], None]})
    assert written(frame, "csv") == 'f,i,b,l\n1.0,1,true,"[""a"", null]"\n-2.0,2,false,\n'
    assert written(pd.DataFrame({"f": [np.nan, 0.5]}), "csv") == 'f\n""\n0.5\n'


def test_wide_and_combining_characters_are_aligned():
    lines = aligned_lines(["field", "n"], [[["温度", "e\N{COMBINING ACUTE ACCENT}"], [1, 20]]])
    assert list(lines) == ["field   n\n", "温度    1\n", "e\N{COMBINING ACUTE ACCENT}      20\n"]


def test_no_summary_in_the_help_is_cut_off():
    assert "..." not in run("--help").stdout.partition("Commands:")[2]
