"""The share of a job's working time that holds Python's lock, which bounds what more cores can gain.

python benchmarks/gil.py [JOB:WORKLOAD:ROWS]...

py-spy samples the job twice: all threads that are running, and only the one that holds the lock.
"""

import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import pandas as pd

import pmmlfi

WORK = Path(__file__).parent / "work"
PY_SPY = shutil.which("py-spy")
JOBS = {
    "permutation": pmmlfi.permutation_importance,
    "predict": pmmlfi.Scorer.predict,
}
CASES = [
    f"{job}:{workload}:{rows}"
    for job, rows in (("permutation", 10_000), ("permutation", 200_000), ("predict", 200_000))
    for workload in ("boosted", "forest")
]
SECONDS, SAMPLES_PER_SECOND = 3, 500


def stacks(case, *options):
    """How often py-spy saw each stack while the job ran, as a share of the processor time that it took."""
    with (
        subprocess.Popen([sys.executable, __file__, "--run", case], stdout=subprocess.PIPE) as job,
        tempfile.TemporaryDirectory() as folder,
    ):
        job.stdout.readline()
        found = Path(folder, "stacks")
        spy = [PY_SPY, "record", "--pid", job.pid, "--rate", SAMPLES_PER_SECOND, "--format", "raw"]
        subprocess.run([*map(str, spy), "--output", found, *options], capture_output=True, check=True)
        lines = [line.rpartition(" ") for line in found.read_text().splitlines()]
    return {stack: int(count) for stack, _, count in lines}


def run(case):
    job, workload, count = case.split(":")
    scorer, rows = pmmlfi.Scorer(WORK / workload / "model.pmml"), pd.read_csv(WORK / workload / "test.csv")
    rows = pd.concat([rows] * (int(count) // len(rows)), ignore_index=True)
    warnings.simplefilter("ignore")
    JOBS[job](scorer, rows[:2000])
    print("ready", flush=True)
    end = time.perf_counter() + SECONDS
    while time.perf_counter() < end:
        JOBS[job](scorer, rows, jobs=int(__import__("os").environ.get("J", 2)))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--run"]:
        run(sys.argv[2])
