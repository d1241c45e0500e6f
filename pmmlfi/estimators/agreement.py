"""Checking that a file is the export of an estimator: the two predict alike."""

from typing import Any

import numpy as np
import pandas as pd

from pmmlfi.errors import DataError, collected_notes
from pmmlfi.estimators.kinds import class_name, is_a
from pmmlfi.estimators.rows import EstimatorInput
from pmmlfi.scoring.scorer import Scorer

# As a part of the predictions' spread. Exporters compute in float32 where the library does.
_TOLERANCE = 1e-3
# A row that lies on a threshold can take the other branch once the threshold is printed.
_MOST_DIFFERENT = 0.01


def check_agreement(estimator: Any, given: EstimatorInput, scorer: Scorer) -> None:
    """Each of the estimator's outputs must be one of the file's, on all but a few rows."""
    assert given.rows_for_file is not None
    label = scorer.compiled.label
    with collected_notes():
        scores = scorer.predict(given.rows_for_file).reset_index(drop=True)
    is_scored = scores.notna().any(axis=1).to_numpy()
    if not is_scored.any():
        raise DataError(f"{label}: scores none of the rows, so it cannot be compared with the estimator.")
    scores, rows = scores[is_scored], given.rows[is_scored]
    if not hasattr(estimator, "classes_"):
        method = "inplace_predict" if is_a(estimator, "xgboost.Booster") else "predict"
        differs = _other_numbers(_called(estimator, method, rows), scores)
    elif hasattr(estimator, "predict_proba") and any(each.kind == "f" for each in scores.dtypes):
        differs = _other_numbers(_called(estimator, "predict_proba", rows), scores)
    else:
        differs = _other_labels(_called(estimator, "predict", rows), scores.iloc[:, 0])
    if differs.mean() > _MOST_DIFFERENT:
        first = np.flatnonzero(is_scored)[differs.argmax()] + 1
        raise DataError(
            f"{label}: predicts otherwise than {class_name(estimator)} on {differs.sum():,} of "
            f"{len(differs):,} rows, first on row {first}. It is the export of another estimator, or a "
            "faulty one."
        )


def _called(estimator: Any, method: str, rows: Any) -> Any:
    try:
        return np.asarray(getattr(estimator, method)(rows))
    except Exception as error:  # each library has errors of its own
        raise DataError(f"{class_name(estimator)} cannot predict the rows: {error}") from error


def _other_labels(labels: Any, in_file: "pd.Series[Any]") -> Any:
    """An exporter may respell the classes, so each is held to the file's most common name for it."""
    own, theirs = pd.factorize(labels.ravel())[0], pd.factorize(in_file)[0]
    together = np.zeros((own.max() + 1, theirs.max() + 2))  # the last column is for no label
    np.add.at(together, (own, theirs), 1)
    return (together.argmax(axis=1)[own] != theirs) | (together.argmax(axis=0)[theirs] != own)


def _other_numbers(outputs: Any, in_file: pd.DataFrame) -> Any:
    """Exporters name their outputs as they like, so each output is held to the nearest column."""
    outputs = outputs.reshape(len(in_file), -1)
    columns = in_file.select_dtypes("number").to_numpy(np.float64, na_value=np.nan).T
    if outputs.shape[1] == 2 and len(columns):  # a file may give one probability of two
        columns = np.vstack([columns, 1 - columns])
    differs = np.zeros(len(outputs), bool)
    for output in outputs.T.astype(np.float64):
        slack = _TOLERANCE * output.std() + 1e-6 * np.abs(output).max()
        gaps = [~(np.abs(column - output) <= slack) for column in columns]
        differs |= min(gaps, key=np.sum, default=np.True_)
    return differs
