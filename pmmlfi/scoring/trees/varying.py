"""Scoring variants of rows in trees, by what their leaves differ from the rows' own."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.scoring.trees.flat import Trees, steps_per_row
from pmmlfi.threads import check_interrupted

# The rows of one walk: enough for long lists at each test, and few enough to stay in the cache.
_BYTES_PER_WALK, _FEWEST_ROWS, _MOST_ROWS = 2**24, 32, 2560
# A walk cannot be interrupted, so it takes only as many trees as put this many tests on a row's paths.
_STEPS_PER_WALK = 5000


class Layout(NamedTuple):
    """Which groups change which columns. A change is one group's values for one column."""

    roots: Ints  # of the trees that test a changed column
    place_of_column: Ints  # among the columns that those trees test. The arrays below go by these places.
    first_change: Ints
    change_at: Ints  # [columns, groups], or -1
    groups_of_column: Ints  # hashed to 64 bits
    group_of_change: Ints


class TreeVariants:
    """For groups that change some inputs. `widths` has each input's columns, and `changed` its groups."""

    def __init__(
        self,
        trees: Trees,
        values: Floats,
        widths: Ints,
        changed: Mapping[int, Sequence[int]],
        groups: Sequence[int],
    ) -> None:
        self._trees, self._values, self._groups = trees, values, len(groups)
        tree_at = np.repeat(np.arange(len(trees.roots)), np.diff(trees.first_test))
        input_of = np.repeat(np.arange(len(widths)), widths)
        is_read, tested = np.zeros(len(widths), bool), input_of[trees.tests["column"]]
        is_read[list(changed)] = True
        changed_columns = np.flatnonzero(is_read[input_of])
        is_walked = np.bincount(tree_at[is_read[tested]], minlength=len(trees.roots)) > 0
        is_read[tested[is_walked[tree_at]]] = True
        self._inputs: list[int] = np.flatnonzero(is_read).tolist()

        is_used = is_read[input_of]
        place, count = np.cumsum(is_used) - is_used, int(is_used.sum())
        groups_of = [changed[at] for at in input_of[changed_columns].tolist()]
        column = np.repeat(place[changed_columns], list(map(len, groups_of)))
        group = np.searchsorted(groups, [group for each in groups_of for group in each])
        change_at = np.full((count, len(groups)), -1, np.int32)
        change_at[column, group] = np.arange(len(column))
        bits = np.zeros(count, np.uint64)
        np.bitwise_or.at(bits, column, np.uint64(1) << group.astype(np.uint64) % 64)
        layout = Layout(
            roots=trees.roots[is_walked],
            place_of_column=place.astype(np.uint32),
            first_change=np.searchsorted(column, np.arange(count + 1)),
            change_at=change_at,
            groups_of_column=bits,
            group_of_change=group,
        )
        parts = 1 + steps_per_row(trees.first_test) // _STEPS_PER_WALK
        self._layouts = [layout._replace(roots=roots) for roots in np.array_split(layout.roots, parts)]

    def sums(self, own_sums: Floats, columns: Sequence[Floats], changed: Sequence[Floats]) -> Floats:
        """[outputs, groups, repeats, rows], given each changed input's [..., groups, repeats, rows]."""
        from pmmlfi.scoring.trees.kernels import shift_by_variants
        from pmmlfi.scoring.trees.lanes import LANES
        from pmmlfi.scoring.trees.walking import batch_of, variants_of

        trees, (repeats, rows) = self._trees, changed[0].shape[-2:]
        x = trees.as_matrix([columns[at] for at in self._inputs])
        donors = trees.as_matrix(changed).reshape(-1, repeats, rows)
        sums = np.empty((len(own_sums), self._groups, repeats, rows))
        sums[...] = own_sums[:, None, None]
        bytes_per_row = LANES * (len(donors) * donors.itemsize + len(sums) * self._groups * sums.itemsize)
        most = min(max(_BYTES_PER_WALK // bytes_per_row, _FEWEST_ROWS), _MOST_ROWS)
        walks = -(-rows // most)
        for walk in range(walks):
            start, stop = rows * walk // walks, rows * (walk + 1) // walks
            own = np.ascontiguousarray(x[:, start:stop])
            for layout, repeat in product(self._layouts, range(0, repeats, LANES)):
                check_interrupted()
                variants = variants_of(layout, donors, repeat, stop - start, len(sums))
                batch = batch_of(own, len(trees.tests), len(variants.entries) + stop - start)
                shift_by_variants(trees.tests, trees.sets, batch, variants, donors, self._values, start, sums)
        return sums
