"""The expected values are worked out by hand, and agree with JPMML-Evaluator wherever it gives one."""

from datetime import date
from math import erf, log

import numpy as np
import pytest
from markup import call, constant, linear, predict, ref, table
from support import derived, local, model, tag

from pmmlfi.errors import InvalidMarkupError, Note, UnsupportedError

FIELDS = {
    "x": "double",
    "i": "integer",
    "s": "string",
    "t": "boolean",
    "f": "float",
    "d": "date",
    "m": "dateTime",
}
ROWS = {
    "x": [2.5, -2.5, None],
    "i": [7, -7, None],
    "s": [" Ab ", "12", None],
    "t": [True, False, None],
    "f": [0.1, 1.5, None],
    "d": ["2020-03-04", "1959-12-31", None],
    "m": ["2020-03-04T05:06:07", "1959-12-31T23:59:59", None],
}
POINTS = "".join(tag("LinearNorm", orig=orig, norm=norm) for orig, norm in ((-1, 0), (0, 1), (2, 5)))
BIN = tag("DiscretizeBin", tag("Interval", closure="openClosed", rightMargin=-2.5), binValue=1)
PAIRS = tag("FieldColumnPair", field="s", column="s"), tag("FieldColumnPair", field="i", column="i")
ENTRIES = "<InlineTable><row><s>12</s><i>-7</i><out>1.5</out></row></InlineTable>"
TWICE = tag(
    "DefineFunction", tag("ParameterField", name="p"), call("*", "p", 2), name="twice", optype="continuous"
)


def evaluate(expression, data_type="double"):
    field = tag(
        "OutputField",
        expression,
        name="out",
        dataType=data_type,
        feature="transformedValue",
        optype="categorical",
    )
    markup = model(body=tag("Output", field) + table(1), inputs=list(FIELDS))
    return predict(markup, FIELDS | {"y": "double"}, TWICE, **ROWS)["out"]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (call("/", "i", 2), [3, -3, None]),
        (call("/", "i", 2.0), [3.5, -3.5, None]),
        (call("*", "f", 3), [float(np.float32(0.1) * np.float32(3)), 4.5, None]),
        (call("modulo", "i", 3), [1, 2, None]),
        (call("pow", "x", 0), [1, 1, None]),
        (call("round", "x"), [3, -2, None]),
        (call("rint", "x"), [2, -2, None]),
        (call("threshold", "x", 0), [1, 0, None]),
        (call("erf", "x"), [erf(2.5), -erf(2.5), None]),
        (call("normalCDF", "x", 2.5, 2), [0.5, 0.00620966532577613, None]),
        (call("min", "x", 1), [1, -2.5, 1]),
        (call("avg", "x", "i"), [4.75, -4.75, None]),
        (call("median", "x", "i", 0), [2.5, -2.5, 0]),
        (call("+", "x", 1, mapMissingTo=5), [3.5, -1.5, 5]),
        (call("ln", "x", invalidValueTreatment="asMissing", defaultValue=9), [log(2.5), 9, 9]),
        (call("if", "t", 1), [1, None, None]),
        (call("if", "t", 1, 2, mapMissingTo=0.5), [1, 2, 0.5]),
        (call("if", call("greaterThan", "x", 0), call("ln", "x"), 0), [log(2.5), 0, None]),
        (call("stringLength", "s"), [4, 2, None]),
        (call("dateDaysSinceYear", "d", 1960), [(date(2020, 3, 4) - date(1960, 1, 1)).days, -1, None]),
        (call("dateSecondsSinceYear", "m", 2020), [63 * 86400 + 18367, -21915 * 86400 - 1, None]),
        (call("dateSecondsSinceMidnight", "m"), [18367, 86399, None]),
        (call("twice", call("twice", "x")), [10, -10, None]),
        (tag("FieldRef", field="x", mapMissingTo=4), [2.5, -2.5, 4]),
        (tag("NormDiscrete", field="i", value="7.0", mapMissingTo=3), [1, 0, 3]),
        (tag("NormContinuous", POINTS, field="x"), [6, -1.5, None]),
        (tag("NormContinuous", POINTS, field="x", outliers="asExtremeValues"), [5, 0, None]),
        (tag("Discretize", BIN, field="x", defaultValue=9, mapMissingTo=8), [9, 1, 8]),
        (tag("MapValues", *PAIRS, ENTRIES, outputColumn="out", defaultValue=4, mapMissingTo=6), [4, 1.5, 6]),
        (tag("MapValues", PAIRS[0], ENTRIES, outputColumn="out"), [None, 1.5, None]),
    ],
)
def test_numbers(expression, expected):
    np.testing.assert_allclose(np.array(evaluate(expression), float), np.array(expected, float), rtol=1e-12)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (call("equal", "f", 0.1), [True, False, None]),
        (call("equal", "s", 12), [False, True, None]),
        (call("lessThan", "i", 7.5), [True, True, None]),
        (call("greaterThan", "d", constant("2020-01-01", "date")), [True, False, None]),
        (call("isIn", "i", 7, 2), [True, False, False]),
        (call("and", "t", call("isNotMissing", "x")), [True, False, False]),
        (call("or", "t", call("isMissing", "x")), [True, False, True]),
        (call("not", "t"), [False, True, None]),
        (call("isValid", "x"), [True, True, False]),
        (call("matches", "s", constant(r"^\d+$")), [False, True, None]),
    ],
)
def test_truths(expression, expected):
    assert evaluate(expression, "boolean") == expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (call("concat", "i", constant("|"), "x", "t"), ["7|2.5true", "-7|-2.5false", "|"]),
        (call("uppercase", call("trimBlanks", "s")), ["AB", "12", None]),
        (call("substring", "s", 2, 2), ["Ab", "2", None]),
        (call("replace", "s", constant("(b)"), constant("[$1]")), [" A[b] ", "12", None]),
        (call("formatNumber", "x", constant("%.0f")), ["3", "-3", None]),
        (call("formatDatetime", "d", constant("%m/%d/%y")), ["03/04/20", "12/31/59", None]),
        (call("*", "x", 1e7), ["2.5E7", "-2.5E7", None]),
    ],
)
def test_texts(expression, expected):
    assert evaluate(expression, "string") == expected


def test_an_undefined_result_fails_its_row_and_is_reported():
    with pytest.warns(
        Note, match=r"1 of 3 rows have no prediction: 1 where 'ln' at <bytes>, line \d+ has no defined"
    ):
        assert evaluate(call("ln", "x")) == pytest.approx([log(2.5), None, None])


@pytest.mark.parametrize(
    ("expression", "error", "words"),
    [
        (tag("TextIndex", constant("word"), textField="s", tokenize="false"), UnsupportedError, "tokenize"),
        (tag("Lag", field="x"), UnsupportedError, "Lag"),
        (call("vendor:magic", "x"), UnsupportedError, "function='vendor:magic'"),
        (call("matches", "s", constant(r"\p{javaMirrored}")), UnsupportedError, "regular expression"),
        (call("+", "x"), InvalidMarkupError, "1 arguments"),
        (ref("xx"), InvalidMarkupError, "no field 'xx'.*Did you mean 'x'"),
    ],
)
def test_what_cannot_be_computed_is_refused_by_line(expression, error, words):
    with pytest.raises(error, match=rf"line \d+: .*{words}"):
        evaluate(expression)


def test_a_long_line_of_derived_fields_is_followed():
    fields = [derived(f"d{n}", expression=call("+", f"d{n - 1}" if n else "a", 1)) for n in range(3000)]
    markup = model(body=local(*fields) + table(d2999=1), inputs="a")
    assert predict(markup, a=[0.5])["y"] == [3000.5]


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ("", [None, 1, 8, None, None]),
        ('invalidValueTreatment="asIs"', [-1, 1, 8, None, None]),
        ('invalidValueTreatment="asMissing" missingValueReplacement="3"', [3, 1, 8, 3, 3]),
        ('invalidValueTreatment="asValue" invalidValueReplacement="4"', [4, 1, 8, None, None]),
        ('outliers="asExtremeValues" lowValue="2" highValue="5"', [None, 2, 5, None, None]),
        (
            'outliers="asMissingValues" lowValue="0" highValue="5" missingValueReplacement="3"',
            [None, 1, 3, 3, 3],
        ),
    ],
)
def test_treatments(attributes, expected, monkeypatch):
    import markup

    declared = '<Interval closure="closedClosed" leftMargin="0" rightMargin="10"/>'
    declared += '<Value value="-99" property="missing"/>'
    plain = markup.document
    monkeypatch.setattr(
        markup,
        "document",
        lambda *parts, **more: plain(*parts, **more).replace(
            b'"double"/>', f'"double">{declared}</DataField>'.encode(), 1
        ),
    )
    treated = linear(a=1).replace('name="a"/>', f'name="a" {attributes}/>', 1)
    assert predict(treated, a=[-1, 1, 8, -99, None])["y"] == expected
