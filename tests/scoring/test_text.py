"""TextIndex, by hand and against scikit-learn. benchmarks/differential.py holds it to JPMML."""

import pickle
import re
from math import log10
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
import pytest
from markup import call, constant, predict, read, ref, table, term_fields, text_index, weighted
from sklearn.feature_extraction.text import TfidfVectorizer
from support import model, tag

import pmmlfi
from pmmlfi.errors import InvalidMarkupError, Note, UnsupportedError
from pmmlfi.scoring.text.patterns import compile_pattern, stays_within_pieces
from pmmlfi.scoring.text.words import Tokeniser

FIELDS = {"note": "string", "word": "string", "y": "double"}
WORDS = ["good", "bad", "phone", "the", "not", "is", "price", "late", "very", "and", "of", "it", "was", "fee"]


def rewriting(*rows, **attributes):
    cells = (
        f"<row><string>{escape(sought)}</string><stem>{stem}</stem><regex>{regex}</regex></row>"
        for sought, stem, regex in rows
    )
    return tag("TextIndexNormalization", tag("InlineTable", *cells), **attributes)


def weights(expression, notes, **columns):
    field = tag("OutputField", expression, name="out", dataType="double", feature="transformedValue")
    markup = model(body=tag("Output", field) + table(0), inputs=["note", "word"])
    return predict(markup, FIELDS, note=notes, **columns)["out"]


def random_notes(count):
    random = np.random.default_rng(0)
    return [" ".join(random.choice(WORDS, random.integers(1, 12))).capitalize() + "." for _ in range(count)]


@pytest.mark.parametrize(
    ("term", "note", "settings", "expected"),
    [
        ("dog", "Dog, (dog) hotdog dog's", {}, 2),
        ("dog", "Dog, dog", {"isCaseSensitive": "true"}, 1),
        ("my dog", "my - dog my\n“dog” my cat dog", {}, 2),
        ("a a", "a a a", {}, 2),
        ("dog", "my\u00a0dog $dog", {}, 0),
        ("...", "... ...", {}, 0),
        ("dog", "dog,dog;dog", {"wordSeparatorCharacterRE": "(,)"}, 1),
        ("dog", "dog,dog's é", {"wordSeparatorCharacterRE": r"\W+"}, 2),
        ("caf", "café", {"x-wordRE": r"\w+"}, 1),
        ("caf", "café a caf", {"x-wordRE": r"(?u)\b\w\w+\b"}, 1),
        ("café", "CAFÉ caf", {"x-wordRE": r"\p{L}+"}, 1),
        ("dog", "dog cat dog dog", {"x-wordRE": r"^\w+|\w+$"}, 2),
        ("dog", "dog dog dog", {"localTermWeights": "binary"}, 1),
        ("dog", "dog dog dog", {"localTermWeights": "logarithmic"}, log10(4)),
        ("dog", "a dog a a a", {"localTermWeights": "augmentedNormalizedTermFrequency"}, 0.5 * (1 + 1 / 4)),
        ("cat", "a dog", {"localTermWeights": "augmentedNormalizedTermFrequency"}, 0),
        ("dog", "doog dog dogs cat", {"maxLevenshteinDistance": 1}, 3),
        ("dog", "doog dog dogs", {"maxLevenshteinDistance": 1, "countHits": "bestHits"}, 1),
        ("dog", "doog dogs", {"maxLevenshteinDistance": 1, "countHits": "bestHits"}, 2),
        ("brown fox", "browny foxy, brown foxy", {"maxLevenshteinDistance": 1}, 1),
        ("brown fox", "browny foxy, brown foxy", {"maxLevenshteinDistance": 2}, 2),
    ],
)
def test_a_terms_weight(term, note, settings, expected):
    assert weights(text_index(constant(term), **settings), [note, None]) == [pytest.approx(expected), None]


@pytest.mark.parametrize("settings", [{}, {"maxLevenshteinDistance": 1}])
def test_a_phrase_does_not_run_from_one_document_into_the_next(settings):
    assert weights(text_index(constant("my dog"), **settings), ["oh my", "dog my dog", "my"]) == [0, 1, 0]


@pytest.mark.parametrize(
    ("tables", "term", "note", "expected"),
    [
        ([rewriting(("dogs?", "pet", "true"))], "pet", "DOGS dog", 2),
        ([rewriting(("dogs?", "pet", "true"), isCaseSensitive="true")], "pet", "DOGS dog", 1),
        ([rewriting(("c++", "cpp", "false"))], "cpp", "c++ cc", 1),
        ([rewriting((r"not (\w+)", "no$1", "true"))], "nogood", "not good", 1),
        ([rewriting(("a", "b", "false")), rewriting(("b b", "c", "false"))], "c", "a b", 1),
        ([rewriting(("aa", "a", "false"))], "a", "aaaa", 0),
        ([rewriting(("aa", "a", "false"), recursive="true")], "a", "aaaa", 1),
        ([rewriting((r"\p{Punct}", "", "true"))], "email", "e-mail e—mail", 1),
        (
            [rewriting((r"(^|\s+)\p{Punct}*(the|a)\p{Punct}*(\s+|$)", " ", "true"), recursive="true")],
            "pat dog",
            "The pat, the (a) dog. pat then dog",
            1,
        ),
    ],
)
def test_normalisations(tables, term, note, expected):
    assert weights(text_index(constant(term), *tables), [note]) == [expected]


@pytest.mark.parametrize("sought", ["x", "x y"])
def test_a_normalisation_that_never_ends_fails_its_rows_only(sought):
    endless = text_index(constant("z"), rewriting((sought, sought * 2, "false"), recursive="true"))
    with pytest.warns(Note, match="1 of 2 rows .* never ends"):
        assert weights(endless, ["x y z", "z z"]) == [None, 2]


def test_a_term_that_the_files_own_pattern_cannot_find_is_named():
    with pytest.warns(Note, match="such as 'café', so they never count"):
        assert weights(text_index(constant("café"), **{"x-wordRE": r"(?u)\b\w\w+\b"}), ["café"]) == [0]
    assert weights(text_index(constant("café"), **{"x-wordRE": r"(?U)\b\w\w+\b"}), ["café"]) == [1]


def test_the_term_can_come_from_a_field():
    notes, words = ["a b a", "a b a", "a b a", None], ["a", "b a", None, "a"]
    assert weights(text_index(ref("word")), notes, word=words) == [2, 1, None, None]


@pytest.mark.parametrize(
    ("expression", "error", "message"),
    [
        (text_index(""), InvalidMarkupError, "no expression for its term"),
        (text_index(constant("a"), maxLevenshteinDistance=-1), InvalidMarkupError, "maxLevenshteinDistance"),
        (text_index(constant("a"), wordSeparatorCharacterRE="("), UnsupportedError, "regular expression"),
        (text_index(constant("a"), rewriting(("a", "$2", "true"))), InvalidMarkupError, "names no group"),
    ],
)
def test_wrong_markup_is_refused_by_line(expression, error, message):
    with pytest.raises(error, match=rf"line \d+: .*{message}"):
        weights(expression, ["a"])


def test_a_list_of_words_matches_as_it_would_if_tried_in_order():
    random = np.random.default_rng(0)
    for _ in range(200):
        words = ["".join(random.choice(list("abc"), random.integers(1, 4))) for _ in range(9)]
        pattern, text = f"({'|'.join(words)})c?", "".join(random.choice(list("abc "), 40))
        assert compile_pattern(pattern).findall(text) == re.findall(pattern, text)


@pytest.mark.parametrize(
    "pattern", [r"a\sb", "a b", "a.b", "[^a]", "^a", "a$", r"\W", r"\x20", "a*", r"(?<=\s)a"]
)
def test_a_pattern_that_can_see_white_space_runs_on_whole_documents(pattern):
    assert not stays_within_pieces(pattern)


@pytest.fixture(scope="module")
def tf_idf():
    """A regression on words and pairs, and the scores that scikit-learn's vectoriser gives for it."""
    notes = random_notes(300)
    vectoriser = TfidfVectorizer(norm=None, ngram_range=(1, 2)).fit(notes)
    dictionary, names = term_fields(
        dict(zip(vectoriser.get_feature_names_out(), vectoriser.idf_, strict=True))
    )
    slopes = np.random.default_rng(1).normal(size=len(names))
    markup = model(body=weighted(dict(zip(names, slopes, strict=True))), inputs=["note"])
    return (
        read(markup, FIELDS, dictionary=dictionary),
        pd.DataFrame({"note": notes}),
        vectoriser.transform(notes),
        slopes,
    )


def test_tf_idf_scores_and_features_are_scikit_learns(tf_idf):
    document, rows, matrix, slopes = tf_idf
    scorer = pmmlfi.Scorer(document)
    np.testing.assert_allclose(scorer.predict(rows).y, matrix @ slopes, atol=1e-12)
    np.testing.assert_allclose(scorer.features(rows), matrix.toarray(), rtol=1e-15)


def test_terms_are_summed_in_one_step_and_a_document_is_tokenised_once(tf_idf, monkeypatch):
    document, rows, _, _ = tf_idf
    scorer, seen, pieces = pmmlfi.Scorer(document), [], Tokeniser.pieces
    assert len(scorer.compiled.program.plan([scorer.compiled.results["y"].value.slot])) < 12
    monkeypatch.setattr(Tokeniser, "pieces", lambda self, texts: seen.extend(texts) or pieces(self, texts))
    pmmlfi.measure(scorer, pd.concat([rows] * 4))
    assert sorted(seen) == sorted(set(rows.note))


def test_any_other_function_of_a_term_gives_the_same():
    parameters = [tag("ParameterField", name=name) for name in ("weight", "text", "term")]
    body = call("*", "weight", text_index(ref("term"), textField="text"))
    function = tag("DefineFunction", *parameters, body, name="f", optype="continuous", dataType="double")
    field = tag("OutputField", call("f", 1.5, "note", constant(42)), name="out", feature="transformedValue")
    markup = model(body=tag("Output", field) + table(0), inputs=["note"])
    assert predict(markup, FIELDS, function, note=["42 or 42"])["out"] == [3]


def test_scoring_leaves_no_trace_in_the_scorer():
    shout = call(
        "concat", call("uppercase", "note"), call("formatNumber", text_index(constant("a")), constant("%d"))
    )
    field = tag("OutputField", shout, name="out", dataType="string", feature="transformedValue")
    scorer = pmmlfi.Scorer(read(model(body=tag("Output", field) + table(0), inputs=["note"]), FIELDS))
    before = pickle.dumps(scorer)
    assert scorer.predict(pd.DataFrame({"note": ["a secret"]})).out.tolist() == ["A SECRET1"]
    assert pickle.dumps(scorer) == before
