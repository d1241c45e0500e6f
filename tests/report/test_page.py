import pandas as pd
import pytest
from lxml import html
from markup import ensemble, node, tree
from support import CORPUS, FIXTURES, LOANS, document, run, tag

import pmmlfi


def headings(page):
    return [each.text for each in html.fromstring(page).iter("h2")]


def test_the_page_has_every_part_and_needs_no_network(tmp_path):
    assert run("report", FIXTURES / "forest.pmml", "--data", LOANS, "-o", tmp_path / "page.html").code == 0
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert headings(page) == [
        "Findings",
        *(
            f"{kind} importance of {level}"
            for kind in ("Stated", "Measured")
            for level in ("fields", "features")
        ),
        *("Members by field", "Impact on each prediction", "Lineage", "Provenance"),
    ]
    assert "://" not in page
    assert html.fromstring(page).find_class("spread")


def test_names_stay_text():
    name = "<script>alert('$x^$')</script>"
    stump = tree(
        node(tag("SimplePredicate", field=name, operator="lessThan", value=1), 1),
        node("True", 2),
        inputs=[name],
    )
    model = pmmlfi.read(document(ensemble("average", stump, stump, inputs=[name]), [name, "y"]))
    model.annotate({name: 1})
    page = html.fromstring(pmmlfi.report_page(model, pd.DataFrame({name: [0, 1, 2], "y": [1, 2, 2]})))
    assert not page.xpath("//script")
    assert name in page.xpath("//td/text()")
    assert page.xpath("count(//svg//*[text() = $name])", name=name) == 2


def test_the_page_does_not_overwrite_its_model(write):
    path = write("model.pmml", (FIXTURES / "tree.pmml").read_bytes())
    assert run("report", path, "-o", path).code == 2
    assert path.read_bytes() == (FIXTURES / "tree.pmml").read_bytes()


@pytest.mark.parametrize("path", CORPUS)
def test_every_corpus_file_has_a_page(path):
    assert headings(pmmlfi.report_page(pmmlfi.read(path)))[-1] == "Provenance"
