"""Conditional importance with 5 repeats, beside hidimstat's on the original object and beside permutation.

python benchmarks/conditional.py
"""

import warnings

from hidimstat import CFI
from sklearn.metrics import log_loss
from timing import Comparison, print_table, time_call
from workloads import load

import pmmlfi


def peer_time(workload):
    """The better of parallel columns and one process. Both fit a model for each column, and then measure."""
    x, y = workload.x_test, workload.y_test

    def run(jobs, rows=None):
        peer = CFI(workload.original, "predict_proba", log_loss, n_permutations=5, n_jobs=jobs)
        peer.fit(x[:rows], y[:rows]).importance(x[:rows], y[:rows])

    run(-1, rows=200)  # starts the workers
    return min(time_call(lambda: run(-1), repeats=1), time_call(lambda: run(1), repeats=1))


def our_time(workload, method):
    scorer = pmmlfi.Scorer(workload.pmml)
    return time_call(lambda: pmmlfi.measure(scorer, workload.test, method), warm_up=True)


def comparisons():
    boosted = load("boosted")
    yield Comparison(
        "Conditional, boosted", our_time(boosted, "conditional"), "hidimstat", peer_time(boosted)
    )
    for workload in map(load, ("forest", "pipeline", "network")):
        ours, plain = (our_time(workload, method) for method in ("conditional", "permutation"))
        yield Comparison(f"Conditional, {workload.name}", ours, "our permutation", plain)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_table(comparisons())
