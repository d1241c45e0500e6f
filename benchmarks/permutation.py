"""Permutation importance beside scikit-learn's on the original objects, with 5 repeats on all cores.

python benchmarks/permutation.py [WORKLOAD]...
"""

import sys
import warnings

import sklearn.inspection
from sklearn.base import is_classifier
from timing import PMMLFI, Comparison, print_table, time_call, time_process
from workloads import SHAPES, load

import pmmlfi


def peer_time(workload):
    """The better of parallel columns and one process, where the model may use its own threads."""
    model, x, y = workload.original, workload.x_test, workload.y_test
    scoring = "neg_log_loss" if is_classifier(model) else "neg_mean_squared_error"

    def run(jobs, rows=None):
        sklearn.inspection.permutation_importance(
            model, x[:rows], y[:rows], scoring=scoring, n_repeats=1 if rows else 5, n_jobs=jobs
        )

    run(-1, rows=50)  # starts the workers
    return min(time_call(lambda: run(-1), repeats=1), time_call(lambda: run(None), repeats=1))


def comparisons(names=SHAPES):
    for name in names:
        yield from _comparisons(load(name))


def _comparisons(workload):
    scorer, peer = pmmlfi.Scorer(workload.pmml), peer_time(workload)
    compiled = time_call(lambda: pmmlfi.permutation_importance(scorer, workload.test), 5, warm_up=True)
    yield Comparison(f"`permutation_importance`, {workload.name}", compiled, "scikit-learn", peer)
    command = time_process(PMMLFI, "rank", workload.pmml, "--data", workload.test_csv)
    yield Comparison(f"`rank`, {workload.name}", command, "scikit-learn", peer)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_table(comparisons(sys.argv[1:] or ["boosted", "forest"]))
