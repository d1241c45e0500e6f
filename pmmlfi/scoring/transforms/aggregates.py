"""The functions of any number of arguments. They ignore missing ones, unless all are missing."""

import numpy as np

from pmmlfi.arrays import Floats
from pmmlfi.scoring.builder import Builder, Column
from pmmlfi.scoring.values import common_type


def aggregate(build: Builder, name: str, arguments: list[Column]) -> Column:
    numbers = [build.numeric(each) for each in arguments]
    data_type = common_type("integer", *(each.type for each in numbers))
    if name in ("avg", "median") and data_type == "integer":
        data_type = "double"
    blocks = {each.entry and (each.entry.block, each.entry.key_slot) for each in numbers}
    if name == "sum" and len(blocks) == 1 and None not in blocks:  # all are missing, or none
        result = build.pick(build.block_sum(numbers, np.ones((1, len(numbers)))), 0)
    else:
        result = build.apply(AGGREGATES[name], *numbers)
    return build.cast(result, "float") if data_type == "float" else result._replace(type=data_type)


def _sum(*columns: Floats) -> Floats:
    return np.where(np.isnan(columns).all(axis=0), np.nan, np.nansum(columns, axis=0))


def _product(*columns: Floats) -> Floats:
    return np.where(np.isnan(columns).all(axis=0), np.nan, np.nanprod(columns, axis=0))


def _mean(*columns: Floats) -> Floats:
    return np.asarray(np.nansum(columns, axis=0) / (~np.isnan(columns)).sum(axis=0))


def _median(*columns: Floats) -> Floats:
    ordered = np.sort(columns, axis=0)  # missing values come last
    known = (~np.isnan(ordered)).sum(axis=0)
    middle = np.take_along_axis(ordered, np.array([(known - 1) // 2, known // 2]), axis=0)
    return np.asarray(middle.mean(axis=0))


def _least(*columns: Floats) -> Floats:
    return np.asarray(np.fmin.reduce(columns))


def _greatest(*columns: Floats) -> Floats:
    return np.asarray(np.fmax.reduce(columns))


AGGREGATES = {
    "min": _least,
    "max": _greatest,
    "sum": _sum,
    "product": _product,
    "avg": _mean,
    "median": _median,
}
