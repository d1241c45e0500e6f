"""Permutation importance: how much the loss grows when a field is shuffled among the rows."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pmmlfi.arrays import Floats, Ints, Progress
from pmmlfi.document.stated import Measure
from pmmlfi.errors import DataError, listing, note, suggest
from pmmlfi.importance.losses import auc_loss
from pmmlfi.importance.metrics import Metric, choose_metric
from pmmlfi.importance.ranking import Options, Ranking, themselves
from pmmlfi.importance.sample import Sample
from pmmlfi.importance.shuffles import draw_shuffles
from pmmlfi.scoring.compiled import CompiledModel
from pmmlfi.scoring.program import Values
from pmmlfi.scoring.variants import Change, cells_per_variant, readers_in
from pmmlfi.threads import chunked, in_threads, part_of

DEFAULT_REPEATS = 5
# A batch of variants is as large as keeps its widest step in the processor's cache.
_MOST_VARIANTS, _CACHED_CELLS_PER_ROW = 256, 1024
_PREDICTIONS_AT_ONCE = 2**24
_AUC_DIGITS = 12


@dataclass(frozen=True)
class Shuffled:
    baseline: float  # the loss with nothing shuffled
    increases: Floats  # [groups, repeats]
    metric: str


def permutation(sample: Sample, options: Options) -> Ranking:
    groups, fields_of = shuffled_groups(sample.model, options)
    repeats = DEFAULT_REPEATS if options.repeats is None else options.repeats
    shuffled = shuffle_and_score(sample, groups, repeats, options)
    measures = [
        Measure(name, float(each.mean()), float(each.std()))
        for name, each in zip(groups, shuffled.increases, strict=True)
    ]
    settings = {
        "metric": shuffled.metric,
        "repeats": repeats,
        "seed": options.seed,
        "groups": json.dumps({name: list(each) for name, each in options.groups.items()})
        if options.groups
        else None,
        "exact": False,
        "assumed": without_target(sample),
    }
    return replace(sample.ranking("permutation", measures, options, settings), fields_of=fields_of)


def without_target(sample: Sample) -> str | None:
    if sample.truth is not None:
        return None
    why = (
        "The data has no target column"
        if sample.model.summary.predicts_target
        else "This member does not predict the target"
    )
    return f"{why}, so this measures the change in the model's own predictions."


def shuffled_groups(
    model: CompiledModel, options: Options
) -> tuple[dict[str, list[int]], Mapping[str, Sequence[str]]]:
    """The slots that are shuffled together under each name, and the fields that the name stands for."""
    if options.features:
        slots = {name: [each.slot for each in copies] for name, copies in model.feature_columns.items()}
        fields_of = dict(model.summary.fields_of)
    else:
        slots = {name: [column.slot] for name, column in model.fields.items()}
        fields_of = themselves(list(slots))
    known = list(slots)
    for name, members in options.groups.items():
        members = list(dict.fromkeys([members] if isinstance(members, str) else members))
        for member in members:
            if member not in slots or member not in known:
                cause = (
                    "is in two groups." if member in known else f"is not an input.{suggest(member, known)}"
                )
                raise DataError(f"{model.label}: {member!r}, in the group {name!r}, {cause}")
        together = [slot for member in members for slot in slots.pop(member)]
        if name in slots or not members:
            raise DataError(f"{model.label}: the group {name!r} is empty, or has the name of another input.")
        slots[name] = together
        fields_of[name] = list(dict.fromkeys(each for member in members for each in fields_of[member]))
    return slots, fields_of


def shuffle_and_score(
    sample: Sample, groups: Mapping[str, Sequence[int]], repeats: int, options: Options
) -> Shuffled:
    """A row that a shuffle makes unscorable is left out of both sides of that shuffle's comparison."""
    metric = choose_metric(sample, options.metric)
    shuffles = draw_shuffles(len(sample), repeats, options.seed)
    measure = _by_rows if metric.loss else _by_area
    baseline, increases, lost = measure(sample, metric, list(groups.values()), shuffles, options)
    names = np.array(list(groups), dtype=object)
    if (undefined := ~np.isfinite(increases).all(axis=1)).any():
        raise DataError(
            f"{sample.model.label}: {metric.name} is undefined with {listing(names[undefined])} shuffled: "
            "too few rows or classes can be scored."
        )
    if lost.any():
        note(
            f"{sample.model.label}: shuffling {listing(names[lost > 0])} left up to {lost.max():.0f} rows "
            "without a prediction. Each shuffle is compared on the rows that it left scorable."
        )
    return Shuffled(baseline, increases, metric.name)


class _Shuffler:
    """Predictions for chunks of rows with each group shuffled."""

    def __init__(
        self, sample: Sample, metric: Metric, groups: Sequence[Sequence[int]], shuffles: Ints
    ) -> None:
        self.sample, self.metric, self.shuffles = sample, metric, shuffles
        self.program = program = sample.model.program
        self.plan = program.plan([metric.slot])
        widest = max(cells_per_variant(program.steps[slot]) for slot in self.plan)
        size = max(1, min(_MOST_VARIANTS, _CACHED_CELLS_PER_ROW // widest) // len(shuffles))
        readers = readers_in(program, self.plan)
        self.changes = {
            start: Change(program, readers, groups[start : start + size])
            for start in range(0, len(groups), size)
        }
        self.sources = {start: program.plan(change.replaced) for start, change in self.changes.items()}
        most_cells = max((change.cells for change in self.changes.values()), default=0)
        self.chunks = chunked(
            len(sample), sum(program.steps[slot].width for slot in self.plan) + most_cells * len(shuffles)
        )

    def base(self, chunk: slice) -> tuple[Values, Floats]:
        values = self.program.evaluate_on(self.plan, self.sample.rows, chunk)
        return values, self.metric.arranged(self.sample, values[self.metric.slot])

    def varied(self, chunk: slice, base: Values) -> Iterator[tuple[Ints, Floats]]:
        """Groups that can change the prediction, and [groups, repeats, rows, outputs] under them."""
        donors = self.sample.rows.keeping(self.shuffles[:, chunk].ravel())
        for start, change in self.changes.items():
            donated = self.program.evaluate_on(self.sources[start], donors)
            replacements = {slot: donated[slot].reshape(len(self.shuffles), -1) for slot in change.replaced}
            if (found := change.apply(base, replacements, self.metric.slot)) is not None:
                yield (
                    start + np.array(found.groups),
                    self.metric.arranged(self.sample, found.values, varied=True),
                )


def _by_rows(
    sample: Sample, metric: Metric, groups: Sequence[Sequence[int]], shuffles: Ints, options: Options
) -> tuple[float, Floats, Floats]:
    shuffler = _Shuffler(sample, metric, groups, shuffles)

    def sums(chunk: slice) -> tuple[float, Floats]:
        assert metric.loss is not None
        base, predicted = shuffler.base(chunk)
        truth, weights = metric.truth(sample, chunk, predicted), sample.weights_at(chunk)
        own_losses = metric.loss(truth, predicted)
        # For each variant: the weighted increase, and the weight and number of the rows that it lost.
        totals = np.zeros((3, len(groups), len(shuffles)))
        for changed, varied in shuffler.varied(chunk, base):
            with np.errstate(all="ignore"):
                increase = metric.loss(truth, varied) - own_losses
            if (is_lost := ~np.isfinite(increase)).any():
                increase[is_lost] = 0
                totals[1:, changed] = is_lost @ weights, is_lost.sum(axis=-1)
            totals[0, changed] = increase @ weights
        return float(own_losses @ weights), totals

    baseline, totals = 0.0, np.zeros((3, len(groups), len(shuffles)))
    for own, part in in_threads(sums, shuffler.chunks, options.jobs, options.progress):
        baseline, totals = baseline + own, totals + part
    weight = sample.total_weight
    with np.errstate(all="ignore"):
        increases = np.where(totals[2] < len(sample), totals[0] / (weight - totals[1]), np.nan)
    return baseline / weight, increases, totals[2].max(axis=1)


def _by_area(
    sample: Sample, metric: Metric, groups: Sequence[Sequence[int]], shuffles: Ints, options: Options
) -> tuple[float, Floats, Floats]:
    (own,) = sample.model.program.run([metric.slot], sample.rows, options.jobs)
    own = metric.arranged(sample, own)
    truth, weights = metric.truth(sample, slice(None), own), sample.weights_at(slice(None))
    # An updated sum can differ from a recomputed one in the last digit, which must not break a tie.
    own = own.round(_AUC_DIGITS)
    baseline = auc_loss(truth, own, weights)

    def increase(predicted: Floats) -> tuple[float, int]:
        kept = np.isfinite(predicted).all(axis=1)
        before = baseline if kept.all() else auc_loss(truth[kept], own[kept], weights[kept])
        return auc_loss(truth[kept], predicted[kept].round(_AUC_DIGITS), weights[kept]) - before, int(
            (~kept).sum()
        )

    size = max(1, _PREDICTIONS_AT_ONCE // (own.size * len(shuffles)))
    starts = range(0, len(groups), size)
    found: list[tuple[float, int]] = []
    for part, start in enumerate(starts):
        progress = part_of(options.progress, part, len(starts))
        varied = _all_predictions(
            _Shuffler(sample, metric, groups[start : start + size], shuffles), own, options.jobs, progress
        )
        found += in_threads(increase, list(varied.reshape(-1, *own.shape)), options.jobs)
    increases, lost = np.array(found).T.reshape(2, len(groups), len(shuffles))
    return baseline, increases, lost.max(axis=1)


def _all_predictions(shuffler: _Shuffler, own: Floats, jobs: int | None, progress: Progress | None) -> Floats:
    groups = sum(change.count for change in shuffler.changes.values())
    varied = np.tile(own, (groups, len(shuffler.shuffles), 1, 1))

    def fill(chunk: slice) -> None:
        for changed, values in shuffler.varied(chunk, shuffler.base(chunk)[0]):
            varied[changed, :, chunk] = values

    list(in_threads(fill, shuffler.chunks, jobs, progress))
    return varied
