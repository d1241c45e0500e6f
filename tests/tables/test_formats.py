"""Workbooks, Parquet, folders of parts, and the frames of other libraries."""

import io
import pickle
import re
import zipfile
from datetime import datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import LOANS

from pmmlfi.errors import DataError, Note
from pmmlfi.tables import content
from pmmlfi.tables.columns import distinct, numbers
from pmmlfi.tables.frames import as_frame
from pmmlfi.tables.reading import read_table
from pmmlfi.tables.source import DataSource

NAMES = ["a", "b"]


def workbook(path, hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path / "t.xlsx")
    return path / "t.xlsx"


def column(data, name="a"):
    table = read_table(data, NAMES)
    return numbers(table, table.require(name)).values.tolist()


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    path = workbook(
        tmp_path, ["old"], old=[NAMES, [1, 1], [1, 1]], notes=[["a"], ["An age"]], new=[NAMES, [2, 2]]
    )
    assert (column(path), column(DataSource(path, sheet="Old"))) == ([2], [1, 1])
    with pytest.raises(DataError, match=r"no sheet 'nwe'\. Did you mean 'new'"):
        column(DataSource(path, sheet="nwe"))


def test_two_fitting_sheets_need_a_choice(tmp_path):
    path = workbook(tmp_path, train=[[*NAMES, "y"], [1, 1, 1]], test=[NAMES, [2, 2]])
    with pytest.raises(DataError, match="sheets 'train', 'test' could each be the table"):
        read_table(path, [*NAMES, "y"])


def test_a_sheet_for_another_format_is_noted():
    with pytest.warns(Note, match="is not a workbook"):
        read_table(DataSource(LOANS, sheet="x"))


def resaved(path, pattern, replacement):
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(pattern, replacement, old.read(name)))
    return path


@pytest.mark.parametrize("stored", [b"<v/>", b"<v>0</v>"], ids=["openpyxl", "XlsxWriter"])
def test_a_formula_with_no_value_is_refused_where_it_is_needed(stored, tmp_path):
    path = resaved(workbook(tmp_path, rows=[NAMES, [1, 2], [3, "=A3*2"]]), rb"<v ?/>|<v></v>", stored)
    assert column(path) == [1, 3]
    with pytest.raises(DataError, match="cell B3: has a formula, but not its value"):
        column(path, "b")


def test_a_formula_with_its_value_is_read(tmp_path):
    path = resaved(workbook(tmp_path, rows=[NAMES, [1, 2], [0, "=A3*2"]]), rb"<v ?/>|<v></v>", b"<v>0</v>")
    assert column(resaved(path, rb' fullCalcOnLoad="1"', b""), "b") == [2, 0]


def test_a_number_in_a_sheet_is_never_read_as_thousands(tmp_path):
    assert column(workbook(tmp_path, rows=[NAMES, [39.885, 1], ["1,5", 2]])) == [39.885, 1.5]


def test_parquet_as_spark_and_hive_write_it(tmp_path):
    far = datetime(9999, 12, 31)
    rows = pa.table({"a": [Decimal("0.30")], "b": [far], "c": ["é".encode()], "d": [[1]], "e": [b"\xff"]})
    pq.write_table(rows, tmp_path / "t", use_deprecated_int96_timestamps=True, store_schema=False)
    table = read_table(tmp_path / "t", NAMES)
    assert (column(table), distinct(table, 1).cells[0], table.cells(2)) == ([0.3], far, ["é"])
    with pytest.raises(DataError, match="column 'd': each cell holds a list"):
        numbers(table, 3)
    with pytest.raises(DataError, match="column 'e': holds bytes that are not text"):
        distinct(table, 4)


def test_a_frame_with_lists_in_its_cells_is_refused():
    with pytest.raises(DataError, match="column 'a': its cells are not plain values"):
        column(pd.DataFrame({"a": [[1], [2]]}))


def test_a_folder_gives_its_parts_in_order_with_their_keys(write, tmp_path):
    write("k=x%2Fy/part.9.csv", "a,b\n1,2\n")
    write("k=x%2Fy/part.10.csv", "b,a\n4,3\n6,oops\n")
    write("k=z/part.0.csv", "a,b\n")
    for ignored in ("_SUCCESS", "k=z/.part.0.csv.crc", "_temporary/part.0.csv"):
        write(ignored, "junk")
    write("k=z/part.1.csv", "")
    table = read_table(tmp_path, NAMES)
    assert [table.cells(at) for at in range(3)] == [["1", "3", "oops"], ["2", "4", "6"], ["x/y"] * 3]
    assert table.place(2) == f"{tmp_path}, k=x%2Fy/part.10.csv, data row 2"


def test_parts_may_differ_in_type_but_not_in_columns(write, tmp_path):
    pq.write_table(pa.table({"a": [1], "b": [None]}), tmp_path / "0.parquet")
    pq.write_table(pa.table({"a": [1.5], "b": ["x"]}), tmp_path / "1.parquet")
    assert (column(tmp_path), read_table(tmp_path).cells(1)) == ([1, 1.5], [None, "x"])
    pq.write_table(pa.table({"a": [1], "c": [1]}), tmp_path / "2.parquet")
    with pytest.raises(DataError, match=r"2\.parquet: its columns differ .* in 'b', 'c'"):
        read_table(tmp_path)


def test_a_folder_that_holds_old_rows_is_refused(write, tmp_path):
    write("_delta_log/0.json", "{}")
    write("part.csv", "a,b\n1,2\n")
    with pytest.raises(DataError, match="is a Delta or Hudi table"):
        read_table(tmp_path)


def test_a_zip_of_several_tables_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        for name in ("train.csv", "__MACOSX/._train.csv", "test.csv"):
            archive.writestr(name, "a,b\n1,2\n")
    with pytest.raises(DataError, match=r"holds 'train\.csv', 'test\.csv', where one table is needed"):
        read_table(tmp_path / "t.zip")


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_a_packed_file_that_is_cut_short_is_refused(suffix, loans, tmp_path):
    loans.to_csv(path := tmp_path / f"t.csv.{suffix}")
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(DataError, match=r"damaged or cut short|not a whole"):
        read_table(path)


@pytest.mark.parametrize("text", ['{"a": 1, "b": 2}\n', '{"a": 1}\n\n{"b": 2}'])
def test_json_lines_need_no_suffix(text, write):
    assert column(write("t", text))[0] == 1


@pytest.mark.parametrize("suffix", ["csv", "parquet", "feather"])
def test_only_the_expected_columns_are_read_at_first(suffix, loans, tmp_path, small_batches):
    getattr(loans, f"to_{suffix}")(path := tmp_path / "t")
    table = read_table(path, ["DEBT", "age"])
    assert [table.header[at] for at in table.loaded()] == ["age", "debt"]
    pd.testing.assert_frame_equal(as_frame(table), loans, check_dtype=False)


def test_a_source_reads_its_file_once_and_can_go_to_a_worker(write):
    source = DataSource(path := write("t.csv", "a,b,c\n1,2,3\n"))
    unread = pickle.dumps(source)
    path.unlink()
    read_table(source, ["a"])
    assert [column(pickle.loads(each), "c") for each in (unread, pickle.dumps(source))] == [[3], [3]]


def test_a_packed_file_too_large_for_memory_is_read_from_disk(loans, tmp_path, monkeypatch):
    monkeypatch.setattr(content, "_KEPT_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.parquet", loans.to_parquet())
    assert column(tmp_path / "t.zip", "debt") == loans.debt.tolist()


@pytest.mark.parametrize("data", [[[1, 2]], None, pd.Series([1])])
def test_what_is_no_table_is_refused(data):
    with pytest.raises(DataError, match="must be a file's path, or a pandas, Polars or Arrow table"):
        read_table(data)


def test_a_frames_numbers_are_read_without_a_copy_and_left_as_they_are():
    frame = pd.DataFrame({"a": [1.5, 2.5], "b": [1, 2], "c": pd.array([None, 2], "Int64"), "d": ["1", "2"]})
    table = read_table(frame)
    found = [numbers(table, index).values for index in range(4)]
    np.testing.assert_array_equal(found, [[1.5, 2.5], [1, 2], [np.nan, 2], [1, 2]])
    assert np.shares_memory(found[0], frame["a"].to_numpy())
    assert not found[0].flags.writeable
    frame.loc[0, "a"] = 7.0
    assert frame["a"].tolist() == [7.0, 2.5]


def test_a_json_part_may_lack_a_column_that_is_null_in_it(write, tmp_path):
    parts = ['{"b": 1}\n{"b": 2}\n', '{"a": 3, "id": "x"}\n{"a": 4, "b": 5}\n', '{"id": "y"}\n', "{}\n"]
    for number, text in enumerate(parts):
        write(f"k={number}/part-0.json", text)
    table = read_table(tmp_path, NAMES)
    found = [numbers(table, table.require(name)).values for name in ("a", "b", "k")]
    gap = np.nan
    expected = [[gap, gap, 3, 4, gap, gap], [1, 2, gap, 5, gap, gap], [0, 0, 1, 1, 2, 3]]
    np.testing.assert_array_equal(found, expected)
    assert table.cells(table.require("id")) == ["", "", "x", "", "y", ""]


@pytest.mark.parametrize("option", ["max_rows", "seed"])
def test_true_is_no_whole_number(option):
    with pytest.raises(DataError, match=f"`{option}=` must be a whole number"):
        DataSource(LOANS, **{option: True})
