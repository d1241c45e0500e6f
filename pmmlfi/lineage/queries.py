"""Questions about a file's fields: their importance in each member, and where derived ones come from."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from pmmlfi.errors import DataError, suggest
from pmmlfi.lineage.features import split_equally
from pmmlfi.lineage.scope import Scope, trace


class FieldImportance(NamedTuple):
    """What one model states for one field."""

    file: str
    segment: str
    model: str
    field: str
    importance: float


class FieldSummary(NamedTuple):
    """One field's importance across the members of a file."""

    file: str
    field: str
    count: int  # type: ignore[assignment]
    mean: float
    std: float
    min: float
    max: float


class SourceShare(NamedTuple):
    """The part of a derived field's importance that goes to one of its sources."""

    segment: str
    name: str
    source: str
    share: float


def by_source(scope: Scope) -> dict[str, float]:
    """A model's stated importances, with derived inputs resolved to source fields."""
    return split_equally(scope.model.stated_fields().items(), scope.source_names)


def field_importances(top: Scope, fields: Sequence[str], *, as_written: bool) -> list[FieldImportance]:
    """One row per field for each model that states importances. No `fields` means all."""
    stating = [scope for scope in top.walk() if scope.model.states_importances]
    values = [scope.model.stated_fields() if as_written else by_source(scope) for scope in stating]
    if not fields:
        inputs = top.model.inputs if as_written else trace(top.input_fields())
        fields = [*inputs, *(name for each in values for name in each)]
    return [
        FieldImportance(top.model.outline.name, scope.model.path, scope.model.kind, name, each.get(name, 0.0))
        for scope, each in zip(stating, values, strict=True)
        for name in dict.fromkeys(fields)
    ]


def queryable_names(top: Scope, *, as_written: bool) -> dict[str, bool]:
    """Every name in the file, and whether a query for it can mean anything."""
    names = dict.fromkeys(top.known_names(), as_written)
    return names | dict.fromkeys([*top.sources, *trace(top.input_fields())], True)


def check_fields(fields: Iterable[str], names: dict[str, bool], where: str) -> None:
    """Refuse a misspelt field, which would otherwise be reported as unimportant."""
    for field in fields:
        if field not in names:
            raise DataError(f"{where}: there is no field {field!r}.{suggest(field, names)}")
        if not names[field]:
            raise DataError(
                f"{where}: {field!r} is a derived field, whose importance goes to its sources. "
                "To query it, add `as_written=True`."
            )


def summarize(rows: Sequence[FieldImportance]) -> list[FieldSummary]:
    """Each field's distribution over a file's members: the stating models with no stating model below."""
    segments = {(row.file, row.segment) for row in rows}
    above = {(file, str(parent)) for file, path in segments for parent in PurePosixPath(path).parents}
    groups: dict[tuple[str, str], list[float]] = {}
    for row in rows:
        if (row.file, row.segment) not in above:
            groups.setdefault((row.file, row.field), []).append(row.importance)
    summaries = []
    for (file, field), values in groups.items():
        mean = math.fsum(values) / len(values)
        std = math.dist(values, [mean] * len(values)) / math.sqrt(len(values))
        summaries.append(FieldSummary(file, field, len(values), mean, std, min(values), max(values)))
    return summaries


def derived_sources(top: Scope) -> Iterator[SourceShare]:
    """The sources of each derived field, and of each output that a member hands on."""
    for scope in top.walk():
        shared = top.dictionary if scope is top else {}
        outputs = scope.outputs if _hands_on(scope) else {}
        for field in [*shared.values(), *scope.derived.values(), *outputs.values()]:
            sources = scope.sources_of(field)
            yield from (SourceShare(scope.model.path, field.name, each, 1 / len(sources)) for each in sources)


def _hands_on(scope: Scope) -> bool:
    while scope.parent:
        if scope.parent.is_chain and scope is not scope.parent.members[-1]:
            return True
        scope = scope.parent
    return False
