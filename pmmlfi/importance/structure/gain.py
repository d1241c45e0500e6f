"""Gain: how much each split lowered the training loss, found by replaying rows through the trees.

A file does not say which rows it was trained on, but its leaves do: a leaf's value is a mean or a Newton
step over its rows. The result is exact where the replayed rows give every leaf its value, and the criterion
is known.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from pmmlfi.document.producer import HISTOGRAM_BOOSTING, SPARK, UNKNOWN_LEARNER
from pmmlfi.errors import DataError, UnsupportedError
from pmmlfi.importance.sample import Sample
from pmmlfi.importance.structure.boosted_gain import BoostedReplay
from pmmlfi.importance.structure.boosting import Boosting, boosters_in
from pmmlfi.importance.structure.criteria import GainSettings
from pmmlfi.importance.structure.direct_gain import DirectReplay, are_of_the_target
from pmmlfi.importance.structure.grown import Grown
from pmmlfi.importance.structure.per_tree import (
    PerTree,
    by_feature,
    is_fitted_to_target,
    learners_of,
    reads_only_outputs,
    trees_under,
)
from pmmlfi.importance.structure.training import replay_as_trained
from pmmlfi.importance.study import Study
from pmmlfi.lineage.scope import Scope
from pmmlfi.scoring.context import Fitted
from pmmlfi.scoring.trees.forest import Forest, Trees

Replay: TypeAlias = BoostedReplay | DirectReplay

_FITS = "These rows give every leaf its value, as the training rows do."
_DOES_NOT_FIT = (
    "These rows do not give the leaves their values: the trees were grown on samples of them, or with other "
    "rows, weights or settings."
)
_BINARY = ("the rest", "its classes")  # of a member that sets some classes against the rest
# A replay serves every criterion, and an audit tries them all.
_REPLAYS: WeakKeyDictionary[Sample, dict[tuple[str, bool], list[Replay]]] = WeakKeyDictionary()


def gain(study: Study, settings: GainSettings) -> PerTree:
    replays = _replays(study)
    grown = [each.grown(settings, study.label) for each in replays]
    if len({each.criterion for each in grown}) > 1:  # only gains by one criterion can be added
        alike = settings._replace(criterion=grown[0].criterion)
        grown = [each.grown(alike, study.label) for each in replays]
    totals: dict[str, Mapping[str, float]] = {}
    counts: dict[str, Mapping[str, float]] = {}
    for trees, gains in (pair for each in grown for pair in each.gains.items()):
        totals |= _per_tree(trees, gains * trees.is_split)
        if settings.average:
            counts |= _per_tree(trees, trees.is_split)
    return PerTree(totals, _details(study.top, grown, settings), counts)


def criterion_choices(study: Study) -> Sequence[str]:
    """The criteria that these trees can be measured by, the usual one first."""
    return _replays(study)[0].criteria


def _replays(study: Study) -> list[Replay]:
    trees, top = trees_under(study.scope, "gain"), study.top  # a boosted tree fits what the others left over
    sample = top.sample
    if sample.truth is None:
        raise DataError(
            f"{sample.dataset.table.name}: has no column {sample.prediction.target!r}, and gain needs the "
            "target. Name it with `target=`."
        )
    known, key = _REPLAYS.setdefault(sample, {}), (study.segment, study.is_format_1)
    if key not in known:
        known[key] = _replayed(top, _for_the_target(sample, trees))
    return known[key]


def _for_the_target(sample: Sample, trees: Sequence[Scope]) -> Sequence[Scope]:
    """Of a model with several targets, the trees that predict the chosen one."""
    program = sample.model.program
    if len(sample.model.results) == 1:
        return trees
    functions = (program.steps[slot].function for slot in program.plan([sample.result.value.slot]))
    paths = {path for each in functions if isinstance(each, Forest) for path in each.trees.paths}
    return [tree for tree in trees if tree.model.path in paths] or trees


def _replayed(study: Study, trees: Sequence[Scope]) -> list[Replay]:
    learners, infers = learners_of(trees), not study.is_format_1
    replays: list[Replay] = []
    if all(map(is_fitted_to_target, trees)):
        for group in _forests(study.sample, learners):
            learner = next(learners[path] for path in group[0].trees.paths if path in learners)
            replays.append(DirectReplay.of(study.sample, group, learner, study.pace, infers=infers))
    else:
        for boosting in boosters_in(study.sample, learners):
            if infers:
                replays.append(replay_as_trained(_with_rounds(boosting, trees), study.pace))
            else:
                replays.append(BoostedReplay.of(_as_in_format_1(boosting), study.pace))
    replayed = {path for each in replays for forest in each.totals for path in forest.paths}
    for tree in trees:
        # CatBoost ends in a tree that turns its score into a class.
        if tree.model.path not in replayed and not (replays and reads_only_outputs(tree)):
            raise UnsupportedError(
                f"{study.label}: it is unclear what the tree at {tree.model.path} was fitted to, so its gain "
                "cannot be retraced. Try permutation, splits, or one member with `segment=`."
            )
    return replays


def _forests(sample: Sample, paths: Collection[str]) -> list[list[Fitted]]:
    """Those that predict the target, together; and each that sets some classes against the rest."""
    fitted = [each for each in sample.model.summary.fitted if any(path in paths for path in each.trees.paths)]
    own = [each for each in fitted if are_of_the_target(sample, each)]
    others = [each for each in fitted if len(each.classes) == 2 and not are_of_the_target(sample, each)]
    groups = [own, *([each] for each in others if sample.result.classes)]
    return [group for group in groups if group]


def _with_rounds(boosting: Boosting, trees: Sequence[Scope]) -> Boosting:
    """LightGBM's random forest averages trees that were all fitted to the first residuals."""
    parent = trees[0].parent
    is_averaged = (
        parent and parent.model.element.find("Segmentation[@multipleModelMethod='average']") is not None
    )
    return boosting.as_one_round() if is_averaged else boosting


def _as_in_format_1(boosting: Boosting) -> Boosting:
    """It knew nothing of Spark's gradients, of the roots of histogram boosting, or of clipped steps."""
    learner = boosting.learner
    if learner in (SPARK, HISTOGRAM_BOOSTING):
        learner = replace(UNKNOWN_LEARNER, grows_by_newton=learner.grows_by_newton)
    return replace(boosting, learner=learner, objective=replace(boosting.objective, largest_step=np.inf))


def _details(study: Study, grown: Sequence[Grown], settings: GainSettings) -> dict[str, object]:
    first, fits_leaves = grown[0], all(each.fits_leaves for each in grown)
    doubt = next(filter(None, (each.doubt for each in grown)), "")
    weights = None
    if first.class_weights is not None:
        names = study.prediction.class_names
        names = names if len(names) == len(first.class_weights) else _BINARY
        weights = ", ".join(map("{}={:.4g}".format, names, first.class_weights))
    sentences = [
        first.fitted_to and f"The trees are taken as fitted to {first.fitted_to}.",
        weights and f"The trees show the class weights {weights}.",
        f"{_FITS} {doubt}".strip() if fits_leaves else _DOES_NOT_FIT,
    ]
    return {
        "criterion": first.criterion,
        "lambda": settings.reg_lambda if len({each.reg_lambda for each in grown}) > 1 else first.reg_lambda,
        "average": settings.average or None,
        "classWeights": weights,
        **study.details(study.sample),
        "fitsLeaves": fits_leaves,
        "exact": fits_leaves and not doubt,
        "assumed": " ".join(filter(None, sentences)),
    }


def _per_tree(trees: Trees, values: np.ndarray) -> dict[str, Mapping[str, float]]:
    spans = map(slice, trees.first_test, trees.first_test[1:])
    columns = trees.tests["column"]
    return {
        path: by_feature(trees.features, columns[span], values[span])
        for path, span in zip(trees.paths, spans, strict=True)
    }
