"""The default ranking does not depend on a model's calibration, units or direction."""

import numpy as np
import pandas as pd
import pytest
from markup import linear, node, read, table, tree
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from support import FIXTURE_NAMES, FIXTURES, LOANS, SHARED, answers, model, needs_shared, run

import pmmlfi
from pmmlfi.errors import DataError
from pmmlfi.importance.shuffling.shuffles import draw_shuffles

SLOPES = {"a": 2.0, "b": 1.0, "c": 0.4}


def draw(rows=2000, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=list(SLOPES))
    return random, frame, frame @ pd.Series(SLOPES)


def with_events():
    random, frame, score = draw()
    return frame.assign(y=np.where(random.random(len(frame)) < expit(score - 1), "yes", "no"))


def times(factor):
    return {name: slope * factor for name, slope in SLOPES.items()}


def classifier(*tables, link="logit", classes=("no", "yes")):
    markup = model(
        body="".join(tables), inputs="abc", functionName="classification", normalizationMethod=link
    )
    return read(markup, {**dict.fromkeys("abc", "double"), "y": list(classes)})


def logistic(intercept=-1, factor=1, first="yes", second="no"):
    return classifier(table(intercept, first, **times(factor)), table(0, second))


def regression(intercept=0, factor=1, **attributes):
    return read(model(body=table(intercept, **times(factor)), inputs="abc", **attributes), "abcy")


def shares(document, rows, **options):
    return pmmlfi.rank(document, rows, **options)["share"].sort_index()


@pytest.mark.parametrize(
    "variant",
    [
        pytest.param(lambda: logistic(intercept=3), id="intercept shifted by 4"),
        pytest.param(lambda: logistic(factor=10), id="overconfident"),
        pytest.param(lambda: logistic(first="no", second="yes"), id="classes swapped"),
        pytest.param(lambda: logistic(1, -1, first="no", second="yes"), id="the other class's table"),
        pytest.param(lambda: regression(600, -30), id="points"),
        pytest.param(lambda: regression(0.5, 0.01), id="a score between 0 and 1"),
        pytest.param(lambda: regression(3, 1, normalizationMethod="logit"), id="a probability as a number"),
        pytest.param(
            lambda: classifier(table(0, "yes", **SLOPES), table(0, "no"), link="none"), id="a clipped margin"
        ),
    ],
)
def test_every_form_of_one_classifier_gets_the_same_shares(variant):
    rows = with_events()
    np.testing.assert_allclose(shares(variant(), rows), shares(logistic(), rows), atol=1e-6)


def test_the_default_is_the_log_loss_after_a_logistic_regression_on_the_score():
    rows = with_events()
    x, y = rows[list(SLOPES)], rows.y == "yes"

    def score(frame):
        return (frame @ pd.Series(SLOPES)).to_frame()

    fitted = LogisticRegression(C=np.inf, tol=1e-10).fit(score(x), y)

    def loss(frame):
        return metrics.log_loss(y, fitted.predict_proba(score(frame))[:, 1].clip(1 / len(y), 1 - 1 / len(y)))

    (shuffle,) = draw_shuffles(len(x), 1, 0)
    expected = [loss(x.assign(**{name: x[name].to_numpy()[shuffle]})) - loss(x) for name in SLOPES]
    found = pmmlfi.rank(logistic(intercept=3), rows, repeats=1)["importance"].sort_index()
    # Platt's targets are 1/4,000 from 0 and 1, which lowers the slope by a few thousandths.
    np.testing.assert_allclose(found, expected, rtol=0.005)


@pytest.mark.parametrize(("intercept", "factor"), [(1000, 1), (0, 1e-6), (5, -3)])
def test_every_scale_of_one_regression_gets_the_same_shares(intercept, factor):
    random, frame, score = draw()
    rows = frame.assign(y=score + random.normal(size=len(frame)))
    ranking = pmmlfi.measure(regression(intercept, factor), rows)
    np.testing.assert_allclose(ranking.frame()["share"].sort_index(), shares(regression(), rows), atol=1e-8)
    assert ranking.fit.is_reversed == (factor < 0)


def three_classes(shift=0, labels="xyz"):
    first, second, third = labels
    tables = table(shift, first, a=2, c=0.5), table(0, second, b=1.5), table(0, third)
    return classifier(*tables, link="softmax", classes="xyz")


def test_many_classes_may_be_reweighted_or_swapped():
    random, frame, _ = draw()
    chances = softmax([2 * frame.a + 0.5 * frame.c, 1.5 * frame.b, 0 * frame.a], axis=0)
    rows = frame.assign(
        y=np.array(list("xyz"))[(random.random(len(frame)) > chances.cumsum(axis=0)).sum(axis=0)]
    )
    plain = pmmlfi.measure(three_classes(), rows)
    swapped = pmmlfi.measure(three_classes(labels="yxz"), rows)
    for other in (swapped, pmmlfi.measure(three_classes(shift=4), rows)):
        np.testing.assert_allclose(other.frame()["share"], plain.frame()["share"], atol=1e-3)
    assert not plain.fit.is_reversed
    assert all(each in swapped.fit.remark for each in ("swapped", "'x' as 'y'", "'y' as 'x'"))


def test_without_a_target_the_intercept_does_not_matter_either():
    _, rows, _ = draw()
    np.testing.assert_allclose(shares(logistic(3), rows), shares(logistic(-1), rows), atol=1e-9)


def test_a_pure_leaf_on_a_weak_field_does_not_put_it_first():
    random, rows, _ = draw(300)
    is_rare = rows.b > 1.6
    rows["y"] = np.where((random.random(300) < np.where(rows.a > 0, 0.8, 0.2)) & ~is_rare, "yes", "no")
    leaves = (
        node("b > 1.6", "no", counts={"no": 15, "yes": 0}),
        node("a > 0", "yes", counts={"no": 20, "yes": 80}),
        node("True", "no", counts={"no": 80, "yes": 20}),
    )
    document = read(
        tree(*leaves, functionName="classification"), {"a": "double", "b": "double", "y": ["no", "yes"]}
    )
    assert shares(document, rows, metric="log_loss").idxmax() == "b"
    assert shares(document, rows).idxmax() == "a"


@pytest.mark.parametrize(
    ("outcome", "deviance", "power"),
    [
        (lambda random, mean: random.poisson(mean), "poisson_deviance", 1),
        (lambda random, mean: random.gamma(2, mean / 2), "gamma_deviance", 2),
        (lambda random, mean: random.gamma(random.poisson(mean), 1), "tweedie_deviance", 1.5),
    ],
)
def test_a_log_link_is_measured_by_a_deviance(outcome, deviance, power):
    random, frame, score = draw()
    mean = np.exp(score / 4)
    rows = frame.assign(y=outcome(random, mean))
    ranking = pmmlfi.measure(regression(0, 0.25, normalizationMethod="exp"), rows)
    assert ranking.settings["metric"] == f"calibrated_{deviance}"
    assert ranking.fit.loss == pytest.approx(metrics.mean_tweedie_deviance(rows.y, mean, power=power))
    doubled = shares(regression(0.7, 0.25, normalizationMethod="exp"), rows)
    np.testing.assert_allclose(doubled, ranking.frame()["share"].sort_index(), atol=1e-6)


@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_a_sound_model_keeps_the_shares_of_its_own_loss(name):
    metric = "log_loss" if "classes" in answers(name) else "squared_error"
    path = FIXTURES / f"{name}.pmml"
    # These three have learnt the rows by heart, so extremes rule their plain log loss.
    reference = shares(path, LOANS, metric="roc_auc" if name in ("tree", "forest", "network") else metric)
    assert (shares(path, LOANS) - reference).abs().max() < 0.05


def test_the_fit_is_scikit_learns(loans):
    loans["w"] = np.random.default_rng(0).exponential(size=len(loans))
    is_yes, chances = loans.default == "yes", np.array(answers("logistic")["probabilities"])[:, 1]
    fit = pmmlfi.measure(FIXTURES / "logistic.pmml", loans, weights="w").fit
    observed = np.average(is_yes, weights=loans.w)
    assert fit.auc == pytest.approx(metrics.roc_auc_score(is_yes, chances, sample_weight=loans.w))
    assert fit.loss == pytest.approx(metrics.log_loss(is_yes, chances, sample_weight=loans.w))
    assert fit.constant_loss == pytest.approx(
        metrics.log_loss(is_yes, np.full(400, observed), sample_weight=loans.w), rel=1e-5
    )
    assert (fit.predicted, fit.observed) == pytest.approx((np.average(chances, weights=loans.w), observed))
    fit = pmmlfi.measure(FIXTURES / "lightgbm.pmml", loans, "splits").fit
    assert fit.r2 == pytest.approx(metrics.r2_score(loans.rate, answers("lightgbm")["predictions"]))


def test_swapped_classes_are_named_and_points_are_no_fault():
    rows = with_events()
    swapped = pmmlfi.measure(logistic(first="no", second="yes"), rows).fit
    assert swapped.is_reversed
    assert "classes are swapped" in swapped.describe()
    points = pmmlfi.measure(regression(600, -30), rows, metric="roc_auc")
    assert not points.fit.is_reversed
    assert points.fit.auc == pytest.approx(1 - swapped.auc)
    np.testing.assert_allclose(
        points.frame()["importance"], pmmlfi.rank(logistic(), rows, metric="auc")["importance"]
    )


def claims(seed):
    """Which rows have a claim is chance, and the model of `regression` predicts how large it is."""
    rows, random = with_events(), np.random.default_rng(seed)
    score = pmmlfi.Scorer(regression(0, 1)).predict(rows).iloc[:, 0]
    sizes = random.gamma(2, np.exp(score / score.std()))
    return rows.assign(y=np.where(random.random(len(rows)) < 0.1, sizes, 0))


@pytest.mark.parametrize("seed", range(5))
def test_a_model_of_amounts_that_are_mostly_zero_has_skill(seed):
    rows = claims(seed)
    assert pmmlfi.measure(regression(0, 1), rows).fit.has_skill
    jumbled = rows.assign(y=np.random.default_rng(seed).permutation(rows.y))
    assert not pmmlfi.measure(regression(0, 1), jumbled).fit.has_skill


def test_an_unnamed_target_that_is_mostly_zero_is_asked_about():
    with pytest.raises(DataError, match="'paid' follows the model's predictions"):
        pmmlfi.measure(regression(0, 1), claims(0).rename(columns={"y": "paid"}))


def test_annotate_refuses_the_shares_of_noise(loans, tmp_path, write):
    for seed in range(20):
        jumbled = loans.assign(default=np.random.default_rng(seed).permutation(loans.default))
        with pytest.raises(DataError, match=r"no skill|told from zero"):
            pmmlfi.read(FIXTURES / "boosted.pmml").annotate_computed(jumbled)
    data, out = write("rows.csv", jumbled.to_csv(index=False)), tmp_path / "out.pmml"
    assert run("annotate", FIXTURES / "boosted.pmml", "--data", data, "-o", out).code == 2
    assert not out.exists()
    assert "no skill" in run("rank", FIXTURES / "boosted.pmml", "--data", data).stderr


@pytest.mark.parametrize("metric", [None, "squared_error", "r2"])
def test_intervals_cover_the_true_importance_95_times_in_100(metric):
    """Shuffling an independent x of variance 1 raises the squared error by twice its slope's square."""
    scorer, covered = pmmlfi.Scorer(read(linear(**SLOPES), "abcy")), []
    truth = 2 * pd.Series(SLOPES) ** 2
    truth /= truth.sum() / 2 + 4 if metric == "r2" else 1
    for seed in range(200):
        random, frame, score = draw(300, seed)
        found = pmmlfi.rank(
            scorer, frame.assign(y=score + random.normal(0, 2, 300)), metric=metric, seed=seed, jobs=1
        )
        covered.append(truth.between(found["low"][truth.index], found["high"][truth.index]))
    assert 0.92 <= np.mean(covered) <= 0.98


def producers():
    index = SHARED / "producers" / "INDEX.tsv"
    if not index.exists():
        return [pytest.param(None, None, marks=needs_shared)]
    cases = pd.read_csv(index, sep="\t").fillna("")
    unsupervised = "kmeans|oneclass|isolation"
    others = "text|tfidf|coxph|lightgbm-linear|rpmml-glm-offset|rpmml-lm-transforms"
    return (
        cases.loc[~cases.case.str.contains(f"{unsupervised}|{others}"), ["case", "target"]]
        .to_numpy()
        .tolist()
    )


@pytest.mark.parametrize(("case", "target"), producers())
def test_every_producers_model_puts_a_true_driver_first(case, target):
    document, data = (
        pmmlfi.read(SHARED / "producers" / case / "model.pmml"),
        SHARED / "producers" / case / "data.csv",
    )
    if target:
        with pytest.raises(DataError, match=f"`target='{target}"):
            document.annotate_computed(data)
    document.annotate_computed(data, target=target or None)
    assert document.model.field_importances.idxmax() in ("income", "debt", "purpose", "field_1", "field_2")


@pytest.mark.parametrize("is_classifier", [True, False])
@pytest.mark.parametrize("placeholder", [99999, -99999])
def test_a_placeholder_in_one_row_does_not_decide_the_ranking(is_classifier, placeholder):
    random, frame, score = draw()
    rows = with_events() if is_classifier else frame.assign(y=score + random.normal(size=len(frame)))
    document = logistic() if is_classifier else regression()
    spoilt = pmmlfi.measure(document, rows.assign(c=rows.c.mask(rows.index < 3, placeholder)))
    assert (spoilt.frame()["share"] - shares(document, rows)).abs().max() < 0.02
    assert not spoilt.fit.is_reversed


def test_far_predictions_that_are_right_keep_their_size():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.lognormal(0, 2, size=(2000, 3)), columns=list(SLOPES))
    rows["y"] = rows @ pd.Series(SLOPES) + random.normal(size=len(rows))
    expected = shares(regression(), rows, metric="squared_error")
    assert shares(regression(), rows).to_numpy() == pytest.approx(expected.to_numpy(), abs=0.002)


@pytest.mark.parametrize("spelling", [(1, 0), (True, False), (1.0, 0.0), ("Y", "N")])
def test_other_words_for_yes_and_no_are_read_as_the_classes(spelling):
    rows = with_events()
    respelled = rows.assign(y=np.where(rows.y == "yes", *spelling))
    assert pmmlfi.measure(logistic(), respelled).fit == pmmlfi.measure(logistic(), rows).fit
    assert pmmlfi.measure(logistic(first="no", second="yes"), respelled).fit.is_reversed


def test_a_column_that_cannot_be_the_target_is_not_asked_about():
    _, frame, score = draw()
    bands = pd.qcut(score, 5, labels=list("ABCDE")).astype(str)
    assert pmmlfi.measure(logistic(), frame.assign(dropped=score, band=bands)).fit is None
    assert pmmlfi.measure(regression(), frame.assign(band=bands)).fit is None


def test_a_target_that_most_rows_lack_is_asked_about():
    random, frame, score = draw()
    outcome = (score + random.normal(size=len(frame))).where(frame.index % 10 == 0)
    with pytest.raises(DataError, match="`target='outcome'`"):
        pmmlfi.measure(regression(), frame.assign(outcome=outcome))


def test_a_slow_metric_is_announced_before_it_runs(monkeypatch):
    monkeypatch.setattr("pmmlfi.importance.shuffling.pooled._PREDICTIONS_WORTH_A_NOTE", 10**4)
    assert "15 shuffles of 2,000 rows" in pmmlfi.measure(logistic(), with_events(), metric="roc_auc").notes[0]
    assert not pmmlfi.measure(logistic(), with_events()).notes


@pytest.mark.parametrize("placeholder", [-999, -99999, 9999999])
def test_a_placeholder_in_the_target_is_missing(placeholder):
    random, frame, score = draw()
    rows, is_unknown = frame.assign(y=score + random.normal(size=len(frame))), frame.index % 400 == 7
    found = pmmlfi.measure(regression(), rows.assign(y=rows.y.mask(is_unknown, placeholder)))
    pd.testing.assert_frame_equal(found.frame(), pmmlfi.rank(regression(), rows[~is_unknown]))
    assert any(f"{placeholder} is far beyond" in each for each in found.notes)


@pytest.mark.parametrize("others", [[0, 0], [0, 49]])
def test_a_rare_true_amount_of_nines_is_kept(others):
    random, frame, score = draw()
    rows = frame.assign(y=np.where(score > 5, 999, random.choice(others, len(frame))))
    assert pmmlfi.measure(regression(), rows).settings["rows"] == len(rows)
