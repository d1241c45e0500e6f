"""Loading a forest beside a plain parse, scoring beside the original objects, and the gain from more threads.

python benchmarks/trees.py
"""

import warnings

import pandas as pd
from lxml import etree
from timing import Comparison, print_table, time_call
from workloads import load

import pmmlfi
from pmmlfi.threads import thread_count

ROWS = 200_000


def comparisons():
    forest = load("forest")
    ours, peer = time_call(lambda: pmmlfi.Scorer(forest.pmml), warm_up=True), _parsing_time(forest.pmml)
    yield Comparison("Reading and compiling, forest", ours, "`lxml.etree.parse`", peer)
    for name, peer_name in (("boosted", "XGBoost"), ("forest", "scikit-learn")):
        yield from _on_many_rows(load(name), peer_name)


def _parsing_time(path):
    parsed = []  # kept, since freeing them is no part of parsing
    return time_call(lambda: parsed.append(etree.parse(path)), repeats=2)


def _on_many_rows(workload, peer_name):
    rows = pd.concat([workload.test] * (ROWS // len(workload.test)), ignore_index=True)
    x, scorer = rows.drop(columns=workload.target), pmmlfi.Scorer(workload.pmml)
    original, cores = workload.original.set_params(n_jobs=-1), thread_count()
    ours, peer = (
        time_call(lambda: scorer.predict(x), warm_up=True),
        time_call(lambda: original.predict_proba(x)),
    )
    yield Comparison(f"`predict`, {workload.name}, {ROWS:,} rows", ours, peer_name, peer)

    def permutation_time(jobs):
        return time_call(lambda: pmmlfi.permutation_importance(scorer, rows, jobs=jobs), repeats=1)

    fewer = 2 if cores > 2 else 1
    job = f"Permutation, {workload.name}, {ROWS:,} rows, {cores} threads"
    yield Comparison(job, permutation_time(cores), f"ours on {fewer}", permutation_time(fewer))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_table(comparisons())
