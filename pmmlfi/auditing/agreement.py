"""How the order of the stated importances agrees with the measured one.

Methods differ in their shares, so only the order is compared, and only of pairs that the rows put in a clear
order. A pair counts by the gap between its measured shares: it matters little how two minor fields stand.
It counts for less where its stated values nearly tie, since the file then hardly claims an order.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pmmlfi.auditing.audited import AuditedModel
from pmmlfi.auditing.evidence import ranked_quietly
from pmmlfi.document.stated import named_shares
from pmmlfi.importance.ranking import Ranking
from pmmlfi.importance.shuffling.intervals import half_widths
from pmmlfi.lineage.queries import by_source

# Pairs are counted among so many of the largest stated shares, and as many of the largest measured ones.
_MOST_COMPARED = 250
# Two stated values nearly tie if they differ by less than this part of the larger.
_NEAR_TIE = 0.2


class PairedShares(NamedTuple):
    """One field's share as the file states it, and as it was measured."""

    name: str
    stated: float
    measured: float


class Agreement(NamedTuple):
    """The stated shares beside the measured ones.

    Attributes:
        shares: Of each field, the largest measured first. Of a model with one input, of its features.
        score: From 1, where each clear pair is stated in its measured order, to -1, where each is reversed.
            None if the rows put no pair in a clear order.
    """

    shares: Sequence[PairedShares]
    score: float | None


def agreement_of(leading: AuditedModel) -> Agreement | None:
    """For the model whose importances stand for the file. None if it cannot be measured."""
    evidence, stated = leading.evidence, leading.fields
    if (ranking := evidence.measured) is None:
        return None
    if not evidence.leading_is_whole:
        ranking = ranked_quietly(evidence.method, evidence.measurable.member(leading.model.path))
    elif len(leading.model.inputs) == 1 and len(leading.rows) > 1:  # such as a text and its terms
        stated, ranking = leading.row_sums, evidence.by_feature
    elif not leading.is_top:
        stated = by_source(leading.scope)
    return _agreement(stated, ranking) if ranking else None


def _agreement(stated: Mapping[str, float], ranking: Ranking) -> Agreement | None:
    """A stated value counts by its size, as a signed coefficient does. None if they share no name."""
    measured = {row.name: row.share for row in ranking.ranked()}
    measurement = ranking.measurement

    def stated_size(name: str) -> float:
        """Of a group, that of its fields together."""
        parts = measurement.fields_behind(name) if measurement.level == "field" else [name]
        return sum(abs(stated.get(each, 0.0)) for each in parts)

    sizes = dict(named_shares((name, stated_size(name)) for name in measured))
    if not any(sizes.values()):
        return None
    shares = [PairedShares(name, sizes[name], share) for name, share in measured.items()]
    most_stated = sorted(shares, key=lambda each: -each.stated)[:_MOST_COMPARED]
    compared = list(dict.fromkeys(shares[:_MOST_COMPARED] + most_stated))
    is_noise = ranking.fit is not None and not ranking.fit.has_skill
    return Agreement(shares, None if is_noise else _score(compared, ranking))


def _score(shares: Sequence[PairedShares], ranking: Ranking) -> float | None:
    stated, measured = np.array([(each.stated, each.measured) for each in shares]).T
    gaps = measured[:, None] - measured
    noise = np.zeros_like(gaps)
    if by_name := ranking.share_influences():
        influences = np.array([by_name[each.name] for each in shares])
        noise = np.array([half_widths(own - influences) for own in influences])
    weights = np.where(gaps > noise, gaps, 0)
    if not weights.any():
        return None
    stated_gaps = stated[:, None] - stated
    differ = stated_gaps != 0
    near_tie = _NEAR_TIE * np.maximum.outer(stated, stated)
    weights[differ] *= np.minimum(np.abs(stated_gaps[differ]) / near_tie[differ], 1)
    score = float((weights * np.sign(stated_gaps)).sum() / weights.sum())
    return score if abs(score) > 1e-9 else 0.0  # rounding must not give a sign to a tie
