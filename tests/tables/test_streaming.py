"""Scoring in batches gives what scoring at once does."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from markup import linear, node, read, tree
from pmmlfi.cli.main import main
from support import FIXTURES, LOANS, run

import pmmlfi
from pmmlfi.errors import DataError, collected_notes
from pmmlfi.tables.columns import numbers
from pmmlfi.tables.reading import read_table
from pmmlfi.tables.source import DataSource

pytestmark = pytest.mark.usefixtures("small_batches")
BOOSTED = FIXTURES / "boosted.pmml"


@pytest.fixture(scope="module")
def scorer():
    return pmmlfi.Scorer(BOOSTED)


def both_ways(scorer, path):
    """The scores and the notes, which must be the same at once and in batches."""
    with collected_notes() as notes:
        whole = scorer.predict(path)
    with collected_notes() as summed:
        batches = list(scorer.batches(path))
    assert len(batches) > 3
    pd.testing.assert_frame_equal(pd.concat(batches), whole, check_exact=True, check_dtype=False)
    assert summed == notes
    return whole, notes


@pytest.mark.parametrize("suffix", ["csv", "parquet", "feather"])
def test_notes_are_summed_over_batches(suffix, scorer, loans, tmp_path):
    loans.loc[[50, 399], "housing"], loans["tenure"] = "boat", np.nan
    getattr(loans, f"to_{suffix}")(tmp_path / "rows")
    scores, (empty, rejected) = both_ways(scorer, tmp_path / "rows")
    assert np.flatnonzero(scores["default"].isna()).tolist() == [50, 399]
    assert "no row has a value for 'tenure'" in empty
    assert "2 of 400 rows have no prediction: 2 where 'housing'" in rejected


def table(write, cells, separator=";"):
    return write("t.csv", f"id{separator}a\n" + "".join(f"{n}{separator}{c}\n" for n, c in enumerate(cells)))


@pytest.mark.parametrize(
    ("first", "last", "separator", "value"),
    [("1,234", "1,5", ";", 1.234), ("1.234", '"1,5"', ",", 1234), ("1.234", "1.5", ";", 1.234)],
)
def test_the_last_row_can_settle_the_first_one(first, last, separator, value, write):
    path = table(write, [first, *"7" * 300, last], separator)
    scores, _ = both_ways(pmmlfi.Scorer(read(linear(a=1))), path)
    assert scores["y"].iloc[[0, -1]].tolist() == [value, 1.5]


@pytest.mark.parametrize(
    "cells", [["39.885", *"7" * 300], ["39.885", "0.5", *"7" * 300, "1,5"]], ids=["no proof", "both marks"]
)
def test_a_number_with_two_readings_is_refused_whatever_the_batch(cells, write):
    scorer, path = pmmlfi.Scorer(read(linear(a=1))), table(write, cells)
    for score in (scorer.predict, lambda data: list(scorer.batches(data))):
        with pytest.raises(DataError, match=r"line 2, column 'a': '39\.885' could be 39\.885 or 39885"):
            score(path)


@pytest.mark.parametrize(("last", "is_april"), [("25/12/2026", 1), ("12/25/2026", 0)])
def test_the_last_row_can_settle_the_order_of_day_and_month(last, is_april, write):
    markup = tree(node("a == 2026-04-03", 1), node("True", 0), inputs="a")
    scorer = pmmlfi.Scorer(read(markup, {"a": "date", "y": "double"}))
    scores, _ = both_ways(scorer, table(write, [*["03/04/2026"] * 200, last]))
    assert scores["y"].tolist() == [*[is_april] * 200, 0]


def test_a_row_of_totals_is_no_record(write):
    scorer, rows = pmmlfi.Scorer(read(linear(a=1))), table(write, [2] * 300).read_text()
    for score in (scorer.predict, lambda data: list(scorer.batches(data))):
        with pytest.raises(DataError, match="line 302: holds the totals"):
            score(write("t.csv", rows + "Total;600\n" + ";\n" * 200))
    for record in ("Total;5\n", "Last;600\n"):
        assert len(scorer.predict(write("t.csv", rows + record))) == 301


def test_padding_is_skipped_even_where_it_fills_a_batch(scorer, write):
    scores, _ = both_ways(scorer, write("t.csv", LOANS.read_text() + ",,,,,,,,,\n" * 200))
    assert len(scores) == 400


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.parquet", "out.json"])
def test_scores_are_written_with_their_ids(name, scorer, loans, tmp_path):
    loans["key"] = [f"{number:04}" for number in range(400)]
    loans.loc[:20, "housing"] = "boat"  # the first batches have no prediction to tell a type by
    loans.to_csv(tmp_path / "rows.csv", index=False)
    result = run("score", BOOSTED, "--data", tmp_path / "rows.csv", "--id", "KEY", "-o", tmp_path / name)
    assert (result.code, result.stdout) == (0, "")
    if name.endswith("parquet"):
        written = pd.read_parquet(tmp_path / name)
    elif name.endswith("json"):
        written = pd.DataFrame(json.loads((tmp_path / name).read_text()))
    else:
        written = pd.read_csv(tmp_path / name, dtype={"key": str})
    expected = pd.concat([loans["key"], scorer.predict(loans)], axis=1)
    pd.testing.assert_frame_equal(written, expected, check_dtype=False, rtol=1e-13)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_late_failure_leaves_the_old_output(name, write, tmp_path):
    rows, output = write("rows.csv", LOANS.read_text() + "1,2\n"), write(name, "old")
    result = run("score", BOOSTED, "--data", rows, "-o", output)
    assert (result.code, "line 402: has 2 cells" in result.stderr) == (2, True)
    assert (set(tmp_path.iterdir()), output.read_text()) == ({rows, output}, "old")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "parts/rows.csv"], "would become one of its parts"),
        (["-o", "parts"], "is one of the inputs"),
        (["-o", "out.xlsx"], "not as .xlsx"),
        (["-o", "out.csv", "--format", "json"], "does not go with"),
        (["--id", "default"], "also a column of the result"),
        (["--id", "kee"], "no column 'kee'"),
    ],
)
def test_options_that_cannot_hold_are_refused(options, message, write, tmp_path, monkeypatch):
    write("parts/rows.csv", LOANS.read_text())
    monkeypatch.chdir(tmp_path)
    result = run("score", BOOSTED, "--data", "parts", *options)
    assert (result.code, result.stdout, message in result.stderr) == (2, "", True), result.stderr


def test_either_input_can_be_stdin():
    def piped(model, data, stdin):
        return CliRunner().invoke(
            main, ["score", str(model), "--data", str(data), "-o", "-"], stdin.read_bytes()
        )

    expected = run("score", BOOSTED, "--data", LOANS, "--format", "csv").stdout
    assert piped(BOOSTED, "-", LOANS).stdout == piped("-", LOANS, BOOSTED).stdout == expected
    assert "Only one input" in piped("-", "-", LOANS).stderr


def test_a_sample_depends_on_the_seed_alone(loans, tmp_path):
    def sampled(data, seed=0, count=50):
        table = read_table(DataSource(data, max_rows=count, seed=seed), ["n"])
        rows = numbers(table, table.require("n")).values.astype(int).tolist()
        assert numbers(table, table.require("debt")).values.tolist() == loans.debt[rows].tolist()
        return rows

    loans["n"] = range(400)
    loans.to_parquet(tmp_path / "t.parquet")
    (tmp_path / "t.csv").write_text(loans.to_csv(index=False).replace("\n", "\n,,,,,,,,,,\n", 9))
    rows = sampled(loans)
    assert rows == sampled(tmp_path / "t.csv") == sampled(tmp_path / "t.parquet") == sorted(set(rows))
    assert (len(rows), sampled(loans, count=400)) == (50, list(range(400)))
    drawn = np.concatenate([sampled(loans, seed) for seed in range(40)])
    assert np.histogram(drawn, 4, (0, 400))[0] == pytest.approx([500] * 4, abs=4 * (500 * 0.75) ** 0.5)


def test_scoring_leaves_no_trace_in_the_scorer(scorer, loans):
    before = pickle.dumps(scorer)
    scorer.predict(loans.assign(housing="a private value"))
    assert pickle.dumps(scorer) == before


def test_dask_scores_partitions_on_a_cluster(scorer, loans):
    distributed, dd = pytest.importorskip("distributed"), pytest.importorskip("dask.dataframe")
    rows = dd.from_pandas(loans, npartitions=4).query("index >= 150")  # which leaves one empty
    options = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(**options):
        found = rows.map_partitions(scorer.predict, jobs=1, meta=scorer.predict(loans.head())).compute()
    pd.testing.assert_frame_equal(found, scorer.predict(loans)[150:], check_dtype=False, check_exact=True)
