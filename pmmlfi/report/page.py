"""The public functions that give a page."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import wraps
from typing import Any, ParamSpec

from pmmlfi.api import read
from pmmlfi.auditing.comparison import ModelDiff, compare_models
from pmmlfi.auditing.evidence import Evidence
from pmmlfi.errors import DataError, check_whole, recorded_notes
from pmmlfi.files import FilePath
from pmmlfi.importance.contributions.explainer import ExplainerSettings
from pmmlfi.importance.groups import GroupChoice
from pmmlfi.importance.losses.names import MetricChoice
from pmmlfi.importance.quantity import Label, Scale
from pmmlfi.importance.study import TargetChoice, named_rows
from pmmlfi.methods.base import Method
from pmmlfi.methods.permutation import Permutation
from pmmlfi.methods.registry import choose_method, is_given
from pmmlfi.report.diff_page import page_of_diff
from pmmlfi.report.identity import Identity
from pmmlfi.report.model_page import page_of_model
from pmmlfi.studies import ModelLike, study_of
from pmmlfi.tables.source import Data

P = ParamSpec("P")


def report_page(
    model: ModelLike,
    data: Data | None = None,
    method: str | Method | None = None,
    *,
    target: TargetChoice = None,
    weights: str | None = None,
    output: str | None = None,
    class_: Label | None = None,
    scale: Scale | None = None,
    metric: MetricChoice | None = None,
    repeats: int | None = None,
    groups: GroupChoice = None,
    criterion: str | None = None,
    reg_lambda: float | None = None,
    average: bool = False,
    background: Data | None = None,
    samples: int | None = None,
    names: FilePath | Sequence[str] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> str:
    """A report on a model, as the HTML of one self-contained page. Save it as UTF-8.

    Args:
        model: A path, a Document or a Scorer.
        data: The rows: a path, a pandas, Polars or Arrow table, or a DataSource. Without them, the page has
            what the file alone tells.
        method: How importances are measured. It and the arguments not listed are those of `pmmlfi.measure`.
        class_: The class that effects, interactions and contributions are shown for.
        scale: Theirs: `"margin"` or `"probability"`.
        background: The rows that contributions are measured from. By default, the data.
        samples: The samples for each row, where contributions are not exact.
    """
    model = _opened(model)
    study = study_of(model, data, "/", target, weights, output, names, jobs, progress)
    study = replace(study, source=study.scope)  # a Scorer is compiled again, for the notes that this gives
    background = named_rows(background, names)
    check_whole("`seed=`", seed, least=0)
    if samples is not None:
        check_whole("`samples=`", samples, least=4)
    # The beeswarm has a use for these, whether the method has or not.
    shared: dict[str, Any] = {"background": background, "samples": samples, "seed": seed}
    explaining = ExplainerSettings(class_=class_, scale=scale, **shared)
    settings = {
        "metric": metric,
        "repeats": repeats,
        "groups": groups,
        "criterion": criterion,
        "reg_lambda": reg_lambda,
        "average": average,
    }
    on_rows = {"target": target, "weights": weights, "output": output, "class_": class_, "scale": scale}
    for name, value in {**on_rows, "background": background, "samples": samples}.items():
        if data is None and value is not None:
            raise DataError(f"`{name}=` applies only to rows. Give them with `data=`.")
    is_chosen = any(map(is_given, [method, weights, *settings.values()]))
    notes: list[str] = []
    with recorded_notes(notes):
        chosen = choose_method(method, study, **settings) if is_chosen else Permutation()
    chosen = choose_method(chosen, study, **{each.name: shared.get(each.name) for each in fields(chosen)})
    evidence = Evidence(study, chosen)
    return page_of_model(Identity.of(model), evidence, explaining, notes, is_method_chosen=is_chosen)


def _as_page(compare: Callable[P, ModelDiff]) -> Callable[P, str]:
    @wraps(compare, assigned=())
    def diff_page(*args: P.args, **kwargs: P.kwargs) -> str:
        """What `compare_models` finds, as the HTML of one self-contained page. Save it as UTF-8."""
        call = inspect.signature(compare).bind(*args, **kwargs)
        old, new = (_opened(call.arguments[version]) for version in ("old", "new"))
        call.arguments.update(old=old, new=new)
        return page_of_diff(compare(*call.args, **call.kwargs), old, new, call.arguments.get("data"))

    diff_page.__qualname__ = diff_page.__name__
    return diff_page


diff_page = _as_page(compare_models)


def _opened(model: ModelLike) -> ModelLike:
    """A path as its Document, so that the file is read once."""
    return read(model) if isinstance(model, str | bytes | os.PathLike) else model
