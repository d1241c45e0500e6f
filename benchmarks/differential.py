"""Export pipelines afresh, and compare pmmlfi's scores with JPMML-Evaluator's. Needs Java and `peers`.

python benchmarks/differential.py [SEED] [PIPELINE]...

The rows have missing cells, unseen categories and values far outside the training range.
"""

import sys
import tempfile
import warnings
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
from differential_pipelines import INPUTS, PIPELINES, make_table
from differential_text import text_index_file
from jpmml_evaluator import make_evaluator
from sklearn2pmml import sklearn2pmml
from sklearn2pmml.pipeline import PMMLPipeline

import pmmlfi

# A made-up file, with the settings of TextIndex that no exporter writes.
TEXT_INDEXES = "text-indexes"


def awkward_rows(seed):
    random, rows = np.random.default_rng(seed), make_table(seed + 1, 300)
    rows.loc[random.random(len(rows)) < 0.03, "colour"] = "unseen"
    rows.loc[random.random(len(rows)) < 0.05, "a"] *= 50
    for name in ("a", "b", "colour", "size"):
        rows[name] = rows[name].astype(object).mask(random.random(len(rows)) < 0.04, None)
    return rows


def disagreements(pmml, rows):
    """How many rows were compared, and a line for each column that differs. JPMML's errors must be empty."""
    expected, errors = make_evaluator(str(pmml)).evaluateAll(rows, error_col=None)
    found = pmmlfi.Scorer(pmmlfi.read(pmml)).predict(rows)
    is_scored = np.ones(len(rows), bool) if errors is None else errors.isna().to_numpy()
    # PMML rejects a row for any invalid value. JPMML does only if its evaluation reads that field.
    is_scored = is_scored & ~((rows.colour == "unseen") & found.isna().all(axis=1)).to_numpy()
    # JPMML's naive Bayes underflows to NaN probabilities far from the training rows, and still names a class.
    has_reference = ~(expected.isna().any(axis=1) & expected.iloc[:, 0].notna() & is_scored).to_numpy()
    found, expected, is_scored = found[has_reference], expected[has_reference], is_scored[has_reference]
    tolerance = 1e-6 if b'mathContext="float"' in Path(pmml).read_bytes() else 1e-9
    lines = []
    for name in expected:
        ours, theirs = found["_target" if pd.isna(name) else name], expected[name].where(is_scored)
        if ours.dtype.kind == "f":
            theirs = theirs.astype(float)
            is_float32 = (ours.astype(np.float32) == ours)[ours.notna()].all()
            limit = max(tolerance, 1e-6 * is_float32)
            agrees = np.isclose(ours, theirs, rtol=limit, atol=limit, equal_nan=True)
        else:
            agrees = [
                pd.isna(a) == pd.isna(b) and (pd.isna(a) or a == b) for a, b in zip(ours, theirs, strict=True)
            ]
        if not all(agrees):
            row = int(np.argmin(agrees))
            why = "" if is_scored[row] else " (an error in JPMML)"
            lines.append(
                f"  {name}: {len(rows) - sum(agrees)} rows; row {row}: {ours.iloc[row]!r}, "
                f"not {theirs.iloc[row]!r}{why}"
            )
    return int(is_scored.sum()), lines


def export(name, seed, pmml):
    if name == TEXT_INDEXES:
        Path(pmml).write_text(text_index_file(seed), encoding="utf-8")
        return
    table = make_table(seed, 600)
    target, steps, options = PIPELINES[name](seed)
    pipeline = PMMLPipeline([(f"step{number}", step) for number, step in enumerate(steps)])
    pipeline.fit(table[INPUTS], table[target] if target else None)
    pipeline.configure(**options)
    with redirect_stdout(StringIO()):
        # The exporter posts a failed export to its maker, unless Java knows no hosts.
        sklearn2pmml(pipeline, pmml, java_opts=["-Djdk.net.hosts.file=/dev/null"])


def main(seed, names):
    warnings.simplefilter("ignore")
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            export(name, seed, pmml := f"{folder}/{name}.pmml")
            scored, lines = disagreements(pmml, awkward_rows(seed))
            verdict = f"{name}: {'DIFFERS' if lines else 'agrees'} on {scored} scorable rows"
            print(verdict, *lines, sep="\n", flush=True)
            failures += bool(lines) or not scored
    return failures


if __name__ == "__main__":
    sys.exit(bool(main(int(sys.argv[1]) if sys.argv[1:] else 0, sys.argv[2:] or [*PIPELINES, TEXT_INDEXES])))
