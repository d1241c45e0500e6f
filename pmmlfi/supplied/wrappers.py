"""From a column to what the estimator saw of it.

A library keeps calling a column `Age` after scaling and normalising it. The file wraps the name at each
step: `normalizer(standardScaler(Age))`.
"""

import re

from pmmlfi.lineage.dependence import Dependence
from pmmlfi.lineage.features import Features
from pmmlfi.lineage.scope import Scope
from pmmlfi.supplied.origins import COLUMN, Origin, Reading

_WRAPPED = re.compile(r"\w+\((.+)\)", re.DOTALL)
_POWER = re.compile(r"\^\d+\Z")


def wrappers_of(name: str, scope: Scope) -> list[str]:
    """`standardScaler(Age)`, `normalizer(standardScaler(Age))` and so on for `Age`, innermost first."""
    found = list(scope.names_with(_unwrapped, name))
    for each in found:  # grows as it is read
        found += scope.names_with(_unwrapped, each)
    return found


def as_seen(reading: Reading, features: Features, *, is_transformed: bool) -> list[Reading]:
    """One reading for each way in which the estimator takes a feature: alone, or mixed with other columns.

    Steps that change the column alone are followed only if it `is_transformed`, as a prefix says.
    """
    name = reading.feature
    if reading.origin == COLUMN and is_transformed and not features.scope.definitions(name):
        name = ":".join(_factor_as_seen(factor, features) for factor in name.split(":"))
    alone = reading._replace(feature=_outermost(name, features) if is_transformed else name)
    wrappers = wrappers_of(name, features.scope)
    mixed = [each for each in wrappers if features.sources(each) != features.sources(name)]
    found: dict[Origin, Reading] = {}
    for each in mixed:
        if _unwrapped(each) not in mixed:
            transformer = each.partition("(")[0]
            origin = Origin(transformer, (transformer.casefold(),))
            found.setdefault(origin, Reading(_outermost(each, features), origin))
    unmixed = [name, *(each for each in wrappers if each not in mixed)]
    if not found or any(_is_read(each, features) for each in unmixed):
        return [alone, *found.values()]
    return list(found.values())


def _factor_as_seen(factor: str, features: Features) -> str:
    """`standardScaler(a)^2` for `a^2`."""
    base = _POWER.sub("", factor)
    if not features.scope.definitions(base):
        return factor
    seen = as_seen(Reading(base, COLUMN), features, is_transformed=True)
    return seen[0].feature + factor.removeprefix(base) if len(seen) == 1 else factor


def _outermost(name: str, features: Features) -> str:
    """`standardScaler(Age)` for `Age`, where that is the one thing that the file makes of it alone."""
    while len(outer := features.scope.names_with(_unwrapped, name)) == 1:
        if features.sources(outer[0]) != features.sources(name):
            break
        name = outer[0]
    return features.without_casts(name)


def _is_read(name: str, features: Features) -> bool:
    """Whether some model reads a feature as it is. It reads a category by testing the field."""
    read = features.scope.shared(Dependence).read_names
    return name in read or any(term.field in read for term in features.terms(name) or ())


def _unwrapped(name: str) -> str:
    wrapped = _WRAPPED.fullmatch(name)
    return wrapped[1] if wrapped else ""
