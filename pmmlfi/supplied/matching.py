"""From the names in a table to the features of a file, where a name alone may not tell.

`text__price` and `num__price` can each be the word or the column. Names with one prefix come from one
transformer, and two transformers do not make the same feature, so the table is matched as a whole.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import cycle

from pmmlfi.errors import DataError, listing, note
from pmmlfi.lineage.features import Features
from pmmlfi.supplied.importance import Supplied
from pmmlfi.supplied.origins import COLUMN, Origin, Reading
from pmmlfi.supplied.signs import FileCoefficients
from pmmlfi.supplied.spellings import Spelled, Spellings
from pmmlfi.supplied.wrappers import as_seen


@dataclass
class _NamedRow:
    supplied: Supplied
    readings: list[Reading]


@dataclass
class _Group:
    """The rows that one transformer made, as its prefix tells; or one row that has no prefix."""

    prefix: str
    rows: list[_NamedRow] = field(default_factory=list)

    @property
    def telling(self) -> list[_NamedRow]:
        """Exporters prune unused features, so a zero's name may only resemble one of the file's."""
        found = [row for row in self.rows if row.readings]
        return [row for row in found if row.supplied.value] or found

    @property
    def origins(self) -> list[Origin]:
        """Those that have a reading for every row."""
        each_row = [[reading.origin for reading in row.readings] for row in self.telling]
        first = dict.fromkeys(each_row[0] if each_row else ())
        return [origin for origin in first if all(origin in origins for origins in each_row)]

    def features(self, origin: Origin) -> list[tuple[str, float]]:
        rows = self.telling
        return [(r.feature, row.supplied.value) for row in rows for r in row.readings if r.origin == origin]

    def keep(self, origins: Sequence[Origin]) -> None:
        """Narrow the readings to some origins, unless that leaves none."""
        if origins:
            for row in self.rows:
                kept = [reading for reading in row.readings if reading.origin in origins]
                # What a normaliser made of an unused column is pruned, but the column's name still fits.
                if kept or any(origin.is_text for origin in origins):
                    row.readings = kept


class Matcher:
    """Matches the names that users have to one model's features."""

    def __init__(self, features: Features) -> None:
        self.features = features
        self.scope = features.scope
        self.spellings = Spellings(features)
        self.coefficients = FileCoefficients(features)

    def match(self, supplied: Sequence[Supplied]) -> list[str | None]:
        """The file's name for each feature. A zero has None if it matches none, or several."""
        if self._are_fields(supplied):
            return [each.name for each in supplied]
        groups: dict[object, _Group] = {}
        rows = []
        for number, each in enumerate(supplied):
            readings, prefix = self._read(each)
            rows.append(_NamedRow(each, readings))
            key = (prefix, each.made_from) if prefix else number
            groups.setdefault(key, _Group(prefix)).rows.append(rows[-1])
        for group in groups.values():
            group.keep(group.origins)
        self._settle(list(groups.values()), supplied)
        return [self._only_reading(row) for row in rows]

    def _read(self, supplied: Supplied) -> Spelled:
        name = supplied.name or ""
        is_known = self.features.terms(name, declared_only=True) is not None
        if is_known and supplied.is_field:
            return Spelled([Reading(name, COLUMN)])
        readings, prefix = self.spellings.read(name)
        if supplied.made_from:
            readings = self._made_from(readings, supplied)
        is_transformed = bool(prefix or supplied.transformer)
        # A derived field under its own name is what the user means, whatever else is made of it.
        if is_transformed or not is_known or name in self.scope.top.sources or len(readings) > 1:
            readings = [
                seen
                for each in readings
                for seen in as_seen(each, self.features, is_transformed=is_transformed)
            ]
        member = next((each.member for each in readings if each.member), "")
        return Spelled(list(dict.fromkeys(readings)), member or prefix or supplied.transformer)

    def _made_from(self, readings: list[Reading], supplied: Supplied) -> list[Reading]:
        """Those that the transformer's input columns can have made."""
        if len(readings) < 2 and supplied.value:
            return readings
        given = {source for name in supplied.made_from for source in self.scope.source_names(name)}
        found = [each for each in readings if given.issuperset(self.features.sources(each.feature) or ())]
        return found or (readings if supplied.value else [])

    def _are_fields(self, supplied: Sequence[Supplied]) -> bool:
        """Whether the table is one of the model's inputs, as permuting a pipeline's own columns gives."""
        model = self.scope.model
        values = {each.name or "": each.value for each in supplied}
        is_plain = len(values) == len(supplied) and not any(each.transformer for each in supplied)
        if not (is_plain and values.keys() <= set(model.inputs)):
            return False
        if any(each.is_field for each in supplied) or len(values) < len(model.inputs):
            return True
        # A Normalizer passes its columns' names on unchanged, so these could be the estimator's too.
        seen = {
            name: as_seen(Reading(name, COLUMN), self.features, is_transformed=False)[0] for name in values
        }
        mixed = [each.feature for each in seen.values() if each.origin != COLUMN]
        if not mixed or any(map(self.features.categories, values)):
            return True
        rows = [(seen[name].feature, value) for name, value in values.items()]
        are_features = self.coefficients.give(rows) or math.isclose(sum(values.values()), 1, rel_tol=1e-6)
        if are_features:
            note(
                f"{model.label}: the values are taken for the estimator's own, so that of {mixed[0]!r} is "
                "split among its fields. If they are the fields', head their names 'field'."
            )
        else:
            note(
                f"{model.label}: the values are taken for the fields' own. If they are the estimator's, "
                f"write the names as the file does, such as {mixed[0]!r}, or call annotate_estimator."
            )
        return not are_features

    def _settle(self, groups: list[_Group], supplied: Sequence[Supplied]) -> None:
        """Choose an origin for each group that has several: by the surest evidence first."""
        for group in _undecided(groups):
            group.keep([each for each in group.origins if self.coefficients.give(group.features(each))])
        _drop_taken(groups)
        is_fitted = any(each.transformer for each in supplied)
        is_in_order = is_fitted or not _is_sorted([each.value for each in supplied])
        for rivals in _rivals(groups):
            ordered = self.spellings.origins.in_pipeline_order(rivals[0].origins, self.scope)
            if not (is_in_order and ordered and len(ordered) == len(rivals)):
                _settle_by_prefixes(rivals)
                continue
            pairs = list(zip(rivals, ordered, strict=True))
            if is_fitted or all(origin in _named_by_prefix(group) for group, origin in pairs):
                for group, origin in pairs:
                    group.keep([origin])
        if not _may_list_bare_words(groups):
            for group in _undecided(groups):
                group.keep([each for each in group.origins if group.prefix or not each.is_text])
        _drop_taken(groups)
        for rivals in _rivals(groups):
            if all(map(self._has_same_fields, rivals)):
                for group, origin in zip(rivals, cycle(rivals[0].origins)):
                    group.keep([origin])

    def _has_same_fields(self, group: _Group) -> bool:
        """Whether the choice of an origin changes no field's importance."""
        return all(
            len({frozenset(self.features.inputs(each.feature) or ()) for each in row.readings}) == 1
            for row in group.telling
        )

    def _only_reading(self, row: _NamedRow) -> str | None:
        given, found = row.supplied, list(dict.fromkeys(each.feature for each in row.readings))
        if len(found) > 1 and given.value:
            raise DataError(
                f"{given.place}: {given.name!r} could be {listing(found)}. Write the one that you mean."
            )
        return found[0] if len(found) == 1 else None


def _undecided(groups: Sequence[_Group]) -> list[_Group]:
    return [group for group in groups if len(group.origins) > 1]


def _rivals(groups: Sequence[_Group]) -> list[list[_Group]]:
    """The undecided groups, by the origins that they contend for. Without a prefix, only namesakes do."""
    found: dict[object, list[_Group]] = {}
    for group in _undecided(groups):
        name = None if group.prefix else group.rows[0].supplied.name
        found.setdefault((frozenset(group.origins), name), []).append(group)
    return list(found.values())


def _settle_by_prefixes(rivals: Sequence[_Group]) -> None:
    """Two prefixes that point at one origin settle nothing."""
    named = [_named_by_prefix(group) for group in rivals]
    for group, origins in zip(rivals, named, strict=True):
        if len(origins) > 1 or named.count(origins) == 1:
            group.keep(origins)


def _drop_taken(groups: Sequence[_Group]) -> None:
    """Rule out the origins whose features another group is sure to have, for as long as that settles any."""
    while undecided := _undecided(groups):
        sure = [group for group in groups if len(group.origins) == 1]
        taken = {name for group in sure for name, value in group.features(group.origins[0]) if value}
        for group in undecided:
            group.keep([each for each in group.origins if taken.isdisjoint(dict(group.features(each)))])
        if len(_undecided(undecided)) == len(undecided):
            return


def _may_list_bare_words(groups: Sequence[_Group]) -> bool:
    """Whether some name with no prefix can only be a word, or stands twice: as a word and as a column."""
    bare = [group for group in groups if not group.prefix]
    names = [group.rows[0].supplied.name for group in bare]
    has_word = any(group.origins and all(each.is_text for each in group.origins) for group in bare)
    return has_word or len(set(names)) < len(names)


def _named_by_prefix(group: _Group) -> list[Origin]:
    """The origins that a prefix such as `title_tfidf` has the most words for."""
    prefix = group.prefix.casefold()
    words = [prefix, *re.findall(r"[^\W\d_]+", prefix)]
    counts = {
        origin: sum(any(_is_alike(word, alias) for word in words) for alias in origin.aliases)
        for origin in group.origins
    }
    return [origin for origin, count in counts.items() if count == max(counts.values())]


def _is_alike(word: str, alias: str) -> bool:
    shorter, longer = sorted((word, alias), key=len)
    return bool(word) and (word == alias or (len(shorter) >= 3 and longer.startswith(shorter)))


def _is_sorted(values: list[float]) -> bool:
    """A table that is sorted by value, or is too short to tell, has lost the order of the columns."""
    return values in (sorted(values), sorted(values, reverse=True))
