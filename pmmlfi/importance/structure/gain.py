"""Gain: how much each split lowered the training loss, found by replaying rows through the trees.

A file does not say which rows it was trained on, but its leaves do: a leaf's value is a mean or a Newton
step over its rows. Where the replayed rows give every leaf its value, the result is exact.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.errors import DataError, UnsupportedError, listing
from pmmlfi.importance.pace import Pace
from pmmlfi.importance.replay import Chunk, at_leaves, replay
from pmmlfi.importance.sample import Sample
from pmmlfi.importance.structure.boosting import Boosting
from pmmlfi.importance.structure.criteria import CRITERIA, IMPURITIES, GainSettings, split_gains
from pmmlfi.importance.structure.per_tree import PerTree
from pmmlfi.importance.study import Study
from pmmlfi.lineage.roles import predicts_target
from pmmlfi.lineage.scope import Scope
from pmmlfi.scoring.compiler import Fitted
from pmmlfi.scoring.trees.forest import Trees


class _Replayed(NamedTuple):
    totals: dict[Trees, Floats]
    criterion: str
    reg_lambda: float | None
    fits_leaves: bool
    extra_lambdas: Mapping[Trees, Floats] = {}


def gain(study: Study, trees: Sequence[Scope], options: GainSettings) -> PerTree:
    sample, label = study.sample, study.label
    if sample.truth is None:
        name = sample.prediction.target
        raise DataError(
            f"{sample.dataset.table.name}: has no column {name!r}, and gain needs the "
            "target. Name it with --target."
        )
    if options.criterion not in (None, *CRITERIA):
        raise DataError(f"There is no criterion {options.criterion!r}. Choose from {listing(CRITERIA)}.")
    paths = {each.model.path for each in trees}
    if all(map(predicts_target, trees)):
        fitted = [each for each in sample.model.summary.fitted if paths.intersection(each.trees.paths)]
        replayed = _replay_plain(sample, fitted, options, study.pace)
    else:
        replayed = _replay_boosted(sample, Boosting.of(sample, trees[0]), options, study.pace)
    totals, criterion, reg_lambda, fits_leaves, extra_lambdas = replayed

    gains: dict[str, Mapping[str, float]] = {}
    counts: dict[str, Mapping[str, float]] = {}
    for each, amounts in totals.items():
        found = split_gains(amounts, criterion, reg_lambda or 0.0, extra_lambdas.get(each))
        gains |= _per_tree(each, found * each.is_split)
        if options.average:
            counts |= _per_tree(each, each.is_split.astype(float))
    if not paths <= gains.keys():
        raise UnsupportedError(
            f"{label}: it is unclear what the tree at {min(paths - gains.keys())} was fitted to."
        )
    evidence = (
        "These rows give every leaf its value, as the training rows do."
        if fits_leaves
        else "These rows do not give the leaves their values: training used other rows or weights."
    )
    settings = {
        "criterion": criterion,
        "lambda": reg_lambda,
        "average": options.average or None,
        **study.details(sample),
        "exact": fits_leaves,
        "assumed": evidence if criterion == "cover" else f"The trees were grown by {criterion}. {evidence}",
    }
    return PerTree(gains, settings, counts)


def _replay_plain(sample: Sample, fitted: Sequence[Fitted], options: GainSettings, pace: Pace) -> _Replayed:
    classes, truth = sample.result.classes, sample.truth
    assert truth is not None
    criterion = _criterion(sample, options, IMPURITIES if classes else ("squared_error",))
    centre = 0.0 if classes else float(truth.mean())  # squares of large values would lose the digits

    def send(chunk: Chunk) -> None:
        target = sample.one_hot(truth[chunk.rows])
        amounts = target if classes else np.column_stack([np.ones(len(target)), target - centre])
        chunk.send_all(amounts.T * chunk.weights)

    totals = replay(sample, [each.trees for each in fitted], len(classes) or 2, send, pace)

    def fits(each: Fitted) -> bool:
        sums, is_end = at_leaves(each.trees, totals[each.trees])
        sums, values = sums[is_end], each.values[is_end]
        with np.errstate(all="ignore"):
            if not classes:
                return np.allclose(
                    sums[:, 1] / sums[:, 0] + centre, values[:, 0], rtol=1e-5, atol=1e-6 * truth.std()
                )
            return np.allclose(
                sums / sums.sum(axis=1, keepdims=True) @ np.equal.outer(classes, each.classes),
                values,
                atol=1e-5,
            )

    return _Replayed(totals, criterion, None, all(map(fits, fitted)))


def _replay_boosted(sample: Sample, boosting: Boosting, options: GainSettings, pace: Pace) -> _Replayed:
    default = "newton" if boosting.grows_by_newton or options.reg_lambda is not None else "squared_error"
    criterion = _criterion(
        sample, options, list(dict.fromkeys([default, "newton", "squared_error", "cover"]))
    )
    totals = replay(sample, boosting.forests, 3, boosting.send, pace)
    found_lambda = boosting.lambda_from_leaves(totals)
    reg_lambda = next(
        each for each in (options.reg_lambda, found_lambda, boosting.default_lambda) if each is not None
    )
    fits_leaves = found_lambda is not None and bool(
        np.isclose(found_lambda, reg_lambda, rtol=1e-3, atol=1e-6)
    )
    extra_lambdas = {trees: boosting.extra_lambdas(trees) for trees in totals}
    return _Replayed(
        totals, criterion, reg_lambda if criterion == "newton" else None, fits_leaves, extra_lambdas
    )


def _criterion(sample: Sample, options: GainSettings, fitting: Sequence[str]) -> str:
    if options.criterion not in (None, *fitting):
        raise DataError(
            f"{sample.model.label}: these trees take the criterion "
            f"{' or '.join(fitting)}, not {options.criterion}."
        )
    return options.criterion or fitting[0]


def _per_tree(trees: Trees, values: Floats) -> dict[str, Mapping[str, float]]:
    found: dict[str, Mapping[str, float]] = {}
    for path, start, stop in zip(trees.paths, trees.first_test, trees.first_test[1:], strict=False):
        columns, position = np.unique(trees.tests["column"][start:stop], return_inverse=True)
        by_feature: dict[str, float] = {}
        for column, total in zip(
            columns.tolist(), np.bincount(position, values[start:stop]).tolist(), strict=True
        ):
            by_feature[trees.features[column]] = by_feature.get(trees.features[column], 0.0) + total
        found[path] = by_feature
    return found
