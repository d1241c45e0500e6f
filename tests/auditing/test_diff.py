import json

import numpy as np
import pandas as pd
import pyarrow.csv
import pytest
from markup import linear, read, table
from support import FIXTURES, LOANS, document, model, rows_of, run

import pmmlfi
from pmmlfi.errors import DataError, Note

OLD = document(model(body=table(), inputs={"a": 6, "b": 3, "c": 1}), "abcdy")
NEW = document(model(body=table(), inputs={"a": 0.2, "b": 0.5, "d": 0.3}), "abcdy")


def test_stated_shares_and_ranks_are_compared():
    with pytest.warns(Note, match=r"method .* is not recorded"):
        found = pmmlfi.diff(pmmlfi.read(OLD), pmmlfi.read(NEW)).set_index("field")
    assert found.verdict.to_dict() == {
        "a": "down, rank 1 to 3",
        "d": "added",
        "b": "up, rank 2 to 1",
        "c": "dropped",
    }
    assert found.change.tolist() == pytest.approx([-0.4, 0.3, 0.2, -0.1])


@pytest.mark.parametrize(("limit", "code"), [(0.39, 1), (0.4, 0)])
def test_the_exit_status(limit, code, write):
    assert run("diff", write("old.pmml", OLD), write("new.pmml", NEW), "--fail-above", limit).code == code


def test_different_methods_are_not_compared():
    old, new = (pmmlfi.read(FIXTURES / "tree.pmml") for _ in range(2))
    old.annotate_computed(method="splits")
    new.annotate_computed(LOANS)
    with pytest.raises(DataError, match=r"states splits and .* states permutation"):
        pmmlfi.diff(old, new)
    assert set(pmmlfi.diff(old, new, LOANS).verdict) == {"unchanged"}


def test_measured_changes_are_told_from_noise():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"])
    rows["y"] = rows.a + rows.b
    old = read(linear(a=1, b=1))
    assert set(pmmlfi.diff(old, read(linear(a=1.001, b=1)), rows).verdict) == {"within noise"}
    assert pmmlfi.diff(old, read(linear(a=1, b=0.3)), rows).set_index("field").verdict["b"].startswith("down")


def test_both_versions_see_the_same_shuffles_though_one_rejects_rows():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(99, 3)), columns=["a", "b", "y"])
    rows.loc[5, "a"] = np.nan
    lenient = linear(a=1, b=1).replace('name="a"/>', 'name="a" missingValueReplacement="0"/>', 1)
    assert set(pmmlfi.diff(read(linear(a=1, b=1)), read(lenient), rows).verdict) == {"unchanged"}


def test_a_rank_that_moves_against_the_share_is_not_given():
    old = of_abc(model(body=table(), inputs={"a": 0.34, "b": 0.32, "c": 0.34}))
    new = of_abc(model(body=table(), inputs={"a": 0.1, "b": 0.3, "c": 0.6}))
    assert pmmlfi.diff(old, new).set_index("field").verdict["b"] == "down"  # from third to second


def normal_rows(count=400):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(count, 4)), columns=list("abcz"))
    return rows.eval("y = a + b + c + z / 2").drop(columns="z")


def of_abc(markup):
    return read(markup, "abcy")


def test_a_fall_to_nothing_is_never_noise():
    for count in (12, 30, 400):
        found = pmmlfi.diff(
            of_abc(linear(a=1, b=1)), of_abc(linear(a=1, b=0)), normal_rows(count), target="y"
        )
        assert found.set_index("field").verdict["b"].startswith("down")


def test_equal_shares_are_mostly_within_noise():
    """Each version leaves out one of two fields that matter alike, so `a` has the same true share in both."""
    old, new, verdicts = of_abc(linear(a=1, b=1)), of_abc(linear(a=1, c=1)), []
    for rows in np.array_split(np.arange(40_000), 40):
        found = pmmlfi.diff(old, new, MANY_ROWS.iloc[rows], repeats=2)
        verdicts.append(found.set_index("field").verdict["a"])
    assert verdicts.count("within noise") >= 34


MANY_ROWS = normal_rows(40_000)


def test_a_reversed_effect_stands_out_although_no_share_moves(write):
    rows = normal_rows()
    old, new = linear(a=1, b=1, c=1), linear(a=1, b=-1, c=1)
    found = pmmlfi.compare_models(of_abc(old), of_abc(new), rows, "shap", cutoff=0)
    assert (found.changes[0].field, found.changes[0].verdict) == ("b", "effect reversed")
    behaviour, before, after = found.behaviour, rows.eval("a + b + c"), rows.eval("a - b + c")
    assert behaviour.shift[1:] == pytest.approx(
        (before.mean(), after.mean(), 2 * rows.b.abs().mean(), 2 * rows.b.abs().max())
    )
    assert behaviour.at_cutoff.share == pytest.approx(((before >= 0) != (after >= 0)).mean())
    assert behaviour.new_fit.r2 == pytest.approx(1 - ((rows.y - after) ** 2).mean() / rows.y.var(ddof=0))
    effect, *others = behaviour.effects
    assert (effect.field, effect.correlation) == ("b", pytest.approx(-1))
    assert [each.difference for each in (effect, *others)] == pytest.approx([2 * effect.old, 0, 0])
    paths = [write(f"{at}.pmml", document(each, "abcy")) for at, each in enumerate((old, new))]
    gate = ("--data", write("rows.csv", rows.to_csv(index=False)), "--method", "shap", "--fail-above", 0.1)
    assert [run("diff", paths[0], each, *gate).code for each in paths] == [0, 1]


def test_flips_and_shifts_equal_those_of_the_scores(loans):
    paths = FIXTURES / "forest.pmml", FIXTURES / "boosted.pmml"
    before, after = (pmmlfi.Scorer(each).predict(loans, probabilities=True) for each in paths)
    behaviour = pmmlfi.compare_models(*paths, loans).behaviour
    flipped = (before.default != after.default).mean()
    moves = (after["probability(yes)"] - before["probability(yes)"]).abs()
    assert (behaviour.flipped, behaviour.shift.mean_change) == pytest.approx((flipped, moves.mean()))
    # One adds up probabilities and the other log-odds, so both are explained as probabilities.
    assert all(0 < each.difference < 0.2 for each in behaviour.effects)
    for limit, status in ((flipped, 0), (flipped - 0.001, 1)):
        assert run("diff", *paths, "--data", LOANS, "--max-flips", limit).code == status


def test_flips_that_cannot_be_counted_are_no_pass(write):
    path, rows = (
        write("m.pmml", document(linear(a=1, b=1))),
        write("r.csv", normal_rows().to_csv(index=False)),
    )
    assert run("diff", path, path, "--max-flips", 1).code == 2
    assert run("diff", path, path, "--data", rows, "--max-flips", 1).code == 2
    assert run("diff", path, path, "--data", rows, "--max-flips", 0, "--cutoff", 0.5).code == 0


def test_programs_get_five_columns_and_the_rest_as_json():
    command = ("diff", FIXTURES / "tree.pmml", FIXTURES / "boosted.pmml", "--data", LOANS)
    rows = rows_of(*command)
    assert list(rows[0]) == ["field", "old", "new", "change", "verdict"]
    details = json.loads(run(*command, "--details", "-").stdout)
    assert details["changes"] == rows
    scorers = map(pmmlfi.Scorer, command[1:3])
    assert pmmlfi.diff(*scorers, pyarrow.csv.read_csv(LOANS)).attrs["behaviour"] == details["behaviour"]


def test_rows_that_only_one_version_scores_are_counted():
    rows = normal_rows().assign(c=lambda rows: rows.c.mask(rows.index < 7))
    behaviour = pmmlfi.compare_models(of_abc(linear(a=1)), of_abc(linear(a=1, c=1)), rows).behaviour
    assert (behaviour.rows, behaviour.only_old, behaviour.only_new) == (393, 7, 0)


def test_a_decision_that_the_new_version_cannot_make_counts_as_flipped():
    rows = normal_rows().assign(c=lambda rows: rows.c.mask(rows.index < 100))
    whole, partial = of_abc(linear(a=1)), of_abc(linear(a=1, c=1e-12))
    assert pmmlfi.compare_models(whole, partial, rows, cutoff=0).behaviour.flipped_decisions == 0.25
    assert pmmlfi.compare_models(partial, whole, rows, cutoff=0).behaviour.flipped_decisions == 0


def test_an_effect_is_not_reversed_by_a_margin_that_runs_the_other_way():
    negated = '<Targets><Target field="y" rescaleFactor="-1"/></Targets>'
    inverted = of_abc(model(body=negated + table(a=-0.1, b=-0.1), normalizationMethod="exp"))
    found = pmmlfi.compare_models(of_abc(linear(a=1, b=1)), inverted, normal_rows(), target=False)
    assert [each.correlation for each in found.behaviour.effects] == pytest.approx([1, 1])


def test_an_option_of_measuring_is_refused_without_data():
    with pytest.raises(DataError, match="`metric=` applies only"):
        pmmlfi.diff(pmmlfi.read(OLD), pmmlfi.read(NEW), metric="r2")


def test_names_apply_to_the_background_too():
    rows = pd.DataFrame({"a": [0.0, 2.0], "b": [0.0, 2.0]})
    old, new = (document(linear(x1=1, x2=slope), ["x1", "x2", "y"]) for slope in (1, 3))
    found = pmmlfi.diff(old, new, rows, "shap", background=rows.assign(b=1.0), names=["a", "b"])
    assert found.set_index("field").new.to_dict() == pytest.approx({"x1": 0.25, "x2": 0.75})


def test_among_three_classes_the_shift_is_the_probability_that_changed_class():
    def softmax(slope):
        tables = table(category="p", a=slope) + table(category="q", b=1) + table(category="r")
        markup = model(body=tables, functionName="classification", normalizationMethod="softmax")
        return document(markup, {"a": "double", "b": "double", "y": "string"})

    rows = normal_rows()[["a", "b"]]
    odds = np.exp([[slope * rows.a, rows.b, 0 * rows.a] for slope in (1, 3)])
    before, after = odds / odds.sum(axis=1, keepdims=True)
    moved = np.maximum(after - before, 0).sum(axis=0)
    behaviour = pmmlfi.compare_models(softmax(1), softmax(3), rows).behaviour
    assert behaviour.shift[1:] == (None, None, pytest.approx(moved.mean()), pytest.approx(moved.max()))
    assert behaviour.flipped == pytest.approx((before.argmax(axis=0) != after.argmax(axis=0)).mean())


def test_fits_to_different_targets_are_said_to_be_so():
    old, new = (document(linear(a=1, target=name), ["a", name]) for name in "yc")
    notes = pmmlfi.compare_models(old, new, normal_rows()).notes
    assert any("different targets, 'y' and 'c'" in each for each in notes)


def test_the_page_does_not_overwrite_the_details(tmp_path):
    tree = FIXTURES / "tree.pmml"
    assert run("diff", tree, tree, "-o", f"{tmp_path}/./out", "--details", tmp_path / "out").code == 2
