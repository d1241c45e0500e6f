"""Gain against the libraries' own values, for models whose training the file does not describe."""

import gzip
import json
import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markup import compound, node, read, tree
from support import FIXTURES, LOANS, SHARED, needs_shared

import pmmlfi

HERE = Path(__file__).parent
ANSWERS = json.loads((HERE / "learners" / "answers.json").read_text())
MAKE = runpy.run_path(str(HERE / "learners" / "make.py"))
ROWS, INPUTS = MAKE["rows"](), MAKE["INPUTS"]


def gain(name, rows=ROWS, **options):
    return pmmlfi.rank(HERE / "learners" / f"{name}.pmml.gz", rows, "gain", **options).reindex(INPUTS)


@pytest.mark.parametrize("name", ANSWERS)
def test_gain_is_the_librarys_own(name):
    found, answers = gain(name), ANSWERS[name]
    if "gain" in answers:
        # XGBoost takes each gain as a difference of float32 sums, so its error goes with their size.
        error = np.abs(found.importance.fillna(0) - answers["gain"]).max()
        assert error < 1e-7 * sum(answers["gain"])
    else:
        np.testing.assert_allclose(found.share.fillna(0), answers["share"], atol=1e-9)
    assert found.attrs["fitsLeaves"]
    assert found.attrs["exact"] == (name != "extra-trees")  # whose random thresholds hide the criterion


@pytest.mark.parametrize("name", ANSWERS)
def test_other_rows_are_told_from_the_training_rows(name):
    found = gain(name, ROWS[:300])
    assert not found.attrs["exact"]
    assert not found.attrs["fitsLeaves"]


@pytest.mark.parametrize(("name", "is_forest"), [("xgboost-forest", True), ("xgboost-weighted", False)])
def test_other_rows_still_tell_a_forest_from_boosting(name, is_forest):
    assert ("at a time" in gain(name, ROWS[:300]).attrs["assumed"]) == is_forest


@pytest.mark.parametrize("name", [name for name in ANSWERS if "cover" in ANSWERS[name]])
def test_cover_is_xgboosts_own(name):
    found = gain(name, criterion="cover").importance.fillna(0)
    np.testing.assert_allclose(found, ANSWERS[name]["cover"], rtol=1e-6)


@pytest.mark.parametrize("name", [name for name in ANSWERS if "saved gain" in ANSWERS[name]])
def test_a_saved_lightgbm_model_differs_by_its_six_digits(name):
    """The gains that it held while training are matched more closely than those that it reads back."""
    found, live, saved = gain(name).importance.fillna(0), ANSWERS[name]["gain"], ANSWERS[name]["saved gain"]
    np.testing.assert_allclose(found, saved, rtol=5e-6)  # half a unit in the sixth digit
    assert np.abs(found - live).sum() < np.abs(found - saved).sum() / 3


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("entropy-tree", "criterion", "entropy"),
        ("poisson-tree", "criterion", "poisson"),
        ("squared-tree", "criterion", "squared_error"),
        ("weighted-tree", "classWeights", "A=1, B=2, C=5"),
        ("xgboost-weighted", "classWeights", "1=3, 0=1"),
        ("xgboost-poisson", "lambda", 3),
        ("forest", "classWeights", None),
    ],
)
def test_the_result_says_what_was_inferred(name, setting, value):
    assert gain(name).attrs.get(setting) == value


@pytest.mark.parametrize(
    ("name", "criterion"), [("poisson-tree", "squared_error"), ("xgboost-gamma", "squared_error")]
)
def test_a_criterion_that_did_not_grow_the_trees_is_not_exact(name, criterion):
    assert not gain(name, criterion=criterion).attrs["exact"]


@pytest.mark.parametrize("name", ["weighted-tree", "forest", "xgboost-forest", "lightgbm-tweedie"])
def test_a_record_of_gain_reproduces(name):
    document = pmmlfi.read(HERE / "learners" / f"{name}.pmml.gz")
    document.annotate(pmmlfi.measure(document, ROWS, "gain"))
    assert "V001" in {finding.code for finding in pmmlfi.audit(document, ROWS)}


@pytest.mark.parametrize("name", ["forest-gain-format-1.pmml.gz", "missing-branch-splits-format-1.pmml"])
def test_what_the_first_release_recorded_is_confirmed(name):
    rows = LOANS if "forest" in name else pd.DataFrame({"a": [0, 0, 2], "b": [1, 3, 1], "y": [2, 3, 4]})
    codes = {finding.code for finding in pmmlfi.audit(HERE / "stored" / name, rows)}
    assert "V001" in codes
    assert "E005" not in codes


def test_a_models_name_changes_nothing(loans):
    markup = (FIXTURES / "boosted.pmml").read_bytes()
    renamed = markup.replace(b"<MiningModel ", b'<MiningModel modelName="xgb and lightgbm" ')
    plain, named = (pmmlfi.rank(pmmlfi.read(each), loans, "gain") for each in (markup, renamed))
    pd.testing.assert_frame_equal(plain, named)
    assert named.attrs["criterion"] == "squared_error"


def test_rows_that_a_surrogate_decides_count_on_its_side():
    sides = (compound("surrogate", f"a {sign} 1", f"b {sign} 1") for sign in ("<", ">="))
    document = read(tree(*(node(each, score) for each, score in zip(sides, (0, 4), strict=True))))
    rows = pd.DataFrame({"a": [0, None, 2, None], "b": [2, 0, 0, 2], "y": [0, 0, 4, 4]})
    assert pmmlfi.rank(document, rows, "gain").importance.to_dict() == {"a": 16, "b": 0}


def test_the_threads_change_nothing():
    markup = gzip.decompress((HERE / "learners" / "xgboost-weighted.pmml.gz").read_bytes())
    rows = pd.concat([ROWS] * 12)
    one, two = (pmmlfi.rank(pmmlfi.read(markup), rows, "gain", jobs=jobs) for jobs in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)


@needs_shared
def test_every_producers_gain_is_matched_where_it_is_called_exact():
    index = pd.read_csv(SHARED / "producers" / "INDEX.tsv", sep="\t", index_col=0).target.dropna()
    exact = []
    for own in SHARED.glob("producers/*/own-gain.csv"):
        if (case := own.parent.name) == "lightgbm-linear":
            continue
        found = pmmlfi.rank(
            own.with_name("model.pmml"), own.with_name("data.csv"), "gain", target=index.get(case)
        )
        expected = pd.read_csv(own, index_col=0).iloc[:, 0]
        if found.attrs["exact"]:
            exact.append(case)
            assert found.share.sub(expected / expected.sum(), fill_value=0).abs().max() < 1e-6, case
    assert len(exact) >= 12


def test_xgboost_behind_doubles_is_replayed_in_float32():
    """R's pmml and Nyoka write such files, in which a row at a threshold can take the other branch."""
    markup = gzip.decompress((HERE / "learners" / "xgboost-poisson.pmml.gz").read_bytes()).decode()
    in_doubles = re.sub(
        r'(operator="\w+" value=")([^"]+)',
        lambda found: f"{found[1]}{np.float32(found[2]):.9g}",
        markup.replace('dataType="float"', 'dataType="double"').replace('x-mathContext="float"', ""),
    )
    found = pmmlfi.rank(pmmlfi.read(in_doubles.encode()), ROWS, "gain").reindex(INPUTS)
    np.testing.assert_allclose(found.share, gain("xgboost-poisson").share, atol=1e-6)
    assert found.attrs["exact"]
