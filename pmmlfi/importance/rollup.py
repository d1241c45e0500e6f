"""The equal split as a matrix, for values that come one per row."""

from collections.abc import Mapping, Sequence

from scipy import sparse

from pmmlfi.lineage.features import split_equally


def rollup(
    features: Sequence[str], fields_of: Mapping[str, Sequence[str]], fields: Sequence[str]
) -> sparse.csr_array:
    """[fields, features]: the share of each feature that goes to each field."""
    position = {name: at for at, name in enumerate(fields)}
    cells = [
        (share, position[field], at)
        for at, name in enumerate(features)
        for field, share in split_equally([(name, 1.0)], fields_of.get).items()
    ]
    shares, rows, columns = zip(*cells, strict=True) if cells else ((), (), ())
    return sparse.csr_array((shares, (rows, columns)), shape=(len(fields), len(features)))


def themselves(names: Sequence[str]) -> dict[str, Sequence[str]]:
    """`fields_of` where each name stands for itself."""
    return {name: [name] for name in names}
