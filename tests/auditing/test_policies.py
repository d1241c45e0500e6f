"""Each gate fails on its fault, passes on a clean file, and never passes where it cannot be checked."""

import re

import numpy as np
import pandas as pd
import pytest
from markup import call, ensemble, linear, node, read, table, tree, weighted
from support import FIXTURES, LOANS, derived, document, local, model, run, tag

import pmmlfi
from pmmlfi.errors import DataError, Note


def reading(*names, stated=None):
    """A linear model of these fields."""
    body = weighted(dict.fromkeys(names, 1))
    return document(model(body=body, inputs=stated or names), [*names, "y"])


def breaches(markup, data=None, **policy):
    found = pmmlfi.audit(pmmlfi.read(markup) if isinstance(markup, bytes) else markup, data, **policy)
    return [(each.code, each.field) for each in found if each.code[0] == "P"]


def normal_rows(names, count=600):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(count, len(names))), columns=list(names))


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


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ("--forbid Gender --select E", 1),
        ("--forbid Gender --ignore P", 1),
        ("--forbid Race,gender", 1),
        ("--forbid Race --forbid Gender", 1),
        ("--max-share 0.1 --select N", 1),
        ("--forbid Race,Religion --max-share 0.5", 0),
        ("--forbid ,", 2),
        ("--monotone Age=up", 2),
        ("--proxy Race", 2),
        ("--max-proxy 0.1", 2),
        ("--allow Gender", 2),
    ],
)
def test_a_policy_always_runs(options, status, write):
    path = write("m.pmml", reading("Gender", "Age", stated={"Gender": 0.5, "Age": 0.5}))
    assert run("audit", path, *options.split()).code == status


@pytest.mark.parametrize(
    ("forbidden", "name"),
    [
        *(("Gender", each) for each in ("Gender_Male", "cat__gender_1", "GenderMale", "genderM", "Gender2")),
        *(("Gender", each) for each in ("applicantGender", "log(gender)", "Gender=Male", "customergender")),
        *((each, "Gender") for each in ("Gendre", "Gendr", "Gander", "Gender=Male", "Race Gender")),
        ("Gendre", "Gender_Male"),
        ("Sex", "sexmale"),
        ("Aeg", "Age"),
        ("zipcode", "zip_code_3"),
        ("Nationality", "Nationalitaet"),
        ("性别", "性别_男"),
    ],
)
def test_a_lookalike_of_a_forbidden_field_is_an_error_until_it_is_allowed(forbidden, name):
    assert breaches(reading(name, "b"), forbid=forbidden) == [("P003", forbidden)]
    assert breaches(reading(name, "b"), forbid=forbidden, allow=name) == []


def test_a_model_that_plainly_lacks_the_fields_passes():
    names = ("Mortgage", "Wage", "agency", "Average", "Rate", "Region", "Lender", "Essex", "year2020", "a")
    forbidden = "Age,Race,Religion,Gender,Sex,year2021,not_a_field"
    assert pmmlfi.audit(pmmlfi.read(reading(*names)), forbid=forbidden, ignore="W001") == []


def test_allowing_a_forbidden_field_does_not_lift_the_ban():
    assert breaches(reading("Gender"), forbid="Gender", allow="Gender") == [("P001", "Gender")]


def test_a_name_with_a_comma_is_one_name():
    assert breaches(reading("max(a, b)", "b"), forbid="max(a, b)") == [("P001", "max(a, b)")]


@pytest.mark.parametrize(
    "fields",
    [("x1", "x3"), ("f0", "f2"), ("Column_0", "Column_2"), ("V1", "V3"), ("_c0", "_c2"), ("X.1", "X.3")],
)
@pytest.mark.parametrize(
    ("names", "codes"),
    [
        (None, ["P003"]),
        (["Age", "Income", "Gender"], ["P001"]),
        (["Gender_Male", "Income", "Age"], ["P003"]),
        (["Age", "Gender", "Income"], []),
        (["Age", "Income", "Debt"], []),
        (["Age", "Gender"], ["P003"]),
    ],
)
def test_numbered_fields_need_their_names(fields, names, codes):
    assert [code for code, _ in breaches(reading(*fields), forbid="Gender", names=names)] == codes


def test_the_names_come_from_a_file(write):
    path, names = write("m.pmml", reading("x1", "x3")), write("names.txt", "name\nAge\nRace\nGender\n")
    assert [run("audit", path, "--names", names, "--forbid", each).code for each in ("Gender", "Race")] == [
        1,
        0,
    ]


def test_a_share_is_held_to_the_limit_as_stated_and_as_measured():
    markup, rows = reading(*"abc", stated={"a": 0.4, "b": 0.3, "c": 0.3}), normal_rows("abc")
    leaking = rows.assign(c=rows.c * 9).eval("y = a + b + c")
    assert breaches(markup, rows.eval("y = a + b + c"), max_share=0.5) == []
    assert breaches(markup, max_share=0.35) == [("P002", "a")]
    assert breaches(markup, leaking, max_share=0.5) == [("P002", "c")]
    assert [each.field for each in pmmlfi.audit(pmmlfi.read(markup), leaking, select="W004")] == ["c"]
    assert breaches(reading("a", "b", stated={"a": -0.9, "b": 0.1}), max_share=0.85)[0] == ("P002", "a")


def test_a_limit_with_no_shares_to_hold_is_no_pass():
    markup, rows = reading("a", "b"), normal_rows("aby")
    assert breaches(markup, max_share=0.9) == [("P002", "")]
    assert breaches(markup, rows.eval("y = a + b"), max_share=0.9) == []
    assert breaches(markup, rows, max_share=0.9) == [("P003", "")]  # no skill
    assert breaches(markup, rows[["a", "b"]].eval("label = a + b"), max_share=0.9) == [("P003", "")]
    assert breaches(reading("a", "b", stated={"a": "NaN", "b": 1}), max_share=1, select="W") == [("P003", "")]


NOTCHED = tree(node("a < 0.5", 1), node("a < 0.501", 0), node("True", 2))


@pytest.mark.parametrize(
    ("markup", "monotone", "expected"),
    [
        (linear(a=1, b=-1), {"a": "up", "b": "down"}, []),
        (linear(a=1, b=-1), {"a": "up", "b": "up"}, [("P004", "b")]),
        (NOTCHED, {"a": "up"}, [("P004", "a")]),
        (linear(a=1, b=-1), {"c": "up"}, [("P003", "c")]),
        (model("GaussianProcessModel"), {"a": "up"}, [("P003", "a")]),
    ],
)
def test_a_direction_must_hold(markup, monotone, expected):
    assert breaches(read(markup), normal_rows("ab"), monotone=monotone, select="N") == expected


@pytest.mark.parametrize(
    ("option", "status"),
    [("income=down,debt=up", 0), ("debt=up,income=up", 1), ("income", 2), ("purpose=up", 1)],
)
def test_directions_on_the_command_line(option, status):
    assert run("audit", FIXTURES / "logistic.pmml", "--data", LOANS, "--monotone", option).code == status


def proxy_finding(rows, **policy):
    markup = document(model(body=table(a=1, b=1, c=1)).replace("</MiningSchema>", EXTRA), "abcy")
    (finding,) = pmmlfi.audit(pmmlfi.read(markup), rows, select="E", proxy="secret", target=False, **policy)
    return finding


EXTRA = '<MiningField name="c" missingValueReplacement="-9"/></MiningSchema>'
ROWS = normal_rows("abcz", 2000)
POSTCODES = np.random.default_rng(1).integers(150, size=len(ROWS))


@pytest.mark.parametrize(
    ("rows", "through"),
    [
        (ROWS.eval("secret = a + 0.3 * z"), "'a'"),
        (ROWS.assign(secret=np.where(ROWS.b.abs() > 0.7, "f", "m")), "'b'"),
        (ROWS.assign(secret=np.sin(6 * ROWS.a)), "'a'"),
        (ROWS.assign(secret=ROWS.a * ROWS.c > 0), "'a', 'c'"),
        (ROWS.assign(secret=(ROWS.z > 0).map({True: "f", False: "m"}), c=ROWS.c.mask(ROWS.z > 0)), "'c'"),
        (ROWS.assign(b=POSTCODES, secret=np.array(list("xyz"))[POSTCODES * 7919 % 151 % 3]), "'b'"),
        (ROWS.assign(secret=(ROWS.a > 0).astype(float).mask(ROWS.z > 0.5)), "'a'"),
    ],
    ids=["linear", "U-shaped", "wavy", "interaction", "gaps", "postcodes", "half known"],
)
def test_a_proxy_is_found(rows, through):
    finding = proxy_finding(rows)
    assert (finding.code, f"mostly through {through}," in finding.message) == ("P005", True)


def test_a_proxys_figures_are_the_true_shares_of_the_variance():
    rows = ROWS.assign(secret=ROWS.a + ROWS.b + np.sqrt(3) * ROWS.z)
    finding = proxy_finding(rows)
    figures = [int(each) for each in re.findall(r"(\d+)%", finding.message)]
    best = (rows.a + rows.b, rows.a, rows.b)
    true = [100 * rows.secret.corr(each, method="spearman") ** 2 for each in best]
    assert (finding.code, figures) == ("N007", pytest.approx([true[0], *sorted(true[1:])[::-1]], abs=2))
    assert proxy_finding(rows, max_proxy=0.3).code == "P005"


def test_many_values_explain_nothing_by_chance():
    finding = proxy_finding(ROWS.assign(b=POSTCODES, secret=ROWS.z > 0)[:400], max_proxy=0.03)
    assert finding.code == "N007"


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        ROWS.assign(secret=1),
        ROWS.assign(secret=ROWS.a)[:50],
        ROWS.assign(secret=ROWS.a.astype(str) + "x"),
    ],
    ids=["absent", "constant", "few rows", "all different"],
)
def test_a_proxy_that_cannot_be_looked_for_is_no_pass(rows):
    assert proxy_finding(rows).code == "P003"


def test_a_column_that_the_model_reads_is_its_own_proxy():
    assert breaches(reading("a", "b"), ROWS, proxy="a", target=False) == [("P005", "a")]


@pytest.mark.parametrize(
    "policy",
    [{"forbid": 3}, {"forbid": [None]}, {"max_share": "half"}, {"monotone": ["a"]}, {"monotone": {"a": 1}}],
    ids=str,
)
def test_a_wrong_policy_gets_a_clear_error(policy):
    with pytest.raises(DataError, match=f"`{next(iter(policy))}=`"):
        pmmlfi.audit(FIXTURES / "tree.pmml", LOANS, **policy)


def test_no_model_of_a_file_may_use_a_forbidden_field(write):
    path = write("m.pmml", document(linear(a=1) + linear(b=1)))
    assert [run("audit", path, "--forbid", "b", *choice).code for choice in ([], ["--model", 1])] == [1, 0]
    for unchosen in (path.read_bytes(), pmmlfi.read(path)):
        assert [each.code for each in pmmlfi.audit(unchosen, forbid="b", select="E")] == ["P001"]
    assert breaches(pmmlfi.read(path, 1), forbid="b") == []
    assert pmmlfi.audit_files(path.read_bytes(), model=1, forbid="b", select="E").rows == []


def test_a_rule_to_fail_on_does_not_pass_unmeasured(write):
    path, rows = write("m.pmml", reading("a", "b")), normal_rows("ab").eval("label = a + b")
    command = ("audit", path, "--data", write("rows.csv", rows.to_csv(index=False)), "--fail-on", "no-skill")
    assert (run(*command).code, run(*command, "--target", "label").code) == (1, 0)


def test_a_direction_may_name_the_column_of_a_numbered_field():
    monotone = {"a": "up", "b": "down"}
    assert breaches(reading("x1", "x2"), ROWS, names=["b", "a"], monotone=monotone) == [("P004", "b")]


@pytest.mark.parametrize(("direction", "expected"), [("down", []), ("up", [("P004", "a")])])
def test_a_direction_is_the_predictions_where_it_falls_with_the_margin(direction, expected):
    negated = tag("Targets", tag("Target", field="y", rescaleFactor=-1))
    markup = model(body=negated + table(a=1), normalizationMethod="exp")
    assert breaches(read(markup), normal_rows("ab"), monotone={"a": direction}, select="E") == expected


def test_a_direction_names_its_class_where_none_is_plainly_the_positive_one():
    body = table(category="bad", a=1) + table(category="good")
    markup = model(body=body, functionName="classification", normalizationMethod="logit")
    written = read(markup, {"a": "double", "b": "double", "y": ["bad", "good"]})
    with pytest.warns(Note, match="those of the class 'good'"):
        assert breaches(written, ROWS, monotone={"a": "down"}, select="E") == []
    assert breaches(written, ROWS, monotone={"a": "up"}, select="E", output="probability(bad)") == []


@pytest.mark.parametrize("option", ["target", "weights", "output", "names"])
def test_an_option_that_needs_rows_says_so(option):
    with pytest.warns(Note, match=f"`{option}=` is not used without `data=`"):
        pmmlfi.audit(FIXTURES / "tree.pmml", **{option: "age"})


def test_a_direction_among_many_classes_is_that_of_one_probability():
    body = table(category="low") + table(category="mid", a=1) + table(category="high", a=2)
    markup = model(body=body, functionName="classification", normalizationMethod="softmax")
    written = read(markup, {"a": "double", "b": "double", "y": ["low", "mid", "high"]})
    rows = ROWS.assign(y=pd.qcut(ROWS.a, 3, labels=["low", "mid", "high"]).astype(str))
    found = [
        breaches(written, rows, monotone={"a": "up"}, output=output, select="E")
        for output in ("probability(high)", "probability(mid)", None)
    ]
    assert found == [[], [("P004", "a")], [("P003", "a")]]
