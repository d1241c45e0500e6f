import numpy as np
import pandas as pd
import pytest
from markup import compound, node, outputs, predict, read, tree
from random_trees import FIELDS, RandomTree, random_rows
from support import SHARED, document, model, needs_shared, rows_of, tag

import pmmlfi
from pmmlfi.scoring.trees.shape import read_shapes

STRATEGIES = ["none", "nullPrediction", "lastPrediction", "defaultChild"]


@pytest.mark.parametrize("ending", ["returnNullPrediction", "returnLastPrediction"])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_random_trees_score_as_the_specification_reads(strategy, ending):
    random = np.random.default_rng(STRATEGIES.index(strategy))
    for _ in range(25):
        made, rows = RandomTree(random, strategy, ending), random_rows(random, 80)
        found = pmmlfi.Scorer(read(made.markup, FIELDS)).predict(rows)["y"]
        np.testing.assert_array_equal(
            found, np.array([made.score(row) for row in rows.to_dict("records")], float)
        )


@pytest.mark.parametrize(
    ("predicate", "when_missing"),
    [
        (compound("or", "a isMissing", "a < 1"), 1),
        (compound("and", "a isNotMissing", "a < 1"), 2),
        (compound("surrogate", "a < 1", "True"), 1),
        (compound("surrogate", "a < 1", "False"), 2),
        (compound("or", "b isMissing", "a < 1"), None),
    ],
)
def test_a_compound_can_settle_where_missing_values_go(predicate, when_missing):
    markup = tree(node(predicate, 1), node("True", 2), missingValueStrategy="nullPrediction")
    assert predict(markup, a=[0, 5, None])["y"] == [1, 2, when_missing]


def test_a_float_field_is_compared_in_float32():
    markup, value = tree(node("a <= 0.1", 1), node("True", 2)), 0.1 + 1e-9
    assert predict(markup, {"a": "float", "b": "double", "y": "double"}, a=[value])["y"] == [1]
    assert predict(markup, a=[value])["y"] == [2]


def test_an_ordinal_field_is_ordered_as_it_is_declared():
    fields = {"a": ["low", "mid", "high"], "y": "double"}
    markup = document(tree(node("a < high", 1), node("True", 2), inputs="a"), fields).replace(
        b"categorical", b"ordinal"
    )
    rows = random_rows(np.random.default_rng(0), 3).assign(a=["low", "mid", "high"])
    assert pmmlfi.Scorer(pmmlfi.read(markup)).predict(rows)["y"].tolist() == [1, 1, 2]


def spread_tree(strategy):
    hot = [
        node("b < 1", "yes", counts={"yes": 9, "no": 1}, recordCount=10),
        node("b >= 1", "no", counts={"yes": 10, "no": 20}, recordCount=30),
    ]
    root = node(
        "True",
        "no",
        node("a < 1", "no", *hot, recordCount=40),
        node("a >= 1", "yes", counts={"yes": 45, "no": 15}, recordCount=60),
    )
    return tree(root=root, functionName="classification", missingValueStrategy=strategy)


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ("weightedConfidence", [0.4 * 0.9 + 0.6 * 0.75, 0.4 / 3 + 0.6 * 0.75, 0.25 * 0.9 + 0.75 / 3, 0.9]),
        ("aggregateNodes", [54 / 70, 55 / 90, 19 / 40, 0.9]),
    ],
)
def test_a_missing_value_can_spread_a_row_over_several_nodes(strategy, expected):
    fields = {"a": "double", "b": "double", "y": ["yes", "no"]}
    found = predict(spread_tree(strategy), fields, a=[None, None, 0, 0], b=[0, 1, None, 0])
    assert found["probability(yes)"] == pytest.approx(expected)
    assert found["y"] == ["yes", "yes", "no", "yes"]


def test_a_leaf_is_named_by_its_id_or_its_position():
    markup = model(
        "TreeModel", outputs(leaf="entityId") + node("True", 0, node("a < 1", 1, id="left"), node("True", 2))
    )
    assert predict(markup, a=[0, 1])["leaf"] == ["left", "3"]


def test_a_tree_2000_levels_deep_is_scored():
    body = "".join(
        f'<Node score="{level}">{tag("SimplePredicate", field="a", operator="greaterThan", value=level)}'
        for level in range(2000)
    )
    markup = tree(body + "</Node>" * 2000, score=-1, noTrueChildStrategy="returnLastPrediction")
    assert predict(markup, a=[-5, 0.5, 1500.5, 9999])["y"] == [-1, 0, 1500, 1999]


def splits_of(markup, application=None):
    content = document(markup, FIELDS)
    if application:
        header = tag("Header", tag("Application", name=application))
        content = content.replace(b'<Header copyright=""/>', header.encode())
    (shape,) = read_shapes([pmmlfi.read(content).model])
    return sorted(shape.subjects[at].field for at in shape.subject_at[shape.is_split])


@pytest.mark.parametrize("position", [0, 1, 2])
@pytest.mark.parametrize("sides", [("c in p q", "c in r s"), ("c == p", "c in q r s"), ("a < 1", "a >= 1")])
def test_a_branch_for_missing_values_is_no_split(sides, position):
    field, children = sides[0][0], [node(sides[0], 1), node(sides[1], 2)]
    children.insert(position, node(f"{field} isMissing", 3))
    markup = tree(*children, inputs="abc")
    assert splits_of(markup) == [field]
    assert predict(markup, FIELDS, a=[0, 1, None], c=["p", "s", None])["y"] == [1, 2, 3]


def test_a_split_on_being_missing_is_one():
    assert splits_of(tree(node("a isMissing", 1), node("True", 2))) == ["a"]


@pytest.mark.parametrize(("score_if_missing", "splits"), [(1, ["a", "b"]), (5, ["a", "b", "b"])])
def test_a_subtree_that_r_copies_for_missing_values_counts_once(score_if_missing, splits):
    def below(score):
        return node("b < 1", score), node("b >= 1", 2), node("b isMissing", 2)

    children = node("a < 1", None, *below(1)), node("a >= 1", 3)
    markup = tree(*children, node("a isMissing", None, *below(score_if_missing)), algorithmName="xgboost")
    assert splits_of(markup, "R PMML Generator - Package pmml") == splits


def test_a_surrogate_is_a_test_of_its_own_field_and_no_split():
    left, right = compound("surrogate", "a < 1", "b < 2"), compound("surrogate", "a >= 1", "b >= 2", "True")
    markup = tree(node(left, 1), node(right, 2))
    (shape,) = read_shapes([read(markup).model])
    assert [shape.subjects[at].field for at in shape.subject_at] == ["b", "a"]
    assert splits_of(markup) == ["a"]
    assert predict(markup, a=[0, 1, None, None, None], b=[9, 0, 0, 9, None])["y"] == [1, 2, 1, 2, 2]


@needs_shared
def test_splits_are_those_that_each_producer_counts():
    for own in SHARED.glob("producers/*/own-splits.csv"):
        expected = pd.read_csv(own, index_col=0).iloc[:, 0]
        rows = rows_of("rank", own.with_name("model.pmml"), "--method", "splits")
        found = {row["field"]: row["share" if expected.sum() < 1.01 else "importance"] for row in rows}
        differences = expected.sub(pd.Series(found), fill_value=0)
        assert differences.abs().max() < 1e-6, own
