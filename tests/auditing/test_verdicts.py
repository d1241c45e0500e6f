import re

import numpy as np
import pandas as pd
import pytest
from markup import read, table
from support import FIXTURES, LOANS, SHARED, answers, export_file, model, needs_shared, run

import pmmlfi
from pmmlfi.auditing.agreement import agreement_of
from pmmlfi.auditing.audited import AuditedModel
from pmmlfi.auditing.evidence import Evidence
from pmmlfi.methods.permutation import Permutation
from pmmlfi.studies import study_of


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
        ("random-forest-audit", "unverifiable"),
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


@pytest.mark.parametrize(
    ("name", "method", "options"),
    [
        ("boosted", "permutation", {"members": True, "repeats": 1}),
        ("boosted", "permutation", {"features": True, "metric": "roc_auc", "seed": 3}),
        ("tree", "permutation", {"groups": {"money": ["debt", "income"]}, "weights": "age"}),
        ("xgboost", "gain", {"members": True, "average": True}),
        ("lightgbm", "splits", {"members": True}),
        ("forest", "shap", {"members": True}),
        ("network", "shap", {"samples": 4}),
        ("logistic", "coefficients", {"features": True}),
        ("logistic", "correlation", {}),
        ("network", "hybrid", {}),
        ("network", "weight", {}),
    ],
)
def test_what_pmmlfi_writes_is_valid_and_confirmed(name, method, options):
    written = pmmlfi.read(FIXTURES / f"{name}.pmml")
    written.annotate_computed(LOANS, method, **options)
    written = pmmlfi.read(written.to_bytes())
    findings = pmmlfi.audit(written, LOANS, select=["E", "V"])
    assert [each.message for each in findings] == [
        f"confirmed: the recorded {method} reproduces on this data."
    ]
    assert [each for each in written.validate() if each.severity == "error"] == []


def test_a_record_names_the_target_for_the_audit(loans):
    written, rows = pmmlfi.read(FIXTURES / "tree.pmml"), loans.rename(columns={"default": "label"})
    assert [each.code for each in pmmlfi.audit(written, rows, select="W")] == ["W013"]
    written.annotate_computed(rows, target="label")
    assert [each.code for each in pmmlfi.audit(written, rows, select="W,V")] == ["V001"]


def test_a_members_record_is_checked_too():
    written = pmmlfi.read(FIXTURES / "forest.pmml")
    written.annotate_computed(method="splits", members=True)
    before, after = written.to_bytes().rsplit(b"<pmmlfi:Measure ", 1)
    edited = before + b"<pmmlfi:Measure " + after.replace(b'value="', b'value="1', 1)
    last = written.model.segments[-1].path
    assert [each.segment for each in pmmlfi.audit(pmmlfi.read(edited), LOANS, select="E005")] == [last]


@pytest.mark.parametrize("name", ["forest", "xgboost", "lightgbm", "boosted"])
def test_a_method_that_is_merely_near_is_not_named(name, loans):
    written = pmmlfi.read(FIXTURES / f"{name}.pmml")
    written.annotate(pmmlfi.rank(written, loans[:200], seed=1).share)
    assert not re.search("confirmed.*(gain|cover|splits|shap)|cover|shap", verdict(written, loans))


def test_a_forests_gain_is_said_to_be_near_and_is_not_confirmed(loans):
    message = verdict(FIXTURES / "forest.pmml", loans)
    assert re.match(r"unverifiable: .* within \d\.\d% .* gain \(total\), which scikit-learn writes", message)


def test_rounded_values_are_approximately_confirmed(loans):
    rounded = stating("tree", "feature_importances_", lambda values: values.round(3))
    assert re.match(r"approximately confirmed: .* from gain \(total\)", verdict(rounded, loans))


def order_finding(rows, **stated):
    markup = model(body=table(a=3, b=2, c=1, d=0.5), inputs=stated)
    (finding,) = pmmlfi.audit(read(markup, "abcdy"), rows, select="W009,W010,N005")
    return finding.code, finding.message


ROWS = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 5)), columns=list("abcdz"))
ROWS["y"] = 3 * ROWS.a + 2 * ROWS.b + ROWS.c + 0.5 * ROWS.d + ROWS.z / 9


@pytest.mark.parametrize(
    ("stated", "code", "words"),
    [
        ((4, 3, 2, 1), "N005", "agreement 1.00"),
        ((-4, 3, -2, 1), "N005", "agreement 1.00"),
        ((4, 3, 1, 2), "N005", "agreement 0.9"),
        ((1, 2, 3, 4), "W009", "is the reverse of the measured one: agreement -1.00"),
        ((3.0, 3.01, 3.02, 1), "N005", "agreement 0.9"),
        ((1, 1, 1, 1), "W010", "agreement 0.00"),
        ((4, 3, 90, 1), "W010", "'c' states 91.8%"),
    ],
)
def test_the_stated_order_is_held_against_the_measured_one(stated, code, words):
    found, message = order_finding(ROWS, **dict(zip("abcd", stated, strict=True)))
    assert (found, words in message) == (code, True), message


def test_noise_gives_no_order_to_disagree_with():
    code, message = order_finding(ROWS.assign(y=ROWS.y.to_numpy()[::-1]), a=1, b=2, c=3, d=4)
    assert (code, "not checked" in message) == ("N005", True)


@pytest.mark.parametrize(
    ("change", "codes"),
    [
        (lambda labels: labels, []),
        (lambda labels: labels.sample(frac=1, random_state=0).to_numpy(), ["W011"]),
        (lambda labels: labels.map({"yes": "no", "no": "yes"}), ["W012"]),
    ],
)
def test_a_model_with_no_skill_or_with_swapped_classes_is_named(change, codes, loans):
    findings = pmmlfi.audit(FIXTURES / "tree.pmml", loans.assign(default=change(loans.default)), select="W")
    assert [each.code for each in findings] == codes


MISSTATED = ("V002", "W009", "W010")


@needs_shared
def test_producers_own_tables_pass_and_their_reversals_do_not():
    cases = pd.read_csv(SHARED / "producers" / "INDEX.tsv", sep="\t", index_col="case").fillna("")
    unwarned = []
    for path in sorted(SHARED.glob("producers/*/field-importances.csv")):
        folder, case = path.parent, cases.loc[path.parent.name]
        written, target = pmmlfi.read(next(folder.glob("model.pmml*"))), case.target or None
        written.annotate_from(folder / "importances.csv", column=case.column or None)
        findings = pmmlfi.audit(written, folder / "data.csv", target=target)
        assert [each for each in findings if each.severity == "error" or each.code in MISSTATED] == []
        assert not any(re.search("(match|from) (permutation|cover)", each.message) for each in findings)
        written.annotate(upside_down(written.model.field_importances))
        if not pmmlfi.audit(written, folder / "data.csv", target=target, select="W009,W010"):
            unwarned.append(folder.name)
    # One cannot be scored, and the other has only one field.
    assert set(unwarned) <= {"lightgbm-linear", "sklearn-tfidf-logistic"}


def test_a_group_is_held_against_the_sum_of_its_fields():
    written = read(model(body=table(a=3, b=2, c=1, d=0.5), inputs={"a": 4, "b": 3, "c": 2, "d": 1}), "abcdy")
    evidence = Evidence(study_of(written, ROWS), Permutation(groups={"both": ["a", "b"]}))
    agreement = agreement_of(AuditedModel(written.scope, evidence))
    assert (agreement.score, agreement.shares[0][:2]) == (1, ("both", 0.7))
