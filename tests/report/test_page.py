"""The page of a model and the page of a diff, as a reader meets them."""

import hashlib
import inspect
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from lxml import html
from markup import ensemble, linear, node, term_fields, tree, weighted, when
from markup import model as model_markup
from support import CORPUS, FIXTURES, LOANS, document, run, tag

import pmmlfi
from pmmlfi.errors import DataError, UnsupportedError
from pmmlfi.report import exhibits, rendering

FOREST, LOGISTIC, TREE = (FIXTURES / f"{name}.pmml" for name in ("forest", "logistic", "tree"))


class Page:
    def __init__(self, text):
        self.text, self.root = text, html.fromstring(text)

    def answer(self, heading):
        return words(self.root.xpath("//div[@id='summary']//dt[. = $name]", name=heading)[0].getnext())

    @property
    def attention(self):
        return words(self.root.get_element_by_id("attention"))

    def elements(self, section):
        for each in self.root.get_element_by_id(section).itersiblings():
            if each.tag == "h2":
                return
            yield each

    def section(self, name):
        return " ".join(map(words, self.elements(name)))

    def rows(self, section, table=0):
        tables = [found for each in self.elements(section) for found in each.iter("table")]
        return [[words(cell) for cell in row] for row in tables[table].iterfind("tbody/tr")]


def words(element):
    return " ".join(element.text_content().split())


def report(*args, **options):
    return Page(pmmlfi.report_page(*args, **options))


@pytest.fixture(autouse=True)
def figures(request, monkeypatch):
    """Drawing is most of a page's time, so only the tests that ask for `drawn` draw."""
    if "drawn" not in request.fixturenames:
        for name in ("effects_figure", "interactions_figure", "Explanation.plot", "members.heat_map"):
            monkeypatch.setattr(f"pmmlfi.report.exhibits.{name}", lambda _: None)
        monkeypatch.setattr(exhibits, "inline_svg", lambda _: "<svg></svg>")


@pytest.fixture
def drawn():
    return True


@pytest.fixture
def numbers():
    """y is 3a + b. `copy` is nearly a."""
    random = np.random.default_rng(0)
    a, b, c, first, second = random.normal(size=(5, 300))
    return pd.DataFrame({"a": a, "b": b, "c": c, "copy": a + 0.1 * first, "y": 3 * a + b + 0.5 * second})


def regression(**coefficients):
    return pmmlfi.read(document(linear(**coefficients), [*coefficients, "y"]))


def test_the_command_and_python_write_the_same_self_contained_page(tmp_path, drawn):
    assert run("report", FOREST, "--data", LOANS, "-o", tmp_path / "page.html").code == 0
    page = Page((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert page.text == pmmlfi.report_page(pmmlfi.Scorer(FOREST), LOANS, jobs=1)
    assert [each.text for each in page.root.iter("h2")] == [
        *("Needs attention", "Importance", "Effects", "Interactions", "Related fields", "Contributions"),
        *("Members", "Findings", "Rows and notes", "Lineage", "Provenance"),
    ]
    assert len(page.root.xpath("//svg")) == 4
    assert "://" not in page.text
    assert str(FIXTURES) not in page.text
    assert not page.root.xpath("//script | //link")
    ids = page.root.xpath("//@id")
    assert {link.removeprefix("#") for link in page.root.xpath("//a/@href")} <= set(ids)
    assert hashlib.sha256(FOREST.read_bytes()).hexdigest() in page.section("provenance")


def test_the_figures_are_those_of_measure_and_of_the_file():
    page, ranking = report(TREE, LOANS), pmmlfi.measure(TREE, LOANS)
    measured, stated = ranking.frame(), pmmlfi.read(TREE).model.field_importances
    rows = page.rows("importance")
    assert [row[0] for row in rows] == list(measured.index)
    for name, _, stated_share, share, value, interval in rows:
        assert (stated_share, share) == (f"{stated[name]:.1%}", f"{measured.share[name]:.1%}")
        figures = [float(each.replace("−", "-")) for each in (value, *interval.split(" to "))]
        assert figures == pytest.approx(list(measured.loc[name, ["importance", "low", "high"]]), abs=5.1e-5)
    assert page.answer("The model").startswith("A decision tree that predicts 'default' (no or yes)")
    assert f"AUC is {ranking.fit.auc:.3f}" in page.answer("Fit")
    assert f"'{measured.index[0]}' ({measured.share.iloc[0]:.1%})" in page.answer("Drivers")
    assert page.answer("Stated values").startswith("Confirmed: the stated values match gain")


def test_a_bar_is_as_long_as_its_share_on_the_axis():
    model = regression(a=1, b=1)
    model.annotate({"a": 3, "b": 1})
    chart = report(model).root.xpath("//table[@class='chart']")[-1]
    end = float(chart.xpath(".//div[@class='axis']/span")[-1].text.rstrip("%"))
    widths = [
        float(re.search(r"width:([\d.]+)", each)[1]) for each in chart.xpath(".//i[@class='bar']/@style")
    ]
    assert [width * end / 100 for width in widths] == pytest.approx([75, 25], abs=0.01)


def test_a_model_with_no_skill_gets_no_drivers_and_no_shares(loans):
    page = report(LOGISTIC, loans.assign(default=np.random.default_rng(0).permutation(loans.default)))
    assert page.answer("Fit").startswith("The model has no skill")
    assert page.answer("Drivers").startswith("None can be named")
    assert "W011" in page.attention
    assert not page.root.find_class("chart")
    assert [row[0] for row in page.rows("importance")] == sorted(pmmlfi.read(LOGISTIC).model.inputs)


def test_stated_shares_are_still_shown_beside_noise(loans):
    page = report(TREE, loans.assign(default=np.random.default_rng(0).permutation(loans.default)))
    assert page.answer("Drivers").startswith("None can be named")
    assert page.rows("importance", 1)[0][::2] == ["income", "34.2%"]


def test_a_field_that_is_noise_is_no_driver(numbers):
    page = report(regression(a=3, b=1, c=1e-4), numbers)
    assert "'c'" not in page.answer("Drivers")
    assert "Of 3 fields, 1 cannot be told from zero" in page.answer("Drivers")
    assert page.root.xpath("//div[@id='summary']//td[@class='name']/div/text()") == ["a", "b"]


def test_a_constant_model_has_nothing_to_explain(numbers):
    page = report(regression(a=0, b=0), numbers[["a", "b"]])
    assert page.answer("Drivers").startswith("None can be named")
    assert page.section("contributions") == "No input moves the prediction in any of 300 rows."


def test_swapped_classes_lead_the_fit(loans):
    page = report(LOGISTIC, loans.assign(default=loans.default.map({"yes": "no", "no": "yes"})))
    assert "swapped" in page.answer("Fit").split(". ")[0]
    assert "W012" in page.attention


def test_predictions_that_are_off_need_attention(numbers):
    assert "worse than a constant's" in report(regression(a=30, b=10), numbers).attention
    assert "worse than a constant's" not in report(regression(a=3, b=1), numbers).attention


def test_without_a_target_there_is_no_fit(numbers):
    page = report(regression(a=3, b=1), numbers[["a", "b"]])
    assert page.answer("Fit") == "Not known, as the rows have no target to compare with."
    assert "not known whether that helps" in page.answer("Drivers")
    assert "fit and skill are not checked" in page.attention


def test_an_overlooked_target_is_named_with_its_flag(numbers):
    page = report(regression(a=3, b=1), numbers[["a", "b", "y"]].rename(columns={"y": "price"}))
    assert page.answer("Fit").startswith("Not known.")
    assert "--target price" in page.root.xpath("//div[@id='attention']//code/text()")
    assert "`" not in page.text


def test_without_rows_nothing_is_confirmed():
    page = report(TREE)
    assert page.answer("Fit") == "Not known, as no rows were given."
    assert "By the file's own account" in page.answer("Drivers")
    assert "not checked" in page.answer("Stated values")
    assert page.section("effects") == "Not computed. That needs rows."
    assert report(regression(a=1)).answer("Stated values").startswith("The file states no importances")
    assert report(TREE, method="splits").answer("Drivers").startswith("By splits")


def test_stated_values_that_are_wrong_are_said_to_be(numbers):
    model = regression(a=3, b=1, c=0.3)
    model.annotate({"a": 1, "b": 3, "c": 9})
    page = report(model, numbers)
    assert page.answer("Stated values").startswith("The stated order is the reverse of the measured one")
    assert "W009" in page.attention
    broken = re.sub(rb'importance="[^"]*"', b'importance="NaN"', model.to_bytes(), count=1)
    assert (
        report(pmmlfi.read(broken), numbers).answer("Stated values").startswith("They do not hold: see E001")
    )


def test_every_row_that_is_left_out_and_every_note_is_stated(loans, tmp_path):
    loans = loans.assign(default=loans.default.mask(loans.index.isin([0, 7])))
    loans.assign(purpose=loans.purpose.mask(loans.index == 9, "boat")).to_csv(
        tmp_path / "rows.csv", index=False
    )
    result = run("report", FIXTURES / "boosted.pmml", "--data", tmp_path / "rows.csv", "-o", "-")
    page = Page(result.stdout)
    assert [row[1:] for row in page.rows("notes")] == [["2", "line 2, 9"], ["1", "line 11"]]
    printed = [line.removeprefix(f"{tmp_path}/") for line in result.stderr.splitlines()]
    assert [row[0] for row in page.rows("notes", 1)] == printed
    assert [each.startswith("rows.csv: 3 of 400 rows are left out") for each in printed] == [True]
    assert "397 rows" in page.section("effects")


def test_a_sample_is_said_to_be_one():
    assert report(LOGISTIC, LOANS).section("notes").startswith("No row is left out")
    sample = pmmlfi.DataSource(LOANS, max_rows=200)
    assert report(LOGISTIC, sample).section("notes").startswith("Only a random sample of at most 200 rows")


def test_a_scorecard_shows_all_its_points(numbers):
    def characteristic(field, points):
        bins = [
            tag("Attribute", when(f"{field} < 0"), partialScore=0),
            tag("Attribute", when("True"), partialScore=points),
        ]
        return tag("Characteristic", *bins)

    fields = {f"f{number}": number + 1 for number in range(11)}
    body = tag("Characteristics", *(characteristic(*each) for each in fields.items()))
    card = document(model_markup("Scorecard", body, list(fields), useReasonCodes="false"), [*fields, "y"])
    page = report(card, pd.DataFrame(np.random.default_rng(0).normal(size=(100, 11)), columns=list(fields)))
    assert page.answer("The model") == "A scorecard that predicts 'y' from 11 fields."
    assert {row[0]: int(row[3]) for row in page.rows("effects") if row[1] == "[0, inf)"} == fields


def test_related_fields_are_named_with_what_they_add(numbers):
    page = report(regression(a=2, copy=1, b=1), numbers)
    rows = {row[0]: row for row in page.rows("related")}
    assert {name: row[2] for name, row in rows.items()} == {"a": "'copy'", "copy": "'a'"}
    plain, own = (pmmlfi.rank(regression(a=2, copy=1, b=1), numbers, each) for each in (None, "conditional"))
    assert rows["a"][3] == f"{own.importance['a'] / plain.importance['a']:.0%}"
    assert page.attention.count("nearly determine") == 1
    assert page.section("interactions").startswith("No pair was found to interact")


def test_a_section_that_fails_says_why_and_the_rest_comes(monkeypatch):
    def refuse(*_):
        raise UnsupportedError("It is too curved.")

    monkeypatch.setattr(exhibits.Effects, "of", refuse)
    page = report(LOGISTIC, LOANS, "gain")
    assert page.section("effects") == "Not computed. It is too curved."
    assert "Effects are not computed" in page.attention
    assert page.section("importance").startswith("Not measured. logistic.pmml")
    assert "They are exact" in page.section("contributions")


def test_a_text_models_drivers_are_its_terms():
    dictionary, (late, paid) = term_fields({"late": 1, "paid": 1})
    markup = model_markup(body=weighted({late: 3, paid: -1}), inputs=["note"])
    notes = np.random.default_rng(0).choice(["late", "paid", "late paid", "none"], 200)
    rows = pd.DataFrame({"note": notes, "y": [3 * ("late" in each) - ("paid" in each) for each in notes]})
    page = report(document(markup, {"note": "string", "y": "double"}, dictionary=dictionary), rows)
    assert page.answer("Drivers").startswith(f"By permutation, '{late}'")
    assert "Free text is left out" in page.section("effects")


def test_long_tables_are_folded_but_whole(monkeypatch):
    model = regression(**{f"f{number}": 1 for number in range(40)})
    model.annotate({f"f{number}": number + 1 for number in range(40)})
    page = report(model)
    assert len(page.rows("importance")) == 40
    assert len(page.root.xpath("(//table[@class='chart'])[2]//tr[@class='folded']")) == 25
    monkeypatch.setattr(rendering, "MOST_ROWS", 30)
    assert "the first 30 of 40 rows" in report(model).section("importance")


def test_names_stay_text(drawn):
    names = ["<script>alert('$x^$')</script>", "`年龄` {{ 1 }} &amp; " + "long" * 100]
    tests = [tag("SimplePredicate", field=name, operator="lessThan", value=1) for name in names]
    both = tree(node(tests[0], 1, node(tests[1], 5), node("True", 1)), node("True", 2), inputs=names)
    model = pmmlfi.read(document(ensemble("average", both, both, inputs=names), [*names, "y"]))
    model.annotate(dict.fromkeys(names, 1))
    rows = pd.DataFrame([[0, 0, 5], [0, 2, 1], [2, 0, 2], [2, 2, 2]] * 30, columns=[*names, "y"])
    page = report(model, rows)
    assert not page.root.xpath("//script")
    assert {row[0] for row in page.rows("importance")} == set(names)
    drawings = page.root.xpath("//svg")
    assert [any("<script>alert(" in text for text in each.itertext()) for each in drawings] == [True] * 4


@pytest.mark.parametrize(
    "arguments",
    [
        {"model": 3},
        {"model": pickle.loads(pickle.dumps(pmmlfi.Scorer(LOGISTIC)))},
        {"data": [1, 2]},
        {"data": pd.DataFrame({"other": [1]})},
        {"method": "stated", "model": TREE},
        {"method": "shap", "data": None},
        {"metric": "nothing"},
        {"groups": {"money": ["nothing"]}},
        {"target": "nothing"},
        {"weights": "nothing"},
        {"target": "default", "data": None},
        {"class_": "nothing"},
        {"background": "nothing.csv"},
        {"samples": "many"},
        {"seed": -1},
    ],
    ids=lambda each: " ".join(each),
)
def test_a_wrong_argument_is_an_error(arguments):
    with pytest.raises(DataError):
        pmmlfi.report_page(**{"model": LOGISTIC, "data": LOANS, **arguments})


def test_the_page_does_not_overwrite_its_model(write):
    path = write("model.pmml", TREE.read_bytes())
    assert run("report", path, "-o", path).code == 2
    assert path.read_bytes() == TREE.read_bytes()


@pytest.mark.parametrize("path", CORPUS)
def test_every_corpus_file_has_a_page(path):
    assert hashlib.sha256(pmmlfi.read(path).to_bytes()).hexdigest() in report(path).section("provenance")


def test_a_diff_leads_with_a_reversed_effect(numbers):
    page = Page(pmmlfi.diff_page(regression(a=3, b=1), regression(a=3, b=-1), numbers))
    assert "The effect of 'b' now runs the other way" in page.attention
    assert "fits worse" in page.attention
    changes = pmmlfi.diff(regression(a=3, b=1), regression(a=3, b=-1), numbers)
    assert [(row[0], row[3], row[5]) for row in page.rows("shares")] == [
        (each.field, f"{each.new:.1%}", each.verdict) for each in changes.itertuples()
    ]


def test_a_diff_of_equal_models_finds_nothing_and_tells_the_files_apart(numbers, tmp_path):
    paths = [tmp_path / version / "model.pmml" for version in ("v1", "v2")]
    for path in paths:
        path.parent.mkdir()
        regression(a=3, b=1).write(path)
    page = Page(pmmlfi.diff_page(*paths, data=numbers))
    assert words(page.root.find(".//h1")) == "From v1/model.pmml to v2/model.pmml"
    assert page.answer("Drivers") == "By permutation, no share moved beyond noise."
    assert page.attention.endswith("Nothing was found.")


def test_the_diff_command_writes_the_page_and_keeps_its_gates(tmp_path):
    page = tmp_path / "diff.html"
    result = run("diff", TREE, FOREST, "--data", LOANS, "--max-flips", 0, "-o", page)
    assert (result.code, "verdict" in result.stdout) == (1, True)
    assert page.read_text(encoding="utf-8") == pmmlfi.diff_page(TREE, FOREST, LOANS)


def test_a_diff_shows_no_shares_of_noise(numbers):
    page = Page(pmmlfi.diff_page(regression(a=3, b=1), regression(c=1), numbers.assign(y=3 * numbers.a)))
    assert "the new version would be noise" in page.answer("Drivers")
    assert not page.root.find_class("chart")


def test_a_diff_without_rows_says_nothing_of_behaviour():
    page = Page(pmmlfi.diff_page(TREE, FOREST))
    assert page.answer("Predictions") == page.answer("Fit") == "Not compared, as no rows were given."
    assert "noise" not in page.answer("Drivers")
    assert "cutoff" in inspect.signature(pmmlfi.diff_page).parameters
