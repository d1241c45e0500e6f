"""Every method of measuring importance, behind one door."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from pmmlfi.errors import DataError, UnsupportedError, listing, note, suggest
from pmmlfi.importance.ranking import Options, Ranking
from pmmlfi.lineage.roles import predicts_target
from pmmlfi.lineage.scope import Scope

if TYPE_CHECKING:
    from pmmlfi.arrays import Ints
    from pmmlfi.importance.per_tree import PerTree
    from pmmlfi.importance.sample import Sample
    from pmmlfi.scoring.compiled import CompiledModel
    from pmmlfi.scoring.dataset import Data, Dataset


class Method(NamedTuple):
    options: tuple[str, ...]  # that it reads, beyond those that all accept
    # Whether a field that the model cannot depend on is sure to get no importance.
    ignores_unused: bool


METHODS = {
    "permutation": Method(("weights", "metric", "repeats", "groups", "network", "names"), True),
    "correlation": Method(("network", "names"), False),
    "weight": Method(("network", "names"), False),
    "perturbation": Method(("repeats", "network", "names"), False),
    "hybrid": Method(("repeats", "network", "names"), False),
    "splits": Method((), True),
    "gain": Method(("weights", "criterion", "reg_lambda", "average"), True),
    "coefficients": Method(("weights",), True),
    "shap": Method(("weights", "background", "samples"), True),
}
_ALWAYS_ACCEPTED = ("features", "target", "seed", "jobs", "progress")
# A script may give these to every method that it loops over.
_HARMLESS = ("metric", "repeats")
_TREE_METHODS = ("splits", "gain")


def choose_method(method: str | None, options: Options, *, has_data: bool) -> str:
    if method is None and not has_data:
        raise DataError("Give rows with --data, or choose a method that needs none, such as --method splits.")
    name = (method or ("perturbation" if options.network else "permutation")).lower()
    if name not in METHODS:
        hint = suggest(name, METHODS) or f" Choose from {listing(METHODS, len(METHODS))}."
        raise DataError(f"There is no method {method!r}.{hint}")
    for option in options.given():
        if option not in (*_ALWAYS_ACCEPTED, *METHODS[name].options):
            message = f"The option {option.removeprefix('reg_')!r} does not apply to the method {name}."
            if option not in _HARMLESS:
                raise DataError(message)
            note(f"{message} It is ignored.")
    return name


class Study:
    """A model and its data, read once for any number of methods and members."""

    def __init__(self, scope: Scope, data: Data | None = None) -> None:
        self.scope = scope
        self.data = data
        self._rows: Ints | None = None
        self._dataset: Dataset | None = None

    @cached_property
    def model(self) -> CompiledModel:
        from pmmlfi.scoring.compiled import CompiledModel

        return CompiledModel.of(self.scope, ())

    def with_rows(self, rows: Ints | None) -> Study:
        """The same study on only some rows of its table, or with no data."""
        narrowed = copy(self)
        narrowed._rows, narrowed.data = rows, None if rows is None else self.data
        return narrowed

    def dataset(self, options: Options, method: str = "this method") -> Dataset:
        if self.data is None:
            raise DataError(f"{self.scope.model.label}: {method} needs rows. Give them with --data.")
        if self._dataset is None:
            from pmmlfi.scoring.dataset import read_dataset

            self._dataset = read_dataset(
                self.model, self.data, [each for each in (options.target, options.weights) if each]
            )
        return self._dataset

    def sample(
        self, options: Options, model: CompiledModel | None = None, *, with_target: bool = True
    ) -> Sample:
        from pmmlfi.importance.sample import read_sample

        sample = read_sample(model or self.model, self.dataset(options), options, with_target=with_target)
        return sample if self._rows is None else sample.among(self._rows)

    def ranking(self, method: str, options: Options, segment: str = "/") -> Ranking:
        return next(self.rankings(method, options, [self.scope.model.segment(segment).path]))[1]

    def rankings(self, method: str, options: Options, paths: Sequence[str]) -> Iterator[tuple[str, Ranking]]:
        """The first path must be measurable. The others, its members, are skipped if they are not."""
        scopes = [self.scope.at(self.scope.model.segment(path)) for path in paths]
        if method in _TREE_METHODS:
            per_tree = self._per_tree(method, scopes[0], options)
            with_trees = (
                each for each in scopes if any(inner.model.path in per_tree.totals for inner in each.walk())
            )
            yield from ((each.model.path, per_tree.ranking(each)) for each in with_trees)
            return
        from pmmlfi.threads import part_of

        skipped = []
        for at, scope in enumerate(scopes):
            try:
                own = replace(options, progress=part_of(options.progress, at, len(scopes)))
                if at and not predicts_target(scope):  # the metric was chosen for the target
                    own = replace(own, metric=None)
                if scope.model.inputs or not at:
                    yield scope.model.path, self._measure(method, scope, own)
            except UnsupportedError:
                if not at:
                    raise
                skipped.append(scope.model.path)
        if skipped:
            note(f"{self.scope.model.label}: {method} cannot measure the members {listing(skipped)}.")

    def _per_tree(self, method: str, scope: Scope, options: Options) -> PerTree:
        from pmmlfi.importance import per_tree, recorded_gain, splits

        trees = per_tree.trees_under(scope, method)
        if method == "splits":
            is_compiled = "model" in vars(self)
            return splits.count_splits(
                trees, self.model.shapes(trees) if is_compiled else splits.shapes_of(trees)
            )
        if self.data is None:
            return recorded_gain.recorded_gain(trees, options)
        from pmmlfi.importance.gain import gain

        return gain(self.sample(options), trees, options)

    def _measure(self, method: str, scope: Scope, options: Options) -> Ranking:
        if options.network is not None:
            from pmmlfi.rankers.on_tables import rank_network

            return rank_network(method, options, self.data, scope, lambda: self.model.member(scope))
        model = self.model.member(scope)
        if self.data is not None or method not in ("coefficients", "weight"):
            self.dataset(options, method)
        read: Callable[..., Sample] = partial(self.sample, options, model)
        if method == "permutation":
            from pmmlfi.importance.permutation import permutation

            return permutation(read(), options)
        if method == "shap":
            from pmmlfi.importance.contributions import mean_contributions

            return mean_contributions(read(with_target=False), options)
        if method == "coefficients":
            from pmmlfi.importance.coefficients import coefficients

            return coefficients(model, None if self.data is None else read(with_target=False), options)
        from pmmlfi.rankers.on_pmml import rank_model

        return rank_model(
            method, model, None if self.data is None else read(with_target=method != "weight"), options
        )
