"""`score` on a table and on ten times its rows, to show that its memory stays as it is."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from timing import PMMLFI, Comparison, print_table, time_process

FIXTURES = Path(__file__).parent.parent / "fixtures"
ROWS = 300_000
# All that pandas has to do besides scoring: read the table, and write as many cells as `score` does.
PANDAS = """
import sys, pandas
pandas.read_csv(sys.argv[1])[["id", "default", "income", "debt"]].to_csv(sys.argv[2], index=False)
"""


def _save(folder, parts):
    """The loans, with ids and amounts that do not repeat, as one CSV, one Parquet file and a folder."""
    loans, random = pd.read_csv(FIXTURES / "loans.csv"), np.random.default_rng(0)
    tables = []
    for part in range(parts):
        rows = loans.sample(ROWS, replace=True, random_state=random)
        rows["income"] = (rows.income * random.uniform(0.9, 1.1, ROWS)).round(2)
        rows["id"] = np.arange(ROWS) + part * ROWS
        tables.append(pa.Table.from_pandas(rows, preserve_index=False))
    (folder / "parts").mkdir(parents=True)
    for part, table in enumerate(tables):
        pa.parquet.write_table(table, folder / "parts" / f"part-{part}.parquet")
    pa.parquet.write_table(pa.concat_tables(tables), folder / "rows.parquet")
    pa.csv.write_csv(pa.concat_tables(tables), folder / "rows.csv", pa.csv.WriteOptions(quoting_style="none"))


def comparisons():
    with tempfile.TemporaryDirectory() as scratch:
        usual, large = Path(scratch, "usual"), Path(scratch, "large")
        _save(usual, 1)
        _save(large, 10)

        def score(data, output):
            options = ["--data", data, "--id", "id", "-o", Path(scratch, output)]
            return time_process(PMMLFI, "score", FIXTURES / "xgboost.pmml", *options, repeats=1)

        for label, data, output in [
            ("CSV to CSV", "rows.csv", "out.csv"),
            ("Parquet to Parquet", "rows.parquet", "out.parquet"),
            ("a folder of parts to Parquet", "parts", "out.parquet"),
        ]:
            small = min(score(usual / data, output) for _ in range(2))  # the first run may compile
            yield Comparison(
                f"`score`, {label}, {10 * ROWS:,} rows", score(large / data, output), f"{ROWS:,} rows", small
            )
        yield Comparison(
            f"`score`, CSV to CSV, {10 * ROWS:,} rows",
            score(large / "rows.csv", "out.csv"),
            "pandas, only reading and writing",
            time_process(
                sys.executable, "-c", PANDAS, large / "rows.csv", Path(scratch, "peer.csv"), repeats=1
            ),
        )


if __name__ == "__main__":
    print_table(comparisons())
