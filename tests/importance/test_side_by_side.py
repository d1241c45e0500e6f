import json

import numpy as np
import pandas as pd
import pytest
from markup import linear, read
from scipy.stats import spearmanr
from sklearn.metrics import f1_score
from support import FIXTURES, LOANS, rows_of, run

import pmmlfi
from pmmlfi.errors import DataError

TREE = FIXTURES / "tree.pmml"
COLUMNS = ["field", "importance", "share", "std", "low", "high"]


def test_several_methods_give_one_table_and_their_agreement():
    arguments = [
        "rank",
        TREE,
        "--data",
        LOANS,
        "--method",
        "stated",
        "--method",
        "gain",
        "--method",
        "permutation",
    ]
    table = pd.DataFrame(rows_of(*arguments, "--criterion", "gini", "--repeats", 2))
    assert list(table.columns) == ["method", *COLUMNS]
    shares = table.pivot(index="field", columns="method", values="share")
    assert shares.permutation.to_dict() == pmmlfi.rank(TREE, LOANS, repeats=2).share.to_dict()
    assert "stated and gain: rank correlation 1.00; shares 0% apart." in run(*arguments).stderr
    (pair,) = pmmlfi.compare(TREE, LOANS, ["gain", "permutation"], repeats=2).agreement().itertuples()
    assert pair.rank_correlation == pytest.approx(spearmanr(shares.gain, shares.permutation).statistic)
    assert pair.share_moved == pytest.approx((shares.gain - shares.permutation).abs().sum() / 2)


def test_several_metrics_give_one_table_and_their_records(tmp_path):
    arguments = ["--metric", "brier", "--metric", "auc", "--provenance", tmp_path / "record.json"]
    table = pd.DataFrame(rows_of("rank", TREE, "--data", LOANS, *arguments))
    assert list(table.columns) == ["metric", *COLUMNS]
    assert list(table.importance[table.metric == "roc_auc"]) == list(
        pmmlfi.rank(TREE, LOANS, metric="auc").importance
    )
    assert [each["metric"] for each in json.loads((tmp_path / "record.json").read_text())] == [
        "brier",
        "roc_auc",
    ]


def test_a_setting_that_no_method_takes_is_refused():
    with pytest.raises(DataError, match="`samples=` does not apply"):
        pmmlfi.compare(TREE, LOANS, ["gain", "splits"], samples=8)


def quarters(seed, spread_of_b=1.0):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(random.normal(size=(1200, 3)), columns=list("abc")).assign(quarter=[1, 2, 3] * 400)
    rows.loc[rows.quarter == 3, "b"] *= spread_of_b
    return rows.assign(y=rows.a + rows.b + rows.c / 2 + random.normal(size=1200))


def test_slices_mark_the_shares_that_differ_and_seldom_others():
    scorer, rows = pmmlfi.Scorer(read(linear(a=1, b=1, c=0.5), "abcy")), quarters(0, spread_of_b=2)
    table = pmmlfi.compare(scorer, rows, by="quarter").frame()
    assert list(table.columns) == ["slice", *COLUMNS, "differs"]
    third = table[table.slice == "3"].set_index("field")
    assert third.differs[["a", "b"]].tolist() == ["lower", "higher"]
    assert third.importance.to_dict() == pmmlfi.rank(scorer, rows[rows.quarter == 3]).importance.to_dict()
    alarms = [
        pmmlfi.compare(scorer, quarters(seed), by="quarter").frame().differs.any() for seed in range(40)
    ]
    assert sum(alarms) <= 5


def test_small_slices_are_named_and_too_many_are_refused(loans):
    rows = loans.assign(part=["rare"] * 5 + [None] * 195 + ["usual"] * 200)
    found = pmmlfi.compare(TREE, rows, by="part")
    assert list(found.rankings) == [("usual",), ("(missing)",)]
    assert any("'rare' have fewer than 20 rows" in each for each in found.notes)
    with pytest.raises(DataError, match="at most 100 slices"):
        pmmlfi.compare(TREE, loans, by="debt")


def test_stated_values_are_not_written_as_if_measured(tmp_path):
    assert "already states" in run("annotate", TREE, "--method", "stated", "-o", tmp_path / "out.pmml").stderr


def test_several_rankings_are_drawn_as_grouped_bars(tmp_path):
    path = FIXTURES / "tree.pmml"
    found = pmmlfi.compare(path, LOANS, ["stated", "splits"])
    (axes,) = found.plot().axes
    names = [each.get_text() for each in axes.get_yticklabels()]
    for method, bars in zip(found.shares(), axes.containers, strict=True):
        drawn = {names[round(bar.get_center()[1])]: bar.get_width() for bar in bars}
        assert drawn == pytest.approx(found.shares()[method].to_dict())
    assert run("rank", path, "--data", LOANS, "--by", "housing", "--plot", tmp_path / "p.svg").code == 0
    assert "95% interval" in (tmp_path / "p.svg").read_text()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"by": ["housing"]}, "`by=` must be"),
        ({"methods": 3}, "`method=` must be"),
        ({"metrics": [lambda y, p: abs(y - p).mean(), lambda y, p: abs(y - p).max()]}, "Two of the metrics"),
        ({"metrics": f1_score}, "holds probabilities"),
    ],
)
def test_a_wrong_argument_is_named(options, words):
    with pytest.raises(DataError, match=words):
        pmmlfi.compare(FIXTURES / "logistic.pmml", LOANS, repeats=1, **options)
