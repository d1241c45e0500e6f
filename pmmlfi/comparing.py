"""The public function that sets rankings side by side."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from typing import TypeVar

from pmmlfi.errors import DataError, collected_notes, note, recorded_notes
from pmmlfi.files import FilePath
from pmmlfi.importance.groups import GroupChoice
from pmmlfi.importance.losses.names import MetricChoice
from pmmlfi.importance.ranking import Ranking
from pmmlfi.importance.side_by_side import SideBySide
from pmmlfi.importance.slices import slices_of
from pmmlfi.importance.study import Study, TargetChoice
from pmmlfi.methods.base import Method
from pmmlfi.methods.registry import choose_method, method_class
from pmmlfi.rankers.held_out import HELD_OUT, held_out_study
from pmmlfi.studies import ModelLike, study_of
from pmmlfi.tables.source import Data

T = TypeVar("T")


def compare(
    model: ModelLike | None,
    data: Data | None = None,
    methods: Sequence[str] | str = (),
    segment: str = "/",
    *,
    metrics: Sequence[MetricChoice] = (),
    by: str | None = None,
    features: bool = False,
    target: TargetChoice = None,
    weights: str | None = None,
    output: str | None = None,
    repeats: int | None = None,
    groups: GroupChoice = None,
    criterion: str | None = None,
    reg_lambda: float | None = None,
    average: bool = False,
    background: Data | None = None,
    samples: int | None = None,
    network: object = None,
    names: FilePath | Sequence[str] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> SideBySide:
    """Rank a model by several methods or metrics, or on each slice of the rows.

    The other options are those of `measure`. Each goes to the methods that it applies to.

    Args:
        methods: The names of methods, `stated` among them. The default is permutation.
        metrics: Each gives a ranking of its own, for the methods that take a metric.
        by: A column of the data. Each of its values gives a ranking of its own.
    """
    if not isinstance(by, str | None):
        raise DataError(f"`by=` must be the name of a column, not {type(by).__name__}.")
    study = study_of(
        model, data, segment, target, weights, output, names, jobs, progress, network=network, columns=[by]
    )
    metrics = _as_list(metrics)
    chosen = _methods(
        study,
        _as_list(methods),
        metrics,
        features=features,
        repeats=repeats,
        groups=groups,
        criterion=criterion,
        reg_lambda=reg_lambda,
        average=average,
        background=background,
        samples=samples,
        seed=seed,
    )
    notes: list[str] = []
    with recorded_notes(notes):
        if by and (held_out := held_out_study(study)):
            study = held_out
            note(HELD_OUT["assumed"])
        rankings = _rank_all(slices_of(study, by) if by else {"": study}, chosen)
        if by and any(each.measurement.influences is None for each in rankings.values()):
            note("A method that gives no intervals cannot tell which shares differ beyond noise.")
    is_used = {
        "slice": bool(by),
        "method": len({each.name for each in chosen}) > 1,
        "metric": len(metrics) > 1,
    }
    keyed = {
        tuple(part for part, used in zip(key, is_used.values(), strict=True) if used): ranking
        for key, ranking in rankings.items()
    }
    return SideBySide([key for key, used in is_used.items() if used], keyed, list(dict.fromkeys(notes)))


def _as_list(choices: Sequence[T] | T | None) -> list[T]:
    """Anything that is no list is one choice, which the method then checks."""
    if isinstance(choices, Iterable) and not isinstance(choices, str):
        return list(choices)
    return [] if choices is None else [choices]


def _methods(
    study: Study, names: Sequence[str], metrics: Sequence[MetricChoice], **settings: object
) -> list[Method]:
    classes = list(dict.fromkeys(method_class(name, study) for name in (*names,) or (None,)))
    taken = {declared.name for each in classes for declared in fields(each)}
    chosen = []
    for each in classes:
        # A setting that no method takes stays in, for `choose_method` to say so.
        others = taken - {declared.name for declared in fields(each)}
        own = {name: value for name, value in settings.items() if name not in others}
        for metric in metrics if metrics and "metric" not in others else [None]:
            chosen.append(choose_method(each(), study, metric=metric, **own))
    return chosen


def _rank_all(slices: Mapping[str, Study], methods: Sequence[Method]) -> dict[tuple[str, str, str], Ranking]:
    """By slice, method and metric."""
    rankings, told = {}, set[str]()
    jobs = [(name, study, method) for name, study in slices.items() for method in methods]
    for position, (name, whole, method) in enumerate(jobs):
        study = whole.but(pace=whole.pace.part(position, len(jobs)))
        try:
            with collected_notes() as notes:
                ranking = method.rank(study)
        except DataError as error:
            if not name:
                raise
            raise DataError(f"In the slice {name!r}: {error}") from error
        for message in notes:
            if name and message not in study.all_notes:
                message = f"{name}: {message}"
            if message not in told:
                note(message)
                told.add(message)
        metric = str(ranking.settings.get("metric", ""))
        if (name, method.name, metric) in rankings:
            raise DataError(f"Two of the metrics are called {metric!r}. Each needs a name of its own.")
        rankings[name, method.name, metric] = ranking
    return rankings
