import pytest
from lxml import etree
from support import FIXTURE_NAMES, FIXTURES, SHARED, document, model, needs_shared, rows_of, run

import pmmlfi
from pmmlfi.document.validation import VERSIONS

REGRESSION = model(body='<RegressionTable intercept="0"/>')
ATTRIBUTES = [
    *(f'importance="{value}"' for value in ("0.5", "1e-3", "-2", "7", "high", "NaN")),
    *(f'usageType="{value}"' for value in ("target", "group", "order", "frequencyWeight", "other")),
    *(f'invalidValueTreatment="{value}"' for value in ("asIs", "asMissing", "asValue")),
    *(f'missingValueTreatment="{value}"' for value in ("asMean", "asValue", "returnInvalid")),
    *('invalidValueReplacement="1"', 'optype="ordinal"', 'lowValue="low"', 'outliers="asIs"', 'weight="1"'),
]


def with_attribute(attribute, version="4.4"):
    return document(REGRESSION.replace('name="a"', f'name="a" {attribute}'), version=version)


def line_of(content, text):
    return content[: content.index(text)].count(b"\n") + 1


@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_real_exports_are_valid(name):
    assert run("validate", FIXTURES / f"{name}.pmml") == (0, "", "No problems found.\n")


@needs_shared
@pytest.mark.parametrize("version", VERSIONS)
def test_our_schemas_judge_a_mining_field_as_the_dmgs_do(version):
    xsd = SHARED / "xsd" / f"pmml-{version.replace('.', '-')}.xsd"
    files = {attribute: pmmlfi.read(with_attribute(attribute, version)) for attribute in ATTRIBUTES}
    refused_by_dmg = [attribute for attribute, file in files.items() if file.validate(xsd)]
    assert 0 < len(refused_by_dmg) < len(ATTRIBUTES)
    assert [attribute for attribute, file in files.items() if file.validate()] == refused_by_dmg


def test_an_error_gives_its_line_and_exit_status_1(write):
    path = write("m.pmml", content := with_attribute('importance="1e-3"', "4.2"))
    (problem,) = pmmlfi.read(path).validate()
    assert problem[:3] == (str(path), line_of(content, b"1e-3"), "error")
    assert "importance" in problem.message
    assert run("validate", path).code == 1


@pytest.mark.parametrize("attribute", ['x-weight="1"', 'missingValueTreatment="x-returnInvalid"'])
def test_vendor_markup_is_a_note(attribute, write):
    assert [row["severity"] for row in rows_of("validate", write("m.pmml", with_attribute(attribute)))] == [
        "note"
    ]


def test_vendor_markup_hides_no_error():
    problems = pmmlfi.read(with_attribute('x-weight="1" importance="high"')).validate()
    assert sorted(problem.severity for problem in problems) == ["error", "note"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"<data:importance>", b"<data:importance>x"),
        (b"sumOfImportances", b"total"),
        (b"<row>", b"<row><a/>"),
    ],
)
def test_a_damaged_importance_table_is_an_error(old, new):
    content = (FIXTURES / "tree.pmml").read_bytes().replace(old, new, 1)
    problem = pmmlfi.read(content).validate()[0]
    assert (problem.severity, problem.line) == ("error", line_of(content, new))


@needs_shared
def test_the_users_schema_checks_tree_bodies_too(write):
    xsd = SHARED / "xsd" / "pmml-4-4.xsd"
    assert {row["severity"] for row in rows_of("validate", FIXTURES / "xgboost.pmml", "--xsd", xsd)} == {
        "note"
    }
    content = (FIXTURES / "tree.pmml").read_bytes().replace(b"lessOrEqual", b"atMost", 1)
    schema = etree.XMLSchema(file=xsd)
    assert not schema.validate(etree.fromstring(content))
    assert [problem.line for problem in pmmlfi.read(content).validate(xsd)] == [
        e.line for e in schema.error_log
    ]


def test_a_schema_that_is_replaced_is_read_again(write):
    file = pmmlfi.read(document(REGRESSION))
    schema = """<schema xmlns="http://www.w3.org/2001/XMLSchema" targetNamespace="http://www.dmg.org/PMML-4_4">
        <element name="{}"/></schema>"""
    assert file.validate(write("s.xsd", schema.format("PMML"))) == []
    assert [problem.severity for problem in file.validate(write("s.xsd", schema.format("Other")))] == [
        "error"
    ]


@pytest.mark.parametrize("content", ["", "<a/>", "not XML"])
def test_a_bad_schema_is_bad_input(content, write):
    result = run("validate", FIXTURES / "tree.pmml", "--xsd", write("s.xsd", content))
    assert result.code == 2
    assert "s.xsd: cannot be used as a schema" in result.stderr
