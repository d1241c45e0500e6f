"""The share of a job's working time that holds Python's lock, which bounds what more cores can gain.

python benchmarks/gil.py [JOB:WORKLOAD:ROWS]...

py-spy samples the job twice: all threads that are running, and then only the one that holds the lock. The
job runs on one thread, since a thread that holds the lock while it waits for a core would be counted too.
It is not paused for a sample, since that empties its caches and slows the very code that is measured.
"""

import subprocess
import sys
import tempfile
import warnings
from operator import attrgetter
from pathlib import Path

import pandas as pd
from timing import WORK

import pmmlfi

JOBS = {
    "permutation": "permutation_importance",
    "predict": "Scorer.predict",
    "contributions": "contributions",
    "effects": "effects",
}
CASES = [
    *(f"{job}:{workload}:200000" for workload in ("boosted", "forest", "pipeline") for job in JOBS),
    *(f"{job}:boosted:10000" for job in JOBS),
]
SECONDS, SAMPLES_PER_SECOND = 10, 500


def stacks(job, *options):
    """How often py-spy saw each stack."""
    with tempfile.TemporaryDirectory() as folder:
        found = Path(folder, "stacks")
        settings = ["--pid", job.pid, "--duration", SECONDS, "--rate", SAMPLES_PER_SECOND, "--output", found]
        spy = ["py-spy", "record", "--format", "raw", "--nonblocking", *map(str, settings), *options]
        subprocess.run(spy, capture_output=True, check=True)
        lines = [line.rpartition(" ") for line in found.read_text().splitlines()]
    return {stack: int(count) for stack, _, count in lines}


def sampled(case):
    """The stacks of all the samples, and of those that held the lock."""
    with subprocess.Popen([sys.executable, __file__, "--run", case], stdout=subprocess.PIPE) as job:
        try:
            job.stdout.readline()
            return stacks(job), stacks(job, "--gil")
        finally:
            job.kill()


def run(case):
    name, workload, count = case.split(":")
    scorer, rows = pmmlfi.Scorer(WORK / workload / "model.pmml"), pd.read_csv(WORK / workload / "test.csv")
    rows = pd.concat([rows] * (int(count) // len(rows)), ignore_index=True)
    job = attrgetter(JOBS[name])(pmmlfi)
    warnings.simplefilter("ignore")
    job(scorer, rows[:2000])
    print("ready", flush=True)
    while True:
        job(scorer, rows, jobs=1)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--run"]:
        run(sys.argv[2])
    print("| Job | Workload | Rows | Holding the lock |\n|---|---|--:|--:|")
    for each in sys.argv[1:] or CASES:
        working, holding = (sum(found.values()) for found in sampled(each))
        print(f"| {each.replace(':', ' | ')} | {holding / working:.1%} |", flush=True)
