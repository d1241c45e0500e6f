import re
import subprocess
import sys

import pyarrow.csv
import pytest
from markup import node, table, tree
from support import (
    CORPUS,
    FIXTURES,
    LOANS,
    REFERENCED_EXPORTS,
    ROOT,
    document,
    export_file,
    model,
    rows_of,
    run,
    tag,
)

import pmmlfi
from pmmlfi.auditing.audit import RULES
from pmmlfi.errors import DataError
from pmmlfi.tables import reading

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


def with_rows(*rows):
    cells = (tag("row", tag("name", name), tag("importance", str(value))) for name, value in rows)
    listed = tag("Extension", tag("InlineTable", *cells), name="X-FeatureImportances")
    sums = {field: sum(value for name, value in rows if name == field) for field in "ab"}
    markup = model(body=table(a=1, b=1), inputs=sums)
    return document(markup.replace("<MiningSchema>", f"<MiningSchema>{listed}")).decode()


def verified(expected):
    fields = tag("VerificationFields", *(tag("VerificationField", field=name, column=name) for name in "aby"))
    row = tag("row", tag("a", "1"), tag("b", "1"), tag("y", str(expected)))
    check = tag("ModelVerification", fields, tag("InlineTable", row))
    return document(model(body=table(a=1, b=2) + check)).decode()


def glm(labels):
    """Only the parameter labelled `a` has a PPCell."""
    names = {label: f"p{at}" for at, label in enumerate(labels)}
    body = tag("ParameterList", *(tag("Parameter", name=name, label=label) for label, name in names.items()))
    body += tag("PPMatrix", tag("PPCell", value=1, predictorName="a", parameterName=names["a"]))
    body += tag("ParamMatrix", *(tag("PCell", parameterName=name, beta=2) for name in names.values()))
    return document(model("GeneralRegressionModel", body, modelType="generalLinear")).decode()


LOST = ["(Intercept)", "a", "bTRUE"]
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
    "E007": (verified(expected=4), {}, ""),
    "E008": (glm(LOST), {}, "b"),
    "W001": (document(STUMPS, FIELDS).decode(), {}, ""),
    "W002": (annotated().replace('name="t" usageType', 'name="t" importance="1" usageType'), {}, "t"),
    "W003": (annotated({"a": 0.7, "b": 0.4, "c": -0.1}), {}, "c"),
    "W004": (annotated({"a": 0.9, "b": 0.05, "c": 0.05}), {}, "a"),
    "W005": (annotated({"a": 0.5, "unused": 0.5}, WITH_UNUSED), {}, "unused"),
    "W006": (annotated().replace(">c=y<", ">gone<"), {}, "gone"),
    "W007": (annotated(), {"forbid": ["unusd"]}, "unusd"),
    "W008": (with_rows(("a", 0.25), ("a", 0.25), ("b", 0.5)), {}, "a"),
    "N001": (annotated({"a": 5, "b": 3, "c": 2}), {}, ""),
    "N002": (annotated(markup=WITH_UNUSED), {}, "unused"),
    "N003": (annotated({"a": 0.5, "b": 0.5, "c": 0}), {}, ""),
    "N004": (annotated({"a": 0.5, "b": 0.3, "c=x": 0.2}), {}, "c"),
    "N006": (with_rows(("a", 0.3), ("a", 0.3), ("b", 0.2), ("b", 0.2)), {}, ""),
}


def errors_in(model, data=None):
    return [finding for finding in pmmlfi.audit(model, data) if finding.severity == "error"]


def test_a_clean_file_has_no_findings():
    assert pmmlfi.audit(pmmlfi.read(annotated().encode()), forbid=["unused"], max_share=0.5) == []


@pytest.mark.parametrize("code", sorted(PLANTED))
def test_each_rule_catches_its_planted_fault(code, write):
    text, policy, field = PLANTED[code]
    findings = pmmlfi.audit(pmmlfi.read(text.encode()), **policy)
    assert field in [finding.field for finding in findings if finding.code == code]
    assert code not in [
        finding.code for finding in pmmlfi.audit(pmmlfi.read(text.encode()), ignore=[code], **policy)
    ]
    flags = ["--forbid", *policy["forbid"]] if policy else []
    assert run("audit", write("m.pmml", text), "--select", code, *flags).code == (code[0] == "E")
    assert run("audit", write("m.pmml", text), "--select", "E001", "--fail-on", code, *flags).code == 1


def test_each_rule_that_needs_only_the_file_has_a_planted_fault():
    assert {code for code, each in RULES.items() if not each.needs_data and code[0] != "P"} == set(PLANTED)


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        (verified(expected=3), []),
        (glm(["(Intercept)", "a"]), []),
        (glm(["a", None]), []),
        (glm(["bTRUE", "a"]), ["b"]),
        (glm(["a", "first", "second"]), [""]),
        (document(model(body=table(a=1, gone=2))).decode(), ["gone"]),
    ],
)
def test_a_sound_export_is_told_from_a_broken_one(text, fields):
    assert [each.field for each in errors_in(pmmlfi.read(text.encode()))] == fields


def test_failed_verification_is_told_once(write):
    result = run("audit", write("m.pmml", verified(expected=4)), "--data", write("r.csv", "a,b\n1,2\n3,1\n"))
    assert (result.stdout + result.stderr).count("fails 1 of its own 1 ModelVerification") == 1


def test_counts_that_are_mixed_with_gains_are_named():
    mixed = with_rows(("a", 21), ("a", 438.2), ("b", 43), ("b", 788.9))
    (finding,) = pmmlfi.audit(pmmlfi.read(mixed.encode()), select="W")
    assert re.match("2 features are listed twice.* One is a count", finding.message)


@pytest.mark.parametrize(
    ("code", "options", "status"),
    [
        ("W004", "", 0),
        ("W004", "--fail-on warning", 1),
        ("W004", "--fail-on W003,dominant-field", 1),
        ("W004", "--fail-on W003", 0),
        ("W004", "--fail-on W --ignore W004", 0),
        ("W004", "--fail-on W004 --ignore W", 1),
        ("W004", "--fail-on warning --select E", 1),
        ("W004", "--fail-on warning --select E --ignore W004", 0),
        ("W004", "--fail-on warning --select W003", 0),
        ("N001", "--fail-on warning", 0),
        ("N001", "--fail-on note", 1),
        ("W004", "--fail-on warnign", 2),
        ("W004", "--fail-on reversed-order", 2),
    ],
)
def test_what_else_gives_status_1(code, options, status, write):
    assert run("audit", write("m.pmml", PLANTED[code][0]), *options.split()).code == status


@pytest.mark.parametrize(
    ("words", "offered"),
    [("--select E00", "E003"), ("--ignore W001,no-s", "W001,no-skill"), ("--fail-on wa", "warning")],
)
def test_rules_complete_in_the_shell(words, offered, monkeypatch):
    monkeypatch.setenv("_PMMLFI_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"pmmlfi audit {words}")
    monkeypatch.setenv("COMP_CWORD", "3")
    assert f"plain,{offered}" in run().stdout.splitlines()


def test_without_data_neither_pandas_nor_numba_is_loaded():
    code = f"import pmmlfi, sys; pmmlfi.audit({str(FIXTURES / 'tree.pmml')!r}, forbid='age', max_share=0.1)"
    code += "; sys.exit(bool({'pandas', 'numba', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_path_a_document_and_a_scorer_are_audited_alike():
    path = FIXTURES / "tree.pmml"
    models = [path, pmmlfi.read(path), pmmlfi.Scorer(path)]
    expected = pmmlfi.audit(path, LOANS)
    assert [pmmlfi.audit(each, pyarrow.csv.read_csv(LOANS)) for each in models] == [expected] * 3
    findings, failures = pmmlfi.audit_files([*models, 3], LOANS)
    assert (findings, len(failures)) == (expected * 3, 1)


def test_many_files_share_one_reading_of_the_data_and_one_progress(monkeypatch):
    opened, done, original = [], [], reading._open
    monkeypatch.setattr(reading, "_open", lambda *given: opened.append(given) or original(*given))
    pmmlfi.audit_files([FIXTURES / "tree.pmml", FIXTURES / "forest.pmml"], LOANS, progress=done.append)
    assert len(opened) == 1
    assert (done == sorted(done), 0.5 in done, done[-1]) == (True, True, 1)


def test_the_hook_runs_the_audit_on_models():
    hook = dict(re.findall(r"^[- ] (\w+): (.*)", (ROOT / ".pre-commit-hooks.yaml").read_text(), re.MULTILINE))
    assert [bool(re.search(hook["files"], each)) for each in ("a.pmml", "a.PMML.gz", "pom.xml")] == [1, 1, 0]
    assert run(*hook["entry"].split()[1:], "--forbid=age", FIXTURES / "tree.pmml").code == 1


def test_an_unknown_rule_is_refused():
    with pytest.raises(DataError, match="no rule 'E9'"):
        pmmlfi.audit(pmmlfi.read(annotated().encode()), select=["E9"])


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
