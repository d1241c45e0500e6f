"""Importance as the mean size of a field's contributions, with how far that could be from all rows' mean."""

import json
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pmmlfi.arrays import Floats
from pmmlfi.document.provenance import Measure
from pmmlfi.importance.contributions.explainer import Explainer, ExplainerSettings, background_study
from pmmlfi.importance.contributions.values import Contributions
from pmmlfi.importance.measurement import Measurement
from pmmlfi.importance.sample import Sample
from pmmlfi.importance.shuffling.intervals import deal_folds, half_widths
from pmmlfi.importance.study import Study

# A wide table gets few folds, since each holds a sum for every column and class.
_FOLDS, _FEW_FOLDS, _WIDE = 256, 20, 2**12
# To widen the intervals of trees: the rows to try, their parts, and those of them that are explained again.
_TRIED_ROWS, _PARTS, _EXPLAINED_AGAIN = 400, 10, 64


class _Sums(NamedTuple):
    """Over rows, each weighted by its share of all. Only what has no axis of outputs is their mean."""

    sizes: Floats  # [folds, columns]
    signed: Floats  # [outputs, folds, columns]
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
    is_wide = len(layout.members) * len(explainer.quantity.outputs.parts) > _WIDE
    weights = _by_fold(sample, _FEW_FOLDS if is_wide else _FOLDS, settings.seed)
    sums = _sums_over(explainer, sample, weights)
    values = sums.sizes.sum(axis=0)
    influences = _all_influences(study, explainer, sample, sums, weights)

    measures = [
        Measure(name, value, error if explainer.samples else None)
        for name, value, error in zip(layout.members, values.tolist(), sums.errors.tolist(), strict=True)
    ]
    if influences is not None:
        measures = [
            each._replace(low=max(each.value - margin, 0.0), high=each.value + margin)
            for each, margin in zip(measures, half_widths(influences).tolist(), strict=True)
        ]
    fields_of = {
        name: list(dict.fromkeys(field for each in members for field in layout.fields_of[each]))
        if settings.features
        else members
        for name, members in layout.members.items()
    }
    return Measurement(
        measures,
        "feature" if settings.features else "field",
        fields_of,
        {**study.details(sample), **_details(explainer)},
        influences,
    )


def _by_fold(sample: Sample, most: int, seed: int) -> sparse.csc_array:
    """[folds, rows]: each row's share of the weight, in its fold."""
    shares = sample.weights_at(slice(None)) / sample.total_weight
    return sparse.csc_array((shares, (deal_folds(len(sample), most, seed), np.arange(len(sample)))))


def _sums_over(explainer: Explainer, sample: Sample, by_fold: sparse.csc_array) -> _Sums:
    parts = explainer.map(lambda rows, found: _sums(found, by_fold[:, rows].tocsr()), sample.rows)
    return reduce(lambda total, part: _Sums(*map(np.add, total, part)), parts)


def _sums(found: Contributions, by_fold: sparse.csr_array) -> _Sums:
    outputs, weights = range(len(found.dense)), by_fold.sum(axis=0)
    errors, by_pair = np.zeros(found.width), np.zeros((found.width, 0))
    if found.errors is not None and found.draws is not None:
        errors = found.errors.mean(axis=0) @ weights
        by_pair = np.einsum("ocr,ocrp->cp", np.sign(found.dense) * weights / len(outputs), found.draws)
    return _Sums(
        np.mean([found.sums(np.abs, each, by_fold) for each in outputs], axis=0),
        np.array([found.sums(np.asarray, each, by_fold) for each in outputs]),
        np.array([found.sums(np.sign, each, sparse.csr_array(weights[None]))[0] for each in outputs]),
        errors,
        by_pair,
    )


def _all_influences(
    study: Study, explainer: Explainer, sample: Sample, sums: _Sums, by_fold: sparse.csc_array
) -> Floats | None:
    is_own_background = explainer.background is sample
    influences = _influences(sums, by_fold, is_own_background=is_own_background)
    if not (is_own_background and explainer.weighs_trees):
        return influences if len(sample) > 1 else None
    counted = sample.among(sample.rows.selected[sample.weights_at(slice(None)) > 0])
    # Members, which can be many, and the check of an old record go without intervals, to save time.
    if study.segment != "/" or study.is_format_1 or len(counted) < 2 * _PARTS:
        return None
    return influences * _widening(study, explainer, counted)[:, None]


def _influences(sums: _Sums, by_fold: sparse.csc_array, *, is_own_background: bool) -> Floats:
    """[columns, folds]: how far each fold's rows, and its part of the samples, moved each importance."""
    fold_weights = by_fold.sum(axis=1)
    values, folds = sums.sizes.sum(axis=0), len(fold_weights)
    sizes = sums.sizes
    if is_own_background:  # a row also draws the base towards itself, and so shifts all others' contributions
        sizes = sizes - (sums.signed * sums.signs[:, None]).mean(axis=0)
    influences = (sizes - np.outer(fold_weights, sizes.sum(axis=0))).T * np.sqrt(folds / max(folds - 1, 1))
    pairs = sums.by_pair.shape[1]
    for pair, own in enumerate(sums.by_pair.T):
        influences[:, pair % folds] += (own - values) / np.sqrt(pairs * (pairs - 1))
    return np.asarray(influences)


def _widening(study: Study, explainer: Explainer, sample: Sample) -> Floats:
    """For each column, how much more a row matters as background than by shifting the base.

    Rows weigh trees' nodes too, and so change how fields share an interaction. Leaving out each part of some
    rows in turn shows by how much.
    """
    quiet, settings = (
        study.but(pace=study.pace.silent()),
        explainer.settings._replace(groups=explainer.groups),
    )
    tried = sample.thinned(_TRIED_ROWS)
    again, by_part = tried.thinned(_EXPLAINED_AGAIN), _by_fold(tried, _PARTS, settings.seed)
    whole = Explainer(quiet, tried, settings)
    sums = _sums_over(whole, tried, by_part)

    def sizes(against: Explainer) -> Floats:
        return np.asarray(_sums_over(against, again, _by_fold(again, 1, 0)).sizes[0])

    rests = (tried.among(tried.rows.selected[by_part.indices != part]) for part in range(_PARTS))
    moves = (sizes(whole) - np.array([sizes(Explainer(quiet, rest, settings)) for rest in rests])).T
    as_background = (moves - moves.mean(axis=1, keepdims=True)) * np.sqrt((_PARTS - 1) / _PARTS)
    found = np.linalg.norm(_influences(sums, by_part, is_own_background=False) + as_background, axis=1)
    assumed = np.linalg.norm(_influences(sums, by_part, is_own_background=True), axis=1)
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
