"""Text models beside scikit-learn's own pipelines, and one field of very many categories."""

import pickle
import sys
from contextlib import redirect_stdout
from io import StringIO

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn2pmml import sklearn2pmml
from sklearn2pmml.feature_extraction.text import Matcher
from timing import PMMLFI, Comparison, Timing, print_table, time_call, time_process
from workloads import WORK

import pmmlfi

DOCUMENTS, TERMS, WORDS = 6000, 20_000, 30_000
STOP_WORDS = ["the", "of", "and", "to", "a", "in", "is", "it", "that", "was", "for", "not", "with", "but"]


def reviews():
    """Documents of about 80 words, drawn by Zipf's law. A few hundred words decide the class."""
    random = np.random.default_rng(0)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    made = ("".join(random.choice(letters, random.integers(3, 10))) for _ in range(WORDS))
    words = np.array([*STOP_WORDS, *made])
    shares = 1 / np.arange(2, len(words) + 2)
    lengths = random.integers(20, 140, DOCUMENTS)
    drawn = np.split(
        random.choice(len(words), lengths.sum(), p=shares / shares.sum()), np.cumsum(lengths)[:-1]
    )
    effects = np.where(np.arange(len(words)) % 7 == 0, random.normal(size=len(words)), 0)
    score = np.array([effects[each].sum() for each in drawn]) + random.normal(size=DOCUMENTS)
    texts = [" ".join(words[each]).capitalize() + "." for each in drawn]
    return pd.DataFrame({"review": texts, "y": (score > np.median(score)).astype(int)})


def shops():
    random = np.random.default_rng(0)
    codes = np.concatenate([np.arange(12_000), random.integers(12_000, size=12_000)])
    table = pd.DataFrame({"shop": [f"s{code}" for code in codes], "x": random.normal(size=len(codes))})
    table["y"] = random.normal(size=12_000)[codes] + table.x
    return table.sample(frac=1, random_state=0)


def _terms(**settings):
    vectoriser = TfidfVectorizer(
        max_features=TERMS, norm=None, tokenizer=Matcher(r"\w+"), token_pattern=None, **settings
    )
    return ColumnTransformer([("text", vectoriser, "review")])


RECIPES = {
    "text-words": lambda: (reviews(), [_terms(), LogisticRegression()]),
    "text-phrases": lambda: (reviews(), [_terms(ngram_range=(1, 2)), LogisticRegression()]),
    "text-stop-words": lambda: (
        reviews(),
        [_terms(ngram_range=(1, 2), stop_words="english"), LogisticRegression()],
    ),
    "text-boosted": lambda: (reviews(), [_terms(), LGBMClassifier(n_estimators=200, verbose=-1)]),
    "categories": lambda: (
        shops(),
        [ColumnTransformer([("shop", OneHotEncoder(), ["shop"])], remainder="passthrough"), Ridge()],
    ),
}


def load(name):
    """The file, its rows as a CSV file, and the pipeline that was exported."""
    pmml, rows, original = (WORK / f"{name}.{kind}" for kind in ("pmml", "csv", "pickle"))
    if not original.exists():
        WORK.mkdir(exist_ok=True)
        table, steps = RECIPES[name]()
        pipeline = make_pipeline(*steps).fit(table.drop(columns="y"), table.y)
        with redirect_stdout(StringIO()):
            # The exporter posts a failed export to its maker, unless Java knows no hosts.
            sklearn2pmml(pipeline, str(pmml), java_opts=["-Djdk.net.hosts.file=/dev/null"])
        table[:8000].to_csv(rows, index=False)
        original.write_bytes(pickle.dumps(pipeline))
    return pmml, rows, pickle.loads(original.read_bytes())


def comparisons(names=RECIPES):
    for name in names:
        yield from _categories() if name == "categories" else _text(name)


def _text(name):
    pmml, rows, pipeline = load(name)
    table, scorer = pd.read_csv(rows), pmmlfi.Scorer(pmmlfi.read(pmml))
    peer = time_call(lambda: pipeline.predict_proba(table))
    ours = time_call(lambda: scorer.predict(table), warm_up=True)
    yield Comparison(f"`predict`, {name}", ours, "scikit-learn", peer)
    thirty = "30 of its predictions", Timing(30 * peer.seconds)
    ours = time_call(lambda: pmmlfi.measure(scorer, table, features=True), repeats=1)
    yield Comparison(f"Permutation of all terms, {name}", ours, *thirty)
    if name in ("text-phrases", "text-boosted"):
        command = time_process(PMMLFI, "rank", pmml, "--data", rows, "--features", repeats=1)
        yield Comparison(f"`rank --features`, {name}", command, *thirty)


def _categories():
    pmml, rows, _ = load("categories")
    for options in (["--jobs", "8"], ["--jobs", "8", "--features"]):
        command = time_process(PMMLFI, "rank", pmml, "--data", rows, "--repeats", 50, *options, repeats=1)
        yield Comparison(f"`rank --repeats 50 {' '.join(options)}`, 12,000 categories", command)


if __name__ == "__main__":
    print_table(comparisons(sys.argv[1:] or RECIPES))
