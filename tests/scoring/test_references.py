"""Scores against JPMML-Evaluator's, and against the objects that the fixtures were exported from."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from lxml import etree
from support import (
    CORPUS,
    EXPORTS,
    FIXTURE_NAMES,
    FIXTURES,
    LOANS,
    SHARED,
    answers,
    export_file,
    needs_shared,
    rows_of,
)

import pmmlfi

# The corpus's files that cannot be scored, and what the refusal names.
REFUSED = {
    "email_headers": "cannot score BaselineModel",
    "gaussian_process": "cannot score GaussianProcessModel",
    "groc_arules": "cannot score AssociationModel",
    "dmg_model_selection_mining": "MiningModel has no Segmentation",
    "MiningModel_NoSegmentId": "no field .* is defined for this MiningField",
    "WeightedSegmentationTest": "lacks the field 'x1'",
    "titanic_gbm_4_2": "no field 'gbmValue' is defined",
}
# The producers' files that may be refused, and those that give a missing value no way through some trees.
REFUSED_EXPORTS = {
    "lightgbm-linear": "cannot score Regression inside a Node",
    "rpmml-glm-offset": r"no column 'offset\(log\(exposure\)\)'",
    "rpmml-lm-transforms": r"no column 'log\(income\)'",
}
STOPPED_BY_GAPS = ("catboost-classifier", "catboost-regressor-categories", "nyoka-lightgbm")


def folders(parent, pattern="*"):
    found = [pytest.param(each, id=each.name) for each in sorted(SHARED.glob(f"{parent}/{pattern}/"))]
    return found or [pytest.param(None, id="absent", marks=needs_shared)]


def assert_same_cell(found, expected, tolerance):
    if expected == "":
        assert found is None or found is pd.NA or found != found
    elif isinstance(found, list):
        assert ["" if each is None else str(each) for each in found] == [
            str(each) for each in json.loads(expected)
        ]
    elif isinstance(found, bool | np.bool_):
        assert str(found).lower() == expected.lower()
    elif isinstance(found, str) or found is None or found is pd.NA:
        assert str(found) == expected
    else:
        assert found == pytest.approx(float(expected), rel=tolerance, abs=tolerance)


def assert_agrees(path, rows, reference, stops_at_gaps=False):
    document = pmmlfi.read(path)
    tolerance = 1e-6 if b'"float"' in document.outline.content else 1e-9
    expected = pd.read_csv(reference, dtype=str, keep_default_na=False, skip_blank_lines=False)
    scorer = pickle.loads(pickle.dumps(pmmlfi.Scorer(document)))
    found = scorer.predict(rows, probabilities=True)
    assert len(found) == len(expected)
    assert not (scorer.compiled.verification and scorer.compiled.verification.mismatches)
    expected = expected.drop(
        columns=[name for name in expected if name.startswith("_output:prob")]
    )  # repeats
    visible = [name for name in expected if not name.startswith(("_p(", "_error"))]
    assert set(visible) <= set(scorer.predict(rows))
    has_reference = expected.pop("_error") == "" if "_error" in expected else expected.index >= 0
    if stops_at_gaps:
        has_reference &= ~(found.isna().all(axis=1) & pd.read_csv(rows).isna().any(axis=1))
    for name in expected:
        column = found[name.replace("_p(", "probability(")].tolist()
        for row in expected.index[has_reference]:
            if name.startswith("_p(") and expected[name][row] in ("", "nan"):
                continue  # JPMML leaves out a class with no votes, and underflows where we use logarithms
            try:
                assert_same_cell(column[row], expected[name][row], tolerance)
            except AssertionError:
                pytest.fail(f"row {row}, {name}: {column[row]!r}, expected {expected[name][row]!r}")


@pytest.mark.parametrize("export", EXPORTS)
def test_exports_score_as_in_jpmml(export):
    assert_agrees(export_file(export), export / "data.csv", export / "predictions.csv")


@pytest.mark.parametrize("path", CORPUS)
def test_the_corpus_scores_as_in_jpmml_or_is_refused_by_line(path):
    stem = path.name.removesuffix(".gz").removesuffix(".pmml")
    if stem in REFUSED:
        with pytest.raises(pmmlfi.PmmlfiError, match=rf", line \d+: .*{REFUSED[stem]}"):
            pmmlfi.Scorer(pmmlfi.read(path))
        return
    assert pmmlfi.Scorer(pmmlfi.read(path)).compiled.results
    for kind in ("", ".edge"):
        rows, expected = (path.with_name(f"{stem}{kind}.{part}.csv") for part in ("input", "expected"))
        if expected.exists():
            assert_agrees(path, rows, expected)


@pytest.mark.parametrize("case", folders("faults/scores"))
def test_each_known_fault_scores_as_expected(case):
    assert_agrees(case / "model.pmml", case / "rows.csv", case / "expected.csv")


@pytest.mark.parametrize("case", folders("producers"))
def test_producers_files_score_as_their_references(case):
    (path,) = case.glob("model.pmml*")
    if case.name in REFUSED_EXPORTS:
        with pytest.raises(pmmlfi.PmmlfiError, match=REFUSED_EXPORTS[case.name]):
            pmmlfi.Scorer(pmmlfi.read(path)).predict(case / "data.csv")
        return
    source = with_scikit_learns_leaves(path) if case.name == "nyoka-isolationforest" else path
    assert_agrees(source, case / "data.csv", case / "predictions.csv", case.name in STOPPED_BY_GAPS)


def with_scikit_learns_leaves(path):
    """Nyoka adds 1 and 0.15 to the depth of a leaf of one row and of two, where scikit-learn adds 0 and 1."""
    root = etree.parse(path).getroot()
    for leaf in root.iterfind(".//{*}Node[@score]"):
        if (rows := float(leaf.get("recordCount"))) <= 2:
            leaf.set("score", str(len(list(leaf.iterancestors("{*}Node"))) + rows - 1))
    return etree.tostring(root)


@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_fixtures_score_as_their_original_objects(name):
    expected = answers(name)
    found = pmmlfi.Scorer(pmmlfi.read(FIXTURES / f"{name}.pmml")).predict(LOANS)
    if "classes" in expected:
        columns = [f"probability({label})" for label in expected["classes"]]
        np.testing.assert_allclose(
            found[columns], expected["probabilities"], atol=1e-6 if name == "xgboost" else 1e-9
        )
        assert found[expected["target"]].tolist() == expected["predictions"]
    else:
        np.testing.assert_allclose(found[expected["target"]], expected["predictions"], atol=1e-9)


def test_a_pickled_scorer_scores_the_same_on_any_number_of_threads():
    scorer = pmmlfi.Scorer(pmmlfi.read(FIXTURES / "lightgbm.pmml"))
    rows = pd.concat([pd.read_csv(LOANS)] * 9)
    expected = scorer.predict(rows, jobs=1)
    pd.testing.assert_frame_equal(
        pickle.loads(pickle.dumps(scorer)).predict(rows, jobs=3), expected, check_exact=True
    )
    assert expected.index.equals(rows.index)


def test_features_are_what_the_estimator_saw():
    rows, loans = (
        rows_of("score", FIXTURES / "boosted.pmml", "--data", LOANS, "--features"),
        pd.read_csv(LOANS),
    )
    features = pd.DataFrame(rows)
    assert set(features) <= set(answers("boosted")["features"])
    np.testing.assert_allclose(features["debt_ratio"], loans.debt / loans.income, rtol=1e-6)
    assert features["housing=own"].tolist() == (loans.housing == "own").tolist()


def test_a_regressions_score_does_not_depend_on_the_rows_around_it():
    scorer, rows = pmmlfi.Scorer(pmmlfi.read(FIXTURES / "logistic.pmml")), pd.read_csv(LOANS)
    pieces = [scorer.predict(rows[start:stop]) for start, stop in ((0, 1), (1, 68), (68, None))]
    pd.testing.assert_frame_equal(pd.concat(pieces), scorer.predict(rows), check_exact=True)


def test_measuring_members_leaves_the_scorer_as_it_was():
    scorer = pmmlfi.Scorer(pmmlfi.read(FIXTURES / "forest.pmml"))
    before = pickle.dumps(scorer)
    scorer.predict(LOANS)
    pmmlfi.measure(scorer, LOANS, segment="/2")
    size = scorer.compiled.program.size
    pmmlfi.measure(scorer, LOANS, segment="/2")
    assert (pickle.dumps(scorer), scorer.compiled.program.size) == (before, size)


def with_comments(path):
    """The file with a comment before every tag and within every text, and with display names."""
    root = etree.fromstring(pmmlfi.read(path).to_utf8().split(b"?>", 1)[-1], etree.XMLParser(huge_tree=True))
    for element in list(root.iter("{*}*")):
        text, comment = element.text or "", etree.Comment(" <Value value='1'/> ")
        element.text, comment.tail = text[: len(text) // 2], text[len(text) // 2 :]
        element.insert(0, comment)
        if element.tag.endswith(("DataField", "DerivedField", "OutputField")):
            element.set("displayName", "xgb standardScaler(x)")
    return etree.tostring(root)


@pytest.mark.parametrize("case", [*folders("faults/scores"), *folders("producers", "*text*")])
def test_comments_and_display_names_change_no_score(case):
    rows = case / ("rows.csv" if case.parent.name == "scores" else "data.csv")
    path = case / "model.pmml"
    found, expected = (pmmlfi.Scorer(pmmlfi.read(each)).predict(rows) for each in (with_comments(path), path))
    pd.testing.assert_frame_equal(found, expected, check_exact=True)
