"""The equal split as a matrix, for values that come one per row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import scipy  # it loads `scipy.sparse` on first use, which most exact models need not wait for


def equal_shares(columns: Sequence[Sequence[int]], width: int) -> scipy.sparse.csr_array:
    """[columns, parts], from the columns that share each part."""
    shares = [1 / len(own) for own in columns for _ in own]
    cells = [each for own in columns for each in own], [at for at, own in enumerate(columns) for _ in own]
    return scipy.sparse.csr_array((shares, cells), shape=(width, len(columns)))


def rollup(
    features: Sequence[str], fields_of: Mapping[str, Sequence[str]], fields: Sequence[str]
) -> scipy.sparse.csr_array:
    """[fields, features]: the share of each feature that goes to each field."""
    position = {name: at for at, name in enumerate(fields)}
    columns = [[position[field] for field in fields_of.get(name, ())] for name in features]
    return equal_shares(columns, len(fields))


def themselves(names: Sequence[str]) -> dict[str, Sequence[str]]:
    """`fields_of` where each name stands for itself."""
    return {name: [name] for name in names}
