"""Importance as the mean size of a field's contributions, with how far that could be from all rows' mean."""

import json
from functools import reduce
from itertools import chain
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.document.provenance import Measure
from pmmlfi.importance.contributions.exact import Exact
from pmmlfi.importance.contributions.explainer import Explainer, ExplainerSettings, background_study
from pmmlfi.importance.contributions.values import Contributions, Folds
from pmmlfi.importance.measurement import Level, Measurement
from pmmlfi.importance.sample import Sample
from pmmlfi.importance.shuffling.intervals import deal_folds, half_widths
from pmmlfi.importance.study import Study

# A wide table gets few folds, since each holds a sum for every column and class.
_FOLDS, _FEW_FOLDS, _WIDE = 256, 20, 2**12
# To widen the intervals of trees: the rows to try, their parts, and those of them that are explained again.
_TRIED_ROWS, _PARTS, _EXPLAINED_AGAIN = 400, 10, 64


class _Sums(NamedTuple):
    """Over rows, each weighted by its share of all. Only what has no axis of outputs is their mean."""

    sizes: Floats  # [columns, folds]
    signed: Floats  # [outputs, columns, folds]
    signs: Floats  # [outputs, columns]
    errors: Floats  # [columns]: the standard errors of sampled contributions
    by_pair: Floats  # [columns, pairs]: the size that each pair of samples alone would give


def mean_contributions(study: Study, settings: ExplainerSettings) -> Measurement:
    """The mean absolute contribution, averaged over the classes where there are several."""
    sample = background = study.unlabelled
    if settings.background is not None:
        background = background_study(study, settings.background, None).unlabelled
    explainer = Explainer(study, background, settings)
    explainer.announce(len(sample))
    layout = explainer.layout
    folds = _dealt(sample, _FEW_FOLDS if explainer.cells > _WIDE else _FOLDS, settings.seed)
    parts = explainer.map(lambda rows, found: _sums(found, folds.of_rows(rows)), sample.rows)
    sums = reduce(lambda total, part: _Sums(*map(np.add, total, part)), parts)
    influences = _all_influences(study, explainer, sums, folds)
    margins = None if influences is None else half_widths(influences).tolist()

    measures, fields_of = [], {}
    for at, (name, members) in enumerate(layout.members.items()):
        value = float(sums.sizes[at].sum())
        measure = Measure(name, value, float(sums.errors[at]) if explainer.samples else None)
        if margins:
            measure = measure._replace(low=max(value - margins[at], 0.0), high=value + margins[at])
        measures.append(measure)
        behind = (layout.fields_of[each] if settings.features else [each] for each in members)
        fields_of[name] = list(dict.fromkeys(chain(*behind)))
    level: Level = "feature" if settings.features else "field"
    details = {**study.details(sample), **_details(explainer)}
    return Measurement(measures, level, fields_of, details, influences)


def _dealt(sample: Sample, most: int, seed: int) -> Folds:
    shares = sample.weights_at(slice(None)) / sample.total_weight
    return Folds(deal_folds(len(sample), most, seed), shares, min(len(sample), most))


def _sizes(found: Contributions, folds: Folds) -> Floats:
    return np.asarray(np.mean([found.sums(np.abs, each, folds) for each in range(len(found.dense))], axis=0))


def _sums(found: Contributions, folds: Folds) -> _Sums:
    outputs = range(len(found.dense))
    errors, by_pair = np.zeros(found.width), np.zeros((found.width, 0))
    if found.errors is not None and found.draws is not None:
        errors = found.errors.mean(axis=0) @ folds.weights
        by_pair = np.einsum("ocr,ocrp->cp", np.sign(found.dense) * folds.weights / len(outputs), found.draws)
    signed = np.array([found.sums(np.asarray, each, folds) for each in outputs])
    signs = np.array([found.sums(np.sign, each, folds).sum(axis=1) for each in outputs])
    return _Sums(_sizes(found, folds), signed, signs, errors, by_pair)


def _all_influences(study: Study, explainer: Explainer, sums: _Sums, folds: Folds) -> Floats | None:
    sample, engine = study.unlabelled, explainer.engine
    is_own_background = explainer.background is sample
    influences = _influences(sums, folds, is_own_background=is_own_background)
    if not (is_own_background and isinstance(engine, Exact) and engine.forests):
        return influences if len(sample) > 1 else None
    counted = sample.among(sample.rows.selected[folds.weights > 0])
    # Members, which can be many, and the check of an old record go without intervals, to save time.
    if study.segment != "/" or study.is_format_1 or len(counted) < 2 * _PARTS:
        return None
    return influences * _widening(explainer, engine, counted, study.pace.threads)[:, None]


def _influences(sums: _Sums, folds: Folds, *, is_own_background: bool) -> Floats:
    """[columns, folds]: how far each fold's rows, and its part of the samples, moved each importance."""
    sizes, values = sums.sizes, sums.sizes.sum(axis=1)
    if is_own_background:  # a row also draws the base towards itself, and so shifts all others' contributions
        sizes = sizes - (sums.signed * sums.signs[..., None]).mean(axis=0)
    influences = sizes - np.outer(sizes.sum(axis=1), folds.totals)
    influences *= np.sqrt(folds.width / max(folds.width - 1, 1))
    pairs = sums.by_pair.shape[1]
    for pair, own in enumerate(sums.by_pair.T):
        influences[:, pair % folds.width] += (own - values) / np.sqrt(pairs * (pairs - 1))
    return np.asarray(influences)


def _widening(explainer: Explainer, engine: Exact, sample: Sample, jobs: int) -> Floats:
    """For each column, how much more a row matters as background than by shifting the base.

    Rows weigh trees' nodes too, and so change how fields share an interaction. Leaving out each part of some
    rows in turn shows by how much.
    """

    def explained(rows: Sample, background: Sample) -> Contributions:
        return Exact(background, engine.sums, explainer.layout, jobs).explain(rows.rows, slice(None), jobs)

    tried = sample.thinned(_TRIED_ROWS)
    again, parts = tried.thinned(_EXPLAINED_AGAIN), _dealt(tried, _PARTS, explainer.settings.seed)
    sums, as_one = _sums(explained(tried, tried), parts), _dealt(again, 1, 0)
    rests = (tried.among(tried.rows.selected[parts.positions != part]) for part in range(_PARTS))
    without = np.hstack([_sizes(explained(again, rest), as_one) for rest in rests])
    as_background = (without.mean(axis=1, keepdims=True) - without) * np.sqrt((_PARTS - 1) / _PARTS)
    found = np.linalg.norm(_influences(sums, parts, is_own_background=False) + as_background, axis=1)
    assumed = np.linalg.norm(_influences(sums, parts, is_own_background=True), axis=1)
    ratios = np.divide(found, assumed, out=np.ones(len(found)), where=assumed > 1e-9 * found)
    return np.asarray(np.maximum(ratios, 1))


def _details(explainer: Explainer) -> dict[str, object]:
    settings = explainer.settings
    rows = "these rows" if settings.background is None else "the background rows"
    return {
        "scale": explainer.quantity.scale,
        "samples": explainer.samples,
        "seed": settings.seed if explainer.samples else None,
        "groups": json.dumps(explainer.groups) if explainer.groups else None,
        "background": None if settings.background is None else explainer.background.data_hash,
        "exact": explainer.samples is None,
        "assumed": f"Contributions are measured from the mean over {rows}.",
    }
