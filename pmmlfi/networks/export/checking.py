"""Holding a written file to the network that it was written from."""

import gc
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pmmlfi.arrays import Floats, Ints
from pmmlfi.document.pmml import PmmlFile
from pmmlfi.errors import DataError, UnsupportedError, collected_notes
from pmmlfi.lineage.scope import Scope
from pmmlfi.scoring.compiled import CompiledModel
from pmmlfi.scoring.dataset import read_dataset

# Keras sums in float32 and the file in doubles. A fault in the markup shows as far more than this.
TOLERANCE = 1e-4
VERIFICATION_ROWS = 10
FINEST_PRECISION = 1e-5
# Beside TensorFlow, a collection takes half a second.
_LARGE_FILE = 2**23


@dataclass(frozen=True)
class CheckedRows:
    """Rows on which the file gives what the network does, to a relative precision."""

    rows: pd.DataFrame
    expected: Mapping[str, Sequence[float]]
    precision: float


def named_bytes(content: bytes, name: str) -> io.BytesIO:
    """A file in memory that messages call by a name."""
    file = io.BytesIO(content)
    file.name = name
    return file


def check_file(
    content: bytes, name: str, rows: pd.DataFrame, predict: Callable[[pd.DataFrame], Mapping[str, Floats]]
) -> CheckedRows:
    """`predict` gives what the network says that the file's fields must be."""
    with collected_notes(), np.errstate(all="ignore"):
        by_keras = predict(pd.concat([rows, _nudged(rows)], ignore_index=True))
        by_file = _scored(named_bytes(content, name), rows, list(by_keras))
    if len(content) > _LARGE_FILE:
        gc.collect()  # the parsed file is many times the size of its bytes, and is about to be parsed again
    expected, nudged = np.split(np.column_stack(list(by_keras.values())), 2)
    kept, precision = _compared(name, by_file, expected, nudged)
    return CheckedRows(
        rows.iloc[kept], dict(zip(by_keras, expected[kept].T.tolist(), strict=True)), precision
    )


def _scored(file: io.BytesIO, rows: pd.DataFrame, fields: Sequence[str]) -> Floats:
    model = CompiledModel.of(Scope(PmmlFile(file).model))
    columns = {name: result.value for name, result in model.results.items()} | dict(model.outputs)
    dataset = read_dataset(model, rows)
    return np.column_stack(
        model.program.run([columns[name].slot for name in fields], dataset.rows(dataset.records))
    )


def _nudged(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with each number moved by its rounding in float32."""
    numbers = rows.select_dtypes("float")
    signs = np.random.default_rng(0).choice([-1, 1], numbers.shape)
    nudged = numbers + signs * np.spacing(numbers.to_numpy(np.float32))
    return pd.concat([nudged, rows.drop(columns=numbers.columns)], axis=1)[rows.columns]


def _compared(name: str, found: Floats, expected: Floats, nudged: Floats) -> tuple[Ints, float]:
    """Refuse a file that differs from Keras. Give the rows to embed, and the precision that they hold to."""
    usable = np.flatnonzero(np.isfinite(expected + nudged).all(axis=1))
    if not len(usable):
        raise DataError(f"The network {name!r} predicts NaN or infinity.")
    found, expected, nudged = found[usable], expected[usable], nudged[usable]
    gaps = np.abs(found - expected)
    # Keras cannot be more exact than the rounding of its own inputs lets it be.
    rounding = np.abs(nudged - expected).max(axis=0)
    allowed = TOLERANCE * np.abs(expected).max(axis=0).clip(min=1) + 10 * rounding
    if not (gaps <= allowed).all():
        raise UnsupportedError(
            f"The PMML of the network {name!r} differs from it by {gaps.max():.3g} on made-up rows, "
            "so it is not written."
        )
    # A verification's precision is relative, which a value close to zero cannot meet.
    relative = (gaps / np.maximum(np.abs(expected), np.finfo(np.float32).tiny)).max(axis=1)
    kept = np.flatnonzero(relative <= max(np.median(relative), FINEST_PRECISION / 2))[:VERIFICATION_ROWS]
    worst = max(2 * relative[kept].max(), FINEST_PRECISION)
    return usable[kept], float(f"1e{np.ceil(np.log10(worst)):.0f}")
