"""Adding to a ranking the fields to keep, and what dropping the others would cost."""

import json
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real

from pmmlfi.document.provenance import Measure
from pmmlfi.errors import DataError, collected_notes
from pmmlfi.importance.ranking import Ranking
from pmmlfi.importance.shuffling.retention import retain
from pmmlfi.importance.study import Study
from pmmlfi.methods.base import Method
from pmmlfi.methods.permutation import Permutation


def ranked_with_retention(method: Method, study: Study, share: float) -> Ranking:
    """Any method can order the fields. The cost of dropping some is always measured by permutation."""
    if not (isinstance(share, Real) and 0 < share <= 1):
        raise DataError(f"`retain=` must be a share above 0 and at most 1, such as 0.95, not {share!r}.")
    if study.data is None:
        raise DataError(
            "`retain=` measures what dropping fields costs, so it needs rows. Give them with `data=`."
        )
    if study.source is None and not study.network:
        from pmmlfi.rankers.on_tables import train_on_table

        study = train_on_table(study, getattr(method, "seed", 0)).if_it_has_skill().study
    ranking = method.rank(study)
    ranking.check_is_more_than_noise()
    shuffling = Permutation(features=method.features)
    if isinstance(method, Permutation):
        shuffling = replace(shuffling, metric=method.metric, repeats=method.repeats, seed=method.seed)
    members = json.loads(str(ranking.settings.get("groups") or "{}"))

    def together(names: Sequence[str]) -> Measure:
        group = [member for name in names for member in members.get(name, [name])]
        with collected_notes():
            return shuffling.measure_group(study, group)

    ranked = [(row.name, row.share) for row in ranking.ranked()]
    return replace(ranking, retention=retain(share, ranked, together))
