"""How the fields' shares differ between two versions of a model."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

from pmmlfi.document.model import Model
from pmmlfi.document.stated import named_shares
from pmmlfi.errors import DataError, note
from pmmlfi.importance.ranking import Ranking

WITHIN_NOISE, EFFECT_REVERSED = "within noise", "effect reversed"

# An interval this wide shows that the rows are too few, and not that nothing changed.
_WIDEST_NOISE = 0.15
# Two nearly equal models differ on the same rows beyond doubt, yet by far less than either share is known to.
_NEGLIGIBLE_PART_OF_AN_INTERVAL = 0.1
# Settings whose change alone can move shares, and how a note names each.
_SETTINGS = {
    "metric": "metrics",
    "level": "levels",
    "criterion": "criteria",
    "average": "averaging",
    "groups": "groups",
    "measure": "measures",
    "dataHash": "data",
}


class ShareChange(NamedTuple):
    """One field's share in two versions. A version that lacks the field has 0."""

    field: str
    old: float
    new: float
    change: float
    verdict: str

    @property
    def size(self) -> float:
        """How far the share moved beyond doubt. A reversed effect went down to nothing and up again."""
        if EFFECT_REVERSED in self.verdict:
            return self.old + self.new
        return 0.0 if self.verdict == WITHIN_NOISE else abs(self.change)


def stated_changes(old: Model, new: Model) -> list[ShareChange]:
    before, after = _stated_shares(old), _stated_shares(new)
    _check_comparable(old, new)
    return _changes(before, after, {}, ())


def measured_changes(old: Ranking, new: Ranking, reversed_fields: Collection[str] = ()) -> list[ShareChange]:
    """The two must be measured on the same rows, with the same seed."""
    before, after = ({row.name: row.share for row in each.ranked()} for each in (old, new))
    noise = _noise(old, new)
    if any(_WIDEST_NOISE < abs(after[name] - before[name]) <= noise[name] for name in noise):
        note("The rows are too few to be sure of even the largest changes, which are shown as they are.")
    limited = {name: min(width, _WIDEST_NOISE) for name, width in noise.items()}
    return _changes(before, after, limited, reversed_fields)


def _changes(
    before: Mapping[str, float],
    after: Mapping[str, float],
    noise: Mapping[str, float],
    reversed_fields: Collection[str],
) -> list[ShareChange]:
    """The largest first."""
    old_ranks, new_ranks = _ranks(before), _ranks(after)
    found = []
    for field in dict.fromkeys([*after, *before]):
        was, now = before.get(field, 0.0), after.get(field, 0.0)
        if field in before and field in after:
            verdict = _movement(now - was, noise.get(field, 0.0), old_ranks[field], new_ranks[field])
        else:
            verdict = "added" if field in after else "dropped"
        if field in reversed_fields:
            has_moved = verdict not in ("unchanged", WITHIN_NOISE)
            verdict = f"{verdict}, {EFFECT_REVERSED}" if has_moved else EFFECT_REVERSED
        found.append(ShareChange(field, was, now, now - was, verdict))
    return sorted(found, key=lambda each: -max(each.size, abs(each.change)))


def _movement(change: float, noise: float, old_rank: int, new_rank: int) -> str:
    """The ranks are given only where they moved the same way: others' changes can move them too."""
    if abs(change) < 1e-12:
        return "unchanged"
    if abs(change) <= noise:
        return WITHIN_NOISE
    direction = "up" if change > 0 else "down"
    return f"{direction}, rank {old_rank} to {new_rank}" if (old_rank - new_rank) * change > 0 else direction


def _ranks(shares: Mapping[str, float]) -> dict[str, int]:
    """Equal shares have the same rank."""
    first: dict[float, int] = {}
    for rank, share in enumerate(sorted(shares.values(), reverse=True), 1):
        first.setdefault(share, rank)
    return {name: first[share] for name, share in shares.items()}


def _noise(old: Ranking, new: Ranking) -> dict[str, float]:
    """The half-width of the 95% interval of each change. Empty for a method that gives no intervals."""
    if old.measurement.influences is None or new.measurement.influences is None:
        return {}
    import numpy as np

    from pmmlfi.importance.shuffling.intervals import half_widths

    before, after = old.share_influences() or {}, new.share_influences() or {}
    old_values, new_values = ({m.name: m.value for m in each.measurement.measures} for each in (old, new))
    noise = {}
    for name in before.keys() & after.keys():
        # A field that only one version responds to has changed, however uncertain its share there.
        if (old_values[name] == 0) == (new_values[name] == 0):
            paired, *own = half_widths(np.array([after[name] - before[name], before[name], after[name]]))
            noise[name] = float(np.nan_to_num(max(paired, _NEGLIGIBLE_PART_OF_AN_INTERVAL * min(own))))
    return noise


def _stated_shares(model: Model) -> dict[str, float]:
    if not model.states_importances:
        raise DataError(f"{model.label}: states no importances. Measure both versions, with `data=`.")
    values = model.stated_fields()
    return dict(named_shares((name, values[name]) for name in model.inputs))


def _check_comparable(old: Model, new: Model) -> None:
    first, second = old.provenance, new.provenance
    if first is None or second is None:
        unknown = " and ".join(each.label for each in (old, new) if not each.provenance)
        note(f"The method behind {unknown} is not recorded. To compare like with like, add `data=`.")
        return
    if first.method != second.method:
        raise DataError(
            f"{old.label} states {first.method} and {new.label} states {second.method}: different methods "
            "cannot be compared. Measure both by one method, with `data=`."
        )
    for name, words in _SETTINGS.items():
        if first.settings.get(name) != second.settings.get(name):
            note(f"The two were measured with different {words}, which alone can move shares.")
