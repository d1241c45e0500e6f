"""Names that mean something else after a transformer: words, norms, components and members."""

import pandas as pd
import pytest
from support import derived, document, local, model, segmentation, tag

import pmmlfi
from pmmlfi import PmmlfiError


def stated(content, importances, **options):
    file = pmmlfi.read(content)
    file.annotate(importances, **options)
    return {name: value for name, value in file.model.stated_fields().items() if value}


def reading(*names, **coefficients):
    """A regression's terms."""
    terms = dict.fromkeys(names, 7) | coefficients
    return tag("RegressionTable", *(tag("NumericPredictor", name=n, coefficient=c) for n, c in terms.items()))


def term(text, word):
    index = tag("TextIndex", tag("Constant", word), textField=text)
    return derived(f"tf({text}, {word})", expression=index)


TERMS = [("review", "price"), ("review", "good phone"), ("title", "price"), ("title", "sale")]
TEXT = document(
    model(
        body=local(*(term(*each) for each in TERMS))
        + reading("price", *(f"tf({text}, {word})" for text, word in TERMS), **{"tf(title, price)": -0.25}),
        inputs=["review", "title", "price"],
    ),
    {"review": "string", "title": "string", "price": "double"},
)


@pytest.mark.parametrize(
    ("importances", "fields"),
    [
        # by the other names with the same prefix, and then by what is left
        (
            {"a__price": 1, "a__good phone": 2, "b__price": 4, "b__sale": 8, "c__price": 16},
            {"review": 3, "title": 12, "price": 16},
        ),
        (
            {"review__price": 1, "title_tfidf__price": 2, "num__price": 4},
            {"review": 1, "title": 2, "price": 4},
        ),
        ({"a__price": 0.25}, {"title": 0.25}),  # the file's coefficient
        ({"a__good_phone": 1, "a__pruned": 0}, {"review": 1}),  # as LightGBM respells it
        ({"good phone": 1, "sale": 2}, {"review": 1, "title": 2}),
        ({"price": 1, "review": 2}, {"price": 1, "review": 2}),
        ({"price": 1, "tf(review, price)": 2, "tf(title, price)": 0}, {"price": 1, "review": 2}),
    ],
)
def test_a_word_is_not_the_column_of_the_same_name(importances, fields):
    assert stated(TEXT, importances) == fields


@pytest.mark.parametrize("importances", [{"a__price": 1}, {"price": 1, "sale": 2}])
def test_a_name_that_could_be_a_word_or_a_column_is_refused(importances):
    with pytest.raises(PmmlfiError, match=r"price' could be 'price', 'tf\(review, price\)'"):
        stated(TEXT, importances)


def normalised(*also_read):
    steps = [derived(f"scaler({name})", name) for name in "ab"]
    steps += [derived("norm(l2)", "scaler(a)", "scaler(b)")]
    steps += [derived(f"normalizer(scaler({name}))", f"scaler({name})", "norm(l2)") for name in "ab"]
    terms = reading("c", *also_read, **{"normalizer(scaler(a))": -4, "normalizer(scaler(b))": 2})
    return document(model(body=local(*steps) + terms, inputs="abc"), "abc")


@pytest.mark.parametrize(
    ("importances", "fields"),
    [
        ({"num__a": 5, "num__b": 1, "remainder__c": 1}, {"a": 3, "b": 3, "c": 1}),
        ({"a": 0.5, "b": 0.25, "c": 0.25}, {"a": 0.375, "b": 0.375, "c": 0.25}),  # as feature_importances_
        ({"a": 4, "b": 2, "c": 7}, {"a": 3, "b": 3, "c": 7}),  # the sizes of its coefficients
        ({"a": 0.3, "b": 0.1, "c": 0.2}, {"a": 0.3, "b": 0.1, "c": 0.2}),  # as permutation
        (pd.Series({"a": 0.5, "b": 0.25, "c": 0.25}).rename_axis("field"), {"a": 0.5, "b": 0.25, "c": 0.25}),
        ({"scaler(a)": 1}, {"a": 1}),
    ],
)
def test_a_normalised_column_depends_on_every_column_of_its_norm(importances, fields):
    assert stated(normalised(), importances) == fields


def test_a_column_that_is_read_both_normalised_and_not():
    assert stated(normalised("a"), {"norm__a": 2, "other__a": 8}) == {"a": 9, "b": 1}


def decomposed(*stems):
    fields = [
        derived(f"{stem}[{number}]", *sources) for stem, sources in dict(stems).items() for number in (0, 1)
    ]
    read = [f"{stem}[{number}]" for stem, _ in stems[-2:] for number in (0, 1)]
    return document(model(body=local(*fields) + reading(*read), inputs="abcd"), "abcd")


TWO = decomposed(("pca(c, d)", "cd"), ("pca(a, b)", "ab"))


def test_an_svds_component_is_split_among_its_fields():
    assert stated(decomposed(("svd(a, .., d)", "abcd")), {"truncatedsvd1": 4}) == dict.fromkeys("abcd", 1)


def test_two_decompositions_go_by_their_order_unless_the_table_is_sorted():
    values = {"first__pca0": 2, "first__pca1": 8, "second__pca0": 4, "second__pca1": 2}
    assert stated(TWO, values) == {"a": 3, "b": 3, "c": 5, "d": 5}
    with pytest.raises(PmmlfiError, match="could be"):
        stated(TWO, pd.Series(values).sort_values())


def test_a_decomposition_of_components_is_the_one_that_the_estimator_saw():
    inner, outer = "pca(a, b)", "pca(pca(a, b)[0], c)"
    fields = [derived(f"{inner}[0]", "a", "b"), derived(f"{outer}[0]", f"{inner}[0]", "c")]
    content = document(model(body=local(*fields) + reading(f"{outer}[0]"), inputs="abc"), "abc")
    assert stated(content, {"pca0": 3}) == {"a": 1, "b": 1, "c": 1}


def stack(*classes):
    names = [[f"predict_proba({number}, {each})" for each in classes] for number in (0, 1)]
    firsts = [
        model(
            body=tag("Output", *(tag("OutputField", name=name) for name in outputs)),
            inputs=inputs,
            algorithmName=f"sklearn.{algorithm}",
        )
        for outputs, inputs, algorithm in zip(
            names, "ab", ["RandomForestClassifier", "GaussianNB"], strict=True
        )
    ]
    last = model(inputs=[*names[0], *names[1]])
    return document(model("MiningModel", segmentation(*firsts, last, method="modelChain")))


@pytest.mark.parametrize(
    ("classes", "values", "fields"),
    [
        (["yes"], {"bayes": 3, "rf": 1}, {"a": 1, "b": 3}),
        ("xy", {"m10": 1, "m11": 4, "m20": 2, "m21": 8}, {"a": 5, "b": 10}),
    ],
)
def test_a_stacks_names_are_its_members_predictions(classes, values, fields):
    named = {f"stackingclassifier_{name}": value for name, value in values.items()}
    assert stated(stack(*classes), named) == fields


def test_a_members_name_and_its_place_must_agree():
    values = {"stackingclassifier_bayes": 3, "stackingclassifier_rf": 1, "a": 2}
    with pytest.raises(PmmlfiError, match="could be"):
        stated(stack("yes"), values)
