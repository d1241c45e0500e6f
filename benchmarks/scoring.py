"""Loading and scoring beside JPMML-Evaluator, and the tree measures beside scoring."""

import sys

from jpmml_evaluator import make_evaluator
from timing import PMMLFI, Comparison, time_call, time_process
from workloads import SHAPES, load

import pmmlfi

LOADERS = (
    "import sys, pmmlfi; pmmlfi.Scorer(pmmlfi.read(sys.argv[1]))",
    "import sys, jpmml_evaluator; jpmml_evaluator.make_evaluator(sys.argv[1])",
)


def comparisons():
    for name in SHAPES:
        yield from _scoring(load(name))
    forest = load("large-forest")
    data = forest.pmml, "--data", forest.train_csv
    score = "`score`", time_process(PMMLFI, "score", *data, "--format", "csv", repeats=2)
    for method in ("gain", "splits"):
        yield Comparison(
            f"`rank --method {method}`, 79 MB",
            time_process(PMMLFI, "rank", *data, "--method", method, repeats=2),
            *score,
        )


def _scoring(workload):
    """The JVM is already running, and has scored the rows once."""
    name, rows = workload.name, workload.x_test
    evaluator, scorer = (
        make_evaluator(str(workload.pmml), lax=True),
        pmmlfi.Scorer(pmmlfi.read(workload.pmml)),
    )
    if name in ("boosted", "forest"):
        ours = time_call(lambda: pmmlfi.Scorer(pmmlfi.read(workload.pmml)), 2)
        yield Comparison(
            f"Loading again, {name}",
            ours,
            "JPMML",
            time_call(lambda: make_evaluator(str(workload.pmml)).evaluateAll(rows[:1]), 2),
        )
        ours, peer = (time_process(sys.executable, "-c", each, workload.pmml, repeats=2) for each in LOADERS)
        yield Comparison(f"Loading in a new process, {name}", ours, "JPMML", peer)
    peer = time_call(lambda: evaluator.evaluateAll(rows), 2)
    yield Comparison(f"`predict`, {name}", time_call(lambda: scorer.predict(rows), 5), "JPMML", peer)
