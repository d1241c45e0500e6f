"""Explaining a user's table: all at once, or a piece at a time."""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from pmmlfi.errors import DataError, check_whole, listing, note
from pmmlfi.importance.contributions.explainer import Explainer, ExplainerSettings, background_study
from pmmlfi.importance.contributions.explanation import Explanation
from pmmlfi.importance.contributions.rows import ExplainedRows
from pmmlfi.importance.sample import Sample
from pmmlfi.importance.scored_table import ScoredTable
from pmmlfi.importance.study import Study
from pmmlfi.scoring.dataset import read_in_batches
from pmmlfi.scoring.headers import has_numbered_inputs
from pmmlfi.tables.source import DataSource

_SMALL_BACKGROUND = 20
_CELLS_PER_PIECE = 2**23


def explain_table(
    study: Study, settings: ExplainerSettings, id_column: str | None = None, row: int | None = None
) -> Explanation:
    """Of all rows, or of the one with this number from 1."""
    explainer = _explainer(study, settings)
    rows = _rows_of(study.table, explainer, id_column)
    if row is not None:
        check_whole("`row=`", row, least=1)
        if row > len(rows):
            raise DataError(f"{study.dataset.table.name}: has no row {row:,}. Its last is {len(rows):,}.")
        rows = rows.piece(slice(row - 1, row))
    explainer.announce(len(rows))
    return Explanation(explainer, rows)


def explain_in_pieces(
    study: Study, settings: ExplainerSettings, id_column: str | None = None
) -> Iterator[Explanation]:
    """One at least. With a background, the table is read in batches, and never held whole."""
    explainer = _explainer(study, settings)
    batches = _batches(study, explainer, id_column)
    ahead = list(islice(batches, 2))
    explainer.announce(sum(map(len, ahead)), are_all=len(ahead) == 1)
    size = max(_CELLS_PER_PIECE // explainer.cells, 256)
    for rows in chain(ahead, batches):
        for start in range(0, max(len(rows), 1), size):
            yield Explanation(explainer, rows.piece(slice(start, start + size)))


def _batches(study: Study, explainer: Explainer, id_column: str | None) -> Iterator[ExplainedRows]:
    if explainer.settings.background is None:
        yield _rows_of(study.table, explainer, id_column)
        return
    assert study.data is not None
    rows_before = 0
    for dataset in read_in_batches(study.model, study.data, study.columns):
        table = ScoredTable.of(study.model, dataset, study.prediction, study.pace.jobs)
        yield _rows_of(table, explainer, id_column, rows_before)
        rows_before += len(dataset.records)


def _rows_of(
    table: ScoredTable, explainer: Explainer, id_column: str | None, rows_before: int = 0
) -> ExplainedRows:
    dataset, is_scored = table.dataset, table.failures == 0
    if id_column is not None:
        dataset.table.require(id_column)
    if explainer.settings.background is None:  # they are the background, whose note counts those left out
        is_scored = np.isin(dataset.records, explainer.background.rows.selected)
    else:
        dataset.report(table.failures, dataset.records, "have no contributions", needs_some=False)
    return ExplainedRows(table, np.arange(len(is_scored)), is_scored, id_column, rows_before)


def _explainer(study: Study, settings: ExplainerSettings) -> Explainer:
    """With a note for each option that turns out not to matter."""
    _check_target(study)
    if settings.background is not None:
        background = background_study(study, settings.background, study.weights).unlabelled
    else:
        background = Sample.of(study.table, weights=study.weights, with_blank_rows=True)
        if len(background) < _SMALL_BACKGROUND:
            note(
                f"{study.dataset.table.name}: has few rows, and they are measured against their own mean. "
                "For a useful base, give `background=`."
            )
    explainer, model, source = Explainer(study, background, settings), study.model, study.data
    assert isinstance(source, DataSource)
    if settings.seed and not (explainer.samples or source.max_rows):
        note(f"{model.label}: its contributions are exact, so `seed=` is not used.")
    if source.names is not None and not has_numbered_inputs(model.inputs):
        note(f"{model.label}: its inputs are not x1, x2, and so on, so `names=` does not apply.")
    return explainer


def _check_target(study: Study) -> None:
    """No label is read, so a target only chooses among several."""
    model, target = study.model, study.target
    if target and any(target == name or target.startswith(f"{name}=") for name in model.results):
        return
    if target in {*model.declarations.outputs, *model.probabilities}:
        raise DataError(f"{model.label}: {target!r} is an output. To explain it, give `output={target!r}`.")
    if len(model.results) > 1 and (target or study.output not in model.results):
        raise DataError(f"{model.label}: predicts {listing(model.results)}. Choose one with `target=`.")
    if target:
        note(f"{model.label}: contributions need no labels, so `target={target!r}` is not used.")
