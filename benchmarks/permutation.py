"""Permutation importance beside scikit-learn's on the original objects, with 5 repeats on all cores."""

import sklearn.inspection
from sklearn.base import is_classifier
from timing import PMMLFI, Comparison, time_call, time_process
from workloads import SHAPES, load

import pmmlfi


def peer_time(workload):
    """The better of parallel columns and one process, where the model may use its own threads."""
    model, x, y = workload.original, workload.x_test, workload.y_test
    scoring = "neg_log_loss" if is_classifier(model) else "neg_mean_squared_error"

    def with_jobs(jobs):
        return lambda: sklearn.inspection.permutation_importance(
            model, x, y, scoring=scoring, n_repeats=5, n_jobs=jobs
        )

    sklearn.inspection.permutation_importance(
        model, x[:50], y[:50], n_repeats=1, n_jobs=-1
    )  # starts the workers
    return min(time_call(with_jobs(jobs), repeats=1) for jobs in (-1, None))


def comparisons():
    for name in SHAPES:
        yield from _comparisons(name)


def _comparisons(name):
    workload = load(name)
    scorer, peer = pmmlfi.Scorer(pmmlfi.read(workload.pmml)), peer_time(workload)
    compiled = time_call(lambda: pmmlfi.permutation_importance(scorer, workload.test), warm_up=True)
    yield Comparison(f"`permutation_importance`, {name}", compiled, "scikit-learn", peer)
    command = time_process(PMMLFI, "rank", workload.pmml, "--data", workload.test_csv, repeats=2)
    yield Comparison(f"`rank`, {name}", command, "scikit-learn", peer)
