"""From any feature to its source fields."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FIXTURES, derived, document, local, model, rows_of, run, segmentation

import pmmlfi
from pmmlfi.lineage.dependence import Dependence
from pmmlfi.lineage.text import text_terms

FIELDS = {
    "a": "double",
    "b": "double",
    "c": "double",
    "m": ["x", "y=z", "p:q"],
    "flag": "boolean",
    "y": "double",
}
INPUTS = ["a", "b", "c", "m", "flag"]
MAPPED = """<MapValues outputColumn="o"><FieldColumnPair field="m" column="1"/>
    <FieldColumnPair field="flag" column="2"/></MapValues>"""
CALLED = '<Apply function="own"><FieldRef field="c"/><Constant>1</Constant><FieldRef field="b"/></Apply>'
FUNCTION = """<DefineFunction name="own"><ParameterField name="a"/><ParameterField name="k"/>
    <ParameterField name="unused"/><FieldRef field="a"/></DefineFunction>"""
DERIVED = local(
    derived("again", "product", "a", "c"),
    derived("mapped", expression=MAPPED),
    derived("called", expression=CALLED),
    derived("binned", expression='<Discretize field="again"/>'),
    derived("scaled", expression='<NormContinuous field="b"/>'),
    derived("a^b", "c"),
)
CONTENT = document(
    model(body=DERIVED, inputs=INPUTS), FIELDS, dictionary=FUNCTION + derived("product", "a", "b")
)
SOURCES = {
    "a": "a",
    "product": "a b",
    "again": "a b c",
    "mapped": "m flag",
    "called": "b c",
    "binned=low": "a b c",
    "scaled": "b",
    "m=x": "m",
    "m=y=z": "m",
    "m=p:q": "m",
    "flag=true": "flag",
    "a^2": "a",
    "a^b": "c",
    "a:b": "a b",
    "a^2:product": "a b",
    "a:m=x": "a m",
    "m=x:a": "a m",
    "isMissing(c)": "c",
}


def stated(content, importances, segment="/"):
    file = pmmlfi.read(content)
    file.annotate(importances, segment)
    return {name: value for name, value in file.model.segment(segment).stated_fields().items() if value}


@pytest.mark.parametrize(("feature", "sources"), SOURCES.items())
def test_importance_is_split_equally_among_distinct_sources(feature, sources):
    assert stated(CONTENT, {feature: 6}) == dict.fromkeys(sources.split(), 6 / len(sources.split()))


@given(st.dictionaries(st.sampled_from(list(SOURCES)), st.floats(-0.01, 100), min_size=1))
def test_the_total_is_conserved(values):
    assert math.fsum(stated(CONTENT, values).values()) == pytest.approx(math.fsum(values.values()), abs=1e-11)


def test_a_constant_is_kept_as_a_row_with_a_note():
    with pytest.warns(pmmlfi.errors.Note, match="no field carries"):
        assert stated(CONTENT, {"constant(1.0)": 1, "a": 2}) == {"a": 2}


def test_lineage_lists_each_derived_fields_sources():
    shares = {
        (row["name"], row["source"]): row["share"] for row in rows_of("lineage", FIXTURES / "tree.pmml")
    }
    assert shares == {("debt_ratio", "debt"): 0.5, ("debt_ratio", "income"): 0.5}


def test_members_may_give_one_name_different_meanings():
    members = [model(body=local(derived("d", source)), inputs=[source]) for source in "ab"]
    content = document(model("MiningModel", segmentation(*members)))
    assert [stated(content, {"d": 1}, path) for path in ("/1", "/2")] == [{"a": 1}, {"b": 1}]


def test_a_member_keeps_importance_on_its_ancestors_field_and_query_resolves_it(write):
    ensemble = model("MiningModel", local(derived("d", "a", "b")) + segmentation(model(inputs=["d", "a"])))
    file = pmmlfi.read(document(ensemble))
    file.annotate({"d": 0.5, "a": 0.25}, "/1")
    assert file.model.segments[0].field_importances.to_dict() == {"d": 0.5, "a": 0.25}
    assert file.query().set_index("field").importance.to_dict() == {"a": 0.5, "b": 0.25}
    assert file.query(["a", "b", "d"], as_written=True).importance.tolist() == [0.25, 0, 0.5]


def test_a_chains_output_leads_to_the_inputs_of_the_model_that_made_it():
    output = '<Output><OutputField name="predict(0)"/></Output>'
    links = segmentation(model(body=output), model(inputs=["predict(0)", "c"]), method="modelChain")
    content = document(model("MiningModel", links, "abc"), "abcy")
    assert stated(content, {"predict(0)": 4, "c": 1}) == {"a": 2, "b": 2, "c": 1}
    assert stated(content, {"predict(0)": 4}, "/2") == {"predict(0)": 4}
    rows = pmmlfi.read(content).lineage().to_numpy().tolist()
    assert rows == [["/1", "predict(0)", "a", 0.5], ["/1", "predict(0)", "b", 0.5]]


def test_a_long_line_of_derived_fields_needs_no_recursion():
    steps = [derived(f"d{number}", f"d{number - 1}" if number else "a") for number in range(3000)]
    assert stated(document(model(body=local(*steps))), {"d2999": 1}) == {"a": 1}


def test_query_gives_absent_fields_as_zero_and_skips_models_that_state_nothing(write):
    members = segmentation(model(inputs={"a": 1}), model(), model(inputs={"a": 3, "b": 4}))
    path = write("m.pmml", document(model("MiningModel", members, {"a": 9, "b": 9})))
    rows = [
        (row["segment"], row["model"], row["importance"]) for row in rows_of("query", path, "--field", "b")
    ]
    assert rows == [("/", "MiningModel", 9), ("/1", "RegressionModel", 0), ("/3", "RegressionModel", 4)]
    assert rows_of("query", path, "--field", "b", "--summary") == [
        {"file": str(path), "field": "b", "count": 2, "mean": 2, "std": pytest.approx(2), "min": 0, "max": 4}
    ]


def test_the_members_of_a_forest_average_to_its_root():
    forest = pmmlfi.read(FIXTURES / "forest.pmml")
    means = forest.query(summary=True).set_index("field")["mean"].to_dict()
    assert means == pytest.approx(forest.model.stated_fields(), abs=1e-12)


@pytest.mark.parametrize(
    ("field", "advice"), [("incme", "Did you mean 'income'"), ("debt_ratio", "--as-written")]
)
def test_a_field_that_could_only_give_zeros_is_refused(field, advice):
    result = run("query", FIXTURES / "forest.pmml", "--field", field)
    assert (result.code, result.stdout) == (2, "")
    assert advice in result.stderr


def test_a_file_of_transformations_alone_is_read_but_not_annotated(write):
    path = write("t.pmml", document("", "ab", dictionary=derived("total", "a", "b")))
    assert [(row["name"], row["source"]) for row in rows_of("lineage", path)] == [
        ("total", "a"),
        ("total", "b"),
    ]
    assert run("validate", path).code == 0
    assert run("query", path, "--xpath", "//DerivedField/@name").stdout == "total\n"
    with pytest.raises(pmmlfi.PmmlfiError, match="transformations but no model"):
        pmmlfi.read(path).annotate({"a": 1})


@pytest.mark.parametrize(
    ("inside", "unused"),
    [
        ("<!-- Regression, NumericPredictor -->", ["b"]),
        ('<Regression><RegressionTable><NumericPredictor name="b"/></RegressionTable></Regression>', []),
    ],
)
def test_only_markup_makes_a_tree_read_more_than_it_tests(inside, unused):
    test = '<SimplePredicate field="a" operator="lessThan" value="1"/>'
    tree = model("TreeModel", f"<Node><True/><Node>{test}{inside}</Node></Node>")
    assert Dependence(pmmlfi.read(document(tree)).scope).unused_inputs == unused


def test_terms_are_found_in_an_index_and_in_a_call_of_one():
    function = """<DefineFunction name="count"><ParameterField name="term"/><ParameterField name="a"/>
        <TextIndex textField="a"><FieldRef field="term"/></TextIndex></DefineFunction>"""
    call = '<Apply function="count"><Constant>good<!-- ! --> phone</Constant><FieldRef field="b"/></Apply>'
    index = '<TextIndex textField="a"><Constant>late</Constant></TextIndex>'
    body = local(derived("one", expression=call), derived("two", expression=index), derived("three", "a"))
    scope = pmmlfi.read(document(model(body=body), dictionary=function)).scope
    found = {field.name: term for field, term in text_terms(scope).items()}
    assert found == {"one": ("b", "good phone"), "two": ("a", "late")}
    assert [scope.source_names(name) for name in found] == [["b"], ["a"]]
