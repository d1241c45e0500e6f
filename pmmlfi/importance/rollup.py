"""The equal split as a matrix, for values that come one per row."""

from collections.abc import Mapping, Sequence

from scipy import sparse


def rollup(
    features: Sequence[str], fields_of: Mapping[str, Sequence[str]], fields: Sequence[str]
) -> sparse.csr_array:
    """[fields, features]: the share of each feature that goes to each field."""
    position = {name: at for at, name in enumerate(fields)}
    cells = [
        (1 / len(fields_of[name]), position[field], at)
        for at, name in enumerate(features)
        for field in fields_of.get(name, ())
    ]
    shares, rows, columns = zip(*cells, strict=True) if cells else ((), (), ())
    return sparse.csr_array((shares, (rows, columns)), shape=(len(fields), len(features)))


def themselves(names: Sequence[str]) -> dict[str, Sequence[str]]:
    """`fields_of` where each name stands for itself."""
    return {name: [name] for name in names}
