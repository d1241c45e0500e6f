"""Effects, interactions and directions, against brute force by `predict`."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from markup import call, compound, ensemble, linear, node, read, table, tree, when
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.inspection import partial_dependence
from support import FIXTURE_NAMES, FIXTURES, LOANS, derived, local, model, rows_of, run, tag

import pmmlfi
from pmmlfi.errors import DataError, Note
from pmmlfi.importance.effects.monotone import find_break
from pmmlfi.importance.effects.pairs import Interactions, PairSettings
from pmmlfi.studies import study_of

COLUMNS = ["field", "value", "effect", "rows", "predicted", "observed"]


def scored(scorer, rows, scale, label=None):
    """One output of `predict`, on a scale."""
    frame = scorer.predict(rows)
    if scale == "value":
        return frame.iloc[:, 0].to_numpy(float)
    shares = frame[f"probability({label})"].to_numpy(float)
    return np.log(shares / (1 - shares)) if scale == "log-odds" else shares


def brute_force(scorer, rows, settings, *how, weights=None):
    """The mean prediction under each line of `settings`, over the rows that have one."""
    copies = pd.concat([rows] * len(settings), ignore_index=True)
    for name, values in settings.items():
        copies[name] = values.repeat(len(rows)).to_numpy()
    predicted = np.ma.masked_invalid(scored(scorer, copies, *how).reshape(len(settings), -1))
    return np.ma.average(predicted, axis=1, weights=weights).filled(np.nan)


def assert_effects_are_true(document, rows, label=None, weights=None, **options):
    scorer = pmmlfi.Scorer(document)
    found = pmmlfi.effects(scorer, rows, grid=5, weights=weights, **options)
    for field, lines in found.groupby("field"):
        settings = pd.DataFrame({field: lines.value.tolist()})
        expected = brute_force(scorer, rows, settings, found.attrs["scale"], label, weights=rows.get(weights))
        np.testing.assert_allclose(lines.effect, expected, atol=1e-6, err_msg=field)
    return found


def assert_interactions_are_true(document, rows, label=None, weights=None, **options):
    scorer = pmmlfi.Scorer(document)
    found = pmmlfi.interactions(scorer, rows, weights=weights, **options)

    def variance(values):
        return np.cov(values, aweights=rows.get(weights), ddof=0)

    def dependence(*fields):
        return brute_force(
            scorer, rows, rows[list(fields)], found.attrs["scale"], label, weights=rows.get(weights)
        )

    singly = {name: dependence(name) for name in {*found.field, *found.other}}
    for field, other, strength, h2 in found.itertuples(index=False):
        together = dependence(field, other)
        rest = variance(together - singly[field] - singly[other])
        assert strength == pytest.approx(np.sqrt(rest), abs=1e-6), (field, other)
        assert h2 * variance(together) == pytest.approx(rest, abs=1e-6)
    return found


def chosen_class(name):
    """The label to read, and the options that choose it."""
    labels = [
        each[12:-1]
        for each in pmmlfi.Scorer(FIXTURES / f"{name}.pmml").predict(LOANS)
        if "probability(" in each
    ]
    if len(labels) > 2:
        return {"label": labels[1], "class_": labels[1], "scale": "probability"}
    return {"label": max(labels, default=None)}


@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_effects_equal_brute_force(name, loans):
    found = assert_effects_are_true(FIXTURES / f"{name}.pmml", loans[:150], **chosen_class(name))
    assert list(found.columns[:6]) == COLUMNS
    assert (found.groupby("field").rows.sum() == 150).all()


@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_interactions_equal_brute_force(name, loans):
    found = assert_interactions_are_true(FIXTURES / f"{name}.pmml", loans[:70], **chosen_class(name))
    assert found.strength.is_monotonic_decreasing


def random_forest(random, strategy):
    """Trees over two numbers and a category, some with surrogates, or with no way for a missing value."""

    def grown(predicate, depth):
        if not depth or random.random() < 0.15:
            return node(predicate, round(random.normal(), 2))
        if (field := random.choice(list("abc"))) == "c":
            sides = [
                f"c {operator} {' '.join('pqr'[: random.integers(1, 3)])}" for operator in ("in", "not-in")
            ]
        else:
            cut = random.integers(1, 6)
            sides = [f"{field} {sign} {cut}" for sign in ("<", ">=")]
        if strategy == "surrogates":
            sides = [
                compound("surrogate", side, f"d {sign} 3")
                for side, sign in zip(sides, ("<", ">="), strict=True)
            ]
        return node(predicate, 0.5, *(grown(side, depth - 1) for side in sides))

    how = {"missingValueStrategy": "none" if strategy == "surrogates" else strategy}
    trees = [
        tree(root=grown("True", 4), inputs="abcd", noTrueChildStrategy="returnLastPrediction", **how)
        for _ in range(3)
    ]
    fields = {"a": "double", "b": "double", "c": list("pqr"), "d": "double", "y": "double"}
    return read(ensemble("average", *trees, inputs="abcd"), fields)


@pytest.mark.filterwarnings("ignore::pmmlfi.errors.Note")
@pytest.mark.parametrize("strategy", ["none", "lastPrediction", "nullPrediction", "surrogates"])
@pytest.mark.parametrize("seed", range(3))
def test_random_trees_with_gaps_and_weights(strategy, seed):
    random = np.random.default_rng(seed)
    document = random_forest(random, strategy)
    rows = pd.DataFrame(random.integers(0, 7, (90, 3)).astype(float), columns=list("abd"))
    rows = rows.assign(c=random.choice(list("pqr"), 90), w=random.integers(0, 4, 90))
    rows[["a", "c"]] = rows[["a", "c"]].mask(random.random((90, 2)) < 0.15)
    rows = rows[pmmlfi.Scorer(document).predict(rows).y.notna()].reset_index(drop=True)
    weights = "w" if seed else None
    assert_effects_are_true(document, rows, weights=weights)
    assert_interactions_are_true(document, rows, weights=weights)


def test_effects_equal_scikit_learns():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.integers(0, 9, (3000, 2)).astype(float), columns=list("ab"))
    booster = GradientBoostingRegressor(n_estimators=5, init="zero", random_state=0).fit(
        rows, rows.a * rows.b
    )

    def written(nodes, at, predicate):
        if nodes.children_left[at] < 0:
            return node(predicate, 0.1 * nodes.value[at, 0, 0])
        test = f"{'ab'[nodes.feature[at]]} %s {nodes.threshold[at]}"
        below = zip((nodes.children_left[at], nodes.children_right[at]), ("<=", ">"), strict=True)
        return node(predicate, None, *(written(nodes, child, test % sign) for child, sign in below))

    document = read(
        ensemble("sum", *(tree(root=written(each.tree_, 0, "True")) for (each,) in booster.estimators_))
    )
    found = pmmlfi.effects(document, rows, ["a"])
    expected = partial_dependence(booster, rows, ["a"], method="brute")
    np.testing.assert_array_equal(found.value, expected["grid_values"][0])
    np.testing.assert_allclose(found.effect, expected["average"][0], atol=1e-9)


def test_the_rows_near_each_value_are_described(loans):
    rows = loans.assign(default=loans.default.mask(loans.index % 7 == 0))
    scorer = pmmlfi.Scorer(FIXTURES / "logistic.pmml")
    found = pmmlfi.effects(scorer, rows, ["purpose", "tenure"], grid=4)
    rows = rows.assign(p=scored(scorer, rows, "probability", "yes"), y=rows.default.map({"yes": 1, "no": 0}))
    purpose, tenure = (found[found.field == name] for name in ("purpose", "tenure"))
    expected = rows.groupby("purpose").agg(
        rows=("p", "size"), predicted=("p", "mean"), observed=("y", "mean")
    )
    np.testing.assert_allclose(purpose[COLUMNS[3:]], expected)
    assert tenure.value.isna().tolist() == [False] * 4 + [True]
    assert tenure.rows.iloc[-1] == rows.tenure.isna().sum()


def test_several_classes_each_have_their_lines(loans):
    name = next(name for name in FIXTURE_NAMES if "class_" in chosen_class(name))
    every = pmmlfi.effects(FIXTURES / f"{name}.pmml", loans, ["purpose"])
    one = pmmlfi.effects(FIXTURES / f"{name}.pmml", loans, ["purpose"], class_=every["class"].iloc[-1])
    assert every["class"].nunique() == 3
    pd.testing.assert_frame_equal(every[8:].drop(columns="class").reset_index(drop=True), one)


def scorecard(*bins, fields=("a", "y")):
    attributes = (tag("Attribute", when(predicate), partialScore=points) for predicate, points in bins)
    body = tag("Characteristics", tag("Characteristic", *attributes, name="a"))
    return read(model("Scorecard", body, ["a"], initialScore=100, useReasonCodes="false"), fields)


def test_a_scorecard_shows_its_bins_and_points():
    card = scorecard(("a isMissing", -5), ("a < 0.3", 1), ("a <= 0.3001", 7), ("a <= 40", 2), ("True", 2))
    found = pmmlfi.effects(card, pd.DataFrame({"a": [0, 1, 2, 3, 50]}))
    assert found.bin[:4].tolist() == ["(-inf, 0.3)", "[0.3, 0.3001]", "(0.3001, 40]", "(40, inf)"]
    assert found.points.tolist() == [1, 7, 2, 2, -5]
    assert found.rows.tolist() == [1, 0, 3, 1, 0]
    np.testing.assert_allclose(found.effect, 100 + found.points)


def test_a_log_link_shows_relativities():
    terms = tag(
        "RegressionTable",
        tag("CategoricalPredictor", name="c", value="q", coefficient=np.log(1.5)),
        intercept=-2,
    )
    document = read(
        model(body=terms, inputs="c", normalizationMethod="exp"), {"c": list("pq"), "y": "double"}
    )
    found = pmmlfi.effects(document, pd.DataFrame({"c": list("ppq")}))
    assert dict(zip(found.value, found.relativity, strict=True)) == pytest.approx({"p": 1, "q": 1.5})


def product_of(count, then=None):
    """x0 * x1, which has no main effects, plus the other fields."""
    names = [f"x{at}" for at in range(count)]
    terms = local(derived("p", expression=call("*", "x0", "x1"))) + table(
        p=1, **dict.fromkeys(names[2:], 0.2)
    )
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(700, count)), columns=names)
    return read(model(body=terms, inputs=names, normalizationMethod=then), [*names, "y"]), rows


def test_local_effects_do_not_leave_the_data():
    """With x1 = x0, x0 * x1 has the slope x0 along the data. Partial dependence sees the mean of x1."""
    document, rows = product_of(3)
    rows["x0"] = rows["x1"] = np.linspace(-1, 1, 700)
    plain, local_ = (pmmlfi.effects(document, rows, ale=ale).set_index("field") for ale in (False, True))
    assert np.ptp(plain.effect["x0"]) < 1e-9
    assert np.ptp(local_.effect["x0"] - local_.value["x0"] ** 2 / 2) < 0.005
    np.testing.assert_allclose(local_.effect["x2"], plain.effect["x2"])


def test_an_additive_model_has_no_interactions(loans):
    stumps = (tree(node(f"{name} < 1", 1), node("True", 3)) for name in "ab")
    rows = pd.DataFrame({"a": [0, 2, 2], "b": [2, 0, 2]})
    for document in (read(ensemble("sum", *stumps)), read(linear(a=1, b=2))):
        found = pmmlfi.interactions(document, rows)
        assert found.to_numpy().tolist() == [["a", "b", 0, 0]]
        assert "never combines" in found.attrs["description"]


def test_a_pair_with_no_main_effects_is_found_among_many():
    document, rows = product_of(30, then="logit")
    found = Interactions.of(study_of(document, rows), PairSettings(scale="probability", effort=0.001))
    assert found.frame().iloc[0, :2].tolist() == ["x0", "x1"]
    assert found.frame().h2[0] > 0.8
    assert "of the 700 rows" in found.describe()
    assert "likeliest of 435" in found.describe()


def test_the_threads_change_nothing(loans):
    rows = pd.concat([loans] * 11)
    for function, name in itertools.product((pmmlfi.effects, pmmlfi.interactions), ("xgboost", "network")):
        one, two = (
            function(
                FIXTURES / f"{name}.pmml", rows, sample=600 if function is pmmlfi.effects else 40, jobs=jobs
            )
            for jobs in (1, 2)
        )
        pd.testing.assert_frame_equal(one, two, check_exact=True)


def test_an_unnamed_target_is_noted_and_no_obstacle(loans):
    with pytest.warns(Note, match=r"No outcomes are shown.*Name it with `target='bad'`\.$"):
        found = pmmlfi.effects(FIXTURES / "logistic.pmml", loans.rename(columns={"default": "bad"}))
    assert found.observed.isna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fields": ["incom"]}, "Did you mean 'income'"),
        ({"grid": 1}, "`grid=`"),
        ({"fields": 3}, "`fields=`"),
    ],
)
def test_a_wrong_argument_is_named(options, message):
    with pytest.raises(DataError, match=message):
        pmmlfi.effects(FIXTURES / "tree.pmml", LOANS, **options)


@pytest.mark.parametrize("command", ["effects", "interactions"])
def test_the_commands_print_and_draw(command, tmp_path):
    arguments = (
        command,
        FIXTURES / "lightgbm.pmml",
        "--data",
        LOANS,
        "--field",
        "tenure",
        "--field",
        "purpose",
    )
    assert {row["field"] for row in rows_of(*arguments)} <= {"tenure", "purpose"}
    assert run(*arguments, "--plot", tmp_path / "plot.svg").code == 0
    assert ">purpose<" in (tmp_path / "plot.svg").read_text()


def test_a_dip_that_any_grid_would_miss_is_found():
    """It is narrow, lies behind a scaling, and is only there for some rows."""
    scaling = local(derived("s", expression=call("/", call("-", "a", 10.0), 4.0)))

    def document(in_the_dip):
        dip = node("s < 1.000001", 2, node("b > 5", in_the_dip))
        member = tree(
            node("s < 1", 1),
            dip,
            node("True", 3),
            inputs=["s", "b"],
            noTrueChildStrategy="returnLastPrediction",
        )
        return read(ensemble("sum", member, before=scaling))

    rows = pd.DataFrame({"a": [0.0, 20, 100], "b": [0, 0, 9]})
    assert find_break(study_of(document(1), rows), "a", "up") is None
    found = find_break(study_of(document(0), rows), "a", "up")
    assert (found.at_low, found.at_high, found.high) == (1, 0, "14.0")
    moved = pd.DataFrame({"a": [float(found.low), float(found.high)], "b": 9})
    assert pmmlfi.Scorer(document(0)).predict(moved).y.tolist() == [1, 0]


def test_the_direction_of_a_smooth_model(loans):
    study = study_of(FIXTURES / "logistic.pmml", loans)
    assert find_break(study, "age", "down") is None
    assert "log-odds of 'yes' falls" in find_break(study, "age", "up").describe()
    with pytest.raises(DataError, match="no order"):
        find_break(study, "purpose", "up")


@pytest.mark.parametrize(
    ("data_type", "cut"), [("float", "0.1"), ("double", "37.16499900817871"), ("double", "0")]
)
@pytest.mark.parametrize(("sign", "brackets"), [("<", ")["), ("<=", "](")])
def test_bins_are_spelled_as_the_file_has_them(data_type, cut, sign, brackets):
    card = scorecard((f"a {sign} {cut}", 1), ("True", 2), fields={"a": data_type, "y": "double"})
    found = pmmlfi.effects(card, pd.DataFrame({"a": [-1, 50]}))
    assert found.bin[:2].tolist() == [f"(-inf, {cut}{brackets[0]}", f"{brackets[1]}{cut}, inf)"]


def test_dates_and_a_pickled_scorer(tmp_path):
    member = tree(node("a < 2020-03-01", 1), node("True", 3), inputs="a")
    scorer = pickle.loads(pickle.dumps(pmmlfi.Scorer(read(member, {"a": "date", "y": "double"}))))
    rows = pd.DataFrame({"a": pd.date_range("2020-01-01", periods=120).date})
    found = pmmlfi.effects(scorer, rows, grid=2, plot=tmp_path / "dates.png")
    assert dict(zip(map(str, found.value), found.effect, strict=True)) == {"2020-01-31": 1, "2020-03-31": 3}
    assert find_break(study_of(scorer, rows), "a", "up") is None
    assert find_break(study_of(scorer, rows), "a", "down").low < "2020-03-01"


@pytest.mark.parametrize("seed", range(12))
def test_a_break_is_found_just_where_brute_force_finds_one(seed):
    random = np.random.default_rng(seed)
    document, row = random_forest(random, "lastPrediction"), {"b": random.integers(7), "c": "q", "d": 0}
    moves = np.diff(pmmlfi.Scorer(document).predict(pd.DataFrame({"a": np.arange(7.0), **row})).y)
    study = study_of(document, pd.DataFrame({"a": [2.5], **row}))
    assert (find_break(study, "a", "up") is None) == (moves >= 0).all()
    assert (find_break(study, "a", "down") is None) == (moves <= 0).all()


def test_one_member_is_measured():
    document = read(ensemble("sum", linear(a=2, b=1), linear(a=-4, b=3)))
    rows = pd.DataFrame({"a": [0, 1], "b": [0, 2]})
    assert pmmlfi.effects(document, rows, ["a"], segment="/2").effect.tolist() == [3, -1]
    found = rows_of("interactions", FIXTURES / "forest.pmml", "--data", LOANS, "--segment", "/2")
    assert found != rows_of("interactions", FIXTURES / "forest.pmml", "--data", LOANS)


def test_a_model_of_one_field_has_no_pairs(tmp_path):
    found = pmmlfi.interactions(read(linear(a=2)), pd.DataFrame({"a": [0, 1]}), plot=tmp_path / "pairs.png")
    assert found.empty
    assert list(found) == ["field", "other", "strength", "h2"]
