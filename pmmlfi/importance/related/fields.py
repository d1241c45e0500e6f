"""A model's fields that the other fields give away. Shuffling one alone makes rows that could not be."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Ints
from pmmlfi.errors import UnsupportedError, listing, note
from pmmlfi.importance.measurement import Measurement
from pmmlfi.importance.related.basis import Variable, Variables
from pmmlfi.importance.related.relations import Relations
from pmmlfi.importance.related.screen import screen
from pmmlfi.importance.sample import Sample
from pmmlfi.threads import one_blas_thread

# The share of a field's variance that the others account for, from which it is named, or grouped with them.
NEARLY_DETERMINED, RELATED = 0.7, 0.5
# Relations that strong show on few rows.
_ROWS_SEARCHED, _ROWS_PER_FIELD = 1000, 7
# The cost grows with the square of the fields: how many every ranking searches, and how many on request.
_MOST_SEARCHED, _MOST_FIELDS = 300, 2000
_MOST_NAMED = 5


class RelatedField(NamedTuple):
    field: str
    strength: float  # the share of its variance that the others account for
    given: Sequence[str]  # the fields that account for most of that


def variables_of(
    sample: Sample, names: Collection[str], rows: Ints | slice = slice(None)
) -> dict[str, Variable]:
    """Some fields as the model sees them, in some of the sample's rows."""
    columns = {name: sample.model.fields[name] for name in names}
    plan = sample.model.program.plan(column.slot for column in columns.values())
    values = sample.model.program.evaluate_on(plan, sample.rows.keeping(rows))
    return {name: Variable(values[each.slot], each.type == "string") for name, each in columns.items()}


def all_variables(sample: Sample, rows: Ints | slice = slice(None)) -> dict[str, Variable]:
    if (count := len(sample.model.fields)) > _MOST_FIELDS:
        raise UnsupportedError(
            f"{sample.model.label}: has {count:,} fields. Related ones are found among at most "
            f"{_MOST_FIELDS:,}."
        )
    return variables_of(sample, sample.model.fields, rows)


def some_rows(rows: int, most: int = _ROWS_SEARCHED) -> Ints:
    return np.sort(np.random.default_rng(0).choice(rows, min(rows, most), replace=False))


def related_fields(variables: Variables, least_strength: float) -> list[RelatedField]:
    """The strongest first. Predictors are chosen one by one only where the screen leaves a doubt."""
    screened = screen(variables, least_strength) if variables else {}
    found = [
        RelatedField(name, closeness, given) for name, (closeness, given) in (screened or {}).items() if given
    ]
    doubtful = (
        list(variables) if screened is None else [e for e in screened if not screened[e].main_predictors]
    )
    relations = Relations(variables if doubtful else {})
    for name in doubtful:
        relation = relations.of([name])
        if relation and relation.closeness >= least_strength:
            strength = relations.strength(name, relation, variables)
            if strength >= least_strength:
                found.append(RelatedField(name, strength, relation.main_predictors))
    return sorted(found, key=lambda each: -each.strength)


def nearly_determined(sample: Sample, measurement: Measurement) -> list[RelatedField]:
    """The fields whose importance can mislead, as they were not shuffled with what gives them away."""
    return nearly_determined_among(
        partial(variables_of, sample), len(sample), sample.model.label, measurement
    )


def nearly_determined_among(
    read: Callable[[Collection[str], Ints], Variables], row_count: int, label: str, measurement: Measurement
) -> list[RelatedField]:
    """`read` gives some fields in some of the rows."""
    by_importance = sorted(measurement.measures, key=lambda each: -each.value)
    behind = [measurement.fields_behind(each.name) for each in by_importance]
    fields = list(dict.fromkeys(chain.from_iterable(behind)))
    if len(fields) < 2:
        return []
    if len(fields) > _MOST_SEARCHED:
        note(f"{label}: only the top {_MOST_SEARCHED} fields were searched for related ones.")
    fields = fields[:_MOST_SEARCHED]
    rows = some_rows(row_count, max(_ROWS_SEARCHED, _ROWS_PER_FIELD * len(fields)))
    with one_blas_thread():
        related = related_fields(read(fields, rows), NEARLY_DETERMINED)
    groups = [set(each) for each in behind if len(each) > 1]
    return [each for each in related if not any({each.field, *each.given} <= group for group in groups)]


def related_groups(sample: Sample) -> dict[str, list[str]]:
    """Each related field in one group with those that give it away."""
    variables = all_variables(sample, some_rows(len(sample)))
    drivers = {name: each for name, each in variables.items() if name not in sample.prediction.fixed_fields}
    group_of: dict[str, set[str]] = {}
    for each in related_fields(drivers, RELATED):
        joined = set[str]().union(*(group_of.get(name, {name}) for name in (each.field, *each.given)))
        group_of |= dict.fromkeys(joined, joined)
    groups = ([name for name in drivers if name in group_of[field]] for field in drivers if field in group_of)
    return {_name_of(members): members for members in groups}


def describe(related: Sequence[RelatedField]) -> str:
    named = [
        f"{each.field!r} ({each.strength:.0%}, by {listing(each.given, 3)})" for each in related[:_MOST_NAMED]
    ]
    if rest := related[_MOST_NAMED:]:
        named.append(f"also {listing((each.field for each in rest), 30)}")
    return (
        f"Other fields nearly determine {'; '.join(named)}. Their shares can mislead: "
        "see `method='conditional'` and `groups='auto'`."
    )


def _name_of(members: Sequence[str]) -> str:
    return "+".join(members) if len(members) <= 4 else f"{'+'.join(members[:3])}+{len(members) - 3} more"
