"""Importance and name tables, as users save them."""

import gzip
import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pmmlfi import PmmlfiError
from pmmlfi.supplied.reading import from_file, from_python

VALUES = {"âge": 0.5, "home=own": 0.125, "debt ratio": 0.375}
SERIES = pd.Series(VALUES)
FRAME = SERIES.rename_axis("name").reset_index(name="importance")
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")


def saved(save, *args, **options):
    save(stream := io.BytesIO(), *args, **options)
    return stream.getvalue()


def pairs(*paths):
    return [(each.name, each.value) for each in from_file(*paths).by_segment[None]]


TABLES = {
    "clean": CLEAN,
    "semicolons and decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "Excel's separator line": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "tabs": CLEAN.replace(",", "\t"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Importances, as of May\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,\n\n"),
    "index column": FRAME.to_csv(),
    "columns reversed": FRAME[["importance", "name"]].to_csv(index=False),
    "other headers": CLEAN.replace("name,importance", "column,gain"),
    "other headers reversed": FRAME[["importance", "name"]].to_csv(index=False, header=["gain", "column"]),
    "other headers and an index": FRAME.to_csv(header=["column", "gain"]),
    "a rank beside the values": FRAME.assign(rank=[1, 3, 2]).to_csv(header=["name", "score", "rank"]),
    "a spread beside the values": FRAME.assign(std=0.01).to_csv(header=["feature", "mean", "std"]),
    "DataFrame(zip(names, values))": pd.DataFrame(VALUES.items()).to_csv(),
    "R's summary(gbm)": FRAME.set_index(FRAME.name.rename(None)).to_csv(header=["var", "rel.inf"]),
    "R's xgb.importance": FRAME.assign(a=0.2, b=0.3).to_csv(header=["Feature", "Gain", "Cover", "Frequency"]),
    "an index last": FRAME.assign(a=0.2, b=0.3, c=[1, 2, 3]).to_csv(
        index=False, header=["Feature", "Gain", "Cover", "Frequency", ""]
    ),
    "H2O's varimp": FRAME.assign(a=0.2, b=0.3).to_csv(
        header=["variable", "relative_importance", "scaled_importance", "percentage"]
    ),
    "Spark's attributes": FRAME.set_axis([2, 0, 1]).rename_axis("idx").to_csv(header=["name", "score"]),
    "CatBoost's prettified": FRAME.to_csv(header=["Feature Id", "Importances"]),
    "header's case and spaces": CLEAN.replace("name,importance", " Feature , IMPORTANCE "),
    "no header": FRAME.to_csv(index=False, header=False),
    "no header, reversed": FRAME[["importance", "name"]].to_csv(index=False, header=False),
    "no header, trailing commas": FRAME.assign(empty="").to_csv(index=False, header=False),
    "Series.to_csv": SERIES.to_csv(),
    "reset_index": SERIES.reset_index().to_csv(),
    "percentages": "name,importance\nâge,50%\nhome=own,12.5 %\ndebt ratio,37.5%\n",
    "gzip": gzip.compress(CLEAN.encode()),
    "xlsx": saved(FRAME.to_excel, startrow=2, startcol=1),
    "Series.to_excel": saved(SERIES.to_excel),
    "Parquet": saved(FRAME.to_parquet),
    "JSON mapping": json.dumps(VALUES),
    "JSON pairs": json.dumps(list(VALUES.items())),
    "JSON records": FRAME.to_json(orient="records"),
    "JSON columns": FRAME.to_json(),
    "JSON of an indexed frame": FRAME.set_index("name").to_json(),
    "JSON in UTF-16": json.dumps(VALUES).encode("utf-16"),
}


@pytest.mark.parametrize("content", TABLES.values(), ids=TABLES)
def test_every_way_to_save_a_table_reads_alike(content, write):
    name = "table.json" if content == TABLES["JSON in UTF-16"] else "table"
    assert pairs(write(name, content)) == list(VALUES.items())


@pytest.mark.parametrize("classes", ["A,B", "0,1"])
def test_a_column_can_be_chosen(classes, write):
    path = write("t.csv", f",{classes},MeanDecreaseAccuracy,MeanDecreaseGini\na,1,2,3,4\nb,5,6,7,8\n")
    assert pairs(path, None, "meandecreasegini") == [("a", 4), ("b", 8)]
    with pytest.raises(PmmlfiError, match="Choose one with `column=`"):
        from_file(path)
    with pytest.raises(PmmlfiError, match=r"no column 'MeanDecreaseGin'. Did you mean"):
        from_file(path, column="MeanDecreaseGin")


@pytest.mark.parametrize("header", ["importance", "splits", "total_gain", "Frequency"])
def test_small_counts_under_a_measures_header_are_no_ranks(write, header):
    assert pairs(write("t.csv", f"name,{header}\na,2\nb,3\nc,1\n")) == [("a", 2), ("b", 3), ("c", 1)]


OBJECTS = {
    "frame": FRAME,
    "sorted frame": FRAME.sort_values("importance"),
    "names in the index": SERIES.to_frame("Overall"),
    "frame of pairs": pd.DataFrame(VALUES.items()),
    "pairs": list(VALUES.items()),
    "Arrow": pa.Table.from_pandas(FRAME),
}


@pytest.mark.parametrize("importances", OBJECTS.values(), ids=OBJECTS)
def test_objects_read_as_their_files_do(importances):
    assert {each.name: each.value for each in from_python(importances).by_segment[None]} == VALUES


ARRAYS = {
    "npy": saved(np.save, SERIES.to_numpy()),
    "npy of one row": saved(np.save, SERIES.to_numpy()[None]),
    "savetxt": saved(np.savetxt, SERIES.to_numpy()),
    "one line": "0.5,0.125,0.375\n",
    "sorted, with its index": FRAME.importance.sort_values().to_csv(),
    "XGBoost's names": json.dumps({"f0": 0.5, "f1": 0.125, "f2": 0.375}),
    "decimal commas": "importance\n0,5\n0,125\n0,375\n",
    "JSON": json.dumps(SERIES.tolist()),
    "Series.to_csv": FRAME.importance.rename(None).to_csv(),
}
NAMES = {
    "one a line": "\n".join(VALUES),
    "one line": ",".join(VALUES),
    "a column": CLEAN,
    "Series.to_csv": FRAME.name.rename(None).to_csv(),
    "JSON": json.dumps(list(VALUES)),
    "npy": saved(np.save, np.array(list(VALUES))),
    "npy of bytes": saved(np.save, np.array([name.encode() for name in VALUES])),
    "Windows": "\r\n".join([*VALUES, "", ""]).encode("utf-16"),
}


@pytest.mark.parametrize(
    ("array", "names"),
    [*((each, "one a line") for each in ARRAYS), *(("npy", each) for each in NAMES)],
)
def test_an_array_takes_its_names_from_a_file(array, names, write):
    assert dict(pairs(write("array", ARRAYS[array]), write("names", NAMES[names]))) == VALUES


@pytest.mark.parametrize(
    "names", [["name", "age"], ["age", "name"], ["age", "variable", "field"], ["a", "f(a, b)"], ["1", "0"]]
)
def test_a_list_of_names_may_hold_any_name(names, write):
    array = write("array", json.dumps([1] * len(names)))
    assert [name for name, _ in pairs(array, write("names", "\n".join(names)))] == names


@pytest.mark.parametrize("names", [["age", "name"], ["name", "age"], ["age", "segment", "importance"]])
def test_a_table_with_no_header_may_hold_any_name(names, write):
    assert pairs(write("t.csv", "".join(f"{name},0.5\n" for name in names))) == [
        (name, 0.5) for name in names
    ]


def test_a_first_value_that_is_not_finite_is_not_taken_for_a_header(write):
    for text in ("nan", "inf", ""):
        with pytest.raises(PmmlfiError, match="line 1: the importance of 'a'"):
            pairs(write("t.csv", f"a,{text}\nb,1\n"))


def test_a_segment_column_groups_the_rows(write):
    groups = from_file(write("t.csv", "segment,name,importance\n/,a,1\n/2,a,2\n/,b,3\n"))
    assert {path: [each.value for each in group] for path, group in groups.by_segment.items()} == {
        "/": [1, 3],
        "/2": [2],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("name,importance\n", "holds no importances"),
        ('name,importance\na,"1,234"\n', "line 2, column 'importance': '1,234' could be 1.234 or 1234"),
        ("name,importance\na,1\nb,NaN\n", "line 3: the importance of 'b' is 'NaN'"),
        ("name,importance\na,1e999\n", "line 2: the importance of 'a' is '1e999'"),
        ("name,importance\n,1\n", "line 2: the importance 1 has no name"),
        ("name,importance\na,0,5\n", "line 2: has 3 cells"),
        ("0,5\n0,125\n", "line 1: its comma could be a decimal comma"),
        ("name,importance,importance\na,1,2\n", "columns 2 and 3"),
        ("name,gain,cover\na,1,2\n", "'gain', 'cover' could hold the importances.*`column=`"),
        ("name;importance\na;39.885\nb;12\n", "'39.885' could be 39.885 or 39885"),
        ('name,importance,note\na,1,"big\nb,2,x\n', "quote"),
        ("rank,feature\n1,a\n2,b\n", "'rank' holds ranks"),
        ("feature,Ranking\na,1.5\nb,1.5\n", "'Ranking' holds ranks"),
        ("feature,GainRank\na,1\nb,1\nc,3\n", "'GainRank' holds ranks"),
        ("feature,r\na,1\nb,2.5\nc,4\nd,2.5\n", "'r' holds ranks"),
        (",feature\n7,a\n2,b\n", "holds ranks or row numbers"),
        ("a,2\nb,3\nc,1\n", "column 2 holds ranks"),
        ("method,field,importance\ngain,a,1\nshap,a,2\n", "several methods"),
        ("file,field,importance\nx,a,1\ny,a,2\n", "several files"),
        ("segment,name,importance\n/1,a,1\n,b,2\n", "line 3: has no segment"),
        ('{"a": 1,', "line 1: not valid JSON"),
        ('{"a": true}', "'true', not a finite number"),
        (b"\0\1\2", "binary data"),
        (b"PK\x03\x04...", "not a whole .xlsx"),
        (b"PAR1...", "not a whole Parquet"),
        (saved(np.save, np.ones((2, 3))), r"shape \(2, 3\)"),
        (ARRAYS["npy"].replace(b"{", b""), "plain array"),
        (TABLES["Parquet"].replace("â".encode(), b"\xff\xff"), "not a whole Parquet"),
        (saved(np.save, np.array([{}])), "plain array"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_table_names_its_place_and_cause(content, message, write):
    with pytest.raises(PmmlfiError, match=f"t.csv.*{message}"):
        from_file(write("t.csv", content))


@st.composite
def damaged_tables(draw):
    content = draw(st.sampled_from([*TABLES.values(), *ARRAYS.values()]))
    content = content.encode() if isinstance(content, str) else content
    at = draw(st.integers(0, len(content)))
    fault = draw(
        st.binary(max_size=2) | st.sampled_from([b'"', b",", b";", b"\n", b"[]", b"{}", b"0", b"1,234"])
    )
    return content[:at] + fault + content[at + draw(st.sampled_from([0, 1, 5, 10**6])) :]


@settings(max_examples=600)
@given(content=damaged_tables())
def test_a_damaged_table_gives_finite_values_or_a_message(content, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(content)
    try:
        groups = from_file(path)
    except PmmlfiError as error:
        assert str(error).startswith(str(path))
    else:
        assert np.isfinite([each.value for group in groups.by_segment.values() for each in group]).all()
