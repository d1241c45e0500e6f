"""Columns that have only numbers: a bare array, `f0` or `x0`, in a file whose fields are x1…xN."""

import re
from collections.abc import Iterable, Sequence

from pmmlfi.errors import DataError
from pmmlfi.lineage.features import Features
from pmmlfi.lineage.scope import Scope
from pmmlfi.supplied.importance import Supplied, SuppliedTable

# What says only which of the estimator's columns a value belongs to, counted from 0: pandas' index, and the
# stand-ins of XGBoost, LightGBM and CatBoost.
_COLUMN_NUMBER = re.compile(r"(?:f|Column_|feature_)?([0-9]{1,9})")
# scikit-learn's names for a pipeline's own columns. They count from 0, where PMML's x1 counts from 1.
_X_NUMBER = re.compile(r"(?<![A-Za-z\d])x(\d{1,9})(?![A-Za-z\d])")
_ASK_FOR_NAMES = "Name them with `names=`, for example from the pipeline's get_feature_names_out()."


def column_number(name: str) -> int | None:
    """3 for `f3`, `Column_3` or `3`."""
    found = _COLUMN_NUMBER.fullmatch(name.strip())
    return int(found[1]) if found else None


def counts_from_zero(names: Iterable[str], scope: Scope) -> bool:
    """Whether names are scikit-learn's x0, x1, …, in a file whose fields are x1, x2, ….

    An x0 tells. Where the pipeline dropped that column, the file's fields tell: they are all one higher.
    """
    if not scope.top.last_column:
        return False
    numbers = {int(number) for name in names for number in _X_NUMBER.findall(name)}
    fields = {int(name[1:]) for name in scope.top.model.inputs}
    return 0 in numbers or (not fields <= numbers and fields <= {number + 1 for number in numbers})


def counted_from_one(name: str) -> str:
    return _X_NUMBER.sub(lambda match: f"x{int(match[1]) + 1}", name)


def with_files_names(
    supplied: Sequence[Supplied], table: SuppliedTable, scope: Scope, *, from_zero: bool
) -> list[Supplied]:
    """Give each of some rows of a table a name, and spell the numbers of columns as the file does."""
    if table.real_headers or _are_real_headers(table.listed_names, scope):
        return _with_headers_numbered(supplied, table.real_headers or table.listed_names, scope)
    names = [each.name or "" for each in supplied]
    numbers = [number for number in map(column_number, names) if number is not None]
    if all(each.name is None for each in supplied):
        _check_bare_array(len(supplied), scope)
        names = [f"x{number + 1}" for number in range(len(supplied))]
    elif scope.top.last_column and len(numbers) == len(names):
        check_raw_columns(scope, f"names such as {names[0]!r} only number the estimator's columns")
        names = [f"x{number + 1}" for number in numbers]
    elif from_zero:
        names = list(map(counted_from_one, names))
    return [each._replace(name=name) for each, name in zip(supplied, names, strict=True)]


def _are_real_headers(names: Sequence[str], scope: Scope) -> bool:
    """Whether the names of an array's values can only be the data's own, for columns x1, x2, …."""
    if not (names and scope.top.last_column):
        return False
    is_numbered = any(_X_NUMBER.search(name) or column_number(name) is not None for name in names)
    return not is_numbered and _sign_of_a_transformer(scope) is None


def _with_headers_numbered(
    supplied: Sequence[Supplied], headers: Sequence[str], scope: Scope
) -> list[Supplied]:
    """Spell `age` and `cat__housing_own` as `x1` and `cat__x2_own`, where `headers` are `age`, `housing`."""
    if not scope.top.last_column:
        first = supplied[0]
        raise DataError(f"{first.place}: already has the name {first.name!r}. Leave out `names=`.")
    fields = {header: f"x{number}" for number, header in enumerate(headers, 1)}
    longest_first = "|".join(map(re.escape, sorted(fields, key=len, reverse=True)))
    pattern = re.compile(rf"(?:^|(?<=__)|(?<=[ :(]))(?:{longest_first})(?![^\W_]|__)")
    return [
        each._replace(name=pattern.sub(lambda match: fields[match[0]], each.name or "")) for each in supplied
    ]


def _check_bare_array(count: int, scope: Scope) -> None:
    label, last = scope.model.label, scope.top.last_column
    if not last:
        raise DataError(
            f"{label}: the importances have no names, and a PMML file does not record the order of its "
            f"features. {_ASK_FOR_NAMES}"
        )
    check_raw_columns(scope, "the importances have no names")
    if count < last:
        raise DataError(f"{label}: has a field x{last}, but there are only {count} importances.")


def check_raw_columns(scope: Scope, problem: str) -> None:
    """xK is the pipeline's column K. It is the estimator's only if no transformer stood between them."""
    if sign := _sign_of_a_transformer(scope):
        raise DataError(
            f"{scope.model.label}: {problem}, and {sign}, so a transformer may have moved or mixed the "
            f"columns x1 to x{scope.top.last_column}. {_ASK_FOR_NAMES}"
        )


def _sign_of_a_transformer(scope: Scope) -> str | None:
    inputs = map(Features(scope).without_casts, scope.model.inputs)
    signs = (f"the model reads {name!r}" for name in inputs if name not in scope.top.sources)
    return scope.shared(_sign_in_file) or next(signs, None)


def _sign_in_file(top: Scope) -> str | None:
    """Dropping columns leaves no sign, but it gives importance to some xK that the file does not have."""
    for each in top.walk():
        for name in (*(top.dictionary if each is top else ()), *each.derived):
            if Features(each).without_casts(name) not in top.sources:
                return f"the file derives {name!r}"
    for name in top.model.inputs:
        declared = top.sources.get(name)
        if declared and declared.element is not None and declared.element.get("optype") != "continuous":
            return f"{name} has categories, which may be several columns"
        if top.model.mining_fields[name].get("missingValueReplacement") is not None:
            return f"the file imputes {name}"
    if top.model.element.xpath(".//PredictorTerm | .//NumericPredictor[@exponent != 1]"):
        return "the model has powers or products of fields"
    # Exporters declare fields, and write a regression's terms, in the order in which the pipeline took them.
    tables = top.model.element.iter("RegressionTable")
    orders = [list(top.sources), *(table.xpath("NumericPredictor/@name") for table in tables)]
    inputs = set(top.model.inputs)
    for order in orders:
        numbers = [int(name[1:]) for name in order if name in inputs]
        if numbers != sorted(numbers):
            return "the file lists the fields out of order"
    return None
