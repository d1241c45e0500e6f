"""How well a model's inputs stand in for a column: the share of its variance that they explain.

The rows are dealt into folds, and each is predicted from the others, so an input with many values gains
nothing by chance. `Relations` finds sums of smooth curves. The column's mean in each cell of an input, or of
a pair of them, adds what is not smooth: postcodes, bands and interactions.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pmmlfi.arrays import Floats, Ints
from pmmlfi.auditing.cell_means import CellMeans, cells_of, joint_cells, likely_pairs
from pmmlfi.errors import DataError, UnsupportedError, listing
from pmmlfi.importance.related.basis import Basis, Variable, Variables
from pmmlfi.importance.related.fields import all_variables, some_rows
from pmmlfi.importance.related.relations import Relations
from pmmlfi.importance.sample import Sample

_FEWEST_ROWS, _MOST_ROWS = 100, 20_000
_LARGE, _ROWS_PER_FOLD, _MOST_FOLDS = 5000, 200, 5
# A column of numbers with no more values than this holds the codes of categories.
_MOST_CODES = 8
# How many inputs or pairs join the sum with their cell means, and for how many of the column's categories.
_MOST_MEANS, _MOST_CATEGORIES = 8, 4


class Proxies(NamedTuple):
    """Each figure runs from 0, for no better than a constant, to 1, for a perfect stand-in."""

    together: float
    singly: Mapping[str, float]  # the strongest first
    main_inputs: Sequence[str]  # those that give most of `together`
    rows: int


class _Explained(NamedTuple):
    share: float
    inputs: Sequence[str]


def find_proxies(sample: Sample, column: str, leaving_out: Collection[str]) -> Proxies | None:
    """Among the model's inputs, for a column of the sample's table. None if the column is an input."""
    dataset = sample.dataset
    index = dataset.table.require(column)
    used = [each for each in dataset.inputs if not each.is_optional and each.name not in leaving_out]
    if any(dataset.positions[each.name] == index for each in used):
        return None
    if texts := [each.name for each in used if each.is_text]:
        raise UnsupportedError(f"{sample.model.label}: the words of {listing(texts)} are not searched.")
    wanted = _read_column(sample, index)
    rows = np.flatnonzero(~np.isnan(wanted.values))
    rows = rows[some_rows(len(rows), _MOST_ROWS)]
    if len(rows) < _FEWEST_ROWS:
        raise DataError(
            f"{dataset.table.name}: has {column!r} in only {len(rows)} of the rows that the model scores, "
            f"and {_FEWEST_ROWS} are needed."
        )
    if not len(Basis(wanted.at(rows)).fitted):
        raise DataError(f"{dataset.table.name}: {column!r} has one value, or hardly any that repeats.")
    inputs = {name: each for name, each in all_variables(sample, rows).items() if name not in leaving_out}
    return _proxies_among(inputs, wanted.at(rows))


def _proxies_among(inputs: Variables, wanted: Variable) -> Proxies:
    """`wanted` has no gaps."""
    count = len(wanted.values)
    order = np.random.default_rng(0).permutation(count)
    # A small table needs most of its rows for the fit, and a large one has them in two folds.
    parts = 2 if count > _LARGE else int(np.clip(count // _ROWS_PER_FOLD, 2, _MOST_FOLDS))
    folds = [
        _Fold(inputs, wanted, np.delete(order, slice(at, None, parts)), order[at::parts])
        for at in range(parts)
    ]
    singly = {name: float(np.mean([fold.singly(name) for fold in folds])) for name in inputs}
    singly = dict(sorted(singly.items(), key=lambda item: -item[1]))
    # Each way to combine the inputs is averaged over the folds first, or luck would choose among them.
    ways = [_mean(each) for each in zip(*(fold.together() for fold in folds), strict=True)]
    ways += [_Explained(share, [name]) for name, share in singly.items()]
    best = max(ways, key=lambda each: each.share)
    return Proxies(best.share, singly, best.inputs, len(wanted.values))


def _mean(by_fold: Sequence[_Explained]) -> _Explained:
    """With the inputs that at least half of the folds chose."""
    counts = Counter(name for each in by_fold for name in each.inputs)
    inputs = [name for name, count in counts.most_common() if 2 * count >= len(by_fold)]
    return _Explained(float(np.mean([each.share for each in by_fold])), inputs)


class _Fold:
    """Predictions that are fitted on some rows, and judged on the others."""

    def __init__(self, inputs: Variables, wanted: Variable, fitted: Ints, judged: Ints) -> None:
        self.input_count = len(inputs)
        plain = Basis(wanted).plain(wanted.values)
        cells: dict[tuple[str, ...], Ints] = {}
        for name, each in inputs.items():
            cells[name,] = cells_of(each, len(fitted))
        for pair in likely_pairs(inputs, plain[:_MOST_CATEGORIES], fitted):
            cells[pair] = joint_cells(inputs, pair)
        means = {names: CellMeans(each, plain, fitted) for names, each in cells.items()}
        self.by_cells = {names: each.explained(judged) for names, each in means.items()}
        self.best_cells = sorted(means, key=lambda names: -means[names].explained(fitted))[:_MOST_MEANS]
        # Positions stand for the names here, so that none can clash.
        self.variables = [wanted, *inputs.values()]
        self.inputs_behind: list[Sequence[str]] = [(), *((name,) for name in inputs)]
        for names in self.best_cells:
            for values in means[names].predicted()[:_MOST_CATEGORIES]:
                self.variables.append(Variable(values))
                self.inputs_behind.append(names)
        self.relations = Relations(self._at(fitted))
        self.held_out = self._at(judged)

    def singly(self, name: str) -> float:
        own = [str(at) for at, names in enumerate(self.inputs_behind) if names == (name,)]
        return max(self._by_relation(own).share, self.by_cells[name,])

    def together(self) -> list[_Explained]:
        """By smooth curves alone, by those and cell means, and by the best cell means alone."""
        smooth = self._by_relation([str(at) for at in range(1, self.input_count + 1)])
        by_cells = [_Explained(self.by_cells[names], names) for names in self.best_cells[:1]]
        return [smooth, self._by_relation(None), *by_cells]

    def _by_relation(self, among: Collection[str] | None) -> _Explained:
        relation = self.relations.of(["0"], among)
        if relation is None:
            return _Explained(0.0, [])
        names = (name for each in relation.main_predictors for name in self.inputs_behind[int(each)])
        return _Explained(self.relations.strength("0", relation, self.held_out), list(dict.fromkeys(names)))

    def _at(self, rows: Ints) -> dict[str, Variable]:
        return {str(at): each.at(rows) for at, each in enumerate(self.variables)}


def _read_column(sample: Sample, index: int) -> Variable:
    """In the sample's rows: numbers if every cell is one, and otherwise categories."""
    reader, rows = sample.dataset.reader, sample.rows.selected
    numbers: Floats = reader.read(index, "double", unreadable=np.inf)[rows]
    if np.isinf(numbers).any():
        return Variable(reader.read(index, "string")[rows], is_category=True)
    return Variable(numbers, is_category=len(np.unique(numbers[~np.isnan(numbers)])) <= _MOST_CODES)
