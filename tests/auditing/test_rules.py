import re

import pytest
from markup import call, ensemble, linear, node, table, tree
from support import (
    CORPUS,
    FIXTURES,
    LOANS,
    REFERENCED_EXPORTS,
    derived,
    document,
    export_file,
    local,
    model,
    rows_of,
    run,
    tag,
)

import pmmlfi
from pmmlfi.auditing.findings import CHECKS
from pmmlfi.errors import DataError

FIELDS = {"a": "double", "b": "double", "c": ["x", "y", "z"], "unused": "double", "t": "double"}
STUMPS = tree(
    node("a < 1", 1), node("b < 1", 2), node("c == x", 3), node("True", 4), inputs=["a", "b", "c"], target="t"
)
CLEAN = {"a": 0.5, "b": 0.3, "c=x": 0.1, "c=y": 0.1}


def annotated(importances=CLEAN, markup=STUMPS):
    found = pmmlfi.read(document(markup, FIELDS))
    found.annotate(importances)
    return found.to_bytes().decode()


def computed():
    found = pmmlfi.read(document(WITH_UNUSED, FIELDS))
    found.annotate_computed(method="splits")
    return found.to_bytes().decode()


WITH_UNUSED = STUMPS.replace("</MiningSchema>", '<MiningField name="unused"/></MiningSchema>')
PLANTED = {
    "E001": (annotated().replace('importance="0.5"', 'importance="NaN"'), {}, "a"),
    "E002": (
        annotated().replace('"numberOfImportances" value="4"', '"numberOfImportances" value="5"'),
        {},
        "",
    ),
    "E003": (annotated().replace('importance="0.5"', 'importance="0.501"'), {}, "a"),
    "E004": (computed().replace('name="unused"', 'name="unused" importance="0.2"'), {}, "unused"),
    "E006": (computed().replace('name="b" value="1.0"', 'name="b" value="2.0"'), {}, "a"),
    "P001": (annotated(), {"forbid": ["B"]}, "b"),
    "P002": (annotated(), {"max_share": 0.4}, "a"),
    "W001": (document(STUMPS, FIELDS).decode(), {}, ""),
    "W002": (annotated().replace('name="t" usageType', 'name="t" importance="1" usageType'), {}, "t"),
    "W003": (annotated({"a": 0.7, "b": 0.4, "c": -0.1}), {}, "c"),
    "W004": (annotated({"a": 0.9, "b": 0.05, "c": 0.05}), {}, "a"),
    "W005": (annotated({"a": 0.5, "unused": 0.5}, WITH_UNUSED), {}, "unused"),
    "W006": (annotated().replace(">c=y<", ">gone<"), {}, "gone"),
    "W007": (annotated(), {"forbid": ["unusd"]}, "unusd"),
    "N001": (annotated({"a": 5, "b": 3, "c": 2}), {}, ""),
    "N002": (annotated(markup=WITH_UNUSED), {}, "unused"),
    "N003": (annotated({"a": 0.5, "b": 0.5, "c": 0}), {}, ""),
    "N004": (annotated({"a": 0.5, "b": 0.3, "c=x": 0.2}), {}, "c"),
}


def errors_in(model, data=None):
    return [finding for finding in pmmlfi.audit(model, data) if finding.severity == "error"]


def test_a_clean_file_has_no_findings():
    assert pmmlfi.audit(pmmlfi.read(annotated().encode()), forbid=["unused"], max_share=0.5) == []


@pytest.mark.parametrize("code", sorted(CHECKS))
def test_each_rule_catches_its_planted_fault(code, write):
    text, policy, field = PLANTED[code]
    findings = pmmlfi.audit(pmmlfi.read(text.encode()), **policy)
    assert field in [finding.field for finding in findings if finding.code == code]
    assert code not in [
        finding.code for finding in pmmlfi.audit(pmmlfi.read(text.encode()), ignore=[code], **policy)
    ]
    flags = [
        part
        for name, value in policy.items()
        for part in (f"--{name.replace('_', '-')}", *(value if name == "forbid" else [value]))
    ]
    assert run("audit", write("m.pmml", text), "--select", code, *flags).code == (code[0] in "EP")


def test_an_unknown_rule_is_refused():
    with pytest.raises(DataError, match="no rule 'E9'"):
        pmmlfi.audit(pmmlfi.read(annotated().encode()), select=["E9"])


HIDDEN = local(derived("inner", "b"), derived("outer", expression=call("*", "inner", "a")))
OUTPUT = '<Output><OutputField name="o" dataType="double"/></Output>'


@pytest.mark.parametrize(
    ("markup", "depends"),
    [
        (model(body=HIDDEN + table(outer=1)), True),
        (model(body=HIDDEN + table(a=1)), False),
        (ensemble("sum", tree(node("outer < 1", 1), inputs=["outer"]), before=HIDDEN), True),
        (ensemble("selectFirst", (linear(a=1), "b < 1")), True),
        (ensemble("modelChain", linear(0, OUTPUT, None, b=1), linear(o=1)), True),
        (ensemble("modelChain", model(body=OUTPUT + table(a=1), target=None), linear(o=1)), False),
        (
            model(
                body=tag("Output", tag("OutputField", call("abs", "b"), name="d", feature="decision"))
                + table(a=1)
            ),
            True,
        ),
        (model("GaussianProcessModel"), True),
    ],
)
def test_a_forbidden_field_is_found_through_any_derivation(markup, depends):
    assert bool(pmmlfi.audit(pmmlfi.read(document(markup)), forbid=["b"], select=["P001"])) == depends


@pytest.mark.parametrize("export", REFERENCED_EXPORTS)
def test_only_the_lost_interactions_are_errors_among_the_references(export):
    errors = errors_in(pmmlfi.read(export_file(export, "reference")))
    assert [each.field for each in errors] == (
        ["horsepower", "weight", "acceleration"] if export.name == "polynomial-auto" else []
    )
    assert all(each.code == "E003" and re.search("interactions .* is lost", each.message) for each in errors)


@pytest.mark.parametrize("path", CORPUS)
def test_the_corpus_has_no_errors(path):
    assert errors_in(pmmlfi.read(path)) == []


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


def test_a_folder_is_audited_in_order_past_a_broken_file(write):
    write("models/1.pmml", PLANTED["E003"][0])
    write("models/2.pmml", "<PMML")
    folder = write("models/3.pmml", PLANTED["W001"][0]).parent
    result = run("audit", folder, "--format", "csv")
    assert result.code == 2
    assert [line.split(",")[2] for line in result.stdout.splitlines()] == ["code", "E003", "W001"]
    assert "2.pmml, line 1" in result.stderr
    assert list(rows_of("audit", folder / "3.pmml")[0]) == [
        "file",
        "segment",
        "code",
        "severity",
        "field",
        "message",
    ]
