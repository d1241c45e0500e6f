"""Files as deep and as wide as users bring."""

import pytest
from support import derived, document, local, model, rows_of, run, segmentation

WIDE = [f"field{number}" for number in range(20_000)]


def annotated(content, names, write):
    path = write("m.pmml", content)
    table = write("t.csv", "name,importance\n" + "".join(f"{name},1\n" for name in names))
    result = run("annotate", path, "--from", table, "--in-place")
    assert result.code == 0, result.stderr
    return path


def test_a_tree_2000_levels_deep(write):
    body = '<Node><SimplePredicate field="a" operator="isMissing"/>' * 2000 + "</Node>" * 2000
    path = annotated(document(model("TreeModel", body)), ["a"], write)
    assert [row["importance"] for row in rows_of("query", path)] == [1, 0]
    assert run("query", path, "--xpath", "count(//Node)").stdout == "2000\n"
    assert rows_of("validate", path) == []


def test_20000_fields(write):
    scaled = local(*(derived(f"standardScaler({name})", name) for name in WIDE))
    path = annotated(
        document(model(body=scaled, inputs=WIDE), [*WIDE, "y"]), [f"num__{n}" for n in WIDE], write
    )
    assert [(row["field"], row["importance"]) for row in rows_of("query", path)] == [
        (name, 1) for name in WIDE
    ]


def test_a_chain_of_2000_models(write):
    links = [
        model(body=f'<Output><OutputField name="p{at + 1}"/></Output>', inputs={f"p{at}": 1, "b": 1})
        for at in range(2000)
    ]
    chain = model("MiningModel", segmentation(*links, method="modelChain"), ["p0", "b"])
    rows = rows_of("query", write("m.pmml", document(chain, ["p0", "b", "y"])), "--field", "b")
    assert [row["importance"] for row in rows] == [1, *[1.5] * 1999]


@pytest.mark.parametrize("spelling", ["ZIP_{}", "zip={}.0"])
def test_20000_categories(spelling, write):
    content = document(model(inputs=["zip"]), {"zip": range(20_000), "y": "double"})
    path = annotated(content, map(spelling.format, range(20_000)), write)
    assert rows_of("show", path) == [{"field": "zip", "importance": 20_000, "share": 1}]
