"""The scan of trees' tags, against lxml and against other spellings of the same trees."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from markup import ensemble, node, tree
from random_trees import FIELDS, RandomTree, random_rows
from support import document

import pmmlfi
from pmmlfi.document.outline import Outline
from pmmlfi.scoring.trees import shape
from pmmlfi.scoring.trees.tags import Tags

values = st.sampled_from(
    ['"1"', '""', "'2'", '"a>b"', '"/>"', '"&amp;&#10;&quot;"', '" id="', "'\"'", '"é"', '"a\tb\r\nc"', '"/"']
)
attributes = st.dictionaries(st.sampled_from(["id", "score", "x-id", "xml:lang"]), values, max_size=3)
texts = st.sampled_from(
    ["", "", "\n\t", '"a" id="b', "/>", "&lt;Node>", "<!-- <Node> -->", "<![CDATA[<Node/>]]>", "<?pi <a ?>"]
)


@st.composite
def elements(draw, depth=3, name=None):
    name = name or draw(st.sampled_from(["Node", "Node", "Extension", "Array", "Node.2", "Nöde"]))
    equals = draw(st.sampled_from(["=", "=", "=", " = "]))
    start = name + "".join(f" {key}{equals}{value}" for key, value in draw(attributes).items())
    start += draw(st.sampled_from(["", "", "", "\n", ' xmlns="other"' if depth < 3 else ""]))
    if depth == 0 or (depth < 3 and draw(st.booleans())):
        return f"<{start}/>"
    inside = "".join(draw(st.lists(elements(depth - 1) | texts, max_size=4)))
    return f"<{start}>{inside}</{name}>"


@settings(max_examples=250, deadline=None)
@given(st.lists(elements(name="Node"), min_size=1, max_size=2))
def test_the_tags_are_lxmls_elements(bodies):
    content = f"<PMML>{''.join(f'<TreeModel>{body}</TreeModel>' for body in bodies)}</PMML>".encode()
    outline, expected = Outline(content, "file"), list(etree.fromstring(content).iter("*"))[1:]
    tags = Tags(outline, outline.root.findall("TreeModel/Node"))
    starts = np.flatnonzero(tags.is_start)
    assert list(tags.named("Node")[starts]) == [each.tag in ("Node", "TreeModel") for each in expected]
    for name in ("id", "score"):
        assert list(tags.attribute(name, starts).texts()) == [each.get(name) for each in expected]
    tag_of = dict(zip(expected, starts, strict=True))
    for element, tag in tag_of.items():
        assert tags.parent[tag] == tag_of.get(element.getparent(), tag)
        assert tags.is_start[tag : tags.last[tag] + 1].sum() == len(list(element.iter("*")))
        assert element.tag == "TreeModel" or tags.element(tag)[1].items() == element.items()


def prefixed(text):
    return re.sub(r"<(/?)(?=\w)", r"<\1p:", text).replace("xmlns=", "xmlns:p=")


SPELLINGS = {
    "comments": lambda text: text.replace("<Simple", '<!-- <Node score="9"><True/></Node> --><Simple'),
    "extensions": lambda text: text.replace("</Node>", "<Extension><Node><Node/></Node></Extension></Node>"),
    "single quotes": lambda text: text.replace('"', "'"),
    "prefixes": prefixed,
    "namespaces": lambda text: text.replace("<Node", '<Node xmlns="http://www.dmg.org/PMML-4_4"'),
    "references": lambda text: text.replace('field="a"', 'field="&#97;"').replace('value="1', 'value="&#49;'),
    "entities": lambda text: '<!DOCTYPE PMML [<!ENTITY b "b">]>' + text.replace('field="b"', 'field="&b;"'),
    "cdata": lambda text: re.sub(r"(<Array[^>]*>)([^<]*)", r"\1<![CDATA[\2]]>", text),
    "padded numbers": lambda text: text.replace('score="', 'score=" '),
    "white space": lambda text: text.replace("><", ">\r\n\t<").replace("/>", "\n/>"),
    "utf-16": lambda text: text.encode("utf-16"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_of_a_forest_scores_alike(spelling, monkeypatch):
    monkeypatch.setattr(shape, "_BYTES_PER_BATCH", 4000)
    random = np.random.default_rng(0)
    strategies = ["defaultChild"] * 3 + ["none"] * 3
    made, rows = (
        [RandomTree(random, each, "returnLastPrediction") for each in strategies],
        random_rows(random, 60),
    )
    text = SPELLINGS[spelling](
        document(ensemble("sum", *(e.markup for e in made), inputs="abc"), FIELDS).decode()
    )
    found = pmmlfi.Scorer(pmmlfi.read(text if isinstance(text, bytes) else text.encode())).predict(rows)["y"]
    expected = [sum(each.score(row) for each in made) for row in rows.to_dict("records")]
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("spelling", [str, SPELLINGS["comments"], prefixed])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("\n<Node/>", "Node has no predicate"),
        ("<Node><True/>\n<Other/></Node>", "pmmlfi cannot score Other inside a Node"),
        ("<Node><True/>\n<Regression/></Node>", "pmmlfi cannot score Regression inside a Node"),
        ('<Node>\n<SimplePredicate operator="lessThan" value="1"/></Node>', "SimplePredicate has no field"),
        (
            '<Node>\n<SimplePredicate field="a" operator="near"/></Node>',
            "pmmlfi cannot score SimplePredicate",
        ),
        ('<Node><True/>\n<ScoreDistribution recordCount="x"/></Node>', "ScoreDistribution has 'x' where"),
    ],
)
def test_a_fault_in_a_tree_is_named_with_its_line(fault, message, spelling):
    trees = tree(node("a < 1", 1)), tree(node("a < 1", 1), "\n\n", fault, "<!--here-->")
    text = spelling(document(ensemble("sum", *trees)).decode())
    line = text[: text.index("<!--here-->")].count("\n") + 1
    with pytest.raises(pmmlfi.PmmlfiError, match=f"line {line}: {message}"):
        pmmlfi.Scorer(pmmlfi.read(text.encode()))
