"""Holding a written file to the network that it was written from."""

import gc
from collections.abc import Callable, Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from pmmlfi.arrays import Floats, Ints
from pmmlfi.document.pmml import PmmlFile
from pmmlfi.document.xml import Element
from pmmlfi.errors import DataError, UnsupportedError, collected_notes
from pmmlfi.lineage.scope import Scope
from pmmlfi.networks.export.elements import element, inline_table, named_bytes
from pmmlfi.networks.export.markup import Blueprint, appended
from pmmlfi.networks.export.probes import make_rows
from pmmlfi.networks.features import InputField
from pmmlfi.scoring.compiled import CompiledModel
from pmmlfi.scoring.dataset import read_dataset

# Keras sums in float32 and the file in doubles. A fault in the markup shows as far more than this.
TOLERANCE = 1e-4
VERIFICATION_ROWS = 10
FINEST_PRECISION = 1e-5
# Beside TensorFlow, a collection takes half a second.
_LARGE_FILE = 2**23


def verified(content: bytes, blueprint: Blueprint, run: Callable[[pd.DataFrame], Floats]) -> bytes:
    """The file with a ModelVerification, if on made-up rows it agrees with `run`, which is the network."""
    rows = make_rows(blueprint)
    with collected_notes(), np.errstate(all="ignore"):
        by_keras = blueprint.head.predictions(run(pd.concat([rows, _nudged(rows)], ignore_index=True)))
        by_file = _scored(named_bytes(content, blueprint.name), rows, list(by_keras))
    if len(content) > _LARGE_FILE:
        gc.collect()  # the parsed file is many times the size of its bytes, and is about to be parsed again
    expected, nudged = np.split(np.column_stack(list(by_keras.values())), 2)
    kept, precision = _compared(blueprint.name, by_file, expected, nudged)
    values = {field.name: _spelled(rows[field.name].iloc[kept], field) for field in blueprint.fields}
    values.update(zip(by_keras, expected[kept].T.tolist(), strict=True))
    return appended(content, _verification(values, dict.fromkeys(by_keras, precision)))


def _verification(values: Mapping[str, Sequence[Any]], precisions: Mapping[str, float]) -> Element:
    # A field's name need not be a valid tag.
    column_of = {name: f"c{number}" for number, name in enumerate(values, start=1)}
    fields = [
        element("VerificationField", field=name, column=column, precision=precisions.get(name))
        for name, column in column_of.items()
    ]
    rows = [dict(zip(column_of.values(), row, strict=True)) for row in zip(*values.values(), strict=True)]
    children = element("VerificationFields", *fields), inline_table(rows)
    return element("ModelVerification", *children, recordCount=len(rows), fieldCount=len(fields))


def _spelled(values: "pd.Series[Any]", field: InputField) -> list[Any]:
    if field.data_type in ("date", "dateTime"):
        return [(each.date() if field.data_type == "date" else each).isoformat() for each in values]
    return [str(value).lower() for value in values] if field.data_type == "boolean" else values.tolist()


def _scored(file: BinaryIO, rows: pd.DataFrame, fields: Sequence[str]) -> Floats:
    model = CompiledModel.of(Scope(PmmlFile(file).model))
    columns = {name: result.value for name, result in model.results.items()} | dict(model.outputs)
    dataset = read_dataset(model, rows)
    slots = [columns[name].slot for name in fields]
    return np.column_stack(model.program.run(slots, dataset.rows(dataset.records)))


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
