"""From the arguments of a public function to the `Study` that it works on."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias, Union

from pmmlfi.api import Document, read
from pmmlfi.errors import DataError
from pmmlfi.files import FilePath
from pmmlfi.importance.pace import Pace
from pmmlfi.importance.study import Study, TargetChoice, named_rows
from pmmlfi.lineage.scope import Scope
from pmmlfi.tables.source import Data

if TYPE_CHECKING:
    from pmmlfi.scoring.compiled import CompiledModel
    from pmmlfi.scoring.scorer import Scorer

ModelLike: TypeAlias = Union[FilePath, Document, "Scorer"]


def study_of(
    model: ModelLike | None,
    data: Data | None,
    segment: str = "/",
    target: TargetChoice = None,
    weights: str | None = None,
    output: str | None = None,
    names: FilePath | Sequence[str] | None = None,
    jobs: int | None = None,
    progress: Callable[[float], None] | None = None,
    *,
    network: object = None,
    columns: Sequence[str | None] = (),
) -> Study:
    """`columns` are further ones that will be asked for, such as an id."""
    source = None if model is None else _source_of(model)
    rows, pace = named_rows(data, names), Pace(jobs, progress)
    named = [name for name in columns if name is not None]
    return Study(source, rows, target, weights, output, network, pace, named).member(segment)


def _source_of(model: ModelLike) -> Scope | CompiledModel:
    if isinstance(model, str | bytes | os.PathLike):
        return read(model).scope
    if isinstance(model, Document):
        return model.scope
    from pmmlfi.scoring.scorer import Scorer

    if not isinstance(model, Scorer):
        raise DataError(f"The model must be a path, a Document or a Scorer, not {type(model).__name__}.")
    return model.compiled
