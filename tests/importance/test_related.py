"""Fields that stand in for each other: naming them, conditional importance, groups and retention."""

import numpy as np
import pandas as pd
import pytest
from markup import call, ensemble, linear, node, read, table, tree
from support import FIXTURES, LOANS, derived, local, model, rows_of, run

import pmmlfi
from pmmlfi.errors import DataError, UnsupportedError
from pmmlfi.importance.related.basis import Variable
from pmmlfi.importance.related.fields import related_fields
from pmmlfi.importance.related.relations import Relations
from pmmlfi.importance.related.screen import screen

BANDS = list("cadbe")
FIELDS = {**dict.fromkeys(["cause", "noisy", "other", "y"], "double"), "band": BANDS}


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(3000, 2)), columns=["cause", "other"])
    frame["noisy"] = 0.9 * frame.cause + random.normal(0, 0.44, 3000)
    frame["band"] = pd.qcut(frame.cause, 5, labels=BANDS).astype(str)
    return frame.assign(y=2 * frame.cause + frame.other + random.normal(0, 0.5, 3000))


@pytest.fixture(scope="module")
def fooled():
    """A model that spreads the cause over its two copies, as a forest does."""
    steps = tree(*(node(f"band == {band}", 0.5 * at) for at, band in enumerate(BANDS)), inputs=["band"])
    markup = ensemble(
        "sum", steps, linear(cause=1, noisy=0.2, other=1), inputs=["cause", "noisy", "band", "other"]
    )
    return pmmlfi.Scorer(read(markup, FIELDS))


def test_permutation_names_the_fields_that_others_determine(fooled, rows):
    (said,) = pmmlfi.measure(fooled, rows).notes
    assert all(f"'{name}' (" in said for name in ("cause", "noisy", "band"))
    assert "'other'" not in said
    assert pmmlfi.measure(fooled, rows.apply(np.random.default_rng(1).permutation)).notes == []


@pytest.mark.parametrize("with_gaps", [False, True])
def test_conditional_importance_credits_the_cause_and_leaves_an_independent_field_alone(
    with_gaps, fooled, rows
):
    if with_gaps:
        markup = linear(cause=1.5, noisy=0.5, other=1).replace(
            '"noisy"/>', '"noisy" missingValueReplacement="0"/>', 1
        )
        fooled, rows = read(markup, FIELDS), rows.assign(noisy=rows.noisy.mask(rows.index % 5 == 0))
    plain, found = (pmmlfi.rank(fooled, rows, method) for method in ("permutation", "conditional"))
    copies = found.index.difference(["cause", "other"])
    assert (found.importance[copies] < found.importance["cause"] / 5).all()
    assert found.low["cause"] > 0
    assert found.importance["other"] == pytest.approx(plain.importance["other"])


def test_conditional_importance_is_that_of_the_fields_own_part():
    """Given b, a has variance 1 - r², so shuffling that part raises the squared error by twice as much."""
    random, r = np.random.default_rng(0), 0.8
    rows = pd.DataFrame(random.multivariate_normal([0, 0], [[1, r], [r, 1]], 20_000), columns=["a", "b"])
    found = pmmlfi.rank(read(linear(a=1, b=1)), rows.assign(y=rows.a + rows.b), "conditional")
    np.testing.assert_allclose(found.importance, 2 * (1 - r**2), rtol=0.03)


def test_conditional_importance_is_recorded_and_repeats(fooled, rows):
    document = pmmlfi.read(FIXTURES / "forest.pmml")
    document.annotate_computed(LOANS, "conditional", jobs=1)
    (verdict,) = pmmlfi.audit(document, LOANS, select=["E", "V001"], jobs=3)
    assert verdict.message.startswith("confirmed")
    with pytest.raises(UnsupportedError, match="features"):
        pmmlfi.measure(fooled, rows, "conditional", features=True)


def test_auto_groups_are_the_related_fields(fooled, rows):
    ranking = pmmlfi.measure(fooled, rows, groups="auto")
    by_hand = pmmlfi.rank(fooled, rows, groups={"cause+noisy+band": ["cause", "noisy", "band"]})
    assert ranking.frame().equals(by_hand)
    assert ranking.settings["groups"] == by_hand.attrs["groups"]
    assert ranking.notes == []


@pytest.mark.parametrize(
    ("make", "is_category", "expected"),
    [
        (lambda x, random: x[0] ** 2, False, 1.0),
        (lambda x, random: x[0] + x[1] + x[2], False, 1.0),
        (lambda x, random: np.array([2, 0, 3, 1.0])[(x[0] > 0) * 2 + (x[1] > 0)], True, 1.0),
        (lambda x, random: x[0] + random.normal(size=x.shape[1]), False, 0.48),  # Spearman's, squared
    ],
)
def test_strength_is_the_share_of_the_variance_that_others_account_for(make, is_category, expected):
    random = np.random.default_rng(0)
    x = random.normal(size=(10, 8000))
    variables = {str(at): Variable(each) for at, each in enumerate(x)} | {
        "made": Variable(make(x, random), is_category)
    }
    relations = Relations(variables)
    assert relations.strength("made", relations.of(["made"]), variables) == pytest.approx(expected, abs=0.1)
    assert relations.of(["9"]) is None


def test_retain_prints_the_fewest_fields_and_the_cost_of_the_others():
    arguments = ["rank", FIXTURES / "boosted.pmml", "--data", LOANS]
    ranked = pd.DataFrame(rows_of(*arguments))
    kept = [row["field"] for row in rows_of(*arguments, "--retain", 0.8)]
    assert kept == list(ranked.field[: (ranked.share.cumsum() < 0.8).sum() + 1])
    assert "Only retraining" in run(*arguments, "--retain", 0.8).stderr
    retention = pmmlfi.measure(FIXTURES / "boosted.pmml", LOANS, retain=0.8).retention
    together = pmmlfi.rank(FIXTURES / "boosted.pmml", LOANS, groups={"rest": retention.dropped})
    assert retention.cost.value == pytest.approx(together.importance["rest"])
    with pytest.raises(DataError, match="`retain=` must be a share"):
        pmmlfi.measure(FIXTURES / "boosted.pmml", LOANS, retain=95)


def test_retain_does_not_drop_fields_that_hide_each_other():
    """The median of three copies does not change when one of them does."""
    middle = derived("middle", expression=call("median", "p", "q", "r"))
    markup = model(body=local(middle) + table(a=1, middle=1), inputs="apqr")
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 2)), columns=["a", "p"])
    ranking = pmmlfi.measure(
        read(markup, "apqry"), rows.assign(q=rows.p, r=rows.p, y=rows.a + rows.p), retain=0.95
    )
    assert ranking.frame().share["a"] == pytest.approx(1)
    assert list(ranking.retention.added) == ["p", "q"]


def test_the_screen_finds_a_long_sum_and_takes_no_noise_for_a_relation():
    random = np.random.default_rng(0)
    x = random.normal(size=(100, 1000))
    variables = {str(at): Variable(each) for at, each in enumerate(x.round(1))}
    variables["copy"] = Variable(x[99] + random.normal(size=1000))  # half of its variance is its own
    assert related_fields(variables, 0.7) == []
    assert screen(variables, 0.3)["copy"].closeness == pytest.approx(0.48, abs=0.06)
    assert screen(variables, 0.3)["copy"].main_predictors[0] == "99"
    variables["sum"] = Variable(x[:20].sum(axis=0))
    assert {each.field for each in related_fields(variables, 0.7)} == {"sum", *map(str, range(20))}
    assert screen({name: each.at(slice(200)) for name, each in variables.items()}, 0.7) is None
