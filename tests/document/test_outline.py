"""Tree skipping against a plain lxml parse."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from support import FIXTURES

import pmmlfi
from pmmlfi.document.outline import Outline

NAMESPACES = ["http://www.dmg.org/PMML-4_4", "https://www.dmg.org/PMML-3_1"]
LOOKALIKES = [
    "<Node>",
    "</Node>",
    "<Node/>",
    "<TreeModel>",
    "</TreeModel>",
    '<a field="z"/>',
    "<!--",
    "<?",
    "",
]

lookalikes = st.lists(st.sampled_from(LOOKALIKES), max_size=3).map("".join)
noise = st.lists(
    st.one_of(
        st.sampled_from(["\n", "\r\n\t", " ", "é", "&amp;", 'field="text"', "<v:x/>", '<u:x xmlns:u="u"/>']),
        lookalikes.map(lambda text: f"<!-- {text.replace('--', '')} -->"),
        lookalikes.map(lambda text: f"<![CDATA[{text}]]>"),
        lookalikes.map(lambda text: f"<?pi {text}?>"),
        st.sampled_from(
            [
                "<Extension><Node></Node></Extension>",
                "<Extension><Node/></Extension>",
                "<Extension><TreeModel><Node>\n</Node></TreeModel></Extension>",
                '<Extension><Other field="vendor"/></Extension>',
                '<Partition name="p" x-field="vendor"/>',
                "<NodeLike></NodeLike>",
            ]
        ),
    ),
    max_size=2,
).map("".join)
predicates = st.sampled_from(
    [
        "<True/>",
        '<SimplePredicate field="a" value="1 > 0"/>',
        "<SimplePredicate\n field = 'b&amp;\"c' value='field=\"d\"'/>",
        '<SimpleSetPredicate field="é"><Array>field="e"</Array></SimpleSetPredicate>',
    ]
)
nodes = st.recursive(
    st.sampled_from(["<Node/>", '<Node score="/>"></Node >']),
    lambda inner: st.tuples(noise, predicates, st.lists(inner, max_size=2).map("".join), noise).map(
        lambda parts: f'<Node id="1">{"".join(parts)}</Node>'
    ),
    max_leaves=4,
)
trees = st.tuples(noise, nodes, noise).map(
    lambda parts: (
        f'<TreeModel><MiningSchema><MiningField name="a"/></MiningSchema>{"".join(parts)}</TreeModel>'
    )
)


@st.composite
def documents(draw):
    content = "".join(draw(st.lists(trees | noise, min_size=1, max_size=3)))
    namespace = draw(st.sampled_from(NAMESPACES))
    prolog = draw(
        st.sampled_from(["", "\ufeff", "<!-- <PMML> -->\n", '<!DOCTYPE PMML [<!ENTITY e "<Node/>">]>'])
    )
    declaration = draw(st.sampled_from(["", f'xmlns="{namespace}"', f'xmlns:p="{namespace}"']))
    text = f'<PMML {declaration} xmlns:v="vendor">\n<DataDictionary/>{content}</PMML>'
    if "xmlns:p" in declaration:
        for tag in ("PMML", "DataDictionary", "TreeModel", "Node", "Mining"):
            text = text.replace(f"<{tag}", f"<p:{tag}").replace(f"</{tag}", f"</p:{tag}")
    elif declaration and draw(st.booleans()):
        text = text.replace('<Node id="1"', f'<Node id="1" {declaration}')
    return (prolog + text).encode()


@st.composite
def damaged_documents(draw):
    content = draw(documents())
    at = draw(st.integers(0, len(content)))
    faults = [
        b"",
        b"<",
        b"&x;",
        b"<w:x/>",
        b"</Node>",
        b"<Node>",
        b"\xff",
        b"\0",
        b"--",
        b"]]>",
        b' id="2"',
        b'"',
    ]
    return content[:at] + draw(st.sampled_from(faults)) + content[at + draw(st.integers(0, 3)) :]


def shape(element, outline=None):
    """All that an element holds, with the bodies put back and PMML's namespace left out."""
    tail = element.tail
    if outline and element.tag == "Node":
        element = outline.body(element)
    tag = str(element.tag)
    for namespace in [] if outline else NAMESPACES:
        tag = tag.replace(f"{{{namespace}}}", "")
    return tag, dict(element.items()), element.text, tail, [shape(child, outline) for child in element]


@settings(max_examples=300)
@given(documents())
def test_the_outline_and_its_bodies_are_the_whole_document(content):
    outline, plain = Outline(content, "file"), etree.fromstring(content)
    assert shape(outline.root, outline) == shape(plain)
    for ours, theirs in zip(outline.root.iterfind("TreeModel"), plain.iterfind("{*}TreeModel"), strict=True):
        schema, node = ours.find("MiningSchema"), theirs.find("{*}Node")
        assert content[outline.offset(schema) :].startswith((b"<MiningSchema", b"<p:MiningSchema"))
        assert outline.line(schema) == theirs[0].sourceline
        tests = node.iter("{*}SimplePredicate", "{*}SimpleSetPredicate")
        assert outline.tested_fields(ours.find("Node")) == {test.get("field") for test in tests}


@settings(max_examples=500)
@given(damaged_documents())
def test_the_outline_refuses_just_what_lxml_refuses(content):
    try:
        plain = etree.fromstring(content, etree.XMLParser(encoding="utf-8"))
    except etree.XMLSyntaxError as error:
        with pytest.raises(pmmlfi.PmmlfiError, match=f"^file, line {error.lineno}: "):
            Outline(content, "file")
    else:
        outline = Outline(content, "file")
        assert len(list(plain.iter())) == size(shape(outline.root, outline))


def size(tree):
    return 1 + sum(map(size, tree[-1]))


def test_the_bodies_of_a_real_export_are_not_built():
    outline = pmmlfi.read(FIXTURES / "forest.pmml").outline
    assert [len(node) for node in outline.root.iter("Node")] == [0] * 7


def test_an_undefined_prefix_in_a_tree_is_found():
    content = b"<PMML><TreeModel>\n<Node>\n<w:x/></Node></TreeModel></PMML>"
    with pytest.raises(pmmlfi.PmmlfiError, match=r"line 3: .*prefix w"):
        Outline(content, "file")
