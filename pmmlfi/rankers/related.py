"""Finding the related fields among those that a network is given."""

from collections.abc import Collection
from functools import partial

import pandas as pd

from pmmlfi.arrays import Ints
from pmmlfi.importance.measurement import Measurement
from pmmlfi.importance.related.basis import Variable, Variables
from pmmlfi.importance.related.fields import RelatedField, nearly_determined_among
from pmmlfi.networks.sample import NetworkSample


def related_inputs(sample: NetworkSample, measurement: Measurement) -> list[RelatedField]:
    return nearly_determined_among(
        partial(_variables, sample), sample.columns.rows, sample.label, measurement
    )


def _variables(sample: NetworkSample, fields: Collection[str], rows: Ints) -> Variables:
    """A field's one-hot columns make one category. A column that mixes several fields stands for none."""
    columns, table = sample.columns, pd.DataFrame(sample.columns.matrix[rows])
    positions: dict[str, list[int]] = {}
    for at, name in enumerate(map(str, columns.names)):
        if len(behind := sample.sources.get(name, [name])) == 1 and behind[0] in fields:
            positions.setdefault(behind[0], []).append(at)
    variables = {}
    for name, own in positions.items():
        is_one_hot = len(own) > 1 and table[own].isin((0, 1)).all(axis=None)
        if is_one_hot or columns.is_text[own[0]]:
            variables[name] = Variable(table.groupby(own).ngroup().to_numpy() * 1.0, is_category=True)
        else:
            variables[name] = Variable(table[own[0]].to_numpy(float))
    return variables
