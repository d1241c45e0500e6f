"""What changed between two versions of a model."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from pmmlfi.api import Document
from pmmlfi.document.stated import named_shares
from pmmlfi.errors import DataError, note
from pmmlfi.importance.ranking import Ranking
from pmmlfi.methods.registry import choose_method
from pmmlfi.studies import study_of

if TYPE_CHECKING:
    import pandas as pd

    from pmmlfi.tables.source import Data

WITHIN_NOISE = "within noise"


class Change(NamedTuple):
    """Shares. A field that a version lacks has 0 there."""

    field: str
    old: float
    new: float
    change: float
    verdict: str


class _Side(NamedTuple):
    shares: Mapping[str, float]
    errors: Mapping[str, float] = {}  # the standard error of each share

    def ranks(self) -> dict[str, int]:
        """Equal shares have the same rank."""
        first: dict[float, int] = {}
        for rank, share in enumerate(sorted(self.shares.values(), reverse=True), 1):
            first.setdefault(share, rank)
        return {name: first[share] for name, share in self.shares.items()}


def diff(
    old: Document, new: Document, data: Data | None = None, method: str | None = None, **options: Any
) -> pd.DataFrame:
    """Each field's share in two versions: as stated, or with `data` or a `method` as measured alike."""
    import pandas as pd

    return pd.DataFrame(changes(old, new, data, method, options), columns=list(Change._fields))


def changes(
    old: Document, new: Document, data: Data | None, method: str | None, options: dict[str, Any]
) -> list[Change]:
    """The largest change first."""
    if data is None and method is None:
        _check_comparable(old, new)
        before, after, spread = _stated(old), _stated(new), 0.0
    else:
        rankings = _measure_alike(old, new, data, method, options)
        before, after, spread = (
            _measured(rankings[0]),
            _measured(rankings[1]),
            _standard_errors_in_noise(rankings[0]),
        )
    old_ranks, new_ranks = before.ranks(), after.ranks()
    found = []
    for field in dict.fromkeys([*after.shares, *before.shares]):
        was, now = before.shares.get(field, 0.0), after.shares.get(field, 0.0)
        if field not in before.shares or field not in after.shares:
            verdict = "added" if field in after.shares else "dropped"
        elif abs(now - was) < 1e-12:
            verdict = "unchanged"
        elif abs(now - was) <= spread * math.hypot(before.errors.get(field, 0), after.errors.get(field, 0)):
            verdict = WITHIN_NOISE
        else:
            verdict = "up" if now > was else "down"
        if verdict in ("up", "down", "unchanged") and old_ranks[field] != new_ranks[field]:
            verdict += f", rank {old_ranks[field]} to {new_ranks[field]}"
        found.append(Change(field, was, now, now - was, verdict))
    return sorted(found, key=lambda each: -abs(each.change))


def _stated(document: Document) -> _Side:
    model = document.model
    if not model.states_importances:
        raise DataError(f"{model.label}: states no importances. Measure both versions, with --data.")
    values = model.stated_fields()
    return _Side(dict(named_shares((name, values[name]) for name in model.inputs)))


def _check_comparable(old: Document, new: Document) -> None:
    first, second = old.model.provenance, new.model.provenance
    if first and second and first.method != second.method:
        raise DataError(
            f"{old.name} states {first.method} and {new.name} states {second.method}: different methods "
            "cannot be compared. Measure both by one method, with --data."
        )
    if first and second:
        for name in ("metric", "level", "criterion", "average", "groups", "dataHash"):
            if first.settings.get(name) != second.settings.get(name):
                note(
                    f"The two were measured with different {'data' if name == 'dataHash' else name}, "
                    "which alone can move shares."
                )
    elif old.model.states_importances and new.model.states_importances:
        unknown = " and ".join(each.name for each in (old, new) if not each.model.provenance)
        note(
            f"The method behind {unknown} is not recorded. To be sure of comparing "
            "like with like, add --data."
        )


def _measure_alike(
    old: Document, new: Document, data: Data | None, method: str | None, options: dict[str, Any]
) -> list[Ranking]:
    how = {name: options.pop(name, None) for name in ("target", "weights", "output", "jobs", "progress")}
    studies = [study_of(each, data, **how) for each in (old, new)]
    chosen = choose_method(method, studies[0], **options)
    if data is not None:
        import numpy as np

        samples = [each.sample for each in studies]
        if (samples[0].truth is None) != (samples[1].truth is None):
            raise DataError(
                f"{old.name} and {new.name} name different targets. Name the column with --target."
            )
        # The same rows draw the same shuffles.
        shared = np.intersect1d(samples[0].rows.selected, samples[1].rows.selected)
        studies = [each.among(shared) for each in studies]
    rankings = [chosen.rank(each.but(pace=each.pace.part(at, 2))) for at, each in enumerate(studies)]
    if len({each.settings.get("metric") for each in rankings}) > 1:
        raise DataError(
            f"{old.name} and {new.name} have different default metrics. Choose one with --metric."
        )
    note(rankings[1].provenance.describe())
    return rankings


def _measured(ranking: Ranking) -> _Side:
    measures = ranking.measurement.measures if ranking.measurement.level == "field" else ranking.by_field()
    total = math.fsum(max(each.value, 0) for each in measures) * math.sqrt(max(_repeats(ranking) - 1, 1))
    errors = {each.name: each.std / total for each in measures if each.std and total}
    return _Side(dict(named_shares(measures)), errors)


def _standard_errors_in_noise(ranking: Ranking) -> float:
    """The half-width of a 95% interval for the difference of two means."""
    from scipy.special import stdtrit

    return float(stdtrit(2 * _repeats(ranking) - 2, 0.975)) if _repeats(ranking) > 1 else 2.0


def _repeats(ranking: Ranking) -> int:
    return int(str(ranking.settings.get("repeats") or 1))
