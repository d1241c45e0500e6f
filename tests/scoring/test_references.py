"""Scores against JPMML-Evaluator's, and against the objects that the fixtures were exported from."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from support import CORPUS, EXPORTS, FIXTURE_NAMES, FIXTURES, LOANS, answers, export_file, rows_of

import pmmlfi
from pmmlfi.errors import UnsupportedError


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


def assert_agrees(path, rows, reference):
    document = pmmlfi.read(path)
    tolerance = 1e-6 if b'"float"' in document.outline.content else 1e-9
    expected = pd.read_csv(reference, dtype=str, keep_default_na=False, skip_blank_lines=False)
    scorer = pickle.loads(pickle.dumps(pmmlfi.Scorer(document)))
    found = scorer.predict(rows, probabilities=True)
    assert len(found) == len(expected)
    expected = expected.drop(
        columns=[name for name in expected if name.startswith("_output:prob")]
    )  # repeats
    visible = [name for name in expected if not name.startswith(("_p(", "_error"))]
    assert set(visible) <= set(scorer.predict(rows))
    has_reference = expected.pop("_error") == "" if "_error" in expected else expected.index >= 0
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
    kinds = [kind for kind in ("", ".edge") if path.with_name(f"{stem}{kind}.expected.csv").exists()]
    if kinds and b"TextIndex" not in pmmlfi.read(path).outline.content:
        for kind in kinds:
            assert_agrees(
                path, *(path.with_name(f"{stem}{kind}.{part}.csv") for part in ("input", "expected"))
            )
        return
    try:
        assert pmmlfi.Scorer(pmmlfi.read(path)).compiled.results
    except pmmlfi.PmmlfiError as error:
        assert ", line " in str(error)
        assert not kinds or (isinstance(error, UnsupportedError) and "TextIndex" in str(error))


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
