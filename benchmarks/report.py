"""The whole `report` command, and `diff -o`. The full report on the boosted workload is to take under 10 s.

python benchmarks/report.py [NAME]...
"""

import sys
import tempfile
from pathlib import Path

import workloads
from timing import PMMLFI, Comparison, print_table, time_process

NAMES = ["boosted", "pipeline", "multiclass", "network"]


def jobs(names):
    for name in names:
        workload = workloads.load(name)
        yield f"`report`, {name}", ["report", workload.pmml, "--data", workload.test_csv]
    workload = workloads.load(names[0])
    yield f"`report` without data, {names[0]}", ["report", workload.pmml]
    yield f"`diff -o`, {names[0]}", ["diff", workload.pmml, workload.pmml, "--data", workload.test_csv]


def comparisons(names=NAMES):
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "page.html"
        for job, arguments in jobs(names):
            timing = time_process(PMMLFI, *arguments, "-o", page, repeats=2)  # the first may compile kernels
            yield Comparison(job, timing)


if __name__ == "__main__":
    print_table(comparisons(sys.argv[1:] or NAMES))
