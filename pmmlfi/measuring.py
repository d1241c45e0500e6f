"""The functions that compute importances and contributions."""

from __future__ import annotations

from dataclasses import fields
from typing import TYPE_CHECKING, Any

from pmmlfi.errors import DataError, suggest
from pmmlfi.importance.ranking import Options, Ranking
from pmmlfi.methods import Study, choose_method

if TYPE_CHECKING:
    import pandas as pd

    from pmmlfi.api import Document
    from pmmlfi.importance.explanation import Explanation
    from pmmlfi.scoring.compiled import CompiledModel
    from pmmlfi.scoring.dataset import Data
    from pmmlfi.scoring.scorer import Scorer


def permutation_importance(model: Scorer | Document, data: Data, **options: Any) -> pd.DataFrame:
    """The mean increase in loss when each field is shuffled, its share, and its spread over the repeats.

    Options: `repeats`, `seed`, `metric`, `target`, `weights`, `groups`, `features`, `jobs`, `progress`.
    """
    from pmmlfi.importance.permutation import permutation
    from pmmlfi.importance.sample import read_sample

    chosen = as_options(options)
    choose_method("permutation", chosen, has_data=True)
    return permutation(read_sample(_scorer(model), data, chosen), chosen).frame(features=chosen.features)


def rank(
    document: Document | None,
    data: Data | None = None,
    method: str | None = None,
    segment: str = "/",
    **options: Any,
) -> pd.DataFrame:
    """Importances by any method, as the `rank` command gives them. `attrs` says how they were measured."""
    chosen = as_options(options)
    return ranking(document, data, method, segment, chosen).frame(features=chosen.features)


def ranking(
    document: Document | None, data: Data | None, method: str | None, segment: str, options: Options
) -> Ranking:
    name = choose_method(method, options, has_data=data is not None)
    if document is not None:
        return Study(document.scope, data).ranking(name, options, segment)
    from pmmlfi.rankers.on_tables import rank_network

    return rank_network(name, options, data)


def explain(model: Scorer | Document, data: Data, **options: Any) -> Explanation:
    """Each field's contribution to each row's prediction, with all that is needed to show it.

    Options: `background`, `features`, `samples`, `seed`, `weights`, `target`, `jobs`, `progress`.
    """
    from pmmlfi.importance.explanation import Explanation
    from pmmlfi.importance.sample import read_sample

    chosen = as_options(options)
    choose_method("shap", chosen, has_data=True)
    return Explanation.of(
        read_sample(_scorer(model), data, chosen, with_target=False, with_blank_rows=True), chosen
    )


def contributions(model: Scorer | Document, data: Data, **options: Any) -> pd.DataFrame:
    """`explain` as a table: a column per field, then `base`. `attrs` names the scale."""
    return explain(model, data, **options).frame()


def as_options(given: dict[str, Any]) -> Options:
    known = [each.name for each in fields(Options)]
    for name in given.keys() - set(known):
        raise TypeError(f"There is no option {name!r}.{suggest(name, known)}")
    for name in ("target", "weights"):
        if not isinstance(given.get(name), str | None):
            raise DataError(f"{name} must be the name of a column of the data.")
    return Options(**{name: value for name, value in given.items() if value is not None})


def _scorer(model: Scorer | Document) -> CompiledModel:
    from pmmlfi.scoring.scorer import Scorer

    return (model if isinstance(model, Scorer) else Scorer(model, outputs=False)).compiled
