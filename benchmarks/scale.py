"""Each command that takes data, on a small model, on a large one, and on ten times its rows.

These have no peer. Each larger run is set beside the one before it, to show how time and memory grow.
"""

import tempfile
from pathlib import Path

import pandas as pd
from timing import PMMLFI, Comparison, time_process
from workloads import load

FIXTURES = Path(__file__).parent.parent / "fixtures"


def _commands(model, data, scratch):
    annotated, rows = scratch / "annotated.pmml", ["--data", data]
    return {
        "score": ["score", model, *rows, "--format", "csv"],
        "annotate --data": ["annotate", model, *rows, "-o", annotated],
        "rank --method gain": ["rank", model, *rows, "--method", "gain"],
        "rank --method shap": ["rank", model, *rows, "--method", "shap"],
        "explain": ["explain", model, *rows, "--format", "csv"],
        "audit --data": ["audit", annotated, *rows],
        "diff --data": ["diff", model, annotated, *rows],
        "report --data": ["report", annotated, *rows, "-o", scratch / "page.html"],
    }


def comparisons():
    workload = load("pipeline")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        small = _commands(FIXTURES / "boosted.pmml", FIXTURES / "loans.csv", scratch)
        cold = time_process("env", f"NUMBA_CACHE_DIR={scratch}", PMMLFI, *small["annotate --data"], repeats=1)
        yield Comparison("`annotate --data`, 400 rows, first run", cold)
        yield from (
            Comparison(f"`{name}`, 400 rows", time_process(PMMLFI, *each, repeats=2))
            for name, each in small.items()
        )

        pd.concat([workload.test] * 10).to_csv(scratch / "ten.csv", index=False)
        usual = {
            name: time_process(PMMLFI, *each, repeats=1)
            for name, each in _commands(workload.pmml, workload.test_csv, scratch).items()
        }
        for name, each in _commands(workload.pmml, scratch / "ten.csv", scratch).items():
            yield Comparison(
                f"`{name}`, pipeline, 100,000 rows",
                time_process(PMMLFI, *each, repeats=1),
                "10,000 rows",
                usual[name],
            )

        pd.concat([workload.test] * 100).to_parquet(scratch / "million.parquet")
        million = _commands(workload.pmml, scratch / "million.parquet", scratch)["annotate --data"]
        yield Comparison(
            "`annotate --data`, pipeline, 1,000,000 rows", time_process(PMMLFI, *million, repeats=1)
        )
