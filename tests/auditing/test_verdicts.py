import pandas as pd
import pytest
from support import FIXTURES, LOANS, SHARED, answers, export_file, needs_shared, run

import pmmlfi


def verdict(document, data):
    (finding,) = pmmlfi.audit(document, data, select=["V"])
    return finding.message


def stating(name, measure, change=lambda values: values):
    document = pmmlfi.read(FIXTURES / f"{name}.pmml")
    values = pd.Series(answers(name)["importances"][measure], answers(name)["features"])
    document.annotate(change(values[values > 0]))
    return document


def upside_down(values):
    return pd.Series(values.sort_values().to_numpy(), values.sort_values(ascending=False).index)


@pytest.mark.parametrize(
    ("name", "measure", "method"),
    [
        ("tree", "feature_importances_", "gain (total)"),
        ("boosted", "feature_importances_", "gain (total)"),
        ("xgboost", "total_gain", "gain (total)"),
        ("xgboost", "weight", "splits"),
        ("lightgbm", "gain", "gain (total)"),
    ],
)
def test_the_method_is_named(name, measure, method, loans):
    assert verdict(stating(name, measure), loans).startswith(f"confirmed: the stated values match {method}")


@needs_shared
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("decision-tree-audit", "confirmed: the stated values match gain (total)"),
        ("gradient-boosting-audit", "confirmed: the stated values match gain (total)"),
        ("xgboost-audit", "confirmed: the stated values match gain (average"),
        ("lightgbm-auto-missing", "confirmed: the stated values match splits"),
        ("random-forest-audit", ("unverifiable", "approximately confirmed")),
    ],
)
def test_the_references(name, words):
    assert verdict(
        pmmlfi.read(export_file(name, "reference")), SHARED / "exports" / name / "data.csv"
    ).startswith(words)


@pytest.mark.parametrize("name", ["tree", "boosted"])
def test_only_the_training_rows_contradict(name, loans):
    false = stating(name, "feature_importances_", upside_down)
    assert verdict(false, loans).startswith("contradicted")
    assert verdict(false, loans[:250]).startswith("unverifiable")
    assert not verdict(stating(name, "feature_importances_"), loans[:250]).startswith("contradicted")


def test_split_counts_given_to_the_wrong_features_are_contradicted_on_any_rows(loans):
    assert verdict(stating("lightgbm", "split", upside_down), loans[:99]).startswith("contradicted")


def test_a_record_that_does_not_reproduce_is_an_error_only_on_its_own_data(loans, write):
    document = pmmlfi.read(FIXTURES / "logistic.pmml")
    document.annotate_computed(loans)
    edited = write(
        "edited.pmml",
        document.to_bytes().replace(b'coefficient="', b'coefficient="1', 1).replace(b'"1-', b'"-1'),
    )
    result = run("audit", edited, "--data", LOANS)
    assert (result.code, "E005" in result.stdout, "contradicted" in result.stdout) == (1, True, True)
    assert run("audit", edited, "--data", write("other.csv", loans[1:].to_csv(index=False))).code == 0


def test_data_that_does_not_fit_is_bad_input(loans, write):
    result = run(
        "audit",
        FIXTURES / "tree.pmml",
        "--data",
        write("rows.csv", loans.drop(columns="debt").to_csv(index=False)),
    )
    assert (result.code, "no column 'debt'" in result.stderr) == (2, True)
