"""Importance as the mean size of a field's contributions, with how far that could be from all rows' mean."""

import json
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
    parts = explainer.map(lambda rows, found: _sums(found, weights[:, rows].tocsr()), sample.rows)
    sums = next(parts)
    for part in parts:
        sums = _Sums(*map(np.add, sums, part))

    values = sums.sizes.sum(axis=0)
    influences = _influences(sums, weights.sum(axis=1), is_own_background=background is sample)
    margins = half_widths(influences) if len(sample) > 1 else np.full(len(values), np.nan)
    measures = [
        Measure(
            name,
            value,
            error if explainer.samples else None,
            *((max(value - margin, 0.0), value + margin) if np.isfinite(margin) else ()),
        )
        for name, value, error, margin in zip(
            layout.members, values.tolist(), sums.errors.tolist(), margins.tolist(), strict=True
        )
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
        influences if len(sample) > 1 else None,
    )


def _by_fold(sample: Sample, most: int, seed: int) -> sparse.csc_array:
    """[folds, rows]: each row's share of the weight, in its fold."""
    shares = sample.weights_at(slice(None)) / sample.total_weight
    return sparse.csc_array((shares, (deal_folds(len(sample), most, seed), np.arange(len(sample)))))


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


def _influences(sums: _Sums, fold_weights: Floats, *, is_own_background: bool) -> Floats:
    """[columns, folds]: how far each fold's rows, and its part of the samples, moved each importance."""
    values, folds = sums.sizes.sum(axis=0), len(fold_weights)
    sizes = sums.sizes
    if is_own_background:  # a row also draws the base towards itself, and so shifts all others' contributions
        sizes = sizes - (sums.signed * sums.signs[:, None]).mean(axis=0)
    influences = (sizes - np.outer(fold_weights, sizes.sum(axis=0))).T * np.sqrt(folds / max(folds - 1, 1))
    pairs = sums.by_pair.shape[1]
    for pair, own in enumerate(sums.by_pair.T):
        influences[:, pair % folds] += (own - values) / np.sqrt(pairs * (pairs - 1))
    return np.asarray(influences)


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
