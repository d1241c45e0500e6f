"""Delimited text: quotes, uneven rows and encodings."""

import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pmmlfi.errors import DataError
from pmmlfi.tables import records
from pmmlfi.tables.reading import read_batches, read_table
from pmmlfi.tables.source import DataSource

NAMES = ["id", "note", "size"]


@pytest.fixture
def rows(write):
    def read(content, expected=NAMES, **options):
        table = read_table(DataSource(write("t.csv", content), **options), expected)
        return [list(row) for row in zip(*map(table.cells, range(len(table.header))), strict=True)]

    return read


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    notes=st.lists(st.text('ab"é \n\r,;', max_size=9), min_size=1, max_size=30),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_reads_back_with_its_lines(
    notes, separator, quoting, write, small_batches
):
    written = [[str(number), note, "5"] for number, note in enumerate(notes)]
    csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting).writerows([NAMES, *written])
    found, lines = [], []
    for batch in read_batches(write("t.csv", text.getvalue()), NAMES):
        found += map(list, zip(*map(batch.cells, range(3)), strict=True))
        lines += batch.lines
    reader = csv.reader(io.StringIO(text.getvalue(), newline=""), delimiter=separator)
    assert found == written
    assert lines == [reader.line_num + 1 for _ in reader][:-1]


def with_notes(notes, count=40):
    return "id\tnote\tsize\n" + "".join(f"{row}\t{notes.get(row, 'x')}\t5\n" for row in range(count))


@pytest.mark.parametrize("is_batched", [False, True])
@pytest.mark.parametrize(
    "notes",
    [{3: '"Big Al'}, {3: '"Big Al', 30: '15"'}, {3: '"Big Al', 30: '"Tiny"'}, {3: '"', 4: '"'}],
    ids=["left open", "closed by an inch mark", "closed by a later cell", "ditto marks"],
)
def test_a_stray_quote_never_swallows_rows(notes, is_batched, rows, request):
    if is_batched:
        request.getfixturevalue("small_batches")
    with pytest.raises(DataError, match=r"t\.csv, line 5: a quote opens a cell"):
        rows(with_notes(notes))


def test_a_quote_left_open_is_refused_before_the_rest_is_held(rows, small_batches, monkeypatch):
    monkeypatch.setattr(records, "MAX_ROW_BYTES", 500)
    with pytest.raises(DataError, match="line 5: the row is longer than the limit"):
        rows(with_notes({3: '"Big Al'}, 1000))


@pytest.mark.parametrize(
    ("row", "note"),
    [
        ('1,13" screen,5', '13" screen'),
        ('1, "a, b",5', "a, b"),
        (r'1,"say \"a, b\"",5', 'say "a, b"'),
        (r'1,"C:\",5', "C:\\"),
        ("1, a,5", " a"),
        ('1,"Hello, you\nand you, too",5', "Hello, you\nand you, too"),
        ('1,"May 3, 2019\nGood, thanks",5', "May 3, 2019\nGood, thanks"),
        ("1,a,5,,", "a"),
    ],
)
def test_cells_as_other_tools_write_them(row, note, rows):
    assert rows(f"id,note,size\n{row}\n  \n2,b,6") == [["1", note, "5"], ["2", "b", "6"]]


def test_spaces_after_every_separator_are_no_part_of_a_cell(rows):
    assert rows('id, note, size\n1, " a, b", 5\n2,  c d, 6\n') == [["1", " a, b", "5"], ["2", "c d", "6"]]


def test_a_header_with_a_space_is_one_column(rows):
    assert rows("note size\n0,5\n0,25\n1\n", [*NAMES, "note_size"]) == [["0,5"], ["0,25"], ["1"]]


@pytest.mark.parametrize("mark", ";|\t")
def test_one_column_of_text_keeps_a_separator_that_every_cell_has(mark, rows):
    cells = [f"good{mark} but dear", f"bad{mark} and late"]
    assert rows("\n".join(["note", *cells])) == [[cell] for cell in cells]
    assert rows(f"size\nage{mark}0.5\ndebt{mark}2\n") == [["age", "0.5"], ["debt", "2"]]


@pytest.mark.parametrize("row", ["2,b", "2,b,6,7"])
def test_a_row_of_another_width_is_refused(row, rows):
    with pytest.raises(DataError, match=r"line 5: has \d cells where the header has 3"):
        rows(f'id,note,size\n1,"a\nb",5\n\n{row}\n3,c,7\n')


@pytest.mark.parametrize("expected", [NAMES, []])
@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_the_row_names_of_r(separator, expected, rows):
    text = '"id"|"note"|"size"\n"a"|7|"x y"|1.5\n"b"|8|"z"|NA\n'.replace("|", separator)
    assert rows(text, expected) == [["a", "7", "x y", "1.5"], ["b", "8", "z", "NA"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_an_encoding_is_found_however_late_it_shows(encoding, rows, small_batches):
    assert rows(with_notes({39: "café €"}).encode(encoding))[-1] == ["39", "café €", "5"]


@pytest.mark.parametrize("encoding", ["gbk", "shift_jis", "utf-16-le", "utf-32"])
def test_any_other_encoding_can_be_named(encoding, rows, small_batches):
    assert rows(with_notes({20: "温度"}).encode(encoding), encoding=encoding)[20] == ["20", "温度", "5"]


def test_a_wrong_encoding_is_named_as_the_cause(write, rows):
    table = read_table(write("t.csv", "温度,b\n1,2\n".encode("gbk")), ["温度", "b"])
    with pytest.raises(DataError, match=r"no column '温度'.*likely cause is its encoding"):
        table.require("温度")
    with pytest.raises(DataError, match="are not text in utf-8"):
        rows("id,note\n1,é\n".encode("cp1252"), encoding="utf-8")
    with pytest.raises(DataError, match="must name a text encoding"):
        DataSource("t.csv", encoding="zip")


@pytest.mark.parametrize("mark", ";|\t, ")
@pytest.mark.parametrize("place", [0, 2, 4])
def test_one_column_of_text_may_hold_the_expected_names(mark, place, rows):
    texts = ["good", "bad|late", "dear|but|good|too", "fine"]
    texts.insert(place, "a|note|size")
    texts = [text.replace("|", mark) for text in texts]
    assert rows("\n".join(["note", *texts])) == [[text] for text in texts]


def test_a_title_may_be_an_expected_name(rows):
    assert rows("Note\nnumber;note\n1;good\n2;bad\n") == [["1", "good"], ["2", "bad"]]
    assert rows("Note\nid;note\na;good\nb;bad\n") == [["a", "good"], ["b", "bad"]]
    with pytest.raises(DataError, match="line 1: could be the header of one column of text, or a title"):
        rows("note\ngood;note\nbad;late\n")
