import pytest
from lxml import etree
from support import FIXTURES, document, model, run

import pmmlfi

FOREST = FIXTURES / "forest.pmml"


@pytest.mark.parametrize(
    "expression",
    [
        "//MiningField[@name = 'age']/@importance",
        "/PMML/MiningModel/MiningSchema/MiningField[2]/@name",
        "count(//Segment[@id > 2.5]/@id)",
        "//SimplePredicate[@field = 'age']/@value",
        "count(//Node)",
        "count(//@score)",
        "count(//TreeModel/*/*/@score)",
        "count(//TreeModel[Node/Node]/@functionName)",
        "string-length(//TreeModel[1])",
        "sum(//row[name = 'age']/importance)",
        "boolean(//ScoreDistribution)",
    ],
)
def test_results_are_those_of_lxml_on_a_file_without_namespaces(expression):
    content = FOREST.read_bytes()
    plain = etree.fromstring(content.replace(b' xmlns="', b' was="').replace(b"data:", b""))
    expected = plain.xpath(expression)
    assert expected
    assert pmmlfi.read(content).xpath(expression) == expected


def test_a_filter_on_text_sees_into_tree_bodies():
    tree = model("TreeModel", "<Node><Array>text</Array></Node>").replace("\n", "").replace("  ", "")
    assert pmmlfi.read(document(tree)).xpath("//TreeModel[. = 'text']/@functionName") == ["regression"]


@pytest.mark.parametrize("namespace", ["", 'xmlns="https://www.dmg.org/PMML-4_1"', 'xmlns="urn:other"'])
def test_any_namespace_will_do(namespace):
    content = document(model(inputs={"a": 0.5})).replace(
        b'xmlns="http://www.dmg.org/PMML-4_4"', namespace.encode()
    )
    assert pmmlfi.read(content).xpath("//MiningField[@name = $name]/@importance", name="a") == ["0.5"]


def test_prefixes_are_allowed_and_strings_are_left_alone():
    file = pmmlfi.read(document(model(inputs=["a:b"]), ["a:b", "y"]))
    file.annotate({"a:b": 2})
    assert file.xpath("//pmml:row[data:name = 'a:b']/data:importance") == ["2.0"]
    assert file.xpath("//row[name = 'a:b']/child::importance") == ["2.0"]


@pytest.mark.parametrize(
    ("expression", "printed"),
    [
        ("count(//Segment)", "7\n"),
        ("//Segment[1]/@id = $namespaces", "true\n"),
        ("1 div 0", "Infinity\n"),
        ("//Application", '<Application name="SkLearn2PMML package" version="0.133.1"/>\n'),
        ("//Absent", ""),
    ],
)
def test_the_command_prints_one_result_a_line(expression, printed):
    assert run("query", FOREST, "--xpath", expression, "--var", "namespaces=1") == (0, printed, "")


@pytest.mark.parametrize("expression", ["//[", "$unbound", "nothing()", "", "//a\0"])
def test_a_bad_expression_is_refused(expression):
    with pytest.raises(pmmlfi.PmmlfiError, match="cannot be run"):
        pmmlfi.read(FOREST).xpath(expression)
