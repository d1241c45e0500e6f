"""The public functions that compare two versions of a model."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

from pmmlfi.auditing.shares import ShareChange, measured_changes, stated_changes
from pmmlfi.errors import DataError, note, recorded_notes
from pmmlfi.files import FilePath
from pmmlfi.frames import giving_a_frame
from pmmlfi.importance.groups import GroupChoice
from pmmlfi.importance.losses.names import MetricChoice
from pmmlfi.importance.ranking import Ranking
from pmmlfi.importance.study import Study, TargetChoice, named_rows
from pmmlfi.methods.base import Method
from pmmlfi.methods.registry import choose_method, is_given
from pmmlfi.studies import ModelLike, study_of
from pmmlfi.tables.source import Data

if TYPE_CHECKING:
    import pandas as pd

    from pmmlfi.auditing.behaviour import Behaviour


@dataclass(frozen=True, repr=False)
class ModelDiff:
    """What changed between two versions of a model, as `pmmlfi.compare_models` gives it.

    Attributes:
        changes: Each field's share in both versions, the largest change first.
        old: The old version's ranking. None where stated shares were compared.
        new: The new version's ranking.
        behaviour: How the predictions, the decisions, the fit and the effects changed. None without data.
        notes: What a reader should know, such as which rows were left out.
    """

    changes: Sequence[ShareChange]
    old: Ranking | None = None
    new: Ranking | None = None
    behaviour: Behaviour | None = None
    notes: Sequence[str] = ()

    def frame(self) -> pd.DataFrame:
        """`field`, `old`, `new`, `change` and `verdict`. `attrs["behaviour"]` has the other figures."""
        import pandas as pd

        frame = pd.DataFrame(list(self.changes), columns=list(ShareChange._fields))
        if self.behaviour:
            frame.attrs["behaviour"] = self.behaviour.as_dict()
        return frame

    def lines(self) -> list[str]:
        """How the shares were measured, and the behaviour, in words."""
        method = [self.new.provenance.describe()] if self.new else []
        return method + (self.behaviour.lines() if self.behaviour else [])

    def as_dict(self) -> dict[str, Any]:
        """Every figure, ready for JSON."""
        return {
            "method": self.new and self.new.method,
            "changes": [each._asdict() for each in self.changes],
            "behaviour": self.behaviour and self.behaviour.as_dict(),
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        table = self.frame().to_string(index=False, max_rows=30, float_format="{:.4g}".format)
        return "\n".join([*self.lines(), table, *self.notes])


def compare_models(
    old: ModelLike,
    new: ModelLike,
    data: Data | None = None,
    method: str | Method | None = None,
    *,
    cutoff: float | None = None,
    target: TargetChoice = None,
    weights: str | None = None,
    output: str | None = None,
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
) -> ModelDiff:
    """Compare two versions of a model: their stated shares, or with `data` what they do on the same rows.

    Args:
        old: A path, a Document or a Scorer.
        new: The same, for the new version.
        data: The rows: a path, a pandas, Polars or Arrow table, or a DataSource.
        method: How both are measured. It and the arguments not listed here are those of `pmmlfi.measure`.
        cutoff: The probability or number from which a row counts as positive, to count the flipped decisions.
    """
    if cutoff is not None and (data is None or not isinstance(cutoff, Real) or not math.isfinite(cutoff)):
        raise DataError("`cutoff=` must be a number, and needs rows. Give them with `data=`.")
    data = named_rows(data, names)  # both share one reading
    before, after = (
        study_of(each, data, "/", target, weights, output, None, jobs, progress) for each in (old, new)
    )
    settings = {
        "metric": metric,
        "repeats": repeats,
        "groups": groups,
        "criterion": criterion,
        "reg_lambda": reg_lambda,
        "average": average,
        "background": named_rows(background, names),
        "samples": samples,
    }
    is_measured = data is not None or method is not None
    for name, value in {**settings, "target": target, "weights": weights, "output": output}.items():
        if is_given(value) and not is_measured:
            raise DataError(f"`{name}=` applies only where the two are measured. Give rows, with `data=`.")
    notes: list[str] = []
    with recorded_notes(notes):
        if is_measured:
            found = _measured(before, after, choose_method(method, before, seed=seed, **settings), cutoff)
        else:
            found = ModelDiff(stated_changes(before.scope.model, after.scope.model))
    return replace(found, notes=list(dict.fromkeys([*before.all_notes, *after.all_notes, *notes])))


diff = giving_a_frame(compare_models, "diff", "the table that the `diff` command prints.")


def _measured(old: Study, new: Study, method: Method, cutoff: float | None) -> ModelDiff:
    if old.data is None:
        before, after = method.rank(old), method.rank(new)
        return ModelDiff(measured_changes(before, after), before, after)
    from pmmlfi.auditing.behaviour import behaviour_of, shared_rows

    # The same rows draw the same shuffles.
    rows = shared_rows(old, new)
    before = method.rank(old.among(rows).but(pace=old.pace.part(0, 4)))
    after = method.rank(new.among(rows).but(pace=new.pace.part(1, 4)))
    _check_measured_alike(before, after)
    old, new = old.but(pace=old.pace.part(2, 4)), new.but(pace=new.pace.part(3, 4))
    behaviour = behaviour_of(old, new, rows, method, cutoff)
    return ModelDiff(measured_changes(before, after, behaviour.reversed_fields), before, after, behaviour)


def _check_measured_alike(old: Ranking, new: Ranking) -> None:
    both = f"{old.label} and {new.label}"
    first, second = old.settings.get("target"), new.settings.get("target")
    if bool(first) != bool(second):
        raise DataError(f"{both} name different targets. Name the column with `target=`.")
    if old.settings.get("metric") != new.settings.get("metric"):
        raise DataError(f"{both} have different default metrics. Choose one with `metric=`.")
    if first != second:
        note(f"{both} are measured against different targets, {first!r} and {second!r}. `target=` names one.")
