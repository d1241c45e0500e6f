"""Data as users save it."""

import csv
import gzip
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from markup import linear, node, predict, read, tree
from support import FIXTURES, LOANS, document, model, run, tag

import pmmlfi
from pmmlfi.errors import DataError, Note
from pmmlfi.tables.source import DataSource

ROWS = pd.read_csv(LOANS)


def written(transform=lambda text: text, encoding="utf-8", rows=ROWS, **settings):
    return lambda path: path.write_bytes(
        transform(rows.to_csv(**{"index": False, **settings})).encode(encoding)
    )


WAYS = {
    "semicolons": written(sep=";", decimal=","),
    "tabs in UTF-16": written(encoding="utf-16", sep="\t", lineterminator="\r\n"),
    "BOM": written(encoding="utf-8-sig"),
    "title": written(lambda text: "Loans \N{EN DASH} March\n\n" + text, "windows-1252"),
    "empty rows": written(lambda text: text.replace("\n", "\n\n,,,,,,,,,\n", 3) + ",,,,,,,,,\n"),
    "index": written(index=True),
    "reordered": written(rows=ROWS.iloc[:, ::-1]),
    "headers": written(rows=ROWS.rename(columns=lambda name: f" {name.upper()} ")),
    "categories": written(
        rows=ROWS.assign(housing=ROWS.housing.str.upper() + " ", default=ROWS.default.str.title())
    ),
    "whole floats": written(rows=ROWS.astype({"age": float, "children": float})),
    "missing": written(na_rep="N/A"),
    "gzip": lambda path: path.write_bytes(gzip.compress(LOANS.read_bytes())),
    **{packing: partial(ROWS.to_csv, compression=packing) for packing in ("zip", "bz2", "xz")},
    "MySQL": written(sep="\t", na_rep="\\N"),
    "write.table": written(sep=" ", index=True, index_label=False, na_rep="NA", quoting=csv.QUOTE_NONNUMERIC),
    "JSON Lines": partial(ROWS.to_json, orient="records", lines=True),
    "feather": ROWS.to_feather,
    "parquet": ROWS.to_parquet,
    "xlsx": lambda path: ROWS.to_excel(path, index=False, engine="openpyxl"),
}


@pytest.fixture(scope="module")
def scorer():
    return pmmlfi.Scorer(pmmlfi.read(FIXTURES / "boosted.pmml"))


@pytest.mark.parametrize("way", WAYS)
def test_any_way_of_saving_gives_the_same_scores_importances_and_hash(way, scorer, tmp_path):
    def annotated(data):
        model = pmmlfi.read(FIXTURES / "boosted.pmml")
        model.annotate_computed(data, repeats=1)
        return model.to_bytes()

    WAYS[way](path := tmp_path / f"rows.{'xlsx' if way == 'xlsx' else 'csv'}")
    pd.testing.assert_frame_equal(scorer.predict(path), scorer.predict(ROWS), check_exact=True)
    assert annotated(path) == annotated(ROWS)


def test_a_large_file_reads_as_a_small_one(scorer, tmp_path):
    many = pd.concat([ROWS] * 30, ignore_index=True)
    for settings in ({}, {"sep": ";", "decimal": ","}, {"na_rep": "?"}):
        many.to_csv(tmp_path / "many.csv", index=False, **settings)
        pd.testing.assert_frame_equal(scorer.predict(tmp_path / "many.csv"), scorer.predict(many))


def scored(tmp_path, kind, text, *predicates):
    (tmp_path / "rows.csv").write_text(
        "id,a\n" + "".join(f"{at},{cell}\n" for at, cell in enumerate(text.split("|")))
    )
    markup = tree(
        *(node(each, at) for at, each in enumerate(predicates)), node("a isMissing", -1), inputs="a"
    )
    return (
        pmmlfi.Scorer(read(markup, {"a": kind, "y": "double"})).predict(tmp_path / "rows.csv")["y"].tolist()
    )


@pytest.mark.parametrize("kind", [["NA", "01", "1"], "string"])
def test_categories_that_look_like_something_else_survive(kind, tmp_path):
    assert scored(tmp_path, kind, "NA|01|1|", "a == NA", "a == 01", "a == 1") == [0, 1, 2, -1]


def test_cells_are_read_by_the_declared_type(tmp_path):
    assert scored(tmp_path, "string", "3.0|4 |NA", "a == 3", "a == 4") == [0, 1, -1]
    assert scored(tmp_path, ["3", "4"], "3.0|4|NA", "a == 3", "a == 4") == [0, 1, -1]
    assert scored(tmp_path, "boolean", "TRUE|false|1|No|null", "a == true", "a == false") == [0, 1, 0, 1, -1]
    assert scored(
        tmp_path, "date", "2026-04-03|13/04/2026|03/04/2026|3 April 2026", "a == 2026-04-03", "a > 2026-04-03"
    ) == [0, 1, 0, 0]


@pytest.mark.parametrize(
    ("kind", "cells", "cause"),
    [("double", '"1,234"|5', "1.234 or 1234"), ("date", "03/04/2026", "day/month")],
)
def test_an_ambiguous_cell_is_refused_with_its_column(kind, cells, cause, tmp_path):
    with pytest.raises(DataError, match=rf"rows.csv, line 2, column 'a': .*{cause}"):
        scored(tmp_path, kind, cells)


@pytest.mark.parametrize(
    ("categories", "cell", "shown"),
    [(["Ab", "AB"], "ab", "'ab'"), (["03", "003"], 3, "'3'"), (["=Ab", "=AB"], "'=ab", "'=ab'")],
)
def test_an_ambiguous_category_is_refused_with_its_row(categories, cell, shown):
    scorer = pmmlfi.Scorer(read(tree(score=0, inputs="a"), {"a": categories, "y": "double"}))
    with pytest.raises(DataError, match=f"data row 3, column 'a': {shown} could be the category"):
        scorer.predict(pd.DataFrame({"a": [categories[0], pd.NA, cell]}))


def test_a_frame_is_read_by_the_declared_type_and_never_changed():
    fields = {"a": "date", "b": ["1", "2"], "y": "double"}
    markup = tree(node("a < 2026-01-01", 0), node("b == 1", 1), node("True", 2))
    rows = pd.DataFrame({"a": pd.to_datetime(["2025-06-01", "2026-06-01", None]), "b": [2, 1, np.nan]})
    before = rows.copy()
    assert pmmlfi.Scorer(read(markup, fields)).predict(rows)["y"].tolist() == [0, 1, 2]
    pd.testing.assert_frame_equal(rows, before)


def test_a_missing_column_suggests_its_near_match(tmp_path):
    ROWS.rename(columns={"income": "incomes"}).to_csv(tmp_path / "rows.csv", index=False)
    result = run("score", FIXTURES / "tree.pmml", "--data", tmp_path / "rows.csv")
    assert (result.code, result.stdout) == (2, "")
    assert "no column 'income'. Did you mean 'incomes'?" in result.stderr


def test_rejected_rows_are_counted_by_column_and_cause(scorer):
    rows = ROWS.astype({"age": object})
    rows.loc[[3, 4], "housing"], rows.loc[7, "age"] = "boat", "old"
    counted = r"3 of 400 rows .*2 where 'housing' .*data row 4: 'boat'\); 1 where 'age' .*'old'"
    with pytest.warns(Note, match=counted):
        assert scorer.predict(rows)["default"].isna().to_numpy().nonzero()[0].tolist() == [3, 4, 7]
    with pytest.warns(Note, match=counted):
        assert pmmlfi.permutation_importance(scorer, rows).attrs["rows"] == 397
    with pytest.raises(DataError, match="no row can be used: 400 where 'housing'"):
        pmmlfi.permutation_importance(scorer, ROWS.assign(housing="boat"))


def test_a_foreign_nan_is_only_missing():
    odd_nan = np.array([0x7FF8_0001_0000_0000], dtype=np.int64).view(np.float64)
    markup = linear(a=1).replace('name="a"/>', 'name="a" missingValueReplacement="4"/>', 1)
    assert pmmlfi.Scorer(read(markup)).predict(pd.DataFrame({"a": odd_nan}))["y"].tolist() == [4]
    assert predict(markup, a=[None])["y"] == [4]


def test_a_prediction_that_is_a_formula_stays_text(tmp_path):
    markup = tree(score="=SUM(A1)", inputs="a", functionName="classification")
    (tmp_path / "m.pmml").write_bytes(document(markup, {"a": "double", "y": "string"}))
    (tmp_path / "rows.csv").write_text("a\n1\n")
    assert (
        run("score", tmp_path / "m.pmml", "--data", tmp_path / "rows.csv", "--format", "csv").stdout
        == "y\n'=SUM(A1)\n"
    )


def test_values_that_the_model_tolerates_are_counted_too():
    markup = (FIXTURES / "lightgbm.pmml").read_bytes()
    markup = markup.replace(
        b'<MiningField name="debt"', b'<MiningField name="debt" invalidValueTreatment="asMissing"', 1
    )
    lenient = pmmlfi.Scorer(pmmlfi.read(markup))
    rows = ROWS.astype({"debt": object})
    rows.loc[[2, 5], "debt"] = "some"
    with pytest.warns(Note, match=r"does not know some values.*2 in 'debt' \(first at data row 3: 'some'\)"):
        found = lenient.predict(rows)
    pd.testing.assert_frame_equal(found, lenient.predict(rows.replace("some", np.nan)))
    with pytest.raises(DataError, match="no value of 'debt' is of type double"):
        lenient.predict(ROWS.assign(debt="EUR " + ROWS.debt.astype(str)))


@pytest.mark.parametrize("units", ["years,EUR,EUR,,years,,,,,%", "-,-,-,-,-,,,,,-"])
def test_a_row_of_units_is_not_scored_as_missing_values(units, write):
    header, body = LOANS.read_text().split("\n", 1)
    result = run(
        "score",
        FIXTURES / "lightgbm.pmml",
        "--data",
        write("rows.csv", f"{header}\n{units}\n{body}"),
    )
    assert (result.code, result.stdout) == (2, "")
    assert "line 2: has text" in result.stderr


def test_pandas_own_types_read_as_plain_ones(scorer, tmp_path):
    typed = ROWS.convert_dtypes().astype({"housing": "category", "income": "double[pyarrow]"})
    typed.to_parquet(tmp_path / "typed.parquet")
    for data in (typed, tmp_path / "typed.parquet"):
        pd.testing.assert_frame_equal(scorer.predict(data), scorer.predict(ROWS))
        pd.testing.assert_frame_equal(
            *(pmmlfi.rank(None, each, "correlation", target="rate") for each in (data, ROWS))
        )


def test_polars_and_arrow_rows_score_as_pandas_rows_do(scorer):
    pl = pytest.importorskip("polars")
    rows = pl.from_pandas(ROWS).with_columns(pl.col("housing").cast(pl.Categorical))
    arrow = pa.Table.from_pandas(ROWS)
    for data in (rows, arrow, arrow.to_reader()):
        pd.testing.assert_frame_equal(scorer.predict(data), scorer.predict(ROWS), check_exact=True)
    samples = [scorer.predict(DataSource(each, max_rows=9), id="grade").to_numpy() for each in (rows, ROWS)]
    assert samples[0].tolist() == samples[1].tolist()


def test_categories_that_are_empty_or_padded(tmp_path):
    def scores(kind, cells, *values):
        tests = [tag("SimplePredicate", field="a", operator="equal", value=each) for each in values]
        nodes = [tag("Node", test, score=at) for at, test in enumerate(tests)]
        scorer = pmmlfi.Scorer(read(tree(*nodes, node("True", -1), inputs="a"), {"a": kind, "y": "double"}))
        (tmp_path / "rows.csv").write_text("id,a\n" + "".join(f"1,{cell}\n" for cell in cells))
        return scorer.predict(tmp_path / "rows.csv")["y"].tolist()

    assert scores("string", [" a", "a", "b"], " a", "a", "b  ") == [0, 1, 2]
    assert scores(["", "a"], ["", "a", "NA"], "", "a") == [0, 1, -1]


@pytest.mark.parametrize("names", ["name\nc\na\n", "field\nname\nc\na\n", ["name", "c", "a"]])
def test_names_give_numbered_fields_their_columns(names, write):
    terms = [tag("NumericPredictor", name=name, coefficient=each) for name, each in [("x2", 1), ("x3", 10)]]
    markup = model(body=tag("RegressionTable", *terms, intercept=0), inputs=["x2", "x3"])
    scorer = pmmlfi.Scorer(pmmlfi.read(document(markup, ["x2", "x3", "y"])))
    rows = write("rows.csv", "Title\n\na,c,name\n1,2,3\n")
    given = write("names.txt", names) if isinstance(names, str) else names
    assert scorer.predict(DataSource(rows, names=given))["y"].tolist() == [12]
    with pytest.raises(DataError, match="knows its inputs by number"):
        scorer.predict(rows)
    with pytest.raises(DataError, match="2 names, too few for the model's field 'x3'"):
        scorer.predict(DataSource(rows, names=["a", "c"]))


def test_rows_with_no_prediction_are_counted():
    with pytest.warns(Note, match=r"1 of 2 rows have no prediction.*data row 2, which has no 'a'"):
        pmmlfi.Scorer(read(linear(a=1))).predict(pd.DataFrame({"a": [1, None]}))


def test_a_category_in_another_encoding_is_noted(write):
    scorer = pmmlfi.Scorer(
        read(tree(node("a == 温度", 1), node("True", 0), inputs="a"), {"a": "string", "y": "double"})
    )
    rows = write("rows.csv", "id,a\n1,温度\n".encode("gbk"))
    with pytest.warns(Note, match="likely cause is its encoding"):
        scorer.predict(rows)
    assert scorer.predict(DataSource(rows, encoding="gbk"))["y"].tolist() == [1]
