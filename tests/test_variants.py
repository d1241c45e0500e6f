"""Variants of rows, against running the whole program on each of them."""

import numpy as np
import pytest
from markup import call, ensemble, linear, node, outputs, tree
from random_trees import FIELDS, RandomTree, random_rows
from support import FIXTURE_NAMES, FIXTURES, LOANS, derived, document

import pmmlfi
from pmmlfi.scoring.dataset import read_dataset
from pmmlfi.scoring.program import Values
from pmmlfi.scoring.trees import binding, forest, varying
from pmmlfi.scoring.trees.joining import with_trees_joined
from pmmlfi.scoring.trees.stacking import with_levels_stacked
from pmmlfi.scoring.variants import Change, readers_in


@pytest.fixture(autouse=True)
def small_jobs_are_varied_too(monkeypatch):
    monkeypatch.setattr(forest, "_TESTS_WORTH_VARYING", 0)


def assert_equals_rescoring(source, data, groups=None, repeats=3, tolerance=1e-12):
    model = pmmlfi.Scorer(pmmlfi.read(source)).compiled
    dataset = read_dataset(model, data)
    rows = dataset.rows(dataset.records)
    result = model.result(None)[1]
    program, output = model.program, (result.probabilities or result.value).slot
    plan, random = program.plan([output]), np.random.default_rng(0)
    slots = [[model.fields[name].slot for name in group] for group in groups or [[f] for f in model.fields]]
    kept = [column.slot for column in model.fields.values()]
    joined, new_output = with_trees_joined(program, output, kept)
    joined = joined.shortened(joined.plan([output, new_output]), kept)
    joined = with_levels_stacked(joined, joined.plan([output, new_output]), kept)
    own, count = joined.evaluate_on(joined.plan([output, new_output]), rows), len(rows.selected)
    change = Change(joined, readers_in(joined, joined.plan([new_output])), slots)
    replacements = {
        slot: own[slot][random.integers(count, size=(repeats, count))] for slot in change.replaced
    }
    found = change.apply(own, replacements, new_output).under(tuple(range(len(slots))), own[new_output])
    for group, repeat in np.ndindex(len(slots), repeats):
        known = rows.chunk(slice(None), plan) | {s: replacements[s][repeat] for s in slots[group] if s in own}
        expected = program.evaluate(plan, Values(own.symbols, known))[output]
        np.testing.assert_allclose(found[..., group, repeat, :], expected, atol=tolerance)
    return new_output != output


@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_the_fixtures(name):
    assert_equals_rescoring(FIXTURES / f"{name}.pmml", LOANS, tolerance=1e-6 if name == "xgboost" else 1e-12)


@pytest.mark.parametrize("numbers", ["double", "float"])
@pytest.mark.parametrize("strategy", ["none", "nullPrediction", "lastPrediction", "defaultChild"])
def test_random_forests_with_groups_and_more_repeats_than_lanes(strategy, numbers, monkeypatch):
    monkeypatch.setattr(varying, "_MOST_ROWS", 25)
    monkeypatch.setattr(varying, "_STEPS_PER_WALK", 6)
    random = np.random.default_rng(len(strategy))
    for _ in range(6):
        trees = [RandomTree(random, strategy, "returnLastPrediction").markup for _ in range(3)]
        source = document(ensemble("sum", *trees, inputs="abc"), FIELDS | {"a": numbers, "b": numbers})
        assert_equals_rescoring(source, random_rows(random, 60), ["a", "ab", "bc", "c"], repeats=11)


def test_a_variant_can_make_an_input_fail_or_succeed():
    root = derived("root", expression=call("sqrt", call("-", "a", "b")))
    below = node("a < 3", None, node("root < 1", 1), node("True", 2)), node("True", 3)
    source = document(tree(*below), dictionary=root)
    assert_equals_rescoring(source, random_rows(np.random.default_rng(0), 80))


@pytest.mark.parametrize("numbers", ["double", "float"])
@pytest.mark.parametrize("swept_per_step", [1e-9, 1e9])
def test_walking_and_sweeping_score_as_the_specification_reads(swept_per_step, numbers, monkeypatch):
    monkeypatch.setattr(binding, "_SWEPT_PER_STEP", swept_per_step)
    random = np.random.default_rng(1)
    rows = random_rows(random, 600)
    for strategy in ["none", "defaultChild"] * 5:
        made = RandomTree(random, strategy, "returnLastPrediction", depth=2)
        scorer = pmmlfi.Scorer(pmmlfi.read(document(made.markup, FIELDS | {"a": numbers, "b": numbers})))
        assert scorer.predict(rows)["y"].tolist() == [made.score(row) for row in rows.to_dict("records")]


@pytest.mark.parametrize("treatment", [None, "returnMissing"])
@pytest.mark.parametrize("strategy", ["nullPrediction", "defaultChild"])
def test_trees_that_feed_a_regression_are_joined(strategy, treatment):
    random = np.random.default_rng(0)
    trees = [RandomTree(random, strategy, "returnLastPrediction", depth=2).markup for _ in range(5)]
    named = [
        each.replace("</MiningSchema>", "</MiningSchema>" + outputs(**{f"t{at}": "predictedValue"}))
        for at, each in enumerate(trees)
    ]
    chain = ensemble(
        "modelChain", *named, linear(3, a=2, t0=1, t1=-2, t2=0.5, t3=0), inputs="abc", treatment=treatment
    )
    assert assert_equals_rescoring(document(chain, FIELDS), random_rows(random, 100, missing=0.05))
