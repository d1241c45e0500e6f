"""Reading the target's column, and noticing one that the user has not named."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from pmmlfi.arrays import Floats, Ints
from pmmlfi.errors import DataError, listing, note, suggest
from pmmlfi.importance.losses.fit import centred_ranks, evidence_of_sizes
from pmmlfi.importance.prediction import affirms, positive_among
from pmmlfi.importance.scored_table import ScoredTable
from pmmlfi.scoring import faults
from pmmlfi.scoring.values import to_float32

WITHOUT_A_TARGET = " Or give `target=False` to measure the change in the model's own predictions."
_MOST_ROWS_SEARCHED = 20_000
# A column of labels may hold so many besides the classes, such as `indeterminate`.
_ODD_LABELS = 1
_DENYING = ("false", "no", "n", "f", "0", "0.0", "negative", "neg")
_NINES = re.compile(r"-?9{3,}\.0")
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


def without_placeholders(table: ScoredTable, target: TargetColumn) -> TargetColumn:
    """A code for an unknown amount, such as -99999, would outweigh all the true amounts."""
    values = target.values
    ends = np.fmin.reduce(values), np.fmax.reduce(values)
    codes = [each for each in ends if _NINES.fullmatch(str(each))]
    if table.prediction.is_label or not codes:
        return target
    others = values[~np.isin(values, codes) & ~np.isnan(values)]
    if len(np.unique(others)) < 2:
        return target
    predicted = table.views["values"][:, table.failures == 0]
    reach = max(np.abs(others).max(), np.abs(predicted).max(initial=0))
    for code in codes:
        if code < -10 * reach or code > 100 * reach:  # a price can well be 999
            note(
                f"{table.dataset.table.name}: {code:.0f} is far beyond all other values of the target "
                f"{target.column!r} and all predictions, so it is taken to mean missing."
            )
            values = np.where(values == code, np.nan, values)
    return target._replace(values=values)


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
            f"so it may be the target.{others} Name it with `target={likely[0]!r}`.{WITHOUT_A_TARGET}"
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


def _labels(table: ScoredTable, index: int, is_missing: np.ndarray) -> "pd.Series[str]":
    return table.dataset.table.series(index).astype(str).str.strip().mask(is_missing)


def _can_stand_for(labels: set[str], classes: set[str]) -> bool:
    """Whether the model's classes have no names of their own, or both pairs only say yes and no."""
    if classes == {"true", "false"}:
        return True
    both_say_yes = all(_is_yes_and_no(each) for each in (labels, classes))
    return len(classes) == 2 and classes.isdisjoint(labels) and (classes == {"0", "1"} or both_say_yes)


def _is_yes_and_no(names: set[str]) -> bool:
    return any(map(affirms, names)) and not names.isdisjoint(_DENYING)


def _as_two_classes(table: ScoredTable, index: int, is_missing: np.ndarray) -> TargetColumn | None:
    """Any two labels suit a model that gives a number, or that does not know what its classes are called."""
    prediction = table.prediction
    cells = _labels(table, index, is_missing)
    codes, spellings = pd.factorize(cells.str.casefold())
    own = {name.casefold() for name in prediction.class_names}
    if len(spellings) != 2 or (prediction.is_label and not _can_stand_for(set(spellings), own)):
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


def _likeness(table: ScoredTable, index: int) -> float:
    """How closely a column follows the predictions, if beyond chance; and 1 more if it holds the classes."""
    classes = table.prediction.result.classes
    try:
        values, numbers = _as_the_model_would(table, index), table.dataset.reader.read(index, "double")
    except DataError:  # a column that cannot be read is no target
        return 0.0
    is_known = ~faults.is_missing(values)
    distinct = np.unique(values[is_known])
    holds_classes = len(distinct) > 1 and bool(np.isin(distinct, classes).all())
    if not table.prediction.is_label and np.isfinite(numbers).sum() > is_known.sum() / 2:
        rows, ranks = _searched(table, np.isfinite(numbers))
        return _closeness_of_numbers(ranks, numbers[rows])
    codes, labels = pd.factorize(_labels(table, index, ~is_known).str.casefold())
    # A field that the model left out may well follow its predictions, but has too many values for a label.
    if len(labels) > max(len(classes), 2) + _ODD_LABELS:
        return float(holds_classes)
    rows, ranks = _searched(table, is_known)
    return holds_classes + _closeness(ranks, np.equal.outer(np.arange(len(labels)), codes[rows]) * 1.0)


@np.errstate(all="ignore")
def _closeness_of_numbers(ranks: Floats, numbers: Floats) -> float:
    """By their order, or else by their sizes, since the order of amounts that are mostly 0 says little."""
    if by_order := _closeness(ranks, pd.Series(numbers).rank().to_numpy()[None]):
        return by_order
    if len(ranks) != 1 or len(numbers) <= 3:
        return 0.0
    evidence = evidence_of_sizes(ranks[0], numbers, np.ones(len(numbers)))
    return _closeness(ranks, numbers[None]) if evidence > _BEYOND_CHANCE else 0.0


@np.errstate(all="ignore")
def _closeness(ranks: Floats, columns: Floats) -> float:
    """The largest correlation of a row of one with a row of the other, or 0 if chance could give it."""
    rows = ranks.shape[1]
    if rows <= 3 or not len(ranks):
        return 0.0
    correlations = np.corrcoef(ranks, columns)[: len(ranks), len(ranks) :]
    closest = min(float(np.nan_to_num(np.abs(correlations)).max(initial=0)), 0.999)
    return closest if np.arctanh(closest) * np.sqrt(rows - 3) > _BEYOND_CHANCE else 0.0
