"""Reading the target's column, and noticing one that the user has not named."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from pmmlfi.arrays import Floats, Ints
from pmmlfi.errors import DataError, listing, note, suggest
from pmmlfi.importance.losses.fit import centred_ranks
from pmmlfi.importance.prediction import affirms, positive_among
from pmmlfi.importance.scored_table import ScoredTable
from pmmlfi.scoring import faults
from pmmlfi.scoring.values import to_float32

_MOST_ROWS_SEARCHED, _MOST_LABELS = 20_000, 20
# In standard errors. Among a thousand unrelated columns, one table in sixteen has one that gets this far.
_BEYOND_CHANCE = 4


class TargetColumn(NamedTuple):
    column: str
    values: Floats  # for each row of the table: its number or the model's class, or NaN
    # Where two labels were read as 0 and 1: those labels.
    labels: Sequence[str] = ()


def read_target(table: ScoredTable, column: str, *, is_required: bool) -> TargetColumn | None:
    """None if the column is absent or empty, unless it is required."""
    dataset, result = table.dataset, table.prediction.result
    inputs = _inputs(table)
    index = dataset.table.require(column, inputs) if is_required else dataset.table.find(column, inputs)
    if index is None:
        return None
    values = _as_the_model_would(table, index)
    is_missing = faults.is_missing(values)
    if is_missing.all() and not is_required:
        return None
    fits = np.isin(values, result.classes) if result.classes else np.isfinite(values)
    if (fits | is_missing).all():
        return TargetColumn(column, values)
    if found := _as_two_classes(table, index, is_missing):
        return found._replace(column=column)
    row = int((~fits & ~is_missing).argmax())
    cause = (
        f"but the model's classes are {listing(table.prediction.class_names)}"
        if result.classes
        else "which is not a finite number"
    )
    cell = str(dataset.table.series(index).iloc[row])
    raise DataError(f"{dataset.table.place(row)}: the target {column!r} is {cell!r}, {cause}.")


def check_no_target_is_overlooked(table: ScoredTable, taken: Collection[str | None]) -> None:
    """Exporters call a target `y`, so the column that the user means is often there under another name."""
    data, target = table.dataset.table, table.prediction.target
    known = [name for name in (*_inputs(table), *taken, *table.model.declarations.outputs) if name]
    used = {data.find(name, known) for name in known}
    # A header of "" or "Unnamed: 0" is a saved index, which follows the target if the rows are sorted.
    spare = [at for at, name in enumerate(data.header) if at not in used and name not in ("", "Unnamed: 0")]
    likeness = {data.header[at]: _likeness(table, at) for at in spare}
    if likely := sorted((name for name in likeness if likeness[name]), key=lambda name: -likeness[name]):
        why = "holds the model's classes" if likeness[likely[0]] >= 1 else "follows the model's predictions"
        others = f" Less likely: {listing(likely[1:], 4)}." if likely[1:] else ""
        raise DataError(
            f"{data.name}: has no values for the target {target!r}, but the column {likely[0]!r} {why}, "
            f"so it may be the target.{others} Name it with `target={likely[0]!r}`, or give `target=False` "
            "to measure the change in the model's own predictions."
        )
    if hint := suggest(target, likeness):
        note(f"{data.name}: has no column for the target {target!r}.{hint} Name it with `target=`.")


def _inputs(table: ScoredTable) -> list[str]:
    return [each.name for each in table.dataset.inputs if not each.is_optional]


def _as_the_model_would(table: ScoredTable, index: int) -> Floats:
    result = table.prediction.result
    data_type = result.value.type if table.prediction.is_label else "double"
    values = table.dataset.reader.read(index, data_type, result.classes, faults.fault(faults.UNREADABLE))
    return to_float32(values) if result.classes and data_type == "float" else values


def _as_two_classes(table: ScoredTable, index: int, is_missing: np.ndarray) -> TargetColumn | None:
    """Any two labels suit a model that gives a number, or that does not know what its classes are called."""
    prediction = table.prediction
    cells = table.dataset.table.series(index).astype(str).str.strip().mask(is_missing)
    codes, spellings = pd.factorize(cells.str.casefold())
    own = {name.casefold() for name in prediction.class_names}
    is_unnamed = own == {"true", "false"} or (own == {"0", "1"} and own.isdisjoint(spellings))
    if len(spellings) != 2 or (prediction.is_label and not is_unnamed):
        return None
    labels = [str(cells.iloc[int((codes == at).argmax())]) for at in range(2)]
    positive = positive_among(labels)
    is_event = np.where(is_missing, np.nan, codes == positive)
    # Nothing says whether `true` means good or bad, except the rows themselves.
    if not affirms(labels[positive]):
        if _correlation(table, is_event) < 0:
            positive, is_event = 1 - positive, 1 - is_event
        meaning = f"class {prediction.class_names[prediction.positive]!r}" if own else "higher predictions"
        note(f"{table.dataset.table.name}: the label {labels[positive]!r} goes with the model's {meaning}.")
    if not own:
        return TargetColumn("", is_event, [labels[1 - positive], labels[positive]])
    classes = prediction.result.classes
    values = np.where(is_event == 1, classes[prediction.positive], classes[1 - prediction.positive])
    return TargetColumn("", np.where(is_missing, np.nan, values))


def _searched(table: ScoredTable, known: np.ndarray) -> tuple[Ints, Floats]:
    """Some scored rows among those that are known, and [outputs, rows] of their predictions' ranks."""
    usable = np.flatnonzero((table.failures == 0) & known[table.dataset.records])
    usable = usable[:: len(usable) // _MOST_ROWS_SEARCHED + 1]
    views, prediction = table.views, table.prediction
    if "score" in views or "values" in views:
        scores = views["score" if "score" in views else "values"][:, usable]
    else:
        scores = np.equal.outer(prediction.result.classes, views["labels"][0, usable])
    scores = scores[[prediction.positive]] if len(scores) == 2 else scores
    shares = np.full(len(usable), 1 / max(len(usable), 1))
    ranks = np.array([centred_ranks(each, shares) for each in scores]).reshape(len(scores), len(usable))
    return table.dataset.records[usable], ranks


def _correlation(table: ScoredTable, is_event: Floats) -> float:
    rows, ranks = _searched(table, ~np.isnan(is_event))
    return float(ranks[0] @ is_event[rows])


@np.errstate(all="ignore")
def _likeness(table: ScoredTable, index: int) -> float:
    """How closely a column follows the predictions, if beyond chance; and 1 more if it holds the classes."""
    holds_classes, numbers = False, None
    with suppress(DataError):  # a column that cannot be read is no target
        values = _as_the_model_would(table, index)
        distinct = np.unique(values[~faults.is_missing(values)])
        holds_classes = len(distinct) > 1 and bool(np.isin(distinct, table.prediction.result.classes).all())
        numbers = table.dataset.reader.read(index, "double")
    codes, labels = pd.factorize(table.dataset.table.series(index).astype(str))
    if numbers is not None and np.isfinite(numbers).mean() > 0.5:
        rows, ranks = _searched(table, np.isfinite(numbers))
        columns = centred_ranks(numbers[rows], np.full(len(rows), 1 / max(len(rows), 1)))[None]
    elif len(labels) <= _MOST_LABELS:
        rows, ranks = _searched(table, codes >= 0)
        columns = np.equal.outer(np.arange(len(labels)), codes[rows]).astype(float)
    else:
        return float(holds_classes)
    if len(rows) < 2 or not len(ranks):
        return float(holds_classes)
    correlations = np.corrcoef(ranks, columns)[: len(ranks), len(ranks) :]
    closest = float(np.nan_to_num(np.abs(correlations)).max(initial=0))
    is_beyond_chance = np.arctanh(min(closest, 0.999)) * np.sqrt(max(len(rows) - 3, 0)) > _BEYOND_CHANCE
    return holds_classes + (min(closest, 0.999) if is_beyond_chance else 0.0)
