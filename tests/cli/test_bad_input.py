"""Bad input: exit status 2, one message with the place and the cause, and no file changed."""

import gzip
import re

import pytest
from support import FIXTURES, derived, document, local, model, run, segmentation

FOREST = (FIXTURES / "forest.pmml").read_bytes()
LAST_PREDICATE = FOREST.rindex(b"<SimplePredicate")
LAST_SCHEMA = FOREST.rindex(b"<MiningField")
LAUGHS = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(12))


def line_at(offset):
    return FOREST.count(b"\n", 0, offset) + 1


def with_doctype(declarations, text):
    content = document(model(inputs={"a": 1})).replace(
        b"<DataDictionary>", f"<DataDictionary>{text}".encode()
    )
    return f"<!DOCTYPE PMML [{declarations}]>".encode() + content


def nested(depth):
    markup = model()
    for _ in range(depth):
        markup = model("MiningModel", segmentation(markup))
    return document(markup)


BAD_MODELS = {
    "empty": (b"", "line 1: not well-formed XML"),
    "not XML": (b"age,income\n1,2\n", "line 1: not well-formed XML"),
    "binary": (bytes(range(256)), "line 1: not well-formed XML"),
    "not PMML": (b"\n<html/>", "line 2: not PMML: the root element is <html>"),
    "no model": (document(""), "holds no model"),
    "cut short": (FOREST[:LAST_PREDICATE], f"line {line_at(LAST_PREDICATE)}: .*cut short"),
    "broken inside a tree": (
        FOREST[:LAST_PREDICATE] + b"<" + FOREST[LAST_PREDICATE:],
        f"line {line_at(LAST_PREDICATE)}: not well-formed XML",
    ),
    "broken after trees": (
        FOREST[:LAST_SCHEMA] + b"&" + FOREST[LAST_SCHEMA:],
        f"line {line_at(LAST_SCHEMA)}: not well-formed XML",
    ),
    "gzip cut short": (gzip.compress(FOREST)[:-50], "gzip data is damaged or cut short"),
    "unknown encoding": (b'<?xml version="1.0" encoding="x"?>' + document(model()), "encoding"),
    "a cycle": (
        document(model(body=local(derived("p", "q"), derived("q", "a", "p")))),
        r"line \d+: derived fields form a cycle: (p -> q -> p|q -> p -> q)",
    ),
    "an empty Segment": (
        document(model("MiningModel", segmentation(""))),
        r"line \d+: the Segment has no model",
    ),
    "entity bomb": (with_doctype(f'<!ENTITY e0 "ha">{LAUGHS}', "&e12;"), "entities expand past the limit"),
    "elements too deep": (
        document(model("TreeModel", "<Node>" * 3000 + "</Node>" * 3000)),
        "deeper than the limit of 2,048",
    ),
    "models too deep": (nested(101), "deeper than the limit of 100"),
    "comments left open": (b"<PMML>" + b"<!--<?" * 100_000, "not well-formed XML"),
}


def assert_refused(result, pattern):
    assert (result.code, result.stdout) == (2, "")
    assert re.fullmatch(f"Error: .*{pattern}.*\n", result.stderr), result.stderr


@pytest.mark.parametrize("command", ["show", "query", "lineage", "validate", "annotate"])
@pytest.mark.parametrize("case", BAD_MODELS)
def test_a_bad_model(case, command, write, tmp_path):
    content, cause = BAD_MODELS[case]
    path = write("bad.pmml", content)
    options = ["--from", FIXTURES / "importances.csv", "--in-place"] * (command == "annotate")
    assert_refused(run(command, path, *options), f"bad.pmml.*{cause}")
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], content)


@pytest.mark.parametrize("command", ["show", "query"])
@pytest.mark.parametrize("text", ["NaN", "INF", "high", ""])
def test_a_stated_value_that_is_not_a_finite_number(command, text, write):
    path = write("m.pmml", document(model(inputs={"a": text})))
    assert_refused(run(command, path), f"m.pmml, line 11: the importance of 'a' is '{text}'")


@pytest.mark.parametrize("command", ["show", "query"])
def test_stated_values_too_large_to_sum(command, write):
    path = write("m.pmml", document(model(inputs={"a": 1.7e308, "b": 1.7e308})))
    assert_refused(run(command, path), "m.pmml, line 11: the importance of 'a'")


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("name,importance\nage,1\ndebt,inf", [], "t.csv, line 3: the importance of 'debt' is 'inf'"),
        ("name,importance\nage,1\nincme,1", [], "t.csv, line 3: .*no feature 'incme'. Did you mean 'income'"),
        ("name,importance\nage,1", ["--segment", "/8"], "no segment '/8': / has segments 1 to 7"),
        ("name,importance\nage,1", ["--segment", "/0"], "no segment '/0'"),
        ("segment,name,importance\n/1,age,1\n/1/1,age,1", [], "t.csv, line 3: .*/1 has no segments"),
        ("segment,name,importance\n/1,age,1", ["--segment", "/2"], "t.csv: has no rows for segment /2"),
        ("importance\n1\n2", [], "no names.*--names"),
        ("name,importance\nage,1", ["--model", "2"], "no model '2'"),
    ],
)
def test_a_bad_table_or_option(table, options, message, write):
    path = write("m.pmml", FOREST)
    assert_refused(run("annotate", path, "--from", write("t.csv", table), "--in-place", *options), message)
    assert path.read_bytes() == FOREST


@pytest.mark.parametrize("name", ["absent/out.pmml", ".", "x" * 300])
def test_an_unwritable_path(name, tmp_path):
    table = FIXTURES / "importances.csv"
    result = run("annotate", FIXTURES / "boosted.pmml", "--from", table, "-o", tmp_path / name)
    assert_refused(result, "cannot be written")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["show", "query", "validate"])
@pytest.mark.parametrize("name", ["absent.pmml", "x" * 300])
def test_an_unreadable_path(command, name, tmp_path):
    assert_refused(run(command, tmp_path / name), f"{name}: cannot be read")


@pytest.mark.parametrize(
    "template", ['<!ENTITY e SYSTEM "{text}">', '<!ENTITY % outside SYSTEM "{dtd}"> %outside;']
)
def test_external_entities_are_never_loaded(template, write):
    text, dtd = write("outside.txt", "private"), write("outside.dtd", '<!ENTITY e "private">')
    path = write("m.pmml", with_doctype(template.format(text=text.as_uri(), dtd=dtd.as_uri()), "&e;"))
    result = run("query", path, "--xpath", "string(/)")
    assert_refused(result, "m.pmml, line")
    assert "private" not in result.stderr


def test_an_external_dtd_is_never_loaded(write):
    dtd = write("outside.dtd", "not a DTD, so loading it would fail")
    path = write(
        "m.pmml", f'<!DOCTYPE PMML SYSTEM "{dtd.as_uri()}">'.encode() + document(model(inputs={"a": 1}))
    )
    assert run("query", path, "--xpath", "//@importance") == (0, "1\n", "")
